"""Every object of an install, in an order that `kubectl apply` accepts."""

from steppin.core.pin.crd import rollout_pin_crd
from steppin.install.alerts import alert_rules
from steppin.install.dashboard import dashboard
from steppin.install.options import LABELS, NAME, Options, manifest
from steppin.install.policies import policies
from steppin.install.rbac import rbac
from steppin.install.tls import certificate, webhooks
from steppin.install.workload import workload
from steppin.kube.resources import Json


def parts(options: Options) -> dict[str, list[Json]]:
    return {
        "namespace": _namespace(options.namespace),
        "crd": [rollout_pin_crd()],
        "policies": policies(options),
        "rbac": rbac(options),
        "certificate": certificate(options),
        "workload": workload(options),
        "webhooks": webhooks(options),
        "monitoring": _monitoring(options.namespace, options.runbook_url)
        if options.monitoring
        else [],
    }


def objects(options: Options) -> list[Json]:
    return [each for part in parts(options).values() for each in part]


def _namespace(name: str) -> list[Json]:
    """Any other may be shared: not ours to restrict, or to delete at an uninstall."""
    if name != NAME:
        return []
    namespace = manifest("v1", "Namespace", name, None)
    namespace["metadata"]["labels"]["pod-security.kubernetes.io/enforce"] = "restricted"
    return [namespace]


def _monitoring(namespace: str, runbook_url: str) -> list[Json]:
    operator = "monitoring.coreos.com/v1"
    scrape = {"selector": {"matchLabels": LABELS}, "podMetricsEndpoints": [{"port": "metrics"}]}
    files = {f"{NAME}.json": dashboard()}
    for_grafana = manifest("v1", "ConfigMap", f"{NAME}-dashboard", namespace, data=files)
    for_grafana["metadata"]["labels"]["grafana_dashboard"] = "1"
    return [
        manifest(operator, "PodMonitor", NAME, namespace, spec=scrape),
        manifest(operator, "PrometheusRule", NAME, namespace, spec=alert_rules(runbook_url)),
        for_grafana,
    ]
