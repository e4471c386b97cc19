"""What the commands that reach a forge share."""

import os
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import click

from steppin.cli.options.repo import all_of
from steppin.repo.errors import ArgumentError
from steppin.repo.forge.location import KINDS, Location, locate

if TYPE_CHECKING:
    from steppin.repo.git.client import Git

forge_options = all_of(
    click.option("--forge", type=click.Choice(KINDS), help="[default: by the remote, or by CI]"),
    click.option("--api-url", metavar="URL", help="The forge's API."),
    click.option("--repository", metavar="OWNER/NAME", help="The repository on the forge."),
)


@dataclass(frozen=True)
class ForgeFlags:
    kind: str | None
    api_url: str | None
    repository: str | None

    @classmethod
    def taken_from(cls, flags: dict[str, Any]) -> "ForgeFlags":
        return cls(flags.pop("forge"), flags.pop("api_url"), flags.pop("repository"))

    def location(self, git: "Git") -> Location:
        """`insteadOf` may have made a short name into the address, or the address into a mirror."""
        urls: list[str | None] = [*git.remotes.get("origin", ())] or [None]
        flags = {"kind": self.kind, "api_url": self.api_url, "repository": self.repository}
        with suppress(ArgumentError):
            return locate(urls[0], os.environ, **flags)
        return locate(urls[-1], os.environ, **flags)
