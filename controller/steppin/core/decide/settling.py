"""When the marker follows the pin.

A pin and a template in two objects arrive in any order, and a prune comes first. Until the rest
of a commit has had time to arrive, only what tightens the hold can be believed.
"""

from dataclasses import dataclass

from steppin.core.decide.observed import Observed
from steppin.core.pin.limit import FROZEN, START, Limit
from steppin.core.pin.marker import Marker, steps_digest
from steppin.core.pin.resolve import spell
from steppin.core.pin.rolloutpin import RolloutPinStatus


@dataclass(frozen=True)
class MarkerPlan:
    marker: Marker | None
    """What the Rollout should carry now."""
    loosens: bool = False
    waiting: bool = False
    """Git asks for more than this marker allows."""


def plan_marker(observed: Observed, record: RolloutPinStatus, on_template: bool) -> MarkerPlan:
    present = observed.marker
    if present is None and not observed.arrives_apart:
        return MarkerPlan(None)
    goal, restarting = _goal(observed, record, on_template), _may_be_restarting(observed)
    if present is None or (
        goal is not None and observed.intent.limit <= _allowed(observed, present)
    ):
        return MarkerPlan(goal, waiting=restarting)
    if on_template and (observed.settled or _safe_at_once(observed, present)):
        return MarkerPlan(goal, loosens=goal != present, waiting=restarting)
    versions = {"stable": record.stable, "previous": record.previous_stable}
    return MarkerPlan(present.model_copy(update=versions), waiting=True)


def _goal(observed: Observed, record: RolloutPinStatus, on_template: bool) -> Marker | None:
    rollout, intent, present = observed.rollout, observed.intent, observed.marker
    pod_hash = rollout.status.current_pod_hash
    if not observed.arrives_apart:
        return None
    images = intent.pin.for_images if intent.approved else None
    if not on_template:  # The images are the next version's, and the hash is the last one's.
        images = present.for_images if present else None
    generation, exact_steps = _started_under(observed, on_template)
    return Marker(
        pin=None if intent.error else spell(rollout, max(intent.limit, START)),
        hash=pod_hash,
        steps=steps_digest(rollout),
        for_images=images,
        stable=record.stable,
        previous=record.previous_stable,
        only_images=intent.written.for_images,
        generation=generation,
        exact_steps=exact_steps,
        # The Rollout's own annotation may already be the next template's.
        revision=str(observed.new.revision) if observed.new else None,
    )


def _started_under(observed: Observed, on_template: bool) -> tuple[str | None, str | None]:
    rollout, present = observed.rollout, observed.marker or Marker()
    if not rollout.status.in_flight:
        return None, None
    if not on_template or _may_be_restarting(observed):
        return present.generation, present.exact_steps
    return str(rollout.metadata.generation), rollout.canary.exact_steps if rollout.canary else None


def _may_be_restarting(observed: Observed) -> bool:
    """Argo's hash of the steps depends on its version, so only time shows that it has seen them."""
    rollout, marker = observed.rollout, observed.marker
    if not (marker and marker.exact_steps and rollout.canary and rollout.status.in_flight):
        return False
    return marker.exact_steps != rollout.canary.exact_steps and not observed.settled


def _allowed(observed: Observed, marker: Marker) -> Limit:
    limit = marker.limit(observed.rollout)
    if limit != FROZEN:
        return limit
    # An invalid pin left the release where it was, so any step up to there is no looser.
    bound = marker.hash == observed.rollout.status.current_pod_hash and observed.rollout.canary
    return Limit(step=observed.rollout.reached_index) if bound else START


def _safe_at_once(observed: Observed, marker: Marker) -> bool:
    if not observed.arrives_apart:
        return False
    pin, status = observed.intent.pin, observed.rollout.status
    # Images that another version has too say nothing about which template the pin is for.
    others = (each for each in observed.replica_sets if each is not observed.new)
    named = (
        pin.for_images is not None
        and observed.intent.approved
        and not any(pin.approves(each.template.images) for each in others)
    )
    approval = pin.replaces.approved if pin.replaces else None
    if marker.hash == status.current_pod_hash:
        by_id = approval is not None and approval.template is not None
        return (named or by_id) and marker.steps == steps_digest(observed.rollout)
    rebound = named and approval is None and marker.for_images != pin.for_images
    return not status.in_flight or rebound
