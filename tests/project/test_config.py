import pytest

from loopwright.errors import Refused
from loopwright.project import config
from loopwright.project.dependencies import is_named

SAMPLE = """\
agent = "claude"
setup = "echo é"
copy = [".env.local"]

[checks]
tests = "pytest -q"
e2e = { command = "make e2e", report = "out/*.xml", timeout = "20m" }

[budget]
attempts = 5
tokens = "500k"
"""


def load(folder, data, name="loop.toml"):
    (folder / name).write_bytes(data)
    try:
        return config.load(folder)
    finally:
        (folder / name).unlink()


def test_the_contracts_sample(tmp_path):
    found = load(tmp_path, SAMPLE.encode())
    assert (found.agent, found.copy, found.budget.tokens) == ("claude", (".env.local",), 500_000)
    assert [(c.id, c.timeout) for c in found.checks] == [("tests", None), ("e2e", 1200)]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_a_file_as_people_save_it_reads_like_the_clean_one(tmp_path, encoding, newline):
    saved = SAMPLE.replace("[budget]", "\n[Budget]").replace("\n", newline).encode(encoding)
    assert load(tmp_path, saved, "Loop.TOML") == load(tmp_path, SAMPLE.encode())


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (b'setpu = "x"', "Did you mean `setup`?"),
        (b"[budget]\natempts = 1", "Did you mean `attempts`?"),
        (b'[budget]\nagent = "claude"', "above the first"),
        (b"[budget]\nattempts = true", "above zero"),
        (b"checks = 3", "must be a table"),
        (b'[checks]\na = ""', "needs a name and a command"),
        (b'copy = ["../x"]', "not a path inside"),
        (b"agent = claude", "line 1"),
        (b'\nsetup = "caf\xe9"', "line 2 is neither UTF-8"),
        (b"a = " + b"[" * 100_000, "not valid TOML"),
        (b"#" * 3_000_000, "limit of 2 MB"),
    ],
    ids=range(11),
)
def test_a_bad_file_is_refused_with_the_cause(tmp_path, data, words):
    with pytest.raises(Refused) as refusal:
        load(tmp_path, data)
    assert words in str(refusal.value)


@pytest.mark.parametrize(
    ("path", "pattern", "named"),
    [
        ("certs/a.pem", "certs", True),
        (".env.local", ".env*", True),
        ("app/.env", ".env*", False),
        (".env", "**/.env", True),
        ("a/b/.env", "**/.env", True),
        ("certsx", "certs", False),
    ],
)
def test_what_copy_covers(path, pattern, named):
    assert is_named(path, [pattern]) == named


@pytest.mark.parametrize(
    ("toml", "said"),
    [
        ('[agents.claud]\neffort = "low"', "Did you mean `claude`"),
        ('[agents.gemini]\neffort = "low"', "which that agent does not take"),
        ('[agents.claude]\nefort = "low"', "unknown key `agents.claude.efort`"),
        ('[agents.claude]\nargs = "--model \'big"', "cannot be split into words"),
        ('agents = "claude"', "must be a table"),
    ],
)
def test_a_wrong_option_for_an_agent_is_refused(project, toml, said):
    project.write({"loop.toml": toml})
    assert said in project.run("true").expect(2).err
