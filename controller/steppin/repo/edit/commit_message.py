"""The message of the commit that an edit makes."""

import re
from collections.abc import Iterable, Sequence

from steppin.core.argo.application import IN_CLUSTER
from steppin.repo.edit.adopt import Adoption
from steppin.repo.edit.editor import PinEdit
from steppin.repo.edit.promote import IN_FORCE
from steppin.repo.edit.rollback import Rollback
from steppin.repo.errors import RepoError
from steppin.repo.git.repository import Repository
from steppin.repo.git.snapshot import Snapshot
from steppin.repo.git.tree import Edited
from steppin.repo.plan.planner import Planner
from steppin.repo.release.wording import commit_subject
from steppin.repo.targets.desired import DesiredRollout
from steppin.repo.targets.discovery import Finder
from steppin.repo.targets.selection import environment_of, labels_of
from steppin.repo.targets.tracking import find_again, source_of

# What a forge or its CI acts on: `[skip ci]`, `***NO_CI***`, a mention, an issue's number or
# address, and a tracker's key after a word that closes it.
_ORDERS = re.compile(
    r"(?i)[\[\]*#!]|(?<!\w)@|://|(?P<verb>\b(clos|fix|resolv|implement)\w*:? +)(?=[a-z]\w*-\d)"
)


def inert(line: str) -> str:
    """A line of a message, in which a name from the user's files can give a forge no order."""
    printable = "".join(each if each.isprintable() else "_" for each in line)
    return _ORDERS.sub(r"\g<verb>_", printable)


def pins_subject(
    repository: Repository, finder: Finder, edits: Sequence[PinEdit], wording: str
) -> str:
    """The subject for edits of pins. `wording` is for several, with `{names}` and `{pins}`."""
    chosen, pins = [each.result for each in edits if each.result], {each.new for each in edits}
    if len(edits) == 1:
        what = _subject_for(repository, finder, edits[0])
    else:
        to = pins.pop() if len(pins) == 1 else "the next step"
        what = wording.format(names=spell_names(chosen), pins=to)
    return inert(what + (in_environment(finder, chosen) if chosen else ""))


def adoption_subject(finder: Finder, adoption: Adoption) -> str:
    edited = [each.result for each in adoption.edits if each.result] + adoption.paused
    pauses = f", and add pauses to {spell_names(adoption.paused)}" * bool(adoption.paused)
    return inert(f"Adopt {spell_names(edited)}{in_environment(finder, edited)}{pauses}")


def _subject_for(repository: Repository, finder: Finder, edit: PinEdit) -> str:
    """Says what the commit does, which includes an image that was edited by hand in its file."""
    fallback = f"Unpin {edit.name}" if edit.unpins else f"Pin {edit.name} at {edit.new}"
    head = repository.find("HEAD")
    if edit.result is None or head is None:
        return fallback
    base, source = Snapshot.of(repository, head), source_of(edit.result)
    edited = Edited(base, edit.files)
    try:
        before, after = (find_again(tree, source, edit.result) for tree in (base, edited))
    except RepoError:
        return fallback
    planner = Planner(repository, head, edited, finder.config, finder.config.strictness)
    if after is None:
        return fallback
    change = planner.row(before, after).change
    if edit.what == IN_FORCE and change.before and change.before.pin.label != edit.old:
        return f"Approve {after.name} up to {edit.new}"  # The cluster is not where Git supposes.
    return commit_subject(change)


def rollback_subject(chosen: Sequence[DesiredRollout], rollbacks: Sequence[Rollback]) -> str:
    images = dict.fromkeys(image for each in rollbacks for image in each.goal.desired.images)
    return f"Roll back {spell_names(chosen)}" + f" to {', '.join(images)}" * (len(images) <= 3)


def restored(rollbacks: Iterable[Rollback], *, with_subjects: bool = False) -> list[str]:
    """Names the commits. In a message, a forge would obey an old subject a second time."""
    lines = []
    for each in rollbacks:
        release, before = each.release, ""
        if release:
            before = f", from before {release.short}" + f" ({release.subject})" * with_subjects
        lines.append(f"Puts back the template of {each.goal.commit.short}{before}.")
    return [*dict.fromkeys(lines)]


def spell_names(chosen: Sequence[DesiredRollout]) -> str:
    return spell_few((each.name for each in chosen), "Rollouts")


def in_environment(
    finder: Finder, chosen: Sequence[DesiredRollout], *, always: bool = False
) -> str:
    """The end of a subject. Unless `always`, it is empty for one Rollout with no environment."""
    labels = [labels_of(finder, each) for each in chosen]
    alone = len(chosen) == 1 and not (always or chosen[0].source.deployer)
    if alone and not environment_of(finder, chosen[0]):
        return ""
    if all(environments := [environment_of(finder, each) for each in chosen]):
        return f" in {spell_few(environments, 'environments')}"
    if all(each.get("cluster", IN_CLUSTER) != IN_CLUSTER for each in labels):
        return f" in {spell_few((each['cluster'] for each in labels), 'clusters')}"
    return f" in {spell_few((each['target'] for each in labels), 'targets')}"


def spell_few(words: Iterable[str], plural: str) -> str:
    unique = sorted(set(words))
    return ", ".join(unique) if len(unique) <= 3 else f"{len(unique)} {plural}"
