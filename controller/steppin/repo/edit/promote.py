"""Works out the edits for `promote` and `retry`. Writes nothing."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from steppin.core.decide.observed import Observed
from steppin.core.model import timestamp
from steppin.core.pin.approval import Approval, ApprovalState
from steppin.core.pin.errors import PinError
from steppin.core.pin.limit import PROMOTE
from steppin.core.pin.positions import next_pin
from steppin.repo.edit.editor import EditRequest, Goal, PinEdit
from steppin.repo.edit.set_pin import goal_of
from steppin.repo.errors import RepoError
from steppin.repo.release.approvals import judged
from steppin.repo.release.assumed import AssumedState
from steppin.repo.targets.desired import DesiredRollout, pin_error
from steppin.repo.targets.discovery import Finder
from steppin.repo.targets.selection import Choice

IN_FORCE = "pin in force"


@dataclass(frozen=True)
class Subject:
    """The Rollout to edit, and what is known of it."""

    desired: DesiredRollout
    file: str | None
    """The file that the user named, if they named one."""
    earlier: Sequence[DesiredRollout] = ()
    """At each commit, oldest first."""
    live: Observed | None = None


def promote(subject: Subject, request: EditRequest, now: datetime, *, binds_id: bool) -> Goal:
    _refuse_unless_approvable(subject.desired)
    desired = _as_it_stands(subject)
    standing, version = desired.standing_pin, _version(subject, binds_id)
    approval = replace(version, pin=_chosen_pin(desired, request.pin))
    if standing.for_images is not None:  # Such a pin is for one version, as an approval is.
        bound = replace(request, pin=approval.pin, bind=True)
        return goal_of(Choice(desired, subject.file), bound)
    wanted = replace(standing, approved=approval)
    had = (each.standing_pin.approved for each in (*subject.earlier, desired))
    renews = approval.canonical in {each.canonical for each in had if each}
    if renews:
        wanted = replace(wanted, retry=_new_token(subject, now))

    def describe(edit: PinEdit) -> None:
        edit.what, edit.old, edit.new = IN_FORCE, desired.pin.label, approval.pin
        edit.notes = [
            f"Approved: {approval.text}",
            *edit.notes,
            *_remarks(subject, approval, renews),
        ]

    return Goal(desired, wanted, request, subject.file, describe)


def promotable(
    finder: Finder,
    subjects: Sequence[Subject],
    records: Mapping[DesiredRollout, tuple[Observed, object]],
    *,
    among_many: bool,
) -> tuple[list[Subject], list[str]]:
    """Those that can be promoted, with what the cluster says of each, and why the rest cannot.

    For one that the user named, only the cluster's word counts, and it is an error.
    """
    kept, left = [], []
    for each in subjects:
        desired = each.desired
        each = replace(each, live=records[desired][0]) if records else each
        if not (obstacle := (among_many or each.live) and why_not(each)):
            kept.append(each)
        elif among_many:
            left.append(f"{desired.title} ({desired.where(finder.tree)}) {obstacle}")
        else:
            raise RepoError(f"{desired.title} {obstacle} Nothing was changed.")
    return kept, left


def why_not(subject: Subject) -> str | None:
    """What keeps it from being promoted, as far as is known."""
    live = subject.live
    if live and (live.intent.aborted_before or live.rollout.status.abort):
        return "was aborted, and no approval counts until `steppin retry`."
    return "has no release in flight." if _is_over(subject) else None


def _is_over(subject: Subject) -> bool:
    if pin_error(subject.desired) or not subject.desired.standing_pin.is_set:
        return False
    if subject.live:
        # Blue/green that is held at promote is Argo's stable version already.
        waits = subject.live.rollout.blue_green and subject.live.intent.limit == PROMOTE
        return not (subject.live.rollout.status.in_flight or (waits and subject.live.leftovers))
    states = judged([*subject.earlier, subject.desired])
    assumed = AssumedState.of(states)
    over = assumed.releases and not (assumed.in_flight or assumed.may_wait)
    return bool(over) or states[-1].intent.limit.finishes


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
            "stops, with `steppin set PATH PIN`.",
            desired.place_of(),
        )
    if not desired.images:
        raise RepoError(f"{title} has no images in these files. Name a path that has its workload.")


def _as_it_stands(subject: Subject) -> DesiredRollout:
    """Git cannot see an undo, an abort, or a template that the cluster edits."""
    desired, live = judged([*subject.earlier, subject.desired])[-1], subject.live
    if live is None or live.intent.written.approved != desired.standing_pin.approved:
        return desired
    applies = live.intent.approval is ApprovalState.IN_FORCE
    return replace(desired, approval_used=not applies, trusts_template_id=applies)


def _version(subject: Subject, binds_id: bool) -> Approval:
    desired, live = subject.desired, subject.live
    if live is None:
        return Approval("", desired.images, desired.template_id if binds_id else None)
    return live_version(desired, live)


def live_version(desired: DesiredRollout, live: Observed) -> Approval:
    """The version that the cluster runs, with no pin yet."""
    if missing := [each for each in desired.images if each not in live.template.images]:
        raise RepoError(
            f"the cluster runs {', '.join(live.template.images)}, not {', '.join(missing)}, so "
            "its template is not this version's. Wait for the sync, or leave out --live."
        )
    return Approval("", desired.images, live.template.id)


def _chosen_pin(desired: DesiredRollout, given: str | None) -> str:
    # An approval's words are parted by spaces, so `40 %` must lose its own.
    value = "".join((given or "next").split())
    if value != "next" or value in dict(desired.pin.step_names):
        return value
    if error := pin_error(desired):
        raise RepoError(f"nothing is next after an invalid pin. {error.message}", error.place)
    try:
        return next_pin(desired.rollout, desired.pin, desired.intent.limit)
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
    if live and live.intent.skips_unasked and approval.pin.lower() != "now":
        remarks.append("rollbackWindow keeps this version down: `steppin status` says what to do.")
    if live and approval.template != subject.desired.template_id:
        remarks.append(
            f"The files render {subject.desired.template_id}. Either the cluster edits templates, "
            "or it has yet to sync a change of settings."
        )
    return remarks
