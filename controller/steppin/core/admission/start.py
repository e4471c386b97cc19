"""Keeps a version down from the write with which Argo starts it.

Argo has no hold before step 0. But it gives an aborted version no pod and no weight, and goes on
scaling the stable one. So steppin aborts such a version, at a time that marks the abort as its own.
"""

from datetime import datetime

from steppin.core import keys
from steppin.core.admission.statuses import restore, with_conditions
from steppin.core.argo.rollout import Rollout, Status
from steppin.core.model import Json
from steppin.core.pin.ceiling import ceiling
from steppin.core.pin.clearance import Clearance
from steppin.core.pin.limit import DOWN

_KEPT_DOWN = "steppin gives this version no traffic; `steppin status` says why"
AS_ARGO_TELLS_IT = f"RolloutAborted: {_KEPT_DOWN}"
_NEW_REVISION = -1
_ABORTED = {"status": "False", "reason": "RolloutAborted", "message": _KEPT_DOWN}


def keep_down(rollout: Rollout, old: Json, new: Json, now: datetime) -> Json:
    """The status to store for a write of Argo's. `rollout` has `new` as its status."""
    before = Status.model_validate(old)
    if rollout.suspended:
        return new
    if _stays_down(rollout, before):
        return _kept_down(old, new, now)
    if _restarts_an_aborted_canary(rollout, before):
        return restore(new, old, "abort", "abortedAt")
    if new.get("message") == AS_ARGO_TELLS_IT:
        # Argo's phase lags a pass behind the end of an abort, and Degraded fails a sync.
        return new | {"phase": "Progressing", "message": "steppin has lifted its hold"}
    return new


def _restarts_an_aborted_canary(rollout: Rollout, before: Status) -> bool:
    """Argo does when the steps change, though nobody has retried it. A stale pass does it again."""
    after = rollout.status
    same = (after.current_pod_hash, after.stable_rs) == (before.current_pod_hash, before.stable_rs)
    restarts = rollout.canary is not None and not (after.abort or after.current_step_index)
    return before.abort and before.in_flight and not before.promote_full and same and restarts


def _stays_down(rollout: Rollout, before: Status) -> bool:
    after = rollout.status
    if before.stable_rs in ("", after.current_pod_hash):
        return False
    if after.current_pod_hash != before.current_pod_hash:
        # There an abort would size it for the last release's weight. The reconciler sees to it.
        inherits = rollout.canary and rollout.canary.dynamic_stable_scale and before.router_weight
        # From a stale cache, Argo may first give it the revision of its aborted release again.
        return ceiling(rollout, _NEW_REVISION) == DOWN and not inherits
    if before.promote_full or before.abort:
        return False
    # It may have begun while steppin was down. Inside rollbackWindow, Argo then skips to the end.
    skips = after.stable_rs != before.stable_rs or (
        after.current_step_index > before.current_step_index
    )
    barred = (Clearance.of(rollout) or Clearance()).bars(after.current_pod_hash, rollout.revision)
    return before.kept_down or (skips and barred and ceiling(rollout) == DOWN)


def _kept_down(old: Json, new: Json, now: datetime) -> Json:
    """To other tools it is a hold like any other. The condition keeps Argo from announcing it."""
    down = restore(new, {}, "pauseConditions", "controllerPause", "promoteFull")
    # Inside rollbackWindow, each pass drops the abort and may call the version stable.
    down = restore(down, old, "stableRS", "duration")
    if "canary" in new:
        down["canary"] = restore(new["canary"], old.get("canary") or {}, "stablePingPong")
    if "currentStepIndex" in new:
        down["currentStepIndex"] = 0
    return down | {
        "abort": True,
        "abortedAt": keys.NEVER,
        "phase": "Paused",
        "message": _KEPT_DOWN,
        "conditions": with_conditions(old, new, {"Progressing": _ABORTED}, now),
    }
