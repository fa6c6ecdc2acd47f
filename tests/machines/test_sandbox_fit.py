"""The sandbox beside the tools and devices that people have."""

import json
from pathlib import Path

import pytest

from support.clis import DONE, args, programs, scripted, shell
from support.programs import ambient, manager
from support.project import CHECK, FIX

pytestmark = pytest.mark.slow


def test_an_agent_that_fnm_put_on_the_path_starts(project, runtime):
    installed = Path(project.env["HOME"], ".fnm/node-versions/v20.0.0/installation/bin")
    installed.mkdir(parents=True)
    project.offer("fnm", manager("fnm"))
    project.env["FNM_DIR"] = str(installed.parents[3])
    project.sh("fnm default 20.0.0").expect(0)
    link = json.loads(project.sh("fnm env --json").expect(0).out)["FNM_MULTISHELL_PATH"]
    assert Path(link).is_relative_to(runtime)
    with scripted(project, "claude", [shell("claude", FIX), DONE]):
        for name in programs("claude"):
            (project.root.parent / "bin" / name).rename(installed / name)
        project.env["PATH"] += f":{link}/bin"
        assert "claude: ready" in project.loop("doctor").expect(0).out
        project.loop(*args("claude")).expect(0)


def test_a_program_in_a_folder_of_keys_runs_and_the_keys_stay_hidden(project):
    project.write({"../home/.docker/config.json": "key", "../home/.docker/bin/mend": FIX})
    project.sh("chmod +x ~/.docker/bin/mend")
    project.env["PATH"] += f":{project.env['HOME']}/.docker/bin"
    project.run("test ! -e ~/.docker/config.json && mend").expect(0)


def test_just_gets_a_runtime_folder_of_its_own(project, runtime):
    project.offer("just", manager("just"))
    (runtime / "bus").touch()
    recipe = f'test:\n  #!/bin/sh\n  test ! -e "$XDG_RUNTIME_DIR/bus" || exit 1\n  {CHECK}\n'
    project.commit({"justfile": recipe})
    project.run(FIX, check="just test").expect(0)
    assert [path.name for path in runtime.iterdir()] == ["bus"]


def test_mise_trusts_its_file_in_a_tree(project, either_way):
    project.offer("mise", manager("mise"))
    project.env |= {"MISE_OFFLINE": "1", "MISE_DISABLE_UPDATE_WARNING": "1"}
    project.commit({"mise.toml": '[env]\nWANTED = "42"\n'})
    project.sh("mise trust").expect(0)
    check = """mise exec -- sh -c 'test "$(cat answer)" = "$WANTED"'"""
    run = project.run("mise exec -- sh -c 'echo $WANTED > answer'", check=check).expect(0)
    assert "WARN" not in run.json["baseline"][0]["excerpt"]


def test_a_check_sees_the_gpu(project):
    machine = ["--dev-bind", "/", "/", "--dev", "/dev", "--dev-bind", "/dev/zero", "/dev/nvidia0"]
    project.prefix = [ambient("bwrap"), *machine, "--dev-bind", "/dev/zero", "/dev/sda", "--"]
    check = f"head -c 1 /dev/nvidia0 && test ! -e /dev/sda && {{ {CHECK}; }}"
    assert project.run(FIX, "--sandbox", "strict", check=check).expect(0).json["sandbox"]
