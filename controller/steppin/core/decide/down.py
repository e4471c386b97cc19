"""Judges a version that may have no pod and no traffic. `admission.start` says how that is done."""

from steppin.core.decide.actions import TAKE_DOWN, PatchStatus, Situation, Verdict, lift_our_hold
from steppin.core.pin.limit import DOWN, START
from steppin.core.pin.reasons import Reason


def judge_down(at: Situation) -> Verdict | None:
    """For a release in flight. None if it is up, and may be."""
    status, new = at.status, at.observed.new
    if status.kept_down and at.limit >= START:
        if _would_skip_the_pause(at):
            return Verdict(Reason.TRAVELLING, "It will start again once its pods have gone.")
        return Verdict(Reason.TRAVELLING, "Starting the release.", lift_our_hold(at.observed))
    if status.kept_down:
        message = "It has no pods and no traffic."
        if status.router_weight or (new and new.pods):
            message = "Its pods and traffic are being taken away."
        unanswered = bool(status.router_weight or (new and new.wanted and not new.deadline))
        return Verdict(Reason.TRAVELLING, message, awaits_argo=unanswered, at_pin=True)
    # Half a commit may only seem to disown a version, so that switches no traffic back.
    keeps_traffic = status.switched and not at.observed.intent.approved
    if at.limit != DOWN or status.promote_full or keeps_traffic:
        return None
    message = "Taking the version's pods and traffic away"
    action = PatchStatus(TAKE_DOWN, "SteppingBack", message, loosens=False)
    return Verdict(Reason.TRAVELLING, f"{message}.", action)


def _would_skip_the_pause(at: Situation) -> bool:
    """Argo switches at once to pods that have a deadline, and only a pin would refuse it that."""
    observed, new = at.observed, at.observed.new
    unguarded = observed.rollout.blue_green is not None and not observed.intent.pin.is_set
    return unguarded and new is not None and bool(new.wanted and new.deadline)
