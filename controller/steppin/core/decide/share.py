"""The share of the traffic that the present version really gets."""

from decimal import Decimal
from fractions import Fraction

from steppin.core import keys
from steppin.core.argo.traffic import SHARE_PLACES
from steppin.core.decide.observed import Observed


def real_share(observed: Observed) -> Decimal | None:
    """By the routers' own objects, by Argo's account where those are unread, or by the pods."""
    rollout, status = observed.rollout, observed.rollout.status
    if not status.stable_rs:
        return None
    if rollout.blue_green:
        active = status.blue_green.active_selector or status.stable_rs
        return as_percent(_part_behind(observed, _selected(observed, True, active)))
    if not (rollout.canary and rollout.canary.has_router):
        return round(as_percent(_part_behind(observed, "")), 1)
    account = Fraction(status.router_weight, rollout.canary.max_weight)
    weight = max((each.share for each in observed.routing.weights()), default=account)
    stable = _part_behind(observed, _selected(observed, True, status.stable_rs))
    canary = _part_behind(observed, behind_the_canary(observed))
    return as_percent(weight * canary + (1 - weight) * stable)


def behind_the_canary(observed: Observed) -> str:
    """The hash of the version that the canary's weight goes to, which may be an earlier one."""
    status = observed.rollout.status
    weights = status.canary.weights
    account = (weights and weights.canary.pod_template_hash) or status.current_pod_hash
    return _selected(observed, False, account)


def as_percent(share: Fraction) -> Decimal:
    return round(Decimal(share.numerator) * 100 / share.denominator, SHARE_PLACES)


def _selected(observed: Observed, is_stable: bool, account: str) -> str:
    found = (labels for each, labels in observed.routing.selectors() if each.is_stable == is_stable)
    return next((labels.get(keys.POD_HASH_LABEL, "") for labels in found), account)


def _part_behind(observed: Observed, pod_hash: str) -> Fraction:
    """The present version's part of what a selector gets. With no hash, it selects every pod."""
    status = observed.rollout.status
    if pod_hash:
        return Fraction(pod_hash == status.current_pod_hash)
    own = observed.workload.replicas if observed.workload else 0
    pods = own + sum(each.available for each in observed.replica_sets)
    if not pods:
        return Fraction(not status.in_flight)
    return Fraction(own + (observed.new.available if observed.new else 0), pods)
