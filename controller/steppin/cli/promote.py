"""`steppin promote`: approves the rendered version, and no other, for a later step."""

from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import click

from steppin.cli.options import cluster as cluster_options
from steppin.cli.options import editing


@click.command("promote")
@editing.path_argument
@click.argument("pin", required=False, shell_complete=editing.complete_pin)
@click.option("--live", is_flag=True, help="Take the template's id from the cluster.")
@editing.approval_options
@cluster_options.kubectl_options
def command(
    path: str,
    values: tuple[str, ...],
    commit: bool,
    message: str | None,
    live: bool,
    namespace: str | None,
    context: str | None,
    kubeconfig: Path | None,
    **request: Any,
) -> None:
    """Approve the version that the files render, up to PIN.

    PATH and PIN are as for `set`. PIN defaults to the next one. The pin itself stays as it is, so
    any other version still stops there.
    """
    from steppin.repo.edit.promote import promote
    from steppin.repo.edit.set_pin import EditRequest

    if not live and (namespace or context or kubeconfig):
        raise click.UsageError("--namespace, --context and --kubeconfig need --live.")
    asked = EditRequest(path, **request)
    with editing.checkout(path, values, needs_git=commit) as (finder, repository):
        subject = editing.subject_of(finder, repository, asked)
        if live:
            releases = cluster_options.in_cluster(
                lambda client: cluster_options.releases_of(client, [subject.desired], namespace),
                kubeconfig,
                context,
            )
            subject = replace(subject, live=releases[subject.desired][0])
        edit = promote(subject, asked, datetime.now(UTC), binds_id=finder.config.binds_id)
        editing.finish(finder, repository, edit, commit, message)
