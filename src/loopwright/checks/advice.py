"""What to say of a check that failed, or cannot pass, for a reason outside the work."""

from collections.abc import Iterator
from pathlib import Path

from loopwright.checks.check import CheckResult
from loopwright.core.verdict import hidden_ports_advice
from loopwright.formats.text import escape_invalid_utf8, join_truncated, last_lines
from loopwright.process.output import add_remark, ends_of
from loopwright.project.dependencies import only_in_checkout
from loopwright.workspace.run_setup import compiler_errors
from loopwright.workspace.workspace import Workspace


def refused_if_unbuilt(checked: CheckResult, space: Workspace) -> CheckResult:
    """A suite may pass without its extension, on a fallback, and so say nothing of the change."""
    if not checked.passed or not (unbuilt := space.unbuilt()):
        return checked
    names = join_truncated([product.name for product in unbuilt])
    return checked._replace(passed=False, detail=f"ran without {names}, built from this commit")


def with_advice(checked: CheckResult, space: Workspace) -> CheckResult:
    if checked.passed:
        return checked
    remarks = "\nloop: ".join(map(escape_invalid_utf8, _remarks(checked, space)))
    if not remarks:
        return checked
    add_remark(checked.log, remarks)
    return checked._replace(hint=f"loop: {remarks}")


def _remarks(checked: CheckResult, space: Workspace) -> Iterator[str]:
    said = last_lines(ends_of(checked.log, 4096)[0])
    if lacking := only_in_checkout(said, space.workspace_config.repo, space.path):
        yield f"git ignores {lacking}, so a worktree lacks it. See `copy` and `setup`."
    if unbuilt := space.unbuilt():
        names = join_truncated([product.name for product in unbuilt])
        failed = space.setup_record.failed_rebuild if space.setup_record else ""
        if failed:
            output = compiler_errors(Path(failed)) or last_lines(
                ends_of(Path(failed), 16384)[0], 24
            )
            yield f"building {names} again failed, as {failed} shows:\n{output}"
        if not (failed and compiler_errors(Path(failed))):
            yield (
                f"the checkout's {names} was built from other source, and this commit has no build "
                "of it. Set `setup` in loop.toml to the command that builds it. If it was "
                "downloaded, name it in `copy`; if it is "
                "obsolete, delete it from the checkout."
            )
    if checked.hidden:
        yield hidden_ports_advice(checked.hidden)
