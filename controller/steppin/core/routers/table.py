"""For each router: the objects that have its weights, and those that select each version."""

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from steppin.core.argo.rollout import Rollout
from steppin.core.model import Json
from steppin.core.routers import kinds
from steppin.core.routers.kinds import CANARY, REST, Kind, Labels

GATEWAY_PLUGIN = "argoproj-labs/gatewayAPI"
_MAX_NAME = 253


class Address(NamedTuple):
    kind: Kind
    namespace: str
    name: str
    """Empty for every object of the kind in that namespace."""

    def __str__(self) -> str:
        return f"{self.kind.name} {self.name}".rstrip()


@dataclass(frozen=True, slots=True)
class Split:
    """Where Argo writes a weight."""

    address: Address
    stable: str
    canary: str
    named: tuple[str, ...] = ()
    """The tag of each route that Argo weighs, whatever backends it has."""
    among: tuple[str, ...] | None = None
    """It also weighs the routes with both backends and one of these tags. None is for any tag."""
    labels: Labels = ()
    """With no name, the labels by which the objects are found."""
    may_be_elsewhere: bool = False
    """The address is a guess, so finding no route there says nothing."""


@dataclass(frozen=True, slots=True)
class Selector:
    """Where Argo writes the hash of a version."""

    address: Address
    is_stable: bool
    subset: str = ""

    def __str__(self) -> str:
        return f"subset {self.subset} of {self.address}" if self.subset else str(self.address)


@dataclass(frozen=True, slots=True)
class StepRoutes:
    """Where Argo puts the routes that these kinds of step set."""

    address: Address
    steps: tuple[str, ...] = ("setHeaderRoute",)
    is_the_route: bool = False
    """The object itself is the route of its name."""
    unnamed_to: str = ""
    """A route that has lost its name is known by having only this backend."""
    displaces: bool = False
    """A step may take away the routes of earlier steps, whatever their names."""


@dataclass(frozen=True, slots=True)
class Plugin:
    """A router whose objects steppin cannot name."""

    name: str


Part = Split | Selector | StepRoutes | Plugin


def _at(rollout: Rollout, kind: Kind, name: str, namespace: str | None = None) -> Address:
    return Address(kind, namespace or rollout.metadata.namespace, name)


def _one_or_many(settings: Json, one: str, many: str) -> list[Json]:
    return settings.get(many) or list(filter(None, [settings.get(one)]))


def _canary_of(name: object) -> str:
    return f"{name}"[: _MAX_NAME - len("-canary")] + "-canary"


def _nginx(rollout: Rollout, settings: Json) -> Iterator[Part]:
    for name in _one_or_many(settings, "stableIngress", "stableIngresses"):
        made = _canary_of(f"{rollout.metadata.name}-{name}")
        yield Split(_at(rollout, kinds.INGRESS, made), REST, CANARY)


def _alb(rollout: Rollout, settings: Json) -> Iterator[Part]:
    stable, canary = rollout.services[-1]  # It alone prefers ping and pong.
    action = settings.get("rootService") or rollout.services[0].stable
    for name in _one_or_many(settings, "ingress", "ingresses"):
        address = _at(rollout, kinds.INGRESS, str(name))
        yield from (Split(address, stable, canary, (action,), ()), StepRoutes(address))


def _istio(rollout: Rollout, settings: Json) -> Iterator[Part]:
    backends: tuple[str, ...] = rollout.services[0]
    if rule := settings.get("destinationRule"):
        subsets = rule["stableSubsetName"], rule["canarySubsetName"]
        backends = subsets
        for subset in subsets:
            address = _at(rollout, kinds.DESTINATION_RULE, rule["name"])
            yield Selector(address, subset == subsets[0], subset)
    for each in _one_or_many(settings, "virtualService", "virtualServices"):
        name, namespace, *_ = f"{each['name']}.".split(".")
        address = _at(rollout, kinds.VIRTUAL_SERVICE, name, namespace)
        tags = {"http": each.get("routes") or []}
        for protocol in ("tls", "tcp"):
            routes = each.get(f"{protocol}Routes") or ()
            tags[protocol] = [kinds.match_tag(protocol, [route]) for route in routes]
        named = tuple(tag for given in tags.values() for tag in given)
        among = tuple(kinds.any_of(protocol) for protocol, given in tags.items() if not given)
        yield Split(address, backends[0], backends[1], named, among)
        yield StepRoutes(address, ("setHeaderRoute", "setMirrorRoute"))


def _traefik(rollout: Rollout, settings: Json) -> Iterator[Part]:
    address = _at(rollout, kinds.TRAEFIK_SERVICE, settings["weightedTraefikServiceName"])
    yield Split(address, *rollout.services[0])


def _smi(rollout: Rollout, settings: Json) -> Iterator[Part]:
    name = settings.get("trafficSplitName") or rollout.metadata.name
    yield Split(_at(rollout, kinds.TRAFFIC_SPLIT, name), *rollout.services[0])


def _ambassador(rollout: Rollout, settings: Json) -> Iterator[Part]:
    for name in settings["mappings"]:
        yield Split(_at(rollout, kinds.MAPPING, _canary_of(name)), REST, CANARY)


def _apisix(rollout: Rollout, settings: Json) -> Iterator[Part]:
    route = settings["route"]
    rules = tuple(route.get("rules") or [route["name"]])
    yield Split(_at(rollout, kinds.APISIX_ROUTE, route["name"]), *rollout.services[0], rules, ())
    for step in rollout.steps:
        if step.kind == "setHeaderRoute":
            yield StepRoutes(_at(rollout, kinds.APISIX_ROUTE, step.subject), is_the_route=True)


def _app_mesh(rollout: Rollout, settings: Json) -> Iterator[Part]:
    group = settings["virtualNodeGroup"]
    stable, canary = (group[f"{side}VirtualNodeRef"]["name"] for side in ("stable", "canary"))
    # Only the VirtualService names its router, which as a rule is in the same namespace.
    routers, names = (
        _at(rollout, kinds.VIRTUAL_ROUTER, ""),
        settings["virtualService"].get("routes"),
    )
    yield Split(routers, stable, canary, among=tuple(names or ()) or None, may_be_elsewhere=True)
    for node in (stable, canary):
        yield Selector(_at(rollout, kinds.VIRTUAL_NODE, node), node == stable)


def _gateway_api(rollout: Rollout, settings: Json) -> Iterator[Part]:
    namespace = settings.get("namespace")
    for word, kind in kinds.GATEWAY_ROUTES.items():
        first = [{"name": settings[word], "useHeaderRoutes": True}] if settings.get(word) else []
        for route in (*first, *settings.get(f"{word}s", ())):
            address = _at(rollout, kind, str(route["name"]), namespace)
            yield Split(address, *rollout.services[0])
            if route.get("useHeaderRoutes") and word in ("httpRoute", "grpcRoute"):
                yield StepRoutes(address, unnamed_to=rollout.services[0].canary, displaces=True)
        selector = settings.get(f"{word}Selector")
        if selector and selector.get("matchExpressions"):
            yield Plugin(GATEWAY_PLUGIN)
        elif selector is not None:
            labels = tuple(selector.get("matchLabels", {}).items())
            yield Split(_at(rollout, kind, "", namespace), *rollout.services[0], labels=labels)


ROUTERS: dict[str, Callable[[Rollout, Json], Iterator[Part]]] = {
    "nginx": _nginx,
    "alb": _alb,
    "istio": _istio,
    "traefik": _traefik,
    "smi": _smi,
    "ambassador": _ambassador,
    "apisix": _apisix,
    "appMesh": _app_mesh,
    GATEWAY_PLUGIN: _gateway_api,
}
"""By key in `trafficRouting`, or in its `plugins`."""


def parts_of(rollout: Rollout) -> list[Part]:
    """All that a Rollout's traffic passes through."""
    parts: list[Part] = [
        Selector(_at(rollout, kinds.SERVICE, name), name == pair.stable)
        for pair in rollout.services
        for name in filter(None, pair)
    ]
    routing = rollout.canary and rollout.canary.traffic_routing
    for name, settings in json.loads(routing.routers).items() if routing else ():
        try:
            parts += list(ROUTERS[name](rollout, settings))
        except (LookupError, TypeError, AttributeError):
            # It is not in the table, or is a plugin, whose settings no schema has checked.
            parts.append(Plugin(name))
    return parts


def needs_every_pod(rollout: Rollout) -> bool:
    """With Istio's subsets and no Services, Argo 1.9 and later end each pass until all are up."""
    selectors = [each for each in parts_of(rollout) if isinstance(each, Selector)]
    return bool(selectors) and all(each.subset for each in selectors)
