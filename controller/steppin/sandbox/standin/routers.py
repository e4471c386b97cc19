"""Puts a canary's weights into nginx and ALB Ingresses, Istio's objects and TraefikServices."""

import json
from copy import deepcopy

from steppin.kube.resources import INGRESSES, Json, Resource
from steppin.sandbox.kinds import DESTINATION_RULES, TRAEFIK_SERVICES, VIRTUAL_SERVICES
from steppin.sandbox.standin import references
from steppin.sandbox.standin.draft import MANAGED_BY, Draft
from steppin.sandbox.standin.objects import POD_HASH, child_of, dig, find
from steppin.sandbox.standin.writes import Create, Patch, merge

MANAGED_ACTIONS = "rollouts.argoproj.io/managed-alb-actions"
_SIDES = ("canary", "stable")


def weigh(draft: Draft, weights: Json) -> None:
    rollout, subsets = draft.rollout, _subsets(draft, weights)
    for name in references.stable_ingresses(rollout):
        _weigh_ingress(draft, name, weights["canary"]["weight"])
    for name in references.alb_ingresses(rollout):
        _weigh_alb(draft, name, weights["canary"]["weight"])
    for reference in references.virtual_services(rollout):
        _weigh_virtual_service(draft, reference, weights, subsets)
    if weighted := references.traefik_service(rollout):
        _weigh_traefik_service(draft, weighted, weights["canary"]["weight"])


def label_subsets(draft: Draft, weights: Json) -> None:
    name = dig(draft.rollout.routing, "istio", "destinationRule", "name")
    if not name:
        return
    seen, subsets = draft.objects[DESTINATION_RULES][name], _subsets(draft, weights)
    spec = deepcopy(seen["spec"])
    for subset in spec.get("subsets", ()):
        if side := subsets.get(subset["name"]):
            subset.setdefault("labels", {})[POD_HASH] = side["podTemplateHash"]
    patch = {"metadata": {"annotations": {MANAGED_BY: draft.rollout.name}}, "spec": spec}
    if merge(seen, patch) != seen:
        draft.update(DESTINATION_RULES, seen, patch)


def _subsets(draft: Draft, weights: Json) -> Json:
    rule = dig(draft.rollout.routing, "istio", "destinationRule")
    return {rule[f"{side}SubsetName"]: weights[side] for side in _SIDES if rule}


def _weigh_alb(draft: Draft, name: str, weight: int) -> None:
    rollout, seen = draft.rollout, draft.objects[INGRESSES][name]
    alb, (stable, canary) = dig(rollout.routing, "alb"), rollout.sides()
    groups = [
        {"ServiceName": service, "ServicePort": str(alb["servicePort"]), "Weight": share}
        for service, share in ((canary, weight), (stable, 100 - weight))
    ]
    root = alb.get("rootService") or rollout.strategy.get("stableService")
    key = f"alb.ingress.kubernetes.io/actions.{root}"
    annotations = {
        key: json.dumps({"Type": "forward", "ForwardConfig": {"TargetGroups": groups}}),
        MANAGED_ACTIONS: json.dumps({rollout.name: [key]}),
    }
    patch = {"metadata": {"annotations": annotations}}
    if merge(seen, patch) != seen:
        draft.send(Patch(INGRESSES, name, patch))


def _weigh_ingress(draft: Draft, stable_name: str, weight: int) -> None:
    rollout = draft.rollout
    prefix = dig(rollout.routing, "nginx", "annotationPrefix") or "nginx.ingress.kubernetes.io"
    annotations = {f"{prefix}/canary": "true", f"{prefix}/canary-weight": str(weight)}
    if total := dig(rollout.routing, "maxTrafficWeight"):
        annotations[f"{prefix}/canary-weight-total"] = str(total)

    name = f"{rollout.name}-{stable_name}-canary"
    patch = {"metadata": {"annotations": annotations}}
    if existing := find(draft.objects, INGRESSES, name):
        if merge(existing, patch) != existing:
            draft.send(Patch(INGRESSES, name, patch))
        return
    spec = deepcopy(draft.objects[INGRESSES][stable_name].get("spec", {}))
    for rule in spec.get("rules", ()):
        for path in dig(rule, "http", "paths") or ():
            if dig(path, "backend", "service", "name") == rollout.strategy["stableService"]:
                path["backend"]["service"]["name"] = rollout.strategy["canaryService"]
    body = child_of(rollout.raw, INGRESSES, name, spec, annotations=annotations)
    draft.send(Create(INGRESSES, body))


def _weigh_virtual_service(draft: Draft, reference: Json, weights: Json, subsets: Json) -> None:
    hosts = {weights[side].get("serviceName"): weights[side] for side in _SIDES}
    seen = draft.objects[VIRTUAL_SERVICES][reference["name"]]
    spec = deepcopy(seen["spec"])
    managed = _managed_names(draft)
    for route in spec.get("http", ()):
        if route.get("name") in managed:
            continue
        if reference.get("routes") and route.get("name") not in reference["routes"]:
            continue
        for target in route.get("route", ()):
            host, subset = map(target["destination"].get, ("host", "subset"))
            if side := subsets.get(subset) or hosts.get(host.partition(".")[0]):
                target["weight"] = side["weight"]
    if managed and "http" in spec:
        spec["http"] = _with_step_route(draft, _kept_routes(draft, spec["http"]))
    _update_spec(draft, VIRTUAL_SERVICES, seen, spec)


def drop_routes(draft: Draft) -> None:
    """For a pass that sets no weight. Argo removes routes before it counts the stable pods."""
    for reference in references.virtual_services(draft.rollout):
        seen = draft.objects[VIRTUAL_SERVICES][reference["name"]]
        if routes := seen["spec"].get("http"):
            spec = seen["spec"] | {"http": _kept_routes(draft, routes)}
            _update_spec(draft, VIRTUAL_SERVICES, seen, spec)


def _managed_names(draft: Draft) -> list[str]:
    return [each["name"] for each in dig(draft.rollout.routing, "managedRoutes") or ()]


def _kept_routes(draft: Draft, routes: list[Json]) -> list[Json]:
    rollout = draft.rollout
    over = rollout.finished or rollout.promote_full or draft.aborted or not draft.new.available
    dropped = _managed_names(draft) if over else ()
    return [each for each in routes if each.get("name") not in dropped]


def _with_step_route(draft: Draft, routes: list[Json]) -> list[Json]:
    """A header or mirror route is set only while the release is on its step."""
    rollout, managed = draft.rollout, _managed_names(draft)
    step = rollout.step.get("setHeaderRoute") or rollout.step.get("setMirrorRoute")
    if not step or rollout.finished:
        return routes
    by_name = {each["name"]: each for each in routes if each.get("name") in managed}
    others = [each for each in routes if each.get("name") not in managed]
    by_name.pop(step["name"], None)
    if step.get("match"):
        subset = dig(rollout.routing, "istio", "destinationRule", "canarySubsetName")
        host = others[0]["route"][0]["destination"]["host"] if subset else rollout.sides()[1]
        canary = {"host": host} | ({"subset": subset} if subset else {})
        if "setMirrorRoute" in rollout.step:
            route = {"match": step["match"], "route": others[0]["route"], "mirror": canary}
        else:
            match = [{"headers": {m["headerName"]: m.get("headerValue")}} for m in step["match"]]
            route = {"match": match, "route": [{"destination": canary, "weight": 100}]}
        by_name[step["name"]] = {"name": step["name"], **route}
    return [*(by_name[name] for name in managed if name in by_name), *others]


def _weigh_traefik_service(draft: Draft, name: str, weight: int) -> None:
    strategy = draft.rollout.strategy
    # Argo takes these from 100, whatever maxTrafficWeight says.
    shares = {strategy["canaryService"]: weight, strategy["stableService"]: 100 - weight}
    seen = draft.objects[TRAEFIK_SERVICES][name]
    spec = deepcopy(seen["spec"])
    for service in dig(spec, "weighted", "services") or ():
        if service["name"] in shares:
            service["weight"] = shares[service["name"]]
    _update_spec(draft, TRAEFIK_SERVICES, seen, spec)


def _update_spec(draft: Draft, resource: Resource, seen: Json, spec: Json) -> None:
    if spec != seen["spec"]:
        draft.update(resource, seen, {"spec": spec})
