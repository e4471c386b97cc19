"""Retries an aborted release once for each new token."""

from datetime import datetime

from steppin.core.decide.actions import TAKE_DOWN, PatchStatus, Situation, Verdict
from steppin.core.decide.shortage import traffic_left_behind
from steppin.core.pin.limit import DOWN
from steppin.core.pin.reasons import Reason
from steppin.core.pin.rolloutpin import RolloutPinStatus


def judge_aborted(at: Situation, stored: RolloutPinStatus) -> Verdict:
    observed, status = at.observed, at.status
    if at.record.retrying is None:
        fault = status.fault("RolloutAborted")
        cause = fault.message.rstrip(".") if fault and fault.message else "The release was aborted"
        retry = f"steppin retry {observed.rollout.full_name}"
        message = f"{cause}. Roll it back, commit a fix, or run `{retry}`."
        if left := traffic_left_behind(at):
            message += f" {left.message}"
        # Argo itself drops an abort that is left on the stable version.
        unanswered = not (status.aborted_at and status.in_flight)
        return Verdict(Reason.ABORTED, message, awaits_argo=unanswered)

    # Times are in whole seconds, and a second failure must not look like the first.
    wait = 1 - (at.now - datetime.fromisoformat(at.record.retrying)).total_seconds()
    if observed.arrives_apart:
        wait = max(wait, observed.settle_seconds - observed.quiet_seconds)
    # The intent is stored first, so that a crash can neither lose the retry nor repeat it.
    due = wait <= 0 and stored.retrying == at.record.retrying
    patch = TAKE_DOWN if at.limit == DOWN else {"abort": False}
    action = PatchStatus(patch, "Retrying", "Retrying the aborted release")
    return Verdict(
        Reason.SETTLING,
        "About to retry the aborted release.",
        action if due else None,
        recheck_in=max(wait, 0),
    )
