"""What Git asks of one Rollout: its pin, wherever that is written, and the version that it has."""

from collections.abc import Collection
from dataclasses import dataclass, replace

from steppin.core.argo.rollout import Rollout
from steppin.core.pin.annotations import Pin
from steppin.core.pin.approval import ApprovalState
from steppin.core.pin.ceiling import chosen_pin
from steppin.core.pin.clearance import RETURNED, Clearance
from steppin.core.pin.errors import PinError
from steppin.core.pin.limit import DOWN, FROZEN, Limit
from steppin.core.pin.resolve import resolve
from steppin.core.pin.rolloutpin import PinSpec


@dataclass(frozen=True)
class Intent:
    """What Git asks for."""

    pin: Pin
    """The pin in force: the approval while that applies, and otherwise the standing pin."""
    limit: Limit
    """`FROZEN` for an invalid pin. `DOWN` for other images, and in the last two cases below."""
    approved: bool = True
    """False if `forImages` names other images."""
    error: str | None = None
    approval: ApprovalState | None = None
    aborted_before: bool = False
    skips_unasked: bool = False
    """It never finished, and inside `rollbackWindow` Argo would run none of its steps."""

    @property
    def approval_matches(self) -> bool:
        return self.approval in (ApprovalState.IN_FORCE, ApprovalState.USED)

    @property
    def written(self) -> Pin:
        """The standing pin, with its approval."""
        return self.pin.replaces or self.pin


def intent_of(
    rollout: Rollout,
    companion: PinSpec | None,
    images: Collection[str] | None,
    template_id: str | None = None,
    *,
    used: bool | None = None,
) -> Intent:
    """With `images` unknown, nothing says that they are the wrong ones.

    Whether the approval is `used` is the clearance's to say, unless the caller knows the history.
    """
    clearance = Clearance.of(rollout) or Clearance()
    pin = companion.as_pin() if companion else Pin()
    try:
        pin = chosen_pin(rollout, companion)
        intent = Intent(pin, resolve(rollout, pin))
        if images is not None and not pin.approves(images):
            intent = Intent(pin, DOWN, approved=False)
        if pin.approved:
            judged = clearance.state_of(pin.approved)
            if pin.approved.matches(images, template_id):
                used = judged is ApprovalState.USED if used is None else used
                intent = _under_approval(rollout, intent, used)
            elif judged is ApprovalState.TEMPLATE_NOT_APPROVED:
                intent = replace(intent, approval=judged)
            else:
                intent = replace(intent, approval=ApprovalState.UNMATCHED)
    except PinError as error:
        state = ApprovalState.INVALID if pin.approved else None
        intent = Intent(pin, FROZEN, error=str(error), approval=state)
    pod_hash = rollout.status.current_pod_hash
    if not (pin.is_set or rollout.status.kept_down):
        return intent
    if (pod_hash, RETURNED) in clearance.aborted:
        intent = replace(intent, limit=DOWN, aborted_before=True)
    if pod_hash in clearance.tried and not intent.limit.hotfix:
        intent = replace(intent, limit=DOWN, skips_unasked=True)
    return intent


def _under_approval(rollout: Rollout, standing: Intent, used: bool) -> Intent:
    pin = standing.pin.as_approved(blue_green=rollout.blue_green is not None)
    limit = resolve(rollout, pin)
    if used and limit > standing.limit:  # One that holds a version back is never used up.
        return replace(standing, approval=ApprovalState.USED)
    return Intent(pin, limit, approval=ApprovalState.IN_FORCE)
