import pytest


@pytest.fixture(autouse=True)
def _without_a_sandbox(env):
    """These tests are about decisions. Each sandbox would only slow them."""
    env["LOOP_SANDBOX"] = "off"


@pytest.fixture
def project(project):
    project.git("config", "user.name", "Tester")
    project.git("config", "user.email", "tester@example.com")
    return project
