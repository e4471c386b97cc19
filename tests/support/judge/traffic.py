"""Reads from one moment's objects which versions get the traffic. A version is a pod hash."""

from collections import Counter
from dataclasses import dataclass
from fractions import Fraction

from tests.support.judge.arithmetic import max_weight
from tests.support.manifests import POD_HASH

_NGINX = "nginx.ingress.kubernetes.io/canary"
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
    if "blueGreen" in strategy:
        return Traffic(False, _behind(moment, strategy["blueGreen"]["activeService"], 1))
    canary = strategy["canary"]
    routing = canary.get("trafficRouting", {})
    if not routing.keys() - {"maxTrafficWeight", "managedRoutes"}:
        return Traffic(True, pods(moment))
    if "nginx" in routing:
        weight = _nginx_weight(moment)
    elif "istio" in routing and "canaryService" in canary:
        weight = _istio_weight(moment, canary)
    else:
        return Traffic(False, _as_argo_reports(moment, strategy))
    to_canary = _behind(moment, canary.get("canaryService"), weight)
    return Traffic(False, to_canary + _behind(moment, canary.get("stableService"), 1 - weight))


def _behind(moment, service, share):
    if service not in moment.objects["Service"]:
        return Counter()
    if version := selected(moment, service):
        return Counter({version: Fraction(share)})
    every = pods(moment)
    return Counter({key: share * Fraction(count, every.total()) for key, count in every.items()})


def _nginx_weight(moment):
    notes = (each["metadata"].get("annotations", {}) for each in moment.objects["Ingress"].values())
    weights = (
        Fraction(int(each.get(f"{_NGINX}-weight", 0)), int(each.get(f"{_NGINX}-weight-total", 100)))
        for each in notes
        if each.get(_NGINX) == "true"
    )
    return max(weights, default=0)


def _istio_weight(moment, canary):
    """Header and mirror routes are steps of their own, and have no share."""
    managed = {each["name"] for each in canary["trafficRouting"].get("managedRoutes", ())}
    weights = [0]
    for each in moment.objects["VirtualService"].values():
        for route in each["spec"].get("http", ()):
            hosts = Counter()
            for target in route.get("route", ()):
                # Istio gives everything to a lone destination, whatever its weight.
                weight = target.get("weight", 0) if len(route["route"]) > 1 else 1
                hosts[target["destination"]["host"].partition(".")[0]] += weight
            if route.get("name") not in managed and hosts.total():
                weights.append(Fraction(hosts[canary["canaryService"]], hosts.total()))
    return max(weights)


def _as_argo_reports(moment, strategy):
    """For a router whose objects are not recorded."""
    weights = (moment.rollout or {}).get("status", {}).get("canary", {}).get("weights", {})
    amounts = Counter()
    for side in (weights.get("canary", {}), weights.get("stable", {})):
        if side.get("podTemplateHash"):
            amounts[side["podTemplateHash"]] += Fraction(side["weight"], max_weight(strategy))
    return +amounts
