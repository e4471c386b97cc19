"""The Services and routers that Git has beside a Rollout. None of them names a version."""

import json

from tests.support.manifests import ingress, manifest, service, virtual_service

_SIDES = "stable", "canary"


def surroundings(strategy):
    if "blueGreen" in strategy:
        return [service("active"), service("preview")]
    routing = strategy["canary"].get("trafficRouting")
    if routing is None:
        return []
    if "alb" in routing:
        return [*map(service, ("ping", "pong", "root")), _alb_ingress()]
    if "destinationRule" in routing.get("istio", ()):
        return _subsets()
    if "nginx" in routing:
        router = ingress(routing["nginx"]["stableIngress"], "stable")
    else:
        router = _traefik_service() if "traefik" in routing else virtual_service()
    return [*map(service, _SIDES), router]


def _traefik_service():
    """With no weights, Traefik gives each side half."""
    sides = [{"name": side, "port": 80} for side in _SIDES]
    spec = {"weighted": {"services": sides}}
    return manifest("traefik.io/v1alpha1", "TraefikService", "web", spec)


def _alb_ingress():
    group = {"serviceName": "ping", "servicePort": "80", "weight": 100}
    action = json.dumps({"type": "forward", "forwardConfig": {"targetGroups": [group]}})
    metadata = {"name": "web", "annotations": {"alb.ingress.kubernetes.io/actions.root": action}}
    return ingress("web", "root") | {"metadata": metadata}


def _subsets():
    routes = virtual_service()
    for target in routes["spec"]["http"][0]["route"]:
        target["destination"] = {"host": "web", "subset": target["destination"]["host"]}
    spec = {"host": "web", "subsets": [{"name": side, "labels": {"app": "web"}} for side in _SIDES]}
    return [routes, manifest(routes["apiVersion"], "DestinationRule", "web", spec)]
