"""The gate: turns a status write that would pass the pin into a pause.

Argo patches its status with no resourceVersion, often twice in a pass and from a stale cache.
docs/architecture.md gives the reason for each rule here.
"""

from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum

from steppin.core import keys
from steppin.core.admission.start import keep_down
from steppin.core.admission.statuses import restore, with_conditions
from steppin.core.argo.rollout import PauseCondition, Rollout, Status
from steppin.core.model import Json, timestamp
from steppin.core.pin.ceiling import ceiling
from steppin.core.pin.limit import PREVIEW, resting_index
from steppin.core.pin.parking import parking_index, parking_pauses

_PAUSED = {"reason": "RolloutPaused", "message": "Rollout is paused"}
_PAUSED_CONDITIONS = {
    "Progressing": {"status": "Unknown", **_PAUSED},
    "Paused": {"status": "True", **_PAUSED},
}
_RELEASE = ("currentPodHash", "currentStepHash", "stableRS")


class Result(StrEnum):
    PASSED = "passed"
    HELD = "held"
    STALE = "stale"


@dataclass(frozen=True)
class Gated:
    result: Result
    status: Json


def gate(rollout: Rollout, old: Json, new: Json, now: datetime) -> Gated:
    """`rollout` is the object as it would be stored, with `new` as its status."""
    before = Status.model_validate(old)
    if rollout.suspended:
        return Gated(Result.PASSED, new)
    if (down := keep_down(rollout, old, new, now)).get("abortedAt") == keys.NEVER:
        return Gated(Result.HELD, down)
    if rollout.blue_green:
        return _gate_blue_green(rollout, before, new)
    return _gate_canary(rollout, before, old, new, now)


def _gate_canary(rollout: Rollout, before: Status, old: Json, new: Json, now: datetime) -> Gated:
    after = rollout.status
    if before.promote_full or not before.stable_rs:
        return Gated(Result.PASSED, new)

    steps = rollout.steps
    index, advance = after.current_step_index, after.current_step_index - before.current_step_index
    if after.stable_rs != before.stable_rs and index < len(steps):
        return _stale(old, new)
    if advance <= 0 and continues_release(old, new):
        return _keep_hold(rollout, before, old, new)
    if advance <= 0 or not after.in_flight or _is_fast_rollback(rollout, before):
        return Gated(Result.PASSED, new)
    if (
        advance > 1
        or after.abort
        or after.current_pod_hash != before.current_pod_hash
        or not rollout.generation_observed
    ):
        return _stale(old, new)
    # A parked step has not run, so only the reconciler may let the release go on from it.
    if not (after.inconclusive or before.has_parking_pause):
        limit = ceiling(rollout)
        if index <= resting_index(steps, limit):
            return Gated(Result.PASSED, without_our_pause(new))
        if index == parking_index(steps, limit):
            pauses = parking_pauses(before, now)
            return Gated(Result.HELD, without_our_pause(new) | _paused(pauses, old, new, now))
    return Gated(Result.HELD, _held(rollout, before, old, new, now))


def _stale(old: Json, new: Json) -> Gated:
    """The pass has set the router before this write, so the weights are true even if no more is."""
    weights = (new.get("canary") or {}).get("weights")
    routed = {"canary": (old.get("canary") or {}) | {"weights": weights}} if weights else {}
    return Gated(Result.STALE, old | routed)


def continues_release(old: Json, new: Json) -> bool:
    """False for each write that may end a hold: a new version or new steps, and the ways out."""
    same = all(old.get(key) == new.get(key) for key in _RELEASE)
    return same and not (new.get("abort") or new.get("promoteFull"))


def _keep_hold(rollout: Rollout, before: Status, old: Json, new: Json) -> Gated:
    after = rollout.status
    same_step = after.current_step_index == before.current_step_index
    if before.has_parking_pause:
        # It is the phase that keeps a plugin from running.
        resumed = after.phase == "Progressing" != before.phase
        if resumed or not (same_step and after.has_parking_pause):
            return _stale(old, new)
    # Under `spec.paused` Argo forgets a finished experiment, and stays on its step.
    forgotten = before.canary.current_experiment and not after.canary.current_experiment
    if forgotten and same_step and _held_step(rollout, before) == "experiment":
        return Gated(Result.HELD, new | {"canary": _with_experiment(new, old)})
    return Gated(Result.PASSED, new)


def _held_step(rollout: Rollout, before: Status) -> str | None:
    """The kind of the step that has run, and that the index is kept on."""
    index = before.current_step_index
    has_run = index < len(rollout.steps) and not before.has_parking_pause
    return rollout.steps[index].kind if has_run else None


def _with_experiment(new: Json, old: Json) -> Json:
    return restore(new.get("canary") or {}, old.get("canary") or {}, "currentExperiment")


def _is_fast_rollback(rollout: Rollout, before: Status) -> bool:
    after = rollout.status
    # If the present step happens to be complete, Argo lands one past the end.
    if rollout.spec.rollback_window is None or after.current_step_index < len(rollout.steps):
        return False
    jumps = after.current_step_index - before.current_step_index > 1
    return after.current_pod_hash != before.current_pod_hash or (
        jumps and not before.pause(keys.STEP_PINNED)
    )


def is_our_pause(pause: Json) -> bool:
    return pause["reason"] == keys.STEP_PINNED or PauseCondition.model_validate(pause).parks


def without_our_pause(status: Json) -> Json:
    pauses = [each for each in status.get("pauseConditions") or () if not is_our_pause(each)]
    if pauses:
        return status | {"pauseConditions": pauses}
    # Left behind, `controllerPause` tells Argo that the next pause step has been served.
    return {k: v for k, v in status.items() if k not in ("pauseConditions", "controllerPause")}


def _held(rollout: Rollout, before: Status, old: Json, new: Json, now: datetime) -> Json:
    pauses = {p["reason"]: p for p in old.get("pauseConditions") or ()}
    for pause in new.get("pauseConditions") or ():
        pauses.setdefault(pause["reason"], pause)
    pauses.setdefault(keys.STEP_PINNED, {"reason": keys.STEP_PINNED, "startTime": timestamp(now)})

    held = restore(new, old, "currentStepIndex", "duration")
    if len(pauses) == 1:
        # With no pause of Argo's, the flag makes it replace each inconclusive run, for ever.
        held.pop("controllerPause", None)
    elif before.controller_pause:
        held["controllerPause"] = True
    held |= _paused(list(pauses.values()), old, new, now)
    kind = _held_step(rollout, before)
    old_canary = old.get("canary") or {}
    if kind == "experiment":
        held["canary"] = _with_experiment(new, old)
    if kind == "analysis" and (run := old_canary.get("currentStepAnalysisRunStatus")):
        verdict = {"currentStepAnalysisRunStatus": run | {"status": "Successful"}}
        held["canary"] = (new.get("canary") or {}) | verdict
    return held


def _paused(pauses: list[Json], old: Json, new: Json, now: datetime) -> Json:
    return {
        "pauseConditions": pauses,
        "phase": "Paused",
        "message": pauses[0]["reason"],
        "conditions": with_conditions(old, new, _PAUSED_CONDITIONS, now),
    }


def _gate_blue_green(rollout: Rollout, before: Status, new: Json) -> Gated:
    after = rollout.status
    blue_green = dict(new.get("blueGreen") or {})
    # Argo carries one version's leave to switch over to the next.
    carried = after.current_pod_hash != before.current_pod_hash and after.in_flight
    if carried and blue_green.pop("scaleUpPreviewCheckPoint", False):
        return Gated(Result.HELD, new | {"blueGreen": blue_green})
    # When the active Service selects no version, as after a canary, Argo sees a first deploy.
    unselected = "" in (before.blue_green.active_selector, after.blue_green.active_selector)
    skips_pause = unselected or before.pause(keys.BLUE_GREEN_PAUSE)
    promotes = before.stable_rs not in ("", after.stable_rs) and not before.promote_full
    if promotes and skips_pause and ceiling(rollout) <= PREVIEW:
        if blue_green.get("activeSelector"):  # The switch webhook chose the stable version.
            blue_green["activeSelector"] = before.stable_rs
        return Gated(Result.HELD, new | {"stableRS": before.stable_rs, "blueGreen": blue_green})
    return Gated(Result.PASSED, new)
