"""The pods, and what keeps them reachable."""

from steppin.cluster.installation import PROBE_PORT, SERVICE_NAME, WEBHOOK_PORT
from steppin.install.options import LABELS, NAME, Options, manifest
from steppin.install.tls import ISSUED_SECRET
from steppin.kube.resources import Json

_CERT_DIR = "/etc/steppin/tls"
_SELECTOR = {"matchLabels": LABELS}


def workload(options: Options) -> list[Json]:
    home = options.namespace
    ports = [
        {"name": "webhook", "port": 443, "targetPort": "webhook"},
        {"name": "metrics", "port": PROBE_PORT, "targetPort": "metrics"},
    ]
    deployment = {
        "replicas": options.replicas,
        "selector": _SELECTOR,
        "strategy": {"rollingUpdate": {"maxSurge": 1, "maxUnavailable": 0}},
        "template": {"metadata": {"labels": LABELS}, "spec": _pod(options)},
    }
    budget = {
        "maxUnavailable": 1,
        "unhealthyPodEvictionPolicy": "AlwaysAllow",
        "selector": _SELECTOR,
    }
    return [
        manifest("v1", "Service", SERVICE_NAME, home, spec={"selector": LABELS, "ports": ports}),
        manifest("apps/v1", "Deployment", NAME, home, spec=deployment),
        manifest("policy/v1", "PodDisruptionBudget", NAME, home, spec=budget),
    ]


def _pod(options: Options) -> Json:
    pod: Json = {
        "serviceAccountName": NAME,
        "securityContext": {"runAsNonRoot": True, "seccompProfile": {"type": "RuntimeDefault"}},
        "topologySpreadConstraints": [
            {
                "topologyKey": key,
                "maxSkew": 1,
                # A cluster of one node must still get its second replica.
                "whenUnsatisfiable": "ScheduleAnyway",
                "labelSelector": _SELECTOR,
                "matchLabelKeys": ["pod-template-hash"],
            }
            for key in ("kubernetes.io/hostname", "topology.kubernetes.io/zone")
        ],
        "containers": [_container(options)],
    }
    if options.cert_manager:
        pod["volumes"] = [{"name": "tls", "secret": {"secretName": ISSUED_SECRET}}]
    return pod


def _container(options: Options) -> Json:
    container: Json = {
        "name": NAME,
        "image": options.image,
        "imagePullPolicy": "IfNotPresent",
        "args": _arguments(options),
        "ports": [
            {"name": "webhook", "containerPort": WEBHOOK_PORT},
            {"name": "metrics", "containerPort": PROBE_PORT},
        ],
        "startupProbe": probe("/healthz", period=1, failures=60),
        "livenessProbe": probe("/healthz", period=10, failures=3),
        "readinessProbe": probe("/readyz", period=2, failures=2),
        # No CPU limit: a throttled gate slows every pinned release.
        "resources": {
            "requests": {"cpu": "100m", "memory": "192Mi"},
            "limits": {"memory": "512Mi"},
        },
        "securityContext": {
            "allowPrivilegeEscalation": False,
            "readOnlyRootFilesystem": True,
            "capabilities": {"drop": ["ALL"]},
        },
    }
    if options.cert_manager:
        container["volumeMounts"] = [{"name": "tls", "mountPath": _CERT_DIR, "readOnly": True}]
    return container


def _arguments(options: Options) -> list[str]:
    settle = options.settle_seconds
    return [
        "run",
        *(f"--argo-identity={each}" for each in options.argo_identities),
        *([f"--settle-seconds={settle:g}"] if settle is not None else []),
        *(f"--namespace={each}" for each in options.watch_namespaces),
        *([f"--cert-dir={_CERT_DIR}"] if options.cert_manager else []),
    ]


def probe(path: str, *, period: int, failures: int) -> Json:
    return {
        "httpGet": {"path": path, "port": "metrics"},
        "periodSeconds": period,
        "timeoutSeconds": 3,
        "failureThreshold": failures,
    }
