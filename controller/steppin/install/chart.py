"""The generated parts of the Helm chart. Its templates read them, and add what values choose."""

from dataclasses import replace

from steppin.cluster import permissions
from steppin.cluster.installation import OLDEST_KUBERNETES
from steppin.core.pin.crd import rollout_pin_crd
from steppin.install.alerts import alert_rules
from steppin.install.dashboard import dashboard
from steppin.install.options import NAME, VERSION, Options
from steppin.install.policies import policies
from steppin.install.rbac import FOR_PEOPLE, rules
from steppin.install.tls import certificate, webhooks
from steppin.install.yaml_text import as_yaml


def chart_files() -> dict[str, str]:
    chart = {
        "apiVersion": "v2",
        "name": NAME,
        "description": "Makes the step of an Argo Rollout a value in Git",
        "version": VERSION,
        "appVersion": VERSION,
        "kubeVersion": ">={}.{}.0-0".format(*OLDEST_KUBERNETES),
    }
    granted = {
        "watched": permissions.WATCHED_NAMESPACE_GRANTS,
        "applications": permissions.APPLICATION_PERMISSIONS,
        "lease": permissions.LEASE_PERMISSIONS,
        "secret": permissions.SECRET_PERMISSIONS,
        "readWebhooks": permissions.webhook_permissions(shares_certificate=False),
        "patchWebhooks": permissions.webhook_permissions(shares_certificate=True),
        **FOR_PEOPLE,
        "reader": permissions.READER_PERMISSIONS,
    }
    # A template puts the real values in place of these two words.
    release = Options(namespace="RELEASE_NAMESPACE", argo_identities=("ARGO_IDENTITY",))
    issued = Options(namespace=release.namespace, cert_manager=True)
    # A template fills these lists, and leaves out what no value asks for.
    guarded = replace(release, pin_writers=("PIN_WRITERS",), watch_namespaces=("NAMESPACES",))
    return {
        "chart/Chart.yaml": as_yaml(chart),
        "chart/generated/crd.yaml": as_yaml(rollout_pin_crd()),
        "chart/generated/rules.yaml": as_yaml({k: rules(given) for k, given in granted.items()}),
        "chart/generated/webhooks.yaml": as_yaml(webhooks(release)),
        "chart/generated/policies.yaml": as_yaml(policies(guarded)),
        "chart/generated/cert-manager.yaml": as_yaml(certificate(issued)),
        "chart/generated/alerts.yaml": as_yaml(alert_rules()),
        "chart/generated/dashboard.json": dashboard(),
    }
