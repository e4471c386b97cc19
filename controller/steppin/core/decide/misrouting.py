"""Holds Argo's account of the traffic against the objects that route it.

Argo looks at most routers only when something wakes it, and its resync is 15 minutes.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from fractions import Fraction

from steppin.core import keys
from steppin.core.argo.rollout import Canary
from steppin.core.argo.routing import stable_carries
from steppin.core.argo.traffic import percent, pods_at, route_steps, spell_percent, weight_at
from steppin.core.decide.actions import Situation, Verdict
from steppin.core.decide.observed import Observed
from steppin.core.decide.share import as_percent
from steppin.core.decide.stages.canary import redo_route
from steppin.core.decide.waiting import waited
from steppin.core.model import quoted, some_of
from steppin.core.pin.reasons import Reason, State
from steppin.core.routers.table import Selector

_MEND_SECONDS = 30
# Longer than the routers' watches lag behind the Rollout's, and a stored time drops its fraction.
_ROUTE_SECONDS = 2
_TRY_SECONDS = 3
_RESTING = (Reason.HELD, Reason.TIMED_PAUSE, Reason.ANALYSING)


@dataclass(frozen=True, slots=True)
class _Fault:
    message: str
    route: int | None = None
    """The step whose route is missing. Argo sets a route only while it is on that step."""


def follows_routers(observed: Observed) -> bool:
    """Between releases every side selects the stable version, but for ping-pong's idle one."""
    rollout, status = observed.rollout, observed.rollout.status
    swaps = rollout.canary is not None and rollout.canary.ping_pong is not None
    sides_differ = status.in_flight or status.router_weight or swaps or observed.leftovers
    return observed.pinned and not rollout.suspended and bool(sides_differ)


def judge_routing(at: Situation, verdict: Verdict) -> Verdict:
    """No verdict is Ready while the traffic is not where Argo says."""
    observed = at.observed
    if verdict.action or not follows_routers(observed):
        return verdict
    in_place = verdict.at_pin and verdict.reason is Reason.WAITING_FOR_PODS
    resting = in_place or verdict.reason in _RESTING or verdict.reason.state is State.READY
    if resting and (message := next(_beyond_argo(observed), None)):
        return Verdict(Reason.MISROUTED, message)
    if not resting:
        # On its way, Argo writes the router a moment before its account. A wake does no harm.
        erased = any(keys.POD_HASH_LABEL not in labels for _, labels in _in_use(observed))
        return replace(verdict, overwritten=erased or any(_wrong_weights(observed)))
    fault = next(_faults(observed), None)
    if fault is not None:
        # On its way a release would lose ground at each sync, and might never finish.
        return _have_it_mended(at, fault, may_go_back=verdict.at_pin)
    if unread := observed.routing.unread:
        remark = f"steppin cannot read {some_of(unread)}, so this is by Argo's account."
        return replace(verdict, message=f"{verdict.message} {remark}", unverified=True)
    return verdict


def _have_it_mended(at: Situation, fault: _Fault, *, may_go_back: bool) -> Verdict:
    canary, stable, weight = at.observed.rollout.canary, at.observed.stable, at.status.router_weight
    message, can_act = fault.message, True
    if canary and canary.has_router and stable:
        can_act = stable_carries(canary, at.observed.rollout.spec.replicas, stable, weight)
        message += "" if can_act else f" Argo writes no router while {stable.name} lacks pods."
    waiting, seconds = waited(at, message)
    left = _MEND_SECONDS - seconds if seconds < _MEND_SECONDS else None
    reason = Reason.WAITING_FOR_PODS if left and can_act else Reason.MISROUTED
    if fault.route is None or canary is None:
        return Verdict(reason, message, recheck_in=left, overwritten=can_act, waiting=waiting)
    too_few = canary.dynamic_stable_scale and weight_at(canary, fault.route) < weight
    if may_go_back and can_act and not too_few:
        # Only for a few seconds of each round, in case the route never appears.
        left = (_ROUTE_SECONDS - seconds) % _MEND_SECONDS
        if not left or left > _MEND_SECONDS - _TRY_SECONDS:
            return redo_route(at, canary, fault.route, fault.route)
    return Verdict(reason, message, recheck_in=left, waiting=waiting)


def _beyond_argo(observed: Observed) -> Iterator[str]:
    """What no pass of Argo's would mend."""
    rollout, status, canary = observed.rollout, observed.rollout.status, observed.rollout.canary
    for selector, labels in _in_use(observed):
        if key := _label_that_no_pod_has(observed, labels):
            yield (
                f"{selector} selects no pods: it asks for {key}={quoted(labels[key])}, which its "
                "version does not have. Take that label out of the selector."
            )
        swaps = canary and canary.ping_pong and selector.address.name == rollout.services[-1].stable
        if swaps and selector.is_stable and keys.POD_HASH_LABEL not in labels:
            yield (
                f"{selector} selects every version, and Argo never writes the stable one of ping "
                f"and pong. Put {keys.POD_HASH_LABEL}: {status.stable_rs} back into its selector."
            )
    if canary is None or canary.has_router or not status.in_flight:
        return
    if observed.workload and observed.workload.replicas and rollout.spec.workload_ref:
        reference = rollout.spec.workload_ref
        yield (
            f"{reference.kind} {reference.name} runs {observed.workload.replicas} pods of the new "
            "version by itself, and no pin holds those. Set its replicas to 0 in Git."
        )
    if canary.lacks_its_router and weight_at(canary, rollout.reached_index):
        yield (
            "trafficRouting names no router that this cluster's Argo Rollouts knows, so nothing "
            "has the weight. Correct its key in Git: a plugin belongs under `plugins`."
        )


def _faults(observed: Observed) -> Iterator[_Fault]:
    status, canary = observed.rollout.status, observed.rollout.canary
    yield from map(_Fault, _wrong_weights(observed))
    stable = status.blue_green.active_selector if canary is None else status.stable_rs
    for selector, labels in _in_use(observed):
        selected = labels.get(keys.POD_HASH_LABEL)
        due = stable if selector.is_stable else status.current_pod_hash
        if due and selected != due:
            yield _Fault(
                f"{selector} selects {selected or 'every version'}, where its "
                f"{keys.POD_HASH_LABEL} should be {due}."
            )
    if canary:
        yield from _missing_routes(observed, canary)


def _wrong_weights(observed: Observed) -> Iterator[str]:
    canary, due = observed.rollout.canary, observed.rollout.status.router_weight
    for each in observed.routing.weights() if canary else ():
        assert canary is not None
        meant = Fraction(due, canary.max_weight)
        if each.share > meant or (each.share < meant and each.raw != due):
            share = spell_percent(as_percent(each.share))
            ignored = each.raw == due and canary.max_weight != 100
            yield (
                f"{each.address} gives the canary {share}, where Argo set {percent(canary, due)}."
                + (" This router ignores maxTrafficWeight: take that out." if ignored else "")
            )


def _in_use(observed: Observed) -> Iterator[tuple[Selector, dict[str, str]]]:
    """The selectors that traffic goes to."""
    status, canary = observed.rollout.status, observed.rollout.canary
    if not observed.rollout.spec.replicas:
        return  # Argo points no Service at a version that has no pods.
    for selector, labels in observed.routing.selectors():
        idle = canary is not None and status.router_weight == canary.max_weight
        if not idle if selector.is_stable else status.router_weight:
            yield selector, labels


def _label_that_no_pod_has(observed: Observed, selector: dict[str, str]) -> str | None:
    """Only a label that some template has counts. Others may be put on the pods themselves."""
    version = observed.replica_set(selector.get(keys.POD_HASH_LABEL))
    if version is None or not version.template.metadata:
        return None
    known = {key for each in observed.replica_sets for key, _ in each.template.metadata}
    judged, has = known - observed.rollout.role_keys, dict(version.template.metadata)
    asked = ((("labels", key), value) for key, value in selector.items())
    return next((k[1] for k, value in asked if k in judged and has.get(k) != value), None)


def _missing_routes(observed: Observed, canary: Canary) -> Iterator[_Fault]:
    rollout, new = observed.rollout, observed.new
    # Argo itself takes the routes away from a canary with no pods, and at the end.
    if not (rollout.status.in_flight and new and new.available):
        return
    reached = [index for index in route_steps(canary) if index <= rollout.reached_index]
    last = {canary.steps[index].kind: canary.steps[index] for index in reached}
    for name, index in {canary.steps[index].subject: index for index in reached}.items():
        step, since = canary.steps[index], range(index, rollout.reached_index + 1)
        # Going back would never end if the steps themselves leave the canary with no pods.
        lasts = all(pods_at(canary, rollout.spec.replicas, each).new for each in since)
        if step.matches and lasts and observed.routing.lacks_route(step, last[step.kind]):
            yield _Fault(f"The route {quoted(name)} of step {index} is missing.", index)
