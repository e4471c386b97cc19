"""Spares a render of each commit, where a search of the history shows that it never had a tag."""

import re
from collections.abc import Sequence

from steppin.repo.git.repository import Repository
from steppin.repo.git.tree import Edited, Tree, with_ancestors
from steppin.repo.render.mounts import is_mounted
from steppin.repo.targets.desired import DesiredRollout, pin_error
from steppin.repo.targets.pairing import Pair
from steppin.repo.targets.tracking import source_of


def never_committed(
    repository: Repository, base: str, head: Edited, changes: Sequence[Pair]
) -> set[DesiredRollout]:
    """Those that the head gives a tag which no earlier commit wrote."""

    def above(path: str) -> set[str]:
        return head.once((with_ancestors, path), lambda: with_ancestors([path]))

    tags, inputs = {}, {}
    for before, after in changes:
        if before and after and (tag := _new_tag(before, after)):
            paths = {*source_of(before).inputs(head.below), *source_of(after).inputs(head)}
            edited = (path for path in head.edits if not paths.isdisjoint(above(path)))
            # Otherwise a template puts it together, and the history need not have it either.
            if any(tag.search(head.skim(path)) for path in edited):
                tags[after], inputs[after] = tag, paths
    written = repository.lines_ever_in(base, set().union(*inputs.values())) if tags else {}
    return {
        each
        for each, tag in tags.items()
        if not any(
            _may_have(text, tag)
            for path, text in written.items()
            if not inputs[each].isdisjoint(above(path))
        )
    }


def may_have_had(
    repository: Repository, sha: str, tree: Tree, desired: DesiredRollout, image: str
) -> bool:
    if not (_is_worth_a_search(desired) and desired.images):
        return True
    lines = "\n".join(repository.lines_ever_in(sha, source_of(desired).inputs(tree)).values())
    is_written_out = _tag_of(desired.images[0]).search(lines)
    return not is_written_out or _may_have(lines, _tag_of(image))


def _may_have(lines: str, tag: re.Pattern[str]) -> bool:
    return "\0" in lines or "Subproject commit" in lines or bool(tag.search(lines))


def _is_worth_a_search(desired: DesiredRollout) -> bool:
    """Plain files are quick to read, and are followed through a move."""
    return not (desired.source.is_plain or is_mounted(desired.source.path))


def _new_tag(before: DesiredRollout, after: DesiredRollout) -> re.Pattern[str] | None:
    fresh = [each for each in after.images if each not in before.images]
    if not fresh or pin_error(before) or pin_error(after) or not _is_worth_a_search(after):
        return None
    windowed = after.rollout.blue_green and "rollbackWindow" in after.manifest.data["spec"]
    if windowed or before.standing_pin.approved != after.standing_pin.approved:
        return None
    return _tag_of(fresh[0])


def _tag_of(image: str) -> re.Pattern[str]:
    return re.compile(rf"(?<![\w.]){re.escape(image.rpartition(':')[2])}(?![\w.%])")
