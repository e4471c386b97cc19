"""The pods that a source runs besides its Rollouts', and the objects that pods need."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import NamedTuple

from steppin.core.model import Json
from steppin.repo.errors import RepoError
from steppin.repo.git.tree import Tree
from steppin.repo.sources.rendering import RUNS_PODS, renders
from steppin.repo.sources.source import Source
from steppin.repo.yaml.documents import dig, parse, sequence, spans

_KIND = re.compile(rf"(?m)^kind: *[\"']?({RUNS_PODS})\b")
_REFERENCES = {
    **dict.fromkeys(("configMap", "configMapRef", "configMapKeyRef"), "ConfigMap"),
    **dict.fromkeys(("secret", "secretRef", "secretKeyRef", "imagePullSecrets"), "Secret"),
    "persistentVolumeClaim": "PersistentVolumeClaim",
    "serviceAccountName": "ServiceAccount",
}
_NAMES = ("name", "secretName", "claimName")
_DATA = (("data",), ("binaryData",), ("stringData",), ("spec", "encryptedData"))


class Need(NamedTuple):
    name: str
    """An object's kind and name."""
    key: str = ""

    def __str__(self) -> str:
        return f"the key {self.key} of {self.name}" if self.key else self.name

    def among(self, objects: Mapping[str, Json]) -> object:
        """The object or the key's value. None if these objects lack it."""
        data = objects.get(self.name)
        # Git need not list the keys of an ExternalSecret, so it may have any.
        if not (data and self.key) or data.get("kind") == "ExternalSecret":
            return data
        values = (dig(data, *each, self.key) for each in _DATA)
        return next((each for each in values if each is not None), None)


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


def needs_of(data: object, kind: str | None = None) -> Iterator[Need]:
    """Each object that the pod templates in this data refer to, and each key that it must have."""
    if isinstance(data, list):
        yield from (found for each in data for found in needs_of(each, kind))
    elif isinstance(data, dict):
        name = next(filter(None, map(data.get, _NAMES)), None)
        if kind and name and not data.get("optional"):
            keys = (dig(each, "key") for each in (data, *sequence(data, "items")))
            yield from (Need(f"{kind} {name}", str(each)) for each in keys if each)
        for key, each in data.items():
            yield from needs_of(each, kind if key in _NAMES else _REFERENCES.get(key))
    elif kind:
        yield Need(f"{kind} {data}")
