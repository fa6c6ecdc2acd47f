"""A user's project, and `loop` as they would call it."""

import json
import os
import pty
import select
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil

LOOP = str(Path(sys.executable).with_name("loop"))
PATIENCE = 90
# The sample project passes once `answer` says 42.
# Its id is `cat`. With a `;` in it, a condition joined to its front by `&&` could not fail.
CHECK = 'cat "answer" && test "$(cat answer)" = 42'
FIX = "echo 42 > answer"
HANG = "sleep 1000"
PNG = bytes.fromhex(
    "89504e470d0a1a0a0000000d4948445200000001000000010804000000b51c0c020000000b4944415478da6364600000"
    "000600023081d02f0000000049454e44ae426082"
)


def until(condition, what="the condition", patience=PATIENCE):
    deadline = time.monotonic() + patience
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        select.select([], [], [], 0.02)
    return value


def alive(pid):
    try:
        return psutil.Process(int(pid)).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def by_attempt(*scripts):
    """An agent that runs the nth script on its nth attempt, and the last from then on."""
    cases = [f"{n}) {script}\n;;" for n, script in enumerate(scripts[:-1], 1)]
    return "\n".join(["case $LOOP_ATTEMPT in", *cases, f"*) {scripts[-1]}\n;;", "esac"])


def held(name):
    """A script that says it has come this far, and waits for `Project.release`."""
    return f'echo . > "$NOTES/at-{name}"; until test -e "$NOTES/go-{name}"; do sleep 0.02; done'


# Keeps an agent's prompt as the note PIECE-ATTEMPT, and counts its calls in `calls`.
KEEP_PROMPT = 'cat > "$NOTES/$LOOP_PIECE-$LOOP_ATTEMPT"; echo "$LOOP_PIECE" >> "$NOTES/calls"'


def answering(**result):
    return f"printf '%s' '{json.dumps(result)}' > \"$LOOP_RESULT_FILE\""


class Done:
    def __init__(self, code, out, err):
        self.code, self.raw = code, out
        self.out, self.err = out.decode(errors="replace"), err.decode(errors="replace")
        self.text = self.out + self.err
        assert "Traceback" not in self.err or code in (0, 1, 6), self.text

    def expect(self, code):
        assert self.code == code, f"exit {self.code}, not {code}:\n{self.text}"
        return self

    @property
    def json(self):
        return json.loads(self.out)

    @property
    def attempts(self):
        return self.json["pieces"][0]["attempts"]

    @property
    def gate(self):
        return self.json["gates"][-1]


class Project:
    def __init__(self, root, env):
        self.root, self.env = root, env
        self.notes = Path(env["NOTES"])
        self._children = []
        # The words before every call of `loop`; see `as_a_plain_user`.
        self.prefix = []

    def git(self, *args, cwd=None):
        who = ["-c", "user.name=Tester", "-c", "user.email=tester@example.com"]
        done = subprocess.run(
            ["git", *who, *args], cwd=cwd or self.root, env=self.env, capture_output=True
        )
        assert done.returncode == 0, done.stderr
        return os.fsdecode(done.stdout).removesuffix("\n")

    def sh(self, script):
        done = subprocess.run(script, shell=True, cwd=self.root, env=self.env, capture_output=True)
        return Done(done.returncode, done.stdout, done.stderr)

    def write(self, files):
        for name, content in files.items():
            path = self.root / name
            path.parent.mkdir(parents=True, exist_ok=True)
            if content is None:
                path.unlink()
            else:
                path.write_bytes(content if isinstance(content, bytes) else content.encode())

    def read(self, name):
        return (self.root / name).read_text()

    def commit(self, files=None):
        self.write(files or {})
        self.git("add", "-A")
        self.git("commit", "-qm", "A commit", "--allow-empty")
        return self.git("rev-parse", "HEAD")

    def offer(self, name, program):
        """Put a program, or a script with this text, on the project's PATH."""
        path = Path(self.env["PATH"].split(":")[0], name)
        if isinstance(program, Path):
            path.symlink_to(program)
        else:
            path.write_text(f"#!/bin/sh\n{program}\n")
            path.chmod(0o755)

    def spawn(self, *args, cwd=None, env=None, program=(LOOP,), **streams):
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        process = subprocess.Popen(
            [*self.prefix, *program, *map(str, args)],
            cwd=cwd or self.root,
            env=self.env | (env or {}),
            start_new_session=True,
            **pipes | streams,
        )
        self._children.append(process)
        return process

    def finish(self, process, stdin=None):
        out, err = process.communicate(stdin, timeout=PATIENCE * 3)
        return Done(process.returncode, out or b"", err or b"")

    def loop(self, *args, stdin=None, **options):
        piped = {} if stdin is None else {"stdin": subprocess.PIPE}
        return self.finish(self.spawn(*args, **piped, **options), stdin)

    def run(self, agent, *args, check=CHECK, **options):
        return self.loop(*self.run_args(agent, *args, check=check), **options)

    def run_args(self, agent, *args, check=CHECK):
        checks = ["--check", check] if check else []
        return ["fix it", "--agent-cmd", agent, *checks, "--json", *args]

    def person(self, *args, **options):
        """With a terminal on stdin."""
        ours, theirs = pty.openpty()
        try:
            return self.finish(self.spawn(*args, stdin=theirs, **options))
        finally:
            os.close(ours)
            os.close(theirs)

    def terminal(self, *args, **options):
        return Terminal(self, args, options)

    def state(self, *args):
        return self.loop("status", "--json", *args).expect(0).json

    def note(self, name):
        """What an agent or a check wrote to $NOTES/name, once it has."""
        path = self.notes / name
        return until(lambda: path.exists() and path.read_text(), f"the note {name}").strip()

    def reach(self, name):
        """Wait until a script is `held` there."""
        self.note(f"at-{name}")

    def release(self, name):
        (self.notes / f"go-{name}").touch()

    @property
    def calls(self):
        return self.note("calls").split()

    def show(self, run, path):
        return self.git("show", f"{run['head']}:{path}")

    def files(self, revision):
        return self.git("ls-tree", "-r", "-z", "--name-only", revision).split("\0")[:-1]

    def worktrees(self):
        """Those of `loop`'s runs, and any that git lists beside the checkout."""
        lines = self.git("worktree", "list", "--porcelain").splitlines()
        linked = [Path(line[9:]) for line in lines if line.startswith("worktree ")][1:]
        owns = Path(self.env["LOOP_HOME"]).resolve().glob("**/trees/*.own")
        ours = (own.with_suffix("") for own in owns)
        return sorted({*linked, *filter(Path.exists, ours)})

    def worktree(self):
        return next(path for path in self.worktrees() if path.name.startswith("piece-"))

    def strays(self):
        """The names of the processes in our worktrees. In a sandbox a pid would mean nothing."""
        trees = os.path.realpath(self.env["LOOP_HOME"]) + "/projects/"
        found = (process.info for process in psutil.process_iter(["cwd", "name"]))
        return [info["name"] for info in found if (info["cwd"] or "").startswith(trees)]

    def close(self):
        for process in self._children:
            process.kill()
            process.wait()


class Terminal:
    """`loop` at a terminal, for a test to read and type at."""

    def __init__(self, project, args, options):
        self._fd, theirs = pty.openpty()
        if not options.pop("first_time", False):  # else it begins by offering the board
            (board := Path(project.env["LOOP_HOME"], "board")).mkdir(parents=True, exist_ok=True)
            (board / "offered").touch()
        env = {"TERM": "xterm-256color", "COLUMNS": "120"} | options.pop("env", {})
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
        self.process = project.spawn(*args, env=env, **streams, **options)
        os.close(theirs)
        self._bytes, self._seen = b"", 0

    @property
    def screen(self):
        with suppress(OSError):
            while select.select([self._fd], [], [], 0)[0] and (chunk := os.read(self._fd, 65536)):
                self._bytes += chunk
        return self._bytes.decode(errors="replace")

    def wait_for(self, text):
        until(lambda: text in self.screen[self._seen :] or self.process.poll() is not None, text)
        assert text in self.screen[self._seen :], self.screen
        self._seen = self.screen.index(text, self._seen) + len(text)

    def reply(self, question, line):
        self.wait_for(question)
        os.write(self._fd, f"{line}\n".encode())

    def hang_up(self):
        os.close(self._fd)

    def end(self):
        until(lambda: self.screen is not None and self.process.poll() is not None, "the exit")
        return self.process.returncode
