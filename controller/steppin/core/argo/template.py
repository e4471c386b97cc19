"""When two pod templates are one version.

`identity` compares two that people wrote, as Argo does once defaults are filled in. A ReplicaSet's
has also passed through Argo and the API server, so `Template.digest` leaves out what they add too.
"""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from typing import Any

from steppin.core import keys
from steppin.core.argo.quantity import amount
from steppin.core.argo.template_id import as_argo_compares, template_id
from steppin.core.model import Json, digest

MetadataKey = tuple[str, str]
"""`labels` or `annotations`, and a key in it."""

# The API server fills these in on a ReplicaSet, and not on the Rollout that it came from.
_DEFAULTS: dict[str, object] = {
    "apiVersion": "v1",
    "defaultMode": 420,
    "dnsPolicy": "ClusterFirst",
    "expirationSeconds": 3600,
    "failureThreshold": 3,
    "path": "/",
    "periodSeconds": 10,
    "protocol": "TCP",
    "restartPolicy": "Always",
    "schedulerName": "default-scheduler",
    "scheme": "HTTP",
    "successThreshold": 1,
    "terminationGracePeriodSeconds": 30,
    "terminationMessagePath": "/dev/termination-log",
    "terminationMessagePolicy": "File",
    "timeoutSeconds": 1,
    "volumeMode": "Filesystem",
}
# Argo or the API server adds these, with values that depend on other things.
_INJECTED = frozenset(
    {
        keys.POD_HASH_LABEL,
        "affinity",
        "divisor",
        "imagePullPolicy",
        "serviceAccount",
        "serviceAccountName",
    }
)
_QUANTITY_FIELDS = frozenset({"cpu", "memory", "ephemeral-storage", "storage", "sizeLimit"})


@dataclass(frozen=True, slots=True)
class Template:
    """`digest` is the same for a Rollout's template and for the ReplicaSet made from it.

    It is evidence, not Argo's own hash: two templates that differ only in a field left out above
    share a digest, and an admission policy that edits ReplicaSets gives them another.
    """

    digest: str = ""
    images: tuple[str, ...] = ()
    spec_digest: str = field(default="", compare=False)
    metadata: tuple[tuple[MetadataKey, object], ...] = field(default=(), compare=False)
    """The two halves of what `digest` covers."""
    id: str = field(default="", compare=False)
    """What an approval names. Unlike `digest`, it leaves out no setting."""

    @classmethod
    def of(cls, template: Any) -> "Template":
        if not isinstance(template, dict):
            raise ValueError("a pod template must be a map")
        essence = _essence(template)
        metadata = tuple(metadata_of(essence.get("metadata")).items())
        spec = digest(essence.get("spec"))
        return cls(digest(essence), _images(template), spec, metadata, template_id(template))

    def matches(self, other: "Template", role_keys: Collection[MetadataKey]) -> bool:
        """Argo overwrites a template's own label that is also a role's, and later removes it."""
        if self.digest == other.digest:
            return True
        if not (role_keys and self.spec_digest and self.spec_digest == other.spec_digest):
            return False
        ours, theirs = (
            {k: v for k, v in each.metadata if k not in role_keys} for each in (self, other)
        )
        return ours == theirs


def metadata_of(metadata: object) -> dict[MetadataKey, object]:
    given = metadata if isinstance(metadata, dict) else {}
    sections = ((name, given.get(name)) for name in ("labels", "annotations"))
    return {
        (name, key): value
        for name, section in sections
        if isinstance(section, dict)
        for key, value in section.items()
    }


def identity(template: Json) -> Json:
    """Equal for two templates if going from one to the other starts no release."""
    return as_argo_compares(template)


def settings_in(template: Json) -> frozenset[str]:
    """A digest of each setting of an `identity`, but for the images.

    They tell what a cluster has added to a template, and show no value to whoever reads them.
    """
    return frozenset(digest(each)[:8] for each in _leaves(template, ()))


def _leaves(value: Any, path: tuple[object, ...]) -> Iterator[tuple[object, ...]]:
    if isinstance(value, dict) and value:
        for key in value.keys() - {"image"} if "name" in value else value:
            yield from _leaves(value[key], (*path, key))
    elif isinstance(value, list) and all(isinstance(each, dict) for each in value):
        # Argo's own anti-affinity names the stable version.
        for each in (
            each for each in value if "name" in each or keys.POD_HASH_LABEL not in str(each)
        ):
            yield from _leaves(each, (*path, each.get("name") or digest(each)))
    else:
        yield *path, value


def _images(template: Json) -> tuple[str, ...]:
    spec = template.get("spec")
    if not isinstance(spec, dict):
        return ()
    groups = (spec.get("containers"), spec.get("initContainers"))
    containers = (each for group in groups if isinstance(group, list) for each in group)
    images = (each.get("image") for each in containers if isinstance(each, dict))
    return tuple(dict.fromkeys(image for image in images if isinstance(image, str)))


def _essence(value: Any) -> Any:
    if isinstance(value, list):
        return [_essence(item) for item in value]
    if not isinstance(value, dict):
        return value
    kept = {}
    for key, item in value.items():
        if key in _INJECTED or _DEFAULTS.get(key) == item:
            continue
        if essence := amount(item) if key in _QUANTITY_FIELDS else _essence(item):
            kept[str(key)] = essence
    return kept
