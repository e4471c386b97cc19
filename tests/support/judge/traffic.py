"""Reads from one moment's objects which versions get the traffic. A version is a pod hash."""

from collections import Counter
from dataclasses import dataclass
from fractions import Fraction

from tests.support.judge.arithmetic import max_weight
from tests.support.judge.routers import router_of, version_in
from tests.support.manifests import POD_HASH

_SIZED_FOR = "rollout.argoproj.io/desired-replicas"


@dataclass(frozen=True)
class Traffic:
    in_pods: bool
    """With no router, it is the pods that each version is asked to have. Else it is a fraction."""
    amounts: Counter


def versions(moment):
    """An experiment's ReplicaSets are not versions. Orphans are: their pods still serve."""
    return {
        each["metadata"]["labels"][POD_HASH]: each
        for each in moment.objects["ReplicaSet"].values()
        if all(owner["kind"] == "Rollout" for owner in each["metadata"].get("ownerReferences", ()))
    }


def pods(moment):
    return +Counter({key: each["spec"]["replicas"] for key, each in versions(moment).items()})


def sized_for(replica_set, default):
    """The Rollout's `replicas`, as Argo saw it when it last scaled this ReplicaSet."""
    return int(replica_set["metadata"].get("annotations", {}).get(_SIZED_FOR, default))


def has_deadline(replica_set):
    return "scale-down-deadline" in replica_set["metadata"].get("annotations", {})


def selected(moment, name):
    service = moment.objects["Service"].get(name)
    return service and service["spec"].get("selector", {}).get(POD_HASH)


def read(moment, strategy):
    router = router_of(strategy)
    if router is None:
        return Traffic(True, pods(moment))
    amounts = Counter()
    for backend, share in router.shares(at(moment, router.address)).items():
        if holder := at(moment, router.selector(backend)):
            amounts += _behind(moment, version_in(holder, backend), share)
    return Traffic(False, amounts)


def at(moment, address):
    return address and moment.objects[address[0]].get(address[1])


def _behind(moment, version, share):
    if version:
        return Counter({version: share})
    every = pods(moment)
    return Counter({key: share * Fraction(count, every.total()) for key, count in every.items()})


def as_argo_says(rollout):
    """Only to tell what Argo meant. It is no evidence of where the traffic is."""
    strategy, status = rollout["spec"]["strategy"], rollout.get("status", {})
    if "blueGreen" in strategy:
        return Counter({status.get("blueGreen", {}).get("activeSelector"): 1})
    canary = status.get("canary", {}).get("weights", {}).get("canary", {})
    share = Fraction(canary.get("weight", 0), max_weight(strategy))
    rest = Counter({status.get("stableRS"): 1 - share})
    return rest + Counter({canary.get("podTemplateHash"): share})
