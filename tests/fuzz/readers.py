"""Each parser, called as the product calls it, with what must hold for any input; and samples."""

import json
import math
import os
import re
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import msgspec

from loopwright.agents import registry
from loopwright.agents.base import Request
from loopwright.agents.prompts.failure_digest import digest
from loopwright.agents.result_file import answer_of, builder_result
from loopwright.app.outside import push as use_case
from loopwright.app.outside.parse_push import read_push
from loopwright.app.queue.sources import from_plan
from loopwright.connect.forge.ci_log import excerpt
from loopwright.core import events as e
from loopwright.core.plan import Budget, Criteria, Criterion, Pieces, Plan, Sections
from loopwright.core.plan_validation import check_pieces, check_plan
from loopwright.engine.agent_process import wait_until
from loopwright.errors import LoopError, Refused
from loopwright.formats import frontmatter, numbers, shell
from loopwright.formats.text import strip_controls
from loopwright.guard import reports
from loopwright.guard.config.matrices import narrowed_matrices
from loopwright.guard.inventory import Inventory
from loopwright.guard.reports.jvm import JvmReports, gradle_blames_only_tests
from loopwright.process.output import Lines
from loopwright.project import config as configs
from loopwright.project import tasklists
from loopwright.project.plans import parse_plan
from loopwright.project.task_files.openspec import with_its_specs
from loopwright.store.runs import Store
from loopwright.views.json import run_json

STREAMS = Path(__file__).parents[1] / "agents" / "streams"
SAMPLES = {path.name: path.read_bytes() for path in Path(__file__).with_name("samples").iterdir()}
# Where each CLI keeps the record that is polled for usage, in the session `s`.
RECORDS = {
    "codex": ".codex/sessions/2030/01/01/rollout-1-s.jsonl",
    "gemini": ".gemini/tmp/shop/chats/session-1-s.jsonl",
}
OPENING = b'{"type": "thread.started", "thread_id": "s"}\n{"type": "init", "session_id": "s"}\n'


def recording(name):
    """Its files, by the names that `stream` knows."""
    if (STREAMS / name).is_dir():
        return {path.name: path.read_bytes() for path in sorted((STREAMS / name).iterdir())}
    return {path.suffix[1:]: path.read_bytes() for path in sorted(STREAMS.glob(f"{name}.*"))}


def stored(event):
    entry = e.Entry(1, 0, "loop", event)
    assert msgspec.json.decode(data := msgspec.json.encode(entry), type=e.Entry) == entry
    assert len(data) < 16_000_000


def charged(usage):
    assert all(n is None or (type(n) in (int, float) and 0 <= n < 2**63) for n in usage), usage
    stored(e.BudgetSpent(*usage))


def stream(name, files, chunk=1 << 16):
    agent, steps = registry.load(registry.named(name)), []
    with TemporaryDirectory() as temporary:
        home = Path(temporary)
        (home / "prompt.md").touch()
        agent.launch(Request(home, home / "prompt.md", {"HOME": temporary}))
        out = Lines(lambda line: steps.extend(agent.read(line)))
        err = Lines(lambda line: agent.overhear(line.decode(errors="replace")))
        for key, data in files.items():
            if lines := {"jsonl": out, "err": err}.get(key):
                for start in range(0, len(data), chunk):
                    lines.write(data[start : start + chunk])
                lines.flush()
            else:
                file = home / (RECORDS[name] if key == "record" else key)
                file.parent.mkdir(parents=True, exist_ok=True)
                file.write_bytes(data)
        agent.poll()
        agent.conclude(True)
    charged(agent.usage)
    assert all(isinstance(text, str) for text in (*steps, agent.last_message, *agent.denials))
    work = e.Work("", "", "")
    stored(e.AttemptFinished("", 1, work, "done", denials=(*agent.denials,), reopen=agent.reopen))
    if agent.trouble:
        stored(e.AgentLimited(name, until := wait_until(agent.trouble, 1), agent.trouble.detail))
        assert time.localtime(until).tm_year < 10_000
    return agent


def result(data):
    with TemporaryDirectory() as temporary:
        (file := Path(temporary, "result.json")).write_bytes(data)
        found = builder_result(file)
    charged(found.usage)
    stored(e.NoteAdded(found.summary + found.lesson + found.question + found.dispute + found.fault))
    if found.fault:  # nothing is taken from it, but that it asks something
        assert found == type(found)(fault=found.fault, question=found.question)
        assert not found.question or "not valid JSON" in found.question
    return found


def message(data):
    """A critic's or a lead's last words. None if they are refused."""
    try:
        answer = answer_of(Path("/nowhere"), data.decode(errors="replace"))
    except ValueError:
        return None
    assert isinstance(answer, dict)
    assert msgspec.json.decode(msgspec.json.encode(answer)) == answer
    return answer


def report(suffix, data, code=b"0\n"):
    with TemporaryDirectory() as temporary:
        folder = Path(temporary)
        (folder / "reports").mkdir()
        (folder / "reports" / f"1{suffix}").write_bytes(data)
        (folder / "reports" / f"1{suffix}.exit").write_bytes(code)
        found = reports.from_probes(folder, Path("/shop"))
        found.save(folder / "inventory.json")
        assert Inventory.load(folder / "inventory.json") == found
    assert not (found.fault and found.cases)
    return found


def plan(suffix, data):
    """The plan, or why it was refused."""
    try:
        found = parse_plan(data.decode(errors="replace"), suffix, Budget())
        check_plan(found)
    except Refused as error:
        return str(error)
    stored(e.PlanProposed(1, found))
    assert all(c.timeout is None or 0 <= c.timeout < 1e15 for c in found.criteria)
    for criterion in found.criteria:
        reports.junit_files(criterion.report or "none", Path("/nowhere"))
    for_the_system = [found.sections.setup.command, *(o for p in found.pieces for o in p.owns)]
    assert "\0" not in "".join(for_the_system)
    return found


def tasks(data, spec=None):
    with TemporaryDirectory() as temporary:
        folder = Path(temporary)
        (folder / "tasks.md").write_bytes(data)
        (folder / "specs").mkdir()
        (folder / "specs" / "spec.md").write_bytes(spec or b"")
        try:
            found = tasklists.read(folder / "tasks.md", folder, Budget(), parallel=False)
            if spec is not None:
                found = with_its_specs(found, folder)
        except Refused as error:
            return str(error)
    assert found.goal
    check_pieces(found.pieces, ())
    stored(e.PlanProposed(1, found))
    return found


def task_file(name, data):
    """Another tool's file as a plan, or why it was refused. It also becomes tickets."""
    with TemporaryDirectory() as temporary:
        (file := Path(temporary, name)).write_bytes(data)
        try:
            found = tasklists.read(file, file.parent, Budget(), parallel=False)
        except Refused as error:
            return str(error)
    if found:
        check_pieces(found.pieces, [criterion.id for criterion in found.criteria])
        stored(e.PlanProposed(1, found))
        tickets(found)
    return found


def tickets(plan):
    """Each piece is in one ticket, and each ticket comes after all that its pieces need."""
    needs = {piece.piece_id: set(piece.deps) for piece in plan.pieces}
    pieces_of = {}
    for draft in from_plan(plan, Path("/shop/plan"), "", is_whole=False):
        own = [piece.piece_id for piece in draft.plan.pieces]
        earlier = {name for source in draft.after for name in pieces_of[source]}
        assert all(needs[name] <= {*own, *earlier} for name in own)
        assert draft.source not in pieces_of
        pieces_of[draft.source] = own
        check_pieces(draft.plan.pieces, [criterion.id for criterion in draft.plan.criteria])
        stored(e.PlanProposed(1, draft.plan))
    assert sorted(name for own in pieces_of.values() for name in own) == sorted(needs)


def number(data, pattern=""):
    """The reading, or None if it is refused in words that follow "The command"."""
    try:
        found = numbers.read_number(data.decode(errors="replace"), pattern)
    except ValueError as error:
        said = str(error)
    else:
        for unit in ("ns", "min", "B", "GiB"):
            assert math.isfinite(found.in_unit(unit) ** 2)
        shown = numbers.show_number(found.value, found.unit), numbers.show_change(1, found.value)
        stored(e.NoteAdded(found.line + "".join(shown)))
        return found
    assert said.startswith("printed ")
    return None


def ci_log(data):
    shown = excerpt(data.decode(errors="replace"))
    assert not re.search("[\0\x1b\r]", shown)
    assert len(shown) < 12_000
    stored(e.NoteAdded(shown))
    return shown


def check_output(data):
    text = data.decode(errors="replace")
    shown, is_whole = digest(text, 600)
    assert (shown == strip_controls(text)) if is_whole else len(shown.encode()) < 700
    gradle_blames_only_tests(text)


def script(data):
    text = data.decode(errors="surrogateescape")
    commands = shell.parse(text)
    assert {command.operator for command in commands} <= {";", "&&", "||", "|", "&"}
    stored(e.NoteAdded("".join([*shell.all_words(text), *(one.text for one in commands)])))
    return commands


def config(data):
    """A `loop.toml`, or why it was refused."""
    with TemporaryDirectory() as temporary:
        Path(temporary, "loop.toml").write_bytes(data)
        try:
            found = configs.load(Path(temporary))
        except Refused as error:
            return str(error)
    stored(e.NoteAdded(msgspec.json.encode(found).decode()))
    for one in (*found.checks, *found.services):
        assert one.command
        assert one.timeout is None or 0 < one.timeout < 1e15
        assert Path(os.path.normpath(Path("/shop", one.dir))).is_relative_to("/shop")
        assert "\0" not in one.command + one.dir + getattr(one, "id", "")
    for name, value in (*found.env, *((one.port_variable, "1") for one in found.services)):
        assert re.fullmatch(r"\w+", name, re.ASCII)
        assert "\0" not in value
    assert all(0 < port < 65536 for port in found.sandbox.get("ports", ()))
    return found


def surefire(data):
    with TemporaryDirectory() as temporary:
        before = JvmReports(tree := Path(temporary))
        (tree / "surefire-reports").mkdir()
        (tree / "surefire-reports/TEST-shop.xml").write_bytes(data)
        found = before.inventory("")
        found.save(tree / "inventory.json")
        assert Inventory.load(tree / "inventory.json") == found
    assert not (found.fault and found.cases)
    return found


def matrix(data):
    """What the guard finds when the sample workflow becomes this one."""
    old, new = ({"ci.yml": one.decode(errors="replace")} for one in (SAMPLES["workflow.yml"], data))
    found = list(narrowed_matrices(old, new, {("ci.yml", "test")}))
    assert msgspec.json.encode(found)
    return found


def front_matter(data):
    try:
        fields, prose = frontmatter.split(text := data.decode(errors="replace"))
    except (ValueError, Refused) as error:
        return str(error)
    assert text.endswith(prose)
    stored(e.NoteAdded(json.dumps(fields, ensure_ascii=False)))
    return fields


class OutsideClient:
    """Hosted runs, which run no command, on a real store."""

    def __init__(self, folder):
        self._store, self._runs = Store(folder), 0

    def push(self, data):
        """The run after it, or why it was refused."""
        try:
            batch = read_push(data)
        except Refused as error:
            return str(error)
        log = self._ratified()
        before = log.state.cursor
        try:
            use_case.push(log, batch, None)
        except LoopError as error:
            assert all(entry.origin == "loop" for entry in log.entries(before))
            return str(error)
        run = self._store.open(log.state.name).state
        assert run == log.state
        assert sum(entry.origin == "agent" for entry in log.entries(before)) == len(batch)
        charged((run.spent.tokens, run.spent.cost_usd))
        limits = msgspec.structs.astuple(run.drafts.seed.sections.budget)
        assert all(limit is None or 0 < limit < 1e15 for limit in limits)
        judged = (pushed.payload.get("criteria", {}) for pushed in batch)
        assert not run.passed or {"taste": "pass"} in judged
        json.dumps(run_json(run, True), allow_nan=False)
        return run

    def _ratified(self):
        self._runs += 1
        name, bar = f"job-{self._runs}", Criteria((Criterion("taste", detail="It is tasteful."),))
        opening = [
            ("loop", e.RunCreated(name, "", "", "", use_case.settings_for("claude", ""))),
            ("agent", e.PlanProposed(1, Plan("Do the job", Sections(bar, pieces=Pieces(()))))),
            ("user", e.PlanRatified(1)),
        ]
        return self._store.create(name, opening)
