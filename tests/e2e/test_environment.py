"""Checks test the worktree's code, with the user's dependencies, which stay as they were."""

from pathlib import Path

import pytest

from support.programs import ambient, base_python
from support.project import CHECK, FIX, LOOP, by_attempt
from support.wheels import offer_a_wheel

pytestmark = pytest.mark.slow

IMPORTS = "-c 'import shop, helper; print(shop.ANSWER); assert shop.ANSWER == 42'"
FIX_SHOP = "echo 'ANSWER = 42' > src/shop/__init__.py"
FINDER = """
import importlib.util, sys
class Finder:
    def find_spec(self, name, path=None, target=None):
        if name == "shop":
            return importlib.util.spec_from_file_location(name, {!r})
sys.meta_path.append(Finder())
"""


def python_project(project, venv, editable="path", pip=False):
    project.commit({"src/shop/__init__.py": "ANSWER = 0\n"})
    project.sh(f"{base_python()} -m venv {'' if pip else '--without-pip'} {venv}").expect(0)
    [site] = (project.root / venv).resolve().glob("lib/*/site-packages")
    (site / "helper.py").write_text("")
    if editable == "path":
        (site / "shop.pth").write_text(f"{project.root}/src\n")
    else:
        (site / "finder.py").write_text(FINDER.format(f"{project.root}/src/shop/__init__.py"))
        (site / "shop.pth").write_text("import finder\n")
    return site


def activate(project, venv):
    folder = (project.root / venv).resolve()
    return {"VIRTUAL_ENV": str(folder), "PATH": f"{folder}/bin:{project.env['PATH']}"}


@pytest.mark.parametrize("editable", ["path", "finder"])
@pytest.mark.parametrize("venv", [".venv", "env", "../outside"])
def test_an_editable_install_leads_to_the_worktree(project, venv, editable):
    python_project(project, venv, editable)
    run = project.run(FIX_SHOP, check=f"python {IMPORTS}", env=activate(project, venv)).expect(0)
    assert project.files(run.json["head"]) == ["answer", "src/shop/__init__.py"]


@pytest.mark.parametrize("python", ["python", ".venv/bin/python", "{}/.venv/bin/python"])
def test_a_virtualenv_in_the_checkout_works_without_activation(project, python):
    python_project(project, ".venv")
    project.run(FIX_SHOP, check=f"{python.format(project.root)} {IMPORTS}").expect(0)


@pytest.mark.parametrize("breakage", ["echo 'ANSWER = 1' > src/shop/__init__.py", "rm -r src"])
def test_the_checkouts_good_code_cannot_pass_for_the_worktrees_bad(project, breakage):
    python_project(project, ".venv", "finder")
    project.sh(FIX_SHOP)
    run = project.run(breakage, "--attempts", "1", check=f"python {IMPORTS}").expect(6)
    assert run.json["baseline"][0]["result"] == "pass"


def offer_uv(project):
    project.offer("uv", Path(LOOP).with_name("uv"))
    project.offer("python", base_python())


def test_a_new_python_dependency_is_installed_for_the_worktree_alone(project):
    site = python_project(project, ".venv", pip=True)
    offer_a_wheel(project)
    offline = {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": str(project.notes)}
    agent = by_attempt("pip install extra && touch x", "echo extra > requirements.txt")
    run = project.run(agent, check="python -c 'import extra'", env=offline).expect(0)
    assert [attempt["verdicts"][0]["result"] for attempt in run.attempts] == ["fail", "pass"]
    assert not (site / "extra.py").exists()


@pytest.mark.every_row
@pytest.mark.parametrize(
    ("setup", "runs"),
    [
        ("pip install extra", True),
        ('python -m pip install -q "extra>=1" && true', True),
        ("pip install extra && pip install -e .", False),
        ("pip install -r requirements.txt", False),
    ],
)
def test_with_no_manifest_a_set_up_runs_if_it_names_its_packages(project, setup, runs):
    python_project(project, ".venv", pip=True)
    offer_a_wheel(project)
    project.commit({"loop.toml": f"setup = '{setup}'\n", ".gitignore": ".venv\n"})
    offline = {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": str(project.notes)}
    args = ("--yes", "--attempts", "1")
    run = project.run(FIX, *args, check="python -c 'import extra'", env=offline)
    run.expect(0 if runs else 6)


UV_INSTALL = 'uv pip install --no-index --find-links "$NOTES" extra'
OWN_VENVS = {
    "by uv": f"uv venv && {UV_INSTALL}",
    "by Python": f"python -m venv --without-pip .venv && {UV_INSTALL}",
    "one that may be there": f"uv venv --allow-existing && {UV_INSTALL}",
    "in a script": "sh ./scripts/install",
    "in a Makefile": "make install",
    "none": UV_INSTALL,
}


@pytest.mark.every_row
@pytest.mark.parametrize("venv", [".venv", None])
@pytest.mark.parametrize("case", OWN_VENVS)
def test_uv_installs_where_the_checks_look(project, case, venv):
    offer_uv(project)
    project.offer("make", ambient("make"))
    offer_a_wheel(project)
    site = venv and python_project(project, venv)
    project.commit(
        {
            "loop.toml": f"setup = '{OWN_VENVS[case]}'\n",
            "scripts/install": OWN_VENVS["by uv"],
            "Makefile": f"UV = uv\ninstall:\n\t$(UV) venv\n\t{UV_INSTALL.replace('$', '$$')}\n",
            "requirements.txt": "",
            ".gitignore": ".venv\n",
        }
    )
    check = "python -c 'import extra' && grep 42 answer"
    project.run(FIX, "--yes", "--attempts", "1", check=check).expect(0)
    if site:
        assert [(site / name).exists() for name in ("helper.py", "extra.py")] == [True, False]


@pytest.mark.every_row
@pytest.mark.parametrize("place", ["~/env", '"$HOME/env"', "-q {home}/env", "\\\n ~/env"])
def test_a_set_up_does_not_clear_a_virtualenv_outside_its_tree(project, unconfined, place):
    offer_uv(project)
    home = project.env["HOME"]
    site = python_project(project, f"{home}/env")
    script = f"uv venv {place.format(home=home)} || true"
    project.commit({"loop.toml": 'setup = "sh install"\n', "install": script})
    project.run(FIX, "--yes").expect(0)
    assert (site / "helper.py").exists()


@pytest.mark.every_row
@pytest.mark.parametrize("may_write", [False, True])
def test_uvx_works_in_the_sandbox_and_installs_for_the_user_only_if_allowed(project, may_write):
    offer_uv(project)
    offer_a_wheel(project)
    tools = Path(project.env["HOME"], ".local/share/uv/tools")
    allowed = f'write = ["{tools}"]' if may_write else ""
    project.commit({"loop.toml": f"[sandbox]\n{allowed}\n"})
    uvx = 'uv tool run --no-index --find-links "$NOTES" --from extra python -c "import extra"'
    project.run(FIX, "--yes", "--attempts", "1", check=f"{uvx} && grep 42 answer").expect(0)
    assert (tools / ".lock").exists() == may_write


def test_node_modules_are_the_worktrees_own_and_workspace_links_lead_to_its_code(project):
    project.offer("node", ambient("node"))
    project.commit({"package.json": "{}", "packages/shop/index.js": "module.exports = 0"})
    project.write({"node_modules/dep/index.js": "module.exports = 40"})
    (project.root / "node_modules/shop").symlink_to("../packages/shop")
    check = "node -e \"process.exit(require('dep') + require('shop') == 42 ? 0 : 1)\""
    patch = "echo 'module.exports = 42' > node_modules/dep/index.js; touch x"
    fix = "echo 'module.exports = 2' > packages/shop/index.js"
    run = project.run(by_attempt(patch, fix), check=check).expect(0)
    assert len(run.attempts) == 2
    assert project.read("node_modules/dep/index.js") == "module.exports = 40"
    assert not any("node_modules" in path for path in project.files(run.json["head"]))


def test_copies_set_up_output_and_caches_never_enter_a_commit(project):
    project.commit(
        {"loop.toml": 'copy = [".env.local", "certs"]\nsetup = "mkdir deps; touch deps/a"'}
    )
    project.write({".env.local": "KEY=1", "certs/a.pem": ""})
    junk = "mkdir -p __pycache__ node_modules/x; touch __pycache__/a.pyc node_modules/x/i"
    check = f"grep KEY=1 .env.local && test -e certs/a.pem -a -e deps/a && {CHECK}"
    run = project.run(
        f"{junk}; echo KEY=2 > .env.local; git add -f .; {FIX}", "--yes", check=check
    ).expect(0)
    assert project.files(run.json["head"]) == ["answer", "loop.toml"]
    assert project.read(".env.local") == "KEY=1"


def test_set_up_runs_once_and_again_when_a_manifest_changes(project):
    setup = 'echo \\"$PWD\\" >> $NOTES/setups; mkdir -p deps; cp requirements.txt deps/'
    project.commit({"loop.toml": f'setup = "{setup}"', "requirements.txt": "old"})
    agent = by_attempt("echo 1 > answer", "echo 2 > answer", "echo new > requirements.txt")
    run = project.run(agent, "--yes", check="cat answer; grep new deps/requirements.txt").expect(0)
    assert len(run.attempts) == 3
    assert len(project.note("setups").splitlines()) == 2


def test_a_set_up_that_fails_on_the_base_is_exit_7_and_no_agent_starts(project):
    project.write({"loop.toml": 'setup = "echo no registry; test -e $NOTES/mended"'})
    run = project.run(FIX, "--yes").expect(7)
    assert "no registry" in run.err
    assert run.attempts == []
    (project.notes / "mended").touch()
    project.loop("resume").expect(0)


def test_a_set_up_that_the_work_broke_is_a_failure_for_the_builder_to_mend(project):
    project.commit({"loop.toml": 'setup = "cat go.mod; ! grep -q bad go.mod"', "go.mod": ""})
    agent = by_attempt(f"{FIX}; echo bad pin > go.mod", "grep -q 'bad pin' && echo good > go.mod")
    assert "set-up" in project.run(agent, "--yes").expect(0).attempts[0]["verdicts"][0]["detail"]


def test_a_builder_gets_no_forge_credentials_unless_configured(project):
    secrets = dict.fromkeys(["GH_TOKEN", "GITHUB_TOKEN", "GITLAB_TOKEN", "SSH_AUTH_SOCK"], "hush")
    project.write({"loop.toml": 'pass_env = ["GITLAB_TOKEN"]'})
    agent = f'env | grep =hush | sort > "$NOTES/env"; {FIX}'
    project.run(agent, env=secrets | {"NPM_TOKEN": "hush"}).expect(0)
    assert project.note("env").split() == ["GITLAB_TOKEN=hush", "NPM_TOKEN=hush"]


@pytest.mark.parametrize("target", ["origin", "{remote}", "mirror"])
@pytest.mark.usefixtures("unconfined")
def test_a_builders_push_fails_and_its_fetch_works(project, tmp_path, target):
    remote = str(tmp_path / "remote.git")
    project.git("init", "-q", "--bare", remote)
    project.git("remote", "add", "origin", remote)
    project.git("remote", "add", "mirror", str(tmp_path / "nowhere"))
    project.git("remote", "set-url", "--push", "mirror", f"file://{remote}")
    push = f"git push {target.format(remote=remote)} HEAD:refs/heads/x"
    project.run(f"! {push} && git fetch origin && {FIX}").expect(0)
    assert project.git("for-each-ref", cwd=remote) == ""


def test_an_outer_agents_markers_are_dropped_and_its_login_is_kept(project):
    outer = {"CLAUDECODE": "1", "CODEX_THREAD_ID": "1", "CLAUDE_CODE_OAUTH_TOKEN": "dummy"}
    project.run(f'env | grep -E "^(CLAUDE|CODEX)" > "$NOTES/env"; {FIX}', env=outer).expect(0)
    assert project.note("env") == "CLAUDE_CODE_OAUTH_TOKEN=dummy"


@pytest.mark.parametrize("change", ["echo 0 > src/answer", "echo 0 > src/zz"])
def test_what_set_up_built_from_the_source_is_built_again(project, change):
    setup = 'setup = "mkdir -p dist; cat src/* > dist/all"'
    project.commit({"loop.toml": setup, "src/answer": "42\n", ".gitignore": "dist"})
    run = project.run(
        change, "--yes", "--attempts", "1", check="test $(tail -n 1 dist/all) = 42"
    ).expect(6)
    assert run.json["baseline"][0]["result"] == "pass"


@pytest.mark.parametrize("file", ["new", "made"])
def test_what_a_check_writes_among_set_ups_files_does_not_help_the_next(project, file):
    project.commit({"loop.toml": 'setup = "mkdir build; touch build/made"'})
    check = f"test -s build/{file} || {{ echo 1 > build/{file}; false; }}"
    assert project.run(FIX, "--yes", "--attempts", "1", check=check).expect(6).attempts


@pytest.mark.parametrize(("change", "code"), [("echo 'ANSWER = 42' > {}", 0), ("rm {}", 6)])
def test_an_installed_copy_of_the_checkout_is_not_what_is_tested(project, change, code):
    site = python_project(project, ".venv")
    (site / "shop.pth").unlink()
    origin = f'{{"url": "{project.root.as_uri()}", "dir_info": {{}}}}'
    installed = {
        "shop/__init__.py": f"ANSWER = {42 if code else 0}",
        "shop-1.dist-info/RECORD": "shop/__init__.py,,\n",
        "shop-1.dist-info/direct_url.json": origin,
    }
    project.write({site / name: text for name, text in installed.items()})
    agent = change.format("src/shop/__init__.py")
    project.run(agent, "--attempts", "1", check=f"python {IMPORTS}").expect(code)


def test_a_built_extension_is_carried_until_its_source_changes(project):
    project.commit({".gitignore": "*.so", "p/c.c": ""})
    project.write({"p/c.so": "built"})
    run = project.run("echo broken > p/c.c", "--attempts", "1", check="cat p/c.so").expect(6)
    assert run.json["baseline"][0]["result"] == "pass"
    assert "git ignores p/c.so" in run.gate["detail"]


@pytest.mark.parametrize("venv", ["backend/.venv", "env", "linked"])
def test_any_virtualenv_in_the_checkout_has_its_twin(project, venv):
    project.commit({"backend/a": "", ".gitignore": "linked"})
    python_project(project, "../outside" if venv == "linked" else venv)
    (project.root / "linked").symlink_to("../outside")
    project.run(FIX_SHOP, check=f"{venv}/bin/python {IMPORTS}").expect(0)


def test_a_new_file_that_only_looks_like_a_copy_is_work(project):
    project.commit({"loop.toml": 'copy = [".env*"]'})
    project.write({".env": "secret"})
    run = project.run(f"{FIX}; touch .env.example").expect(0)
    assert project.files(run.json["head"]) == [".env.example", "answer", "loop.toml"]
