"""The id of a pod template: the same from a manifest as from the object that a cluster stores.

Approvals in Git hold these ids. A rule that gives some template another id needs a new prefix.
A suffix stands for the fields of `volumes` that steppin does not know, which Argo's CRD keeps.
An Argo that does not know them either drops them when it next writes the Rollout.
"""

from collections.abc import Iterator
from typing import Any

from steppin.core import keys
from steppin.core.argo.pod_fields import FIELDS, QUANTITIES, QUANTITY, STRINGS, UNLISTED, PodField
from steppin.core.argo.quantity import amount
from steppin.core.model import Json, digest

ID_PATTERN = "t1-[0-9a-f]{8}(-[0-9a-f]{8})?"
_NOT_FROM_GIT = (keys.POD_HASH_LABEL, "kubectl.kubernetes.io/restartedAt")
_IMAGE_FIELDS = {"Container": ("image", "imagePullPolicy"), "Image": ("reference", "pullPolicy")}
_ANY_FIELD = PodField(UNLISTED)
# Maps, structs that are held by value, and those that the API server fills in.
_NEVER_NIL = (
    *(STRINGS, QUANTITIES, "Metadata", "Pod", "Resources", "Storage"),
    *("PodSecurity", "EmptyDir"),
)


def template_id(template: Json) -> str:
    parts = filter(None, [_unknown_in_volumes(template)])
    known = digest(_settings(template, "Template", False))
    return "-".join(("t1", known[:8], *(digest(each)[:8] for each in parts)))


def without_suffix(template_id: str | None) -> str | None:
    return template_id and template_id[: len("t1-00000000")]


def is_same_id(one: str | None, other: str | None) -> bool:
    """One with no suffix says nothing of those fields: it is older, or they were pruned."""
    return one in (other, without_suffix(other)) or other == without_suffix(one)


def as_argo_compares(template: Json) -> Json:
    """The settings, and also what sets nothing and yet makes Argo start a release."""
    return dict(_settings(template, "Template", True))


def _unknown_in_volumes(template: Json) -> Json:
    """Each such setting by its path."""

    def search(value: Any, kind: str, path: str) -> Iterator[tuple[str, Any]]:
        for index, item in enumerate(value) if isinstance(value, list) else ():
            yield from search(item, kind, f"{path}[{index}]")
        for name, item in value.items() if isinstance(value, dict) and kind in FIELDS else ():
            if field := FIELDS[kind].get(name):
                yield from search(item, field.kind, f"{path}.{name}")
            elif item is not None:
                yield f"{path}.{name}", item

    spec = template.get("spec")
    return dict(search(spec.get("volumes"), "Volume", "volumes")) if isinstance(spec, dict) else {}


def _settings(value: Any, kind: str, exact: bool) -> Any:
    """Without what the API server prunes, fills in or spells differently."""
    if isinstance(value, list):
        return [_settings(item, kind, exact) for item in value]
    if kind == QUANTITY:
        return amount(value)
    if not isinstance(value, dict):
        return int(value) if isinstance(value, float) and value.is_integer() else value
    if kind in (STRINGS, QUANTITIES):
        left_out = (keys.POD_HASH_LABEL,) if exact else _NOT_FROM_GIT
        given = ((k, v) for k, v in value.items() if v is not None and k not in left_out)
        return {str(k): amount(v) if kind == QUANTITIES else v for k, v in given}
    fields, kept = FIELDS.get(kind), {}
    for name, item in value.items():
        field = _ANY_FIELD if fields is None else fields.get(name)
        if field is None or item is None:
            continue
        setting = _settings(item, field.kind, exact)
        counts = field.empty_counts or (exact and _is_pointer(name, field, setting))
        if (setting or counts) and setting != field.default:
            kept[str(name)] = setting
    return _without_derived(kept, kind)


def _is_pointer(name: str, field: PodField, setting: object) -> bool:
    """Whether Go tells this empty value from an absent one."""
    return name == "optional" or (setting == {} and field.kind not in _NEVER_NIL)


def _without_derived(settings: Json, kind: str) -> Json:
    """The defaults that depend on another field."""
    if kind == "Pod" and "serviceAccount" in settings:
        settings.setdefault("serviceAccountName", settings.pop("serviceAccount"))
    if kind in _IMAGE_FIELDS:
        image, policy = _IMAGE_FIELDS[kind]
        if settings.get(policy) == _default_pull_policy(str(settings.get(image, ""))):
            del settings[policy]
    return settings


def _default_pull_policy(image: str) -> str:
    name, _, pinned = image.partition("@")
    tag = name.rpartition("/")[2].partition(":")[2]
    return "Always" if tag == "latest" or (name and not tag and not pinned) else "IfNotPresent"
