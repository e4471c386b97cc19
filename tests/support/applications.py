"""Argo CD's Application in the middle of a sync, and a CRD for it that lets any field through."""

from steppin.cluster.resources import APPLICATIONS

OLD, NEW = "a" * 40, "b" * 40
SOURCE = {"repoURL": "https://git.example.test/deploy", "path": "app"}
ELSEWHERE = {"server": "https://prod.example.test"}


def application_crd():
    anything = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
    version = {"name": APPLICATIONS.version, "served": True, "storage": True}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{APPLICATIONS.plural}.{APPLICATIONS.group}"},
        "spec": {
            "group": APPLICATIONS.group,
            "scope": "Namespaced",
            "names": {"kind": APPLICATIONS.kind, "plural": APPLICATIONS.plural},
            "versions": [version | {"schema": {"openAPIV3Schema": anything}}],
        },
    }


def entry(namespace="shop", kind="Rollout", **fields):
    return {"group": "argoproj.io", "kind": kind, "namespace": namespace, "name": "web", **fields}


def waiting(namespace="shop", name="web", *, target=NEW, **spec):
    """Its sync to OLD waits for the Rollout `web` in that namespace."""
    return {
        "metadata": {"name": name},
        "spec": {
            "source": SOURCE,
            "destination": {"server": "https://kubernetes.default.svc"},
            "syncPolicy": {"automated": {}},
            **spec,
        },
        "operation": {"sync": {"revision": OLD}},
        "status": {
            "reconciledAt": "2030-01-01T00:03:00Z",
            "sync": {"status": "OutOfSync", "revision": target, "comparedTo": {"source": SOURCE}},
            "resources": [entry(namespace, status="OutOfSync")],
            "operationState": {
                "phase": "Running",
                "startedAt": "2030-01-01T00:00:00Z",
                "syncResult": {
                    "revision": OLD,
                    "source": SOURCE,
                    "resources": [entry(namespace, hookPhase="Running")],
                },
            },
        },
    }
