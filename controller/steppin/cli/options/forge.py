"""What the commands that reach a forge share."""

import os
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import cache, partial
from typing import TYPE_CHECKING

import click

from steppin.cli.options import as_one
from steppin.cli.output.comment.verdict import ERROR
from steppin.cli.output.plan import COMMENT_MARK, as_markdown
from steppin.cli.output.text import fenced, shortened, tell
from steppin.repo.errors import ArgumentError, RepoError
from steppin.repo.forge.interface import Forge, Merges, NoToken
from steppin.repo.forge.location import (
    KINDS,
    ForgeKind,
    Location,
    git_settings,
    locate,
    pull_request_number,
    token_for,
)
from steppin.repo.git.client import Git
from steppin.repo.git.remote import Remote
from steppin.repo.git.repository import Repository
from steppin.repo.plan.planner import Plan

if TYPE_CHECKING:
    from steppin.repo.forge.client import ForgeClient

_LONGEST_CAUSE = 4000
_FAILED = f"### {ERROR} steppin could not plan this"


@dataclass(frozen=True)
class ForgeFlags:
    forge: ForgeKind | None
    api_url: str | None
    repository: str | None

    def location(self, git: Git) -> Location:
        """Where the forge is, by these flags and the clone's origin."""
        # `insteadOf` may have made a short name into the address, or the address into a mirror.
        urls: list[str | None] = [*git.remotes.get("origin", ())] or [None]
        find = partial(locate, kind=self.forge, api_url=self.api_url, repository=self.repository)
        with suppress(ArgumentError):
            return find(urls[0], os.environ, folder=git.root)
        return find(urls[-1], os.environ, folder=git.root)

    def remote(self, repository: Repository) -> Remote:
        """The clone's origin, reached with the forge's token."""
        location = self.location(repository)
        return Remote(repository, partial(git_settings, location, token_for(location, os.environ)))

    def client(self, git: Git) -> "ForgeClient":
        from steppin.repo.forge.connect import connect  # Most commands need no HTTP library.

        location = self.location(git)
        return connect(location, token_for(location, os.environ))

    @contextmanager
    def merges(self, git: Git, branch: str | None = None) -> Iterator[Merges]:
        """Asks the forge about merges, on first use. With no forge or no token, it finds none."""
        with ExitStack() as stack:

            @cache
            def client() -> Forge | None:
                with suppress(ArgumentError, NoToken):
                    return stack.enter_context(self.client(git))
                return None

            yield cache(lambda sha: forge.merge_of(sha, branch) if (forge := client()) else None)


forge_options = as_one(
    "forge",
    ForgeFlags,
    click.option("--forge", type=click.Choice(KINDS), help="[default: by the remote, or by CI]"),
    click.option("--api-url", metavar="URL", help="The forge's API."),
    click.option("--repository", metavar="OWNER/NAME", help="The repository on the forge."),
)


@dataclass(frozen=True)
class PlanComment:
    """`plan --comment`: keeps one comment on a pull request up to date."""

    git: Git
    forge: ForgeFlags
    number: int | None

    def keep(self, plan: Plan) -> None:
        """A pull request that is not about Rollouts gets none, but an old one is corrected."""
        try:
            self._post(as_markdown(plan), create=bool(plan.rows or plan.findings))
        except RepoError as error:
            # An old comment that stays may mislead. That is still no reason to stop a rollback.
            if not (plan.rows and all(each.is_way_out for each in plan.rows)):
                raise
            _warn(error)

    @contextmanager
    def on_failure(self) -> Iterator[None]:
        """Whatever went wrong, the verdict on an earlier commit must not stay."""
        try:
            yield
        except Exception as failure:
            # Only our own messages are known to have no secret in them.
            cause = str(failure) if isinstance(failure, RepoError) else "See the job's log."
            lines = fenced(shortened(cause, _LONGEST_CAUSE).split("\n"))
            try:
                self._post([COMMENT_MARK, _FAILED, "", *lines], create=True)
            except RepoError as error:
                _warn(error)
            raise

    def _post(self, lines: Iterable[str], *, create: bool) -> None:
        location = self.forge.location(self.git)
        number = self.number or pull_request_number(os.environ, location)
        if number is None and not os.environ.get("CI"):
            raise ArgumentError("outside CI, --comment needs --pull-request NUMBER.")
        if number is None:
            tell("This job is for no pull request, so no comment was posted.")
            return
        with self.forge.client(self.git) as forge:
            forge.keep_comment(number, COMMENT_MARK, "\n".join(lines), create=create)


def _warn(error: RepoError) -> None:
    tell(f"warning: the comment was not posted: {error}")
