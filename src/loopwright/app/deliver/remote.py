"""Find the remote to push to, and the forge that it is on."""

from contextlib import suppress

from loopwright.connect.forge import Forge, forge_of_remote
from loopwright.errors import Refused, require
from loopwright.git.repo import Repo
from loopwright.project import config as configs


def forge_of_run(repo: Repo) -> tuple[str, Forge]:
    """The remote to push to. If that is a fork, the issues and pull requests are upstream."""
    remotes: dict[str, list[str]] = {}
    for key, url in repo.settings(r"^remote\..*\.url$"):
        remotes.setdefault(key.removeprefix("remote.").removesuffix(".url"), []).append(url)
    require(bool(remotes), "this repository has no remote.", "Add one: git remote add origin URL")
    name = "origin" if "origin" in remotes else next(iter(remotes))
    ours = _forge_of(repo, name, remotes[name])
    if "upstream" in remotes:
        with suppress(Refused):
            upstream = _forge_of(repo, "upstream", remotes["upstream"])
            if upstream.host == ours.host:
                upstream.fork = ours.path
                return name, upstream
    return name, ours


def base_remote(remote: str, forge: Forge) -> str:
    """Return the remote that has the branches that pull requests go into."""
    return remote if forge.fork == forge.path else "upstream"


def _forge_of(repo: Repo, remote: str, written: list[str]) -> Forge:
    fetched = list(zip(written, repo.remote_urls(remote), strict=False))
    pushed = [(url,) for url in repo.remote_urls(remote, "--push")]
    places = [*reversed(fetched), *pushed]
    ssh_command = dict(repo.settings(r"^core\.sshcommand$")).get("core.sshcommand", "")
    return forge_of_remote(places, repo.root, configs.load(repo.root).forge, ssh_command)
