"""Run the static rules on a change that is given as texts."""

from loopwright.git.repo import Repo
from loopwright.git.trees import Tree
from loopwright.guard.change import TreeDiff
from loopwright.guard.static import StaticPass


class Base:
    """A commit of some files, against which edits are judged."""

    def __init__(self, repo, files):
        repo.commit(files)
        self._files = files
        self._git = Repo.find(repo.root)
        self._tree = Tree(self._git, self._git.resolve("HEAD"))

    def findings(self, path, *replacements):
        """Return the findings after replacing texts in one file: old, new, old, new..."""
        return self.findings_with({path: self.edited(path, *replacements)})

    def edited(self, path, *replacements):
        text = self._files[path]
        for old, new in zip(replacements[::2], replacements[1::2], strict=True):
            assert old in text
            text = text.replace(old, new)
        return text

    def findings_with(self, files):
        """Return the findings after writing these files. None deletes one."""
        changed = {path: None if text is None else text.encode() for path, text in files.items()}
        head = Tree(self._git, self._tree.altered(changed, "A change"))
        return StaticPass(TreeDiff(self._tree, head)).findings
