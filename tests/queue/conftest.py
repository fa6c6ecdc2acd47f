import pytest


@pytest.fixture
def project(project):
    project.git("config", "user.name", "Tester")
    project.git("config", "user.email", "tester@example.com")
    return project
