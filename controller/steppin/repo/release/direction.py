"""Whether a change lets a version go further, takes it back, or mends a stall. Pure."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from steppin.core.argo.rollout import Rollout
from steppin.core.argo.template_id import is_same_id
from steppin.core.pin.limit import Limit
from steppin.core.pin.positions import Position, held_index, position_at
from steppin.core.pin.reasons import Reason, State
from steppin.core.pin.resolve import resolve
from steppin.repo.release.change import Change, ChangeKind, differs, forecast
from steppin.repo.release.knowledge import Knowledge
from steppin.repo.release.live import LiveState, runs
from steppin.repo.targets.desired import DesiredRollout


class _Reach(NamedTuple):
    rollout: Rollout
    limit: Limit


def is_way_out(change: Change, known: Knowledge | None, live: LiveState | None) -> bool:
    """Whether a change is a step back, or a return to a last stable version. Nothing stops one."""
    before, after = change.before, change.after
    if change.kind is ChangeKind.STEP_BACK and change.start:
        return change.peak <= change.start.share  # Edited steps run again from the first.
    if not (before and after and known and change.new_template):
        return False
    stable, likely = live.version(live.stable) if live else None, known.likely
    if likely.is_stable(after) or likely.is_previous(after) or known.wary.is_stable(after):
        return True
    if stable and is_same_id(stable.template_id, after.template_id):
        return True
    # A revert by hand, or a cluster that edits templates, may leave more changed than the images.
    made = [likely.replica_sets.get(each) for each in likely.stables[-2:]]
    images = [each.template.images for each in made if each] + ([stable.images] if stable else [])
    has_other_images = not runs(before.images, after.images)  # Not only a sidecar fewer.
    returns = has_other_images and any(runs(each, after.images) for each in images)
    returns = returns or bool(stable and stable.made_from([before, after]) is after)
    return returns and not is_raise(change)


def came_by_a_way_out(desired: DesiredRollout, history: Sequence[DesiredRollout]) -> bool:
    """Whether the last change, committed or not, was a way out. `check` has no base to go by."""
    earlier = list(history)
    while earlier and not differs(earlier[-1], desired):
        earlier.pop()
    change, known, _ = forecast(earlier[:-1], earlier[-1] if earlier else None, desired)
    return is_way_out(change, known, None)


def is_raise(change: Change) -> bool:
    before, after = change.before, change.after
    if not (before and after and change.stop):
        return False
    if not before.pin.is_set:  # A first pin may take a release past the pause where it waits.
        return change.kind in (ChangeKind.PROMOTION, ChangeKind.FINISH) and after.binds
    if not after.pin.is_set or after.rollout.suspended > before.rollout.suspended:
        return True
    if _further(_standing(after), _standing(before)):
        return True
    if change.new_template:
        return _further(_in_force(after), _standing(after))
    edited = before.rollout.steps != after.rollout.steps
    return edited or _further(_in_force(after), _in_force(before))


def is_hotfix(change: Change) -> bool:
    return bool(change.stop and change.desired.binds and change.desired.intent.limit.hotfix)


def mends_stall(change: Change, live: LiveState) -> bool:
    """Whether a change only starts a stalled release, or asks for no more than it had."""
    before, after = change.before, change.after
    if live.state is not State.STALLED or not (before and after and change.stop):
        return False
    if not runs(live.images, before.images):
        return False
    was, now = before.standing_pin, after.standing_pin
    if live.reason == Reason.INVALID_PIN:
        return True  # `before` is the last valid commit, so what was meant may be further.
    if live.reason == Reason.INVALID_ROLLOUT:
        return was == now and not after.rollout.suspended
    if not after.binds or change.new_template or before.rollout.steps != after.rollout.steps:
        return False
    if live.is_aborted:
        return now == replace(was, retry=now.retry)
    if live.reason == Reason.IMAGES_NOT_APPROVED:
        return True  # Its release only now begins, and `firstWeight` judges that.
    if live.reason == Reason.TEMPLATE_NOT_APPROVED and was.approved and now.approved:
        return now.value == was.value and now.approved.pin == was.approved.pin
    return live.current_step is not None and change.stop.index <= live.current_step


def _standing(desired: DesiredRollout) -> _Reach:
    return _Reach(desired.rollout, resolve(desired.rollout, desired.standing_pin))


def _in_force(desired: DesiredRollout) -> _Reach:
    return _Reach(desired.rollout, desired.intent.limit)


def _further(one: _Reach, other: _Reach) -> bool:
    ours, theirs = (
        position_at(rollout, held_index(rollout, limit), None) for rollout, limit in (one, other)
    )
    if one.limit.hotfix != other.limit.hotfix:
        return one.limit.hotfix
    if one.rollout.steps == other.rollout.steps:
        return (ours.index, ours.share) > (theirs.index, theirs.share)
    return ours.share > theirs.share


def beyond_first_weight(desired: DesiredRollout, stop: Position) -> bool:
    """Whether a release goes past the first weight, where a standing pin usually holds it."""
    if desired.intent.limit.finishes or desired.rollout.blue_green:
        return stop.share > 0
    steps = desired.rollout.steps
    first = next((index for index, step in enumerate(steps) if step.weight), len(steps))
    return any(step.weight for step in steps[first + 1 : stop.index + 1])
