"""`steppin retry`: writes a new retry token."""

from datetime import UTC, datetime
from typing import Any

import click

from steppin.cli.options import editing


@click.command("retry")
@editing.path_argument
@editing.approval_options
def command(
    path: str, values: tuple[str, ...], commit: bool, message: str | None, **request: Any
) -> None:
    """Try an aborted version again, or renew an approval that has been used.

    The release then goes as far as its pin or its approval says. PATH is as for `set`.
    """
    from steppin.repo.edit.promote import retry
    from steppin.repo.edit.set_pin import EditRequest

    asked = EditRequest(path, None, **request)
    with editing.checkout(path, values, needs_git=commit) as (finder, repository):
        edit = retry(editing.subject_of(finder, repository, asked), asked, datetime.now(UTC))
        editing.finish(finder, repository, edit, commit, message)
