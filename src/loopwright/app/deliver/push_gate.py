"""CI runs its own files with the project's secrets, so a person sees a change before a push."""

from msgspec.structs import replace

from loopwright.app.deliver.ci_files import ci_files
from loopwright.core import gates
from loopwright.core.events import GateRaised, RunReopened
from loopwright.core.follow_ups import follow_up
from loopwright.core.state import WHOLE, Run
from loopwright.formats.text import escape_invalid_utf8, indent, join_truncated, one_line
from loopwright.git.merge import merge
from loopwright.git.repo import Repo
from loopwright.git.trees import Tree

MAX_SHOWN = 20


def what_holds_a_push(
    repo: Repo, run: Run, fork: str, tip: str, chosen: str
) -> GateRaised | RunReopened | None:
    """Return the gate that must come first or, once that is rejected, the follow-up.

    `fork` is where the head leaves the remote's base, and `tip` the remote's branch, if any.
    """
    known = _on_the_remote(repo, run, fork, tip)
    paths = _unapproved_changes(repo, run, known, chosen)
    if not paths:
        return None
    last = next((gate for gate in reversed(run.gates) if gate.raised.kind == "push"), None)
    is_rejected = last and last.answer == "reject" and last.raised.commit == run.head
    # If they have cancelled that follow-up too, they are asked again.
    if not is_rejected or next(reversed(run.pieces.values())).cancelled:
        return _gate(run, paths)
    brief = (
        f"A person rejected the change to CI's own files: {join_truncated(paths, 50)}. "
        f"Put them back as they are in commit {known}, and keep the rest of the work."
    )
    return follow_up(run, "ci", "Undo the change to CI's files", brief)


def _on_the_remote(repo: Repo, run: Run, fork: str, tip: str) -> str:
    """Return a commit of all that the head has from the remote: the base and the branch."""
    if not tip or not repo.holds(run.head, tip):
        return fork
    if repo.holds(tip, fork):
        return tip
    since = repo.git.maybe("merge-base", tip, fork) or fork
    both = merge(repo, since, repo.tree_of(tip), repo.tree_of(fork))
    if not both.conflicts:
        return repo.commit(both.tree, tip, "What the remote has")
    theirs = Tree(repo, tip).entries
    marked = Tree(repo, repo.commit(both.tree, tip, "A merge"))
    return marked.altered(
        {path: theirs.get(path) for path in both.conflicts}, "What the remote has"
    )


def _unapproved_changes(repo: Repo, run: Run, known: str, chosen: str) -> list[str]:
    """Return CI's files that differ from the commit `known`, and from what a person approved."""
    changed = set(repo.changed(known, run.head))
    changed &= ci_files(repo, known, chosen) | ci_files(repo, run.head, chosen)
    approved = [g.raised for g in run.gates if g.raised.kind == "push" and g.answer == "approve"]
    for gate in approved:
        since = set(repo.changed(gate.commit, run.head))
        changed = {p for p in changed if p in since or escape_invalid_utf8(p) not in gate.paths}
    return sorted(map(escape_invalid_utf8, changed))


def _gate(run: Run, paths: list[str]) -> GateRaised:
    lines = [one_line(path, 200) for path in paths[:MAX_SHOWN]]
    if len(paths) > MAX_SHOWN:
        lines.append(f"and {len(paths) - MAX_SHOWN} more")
    listed = indent("\n".join(lines))
    why = f"The work changes CI's own files, which a push would run with its secrets.\n{listed}"
    advice = f"read `loop diff {run.name}`; approve to have it pushed, or reject to have it undone."
    gate = gates.raised(run, run.piece(WHOLE), "push", why, advice, tuple(paths))
    return replace(gate, commit=run.head, tree=run.integration.tree)
