"""Which changes to a router or a Service make Argo look at its Rollout. It sleeps through the rest.

The rules are in its `service/service.go`, `ingress/` and `trafficrouting/istio/controller.go`.
"""

from steppin.kube.resources import INGRESSES, SERVICES, Json, Resource
from steppin.sandbox.kinds import DESTINATION_RULES, TRAEFIK_SERVICES
from steppin.sandbox.standin.draft import MANAGED_BY
from steppin.sandbox.standin.objects import POD_HASH, dig
from steppin.sandbox.standin.routers import MANAGED_ACTIONS


def notices(resource: Resource, changed: Json | None) -> bool:
    """`changed` is None for an object that has been deleted."""
    annotations = dig(changed, "metadata", "annotations") or {}
    if resource is SERVICES:
        return bool(dig(changed, "spec", "selector", POD_HASH))
    if resource is INGRESSES:
        named = dig(changed, "spec", "ingressClassName")
        kind = annotations.get("kubernetes.io/ingress.class") or named
        return kind == "nginx" or (kind == "alb" and MANAGED_ACTIONS in annotations)
    if resource is DESTINATION_RULES:
        return MANAGED_BY in annotations
    return resource is not TRAEFIK_SERVICES
