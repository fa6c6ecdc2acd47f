"""Who may use a board. Only digests are kept, so reading the store gives nobody a say.

A browser's cookie is the digest of its token, and the file is named by the digest of that. Browsers
send a cookie to every port of a host, a dev server that an agent wrote included, so a cookie
never suffices to decide.
"""

import hashlib
import os
import time
from contextlib import suppress
from pathlib import Path
from typing import Literal

import msgspec

from loopwright.core.plan import Record
from loopwright.store.home import board_folder, make, write_whole

Role = Literal["viewer", "lead", "person"]
ID_LENGTH = 12


class Credential(Record, frozen=True):
    role: Role
    expires: float | None = None
    # Good for nothing but to be exchanged, once, for another.
    once: bool = False
    # On a hosted board, the one project that it opens, and whose it is.
    project: str = ""
    name: str = ""
    issued: float = 0

    @property
    def label(self) -> str:
        """Whose it is, as a hosted board shows it."""
        return self.name if self.role == "person" else f"{self.name} (view only)"


def cookie_for(token: str) -> str:
    return hashlib.sha256(token.encode(errors="replace")).hexdigest()


class Credentials:
    def __init__(self, root: Path | None = None) -> None:
        self._folder = board_folder(root) / "credentials"

    def issue(self, credential: Credential) -> str:
        make(self._folder)
        self.listed()  # drops those that have expired
        token = os.urandom(24).hex()
        write_whole(self._file(cookie_for(token)), msgspec.json.encode(credential), durable=True)
        return token

    def view_token(self) -> str:
        """The one token that is kept as it is, because it is printed again and again."""
        file = self._folder.with_name("view-token")
        with suppress(OSError, ValueError):
            if self.find(cookie_for(token := file.read_text(encoding="ascii"))):
                return token
        token = self.issue(Credential("viewer"))
        write_whole(file, token.encode())
        return token

    def find(self, cookie: str) -> Credential | None:
        return _read(self._file(cookie))

    def id_of(self, token: str) -> str:
        return self._file(cookie_for(token)).name[:ID_LENGTH]

    def listed(self) -> list[tuple[str, Credential]]:
        found = ((file.name[:ID_LENGTH], _read(file)) for file in self._folder.glob("[!.]*"))
        return sorted(((key, c) for key, c in found if c), key=lambda pair: pair[1].issued)

    def revoke(self, key: str) -> bool:
        """Revoke a credential. Of several callers at once, only one gets True."""
        for file in self._folder.glob("[!.]*"):
            if file.name[:ID_LENGTH] == key:
                with suppress(FileNotFoundError):
                    file.unlink()
                    return True
        return False

    def stamp(self) -> int:
        """Return a number that changes when a credential is issued or revoked."""
        with suppress(OSError):
            return self._folder.stat().st_mtime_ns
        return 0

    def _file(self, cookie: str) -> Path:
        return self._folder / cookie_for(cookie)


def _read(file: Path) -> Credential | None:
    with suppress(OSError, msgspec.DecodeError):
        credential = msgspec.json.decode(file.read_bytes(), type=Credential)
        if credential.expires is None or time.time() < credential.expires:
            return credential
        file.unlink()
    return None
