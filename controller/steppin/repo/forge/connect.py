"""The client for a location."""

from steppin.repo.forge.client import ForgeClient
from steppin.repo.forge.gitea import Gitea
from steppin.repo.forge.github import GitHub
from steppin.repo.forge.gitlab import GitLab
from steppin.repo.forge.location import Location, Token

_CLIENTS: dict[str, type[ForgeClient]] = {"github": GitHub, "gitlab": GitLab, "gitea": Gitea}


def connect(location: Location, token: Token) -> ForgeClient:
    """A `Forge`, which makes no request yet. As a context manager, it closes its connections."""
    return _CLIENTS[location.kind](location, token)
