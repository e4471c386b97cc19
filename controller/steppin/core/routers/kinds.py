"""Reads each kind of object that routes traffic into one shape: weighted routes, and selectors."""

import json
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from fractions import Fraction
from sys import intern
from typing import Any

from steppin.core import keys
from steppin.core.argo.quantity import amount
from steppin.core.model import Json

Labels = tuple[tuple[str, str], ...]
CANARY, REST = "(canary)", "(rest)"
"""The backends of an object that Argo makes for the canary alone, and that names no other."""


@dataclass(frozen=True, slots=True)
class Route:
    weights: tuple[tuple[str, int | Fraction], ...]
    """By backend: a Service, a subset or a virtual node."""
    tags: tuple[str, ...] = ()
    """What a Rollout can choose it by: its name, or its protocol, or its `match_tag`."""

    def has(self, backend: str) -> bool:
        return any(name == backend for name, _ in self.weights)

    def weight_of(self, backend: str) -> int | Fraction:
        return sum(weight for name, weight in self.weights if name == backend)

    @property
    def total(self) -> int | Fraction:
        return sum(weight for _, weight in self.weights)

    def share_of(self, backend: str) -> Fraction:
        """A lone backend needs no weight."""
        if len(self.weights) == 1 and not self.total:
            return Fraction(self.has(backend))
        return Fraction(self.weight_of(backend), self.total or 1)


@dataclass(frozen=True, slots=True)
class RouterObject:
    routes: tuple[Route, ...] = ()
    selectors: tuple[tuple[str, Labels], ...] = ()
    """By subset. A Service or a virtual node has one, with no name."""
    labels: Labels = ()


@dataclass(frozen=True, eq=False)
class Kind:
    name: str
    plural: str
    api_versions: tuple[str, ...]
    """Argo's flags choose among these. The first that has the object counts."""
    read: Callable[[Json], RouterObject | None] = field(repr=False)
    """None for an object that routes no release, so that it takes no memory."""
    may_be_remote: bool = False
    """Argo can keep it in another cluster, so one that is absent here says nothing."""


def _list(obj: Any, *path: str) -> list[Json]:
    for key in path:
        obj = (obj or {}).get(key)
    return obj or []


def _labels(given: Json | None) -> Labels:
    return tuple((intern(key), value) for key, value in (given or {}).items())


def _routed(routes: Iterable[Route], labels: Json | None = None) -> RouterObject | None:
    found = tuple(routes)
    return RouterObject(found, labels=_labels(labels)) if found else None


def _selecting(selector: Json | None) -> RouterObject | None:
    names_a_version = keys.POD_HASH_LABEL in (selector or ())
    return RouterObject(selectors=(("", _labels(selector)),)) if names_a_version else None


def _subsets(rule: Json) -> RouterObject:
    subsets = _list(rule, "spec", "subsets")
    return RouterObject(selectors=tuple((e["name"], _labels(e.get("labels"))) for e in subsets))


def _weighed(backends: list[Json], name: str, default: int, tag: str | None = None) -> Route:
    weights = tuple((each.get(name, ""), each.get("weight", default)) for each in backends)
    return Route(weights, (tag,) if tag else ())


def _canary_only(weight: int, total: int = 100) -> Route:
    return Route(((CANARY, weight), (REST, total - weight)))


def _ingress_routes(ingress: Json) -> Iterator[Route]:
    """nginx and the AWS controller keep weights in annotations, under a prefix that can be set."""
    annotations = ingress["metadata"].get("annotations") or {}
    paths = (p for rule in _list(ingress, "spec", "rules") for p in _list(rule, "http", "paths"))
    # An action that no path names gets no traffic. A sync takes the path, and leaves the action.
    actions = {f"actions.{each['backend'].get('service', {}).get('name')}" for each in paths}
    for key, value in annotations.items():
        prefix, _, name = key.rpartition("/")
        if name == "canary-weight" and annotations.get(f"{prefix}/canary") == "true":
            yield _canary_only(int(value), int(annotations.get(f"{key}-total", 100)))
        elif name in actions and "targetgroups" in value.lower():
            action = json.loads(value, object_hook=lambda o: {k.lower(): v for k, v in o.items()})
            groups = _list(action, "forwardconfig", "targetgroups")
            yield _weighed(groups, "servicename", 1, name.removeprefix("actions."))


def _virtual_service_routes(service: Json) -> Iterator[Route]:
    for protocol in ("http", "tls", "tcp"):
        for route in _list(service, "spec", protocol):
            matches = _list(route, "match")
            name = route.get("name") if protocol == "http" else match_tag(protocol, matches)
            weights = (
                (_destination(each["destination"]), each.get("weight", 0))
                for each in _list(route, "route")
            )
            yield Route(tuple(weights), (any_of(protocol), *filter(None, [name])))


def any_of(protocol: str) -> str:
    """The tag of all of Istio's routes for a protocol."""
    return intern(f"({protocol})")


def match_tag(protocol: str, matches: list[Json]) -> str:
    """A TLS or TCP route has no name. Argo knows it by exactly its port and its hosts."""
    ports = {str(each.get("port") or 0) for each in matches} or {"0"}
    hosts = {host for each in matches for host in each.get("sniHosts") or ()}
    return " ".join([protocol, *sorted(ports), *sorted(hosts)])


def _destination(destination: Json) -> str:
    """A Rollout names either the subsets or the Services."""
    return f"{destination.get('host', '').partition('.')[0]}/{destination.get('subset', '')}"


def _traffic_split(split: Json) -> RouterObject | None:
    # In v1alpha1 a weight is a quantity.
    backends = _list(split, "spec", "backends")
    weights = ((each["service"], Fraction(str(amount(each.get("weight", 0))))) for each in backends)
    return _routed([Route(tuple(weights))])


def _mapping(mapping: Json) -> RouterObject | None:
    weight = mapping["spec"].get("weight")
    return None if weight is None else _routed([_canary_only(weight)])


def _virtual_router_routes(router: Json) -> Iterator[Route]:
    for route in _list(router, "spec", "routes"):
        for protocol in ("httpRoute", "http2Route", "grpcRoute", "tcpRoute"):
            if targets := _list(route, protocol, "action", "weightedTargets"):
                named = [each | each.get("virtualNodeRef", {}) for each in targets]
                yield _weighed(named, "name", 0, route.get("name"))


def _gateway_route(name: str, *versions: str) -> Kind:
    def read(route: Json) -> RouterObject | None:
        rules = _list(route, "spec", "rules")
        routes = (_weighed(_list(r, "backendRefs"), "name", 1, r.get("name")) for r in rules)
        return _routed(routes, route["metadata"].get("labels"))

    api_versions = tuple(f"gateway.networking.k8s.io/{each}" for each in versions)
    return Kind(name, f"{name.lower()}s", api_versions, read)


SERVICE = Kind(
    "Service", "services", ("v1",), lambda each: _selecting(each["spec"].get("selector"))
)
INGRESS = Kind(
    "Ingress", "ingresses", ("networking.k8s.io/v1",), lambda each: _routed(_ingress_routes(each))
)
VIRTUAL_SERVICE = Kind(
    "VirtualService",
    "virtualservices",
    ("networking.istio.io/v1alpha3",),
    lambda each: _routed(_virtual_service_routes(each)),
    may_be_remote=True,
)
DESTINATION_RULE = Kind(
    "DestinationRule",
    "destinationrules",
    ("networking.istio.io/v1alpha3",),
    _subsets,
    may_be_remote=True,
)
TRAEFIK_SERVICE = Kind(
    "TraefikService",
    "traefikservices",
    ("traefik.io/v1alpha1", "traefik.containo.us/v1alpha1"),
    lambda each: _routed([_weighed(_list(each, "spec", "weighted", "services"), "name", 1)]),
)
TRAFFIC_SPLIT = Kind(
    "TrafficSplit",
    "trafficsplits",
    tuple(f"split.smi-spec.io/v1alpha{number}" for number in (3, 2, 1)),
    _traffic_split,
)
MAPPING = Kind(
    "Mapping", "mappings", ("getambassador.io/v2", "getambassador.io/v3alpha1"), _mapping
)
APISIX_ROUTE = Kind(
    "ApisixRoute",
    "apisixroutes",
    ("apisix.apache.org/v2",),
    lambda each: _routed(
        _weighed(_list(rule, "backends"), "serviceName", 100, rule.get("name"))
        for rule in _list(each, "spec", "http")
    ),
)
VIRTUAL_ROUTER = Kind(
    "VirtualRouter",
    "virtualrouters",
    ("appmesh.k8s.aws/v1beta2",),
    lambda each: _routed(_virtual_router_routes(each)),
)
VIRTUAL_NODE = Kind(
    "VirtualNode",
    "virtualnodes",
    ("appmesh.k8s.aws/v1beta2",),
    lambda each: _selecting((each["spec"].get("podSelector") or {}).get("matchLabels")),
)
GATEWAY_ROUTES = {
    "httpRoute": _gateway_route("HTTPRoute", "v1"),
    "grpcRoute": _gateway_route("GRPCRoute", "v1"),
    "tcpRoute": _gateway_route("TCPRoute", "v1", "v1alpha2"),
    "tlsRoute": _gateway_route("TLSRoute", "v1", "v1alpha2"),
}
"""By the plugin's word for each."""

KINDS = (
    SERVICE,
    INGRESS,
    VIRTUAL_SERVICE,
    DESTINATION_RULE,
    TRAEFIK_SERVICE,
    TRAFFIC_SPLIT,
    MAPPING,
    APISIX_ROUTE,
    VIRTUAL_ROUTER,
    VIRTUAL_NODE,
    *GATEWAY_ROUTES.values(),
)
