"""The record of what we put in a worktree, as opposed to what an agent or a check did."""

import json
from pathlib import Path

import msgspec

Stamp = tuple[int, int]


class SetupRecord(msgspec.Struct):
    """This is stored: give new fields defaults."""

    # The commit that set-up last succeeded on, if any.
    commit: str = ""
    # The untracked paths just after set-up, each folder as one.
    kept: list[str] = []
    # The same, file by file, without dependency folders and caches.
    made: dict[str, Stamp] = {}
    # The tracked files that set-up read. What it built from them holds only while they do.
    inputs: list[str] = []
    # The folders whose listing went into that.
    listed: list[str] = []
    # All the folders that it listed, as a search for packages does.
    searched: list[str] = []
    setup: str = ""
    # By name: the checkout's products, those that do not hold here, and those built again.
    products: list[str] = []
    outdated: list[str] = []
    rebuilt: list[str] = []
    # The log of the last try to build one of them, if that failed.
    failed_rebuild: str = ""
    # The programs that set-up had Cargo build.
    cargo_products: list[str] = []
    # The files and folders that the tree's services made.
    service_files: list[str] = []
    # What was in `node_modules/.cache` just after set-up.
    node_caches: list[str] = []

    @classmethod
    def load(cls, file: Path) -> "SetupRecord | None":
        try:
            return msgspec.convert(json.loads(file.read_bytes()), cls)
        except ValueError:  # torn by a power cut, while the work in the tree may be whole
            return cls()
        except OSError:
            return None

    def save(self, file: Path) -> None:
        draft = file.with_suffix(".new")
        # Unlike msgspec, `json` can spell a file name that is not UTF-8.
        draft.write_text(json.dumps(msgspec.structs.asdict(self)), encoding="ascii")
        draft.replace(file)
