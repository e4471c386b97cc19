"""`plan --comment`: keeps one comment on a pull request up to date."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import click

from steppin.cli.options.forge import ForgeFlags
from steppin.cli.report.output import fenced, plain
from steppin.cli.report.plan import COMMENT_MARK, as_markdown
from steppin.repo.errors import ArgumentError, RepoError
from steppin.repo.forge.connect import connect
from steppin.repo.forge.location import pull_request_number, token_for
from steppin.repo.git.client import Git
from steppin.repo.plan.planner import Plan

_LONGEST_CAUSE = 4000


@dataclass(frozen=True)
class PlanComment:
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
        try:
            yield
        except RepoError as failure:
            cause = fenced(str(failure)[:_LONGEST_CAUSE].split("\n"))
            try:
                self._post(
                    [COMMENT_MARK, "### steppin could not plan this", "", *cause], create=True
                )
            except RepoError as error:
                _warn(error)
            raise

    def _post(self, lines: Iterable[str], *, create: bool) -> None:
        location = self.forge.location(self.git)
        number = self.number or pull_request_number(os.environ, location)
        if number is None and not os.environ.get("CI"):
            raise ArgumentError("outside CI, --comment needs --pull-request NUMBER.")
        if number is None:
            click.echo("This job is for no pull request, so no comment was posted.", err=True)
            return
        with connect(location, token_for(location, os.environ)) as forge:
            forge.keep_comment(number, COMMENT_MARK, "\n".join(lines), create=create)


def _warn(error: RepoError) -> None:
    click.echo(plain(f"warning: the comment was not posted: {error}"), err=True)
