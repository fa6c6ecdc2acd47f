"""Damaged answers of a forge. They come from the stand-in, with no CLI between."""

import json
import os
from pathlib import Path
from types import SimpleNamespace

import pytest
from fuzz import readers
from fuzz.damage import changed, damaged, dice, examples
from hypothesis import example, given
from hypothesis import strategies as st

from loopwright.connect.forge import api
from loopwright.connect.forge.base import Outcome
from loopwright.connect.forge.feedback import new_remarks
from loopwright.connect.forge.github import GitHub
from loopwright.connect.forge.gitlab import GitLab
from loopwright.core import events as e
from loopwright.errors import LoopError
from loopwright.process.call import Reply

from support.forges import Forge, Job, Said

KINDS = {"github": (GitHub, "/"), "gitlab": (GitLab, "/api/v4/")}
kinds = st.sampled_from(list(KINDS))


def forge_with(patch, kind, harm):
    """A forge with one red pull request. `harm` is given each answer, and returns what is read."""
    client, prefix = KINDS[kind]
    server = Forge(kind, Path("/nowhere"))
    server.git = lambda *_: "c" * 40
    server.issues, server.labels = {7: ("A title", "A text")}, {7: ["ready"]}
    server.pulls.append({"head": "loop/a"})
    server.comments += [Said("rename it"), Said("and this", reply_to=1)]
    server.ci = lambda _: [Job("unit", "FAILED test_a")]

    def call(argv, *_, stdin, timeout):
        assert all(b"\0" not in os.fsencode(word) for word in argv)
        request = SimpleNamespace(path=prefix + argv[-1], command="GET")
        if argv[-1] == "graphql":
            request.command, stdin = "POST", b'{"variables": {"number": 1}}'
        try:
            status, _, body = server.handle(request, stdin)
        except (ValueError, LookupError):  # an address that a damaged answer led to
            status = 404
        return Reply(0, harm(body), b"") if status == 200 else Reply(1, b"", b"HTTP 404")

    patch.setattr(api, "call", call)
    patch.setattr(api.shutil, "which", lambda _: True)
    return client(server.host, "acme/shop", Path("/nowhere"))


def read_all(forge):
    """Return all the text that a run would store or give to git."""
    texts = [text for issue in forge.labelled("ready") for text in issue[1:]]
    texts += forge.settings()
    for pull in forge.pulls_from("loop/a"):
        readers.stored(e.RunPublished(pull.url, pull.head, pull.number))
        texts += [pull.target, *(job.name for job in forge.jobs(pull, texts.append))]
        texts += [remark.text for remark in new_remarks(forge, pull, (), texts.append)]
        for comment in forge.comments(pull, texts.append):
            assert forge.can_write(comment.author) in (True, False, None)
    return "\n".join(texts)


@pytest.mark.parametrize("kind", KINDS)
def test_the_samples_are_read(monkeypatch, kind):
    said = read_all(forge_with(monkeypatch, kind, bytes))
    assert all(text in said for text in ("A title", "FAILED test_a", "rename it"))


def swapping(old, new):
    return lambda body: body.replace(old, new)


def now_and_then(rng):
    return lambda body: damaged(rng, body) if rng.random() < 0.15 else body


@examples(80)
@given(kinds, dice.map(now_and_then))
@example("github", swapping(b"reviewer", b"\\ud800"))
@example("github", swapping(b"c" * 40, b"\\u0000"))
@example("gitlab", swapping(b"trunk", b"\\u0000"))
def test_a_damaged_answer_can_be_stored_or_is_an_error(kind, harm):
    with pytest.MonkeyPatch.context() as patch:
        try:
            said = read_all(forge_with(patch, kind, harm))
        except LoopError:
            return
    assert "\0" not in said
    readers.stored(e.NoteAdded(said))


@examples(30)
@given(kinds, dice.map(lambda rng: changed(rng, "failure")))
@example("github", "a conclusion of next year")
def test_a_job_whose_end_is_garbage_has_not_passed(kind, end):
    def harm(body):
        for word in (b'"failure"', b'"failed"'):
            body = body.replace(word, json.dumps(end).encode())
        return body

    with pytest.MonkeyPatch.context() as patch:
        forge = forge_with(patch, kind, harm)
        try:
            jobs = forge.jobs(forge.pull(1), print)
        except LoopError:
            return
    assert jobs[0].outcome is not Outcome.PASSED
