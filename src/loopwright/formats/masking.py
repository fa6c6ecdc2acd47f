"""Mask secrets: values that we were given, and keys that are known by their form."""

import re
from collections.abc import Iterable

MASK = b"[masked]"
# Each form, after something that it must contain: looking for that is far quicker.
_FORMS = [
    (b"sk-", rb"\bsk-(?=[\w-]*[0-9A-Z])[\w-]{20,}"),
    (b"k_live_", rb"\b[sr]k_live_\w{16,}"),
    (b"k_test_", rb"\b[sr]k_test_\w{16,}"),
    *((b"gh%c_" % kind, rb"\bgh[pousr]_\w{20,}") for kind in b"pousr"),
    (b"github_pat_", rb"github_pat_\w{20,}"),
    (b"glpat-", rb"glpat-[\w.-]{20,}"),
    (b"xox", rb"\bxox[abeprs]-[\w-]{10,}"),
    (b"AKIA", rb"\bAKIA[0-9A-Z]{16}\b"),
    (b"ASIA", rb"\bASIA[0-9A-Z]{16}\b"),
    (b"AIza", rb"\bAIza[\w-]{35}(?![\w+/])"),
    (b"npm_", rb"\bnpm_[A-Za-z0-9]{36}\b"),
    (b"pypi-", rb"\bpypi-[\w-]{50,}"),
    (b"hf_", rb"\bhf_[A-Za-z0-9]{30,}"),
    (b".eyJ", rb"\beyJ[\w-]{8,2000}\.eyJ[\w-]{8,}\.[\w-]*"),
    (b"PRIVATE KEY-----", rb"(?<=PRIVATE KEY-----)(?:(?:\s|\\[nr])+-?[A-Za-z0-9+/=]{4,})+"),
]
_PASSWORD = rb"(://[^\s/:@]{0,100}:)(?!\d+[?#])[^\s/]{1,200}@"
MAX_HELD = 4096


class Masker:
    def __init__(self, values: Iterable[str] = ()) -> None:
        encoded = {value.encode(errors="replace") for value in values if value}
        self._values = sorted(encoded, key=len, reverse=True)
        spaced = any(re.search(rb"\s", value) for value in self._values)
        self._breaks = b"\n\r" if spaced else b"\n\r \t"

    def __call__(self, text: str) -> str:
        return self.in_bytes(text.encode(errors="replace")).decode(errors="replace")

    def in_bytes(self, data: bytes, *, keeps_lines: bool = False) -> bytes:
        """With `keeps_lines`, the lines after a secret of several keep their numbers."""

        def masked(secret: bytes) -> bytes:
            return MASK + b"\n" * secret.count(b"\n") if keeps_lines else MASK

        for value in self._values:
            data = data.replace(value, masked(value))
        for sign, form in _FORMS:
            if sign in data:
                data = re.sub(form, lambda match: masked(match[0]), data)
        return re.sub(_PASSWORD, rb"\1" + MASK + b"@", data) if b"://" in data else data

    def settled(self, data: bytes) -> int:
        """How much of a stream can be masked now. The rest may be the start of a secret."""
        start = max(0, len(data) - MAX_HELD)
        cut = max(data.rfind(byte, start) for byte in self._breaks) + 1
        key = data.rfind(b"-----BEGIN", start)
        return key if key >= 0 and b"-----END" not in data[key:] else max(cut, start)
