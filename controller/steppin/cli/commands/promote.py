"""`steppin promote`: approves the rendered version, and no other, for a later step."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

import click

from steppin.cli.options import editing
from steppin.cli.options import repo as options
from steppin.cli.options.cluster import ClusterFlags, kubectl_options
from steppin.cli.output.text import show
from steppin.repo.edit.editor import EditRequest, edit_all
from steppin.repo.edit.promote import promotable, promote
from steppin.repo.errors import RepoError
from steppin.repo.policy.waves import Waves
from steppin.repo.targets.discovery import Finder
from steppin.repo.targets.selection import sources_named, targets_named


@click.command("promote")
@click.argument(
    "path", nargs=-1, metavar="[TARGET...] [PIN]", shell_complete=editing.complete_path_or_pin
)
@click.option("--live", is_flag=True, help="Take the template's id from the cluster.")
@editing.pin_options
@kubectl_options
def command(
    path: tuple[str, ...],
    selector: str | None,
    values: tuple[str, ...],
    saving: editing.Saving,
    live: bool,
    cluster: ClusterFlags,
    **request: Any,
) -> None:
    """Approve the version in Git, up to PIN.

    TARGET is a name in `list`, a path, or a Rollout's NAME or NAMESPACE/NAME. PIN is as for `set`,
    and defaults to the next weight, or to the next of the policy's stops. The standing pin stays as
    it is, so any other version still stops there.
    """
    cluster.only_with(live)
    with options.checkout(path, values, needs_git=saving.commit) as (finder, repository):
        ends_in_pin = len(path) > (selector is None) and _ends_in_a_pin(finder, path)
        paths, pin = (path[:-1], path[-1]) if ends_in_pin else (path, None)
        asked = EditRequest(" ".join(paths), pin, **request)
        subjects = editing.subjects_of(finder, repository, paths, selector, asked)
        records = cluster.read(finder.config, [each.desired for each in subjects]) if live else {}
        among_many = bool(selector) or len(subjects) > len(paths)
        subjects, left = promotable(finder, subjects, records, among_many=among_many)
        show(left)
        now, waves = datetime.now(UTC), Waves(finder)
        edits = edit_all(finder, [promote(e, asked, now, waves) for e in subjects])
        editing.finish(finder, repository, edits, saving, "Promote {names} to {pins}")


def _ends_in_a_pin(finder: Finder, words: Sequence[str]) -> bool:
    """A step may have any name, so the last word is one unless it names a target."""
    *others, word = words
    if word in editing.PIN_WORDS or re.fullmatch(r"[\d. ]+%?", word.strip(".")):
        return True
    if re.search(r"[/*?]", word) or finder.is_path(word) or word in finder.names():
        return False
    with suppress(RepoError):
        if others and not any(
            word in dict(each.standing_pin.step_names)
            for each in targets_named(finder, others[0], None)
        ):
            return not sources_named(finder, word)
    return True
