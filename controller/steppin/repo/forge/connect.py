"""The client for a location."""

from typing import TYPE_CHECKING

from steppin.repo.forge.location import Location

if TYPE_CHECKING:
    from steppin.repo.forge.client import ForgeClient


def connect(location: Location, token: str) -> "ForgeClient":
    """A `Forge`, which makes no request yet. As a context manager, it closes its connections."""
    # Imported on use, so that a command which needs no forge loads no HTTP library.
    from steppin.repo.forge.gitea import Gitea
    from steppin.repo.forge.github import GitHub
    from steppin.repo.forge.gitlab import GitLab

    clients: dict[str, type[ForgeClient]] = {"github": GitHub, "gitlab": GitLab, "gitea": Gitea}
    return clients[location.kind](location, token)
