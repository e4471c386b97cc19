"""What a person, a sync, and Argo's short cuts may do. A refusal is a message."""

from steppin.core import keys
from steppin.core.admission.gate import continues_release, is_our_pause, without_our_pause
from steppin.core.argo.rollout import Rollout, Status
from steppin.core.decide.observed import Observed
from steppin.core.model import Json, quoted
from steppin.core.pin.annotations import Pin, misspelt_keys
from steppin.core.pin.approval import ApprovalState
from steppin.core.pin.ceiling import ceiling
from steppin.core.pin.clearance import Clearance
from steppin.core.pin.errors import PinError
from steppin.core.pin.limit import DOWN, PREVIEW, Limit, resting_index
from steppin.core.pin.marker import Marker
from steppin.core.pin.resolve import validate

_IN_AN_EMERGENCY = f'in an emergency, annotate the Rollout with {keys.SUSPEND}="true".'


def refuse_person(rollout: Rollout, before: Status) -> str | None:
    """For a status write by anyone but Argo and steppin. `rollout` has the new status."""
    if rollout.suspended or not before.in_flight:
        return None
    limit = ceiling(rollout)
    if limit.finishes or not _passes_pin(rollout, before, limit):
        return None
    pin, marker = Pin.from_annotations(rollout.metadata.annotations), Marker.of(rollout)
    clearance = Clearance.of(rollout) or Clearance()
    if clearance.bars(rollout.status.current_pod_hash, rollout.revision):
        return (
            f"{rollout.title} is kept down by steppin, because this version was aborted before or "
            f"Argo would skip its steps. `steppin status {rollout.full_name}` says how to release "
            f"it. A revert still works; {_IN_AN_EMERGENCY}"
        )
    value = pin.label if pin.is_set else (marker and marker.pin) or "an invalid pin"
    if pin.approved and clearance.state_of(pin.approved) is ApprovalState.IN_FORCE:
        value = pin.approved.pin
    return (
        f"{rollout.title} is pinned at {quoted(value)} by steppin, and this would pass the pin. "
        f"To promote it, run `steppin promote {rollout.full_name}` in its Git repository. Abort "
        f"and revert still work; {_IN_AN_EMERGENCY}"
    )


def _passes_pin(rollout: Rollout, before: Status, limit: Limit) -> bool:
    after = rollout.status
    full = (after.promote_full and not before.promote_full) or after.stable_rs != before.stable_rs
    if after.current_pod_hash != before.current_pod_hash:
        return full  # A new template starts afresh, whoever says so.
    if before.kept_down and not after.kept_down:
        return True
    if before.abort and not after.abort and limit == DOWN:
        return True
    lifted = {each.reason for each in before.pause_conditions if not after.pause(each.reason)}
    # Aborting, or judging an inconclusive run, takes every pause away with it.
    # So does ending a person's own pause. steppin then holds the release again.
    if after.abort or lifted & keys.INCONCLUSIVE_PAUSES or rollout.spec.paused:
        lifted = set()
    if rollout.blue_green:
        checkpoint = after.blue_green.scale_up_preview_check_point
        skips = checkpoint and not before.blue_green.scale_up_preview_check_point
        return limit <= PREVIEW and (full or skips or keys.BLUE_GREEN_PAUSE in lifted)
    rest = resting_index(rollout.steps, limit)
    jumps = after.current_step_index > max(before.current_step_index, rest)
    return full or jumps or (bool(lifted) and before.current_step_index >= rest)


def confine_person(rollout: Rollout, old: Json, new: Json) -> Json:
    """`promote` clears an inconclusive pause by adding to the index. At the pin, only clear it.

    With `controllerPause` kept, Argo then runs the analysis again.
    """
    before, after = Status.model_validate(old), rollout.status
    cleared = before.inconclusive and not after.inconclusive
    if not cleared or after.current_step_index != before.current_step_index + 1:
        return new
    if after.current_step_index <= resting_index(rollout.steps, ceiling(rollout)):
        return new
    return new | {"currentStepIndex": before.current_step_index, "controllerPause": True}


def with_our_pauses_mended(old: Json, new: Json) -> Json:
    """For a person's write that is not refused. Ours stay behind an advance, and on a parked step.

    `promote` clears every pause, even when it is only to end `spec.paused` or to judge a run.
    """
    before, after = Status.model_validate(old), Status.model_validate(new)
    if after.current_step_index != before.current_step_index:
        return without_our_pause(new) if after.pause(keys.STEP_PINNED) else new
    if after.has_parking_pause or not (before.has_parking_pause and continues_release(old, new)):
        return new
    ours = [each for each in old["pauseConditions"] if is_our_pause(each)]
    parked = {key: value for key, value in new.items() if key != "controllerPause"}
    if before.inconclusive and not after.inconclusive:
        # Beside a CanaryPauseStep, Argo replaces a run only if the status does not name it.
        runs = (new.get("canary") or {}).items()
        parked["canary"] = {k: v for k, v in runs if k != "currentBackgroundAnalysisRunStatus"}
    others = (
        p for p in new.get("pauseConditions") or () if p["reason"] in keys.INCONCLUSIVE_PAUSES
    )
    return parked | {"pauseConditions": [*ours, *others]}


def refuse_jump(observed: Observed) -> str | None:
    """For Argo's jump to the last index under `rollbackWindow`, as observed before it."""
    if not (observed.new and observed.stable) or observed.in_rollback_window(observed.new):
        return None
    rollout = observed.rollout
    return (
        f"{rollout.title}: steppin refuses to skip the steps of {rollout.status.current_pod_hash}, "
        "which is not inside rollbackWindow. This write was worked out for another version."
    )


def refuse_manifest(rollout: Rollout, old: Rollout | None) -> str | None:
    """Only a write that changes the pin or the strategy is judged, so scaling always works."""
    pin = Pin.from_annotations(rollout.metadata.annotations)
    if rollout.suspended:
        return None
    if old is not None and (pin, rollout.spec.strategy) == (
        Pin.from_annotations(old.metadata.annotations),
        old.spec.strategy,
    ):
        return None
    try:
        validate(rollout, pin, rollout.spec.template)
    except PinError as error:
        return str(error)
    return None


def manifest_warnings(annotations: dict[str, str]) -> list[str]:
    warnings = [
        f"steppin does not know the annotation {quoted(key)}"
        + (f"; did you mean {meant}?" if meant else "")
        for key, meant in misspelt_keys(annotations).items()
    ]
    if annotations.get(keys.SUSPEND, "true") != "true":
        warnings.append(f'{keys.SUSPEND} suspends only with the value "true"')
    return warnings
