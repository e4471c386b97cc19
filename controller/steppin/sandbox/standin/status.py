"""Writing a Rollout's status.

Each write is the difference from the status that the pass started with, and names no
resourceVersion. So it lands on whatever is there by now, the pass's own earlier write included.
"""

from steppin.kube.resources import Json
from steppin.sandbox.kinds import ROLLOUTS
from steppin.sandbox.standin import health
from steppin.sandbox.standin.conditions import (
    ABORTED_REASON,
    INVALID,
    PAUSED,
    PAUSED_REASON,
    PROGRESSING,
    Conditions,
)
from steppin.sandbox.standin.draft import Draft
from steppin.sandbox.standin.objects import after, timestamp
from steppin.sandbox.standin.rollout import normal_status
from steppin.sandbox.standin.writes import Patch, difference

_IS_PAUSED = "Rollout is paused"


def report_invalid(draft: Draft, problem: str) -> None:
    conditions = Conditions(draft.rollout.status, draft.now)
    message = f"The Rollout cannot run: {problem}"
    conditions.set(
        INVALID, True, INVALID, message, renew=conditions.get(INVALID).get("message") != message
    )
    _send(draft, {**draft.rollout.status, "conditions": conditions.as_list()})


def report_pause_change(draft: Draft) -> None:
    """A write of its own, ahead of the pass, when the conditions lag behind a pause or a retry."""
    rollout = draft.rollout
    conditions = Conditions(rollout.status, draft.now)
    reason = conditions.reason(PROGRESSING)
    if reason == ABORTED_REASON:
        if not rollout.abort:
            conditions.set(PROGRESSING, None, "RolloutRetry", "Trying again")
    else:
        in_flight = not rollout.finished or not rollout.stable_hash
        if in_flight and rollout.paused:
            conditions.set(PROGRESSING, None, PAUSED_REASON, _IS_PAUSED)
        elif in_flight and reason == PAUSED_REASON:
            conditions.set(PROGRESSING, None, "RolloutResumed", "The pause is over")
        if rollout.paused != conditions.is_true(PAUSED):
            conditions.set(PAUSED, rollout.paused, PAUSED_REASON, _IS_PAUSED)
    if conditions.as_list() != rollout.status.get("conditions", []):
        _send(draft, {**rollout.status, "conditions": conditions.as_list()})


def report_scaling(draft: Draft) -> None:
    status = draft.rollout.status
    counts = _pod_counts(draft, status["blueGreen"].get("activeSelector"))
    scaled = {key: counts[key] for key in ("HPAReplicas", "availableReplicas")}
    _send(draft, status | scaled | _abort(draft) | _workload(draft))


def report(draft: Draft) -> None:
    """The pass's last write."""
    status = draft.status
    status |= _pod_counts(draft, status["blueGreen"].get("activeSelector"))
    status["currentPodHash"] = draft.new.hash
    status["conditions"] = health.assess(draft)
    status |= _abort(draft) | _workload(draft)
    # controllerPause outlives its conditions by exactly one pass. A pause that someone else
    # added is kept, but does not set it.
    if draft.pauses and not draft.reports_abort and not draft.pauses_lifted:
        added = draft.pauses.keys() - draft.rollout.pauses.keys()
        status["pauseConditions"] = list(draft.pauses.values())
        status["controllerPause"] = draft.rollout.controller_pause or bool(added)
    _send(draft, status)


def begin_release(draft: Draft) -> None:
    draft.lift_pauses_and_abort()
    draft.status |= {"promoteFull": False, "restartedAt": draft.rollout.spec.get("restartAt")}


def finish_release(draft: Draft) -> None:
    draft.lift_pauses_and_abort()
    draft.status |= {"promoteFull": False, "stableRS": draft.new.hash}
    rollout = draft.rollout
    if rollout.ping_pong and rollout.stable_hash != draft.new.hash:
        side = "pong" if rollout.stable_side == "ping" else "ping"
        draft.status["canary"]["stablePingPong"] = side


def acknowledge_restart(draft: Draft) -> None:
    """There are no Pods to evict, so a restart is over as soon as it is due."""
    restart_at = draft.rollout.spec.get("restartAt")
    if restart_at and draft.reached(after(restart_at)):
        draft.status["restartedAt"] = restart_at


def _pod_counts(draft: Draft, active_hash: str | None) -> Json:
    active = draft.with_hash(active_hash)
    serving = [active] if active else draft.replica_sets
    selector = active.raw["spec"]["selector"] if active else draft.rollout.selector
    labels = sorted((selector.get("matchLabels") or {}).items())
    return {
        "replicas": sum(each.pods for each in draft.replica_sets),
        "updatedReplicas": draft.new.pods,
        "HPAReplicas": sum(each.pods for each in serving),
        "readyReplicas": sum(each.ready for each in serving),
        "availableReplicas": sum(each.available for each in serving),
        "selector": ",".join(f"{key}={value}" for key, value in labels),
    }


def _abort(draft: Draft) -> Json:
    if not draft.reports_abort:
        return {"abort": False, "abortedAt": None}
    since = draft.rollout.status.get("abortedAt") or timestamp(draft.now)
    return {"abort": True, "abortedAt": since}


def _workload(draft: Draft) -> Json:
    workload = draft.rollout.workload
    return {"workloadObservedGeneration": workload and str(workload["metadata"]["generation"])}


def _send(draft: Draft, status: Json) -> None:
    rollout = draft.rollout
    phase, message = health.phase(rollout, normal_status(status))
    derived = {"observedGeneration": rollout.generation, "phase": phase, "message": message}
    if patch := difference(rollout.status, normal_status(status | derived)):
        draft.send(Patch(ROLLOUTS, rollout.name, {"status": patch}, "status"))
