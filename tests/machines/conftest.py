import pytest

from support.programs import ambient


@pytest.fixture
def project(project):
    ambient("bwrap")
    return project


@pytest.fixture
def runtime(project, tmp_path):
    """The folder of a login session."""
    (tmp_path / "run").mkdir(mode=0o700)
    project.env["XDG_RUNTIME_DIR"] = str(tmp_path / "run")
    return tmp_path / "run"
