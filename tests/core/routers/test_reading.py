"""From a Rollout and the objects of a cluster, to what those do with its traffic."""

import json
from fractions import Fraction

import pytest

from steppin.core.argo.steps import Step
from steppin.core.routers.reading import Routing
from steppin.core.routers.table import ROUTERS, Plugin, parts_of
from tests.support.manifests import ISTIO, NGINX, POD_HASH, canary, ingress
from tests.support.routers import cases
from tests.support.routers.cases import CASES, Case, by_host, gateway, gateway_route, header, placed
from tests.support.states import rollout, status

TEN = (("stable", 90), ("canary", 10))
BETA = {"name": "beta", "backendRefs": [{"name": "canary"}]}


def reading(case, *objects):
    strategy = canary(*case.steps)
    strategy["canary"] |= {"trafficRouting": case.routing, **case.settings}
    given = rollout(strategy, None, status(0))
    parts, found = tuple(parts_of(given)), {}
    for address in (each.address for each in parts if not isinstance(each, Plugin)):
        there = [
            each
            for each in objects
            if each["kind"] == address.kind.name
            and each["metadata"].get("namespace", given.metadata.namespace) == address.namespace
            and address.name in ("", each["metadata"]["name"])
        ]
        found[address] = tuple(filter(None, map(address.kind.read, there)))
    return Routing(parts, found)


def percents(routing):
    return [each.share * 100 for each in routing.weights()]


def with_spec(obj, **spec):
    return obj | {"spec": spec}


def canary_ingress(**notes):
    annotations = {
        f"nginx.ingress.kubernetes.io/{k.replace('_', '-')}": v for k, v in notes.items()
    }
    return placed(ingress("web-web-canary", "canary"), annotations=annotations)


def alb(*paths, **actions):
    made = ingress("web", "stable")
    made["spec"]["rules"] += [ingress("web", path)["spec"]["rules"][0] for path in paths]
    annotations = {}
    for name, sides in actions.items():
        groups = [{"ServiceName": side, "Weight": weight} for side, weight in sides]
        action = {"Type": "forward", "ForwardConfig": {"TargetGroups": groups}}
        annotations[f"alb.ingress.kubernetes.io/actions.{name}"] = json.dumps(action)
    return placed(made, annotations=annotations)


def test_the_end_to_end_cases_have_every_router_of_the_table():
    used = {
        key for case in CASES.values() for key in (*case.routing, *case.routing.get("plugins", ()))
    }
    assert ROUTERS.keys() <= used


@pytest.mark.parametrize("name", CASES)
def test_gits_own_objects_are_read_and_give_the_canary_nothing(name):
    case = CASES[name]
    routing = reading(case, *case.synced, *case.untouched, *case.services)
    assert routing.unread == []
    assert set(percents(routing)) == {0}
    assert all("rollouts-pod-template-hash" not in labels for _, labels in routing.selectors())


UNWEIGHED = [{"name": "stable"}, {"name": "canary"}]
WEIGHTS = {
    "nginx": ("nginx", [canary_ingress(canary="true", canary_weight="10")], [10]),
    "nginx out of a total": (
        "nginx",
        [canary_ingress(canary="true", canary_weight="5", canary_weight_total="1000")],
        [Fraction(1, 2)],
    ),
    "nginx, switched off": ("nginx", [canary_ingress(canary="false", canary_weight="10")], [0]),
    "ALB, beside a header route": (
        "alb-header",
        [alb("beta", stable=TEN, beta=[("canary", 100)])],
        [10],
    ),
    "Istio weighs only the named route": (
        "istio-header-mirror",
        [cases.virtual_service(http=[by_host(name="a"), by_host(".x", TEN, name="primary")])],
        [10],
    ),
    "Istio gives all to a lone destination": (
        "istio-header-mirror",
        [cases.virtual_service(http=[by_host(sides=[("canary", 0)], name="primary")])],
        [100],
    ),
    "Istio matches TLS exactly, and weighs a protocol that is not named": (
        "istio-tls-tcp",
        [
            cases.virtual_service(
                http=[by_host(sides=[("stable", 50), ("canary", 50)])],
                tls=[
                    by_host(match=[{"port": 443, "sniHosts": ["admin.test"]}]),
                    by_host(sides=TEN, match=[{"port": 443}]),
                ],
            )
        ],
        [50, 10],
    ),
    "Traefik with no weights": (
        "traefik",
        [with_spec(cases.traefik_service(), weighted={"services": UNWEIGHED})],
        [50],
    ),
    "SMI's quantities": (
        "smi",
        [
            with_spec(
                cases.traffic_split("split"),
                backends=[
                    {"service": "stable", "weight": "900m"},
                    {"service": "canary", "weight": "100m"},
                ],
            )
        ],
        [10],
    ),
    "Ambassador": ("ambassador", [with_spec(cases.mapping("web-canary"), weight=10)], [10]),
    "App Mesh, beside another router with that route's name": (
        "app-mesh",
        [cases.virtual_router(sides=TEN), cases.virtual_router("other", TEN[:1])],
        [10],
    ),
    "Gateway API, beside a header route": (
        "gateway-header",
        [with_spec(gateway_route(), rules=[{"backendRefs": UNWEIGHED}, BETA])],
        [50],
    ),
    "Gateway API by label": (
        "gateway-selector",
        [
            placed(
                with_spec(gateway_route(), rules=[{"backendRefs": UNWEIGHED}]),
                labels={"app": "web"},
            ),
            gateway_route(name="other"),
        ],
        [50],
    ),
}


@pytest.mark.parametrize(("name", "objects", "expected"), WEIGHTS.values(), ids=WEIGHTS)
def test_weights(name, objects, expected):
    assert percents(reading(CASES[name], *objects)) == expected


@pytest.mark.parametrize(("stable", "raw"), [(90, 10), (95, 10), (100, None)])
def test_a_weight_counts_as_argos_only_beside_a_lowered_stable_one(stable, raw):
    backends = [{"name": "stable", "weight": stable}, {"name": "canary", "weight": 10}]
    route = with_spec(gateway_route(), rules=[{"backendRefs": backends}])
    assert [each.raw for each in reading(CASES["gateway-experiment"], route).weights()] == [raw]


def test_a_subset_is_read_by_its_name():
    rule = cases.destination_rule()
    rule["spec"]["subsets"][1]["labels"][POD_HASH] = "abc"
    selectors = reading(CASES["istio-subsets"], rule).selectors()
    assert {each.is_stable: labels.get(POD_HASH) for each, labels in selectors} == {
        True: None,
        False: "abc",
    }


def istio(name, *routes):
    made = cases.virtual_service(name, http=[by_host(name=each) for each in routes])
    return placed(made, namespace=cases.ELSEWHERE) if name == "edge" else made


def gateway_with(*rules):
    return [gateway_route("HTTPRoute", "web", *rules)]


HEADER_ROUTES = {
    "ALB": ("alb-header", [alb("beta", beta=[("canary", 100)])], False),
    "ALB's action with no path": ("alb-header", [alb(beta=[("canary", 100)])], True),
    "in each VirtualService": (
        "istio-several",
        [istio("web", "beta"), istio("edge", "beta")],
        False,
    ),
    "in one of two": ("istio-several", [istio("web", "beta"), istio("edge", "outer")], True),
    "Istio's route of a like name": ("istio-subsets", [istio("web", "beta-1")], True),
    "APISIX's own object": ("apisix-header", [cases.apisix_route("beta", "main")], False),
    "APISIX without it": ("apisix-header", [cases.apisix_route("web", "beta")], True),
    "Gateway API": ("gateway-header", gateway_with(BETA), False),
    "a CRD that drops names": (
        "gateway-header",
        gateway_with({"backendRefs": UNWEIGHED[1:]}),
        False,
    ),
    "another unnamed rule": ("gateway-header", gateway_with({"backendRefs": UNWEIGHED[:1]}), True),
    "a router that makes none": ("gateway-selector", [], False),
}


@pytest.mark.parametrize(("name", "objects", "lacks"), HEADER_ROUTES.values(), ids=HEADER_ROUTES)
def test_header_routes(name, objects, lacks):
    step = Step.of(header("beta"))
    assert reading(CASES[name], *objects).lacks_route(step, step) is lacks


@pytest.mark.parametrize(
    ("name", "objects", "last", "lacks"),
    [
        ("gateway-header", gateway_with(BETA | {"name": "gamma"}), header("gamma"), False),
        ("gateway-header", gateway_with(), header("gamma", None), False),
        ("gateway-header", gateway_with(), header("gamma"), True),
        ("istio-subsets", [istio("web", "gamma")], header("gamma"), True),
    ],
)
def test_only_gateway_api_may_drop_a_route_for_a_later_step(name, objects, last, lacks):
    routing = reading(CASES[name], *objects)
    assert routing.lacks_route(Step.of(header("beta")), Step.of(last)) is lacks


@pytest.mark.parametrize(
    ("routing", "unread"),
    [
        (NGINX | ISTIO, []),
        ({"plugins": {"example/router": {}}}, ["the plugin example/router"]),
        (gateway(httpRoutes="web"), [f"the plugin {cases.GATEWAY}"]),
        (gateway(httpRouteSelector={"matchExpressions": [{}]}), [f"the plugin {cases.GATEWAY}"]),
        (CASES["app-mesh"].routing, ["VirtualRouter"]),
    ],
)
def test_what_cannot_be_found_is_named(routing, unread):
    assert reading(Case(routing)).unread == unread
