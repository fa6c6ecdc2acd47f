"""Poetry, Pipenv and PDM keep a virtualenv of their own, but adopt any that is active."""

import sysconfig
from pathlib import Path

import pytest

from support.programs import base_python, python_manager
from support.project import CHECK, FIX
from support.shop import writing
from support.wheels import offer_a_wheel

pytestmark = pytest.mark.slow

WHEEL = "extra-1-py3-none-any.whl"
PYPROJECT = f"""
[tool.poetry]
package-mode = false
[tool.poetry.dependencies]
python = ">=3.11"
extra = {{ path = "{WHEEL}" }}
"""
PDM_PROJECT = f"""
[project]
name = "shop"
version = "1"
requires-python = ">=3.11"
dependencies = ["extra @ file:///${{PROJECT_ROOT}}/{WHEEL}"]
[tool.pdm]
distribution = false
"""
TESTS = """\
import unittest

import shop


class Shop(unittest.TestCase):
    def test_sign(self):
        assert shop.TAX >= 0
"""
INSTALLS = {"poetry": "poetry install", "pipenv": "pipenv install --skip-lock"}
USE_STRAY = f"echo 'import stray' >> shop.py; {FIX}"


def managed_project(project, manager):
    """It declares `extra`. The machine's Python has `stray`, which it does not declare."""
    project.offer(manager, python_manager(manager))
    project.offer("python", base_python())
    project.env |= {"POETRY_KEYRING_ENABLED": "false", "PIP_NO_INDEX": "1", "PDM_CHECK_UPDATE": "0"}
    userbase = {"userbase": f"{project.env['HOME']}/.local"}
    machines = Path(sysconfig.get_path("purelib", "posix_user", userbase))
    machines.mkdir(parents=True)
    (machines / "stray.py").write_text("")
    offer_a_wheel(project)
    (project.notes / WHEEL).rename(project.root / WHEEL)
    if manager == "poetry":
        project.write({"pyproject.toml": PYPROJECT})
        project.sh("POETRY_VIRTUALENVS_CREATE=false poetry lock").expect(0)
    elif manager == "pdm":
        project.write({"pyproject.toml": PDM_PROJECT})
    else:
        project.write({"Pipfile": f'[packages]\nextra = {{ file = "./{WHEEL}" }}\n'})
    project.commit({"shop.py": "import extra\n"})


def run_once(project, agent, check):
    return project.run(agent, "--yes", "--attempts", "1", check=f"{check} && {CHECK}")


@pytest.mark.every_row
@pytest.mark.parametrize(
    ("manager", "is_installed", "setup"),
    [
        ("poetry", False, "poetry install"),
        ("poetry", False, "sh install"),
        ("poetry", True, "poetry install"),
        ("poetry", True, ""),
        ("pipenv", False, INSTALLS["pipenv"]),
        ("pipenv", True, ""),
        ("pdm", False, "pdm install"),
    ],
)
def test_a_check_has_the_projects_packages_and_not_the_machines(
    project, manager, is_installed, setup
):
    managed_project(project, manager)
    if is_installed:
        project.sh(INSTALLS[manager]).expect(0)
    project.commit({"loop.toml": f"setup = '{setup}'" if setup else "", "install": "poetry sync"})
    check = f"{manager} run python shop.py"
    run_once(project, FIX, check).expect(0)
    failed = run_once(project, USE_STRAY, check).expect(6)
    assert "No module named 'stray'" in failed.attempts[0]["verdicts"][0]["excerpt"]


def test_a_check_that_installs_has_the_projects_packages_and_not_the_machines(project):
    managed_project(project, "poetry")
    check = "poetry install && poetry run python shop.py"
    run_once(project, FIX, check).expect(0)
    assert "No module named 'stray'" in run_once(project, USE_STRAY, check).expect(6).err


def test_a_project_in_a_folder_has_the_virtualenv_of_that_folder(project):
    managed_project(project, "poetry")
    project.sh(f"mkdir svc && mv *.toml *.lock *.py answer {WHEEL} svc").expect(0)
    project.sh("cd svc && poetry install").expect(0)
    project.commit()
    flags = ("--attempts", "1", "--check-dir", "svc")
    check = f"poetry run python shop.py && {CHECK}"
    project.run(f"cd svc; {FIX}", *flags, check=check).expect(0)
    failed = project.run(f"cd svc; {USE_STRAY}", *flags, check=check).expect(6)
    assert "No module named 'stray'" in failed.err


def test_a_dependency_that_the_work_drops_is_gone_though_the_user_has_it(project):
    managed_project(project, "poetry")
    project.sh("poetry install").expect(0)
    project.commit({"loop.toml": "setup = 'poetry install'"})
    failed = run_once(project, f"poetry remove extra; {FIX}", "poetry run python shop.py")
    assert "No module named 'extra'" in failed.expect(6).err


def test_outside_the_manager_python_has_the_packages_of_both(project):
    managed_project(project, "poetry")
    project.commit({"loop.toml": "setup = 'poetry install'"})
    run_once(project, USE_STRAY, "python shop.py").expect(0)


def test_pip_under_the_manager_installs_into_its_virtualenv(project):
    managed_project(project, "poetry")
    setup = f"poetry install --only-root && poetry run pip install ./{WHEEL}"
    project.commit({"loop.toml": f"setup = '{setup}'"})
    run_once(project, FIX, "poetry run python shop.py").expect(0)


def test_a_builder_cannot_change_poetrys_virtualenv_though_it_lies_in_the_cache(project):
    managed_project(project, "poetry")
    project.sh("poetry install").expect(0)
    [site] = Path(project.env["XDG_CACHE_HOME"]).glob("pypoetry/virtualenvs/*/lib/*/site-packages")
    agent = f"touch {site}/stray.py; {USE_STRAY}"
    run_once(project, agent, "poetry run python shop.py").expect(6)
    assert not (site / "stray.py").exists()


def test_work_that_adds_a_dependency_keeps_its_proof(project):
    managed_project(project, "poetry")
    project.write({"pyproject.toml": PYPROJECT.partition("extra =")[0], "shop.py": "TAX = 0\n"})
    project.sh("POETRY_VIRTUALENVS_CREATE=false poetry lock").expect(0)
    project.commit({"loop.toml": "setup = 'poetry install'", "test_shop.py": TESTS})
    work = {
        "pyproject.toml": PYPROJECT,
        "shop.py": "import extra\n\nTAX = 20\n",
        "test_shop.py": f"{TESTS}\n    def test_tax(self):\n        assert shop.TAX == 20\n",
    }
    agent = f"{writing(work)}\npoetry lock"
    check = "poetry run python -m unittest"
    [attempt] = project.run(agent, "--yes", "--prove", "off", check=check).expect(0).attempts
    assert attempt["guard"]["proof"]["redToGreen"] == ["test_shop.py::Shop::test_tax"]
