"""How each router divides the traffic between its backends, by its own object.

A backend is a Service, or one of Istio's subsets. An address is a kind and a name.
"""

import json
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction

from tests.support.judge.arithmetic import max_weight
from tests.support.manifests import POD_HASH

_GATEWAY_API = "argoproj-labs/gatewayAPI"


@dataclass(frozen=True)
class Router:
    address: tuple | None
    routes: Callable
    """From its object to each route's backends and their weights."""
    stable: str
    canary: str | None = None
    rule: str | None = None
    """The DestinationRule, if the backends are subsets."""

    def shares(self, obj):
        """Those of the route that gives the canary most. With no route, the stable side has all."""
        found = [_shares(each) for each in self.routes(obj)] if obj else []
        ours = (each for each in found if each.keys() & {self.stable, self.canary})
        return max(ours, key=lambda each: each[self.canary], default=Counter({self.stable: 1}))

    def selector(self, backend):
        return ("DestinationRule", self.rule) if self.rule else ("Service", backend)

    def sides(self, rollout):
        """The stable backend and the canary's. Ping and pong change places at each release."""
        swapped = rollout.get("status", {}).get("canary", {}).get("stablePingPong") == "ping"
        return (self.canary, self.stable) if swapped else (self.stable, self.canary)

    def meant(self, rollout):
        """The shares that Argo says it has set."""
        weights = rollout.get("status", {}).get("canary", {}).get("weights", {})
        weight = weights.get("canary", {}).get("weight", 0)
        share = Fraction(weight, max_weight(rollout["spec"]["strategy"]))
        return +Counter(dict(zip(self.sides(rollout), (1 - share, share), strict=True)))


def version_in(holder, backend):
    """None if the backend selects every version."""
    spec = holder["spec"] if holder else {}
    subsets = {each["name"]: each.get("labels", {}) for each in spec.get("subsets", ())}
    return subsets.get(backend, spec.get("selector", {})).get(POD_HASH)


def router_of(strategy):
    """None if the traffic follows the pods."""
    if "blueGreen" in strategy:
        return Router(None, list, strategy["blueGreen"]["activeService"])
    canary = strategy["canary"]
    routing = canary.get("trafficRouting", {})
    routers = {**routing, **routing.get("plugins", {})}
    names = routers.keys() - {"maxTrafficWeight", "managedRoutes", "plugins"}
    if not names:
        return None
    assert len(names) == 1, f"the judge reads one router, not {names}"
    (name,) = names
    assert name in _ROUTERS, f"the judge cannot read {name}"
    sides = canary.get("stableService"), canary.get("canaryService")
    if pair := canary.get("pingPong"):
        sides = pair["pongService"], pair["pingService"]
    managed = {each["name"] for each in routing.get("managedRoutes", ())}
    return _ROUTERS[name](routers[name], sides, managed)


def _shares(route):
    weights = Counter()
    for backend, weight in route:
        weights[backend] += weight
    return Counter({key: Fraction(each, weights.total()) for key, each in (+weights).items()})


def _nginx(settings, sides, _managed):
    key = f"{settings.get('annotationPrefix', 'nginx.ingress.kubernetes.io')}/canary"

    def routes(ingress):
        notes = ingress["metadata"].get("annotations", {})
        weight = int(notes.get(f"{key}-weight", 0)) if notes.get(key) == "true" else 0
        rest = int(notes.get(f"{key}-weight-total", 100)) - weight
        return [zip(sides, (rest, weight), strict=True)]

    return Router(("Ingress", f"web-{settings['stableIngress']}-canary"), routes, *sides)


def _alb(settings, sides, _managed):
    key = f"alb.ingress.kubernetes.io/actions.{settings.get('rootService', sides[0])}"

    def routes(ingress):
        # Its keys may have any case, and the names of Services have none.
        action = json.loads(ingress["metadata"].get("annotations", {}).get(key, "{}").lower())
        groups = action.get("forwardconfig", {}).get("targetgroups", ())
        return [[(each["servicename"], each.get("weight", 1)) for each in groups]]

    return Router(("Ingress", settings["ingress"]), routes, *sides)


def _istio(settings, sides, managed):
    rule = settings.get("destinationRule", {})

    def backend(destination):
        return destination.get("subset") if rule else destination["host"].partition(".")[0]

    def routes(service):
        # Header and mirror routes are steps of their own, and have no share.
        weighed = (each for each in service["spec"]["http"] if each.get("name") not in managed)
        for targets in (each.get("route", ()) for each in weighed):
            lone = len(targets) == 1  # Istio gives it everything, whatever its weight.
            yield [
                (backend(each["destination"]), lone or each.get("weight", 0)) for each in targets
            ]

    if rule:
        sides = rule["stableSubsetName"], rule["canarySubsetName"]
    address = "VirtualService", settings["virtualService"]["name"]
    return Router(address, routes, *sides, rule.get("name"))


def _traefik(settings, sides, _managed):
    def routes(service):
        return [_named(service["spec"]["weighted"]["services"])]

    return Router(("TraefikService", settings["weightedTraefikServiceName"]), routes, *sides)


def _gateway_api(settings, sides, _managed):
    def routes(route):
        found = (_named(rule.get("backendRefs", ())) for rule in route["spec"]["rules"])
        # A header route has the canary alone.
        return [each for each in found if sides[0] in dict(each)]

    name = settings.get("httpRoute") or settings["httpRoutes"][0]["name"]
    return Router(("HTTPRoute", name), routes, *sides)


def _named(backends):
    return [(each["name"], each.get("weight", 1)) for each in backends]


_ROUTERS = {
    "nginx": _nginx,
    "alb": _alb,
    "istio": _istio,
    "traefik": _traefik,
    _GATEWAY_API: _gateway_api,
}
