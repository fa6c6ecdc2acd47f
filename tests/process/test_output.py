from loopwright.process.output import Lines, Log, ends_of


def test_a_log_past_its_limit_keeps_its_start_and_its_end(tmp_path):
    with Log(tmp_path / "log", limit=5000, tail=1000) as log:
        for n in range(10_000):
            log.write(b"%d\n" % n)
    kept = (tmp_path / "log").read_bytes()
    assert (kept[:4], kept[-5:]) == (b"0\n1\n", b"9999\n")
    assert b"bytes left out" in kept
    assert len(kept) <= 5000


def test_reading_goes_on_past_a_huge_line():
    found = []
    lines = Lines(found.append, limit=10)
    for chunk in (b"a", b"x" * 1000, b"x" * 1000 + b"\nne", b"xt\nlast"):
        lines.write(chunk)
    lines.flush()
    assert found == [b"a" + b"x" * 9, b"next", b"last"]


def test_text_is_cut_between_characters(tmp_path):
    (tmp_path / "log").write_text("语🙂" * 100)
    for limit in range(20, 40):
        text, whole = ends_of(tmp_path / "log", limit)
        assert "\ufffd" not in text
        assert not whole
