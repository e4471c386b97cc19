"""`steppin retry`: writes a new retry token."""

from datetime import UTC, datetime
from typing import Any

import click

from steppin.cli.options import editing
from steppin.cli.options import repo as options
from steppin.repo.edit.editor import EditRequest, edit_all
from steppin.repo.edit.promote import retry


@click.command("retry")
@editing.path_argument
@editing.approval_options
def command(
    path: tuple[str, ...],
    selector: str | None,
    values: tuple[str, ...],
    saving: editing.Saving,
    **request: Any,
) -> None:
    """Try an aborted version again, or renew an approval that was used or that an abort ended.

    The release then goes as far as its pin or its approval says. TARGET is as for `promote`.
    """
    asked, now = EditRequest(" ".join(path), None, **request), datetime.now(UTC)
    with options.checkout(path, values, needs_git=saving.commit) as (finder, repository):
        subjects = editing.subjects_of(finder, repository, path, selector, asked)
        edits = edit_all(finder, [retry(each, asked, now) for each in subjects])
        editing.finish(finder, repository, edits, saving, "Retry the release of {names}")
