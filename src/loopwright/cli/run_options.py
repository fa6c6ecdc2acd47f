"""The options that describe a run, which `run` and `queue add` share."""

import os
from pathlib import Path
from typing import Any

import click

from loopwright.app.run.request import Request
from loopwright.cli import options
from loopwright.core.plan import Metric
from loopwright.core.settings import MAX_RACERS
from loopwright.errors import Refused, require
from loopwright.formats.numbers import parse_number
from loopwright.formats.text import escape_invalid_utf8
from loopwright.project.files import STDIN, read_text

describing_a_run = options.together(
    click.argument("words", nargs=-1, metavar='["GOAL"]'),
    click.option("--file", type=click.Path(path_type=Path), help="Read the goal; - is stdin."),
    click.option("--objective", metavar="TEXT", help="The goal, as an option."),
    click.option(
        "--plan", type=click.Path(path_type=Path), help="A plan, a task list or an OpenSpec change."
    ),
    click.option("--parallel", is_flag=True, help="A task list's order is no dependency."),
    click.option(
        "--check",
        "checks",
        multiple=True,
        metavar="CMD",
        help="Must pass, run by `sh -c`. Repeatable. Replaces those of loop.toml.",
    ),
    options.check_dir,
    click.option(
        "--hidden-check",
        "hidden_checks",
        multiple=True,
        metavar="CMD",
        help="A check of which the builder learns only that it failed. Repeatable.",
    ),
    click.option("--minimize", metavar="CMD", help="Bring down the number that this prints."),
    click.option("--maximize", metavar="CMD", help="Raise the number that this prints."),
    click.option("--target", "number_target", metavar="N", help="The number at which to stop."),
    click.option("--pattern", metavar="REGEX", help="Picks the number, if it is not the last."),
    click.option(
        "--holdout", metavar="CMD", help="A measure that no agent sees, on which a gain must hold."
    ),
    click.option(
        "--known-failure",
        "known_failures",
        multiple=True,
        metavar="ID",
        help="A test that fails on the base and may go on failing. Repeatable.",
    ),
    click.option(
        "--allow-test-changes",
        multiple=True,
        metavar="PATH",
        help="Expected values under this path may change, with no gate. Repeatable.",
    ),
    click.option(
        "--prove",
        type=click.Choice(["off", "report", "strict"]),
        default="report",
        help="Break the changed lines, to see if the tests notice. "
        "`strict` sends survivors back once.",
    ),
    click.option(
        "--no-reuse",
        is_flag=True,
        help="Judge the base even if an earlier run has, and run the set-up for every commit.",
    ),
    click.option(
        "--tests-first", is_flag=True, help="Have tests written and approved before the work."
    ),
    click.option(
        "--owns", multiple=True, metavar="PATH", help="What may change, from the root. Repeatable."
    ),
    options.builder,
    click.option(
        "--race",
        type=click.IntRange(1, MAX_RACERS),
        default=1,
        metavar="N",
        help="Builders on each piece at once, from the --agent list in turn.",
    ),
    click.option(
        "--critic", default="", metavar="NAME|none", help="The agent that judges the goal."
    ),
    click.option("--critic-cmd", default="", metavar="CMD", help="Any command as the critic."),
    click.option("--critic-model", default="", metavar="MODEL", help="The critic's model."),
    click.option("--lead", default="", metavar="NAME", help="The agent that drafts the plan."),
    click.option("--lead-cmd", default="", metavar="CMD", help="Any command as the lead."),
    click.option("--split", is_flag=True, help="Have the lead split the work into pieces."),
    options.budget(),
    click.option("--jobs", type=options.COUNT, help="Pieces at once (3)."),
    click.option(
        "--timeout", type=options.TIME, help="For one agent, check or set-up process (30m)."
    ),
    click.option(
        "--idle-timeout",
        type=options.TIME,
        help="For a silent agent (15m, or half of a longer --timeout).",
    ),
    click.option(
        "--name", default="", metavar="SLUG", help="The run's name, else made from the goal."
    ),
    click.option(
        "--from",
        "base",
        default="",
        metavar="REV",
        help="Start from this commit, without uncommitted work.",
    ),
    click.option(
        "--in-place",
        is_flag=True,
        help="Build in the checkout, and make no branch. Checks still run in a clean tree.",
    ),
    options.placement,
    click.option("--include-uncommitted", is_flag=True, help="Let workers have uncommitted work."),
    click.option(
        "--expected-root", type=click.Path(path_type=Path), help="Refuse another git root."
    ),
)


def take_request(given: dict[str, Any], *, needs_a_goal: bool) -> Request:
    """Return the request that the options describe. With no goal, stdin is read if it needs one."""
    words, file, objective = map(given.pop, ("words", "file", "objective"))
    has_goal = words or file or objective is not None or needs_a_goal
    goal = _goal(words, file, objective) if has_goal else ""
    amounts = options.take_amounts(given)
    workers = options.take_workers(given)
    given["sandbox"] = given["sandbox"] or ""
    measure, metric = _take_metric(given)
    return Request(goal, amounts=amounts, workers=workers, measure=measure, metric=metric, **given)


def _take_metric(given: dict[str, Any]) -> tuple[str, Metric | None]:
    minimize, maximize = map(given.pop, ("minimize", "maximize"))
    target, pattern, holdout = map(given.pop, ("number_target", "pattern", "holdout"))
    if minimize is None and maximize is None:
        require(
            (target, pattern, holdout) == (None, None, None),
            "--target, --pattern and --holdout are for a goal that is a number.",
            "Add --minimize CMD or --maximize CMD.",
        )
        return "", None
    require(
        minimize is None or maximize is None,
        "--minimize and --maximize cannot go together.",
        "Keep one, and hold the other with a --check, or write a plan with both.",
    )
    command = maximize if minimize is None else minimize
    for option, text in (("the measure", command), ("--holdout", holdout)):
        is_usable = text is None or (text.strip() and escape_invalid_utf8(text) == text)
        require(bool(is_usable), f"{option} is blank, or is not UTF-8.", "Give a command.")
    metric = Metric(
        "maximize" if minimize is None else "minimize",
        None if target is None else _target(target),
        escape_invalid_utf8(pattern or ""),
        holdout or "",
    )
    return command, metric


def _target(text: str) -> float:
    try:
        return parse_number(text)
    except ValueError as error:
        advice = "Give it as the command prints it, with no unit: 0.25, 90 or 1e6."
        raise Refused(f"--target {text!r} is not a number.", advice) from error


def _goal(words: tuple[str, ...], file: Path | None, objective: str | None) -> str:
    if len(words) > 1:
        raise Refused(
            f"the goal must be one argument, and {words[1]!r} is a second.",
            "Put the goal, and each --check, in quotes.",
        )
    if sum(source is not None for source in (file, objective, *words)) > 1:
        raise Refused("the goal is given twice.", "Give one of GOAL, --file and --objective.")
    if file is not None or words == ("-",):
        return read_text(file or STDIN, "the goal")
    if objective is not None or words:
        return words[0] if words else objective or ""
    return "" if os.isatty(0) else read_text(STDIN, "the goal")
