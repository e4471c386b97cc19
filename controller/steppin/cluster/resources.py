"""The kinds of object that the controller works with."""

from steppin.core import keys
from steppin.core.pin import rolloutpin
from steppin.core.routers.kinds import KINDS
from steppin.kube.resources import DEPLOYMENTS, POD_TEMPLATES, REPLICA_SETS, Resource

ROLLOUTS = Resource("argoproj.io", "v1alpha1", "rollouts", "Rollout")
ANALYSIS_RUNS = Resource("argoproj.io", "v1alpha1", "analysisruns", "AnalysisRun")
APPLICATIONS = Resource("argoproj.io", "v1alpha1", "applications", "Application")
ROLLOUT_PINS = Resource(keys.GROUP, rolloutpin.VERSION, rolloutpin.PLURAL, rolloutpin.KIND)
WORKLOADS = {resource.kind: resource for resource in (DEPLOYMENTS, REPLICA_SETS, POD_TEMPLATES)}
ROUTER_RESOURCES = {
    kind: tuple(
        Resource(group, version, kind.plural, kind.name)
        for group, _, version in (each.rpartition("/") for each in kind.api_versions)
    )
    for kind in KINDS
}
