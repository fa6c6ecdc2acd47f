"""Remember what `merge` has merged, as a squash leaves git no trace of it."""

from loopwright.core.state import Run, private_ref
from loopwright.git.repo import Repo


def remember_merge(repo: Repo, run: Run, work: str, commit: str) -> None:
    repo.set_ref(private_ref(run.name, "merges", f"{work}-{commit}"), commit)


def merged_before(repo: Repo, run: Run, head: str) -> str:
    """Return the run's latest work that we merged into this history, if any."""
    refs = repo.refs(f"--merged={head}", private_ref(run.name, "merges"))
    pairs = (ref.rpartition("/")[2].partition("-") for ref in refs)
    works = {commit: work for work, _, commit in pairs}
    if not works:
        return ""
    # By the commits in the person's history, as a run that went on from a squash has two lines.
    return works[repo.git("merge-base", "--independent", *works).split()[0]]
