"""Judges a release whose traffic cannot follow its pin, because a version is short of pods."""

from dataclasses import replace

from steppin.core.argo.rollout import Canary
from steppin.core.argo.routing import stable_carries, stable_pods_needed, weight_asked
from steppin.core.argo.traffic import percent, weight_at
from steppin.core.decide.actions import OLD_PODS_SECONDS, Situation, Verdict, countdown
from steppin.core.decide.observed import Observed
from steppin.core.decide.share import behind_the_canary
from steppin.core.pin.limit import FROZEN
from steppin.core.pin.reasons import Reason
from steppin.core.routers.table import needs_every_pod


def short_of_stable_pods(at: Situation, canary: Canary, weight: int) -> Verdict | None:
    """If the router is to have this weight, and Argo will not give it that."""
    observed, present = at.observed, at.status.router_weight
    stable, replicas = observed.stable, observed.rollout.spec.replicas
    if not canary.has_router or stable is None or present == weight:
        return None
    if stable_carries(canary, replicas, stable, weight):
        return None
    since, left = countdown(at.record.old_pods_unavailable_since, OLD_PODS_SECONDS, at.now)
    # Too much traffic cannot wait, unless Argo is already bringing a shrunken stable side back.
    if present > weight and not canary.dynamic_stable_scale:
        left = None
    needed = stable_pods_needed(canary, replicas, weight)
    message = (
        f"The router stays at {percent(canary, present)}: for {percent(canary, weight)} the stable "
        f"version needs {needed} available pods, and "
        f"{stable.name} has fewer. It goes on when they are back."
    )
    reason = Reason.WAITING_FOR_PODS if left else Reason.STABLE_PODS_UNAVAILABLE
    return Verdict(reason, message, recheck_in=left, old_pods_unavailable_since=since)


def waiting_for_every_pod(at: Situation, canary: Canary) -> Verdict | None:
    """If the router has yet to move, and one missing pod is why."""
    observed = at.observed
    versions = observed.stable, observed.new
    short = [each for each in versions if each and each.available < each.wanted]
    if not (short and needs_every_pod(observed.rollout)):
        return None
    message = (
        f"The router stays at {percent(canary, at.status.router_weight)}: with subsets Argo needs "
        f"every pod, and {short[0].name} lacks one. It goes on when they are back."
    )
    if short[0] is observed.stable:
        return Verdict(Reason.STABLE_PODS_UNAVAILABLE, message)
    return Verdict(Reason.WAITING_FOR_PODS, message)


def traffic_left_behind(at: Situation) -> Verdict | None:
    """After a revert or an abort: if the bad version keeps traffic for want of stable pods."""
    observed = at.observed
    canary, bad = observed.rollout.canary, observed.replica_set(behind_the_canary(observed))
    if canary is None or bad is None or bad is observed.stable:
        return None
    shortage = short_of_stable_pods(at, canary, 0)
    if shortage is None:
        return None
    return replace(shortage, message=f"{bad.name} still has traffic. {shortage.message}")


def weight_due_on_takeover(observed: Observed) -> int | None:
    """The weight that Argo wants, while the router still has a higher one from the last release.

    None unless that is more than the pin allows this version.
    """
    rollout, limit = observed.rollout, observed.limit
    canary, status = rollout.canary, rollout.status
    weights = status.canary.weights
    if not (canary and weights and status.in_flight) or status.abort or status.promote_full:
        return None
    if (
        status.kept_down
        or limit.finishes
        or weights.canary.pod_template_hash == status.current_pod_hash
    ):
        return None
    last = rollout.reached_index if limit == FROZEN else max(limit.step, 0)
    if weights.canary.weight <= max(weight_at(canary, index) for index in range(last + 1)):
        return None
    return weight_asked(canary, rollout.spec.replicas, status.current_step_index, observed.new)
