"""Takes a canary that is in flight to its pin, and says whether it is there."""

from datetime import timedelta

from steppin.core import keys
from steppin.core.argo.replicaset import ReplicaSet
from steppin.core.argo.rollout import Canary, Status
from steppin.core.argo.routing import has_enough
from steppin.core.argo.steps import Step
from steppin.core.argo.traffic import (
    Pods,
    describe_step,
    furthest_back,
    percent,
    pods_at,
    route_steps,
    weight_at,
)
from steppin.core.decide.actions import (
    PatchStatus,
    Situation,
    Verdict,
    held,
    lift_pauses,
    pauses_without,
    unpark,
)
from steppin.core.decide.shortage import (
    short_of_stable_pods,
    waiting_for_every_pod,
    weight_due_on_takeover,
)
from steppin.core.model import Json, timestamp
from steppin.core.pin.limit import resting_index
from steppin.core.pin.parking import delays_analysis, parking_index, parking_pauses
from steppin.core.pin.reasons import Reason

_NO_ANALYSIS_YET = " The background analysis does not start until the pin is raised."


def judge_canary(at: Situation, canary: Canary) -> Verdict:
    status, rollout = at.status, at.observed.rollout
    index, rest = rollout.reached_index, resting_index(canary.steps, at.limit)
    due = weight_due_on_takeover(at.observed)
    if due is not None and (shortage := short_of_stable_pods(at, canary, due)):
        return shortage
    if restoring := _restore_routes(at, canary, rest):
        return restoring
    if index > rest and not at.limit.finishes:
        return _step_back(at, canary, rest)
    if index > rest:  # A stale write from before the steps were cut. Argo would never finish.
        message = f"Leaving step {index}, which is past the end"
        action = PatchStatus({"currentStepIndex": rest}, "Advancing", message)
        return Verdict(Reason.TRAVELLING, "Going to the end.", action)

    step = canary.steps[index] if index < len(canary.steps) else Step("end")
    arrived = index == rest and not at.limit.finishes
    # A stale write can leave the parking pauses on another step.
    pinned = rollout.parked if status.has_parking_pause else _rests_on(at, step)
    if arrived and pinned:
        return _hold(at, canary)
    if patch := _lift_what_is_in_the_way(at, step):
        action = PatchStatus(patch, "Advancing", f"Leaving step {index} for {_goal(at, canary)}")
        return Verdict(Reason.TRAVELLING, f"Going to {_goal(at, canary)}.", action)
    return _on_the_way(at, canary, step)


def _goal(at: Situation, canary: Canary) -> str:
    if at.limit.finishes:
        return "the end"
    return f"step {at.limit.step} ({describe_step(canary, canary.steps[at.limit.step])})"


def _rests_on(at: Situation, step: Step) -> bool:
    on_pause = step.is_open_pause and at.status.pause(keys.CANARY_PAUSE)
    return bool(on_pause or at.status.pause(keys.STEP_PINNED))


def _lift_what_is_in_the_way(at: Situation, step: Step) -> Json | None:
    """Our pauses, and Argo's unless it is timed. A stale write can leave Argo's on any step."""
    status = at.status
    if status.has_parking_pause:
        return unpark(status)
    timed = step.kind == "pause" and not step.is_open_pause
    removable = (keys.STEP_PINNED,) if timed else (keys.STEP_PINNED, keys.CANARY_PAUSE)
    lift = {reason for reason in removable if status.pause(reason)}
    served = step.kind == "pause" and (status.controller_pause or keys.CANARY_PAUSE in lift)
    return lift_pauses(status, lift, completes_pause=served) if lift else None


def _step_back(at: Situation, canary: Canary, rest: int) -> Verdict:
    status, goal = at.status, _goal(at, canary)
    index = at.observed.rollout.reached_index
    rest, obstacle = furthest_back(canary, index, rest)
    if rest == index:
        return Verdict(
            Reason.CANNOT_STEP_BACK,
            f"The release stays at {percent(canary, weight_at(canary, index))}, and cannot go back "
            f"to {goal}: {obstacle}. Undo the step back in Git, or revert the release.",
        )
    # Argo would shrink the canary whether or not it can take the canary's traffic away.
    weight = weight_at(canary, rest)
    if status.router_weight > weight and (shortage := short_of_stable_pods(at, canary, weight)):
        return shortage
    if parking_index(canary.steps, at.limit) == rest + 1:
        # It is the phase that keeps a plugin from running.
        paused = {"phase": "Paused", "message": keys.STEP_PINNED}
        patch = _rewind(at, rest + 1, parking_pauses(Status(), at.now)) | paused
    elif canary.steps[rest].kind == "experiment":
        patch = _rewind(at, rest, [])  # Argo starts it even while paused. The gate holds it after.
    else:
        patch = _rewind(at, rest, [{"reason": keys.STEP_PINNED, "startTime": timestamp(at.now)}])
    action = PatchStatus(patch, "SteppingBack", f"Leaving step {index} for {goal}", loosens=False)
    return Verdict(Reason.TRAVELLING, f"Going to {goal}.", action)


def _restore_routes(at: Situation, canary: Canary, rest: int) -> Verdict | None:
    """Argo removes its routes when no canary pod is available, and only their steps set them.

    So the release goes back to a step that waits for pods, and comes by those steps again.
    """
    index, replicas = at.status.current_step_index, at.observed.rollout.spec.replicas
    if at.limit.finishes or not _has_lost_every_pod(at, rest):
        return None
    waits = [
        number
        for number, step in enumerate(canary.steps[:index])
        if step.kind in ("setWeight", "setCanaryScale") and pods_at(canary, replicas, number).new
    ]
    route = next((each for each in route_steps(canary) if waits and waits[0] < each < index), None)
    if route is None or route > rest:
        return None
    return redo_route(at, canary, route, max(each for each in waits if each < route))


def redo_route(at: Situation, canary: Canary, route: int, back: int) -> Verdict:
    index = at.status.current_step_index
    message = f"Leaving step {index} for step {back}, to set the route of step {route} again"
    action = PatchStatus(_rewind(at, back, []), "RestoringRoutes", message, loosens=False)
    return Verdict(Reason.TRAVELLING, f"Going to {_goal(at, canary)}.", action)


def _has_lost_every_pod(at: Situation, rest: int) -> bool:
    new, stable, status = at.observed.new, at.observed.stable, at.status
    if not (new and stable and new.wanted):
        return False
    # Without having seen them go, believe it only of a hold, and if Argo counts none either.
    holds = at.observed.rollout.reached_index == rest and bool(status.pause_conditions)
    none_now = not new.available and status.available_replicas <= stable.available
    return at.observed.emptied == new.pod_hash or (holds and none_now)


def _rewind(at: Situation, index: int, ours: list[Json]) -> Json:
    status = at.status
    pauses = pauses_without(status, {keys.STEP_PINNED, keys.CANARY_PAUSE}) + ours
    return {
        "currentStepIndex": index,
        "pauseConditions": pauses or None,
        "controllerPause": status.inconclusive or None,
        # They belong to the step being left, and Argo stops a run that is no longer named.
        "canary": {"currentStepAnalysisRunStatus": None, "currentExperiment": None},
    }


def _hold(at: Situation, canary: Canary) -> Verdict:
    stable, goal = at.observed.stable, _goal(at, canary)
    index, replicas = at.status.current_step_index, at.observed.rollout.spec.replicas
    # Since 1.10, Argo lowers minPodsPerReplicaSet to the Rollout's own size.
    minimum = {"min_pods_per_replica_set": min(canary.min_pods_per_replica_set, replicas)}
    for each in (canary, canary.model_copy(update=minimum)):
        pods = pods_at(each, replicas, index)
        if not (stable and _has_its_pods(at, canary, pods, stable)):
            continue
        # Argo sends nothing to a canary that has no pods.
        weight = weight_at(canary, index) if pods.new else 0
        if not canary.has_router or _carries(at, weight):
            old_pods_up = stable.available >= pods.old or has_enough(canary, stable, pods.old)
            remark = _NO_ANALYSIS_YET if delays_analysis(canary, at.limit) else ""
            return held(at, f"Held at {goal}.{remark}", old_pods_up=old_pods_up)
        if shortage := short_of_stable_pods(at, canary, weight):
            return shortage
    too_much = at.status.router_weight > weight_at(canary, index)
    if too_much and (shortage := waiting_for_every_pod(at, canary)):
        return shortage
    message = f"At {goal}, waiting for its pods and traffic."
    return Verdict(Reason.WAITING_FOR_PODS, message, awaits_argo=_argo_can_act(at, canary))


def _has_its_pods(at: Situation, canary: Canary, pods: Pods, stable: ReplicaSet) -> bool:
    new = at.observed.new
    if not (new and new.wanted == new.pods == pods.new):
        return False
    if not (new.steady or has_enough(canary, new, pods.new)):
        return False
    if canary.traffic_routing is None:
        return stable.wanted == stable.pods == pods.old and not at.observed.leftovers
    return stable.wanted >= pods.old


def _carries(at: Situation, weight: int) -> bool:
    weights = at.status.canary.weights
    if weights is None:
        return weight == 0
    this_version = weights.canary.pod_template_hash == at.status.current_pod_hash
    return (
        weights.canary.weight == weight
        and (this_version or weight == 0)
        and weights.verified is not False
    )


def _argo_can_act(at: Situation, canary: Canary) -> bool:
    """While new pods start Argo rightly waits, unless it has too many, or a pause to leave."""
    observed, status = at.observed, at.status
    pods = pods_at(canary, observed.rollout.spec.replicas, status.current_step_index)
    return (
        observed.new_pods_steady
        or (observed.new is not None and observed.new.wanted > pods.new)
        or (status.controller_pause and not status.pause_conditions)
    )


def _on_the_way(at: Situation, canary: Canary, step: Step) -> Verdict:
    status, goal = at.status, _goal(at, canary)
    doing = f"Going to {goal}; step {status.current_step_index} is {describe_step(canary, step)}"
    pause = status.pause(keys.CANARY_PAUSE)
    if pause and step.seconds is not None:
        until = pause.start_time + timedelta(seconds=step.seconds)
        left = (until - at.now).total_seconds()
        return Verdict(
            Reason.TIMED_PAUSE,
            f"{doing}, until {timestamp(until)}.",
            recheck_in=left if left > 0 else None,
            awaits_argo=left <= 0,
        )
    if step.kind in ("analysis", "experiment"):
        run = status.canary.current_step_analysis_run_status
        running = status.canary.current_experiment or (run and run.status != "Successful")
        return Verdict(Reason.ANALYSING, f"{doing}.", awaits_argo=not running)
    # A plugin takes its own time, once Argo has seen that the release is no longer paused.
    awaits_argo = status.phase == "Paused" if step.kind == "plugin" else _argo_can_act(at, canary)
    return Verdict(Reason.TRAVELLING, f"Going to {goal}.", awaits_argo=awaits_argo)
