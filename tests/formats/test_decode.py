"""Turning a file's bytes into text."""

import pytest

from loopwright.formats.text import decode

MARKED = ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"]


@pytest.mark.parametrize("strict", [True, False])
@pytest.mark.parametrize("encoding", MARKED)
def test_text_reads_the_same_however_it_was_saved(encoding, strict):
    assert decode("\ufeff修复 it\r\n".encode(encoding), strict=strict) == "修复 it\n"
    assert decode("é 修复\rb".encode(encoding), strict=strict) == "é 修复\nb"
    assert decode(b"", strict=strict) == ""


def test_latin_1_is_read_only_on_request():
    data = "a\r\ncafé, crème".encode("latin-1")
    assert decode(data, strict=False) == "a\ncafé, crème"
    with pytest.raises(ValueError, match="line 2 is neither"):
        decode(data)


@pytest.mark.parametrize("strict", [True, False])
@pytest.mark.parametrize(
    "data",
    [
        b"\0",
        b"\0" * 8,
        b"\0\1\2" * 9,
        b"text\0text",
        b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR",
        b"a\0\0\xd8",
    ],
)
def test_binary_data_is_refused(data, strict):
    with pytest.raises(ValueError, match=r"binary|neither"):
        decode(data, strict=strict)
