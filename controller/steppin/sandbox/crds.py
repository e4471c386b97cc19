"""Permissive CRDs of our own for Argo Rollouts, Istio and Traefik: any field passes."""

from pathlib import Path

from ruamel.yaml import YAML

from steppin.kube.resources import Json, Resource
from steppin.sandbox import kinds

_ROLLOUT_EXTRAS = {
    "subresources": {
        "status": {},
        "scale": {
            "specReplicasPath": ".spec.replicas",
            "statusReplicasPath": ".status.HPAReplicas",
            "labelSelectorPath": ".status.selector",
        },
    },
    "additionalPrinterColumns": [
        {"name": "Desired", "type": "integer", "jsonPath": ".spec.replicas"},
        {"name": "Up-to-date", "type": "integer", "jsonPath": ".status.updatedReplicas"},
        {"name": "Available", "type": "integer", "jsonPath": ".status.availableReplicas"},
        {"name": "Phase", "type": "string", "jsonPath": ".status.phase"},
    ],
}

# Traefik routes nothing until it has listed all of these.
_OTHER_TRAEFIK_KINDS = (
    *("IngressRoute", "IngressRouteTCP", "IngressRouteUDP", "Middleware", "MiddlewareTCP"),
    *("ServersTransport", "ServersTransportTCP", "TLSOption", "TLSStore"),
)


def argo_crds() -> list[Json]:
    # As in Argo's own CRDs, only the Rollout has subresources.
    return [
        permissive(kinds.ROLLOUTS, _ROLLOUT_EXTRAS),
        permissive(kinds.ANALYSIS_TEMPLATES),
        permissive(kinds.CLUSTER_ANALYSIS_TEMPLATES),
        permissive(kinds.ANALYSIS_RUNS),
        permissive(kinds.EXPERIMENTS),
    ]


def istio_crds() -> list[Json]:
    return [
        permissive(resource, other_versions=("v1beta1", "v1"))
        for resource in (kinds.VIRTUAL_SERVICES, kinds.DESTINATION_RULES)
    ]


def traefik_service_crd() -> Json:
    return permissive(kinds.TRAEFIK_SERVICES)


def other_traefik_crds() -> list[Json]:
    return [
        permissive(Resource(*kinds.TRAEFIK, f"{kind.lower()}s", kind))
        for kind in _OTHER_TRAEFIK_KINDS
    ]


def crds_in(folder: Path) -> list[Json]:
    """Another project's own."""
    return [
        document
        for path in sorted(folder.glob("*.yaml"))
        for document in YAML(typ="safe").load_all(path)
        if isinstance(document, dict) and document.get("kind") == "CustomResourceDefinition"
    ]


def permissive(
    resource: Resource, extras: Json | None = None, other_versions: tuple[str, ...] = ()
) -> Json:
    anything = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
    schema = {"type": "object", "properties": {"spec": anything, "status": anything}}
    # The API server asks this of a group under k8s.io, such as Gateway API's.
    unapproved = {"api-approved.kubernetes.io": "unapproved, for tests"}
    annotations = {"annotations": unapproved} if resource.group.endswith(".k8s.io") else {}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{resource.plural}.{resource.group}", **annotations},
        "spec": {
            "group": resource.group,
            "scope": "Namespaced" if resource.namespaced else "Cluster",
            "names": {"kind": resource.kind, "plural": resource.plural},
            "versions": [
                {
                    "name": version,
                    "served": True,
                    "storage": version == resource.version,
                    "schema": {"openAPIV3Schema": schema},
                    **(extras or {}),
                }
                for version in (resource.version, *other_versions)
            ],
        },
    }
