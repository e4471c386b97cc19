"""Takes a blue/green release to its pin, and keeps the old pods up during a hold at `promote`."""

from datetime import datetime, timedelta

from steppin.core import keys
from steppin.core.argo.replicaset import ReplicaSet
from steppin.core.argo.rollout import BlueGreen, RunStatus
from steppin.core.decide.actions import (
    PatchStatus,
    SetDeadline,
    Situation,
    Verdict,
    held,
    lift_our_hold,
    lift_pauses,
    promote_fully,
)
from steppin.core.model import timestamp
from steppin.core.pin.limit import PREVIEW, PROMOTE
from steppin.core.pin.reasons import Reason
from steppin.core.pin.resolve import spell

HELD_DEADLINE = keys.NEVER

_SWITCHED = Verdict(
    Reason.CANNOT_STEP_BACK,
    "Traffic has already switched, and a pin cannot switch it back. Revert the release, or pin "
    "it at promote or scaleDown.",
)


def judge_blue_green(at: Situation, strategy: BlueGreen) -> Verdict:
    """For a release whose version is not yet stable."""
    status, observed = at.status, at.observed
    going = f"Going to {spell(observed.rollout, max(at.limit, PREVIEW))}"
    if leftover := lift_our_hold(observed):  # From when this Rollout was a canary.
        return Verdict(Reason.TRAVELLING, f"{going}.", leftover)
    switched = status.switched
    if switched and at.limit <= PREVIEW:
        return _SWITCHED
    if _running(status.blue_green.post_promotion_analysis_run_status):
        return Verdict(Reason.ANALYSING, f"{going}; the post-promotion analysis is running.")
    if _running(status.blue_green.pre_promotion_analysis_run_status):
        return Verdict(Reason.ANALYSING, f"{going}; the pre-promotion analysis is running.")

    pause = status.pause(keys.BLUE_GREEN_PAUSE)
    # Inside the window Argo never pauses. Some versions then switch, and others just wait.
    unpausable = observed.in_rollback_window(observed.new)
    if not switched and (pause or unpausable):
        if at.limit == PREVIEW:
            return _hold_at_preview(at, strategy)
        if pause and strategy.auto_promotion_enabled:
            until = pause.start_time + timedelta(seconds=strategy.auto_promotion_seconds)
            return Verdict(Reason.TIMED_PAUSE, f"{going}; Argo waits until {timestamp(until)}.")
        switching = "Switching traffic to the new version"
        patch = lift_pauses(status, {keys.BLUE_GREEN_PAUSE}, completes_pause=True)
        action = (
            promote_fully(status, "Advancing", switching)
            if unpausable
            else PatchStatus(patch, "Advancing", switching)
        )
        return Verdict(Reason.TRAVELLING, f"{going}.", action)
    return Verdict(Reason.TRAVELLING, f"{going}.", awaits_argo=observed.new_pods_steady)


def _running(run: RunStatus | None) -> bool:
    return run is not None and run.status in ("", "Pending", "Running")


def _hold_at_preview(at: Situation, strategy: BlueGreen) -> Verdict:
    count = strategy.preview_replica_count
    new = at.observed.new
    if new is not None and new.runs(at.observed.rollout.spec.replicas if count is None else count):
        active = at.observed.replica_set(at.status.blue_green.active_selector)
        unfinished = active and active is not at.observed.stable and active.name
        serving = f"{unfinished}, which never finished" if unfinished else "the old version"
        return Verdict(Reason.HELD, f"Held at preview. Traffic is on {serving}.", at_pin=True)
    return Verdict(
        Reason.WAITING_FOR_PODS,
        "At preview, waiting for its pods.",
        awaits_argo=at.observed.new_pods_steady,
    )


def withdraw_promotion(at: Situation) -> PatchStatus | None:
    """Makes Argo pause again, when it has leave to switch without the pin's or the analysis's.

    The switch webhook refuses each attempt, and Argo gives up the pass before it writes a status,
    even an analysis's verdict. So this cannot wait for Argo to observe anything. With the last
    version's leave, Argo would also wait for an analysis that it never starts.
    """
    status, strategy = at.status, at.observed.rollout.blue_green
    if strategy is None or not status.in_flight or status.switched or status.promote_full:
        return None
    analysis = status.blue_green.pre_promotion_analysis_run_status
    verdict, waits = analysis and analysis.status, not strategy.auto_promotion_enabled
    unanalysed = strategy.pre_promotion_analysis and verdict != "Successful"
    skips_it = at.observed.in_rollback_window(at.observed.new)
    if not ((waits and at.limit <= PREVIEW) or (unanalysed and not skips_it)):
        return None
    # After an inconclusive analysis, the same fields ask Argo to run it again.
    resumed = (
        waits
        and status.controller_pause
        and not status.pause_conditions
        and verdict != "Inconclusive"
    )
    if not (resumed or status.blue_green.scale_up_preview_check_point):
        return None
    patch = {
        "controllerPause": bool(status.pause_conditions) or None,
        "blueGreen": {"scaleUpPreviewCheckPoint": None},
    }
    return PatchStatus(patch, "SteppingBack", "Withdrew leave to switch traffic", loosens=False)


def kept_version(at: Situation) -> ReplicaSet | None:
    return (
        at.observed.replica_set(at.record.kept_version) if at.observed.rollout.blue_green else None
    )


def hold_at_promote(at: Situation, old: ReplicaSet) -> Verdict:
    if at.limit < PROMOTE:
        return _SWITCHED
    new = at.observed.new
    pods_up = new is not None and new.runs(at.observed.rollout.spec.replicas)
    if pods_up and old.deadline == HELD_DEADLINE and at.status.switched:
        message = "Held at promote. Traffic has switched; the old pods stay up."
        return held(at, message, old_pods_up=old.steady)
    return Verdict(Reason.WAITING_FOR_PODS, "At promote, waiting for its pods.")


def keep_old_pods(at: Situation) -> SetDeadline | None:
    old = kept_version(at)
    if old is None or old.deadline == HELD_DEADLINE:
        return None
    message = f"Keeping the pods of {old.name} up"
    return SetDeadline(old, HELD_DEADLINE, "KeepingOldPods", message, loosens=False)


def give_deadline_back(at: Situation) -> SetDeadline | None:
    kept = kept_version(at)
    for old in at.observed.replica_sets:
        # Argo itself clears the deadline of a version that it is returning to.
        returning = old is at.observed.new and not (at.status.abort or at.status.kept_down)
        if old.deadline == HELD_DEADLINE and old is not kept and not returning:
            deadline = timestamp(_drained_at(at, old))
            message = f"The pods of {old.name} may go from {deadline}"
            return SetDeadline(old, deadline, "ReleasingOldPods", message, loosens=True)
    return None


def _drained_at(at: Situation, old: ReplicaSet) -> datetime:
    """Argo's own delay, counted from the switch, lets connections drain: never cut it."""
    switches = (
        datetime.fromisoformat(release.stable_at)
        for release in reversed(at.record.history)
        if release.replaced == old.pod_hash and release.stable_at
    )
    strategy = at.observed.rollout.blue_green or BlueGreen()
    # Timestamps drop the fraction of a second.
    return next(switches, at.now) + timedelta(seconds=strategy.scale_down_delay_seconds + 1)
