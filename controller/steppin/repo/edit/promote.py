"""Works out the edits for `promote` and `retry`. Writes nothing."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import cached_property

from steppin.core.model import timestamp
from steppin.core.pin.approval import Approval
from steppin.core.pin.errors import PinError
from steppin.core.pin.positions import next_pin
from steppin.core.pin.reasons import Reason
from steppin.repo.edit.editor import EditRequest, Goal, PinEdit
from steppin.repo.edit.set_pin import goal_of
from steppin.repo.errors import RepoError
from steppin.repo.policy.waves import Waves
from steppin.repo.release.knowledge import Knowledge
from steppin.repo.release.live import LiveState, Readings, other_version, runs
from steppin.repo.targets.desired import DesiredRollout, pin_error
from steppin.repo.targets.discovery import Finder
from steppin.repo.targets.selection import Choice

IN_FORCE = "pin in force"
_REPEATED = "If its release was aborted, `steppin retry {}` starts it again."


@dataclass(frozen=True)
class Subject:
    """The Rollout to edit, and what is known of it."""

    desired: DesiredRollout
    file: str | None
    """The file that the user named, if they named one."""
    earlier: Sequence[DesiredRollout] = ()
    """At each commit, oldest first."""
    live: LiveState | None = None

    @cached_property
    def known(self) -> Knowledge:
        known = Knowledge.of([*self.earlier, self.desired])
        return known.by_the_cluster(self.live) if self.live else known


def promote(subject: Subject, request: EditRequest, now: datetime, waves: Waves) -> Goal:
    _refuse_unless_approvable(subject.desired)
    version, desired = _version(subject, waves.finder.config.binds_id), subject.known.desired
    standing = desired.standing_pin
    approval = replace(version, pin=_chosen_pin(desired, request.pin, waves))
    if standing.for_images is not None:  # Such a pin is for one version, as an approval is.
        bound = replace(request, pin=approval.pin, bind=True)
        return goal_of(Choice(desired, subject.file), bound)
    wanted = replace(standing, approved=approval)
    had = (each.standing_pin.approved for each in (*subject.earlier, desired))
    in_force = standing.approved if desired.pin.replaces else None
    repeats = in_force is not None and in_force.canonical == approval.canonical
    renews = not repeats and approval.canonical in {each.canonical for each in had if each}
    if repeats:
        wanted = standing
    elif renews:
        wanted = replace(wanted, retry=_new_token(subject, now))

    def describe(edit: PinEdit) -> None:
        edit.what, edit.old, edit.new = IN_FORCE, desired.pin.label, approval.pin
        edit.notes = [
            _REPEATED.format(desired.argument) if repeats else f"Approved: {approval.text}",
            *edit.notes,
            *_remarks(subject, approval, renews),
        ]

    return Goal(desired, wanted, request, subject.file, describe)


def promotable(
    finder: Finder,
    subjects: Sequence[Subject],
    readings: Readings,
    *,
    among_many: bool,
) -> tuple[list[Subject], list[str]]:
    """Those that can be promoted, with what the cluster says of each, and why the rest cannot.

    For one that the user named, only the cluster's word counts, and it is an error.
    """
    kept, left = [], []
    for each in subjects:
        desired = each.desired
        each = replace(each, live=readings[desired].state) if readings else each
        if not (obstacle := (among_many or each.live) and why_not(each)):
            kept.append(each)
        elif among_many:
            left.append(f"{desired.title} ({desired.where(finder.tree)}) {obstacle}")
        else:
            raise RepoError(f"{desired.title} {obstacle} Nothing was changed.")
    return kept, left


def why_not(subject: Subject) -> str | None:
    """What keeps it from being promoted, as far as is known."""
    if subject.live and subject.live.is_aborted:
        return (
            f"was aborted, and no approval counts until `steppin retry {subject.desired.argument}`."
        )
    if pin_error(subject.desired) or not subject.desired.standing_pin.is_set:
        return None
    return None if subject.known.moving.in_flight else "has no release in flight."


def retry(subject: Subject, request: EditRequest, now: datetime) -> Goal:
    desired = subject.desired
    if error := pin_error(desired):
        raise RepoError(
            f"nothing can be retried under an invalid pin. {error.message}", error.place
        )
    token = _new_token(subject, now)
    wanted = replace(desired.standing_pin, retry=token)

    def describe(edit: PinEdit) -> None:
        edit.what, edit.unpins = "retry token", False
        edit.old, edit.new = desired.pin.retry or "none", token

    return Goal(desired, wanted, request, subject.file, describe)


def _refuse_unless_approvable(desired: DesiredRollout) -> None:
    pin, title = desired.standing_pin, f"Rollout {desired.title}"
    if pin.value is None and pin.for_images is None:
        raise RepoError(
            f"{title} has no pin for an approval to stand beside. First say where every version "
            f"stops, with `steppin set {desired.argument} next`.",
            desired.place_of(),
        )
    if not desired.images:
        raise RepoError(f"{title} has no images in these files. Name a path that has its workload.")


def _version(subject: Subject, binds_id: bool) -> Approval:
    desired, live = subject.desired, subject.live
    if live is None:
        return Approval("", desired.images, desired.template_id if binds_id else None)
    if drift := other_version(live, desired, lambda: subject.earlier, binds_id=False):
        raise RepoError(f"{drift} Wait for the sync, or leave out --live.")
    return live_version(desired, live.images, live.template_id)


def live_version(desired: DesiredRollout, images: Sequence[str], id_: str | None) -> Approval:
    """Git's version in the cluster's own words, which its controller goes by. It has no pin yet."""
    if not runs(images, desired.images):
        raise RepoError(
            f"the cluster runs {', '.join(images)}, and Git has {', '.join(desired.images)}. "
            "Wait for the sync, or leave out --live."
        )
    own = (each for each in images if any(runs([each], [image]) for image in desired.images))
    return Approval("", tuple(own), id_)


def _chosen_pin(desired: DesiredRollout, given: str | None, waves: Waves) -> str:
    # An approval's words are parted by spaces, so `40 %` must lose its own.
    value = "".join((given or "next").split())
    if value != "next" or (given and value in dict(desired.pin.step_names)):
        return value
    if error := pin_error(desired):
        raise RepoError(f"nothing is next after an invalid pin. {error.message}", error.place)
    if unread := waves.rules.error:
        raise RepoError(f"{unread.message} Mend that, or give a PIN.", unread.place)
    try:
        return next_pin(desired.rollout, desired.pin, desired.intent.limit, waves.stops_of(desired))
    except PinError as error:
        raise RepoError(str(error)) from None


def _new_token(subject: Subject, now: datetime) -> str:
    """The time, since a count could come round again after a revert."""
    had = {each.pin.retry for each in (*subject.earlier, subject.desired)}
    while timestamp(now) in had:
        now += timedelta(seconds=1)
    return timestamp(now)


def _remarks(subject: Subject, approval: Approval, renews: bool) -> list[str]:
    live, remarks = subject.live, []
    if renews:
        remarks.append(
            "This approval has been given before, so a new retry token renews it. That also "
            "retries the version if it was aborted."
        )
    if live and live.reason == Reason.INSIDE_ROLLBACK_WINDOW and approval.pin.lower() != "now":
        status = f"steppin status {subject.desired.argument}"
        remarks.append(f"rollbackWindow keeps this version down: `{status}` says what to do.")
    if live and other_version(live, subject.desired):
        remarks.append(
            f"The files render {subject.desired.template_id}, with settings that the cluster "
            "lacks. Either it overwrites them, or it has yet to sync."
        )
    return remarks
