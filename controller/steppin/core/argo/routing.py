"""Which weight Argo gives a router, and when it gives none."""

from steppin.core.argo.replicaset import ReplicaSet
from steppin.core.argo.rollout import Canary
from steppin.core.argo.traffic import fall_back, pods_at, weight_at


def has_enough(canary: Canary, version: ReplicaSet, count: int) -> bool:
    """Whether Argo counts a version as having these pods."""
    threshold = canary.replica_progress_threshold
    if threshold is None or threshold.value < 0:
        return version.runs(count)
    if threshold.type == "Percent":
        return version.available * 100 >= threshold.value * count
    return version.available >= threshold.value


def stable_carries(canary: Canary, replicas: int, stable: ReplicaSet, weight: int) -> bool:
    """Whether the stable pods can take all but `weight`. If not, Argo leaves the router alone."""
    needed = stable_pods_needed(canary, replicas, weight)
    return stable.available >= needed or has_enough(canary, stable, needed)


def stable_pods_needed(canary: Canary, replicas: int, weight: int) -> int:
    return (canary.max_weight - weight) * replicas // canary.max_weight


def weight_asked(canary: Canary, replicas: int, index: int, new: ReplicaSet | None) -> int:
    """While the step's pods are not there, Argo goes by the step before."""
    if new is None or not new.available:
        return 0
    has_its_pods = has_enough(canary, new, pods_at(canary, replicas, index).new)
    return weight_at(canary, index) if has_its_pods else fall_back(canary, index)
