"""Which version a pinned Rollout's Service may select. One that names none selects them all."""

from dataclasses import dataclass
from datetime import datetime

from steppin.core.argo.routing import stable_carries, stable_pods_needed
from steppin.core.argo.traffic import percent
from steppin.core.decide.observed import Observed
from steppin.core.decide.phases import decide
from steppin.core.decide.rollback import displaced_stable, fast_rollback_to
from steppin.core.decide.share import behind_the_canary
from steppin.core.decide.shortage import weight_due_on_takeover
from steppin.core.pin.limit import DOWN, PREVIEW
from steppin.core.pin.rolloutpin import RolloutPinStatus


@dataclass(frozen=True, slots=True)
class Switch:
    result: str = "passed"
    refusal: str | None = None
    instead: str | None = None
    """The version to select, in place of the one asked for."""


def judge_switch(
    observed: Observed,
    stored: RolloutPinStatus,
    service: str,
    before: str,
    after: str,
    now: datetime,
) -> Switch:
    """For a change of the version that a Service selects, or for a new Service."""
    if not after:
        # A selector is applied whole, so a sync drops Argo's label, and a new Service has none.
        status = observed.rollout.status
        active = status.blue_green.active_selector if observed.rollout.blue_green else ""
        weighed = status.router_weight and observed.rollout.is_canary_service(service)
        version = before or active or (behind_the_canary(observed) if weighed else status.stable_rs)
        guarded = guards_service(observed, service) or _guards_a_side(observed, service, before)
        return Switch("restored", instead=version) if guarded and version else Switch()
    if _is_detour_of_an_abort(observed, service):
        stable = observed.rollout.status.stable_rs
        return Switch() if after == stable else Switch("redirected", instead=stable)
    if observed.rollout.canary:
        refusal = refuse_takeover(observed, service, after) if before else None
    else:
        refusal = refuse_switch(observed, decide(observed, stored, now).record, service, after)
    if refusal is None and _hands_over_to_a_barred_version(observed, service, after):
        return Switch("redirected", instead=observed.rollout.status.stable_rs)
    if refusal is None:
        return Switch()
    if before:
        return Switch("refused", refusal)
    return Switch("redirected", instead=observed.rollout.status.stable_rs)


def guards_service(observed: Observed, service: str) -> bool:
    """Whether this is the active Service of a pinned blue/green Rollout."""
    strategy = observed.rollout.blue_green
    return strategy is not None and strategy.active_service == service and _is_pinned(observed)


def _is_pinned(observed: Observed) -> bool:
    return observed.pinned and not observed.rollout.suspended


def _guards_a_side(observed: Observed, service: str, before: str) -> bool:
    """Also between releases: old pods linger, and Argo selects no version that is short of one."""
    rollout, stable = observed.rollout, observed.stable
    # Until a first deploy has pods, those of a Deployment that it replaces may be serving.
    has_served = before or rollout.status.canary.weights or (stable and stable.available)
    deployed = has_served or rollout.status.in_flight or observed.leftovers
    return rollout.routes_through(service) and bool(deployed) and _is_pinned(observed)


def _is_detour_of_an_abort(observed: Observed, service: str) -> bool:
    """Argo selects the aborted version, and then the stable one, in each pass of an abort.

    That would give it the last release's weight for a moment. To refuse would stop the abort.
    """
    canary, status = observed.rollout.canary, observed.rollout.status
    weights = status.canary.weights
    aborted = status.abort or status.kept_down
    if not (canary and weights and aborted and status.in_flight and _is_pinned(observed)):
        return False
    inherited = (
        weights.canary.weight > 0 and weights.canary.pod_template_hash != status.current_pod_hash
    )
    is_canary = observed.rollout.is_canary_service(service)
    return inherited and is_canary and not canary.dynamic_stable_scale


def _hands_over_to_a_barred_version(observed: Observed, service: str, pod_hash: str) -> bool:
    """Under `dynamicStableScale` it has pods for as long as the last release's weight is left."""
    rollout, status = observed.rollout, observed.rollout.status
    weighed = status.router_weight and rollout.is_canary_service(service) and _is_pinned(observed)
    barred = status.kept_down or (observed.limit == DOWN and not status.promote_full)
    dynamic = rollout.canary is not None and rollout.canary.dynamic_stable_scale
    is_current = status.in_flight and pod_hash == status.current_pod_hash
    return bool(dynamic and weighed and barred and is_current)


def refuse_takeover(observed: Observed, service: str, pod_hash: str) -> str | None:
    """For Argo pointing the canary Service at a version, while the router has an older weight.

    Argo lowers the weight in the same pass, if the stable pods can carry the rest. Until they can,
    the last release keeps its traffic, and Argo keeps its pods for as long as it is selected.
    """
    rollout, stable = observed.rollout, observed.stable
    canary, replicas = rollout.canary, rollout.spec.replicas
    if not (canary and stable and rollout.is_canary_service(service) and _is_pinned(observed)):
        return None
    due = weight_due_on_takeover(observed)
    if due is None or pod_hash == stable.pod_hash or stable_carries(canary, replicas, stable, due):
        return None
    if stable.wanted < stable_pods_needed(canary, replicas, due):
        return None  # A refusal ends Argo's pass, so it would never ask for those pods.
    return (
        f"{rollout.title}: steppin refuses to switch Service {service} to {pod_hash}, which would "
        f"get {percent(canary, rollout.status.router_weight)} of the traffic, more than its pin "
        "allows. The weight cannot be lowered until more stable pods are available."
    )


def refuse_switch(
    observed: Observed, record: RolloutPinStatus, service: str, pod_hash: str
) -> str | None:
    """For Argo pointing a Service at a version. It skips its own pause for a recent one."""
    rollout = observed.rollout
    status, strategy = rollout.status, rollout.blue_green
    if strategy is None or not guards_service(observed, service) or not status.stable_rs:
        return None
    refusal = f"{rollout.title}: steppin refuses to switch Service {service} to {pod_hash}"
    serving = displaced_stable(observed, record)
    if serving and pod_hash != serving.pod_hash:  # Since 1.10 Argo does not pause for this one.
        return f"{refusal}, which Argo calls stable only because it has lost its status."
    if serving or fast_rollback_to(observed, record, pod_hash):
        return None

    version = observed.replica_set(pod_hash)
    # Otherwise the pin is the next version's, and this is a pass that began before it came.
    current = pod_hash == status.current_pod_hash
    if not (current and version and observed.is_for_template(version, record)):
        return f"{refusal}, which is not the version that the pin is about."
    if status.promote_full:
        return None
    if observed.limit <= PREVIEW:
        return f"{refusal}, which its pin has not approved."
    analysis = status.blue_green.pre_promotion_analysis_run_status
    # Only when Argo pauses first is a verdict sure to be in the status before the switch.
    analysed = strategy.pre_promotion_analysis is None or strategy.auto_promotion_enabled
    if not (analysed or (analysis and analysis.status == "Successful")):
        return f"{refusal} before its pre-promotion analysis has passed."
    return None
