"""Which pin applies to a Rollout, and how far the Rollout itself says that it may go."""

from dataclasses import replace

from steppin.core.argo.rollout import Rollout
from steppin.core.model import quoted
from steppin.core.pin.annotations import Pin
from steppin.core.pin.approval import ApprovalState
from steppin.core.pin.clearance import Clearance
from steppin.core.pin.errors import PinError
from steppin.core.pin.limit import DOWN, FROZEN, START, Limit
from steppin.core.pin.marker import Marker
from steppin.core.pin.resolve import resolve
from steppin.core.pin.rolloutpin import PinSpec


def chosen_pin(rollout: Rollout, companion: PinSpec | None) -> Pin:
    """The pin from the annotations or the companion. Raises `PinError` if both have one."""
    own = Pin.from_annotations(rollout.metadata.annotations)
    if companion is None:
        return own
    other = companion.as_pin()
    if own.is_set and other.is_set:
        for each in (own, other):
            if each.approved and each.value is None:
                resolve(rollout, each)  # Says that an approval belongs beside its pin.
        raise PinError(
            f"{rollout.title}: it is pinned twice, to {quoted(own.label)} by steppin.dev "
            f"annotations and to {quoted(other.label)} by the spec of its RolloutPin. Remove one."
        )
    pin, rest = (other, own) if other.is_set else (own, other)
    return replace(
        pin,
        retry=pin.retry or rest.retry,
        expedite_rollback=pin.expedite_rollback or rest.expedite_rollback,
    )


def ceiling(rollout: Rollout, revision: int | None = None) -> Limit:
    """Read from the Rollout alone, so that a webhook needs nothing but its request.

    `revision` is Argo's number for the release, if the caller knows it better than the Rollout.
    """
    marker, clearance = Marker.of(rollout), Clearance.of(rollout) or Clearance()
    pin = Pin.from_annotations(rollout.metadata.annotations)
    pod_hash, revision = rollout.status.current_pod_hash, revision or rollout.revision
    judged = (clearance.hash, clearance.revision) == (pod_hash, revision)
    try:
        own = _own_limit(rollout, pin, clearance if judged else Clearance())
    except PinError:
        own = FROZEN
    # A workload's images are not in the request. The marker is bound to them instead.
    marker_vouches = marker is not None and rollout.spec.workload_ref is not None
    if not marker_vouches and not pin.approves(rollout.spec.template.images):
        own = DOWN
    if marker is not None:
        own = min(own, marker.limit(rollout)) if pin.is_set else marker.limit(rollout)
        # The marker may hold an approval that an earlier release of this version has used.
        if clearance.state is ApprovalState.IN_FORCE and clearance.hash == pod_hash and not judged:
            own = min(own, START)
    if not (pin.is_set or marker is not None or rollout.status.kept_down):
        return own
    skips_unasked = pod_hash in clearance.tried and not own.hotfix
    return DOWN if skips_unasked or clearance.aborted_before(pod_hash, revision) else own


def _own_limit(rollout: Rollout, pin: Pin, clearance: Clearance) -> Limit:
    """An approval tightens at once, and loosens only when the reconciler has found it unused."""
    standing, approval, template = resolve(rollout, pin), pin.approved, rollout.spec.template
    if approval is None:
        return standing
    cleared = clearance.state_of(approval) is ApprovalState.IN_FORCE
    if not (
        cleared if rollout.spec.workload_ref else approval.matches(template.images, template.id)
    ):
        return standing
    approved = resolve(rollout, pin.as_approved(blue_green=rollout.blue_green is not None))
    return approved if cleared else min(standing, approved)
