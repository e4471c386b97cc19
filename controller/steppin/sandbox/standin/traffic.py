"""A canary's traffic: which pods its Services select, and the weight between them."""

from steppin.sandbox.standin import pod_counts, routers
from steppin.sandbox.standin.draft import Draft
from steppin.sandbox.standin.objects import dig
from steppin.sandbox.standin.rollout import ReplicaSet


def steer(draft: Draft) -> bool:
    """False if the pass must end here, to wait for pods."""
    rollout, stable = draft.rollout, draft.stable
    canary_service, stable_service = map(rollout.strategy.get, ("canaryService", "stableService"))
    draining = _draining_hash(draft)
    if rollout.ping_pong and not (rollout.finished and stable):
        draft.select(rollout.sides()[1], draft.new.hash)  # Pods or no pods.
    _select_when_available(draft, stable_service, stable)
    if draft.aborted and not rollout.routing:
        _select_when_available(draft, canary_service, stable)
    elif not draining and (not draft.aborted or _recorded_weight(draft)):
        # Under an abort Argo makes this detour on every pass. With no weight it moves no traffic.
        _select_when_available(draft, canary_service, draft.new)
    if not set(rollout.routing or ()) - {"maxTrafficWeight", "managedRoutes"}:
        draft.status["canary"]["weights"] = None
        return True

    weight = _retreating_weight(draft) if draining or draft.aborted else _weight(draft)
    if stable and draft.aborted and weight == 0:
        draft.select(canary_service, stable.hash)
    stable_weight = rollout.max_weight - weight
    needed = stable_weight * rollout.replicas // rollout.max_weight
    if not stable or not (
        stable.available >= needed or pod_counts.suffice(rollout, stable, needed)
    ):
        routers.drop_routes(draft)
        return True

    sides = {
        "canary": (weight, draining or draft.new.hash, canary_service),
        "stable": (stable_weight, stable.hash, stable_service),
    }
    weights = {
        side: {"weight": share, "podTemplateHash": pod_hash}
        | ({"serviceName": service} if service else {})
        for side, (share, pod_hash, service) in sides.items()
    }
    # So that a subset is not pointed at a version with no pods while it has a weight.
    weigh_first = not draft.new.available and _recorded_weight(draft)
    if weigh_first:
        routers.weigh(draft, weights)
    if _subsets_lack_pods(draft, stable, retreating=bool(draining) or draft.aborted):
        return False
    routers.label_subsets(draft, weights)
    if not weigh_first:
        routers.weigh(draft, weights)
    draft.status["canary"]["weights"] = weights
    return True


def _select_when_available(draft: Draft, service: str | None, target: ReplicaSet | None) -> None:
    if service and target and draft.selected_by(service) != target.hash:
        # A Service that Argo has yet to take over may be serving other pods.
        needed = 1 if draft.manages(service) else max(1, target.size)
        if target.available >= needed:
            draft.select(service, target.hash)


def _weight(draft: Draft) -> int:
    rollout, new = draft.rollout, draft.new
    if rollout.finished or not new.available:
        return 0
    if rollout.promote_full and rollout.dynamic_stable_scale:
        return min(
            rollout.max_weight, rollout.max_weight * new.available // (rollout.replicas or 1)
        )
    if rollout.promote_full:
        return _recorded_weight(draft)
    if not rollout.steps:
        return 0
    # Short of pods, even on a step that had them before, traffic goes back to the step before.
    has_pods = pod_counts.step_has_its_pods(draft, None)
    return rollout.weight_at(rollout.index if has_pods else rollout.index - 1)


def _retreating_weight(draft: Draft) -> int:
    """Zero at once, unless the stable side has shrunk and must first grow back."""
    rollout = draft.rollout
    if not (rollout.dynamic_stable_scale and draft.stable and rollout.replicas):
        return 0
    covered = rollout.max_weight * draft.stable.available // rollout.replicas
    return min(_recorded_weight(draft), max(0, rollout.max_weight - covered))


def _recorded_weight(draft: Draft) -> int:
    return dig(draft.rollout.status, "canary", "weights", "canary", "weight") or 0


def _draining_hash(draft: Draft) -> str | None:
    """The abandoned version that keeps traffic while a shrunken stable one grows back."""
    rollout = draft.rollout
    if rollout.finished and rollout.dynamic_stable_scale and draft.new.available < rollout.replicas:
        served: str | None = dig(rollout.status, "canary", "weights", "canary", "podTemplateHash")
        return served if served != draft.new.hash else None
    return None


def _subsets_lack_pods(draft: Draft, stable: ReplicaSet, *, retreating: bool) -> bool:
    rollout = draft.rollout
    if not dig(rollout.routing, "istio") or rollout.service_names():
        return False
    sides = [stable] if retreating else [stable, draft.new]
    return any(side.available < side.size for side in sides)
