"""The risks that show only between two versions of a Rollout."""

import shlex
from collections.abc import Iterator
from decimal import Decimal

from steppin.core import keys
from steppin.core.argo.steps import parks_after
from steppin.core.argo.template_id import is_same_id
from steppin.core.argo.traffic import spell_percent
from steppin.core.pin.approval import ApprovalState
from steppin.core.pin.positions import NOT_STARTED, Position, end_index, pod_share, unpinned_index
from steppin.core.pin.reasons import Reason
from steppin.repo.check.routing_rules import check_relabelling
from steppin.repo.errors import Place
from steppin.repo.findings import TARGET, Code, Finding
from steppin.repo.release.change import Change, ChangeKind
from steppin.repo.release.direction import beyond_first_weight
from steppin.repo.release.knowledge import Knowledge
from steppin.repo.release.live import runs
from steppin.repo.targets.desired import STEPS, DesiredRollout


def check_change(change: Change, known: Knowledge | None) -> Iterator[Finding]:
    before, after, stop = change.before, change.after, change.stop
    if before is None or after is None or stop is None or known is None:
        return
    problems = (
        _template_risks(change, before, after, stop, known)
        if change.new_template
        else _pin_risks(change, before, after, stop)
    )
    for code, place, problem in (*problems, *_idle_approval(before, after, known)):
        yield Finding(code, place, f"Rollout {after.title}: {problem}")
    yield from check_relabelling(before, after)
    if change.kind is ChangeKind.ROLL_BACK and not change.skips_steps:
        yield _slow_rollback(change, after, known)
    if change.kept_down is Reason.INSIDE_ROLLBACK_WINDOW:
        holder, path = after.template_at
        message = (
            f"Rollout {after.title}: this version never finished, and inside rollbackWindow Argo "
            "would skip its steps. steppin keeps it down, so the stable version goes on serving."
        )
        yield Finding(Code.INSIDE_ROLLBACK_WINDOW, holder.place(*path), message)
    share = pod_share(after.rollout, stop)
    if after.binds and change.start != stop and share is not None and _far_above(share, stop.share):
        message = (
            f"Rollout {after.title}: with no router, the weight {stop.traffic} gives the new "
            f"version {spell_percent(share)} of the pods, and so of the traffic."
        )
        yield Finding(Code.POD_SHARE, after.place_of(), message)
    if change.skips_steps and change.kind is not ChangeKind.ROLL_BACK:
        message = f"Rollout {after.title}: the pin `now` skips every pause and analysis."
        yield Finding(Code.HOTFIX, after.place_of(), message)


def _idle_approval(
    before: DesiredRollout, after: DesiredRollout, known: Knowledge
) -> Iterator[tuple[Code, Place, str]]:
    """Warns of a new approval that does nothing, unless a revert only brought it back."""
    approval, state = after.standing_pin.approved, after.intent.approval
    if approval is None or approval == before.standing_pin.approved:
        return
    had, template = (
        {e.standing_pin.approved for e in known.commits},
        after.as_run or after.pod_template,
    )
    if state is ApprovalState.USED and before.template == after.template:
        why = "an earlier release has used it, or an abort has ended it"
    elif state is not ApprovalState.UNMATCHED or approval in had:
        return
    elif approval.matches(after.images, after.template_id):
        again = f"steppin promote {after.argument} {shlex.quote(approval.pin)} --live"
        why = f"the cluster edits this template, so make it with `{again}`"
    elif approval.names(template.images):
        why = f"it is for other settings, and the template is now {template.id}"
    else:
        why = f"it is for {', '.join(approval.images)}, not {', '.join(after.images)}"
    problem = f"the new approval does not apply: {why}. The release stops at {after.pin.label}."
    yield Code.APPROVAL_NOT_APPLIED, after.place_of(keys.APPROVED), problem


def _far_above(share: Decimal, weight: Decimal) -> bool:
    """Whether the share is above the weight by more than rounding to whole pods explains."""
    return share >= max(2 * weight, weight + 10)


def _template_risks(
    change: Change,
    before: DesiredRollout,
    after: DesiredRollout,
    stop: Position,
    known: Knowledge,
) -> Iterator[tuple[Code, Place, str]]:
    if change.kind is ChangeKind.ROLL_BACK and change.skips_steps:
        return
    holder, path = after.template_at
    template, images = holder.place(*path), ", ".join(after.images)
    was, now = before.standing_pin, after.standing_pin
    if after.pin.replaces:
        same_pin = was.approved == now.approved and was.retry == now.retry
    else:
        same_pin = (was.value, was.for_images) == (now.value, now.for_images)
    if after.binds and same_pin and after.intent.approved and beyond_first_weight(after, stop):
        what = "image" if before.images != after.images else "template, with the same images,"
        problem = f"the new {what} runs under the old pin {after.pin.label}, up to {stop.traffic}."
        yield Code.OLD_PIN, after.place_of(), problem
    if before.pin.is_set and not after.pin.is_set:
        yield Code.PIN_REMOVED, after.place_of(), "the pin goes as a new template arrives."

    earlier = [each.images for each in known.commits if not known.was_reverted(each)]
    returns = change.kind is ChangeKind.ROLL_BACK or change.kept_down
    if not returns and after.images != before.images and after.images in earlier:
        problem = (
            f"{images} is an earlier image, but the rest of the template has changed. Argo takes "
            "it for a new release, not a fast rollback."
        )
        yield Code.SLOW_ROLLBACK, template, problem
    if after.pin.companion and not (before.pin.companion or before.pin.is_set):
        problem = (
            "its first RolloutPin comes with a new template. If the Rollout is applied first, the "
            "release starts with no pin."
        )
        yield Code.FIRST_COMPANION, after.place_of(), problem
    elif after.pin.companion and not before.pin.companion:
        problem = "its pin moves to a RolloutPin as a new template arrives, in two separate writes."
        yield Code.FIRST_COMPANION, after.place_of(), problem


def _slow_rollback(change: Change, after: DesiredRollout, known: Knowledge) -> Finding:
    holder, path = after.template_at
    doubt = " if the last release finished" * change.may_skip_steps
    message = f"Rollout {after.title}: {_why_slow(after, known)}, so it runs every step{doubt}."
    namespace = f" -n {after.manifest.namespace}" * bool(after.manifest.namespace)
    by_hand = f"kubectl argo rollouts promote --full {after.name}{namespace}"
    skip = f"steppin promote {TARGET} now" if after.binds else by_hand
    # The code's remedy is to put back the very template that this is.
    advice = f"To skip the steps, run `{skip}`." if known.likely.is_previous(after) else None
    return Finding(Code.SLOW_ROLLBACK, holder.place(*path), message, advice=advice)


def _why_slow(after: DesiredRollout, known: Knowledge) -> str:
    seen = known.seen
    is_edited = seen and not is_same_id(seen.template_id, known.desired.template_id)
    if is_edited and after.as_run is None:
        return "the cluster edits templates, and will not make this one what it has had before"
    if not known.likely.is_previous(after):
        return "this template is an earlier one, but not the last stable version"
    if not after.pin.expedites:
        return "expediteRollback is false"
    if after.binds:
        return "steppin did not see this version while it was stable"
    return "steppin expedites no rollback of a release that is unpinned or suspended"


def _pin_risks(
    change: Change, before: DesiredRollout, after: DesiredRollout, stop: Position
) -> Iterator[tuple[Code, Place, str]]:
    rollout, place = after.rollout, after.place_of()
    waits = unpinned_index(rollout) < end_index(rollout)
    if change.kind is ChangeKind.FIRST_PIN and waits and not after.pin.replaces:
        problem = f"if a release is waiting to be promoted, this pin takes it to {stop.traffic}."
        yield Code.FIRST_PIN, place, problem
    if not change.in_flight:
        return
    if change.restarts:
        problem = (
            "the steps change during a release. Argo starts it again from step 0, and the pin "
            f"{after.pin.label} now means {stop.traffic}."
        )
        yield Code.STEPS_EDITED, after.manifest.place(*STEPS), problem
    if before.pin.is_set and not after.pin.is_set:
        problem = (
            "with no pause ahead, removing the pin finishes the release in flight."
            if change.kind is ChangeKind.FINISH
            else f"with no pin, the release waits at {stop.traffic}, where anyone may promote it."
        )
        yield Code.PIN_REMOVED, place, problem
    if change.obstacle:
        yield Code.CANNOT_STEP_BACK, place, f"it stalls at {stop.traffic}: {change.obstacle}."
    elif (
        change.kind is ChangeKind.STEP_BACK
        and stop.index != NOT_STARTED
        and rollout.steps[stop.index].kind == "experiment"
        and not parks_after(rollout.steps, stop.index)
    ):
        yield Code.EXPERIMENT_RERUNS, place, f"the experiment at step {stop.index} runs again."


def check_stale(change: Change, seen: DesiredRollout | None) -> Iterator[Finding]:
    """Finds a promotion that was written for the version `seen`, and would merge onto another."""
    after = change.desired
    if seen and seen.images != after.images:
        message = (
            f"Rollout {after.title}: this promotion was written for {', '.join(seen.images)}, "
            f"and the base has since moved to {', '.join(after.images)}."
        )
        yield Finding(Code.STALE_PROMOTION, after.place_of(), message)


def may_be_stale(change: Change) -> bool:
    """Whether a change promotes without naming the images that it would promote."""
    before, after = change.before, change.after
    if not (before and after) or change.new_template or change.stop is None:
        return False
    approval = after.standing_pin.approved
    if approval is not None and approval != before.standing_pin.approved:
        return not all(any(runs([e], [own]) for own in after.images) for e in approval.images)
    return change.kind in (ChangeKind.PROMOTION, ChangeKind.FINISH) and before.pin != after.pin
