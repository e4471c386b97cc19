"""`steppin promote`: approves the rendered version, and no other, for a later step."""

import re
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from steppin.cli.options import cluster as cluster_options
from steppin.cli.options import editing
from steppin.cli.options import repo as options
from steppin.cli.output.text import Failure, plain, show

if TYPE_CHECKING:
    from steppin.repo.targets.discovery import Finder


@click.command("promote")
@click.argument(
    "path", nargs=-1, metavar="[PATH...] [PIN]", shell_complete=editing.complete_path_or_pin
)
@click.option("--live", is_flag=True, help="Take the template's id from the cluster.")
@editing.pin_options
@cluster_options.kubectl_options
def command(
    path: tuple[str, ...],
    selector: str | None,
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
    any other version still stops there. A pin with forImages is for one version already, so that
    pin is moved, and bound to these images.
    """
    from steppin.repo.edit.editor import EditRequest
    from steppin.repo.edit.promote import promote, why_not

    cluster_flags = cluster_options.ClusterFlags.given(live, namespace, context, kubeconfig)
    with options.checkout(path, values, needs_git=commit) as (finder, repository):
        ends_in_pin = len(path) > (selector is None) and _is_a_pin(finder, path[-1])
        paths, pin = (path[:-1], path[-1]) if ends_in_pin else (path, None)
        asked = EditRequest(" ".join(paths), pin, **request)
        subjects = editing.subjects_of(finder, repository, paths, selector, asked)
        if cluster_flags:
            records = cluster_flags.read(finder.config, [each.desired for each in subjects])
            subjects = [replace(each, live=records[each.desired][0]) for each in subjects]
        among_many = bool(selector) or len(subjects) > len(paths)
        for each in [each for each in subjects if among_many or each.live]:
            if (obstacle := why_not(each)) is None:
                continue
            if not among_many:
                raise Failure(f"{each.desired.title} {obstacle} Nothing was changed.")
            show([plain(f"{each.desired.title} ({each.desired.where(finder.tree)}) {obstacle}")])
            subjects.remove(each)
        now, binds_id = datetime.now(UTC), finder.config.binds_id
        goals = [promote(each, asked, now, binds_id=binds_id) for each in subjects]
        editing.approve(finder, repository, goals, "Promote {names} to {pins}", commit, message)


def _is_a_pin(finder: "Finder", word: str) -> bool:
    """A step may have any name, so it is one unless it is a path or a target."""
    if word in editing.PIN_WORDS or re.fullmatch(r"[\d. ]+%?", word.strip(".")):
        return True
    return not (re.search(r"[/*?]", word) or finder.is_path(word) or word in finder.names())
