"""Writes the Kustomize base, a component for each option, and the generated parts of the chart.

A test fails while one is stale.
"""

import shutil
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from steppin.cluster import permissions
from steppin.cluster.installation import OLDEST_KUBERNETES
from steppin.core.pin.crd import rollout_pin_crd
from steppin.install.alerts import alert_rules
from steppin.install.dashboard import dashboard
from steppin.install.objects import objects, parts
from steppin.install.options import NAME, VERSION, Options
from steppin.install.policies import policies
from steppin.install.proposer import proposer_container
from steppin.install.rbac import FOR_PEOPLE, rules
from steppin.install.tls import certificate, webhooks
from steppin.install.yaml_text import as_yaml
from steppin.kube.resources import Json

# Nothing in these folders is written by hand.
GENERATED_FOLDERS = ("base", "components", "chart/generated")
_NOTICE = "# Generated from controller/steppin/install by `make generate`. Do not edit.\n"

_PIN_WRITERS = Options(
    pin_writers=("system:serviceaccount:argocd:argocd-application-controller",),
    break_glass_groups=("steppin-break-glass",),
)
COMPONENTS = {
    "pin-writers": _PIN_WRITERS,
    "cert-manager": Options(cert_manager=True),
    "chosen-namespaces": Options(watch_namespaces=("team-a", "team-b")),
    "monitoring": Options(monitoring=True),
}


def generated_files() -> dict[str, str]:
    return {
        path: _NOTICE + text if path.endswith(".yaml") else text
        for path, text in (kustomize_files() | chart_files()).items()
    }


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
        "chart/generated/propose.yaml": as_yaml(proposer_container()),
        "chart/generated/alerts.yaml": as_yaml(alert_rules()),
        "chart/generated/dashboard.json": dashboard(),
    }


def kustomize_files() -> dict[str, str]:
    base = {f"{name}.yaml": as_yaml(*part) for name, part in parts(Options()).items() if part}
    base["kustomization.yaml"] = as_yaml(_kustomization("v1beta1", "Kustomization", [*base]))
    files = {f"base/{name}": text for name, text in base.items()}
    for component, options in COMPONENTS.items():
        for name, text in _component(options).items():
            files[f"components/{component}/{name}"] = text
    return files


def _kustomization(version: str, kind: str, resources: list[str]) -> Json:
    return {
        "apiVersion": f"kustomize.config.k8s.io/{version}",
        "kind": kind,
        "resources": resources,
    }


def _component(options: Options) -> dict[str, str]:
    # The others come after pin-writers, and patch its policy too if it is there.
    before = Options() if options.pin_writers else _PIN_WRITERS
    after = replace(
        options,
        pin_writers=_PIN_WRITERS.pin_writers,
        break_glass_groups=_PIN_WRITERS.break_glass_groups,
    )
    base, wanted = ({_id(each): each for each in objects(given)} for given in (before, after))
    patches = [_patch(obj, wanted.get(key)) for key, obj in base.items() if wanted.get(key) != obj]
    component = _kustomization("v1alpha1", "Component", ["resources.yaml"])
    return {
        "kustomization.yaml": as_yaml(component | ({"patches": patches} if patches else {})),
        "resources.yaml": as_yaml(*(obj for key, obj in wanted.items() if key not in base)),
    }


def _id(obj: Json) -> tuple[str, str | None, str]:
    return obj["kind"], obj["metadata"].get("namespace"), obj["metadata"]["name"]


def _patch(obj: Json, wanted: Json | None) -> Json:
    kind, _, name = _id(obj)
    deletion = {"$patch": "delete", "kind": kind, "metadata": {"name": name}}
    patch = deletion if wanted is None else list(_operations(obj, wanted, ""))
    return {"target": {"kind": kind, "name": name}, "patch": as_yaml(patch)}


def _operations(old: Any, new: Any, path: str) -> Iterator[Json]:
    """A JSON Patch that adds where it can, so that components combine."""
    if isinstance(old, dict) and isinstance(new, dict) and old.keys() <= new.keys():
        for key, value in new.items():
            inner = f"{path}/{key.replace('~', '~0').replace('/', '~1')}"
            if key in old:
                yield from _operations(old[key], value, inner)
            else:
                yield {"op": "add", "path": inner, "value": value}
    elif isinstance(old, list) and isinstance(new, list) and len(old) <= len(new):
        for index, item in enumerate(old):
            yield from _operations(item, new[index], f"{path}/{index}")
        yield from ({"op": "add", "path": f"{path}/-", "value": item} for item in new[len(old) :])
    elif old != new:
        yield {"op": "replace", "path": path, "value": new}


if __name__ == "__main__":
    root, files = Path(__file__).parents[1] / "manifests", generated_files()
    for folder in GENERATED_FOLDERS:
        shutil.rmtree(root / folder, ignore_errors=True)
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
