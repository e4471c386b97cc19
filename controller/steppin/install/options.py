"""The choices that one install makes."""

from dataclasses import dataclass
from importlib.metadata import version

from steppin.core.keys import DEFAULT_ARGO_IDENTITY
from steppin.kube.resources import Json

NAME = "steppin"
VERSION = version("steppin")
RUNBOOK_URL = "docs/runbook.md"
"""The project has no address of its own, so each install names its copy."""
LABELS = {"app.kubernetes.io/name": NAME}
ADMISSION_LABELS = LABELS | {"admissions.enforcer/disabled": "true"}
"""Or AKS edits each namespaceSelector, and the next server-side apply conflicts with it."""


@dataclass(frozen=True)
class Options:
    namespace: str = NAME
    image: str = f"{NAME}:{VERSION}"
    replicas: int = 2
    watch_namespaces: tuple[str, ...] = ()
    """Empty for the whole cluster."""
    argo_identities: tuple[str, ...] = (DEFAULT_ARGO_IDENTITY,)
    settle_seconds: float | None = None
    cert_manager: bool = False
    monitoring: bool = False
    runbook_url: str = RUNBOOK_URL
    pin_writers: tuple[str, ...] = ()
    """Empty to let anyone who can edit a Rollout move its pin."""
    break_glass_groups: tuple[str, ...] = ()

    @property
    def identity(self) -> str:
        return f"system:serviceaccount:{self.namespace}:{NAME}"


def manifest(api_version: str, kind: str, name: str, namespace: str | None, **body: object) -> Json:
    place = {"namespace": namespace} if namespace else {}
    metadata = {"name": name, **place, "labels": dict(LABELS)}
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata, **body}
