"""What the commit that tries new tests on the base's source holds."""

import pytest

from loopwright.git.repo import Repo
from loopwright.git.trees import Tree
from loopwright.guard.change import TreeDiff
from loopwright.guard.mixed_commits import Hybrids
from loopwright.guard.static import StaticPass

LISTS = ["uv.lock", "poetry.lock", "pdm.lock", "yarn.lock", "web/pnpm-lock.yaml", "bun.lock"]
LISTS += ["package-lock.json", "Cargo.lock", "go.sum", "requirements/py311/dev.txt"]
PROGRAMS = ["pom.xml", "build.gradle", "setup.py", "packaging/requirements.py"]
PROGRAMS += ["app/requirements/schema.json", "logo.mod"]


@pytest.mark.parametrize("path", [*LISTS, *PROGRAMS])
def test_the_bases_source_has_the_works_dependencies_but_not_its_build(project, path):
    commit = project.commit({path: "old", "shop.py": "old"})
    repo = Repo.find(project.root)
    base = Tree(repo, commit)
    work = Tree(repo, base.altered({path: b"new", "shop.py": b"new"}, "A change"))
    mixed = Tree(repo, Hybrids(StaticPass(TreeDiff(base, work))).with_old_source())
    assert mixed.text("shop.py") == "old"
    assert mixed.text(path) == ("new" if path in LISTS else "old")
