"""The objects that a Rollout or an Experiment names, and what is wrong if it cannot run."""

from collections.abc import Iterator

from steppin.kube.resources import DEPLOYMENTS, INGRESSES, SERVICES, Json, Resource
from steppin.sandbox import kinds
from steppin.sandbox.standin.objects import Objects, dig, find
from steppin.sandbox.standin.rollout import Rollout

Reference = tuple[Resource, str]


def analysis_template(reference: Json) -> Reference:
    cluster = reference.get("clusterScope")
    resource = kinds.CLUSTER_ANALYSIS_TEMPLATES if cluster else kinds.ANALYSIS_TEMPLATES
    return resource, reference["templateName"]


def alb_ingresses(rollout: Rollout) -> list[str]:
    alb = dig(rollout.routing, "alb") or {}
    return alb.get("ingresses") or list(filter(None, [alb.get("ingress")]))


def stable_ingresses(rollout: Rollout) -> list[str]:
    nginx = dig(rollout.routing, "nginx") or {}
    return nginx.get("stableIngresses") or list(filter(None, [nginx.get("stableIngress")]))


def virtual_services(rollout: Rollout) -> list[Json]:
    istio = dig(rollout.routing, "istio") or {}
    return istio.get("virtualServices") or list(filter(None, [istio.get("virtualService")]))


def traefik_service(rollout: Rollout) -> str | None:
    name: str | None = dig(rollout.routing, "traefik", "weightedTraefikServiceName")
    return name


def of_rollout(rollout: Rollout) -> Iterator[Reference]:
    if workload := dig(rollout.spec, "workloadRef", "name"):
        yield DEPLOYMENTS, workload
    if rule := dig(rollout.routing, "istio", "destinationRule", "name"):
        yield kinds.DESTINATION_RULES, rule
    if weighted := traefik_service(rollout):
        yield kinds.TRAEFIK_SERVICES, weighted
    yield from ((SERVICES, name) for name in rollout.service_names())
    yield from ((INGRESSES, name) for name in stable_ingresses(rollout) + alb_ingresses(rollout))
    yield from ((kinds.VIRTUAL_SERVICES, each["name"]) for each in virtual_services(rollout))
    for holder in (rollout.strategy, *rollout.steps):
        for key in ("analysis", "prePromotionAnalysis", "postPromotionAnalysis"):
            yield from map(analysis_template, dig(holder, key, "templates") or ())


def of_experiment(experiment: Json) -> Iterator[Reference]:
    return map(analysis_template, experiment["spec"].get("analyses") or ())


def problems(rollout: Rollout, objects: Objects) -> Iterator[str]:
    for resource, name in of_rollout(rollout):
        if find(objects, resource, name) is None:
            yield f"there is no {resource.kind} {name}"
    if not rollout.template or not rollout.selector:
        yield "it needs a selector and a template"
    if not rollout.is_blue_green and dig(rollout.spec, "strategy", "canary") is None:
        yield "it needs a strategy"
    if rollout.is_blue_green and not rollout.strategy.get("activeService"):
        yield "blueGreen needs an activeService"
    if stable_ingresses(rollout) and len(rollout.service_names()) < 2:
        yield "nginx needs a stableService and a canaryService"
    if traefik_service(rollout) and len(rollout.service_names()) < 2:
        yield "Traefik needs a stableService and a canaryService"
    if any(not 0 <= (step.get("setWeight") or 0) <= rollout.max_weight for step in rollout.steps):
        yield f"setWeight must be from 0 to {rollout.max_weight}"
