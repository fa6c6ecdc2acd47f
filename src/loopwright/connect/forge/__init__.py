"""GitHub and GitLab, through their own CLIs, which hold the person's login."""

from loopwright.connect.forge.base import Forge, Pull
from loopwright.connect.forge.choose import forge_at, forge_of_remote

__all__ = ["Forge", "Pull", "forge_at", "forge_of_remote"]
