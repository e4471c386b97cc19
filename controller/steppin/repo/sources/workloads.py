"""The pods that a source runs besides its Rollouts', and the objects that pods need."""

import re
from collections.abc import Iterator
from contextlib import suppress

from steppin.repo.errors import RepoError
from steppin.repo.git.tree import Tree
from steppin.repo.sources.rendering import RUNS_PODS, renders
from steppin.repo.sources.source import Source
from steppin.repo.yaml.documents import dig, parse, spans

_KIND = re.compile(rf"(?m)^kind: *[\"']?({RUNS_PODS})\b")
_REFERENCES = {
    **dict.fromkeys(("configMap", "configMapRef", "configMapKeyRef"), "ConfigMap"),
    **dict.fromkeys(("secret", "secretRef", "secretKeyRef", "imagePullSecrets"), "Secret"),
    "persistentVolumeClaim": "PersistentVolumeClaim",
    "serviceAccountName": "ServiceAccount",
}
_NAMES = ("name", "secretName", "claimName")


def pod_templates(tree: Tree, source: Source) -> dict[str, object]:
    """Those that it renders, each by its workload's kind and name. It takes no further render."""
    found = {}
    for span in () if source.is_plain else spans("", renders(tree, source)[0]):
        if kind := _KIND.search(span.content):
            with suppress(RepoError):
                data = parse(span).data
                pods = dig(data, "spec", "template") or dig(data, "spec", "jobTemplate")
                found[f"{kind[1]} {dig(data, 'metadata', 'name')}"] = pods
    return found


def needs_of(data: object, kind: str | None = None) -> Iterator[str]:
    """The kind and name of each object that the pod templates in this data refer to."""
    if isinstance(data, list):
        yield from (found for each in data for found in needs_of(each, kind))
    elif isinstance(data, dict):
        for key, each in data.items():
            yield from needs_of(each, kind if key in _NAMES else _REFERENCES.get(key))
    elif kind:
        yield f"{kind} {data}"
