"""How far a release has got, and what takes it further. Each stage has a module of its own."""

from steppin.core import keys
from steppin.core.decide.actions import PatchStatus, Situation, Verdict, expedite
from steppin.core.decide.observed import TRUST_SECONDS, Observed
from steppin.core.decide.rollback import FastRollback, displaced_stable, fast_rollback_to
from steppin.core.decide.stages.bluegreen import judge_blue_green
from steppin.core.decide.stages.canary import judge_canary
from steppin.core.decide.stages.down import judge_down
from steppin.core.decide.stages.finished import judge_finished, rolled_back
from steppin.core.decide.stages.retry import judge_aborted
from steppin.core.pin.limit import DOWN, FROZEN, NOW
from steppin.core.pin.reasons import Reason
from steppin.core.pin.rolloutpin import RolloutPinStatus
from steppin.core.pin.syntax import WORDS


def judge_progress(at: Situation, stored: RolloutPinStatus) -> Verdict:
    """For a Rollout whose status is about its present template."""
    observed, status = at.observed, at.status
    if serving := displaced_stable(observed, at.record):
        message = f"Argo has lost its status. Telling it that {serving.name} is the stable version"
        action = PatchStatus({"stableRS": serving.pod_hash}, "RestoringStable", message, False)
        return Verdict(Reason.TRAVELLING, f"{message}.", action)
    rollback = fast_rollback_to(observed, at.record, status.current_pod_hash)
    if rollback is FastRollback.EXPEDITED:
        return expedite(at, Reason.ROLLING_BACK, "Returning to the previous stable version")
    if not status.stable_rs:
        return wait_for_argo(observed)
    if status.abort and (status.in_flight or not rolled_back(at)):
        return judge_aborted(at, stored)
    if not status.in_flight:
        return judge_finished(at)
    if rollback is FastRollback.IN_WINDOW and (in_window := _judge_in_window(at)):
        return in_window
    return judge_down(at) or _judge_in_flight(at)


def wait_for_argo(observed: Observed) -> Verdict:
    distrusted = TRUST_SECONDS - observed.quiet_seconds
    return Verdict(
        Reason.WAITING_FOR_ARGO,
        "Waiting for Argo Rollouts to take up the latest change.",
        recheck_in=distrusted if distrusted > 0 else None,
        awaits_argo=True,
    )


def _judge_in_window(at: Situation) -> Verdict | None:
    message = "Inside rollbackWindow, where Argo overrides every pin"
    # The gate cannot tell Argo's jump from an advance when only one step is left.
    if at.status.pause(keys.STEP_PINNED) or at.status.kept_down or at.limit == DOWN:
        return expedite(at, Reason.ROLLING_BACK, message)
    if at.observed.rollout.blue_green:
        return None  # It may still wait for leave to switch, and `bluegreen` sees that through.
    return Verdict(Reason.ROLLING_BACK, f"{message}.", awaits_argo=at.observed.new_pods_steady)


def _judge_in_flight(at: Situation) -> Verdict:
    rollout, status = at.observed.rollout, at.status
    if at.limit.hotfix and not status.inconclusive:
        return expedite(at, Reason.FULL_PROMOTION, "Shipping a hotfix past every step")
    if status.promote_full:
        return _judge_full_promotion(at)
    if rollout.canary and at.limit > FROZEN:
        return judge_canary(at, rollout.canary)
    if rollout.blue_green and at.limit != FROZEN:
        return judge_blue_green(at, rollout.blue_green)
    return Verdict(Reason.TRAVELLING, "The release stays where it is.")


def _judge_full_promotion(at: Situation) -> Verdict:
    release = at.record.open_release
    was_hotfix = release and any(WORDS.get(move.pin.lower()) == NOW for move in release.pins)
    if was_hotfix and not at.limit.finishes:
        action = PatchStatus({"promoteFull": None}, "SteppingBack", "Called off the hotfix", False)
        return Verdict(Reason.TRAVELLING, "Calling off the hotfix.", action)
    return Verdict(
        Reason.FULL_PROMOTION,
        "A full promotion is under way, and Argo follows no pin during one.",
        awaits_argo=at.observed.new_pods_steady,
    )
