"""A builtin, an alias or a function is called that, and never a program to install."""

import subprocess

import pytest

from loopwright.errors import Unready
from loopwright.project.missing_program import require_programs

from support.project import FIX

IS_BASH = subprocess.run(["/bin/sh", "-c", "shopt"], capture_output=True).returncode == 0
needs_a_plain_sh = pytest.mark.skipif(IS_BASH, reason="/bin/sh is bash here")
START_UP = {
    "../home/.zshrc": "\ufeffalias -g t='TOKEN=s3cret pytest'\r\n# alias gone=true\r\n",
    "../home/.bashrc": "function build {\n  :\n}\nship () { :; }\n",
}


def refusal(folder, command):
    with pytest.raises(Unready) as refused:
        require_programs(command, folder.env, folder.root, "the check")
    return str(refused.value)


@pytest.mark.parametrize(
    ("command", "said"),
    [
        ("nvm use && true", "nvm is a shell function"),
        ("ll", "ll is a shell alias"),
        ("t -q", "t is an alias in ~/.zshrc"),
        ("true && build", "build is a function in ~/.bashrc"),
        ("ship", "ship is a function in ~/.bashrc"),
        ("setopt errexit", "setopt is a builtin of zsh"),
        ("gone", "gone is not on PATH"),
    ],
)
def test_a_word_of_the_persons_own_shell(folder, command, said):
    folder.write(START_UP)
    message = refusal(folder, command)
    assert said in message
    assert "s3cret" not in message


@needs_a_plain_sh
@pytest.mark.parametrize("command", ["source a && b", "[[ -f a ]]", "pushd a", "shopt -s globstar"])
def test_a_builtin_of_bash(folder, command):
    assert f"{command.split()[0]} is a builtin of bash" in refusal(folder, command)


def test_a_builtin_of_sh_is_not_missing(folder):
    require_programs("jobs && unalias -a && source a; b", folder.env, folder.root, "the check")
    assert "nosuchtool" in refusal(folder, "jobs && unalias -a && nosuchtool")


@needs_a_plain_sh
def test_a_run_names_the_builtin_in_a_check_an_agent_or_a_set_up(project):
    said = "source is a builtin of bash"
    assert said in project.run(FIX, check="export A=1 && source a && true").expect(7).err
    assert said in project.run("source a && true").expect(7).err
    project.commit({"loop.toml": "setup = 'source a && true'"})
    assert said in project.run(FIX, "--yes").expect(7).err
