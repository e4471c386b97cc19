"""The matchConditions of the webhooks on a Rollout's status: which writes each is asked about.

tests/e2e/test_match_conditions.py holds the gate's against the API server's.
"""

from steppin.core import keys
from steppin.core.admission.start import AS_ARGO_TELLS_IT
from steppin.core.argo.rollout import Rollout, Status
from steppin.core.pin.clearance import Clearance


def _read(old, new):
    """The Rollout as it would be stored, and the status that it had."""
    rollout = Rollout.model_validate(old | {"status": new.get("status") or {}})
    return rollout, Status.model_validate(old.get("status") or {})


def _is_barred(rollout):
    clearance = Clearance.of(rollout) or Clearance()
    return clearance.bars(rollout.status.current_pod_hash, rollout.revision)


def _is_pinned(rollout, before):
    annotations = rollout.metadata.annotations
    words = (annotations.get(key, "end") for key in (keys.PAUSE_AT_STEP, keys.PAUSE_AT))
    pinned = (
        any(word not in ("end", "scaleDown") for word in words)
        or annotations.keys() & {keys.FOR_IMAGES, keys.MARKER, keys.APPROVED}
        or _is_barred(rollout)
        or before.pause(keys.STEP_PINNED)
        or before.kept_down
    )
    return pinned and not rollout.suspended


def _is_still_down(before, after):
    return (
        before.kept_down and before.stable_rs != after.current_pod_hash == before.current_pod_hash
    )


def people_is_asked(old, new):
    return _is_pinned(*_read(old, new))


def start_is_asked(old, new):
    rollout, before = _read(old, new)
    after, annotations = rollout.status, rollout.metadata.annotations
    listed = f"{after.current_pod_hash}@" in annotations.get(keys.CLEARANCE, "")
    if after.current_pod_hash != before.current_pod_hash:
        names = keys.FOR_IMAGES in annotations or "onlyImages" in annotations.get(keys.MARKER, "")
        starts = names or listed
    else:
        starts = old.get("status", {}).get("abort") and not new["status"].get("abort")
    in_flight = before.stable_rs not in ("", after.current_pod_hash)
    return not rollout.suspended and (
        (starts and in_flight and (listed or _is_pinned(rollout, before)))
        or _is_still_down(before, after)
        or new["status"].get("message") == AS_ARGO_TELLS_IT
    )


def window_is_asked(old, new):
    if "rollbackWindow" not in old["spec"]:
        return False
    rollout, before = _read(old, new)
    index = rollout.status.current_step_index
    return (
        _is_pinned(rollout, before)
        and index >= max(len(rollout.steps), before.current_step_index + 2)
        and rollout.status.current_pod_hash == before.current_pod_hash
        and before.stable_rs not in ("", before.current_pod_hash)
        and not (before.promote_full or before.pause(keys.STEP_PINNED))
    )


def _undoes_a_hold(old, new, before, after):
    if _is_still_down(before, after) and not (after.kept_down or before.promote_full):
        return True
    if any(
        old.get(key) != new.get(key) for key in ("currentPodHash", "currentStepHash", "stableRS")
    ):
        return False
    if new.get("abort") or after.promote_full or after.current_pod_hash == after.stable_rs:
        return False
    if not before.pause(keys.STEP_PINNED):
        return False
    advance = after.current_step_index - before.current_step_index
    resumes = new.get("phase") == "Progressing" != old.get("phase")
    if before.has_parking_pause and (advance < 0 or resumes or not after.has_parking_pause):
        return True
    return before.canary.current_experiment and not (advance or after.canary.current_experiment)


def gate_is_asked(old, new):
    rollout, before = _read(old, new)
    after = rollout.status
    if not _is_pinned(rollout, before):
        return False
    if _undoes_a_hold(old.get("status", {}), new["status"], before, after):
        return True
    if not before.stable_rs:
        return False
    new_version = after.current_pod_hash != before.current_pod_hash
    unstable = after.current_pod_hash != after.stable_rs
    if new_version and unstable and after.blue_green.scale_up_preview_check_point:
        return True
    index, steps = after.current_step_index, len(rollout.steps)
    rises, promotes = index > before.current_step_index, after.stable_rs != before.stable_rs
    jumps = index > before.current_step_index + 1 and not before.pause(keys.STEP_PINNED)
    fast = rollout.spec.rollback_window and index >= steps and (new_version or jumps)
    selected = before.blue_green.active_selector and after.blue_green.active_selector
    skips_pause = not selected or before.pause(keys.BLUE_GREEN_PAUSE)
    early = skips_pause if rollout.blue_green else index < steps
    barred = _is_barred(rollout) and after.current_pod_hash != before.stable_rs
    if barred and new_version and index > 0:
        return True
    return not before.promote_full and (
        (rises and (barred or (unstable and not fast))) or (promotes and (barred or early))
    )
