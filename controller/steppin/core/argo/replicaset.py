"""The fields of a Rollout's ReplicaSet, and of a referenced workload, that steppin reads."""

import json
from dataclasses import dataclass

from steppin.core import keys
from steppin.core.argo.template import Template
from steppin.core.model import Json


@dataclass(frozen=True, slots=True)
class ReplicaSet:
    name: str
    pod_hash: str
    rollout: str = ""
    rollout_uid: str = ""
    resource_version: str = ""
    created: str = ""
    revision: int = 0
    template: Template = Template()  # noqa: RUF009 (it is frozen)
    wanted: int = 0
    pods: int = 0
    available: int = 0
    deadline: str | None = None

    @classmethod
    def of(cls, obj: Json) -> "ReplicaSet | None":
        """None unless a Rollout controls it."""
        metadata, spec, status = obj["metadata"], obj["spec"], obj.get("status", {})
        owners = metadata.get("ownerReferences", ())
        owner = next((each for each in owners if each.get("controller")), None)
        if owner is None or owner["kind"] != "Rollout":
            return None
        annotations = metadata.get("annotations", {})
        revision = annotations.get(keys.REVISION, "")
        return cls(
            name=metadata["name"],
            pod_hash=metadata.get("labels", {}).get(keys.POD_HASH_LABEL, ""),
            rollout=owner["name"],
            rollout_uid=owner["uid"],
            resource_version=metadata.get("resourceVersion", ""),
            created=metadata.get("creationTimestamp", ""),
            revision=int(revision) if revision.isdecimal() else 0,
            template=Template.of(own_template(obj)),
            wanted=spec.get("replicas", 1),
            pods=status.get("replicas", 0),
            available=status.get("availableReplicas", 0),
            deadline=annotations.get(keys.SCALE_DOWN_DEADLINE),
        )

    @property
    def steady(self) -> bool:
        return self.wanted == self.pods == self.available

    def runs(self, count: int) -> bool:
        return self.steady and self.wanted == count


@dataclass(frozen=True, slots=True)
class Workload:
    """The Deployment, ReplicaSet or PodTemplate that a `workloadRef` names."""

    generation: int
    template: Template
    replicas: int = 0
    """Its own pods, beside the Rollout's."""

    @classmethod
    def of(cls, obj: Json) -> "Workload":
        template = obj["template"] if "template" in obj else obj["spec"]["template"]
        replicas = obj["spec"].get("replicas", 1) if "spec" in obj else 0
        return cls(obj["metadata"].get("generation", 0), Template.of(template), replicas)


def own_template(replica_set: Json) -> Json:
    """Its template, without the labels and annotations by which Argo marks a pod's present role."""
    template: Json = replica_set["spec"]["template"]
    injected = replica_set["metadata"].get("annotations", {}).get(keys.EPHEMERAL_METADATA)
    if not injected:
        return template
    try:
        added = json.loads(injected)
        metadata = {
            section: {
                key: value for key, value in values.items() if key not in added.get(section, ())
            }
            for section, values in template["metadata"].items()
            if section in ("labels", "annotations")
        }
    except (ValueError, KeyError, AttributeError, TypeError):
        return template
    return template | {"metadata": metadata}
