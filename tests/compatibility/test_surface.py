"""What programs rely on, a fact to a line. `--record` adds new facts, and never drops one."""

import inspect
import json
from pathlib import Path

import anyio
import click
import pytest

from loopwright.agents import base
from loopwright.board.routes import Board
from loopwright.board.site import Site
from loopwright.conformance import Conformance
from loopwright.errors import Exit
from loopwright.mcp.server import server_for

from support.commands import every_context
from support.lead import Lead, created, event, judged, passed, started
from support.project import CHECK, FIX, answering, by_attempt
from support.team import critic


@pytest.fixture
def holds(request):
    def compare(name, facts):
        file, facts = Path(__file__).with_name("surface") / f"{name}.txt", set(facts)
        promised = set(file.read_text().splitlines())
        assert sorted(promised - facts) == [], "this breaks programs written for a release"
        if request.config.getoption("record"):
            file.write_text("".join(f"{fact}\n" for fact in sorted(facts)))
        else:
            assert sorted(facts - promised) == [], "if these are to stay, run `make format`"

    return compare


def test_commands_and_flags(holds):
    def facts(context):
        path, params = context.command_path, context.command.params
        yield f"{path}: needs {[p.opts[0] for p in params if p.required] or 'nothing'}"
        arguments = [p for p in params if isinstance(p, click.Argument)]
        for param in params:
            spelt = [f"argument {arguments.index(param) + 1}"] if param in arguments else param.opts
            kind = "flag" if getattr(param, "is_flag", False) else param.type.name
            for name in spelt:
                for value in getattr(param.type, "choices", [kind]):
                    yield f"{path} {name}: {value}"
                if param.multiple or param.nargs == -1:
                    yield f"{path} {name}: repeats"

    exits = (f"exit {code.value}: {code.name}" for code in Exit)
    holds("commands", [*exits, *(fact for context in every_context() for fact in facts(context))])


def test_routes_tools_and_the_python_api(holds, tmp_path):
    routes = Board(Site(tmp_path, hosted=True)).app.routes
    facts = [f"{verb} {r.path}" for r in routes if "/api/" in r.path for verb in r.methods]
    for tool in anyio.run(server_for(tmp_path).list_tools):
        schema = tool.input_schema
        facts.append(f"mcp {tool.name}: needs {schema.get('required', 'nothing')}")
        facts += [f"mcp {tool.name} {k}: {v.get('type')}" for k, v in schema["properties"].items()]
    for record in (base.Request, base.Launch, base.Usage, base.Trouble):
        facts += [f"{record.__name__}[{n}]: {name}" for n, name in enumerate(record._fields)]
    for kind in (base.Agent, Conformance):
        facts.append(f"{kind.__name__}: needs {sorted(getattr(kind, '__abstractmethods__', ()))}")
        for name, member in vars(kind).items():
            if not name.startswith(("_", "test_")):
                takes = inspect.getfullargspec(member).args if inspect.isfunction(member) else ""
                facts.append(f"{kind.__name__}.{name} {takes}".strip())
    holds("interfaces", facts)


def shape(value, path):
    """A null is a key that is there. Its type is pinned wherever it has a value."""
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from shape(inner, f"{path}.{key}")
    elif isinstance(value, list):
        for inner in value:
            yield from shape(inner, f"{path}[]")
    if not value or not isinstance(value, dict | list):
        kinds = {str: "text", int: "number", float: "number", bool: "boolean"}
        yield f"{path}: {kinds.get(type(value), 'present')}"


@pytest.mark.slow
def test_json_shapes(holds, project, board):
    facts, runs = set(), []

    def ask(label, *args, code=0, call=project.loop, **options):
        answer = call(*(args or label.split()), "--json", **options).expect(code).json
        if label == "RUN":
            runs.append(answer)
        facts.update(shape(answer, label))
        return answer

    project.commit({"tests/test_a.py": "def test_a():\n    assert f() == 1\n"})
    project.write({"unsaved": "work\n"})
    ask("error", "status", code=2)
    said = answering(summary="Done", lesson="Read", usage={"tokens": 5, "costUsd": 0.1})
    agent = by_attempt(f"echo 1 > answer; {said}", f"{FIX}; rm -f tests/test_a.py; {said}")
    roles = ("--agent-cmd", agent, "--critic-cmd", critic(), "--attempts", "2")
    ask("RUN", "fix it", *roles, "--check", CHECK, code=6)
    ask("RUN", "note", "Be brief", "--piece", "main", call=project.person)
    ask("RUN", "resolve", "g1", "approve", call=project.person)
    for command in ("resume", "status", "state"):
        ask("RUN", command)
    assert ask("RUN", "runs", call=lambda *a: _first(project.loop(*a))) == runs[-2]
    assert board.get("//api/state?loop=fix-it").json == runs[-1]
    assert {tuple(run) for run in runs} == {tuple(runs[0])}

    rail = (
        b"---\nid: short\nkind: style\napplies: {paths: [src], surfaces: [api]}\n---\nBe brief.\n"
    )
    ask("rails propose", stdin=rail)
    ask("rails ratify", "rails", "ratify", "short", call=project.person)
    for command in [
        "config", "diff", "logs", "report", "recover", "status --all", "piece list", "lessons",
        "piece show main", "rails list", "rails get short", "rails for src", "wiki list",
        "wiki read", "wiki search fix", "protocol", "board --no-open", "automation list", "apply",
        "check --check true",
    ]:  # fmt: skip
        ask(command)
    ask("guard", "guard", "--base", "HEAD", code=1)
    ask("doctor", code=7)
    ask("clean")

    lead = Lead(project)
    facts.update(shape(lead.up(), "up"))
    facts.update(shape(lead.plan().expect(0).json, "plan"))
    project.person("ratify").expect(0)
    work = (created(), started(), judged(taste="pass"), event("budget.spent", tokens=1), passed())
    facts.update(shape(lead.push(*work).expect(0).json, "push"))
    heard = lead.wait(0).expect(0).json
    for one in heard["events"]:
        payload = {k: v for k, v in one.pop("payload").items() if not isinstance(v, dict)}
        facts.update(shape(payload, f"event {one['type']}"))
    holds("json", [*facts, *shape(heard, "wait")])


def _first(done):
    done.out = json.dumps(done.json[0])
    return done
