"""Which forge a remote is on, with the real git and the real `ssh -G`. Nothing is connected to."""

import pytest

from loopwright.app.deliver.remote import forge_of_run
from loopwright.connect.forge import forge_at
from loopwright.errors import Refused
from loopwright.git.repo import Repo

from support.programs import ambient

HUB = "github github.com acme/shop"
SSH_CONFIG = """\
Host work Work2 github.com-work gitlab-or-not
  HostName github.com
Host lab
  HostName altssh.gitlab.com
Host github-by-name
  HostName bitbucket.org
Host office
  HostName git.corp.test
Host gitlab.tunnel.test
  HostName 127.0.0.1
"""
GH_HOSTS = "../home/.config/gh/hosts.yml"
GLAB_CONFIG = "../home/.config/glab-cli/config.yml"
GLAB_LOGINS = """\
hosts:
  git.corp.test:
    token: !!null dummy
    api_host: git.corp.test:8443
    ssh_host: ssh.corp.test
  ported.test:8443:
  apps.test:
    subfolder: /code/
"""


@pytest.fixture
def read(repo):
    """Return the kind, host and project that `loop` takes a remote for."""
    repo.offer("ssh", ambient("ssh"))
    repo.write({"../home/ssh_config": SSH_CONFIG})
    repo.git("config", "core.sshCommand", "ssh -F ~/ssh_config")

    def read(url):
        repo.git("config", "remote.origin.url", url)
        forge = forge_of_run(Repo.find(repo.root))[1]
        return f"{forge.kind} {forge.host} {forge.path}"

    return read


@pytest.mark.parametrize(
    ("url", "found"),
    [
        ("git@github.com:acme/shop.git", HUB),
        ("github.com:/acme/shop", HUB),
        ("ssh://git@ssh.github.com:443/acme/shop.git", HUB),
        ("git+ssh://git@GitHub.com/acme/shop", HUB),
        ("https://me:s3@cret@www.github.com/acme/shop/", HUB),
        ("https://github.com:443/acme/shop.git", HUB),
        ("work:acme/shop.git", HUB),
        ("Work2:acme/shop.git", HUB),
        ("git@github.com-work:acme/shop.git", HUB),
        ("ssh://gitlab-or-not:22/acme/shop", HUB),
        ("lab:acme/team/shop.git", "gitlab gitlab.com acme/team/shop"),
        ("git@gitlab.tunnel.test:acme/shop", "gitlab gitlab.tunnel.test acme/shop"),
        ("ssh://git@gitlab.corp.test:2222/a/b/c.git", "gitlab gitlab.corp.test a/b/c"),
        ("https://me:pw@gitlab.corp.test:8443/a/b.git", "gitlab gitlab.corp.test:8443 a/b"),
        ("https://github.corp.test:8443/a/b", "github github.corp.test:8443 a/b"),
        ("acme@acme.ghe.com:a/b.git", "github acme.ghe.com a/b"),
    ],
)
def test_each_form_of_an_address_names_its_project(read, url, found):
    assert read(url) == found


@pytest.mark.parametrize(
    ("written", "rewritten"),
    [
        ("hub:", "https://github.com/"),
        ("hub:", "work:"),
        ("https://github.com/", "https://mirror.test/hub/"),
        ("https://github.com/", "/srv/mirror/"),
    ],
)
def test_an_address_that_git_rewrites(repo, read, written, rewritten):
    repo.write({"loop.toml": 'forge = "github"'})
    repo.git("config", f"url.{rewritten}.insteadOf", written)
    assert read(f"{written}acme/shop") == HUB


def test_the_address_for_pushes_counts_only_if_the_other_is_on_no_forge(repo, read):
    repo.git("config", "remote.origin.pushurl", "work:acme/shop")
    assert read("/srv/mirror/shop.git") == HUB
    assert read("https://gitlab.corp.test/a/b") == "gitlab gitlab.corp.test a/b"


@pytest.mark.parametrize(
    ("url", "found"),
    [
        ("office:a/b", "gitlab git.corp.test a/b"),
        ("git@ssh.corp.test:a/b", "gitlab git.corp.test a/b"),
        ("https://git.corp.test:8443/a/b", "gitlab git.corp.test a/b"),
        ("ssh://git@ported.test:2222/a/b", "gitlab ported.test:8443 a/b"),
        ("https://apps.test/code/a/b", "gitlab apps.test a/b"),
        ("git@apps.test:code/b", "gitlab apps.test code/b"),
        ("https://was-gitlab.test/a/b", "github was-gitlab.test a/b"),
    ],
)
def test_a_login_says_which_forge_a_host_is(repo, read, url, found):
    repo.write({GLAB_CONFIG: GLAB_LOGINS, GH_HOSTS: "was-gitlab.test:\n  user: me\n"})
    assert read(url) == found


@pytest.mark.parametrize(
    ("name", "value", "found"),
    [
        ("GH_HOST", "git.corp.test", "github git.corp.test a/b"),
        ("GH_ENTERPRISE_TOKEN", "dummy", "github git.corp.test a/b"),
        ("GITLAB_HOST", "https://Git.corp.test/", "gitlab git.corp.test a/b"),
        ("GL_HOST", "git.corp.test:8443", "gitlab git.corp.test:8443 a/b"),
    ],
)
def test_the_environment_says_it_too(read, monkeypatch, name, value, found):
    monkeypatch.setenv(name, value)
    assert read("office:a/b") == found


@pytest.mark.parametrize("kind", ["github", "gitlab"])
def test_the_setting_says_it_but_not_of_a_host_that_is_known(repo, read, kind):
    repo.write({"loop.toml": f'forge = "{kind}"', GH_HOSTS: "not: [yaml"})
    assert read("office:a/b") == f"{kind} git.corp.test a/b"
    assert read("work:acme/shop") == HUB
    with pytest.raises(Refused, match="neither"):
        read("git@bitbucket.org:a/b.git")


@pytest.mark.parametrize(
    "url",
    [
        "file:///srv/git/shop.git",
        "srv/git/shop.git",
        "../github.com/acme/shop",
        "https://me:s3cret@example.com/shop",
        "https://me:s3cret@bitbucket.org/acme/shop.git",
        "github-by-name:acme/shop",
        "https://gitea.corp.test/acme/shop",
        "https://git.corp.test/scm/acme/shop.git",
        "git@ssh.dev.azure.com:v3/acme/team/shop",
        "https://acme.visualstudio.com/My%20Team/_git/shop",
    ],
)
def test_any_other_address_is_refused_without_its_password(read, monkeypatch, url):
    monkeypatch.setenv("GH_ENTERPRISE_TOKEN", "dummy")
    with pytest.raises(Refused, match=r"(?s)neither.*push with git") as refusal:
        read(url)
    assert "s3cret" not in str(refusal.value)


def test_an_unknown_host_is_refused_with_the_ways_to_name_it(read, monkeypatch):
    monkeypatch.setenv("GH_TOKEN", "dummy")
    with pytest.raises(Refused, match=r"gh auth login --hostname git\.corp\.test.*forge = "):
        read("office:a/b")


def test_a_link_to_an_unknown_host_is_not_given_the_enterprise_token(tmp_path, monkeypatch):
    monkeypatch.setenv("GH_ENTERPRISE_TOKEN", "dummy")
    with pytest.raises(Refused, match="neither"):
        forge_at("https://git.corp.test/a/b", tmp_path)
