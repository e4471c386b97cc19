"""The Kustomize base, and a component for each option: the difference that it makes."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from steppin.install.objects import objects, parts
from steppin.install.options import Options
from steppin.install.yaml_text import as_yaml
from steppin.kube.resources import Json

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
