"""The kinds of object that the sandbox serves beyond Kubernetes' own."""

from steppin.cluster import resources
from steppin.kube.resources import Json, Resource

_ARGO = ("argoproj.io", "v1alpha1")
_ISTIO = ("networking.istio.io", "v1alpha3")
TRAEFIK = ("traefik.io", "v1alpha1")

ROLLOUTS = resources.ROLLOUTS
ANALYSIS_TEMPLATES = Resource(*_ARGO, "analysistemplates", "AnalysisTemplate")
CLUSTER_ANALYSIS_TEMPLATES = Resource(
    *_ARGO, "clusteranalysistemplates", "ClusterAnalysisTemplate", namespaced=False
)
ANALYSIS_RUNS = resources.ANALYSIS_RUNS
EXPERIMENTS = Resource(*_ARGO, "experiments", "Experiment")
VIRTUAL_SERVICES = Resource(*_ISTIO, "virtualservices", "VirtualService")
DESTINATION_RULES = Resource(*_ISTIO, "destinationrules", "DestinationRule")
TRAEFIK_SERVICES = Resource(*TRAEFIK, "traefikservices", "TraefikService")

_CLUSTER_SCOPED = {
    "ClusterAnalysisTemplate",
    "ClusterRole",
    "ClusterRoleBinding",
    "CustomResourceDefinition",
    "GatewayClass",
    "IngressClass",
    "MutatingWebhookConfiguration",
    "Namespace",
    "PriorityClass",
    "ValidatingAdmissionPolicy",
    "ValidatingAdmissionPolicyBinding",
    "ValidatingWebhookConfiguration",
}


def resource_of(manifest: Json) -> Resource:
    """Where a manifest goes, by the naming convention that all common kinds follow."""
    group, _, version = manifest["apiVersion"].rpartition("/")
    kind = manifest["kind"]
    return Resource(group, version, _plural(kind.lower()), kind, kind not in _CLUSTER_SCOPED)


def _plural(noun: str) -> str:
    if noun.endswith("s"):
        return f"{noun}es"
    if noun.endswith("y") and not noun.endswith("ay"):
        return f"{noun[:-1]}ies"
    return f"{noun}s"
