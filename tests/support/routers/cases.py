"""Each router as Git has it, in the shapes that Argo supports."""

import json
from dataclasses import dataclass, field

from tests.support.manifests import ISTIO, NGINX, ROUTED, ingress, manifest, service

GATEWAY = "argoproj-labs/gatewayAPI"
ELSEWHERE = "mesh"
SERVICES = (service("stable"), service("canary"))
TRAEFIK = {"traefik": {"weightedTraefikServiceName": "web"}}
_SIDES = (("stable", 100), ("canary", 0))


@dataclass(frozen=True)
class Case:
    routing: dict
    synced: tuple = ()
    """Git's objects that Argo edits, but for the Services."""
    made: tuple = ()
    """The objects that Argo makes."""
    untouched: tuple = ()
    """Git's objects that are not overwritten in turn."""
    services: tuple = SERVICES
    settings: dict = field(default_factory=lambda: ROUTED)
    steps: tuple = (10, 50)
    pin: str = "10%"
    reason: str = "Held"
    on_stand_in: bool = False

    @property
    def written(self):
        return (*self.synced, *self.made, *self.services)


def header(name, value="yes"):
    match = [{"headerName": "beta", "headerValue": {"exact": value}}]
    return {"setHeaderRoute": {"name": name} | ({"match": match} if value else {})}


def managed(*names):
    return {"managedRoutes": [{"name": name} for name in names]}


def trial():
    templates = [{"name": "trial", "specRef": "canary", "weight": 5}]
    return {"experiment": {"templates": templates}}


def placed(obj, **metadata):
    return obj | {"metadata": obj["metadata"] | metadata}


def alb_ingress(name, root, stable="stable"):
    group = {"serviceName": stable, "servicePort": "80", "weight": 100}
    action = {"type": "forward", "forwardConfig": {"targetGroups": [group]}}
    annotations = {f"alb.ingress.kubernetes.io/actions.{root}": json.dumps(action)}
    return placed(ingress(name, root), annotations=annotations)


def virtual_service(name="web", **routes):
    spec = {"hosts": ["web"], **(routes or {"http": [by_host(name="primary")]})}
    return manifest("networking.istio.io/v1alpha3", "VirtualService", name, spec)


def by_host(suffix="", sides=_SIDES, **fields):
    route = [{"destination": {"host": side + suffix}, "weight": weight} for side, weight in sides]
    return {"route": route, **fields}


def to_stable(**fields):
    return by_host(sides=_SIDES[:1], **fields)


def by_subset(**fields):
    route = [{"destination": {"host": "web", "subset": side}, "weight": w} for side, w in _SIDES]
    return {"route": route, **fields}


def destination_rule():
    subsets = [{"name": side, "labels": {"app": "web"}} for side, _ in _SIDES]
    spec = {"host": "web", "subsets": subsets}
    return manifest("networking.istio.io/v1alpha3", "DestinationRule", "web", spec)


def backends(key="name"):
    return [{key: side, "port": 80, "weight": weight} for side, weight in _SIDES]


def traefik_service():
    spec = {"weighted": {"services": backends()}}
    return manifest("traefik.io/v1alpha1", "TraefikService", "web", spec)


def traffic_split(name="web"):
    return manifest("split.smi-spec.io/v1alpha1", "TrafficSplit", name, {})


def mapping(name):
    return manifest("getambassador.io/v2", "Mapping", name, {"prefix": "/", "service": "stable:80"})


def apisix_route(name="web", rule="web"):
    rules = [{"name": rule, "match": {"paths": ["/*"]}, "backends": backends("serviceName")}]
    return manifest("apisix.apache.org/v2", "ApisixRoute", name, {"http": rules})


def app_mesh(kind, name, **spec):
    return manifest("appmesh.k8s.aws/v1beta2", kind, name, spec)


def virtual_router(name="web", sides=_SIDES):
    targets = [{"virtualNodeRef": {"name": f"{side}-node"}, "weight": w} for side, w in sides]
    route = {"name": "primary", "httpRoute": {"action": {"weightedTargets": targets}}}
    return app_mesh("VirtualRouter", name, routes=[route])


def gateway_route(kind="HTTPRoute", name="web", *others):
    version = "v1alpha2" if kind in ("TCPRoute", "TLSRoute") else "v1"
    spec = {"rules": [{"backendRefs": backends()}, *others]}
    return manifest(f"gateway.networking.k8s.io/{version}", kind, name, spec)


def gateway(**settings):
    return {"plugins": {GATEWAY: settings}}


_MIRROR = {"setMirrorRoute": {"name": "shadow", "match": [{"method": {"exact": "GET"}}]}}
_WITH_HEADER = (5, header("beta"), 10, 50)
_SUBSETS = {"name": "web", "stableSubsetName": "stable", "canarySubsetName": "canary"}
_NGINX = {"made": (ingress("web-web-canary", "canary"),), "untouched": (ingress("web", "stable"),)}
_IN_A_TRIAL = {"steps": (10, trial(), 50, 80), "pin": "50%", "reason": "Analysing"}
_ALB = {"alb": {"ingress": "web", "servicePort": 80}}
_DOCS = {"matches": [{"path": {"value": "/docs"}}], "backendRefs": [{"name": "docs", "port": 80}]}
_APP_MESH = {
    "virtualService": {"name": "web", "routes": ["primary"]},
    "virtualNodeGroup": {f"{side}VirtualNodeRef": {"name": f"{side}-node"} for side, _ in _SIDES},
}

CASES = {
    "nginx": Case(NGINX, **_NGINX, on_stand_in=True),
    "nginx-several": Case(
        {"nginx": {"stableIngresses": ["inner", "outer"], "annotationPrefix": "example.com"}},
        made=(ingress("web-inner-canary", "canary"), ingress("web-outer-canary", "canary")),
        untouched=(ingress("inner", "stable"), ingress("outer", "stable")),
    ),
    "nginx-max-weight": Case(NGINX | {"maxTrafficWeight": 80}, **_NGINX, steps=(8, 40)),
    "alb-header": Case(_ALB | managed("beta"), (alb_ingress("web", "stable"),), steps=_WITH_HEADER),
    "alb-ping-pong": Case(
        {"alb": {"ingresses": ["inner", "outer"], "rootService": "root", "servicePort": 80}},
        (alb_ingress("inner", "root", "pong"),),
        # Argo writes the selector of only the canary's side.
        untouched=(service("root"), service("ping"), alb_ingress("outer", "root", "pong")),
        services=(service("pong"),),
        settings={"pingPong": {"pingService": "ping", "pongService": "pong"}},
    ),
    "alb-experiment": Case(_ALB, (alb_ingress("web", "stable"),), **_IN_A_TRIAL),
    "istio": Case(ISTIO, (virtual_service(),), on_stand_in=True),
    "istio-header-mirror": Case(
        ISTIO | managed("beta", "shadow"),
        (virtual_service(),),
        steps=(5, header("beta"), _MIRROR, 10, 50),
    ),
    "istio-subsets": Case(
        {"istio": ISTIO["istio"] | {"destinationRule": _SUBSETS}} | managed("beta"),
        (virtual_service(http=[by_subset(name="primary")]), destination_rule()),
        untouched=(service("web"),),
        services=(),
        settings={},
        steps=_WITH_HEADER,
    ),
    "istio-tls-tcp": Case(
        {
            "istio": {
                "virtualService": {
                    "name": "web",
                    "tlsRoutes": [{"port": 443}, {"sniHosts": ["a.test", "b.test"]}],
                    "tcpRoutes": [{"port": 5432}],
                }
            }
        },
        (
            virtual_service(
                http=[by_host()],
                tls=[
                    to_stable(match=[{"port": 443, "sniHosts": ["admin.test"]}]),
                    by_host(match=[{"port": 443}]),
                    by_host(match=[{"sniHosts": ["b.test", "a.test"]}]),
                ],
                tcp=[to_stable(match=[{"port": 22}]), by_host(match=[{"port": 5432}])],
            ),
        ),
    ),
    "istio-several": Case(
        {
            "istio": {
                "virtualServices": [
                    {"name": "web", "routes": ["primary"]},
                    {"name": f"edge.{ELSEWHERE}", "routes": ["outer"]},
                ]
            }
        }
        | managed("beta"),
        (
            virtual_service(http=[by_host(name="admin"), by_host(name="primary")]),
            placed(
                virtual_service("edge", http=[by_host(".istio-several.svc", name="outer")]),
                namespace=ELSEWHERE,
            ),
        ),
        steps=_WITH_HEADER,
    ),
    "traefik": Case(TRAEFIK, (traefik_service(),), on_stand_in=True),
    "smi": Case({"smi": {"trafficSplitName": "split"}}, made=(traffic_split("split"),)),
    "ambassador": Case(
        {"ambassador": {"mappings": ["web"]}},
        made=(mapping("web-canary"),),
        untouched=(mapping("web"),),
    ),
    "apisix-header": Case(
        {"apisix": {"route": {"name": "web", "rules": ["main"]}}} | managed("beta"),
        (apisix_route(rule="main"),),
        made=(apisix_route("beta"),),
        steps=_WITH_HEADER,
    ),
    "app-mesh": Case(
        {"appMesh": _APP_MESH},
        (
            virtual_router(),
            *(
                app_mesh("VirtualNode", f"{side}-node", podSelector={"matchLabels": {"app": "web"}})
                for side, _ in _SIDES
            ),
        ),
        untouched=(
            virtual_router("stable-only", _SIDES[:1]),
            app_mesh(
                "VirtualService",
                "web",
                provider={"virtualRouter": {"virtualRouterRef": {"name": "web"}}},
            ),
        ),
    ),
    "two-routers": Case(NGINX | TRAEFIK, (traefik_service(),), **_NGINX),
    "gateway-header": Case(
        gateway(httpRoute="web") | managed("beta"),
        (gateway_route("HTTPRoute", "web", _DOCS),),
        steps=_WITH_HEADER,
    ),
    # The plugin drops a route for a later one on the same header, and all of them at a removal.
    "gateway-displaced-header": Case(
        gateway(grpcRoute="web") | managed("beta", "gamma"),
        (gateway_route("GRPCRoute"),),
        steps=(5, header("beta"), header("gamma", "also"), 10, 50),
    ),
    "gateway-removed-header": Case(
        gateway(httpRoute="web") | managed("beta", "gamma"),
        (gateway_route(),),
        steps=(5, header("beta"), header("gamma", None), 10, 50),
    ),
    "gateway-selector": Case(
        gateway(httpRouteSelector={"matchLabels": {"app": "web"}}),
        tuple(placed(gateway_route(name=name), labels={"app": "web"}) for name in ("one", "two")),
        untouched=(gateway_route(name="unlabelled"),),
    ),
    "gateway-tcp-tls": Case(
        gateway(namespace=ELSEWHERE, tcpRoutes=[{"name": "web"}], tlsRoute="web"),
        tuple(placed(gateway_route(k), namespace=ELSEWHERE) for k in ("TCPRoute", "TLSRoute")),
    ),
    "gateway-experiment": Case(gateway(httpRoute="web"), (gateway_route(),), **_IN_A_TRIAL),
}
