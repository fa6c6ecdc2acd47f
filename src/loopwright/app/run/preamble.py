"""What a person is shown before anything is spent."""

import re
import shlex
from collections.abc import Iterator

from loopwright.agents import registry
from loopwright.core.settings import AgentSpec
from loopwright.core.state import Run
from loopwright.formats.amounts import show_seconds
from loopwright.formats.text import count, join_truncated, one_line
from loopwright.git.repo import Repo
from loopwright.git.trees import Tree
from loopwright.process.sandbox import TURNED_OFF, obstacle, remedy
from loopwright.project.agent_files import AgentFiles
from loopwright.project.dependencies import named_files
from loopwright.project.environment import outside_agents
from loopwright.views import plan, summary

_OPTION = re.compile(r"(?<!\S)--(attempts|max-[a-z]+|timeout|check|agent|model|dry-run)(?![\w-])")
_PROVE = {"off": "no mutants", "strict": "mutants that survive go back to the builder once"}


def brief(run: Run, repo: Repo) -> list[tuple[str, str]]:
    """Rows of a heading and its text."""
    limits = run.limits
    created = run.created
    budget = f"{plan.budget_text(limits)} ({show_seconds(run.settings.timeout)} a process)"
    base = created.base[:10]
    if created.uncommitted:
        files = count(len(created.uncommitted), "uncommitted file")
        base += f", with {files}: {join_truncated(created.uncommitted)}"
    known = run.settings.known_failures
    allowed = run.settings.allow_test_changes
    critic = run.settings.critic
    lead = run.settings.lead
    workers = run.settings.workers
    agent_files = AgentFiles(repo.root, Tree(repo, created.base))
    rows = [
        ("Budget", budget),
        ("Race", plan.race_text(run, limits)),
        ("Goal", one_line(run.plan.goal, 300)),
        *(("Also", p.spec.title) for p in run.pieces.values() if p.is_follow_up and not p.done),
        *(plan.in_brief(run) if run.ratified else ()),
        *(
            ("Service", f"{one.name}: {one_line(one.command, 300)}")
            for one in run.settings.services
        ),
        ("Sets", join_truncated([name for name, _ in run.settings.env], 20)),
        ("Known", f"may go on failing: {join_truncated(known)}" if known else ""),
        ("Allows", f"changed expected values under {', '.join(allowed)}" if allowed else ""),
        ("Prove", _PROVE.get(run.settings.prove, "")),
        (
            "Passes",
            f"your {join_truncated(run.settings.pass_env, 20)}" if run.settings.pass_env else "",
        ),
        ("Agent", _agent(run.builder, run, agent_files)),
        ("Critic", f"by {_agent(critic, run, agent_files)}" if critic else ""),
        ("Lead", _agent(lead, run, agent_files) if lead else ""),
        ("Base", base),
        ("Scope", _scope(run)),
        (
            "Work",
            "in your checkout" if run.settings.in_place else f"in a worktree, for {created.branch}",
        ),
        (
            "Workers",
            f"at {workers.address}, by way of the remote {workers.remote}" if workers else "",
        ),
        ("Sandbox", _sandbox(run)),
        *(("Warning", warning) for warning in _warnings(run, repo)),
    ]
    return [(heading, text) for heading, text in rows if text]


def _scope(run: Run) -> str:
    pieces = [spec for spec in run.plan.pieces if not spec.red]
    if len(pieces) != 1 or not pieces[0].owns:
        return ""
    scope = f"only {join_truncated(pieces[0].owns)}"
    if any(criterion.dir for criterion in run.plan.criteria):
        return scope
    return f"{scope}; checks run at the repository's root"


def _sandbox(run: Run) -> str:
    """Said once for a run, and again only if it changes."""
    if run.settings.workers:
        return ""
    mode = run.settings.sandbox.mode
    fault = TURNED_OFF if mode == "off" else obstacle()
    if any(confined.fault == fault for confined in run.conditions.confinements):
        return ""
    return summary.confinement(run, fault) + (
        f". {remedy()}" if bool(fault) and mode != "off" else ""
    )


def _agent(spec: AgentSpec, run: Run, files: AgentFiles) -> str:
    if spec.then:
        is_in_turns = spec is run.builder and run.settings.race > 1
        return ("; and in turn " if is_in_turns else "; then ").join(
            _agent(one, run, files) for one in spec.choices
        )
    if spec.command:
        return one_line(spec.command, 300) if spec.name.endswith("command") else spec.name
    if not spec.name:
        return "none chosen yet"
    agent = registry.load(spec, files)
    parts = [f"{agent.title} ({spec.model})" if spec.model else agent.title]
    options = {one.key: one.values for one in run.settings.agent_options if one.agent == spec.name}
    parts += [f"{key} {one_line(shlex.join(values))}" for key, values in options.items() if values]
    if billing := agent.billing(outside_agents()):
        parts.append(f"billed to {billing}")
    return ", ".join(parts)


def _warnings(run: Run, repo: Repo) -> Iterator[str]:
    if options := list(dict.fromkeys(match[0] for match in _OPTION.finditer(run.plan.goal))):
        yield f"{join_truncated(options)} has no effect inside the goal. Put it outside the quotes."
    agent = registry.load(run.builder) if run.builder.name else None
    if agent and run.limits.max_cost_usd and not agent.reports_cost:
        yield f"{agent.title} reports no cost, so the cost limit cannot hold. The token limit does."
    for pattern in run.settings.copy:
        if not named_files(repo.root, [pattern]):
            yield f"`copy` names {pattern}, which the checkout does not have."
