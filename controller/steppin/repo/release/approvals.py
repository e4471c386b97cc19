"""Which approvals the commits say are used up. The controller tells by its own history."""

from collections.abc import Iterable
from dataclasses import replace

from steppin.core.pin.approval import Approval
from steppin.repo.targets.desired import DesiredRollout, pin_error


def judged(commits: Iterable[DesiredRollout]) -> list[DesiredRollout]:
    """The Rollout at each commit, oldest first, with its approval judged by those before."""
    states: list[DesiredRollout] = []
    earlier: set[Approval | str] = set()
    present: set[Approval | str] = set()
    known: set[str | None] = {None}
    for desired in commits:
        known.add(desired.template_id)
        if states and desired.template != states[-1].template:
            earlier |= present
            present = set()
        pin = desired.standing_pin
        present.update(filter(None, [pin.retry]))
        if approval := pin.approved:
            renewed = any(isinstance(each, str) for each in present - earlier)
            used = approval.canonical in earlier and not renewed
            desired = _as_judged(desired, used, approval.template not in known)
            if desired.intent.approval_matches:
                present.add(approval.canonical)
        states.append(desired)
    return states


def _as_judged(desired: DesiredRollout, used: bool, strange_id: bool) -> DesiredRollout:
    """An id that no commit has may be the cluster's. To say more traffic is the safe error."""
    trusting = replace(desired, approval_used=used, trusts_template_id=strange_id)
    return replace(desired, approval_used=used) if pin_error(trusting) else trusting
