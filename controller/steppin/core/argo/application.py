"""The fields of an Argo CD Application that steppin reads, and what Argo CD will do next."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

from steppin.core.model import Json

IN_CLUSTER, IN_CLUSTER_SERVER = "in-cluster", "https://kubernetes.default.svc"
RUNNING, TERMINATING = "Running", "Terminating"
ONLY_OUT_OF_SYNC = "ApplyOutOfSyncOnly=true"

_TRACKING_ID = "argocd.argoproj.io/tracking-id"
# The one that Argo CD's Helm chart chooses, then Argo CD's default.
_TRACKING_LABELS = ("argocd.argoproj.io/instance", "app.kubernetes.io/instance")


class ResourceKey(NamedTuple):
    kind: str
    namespace: str
    name: str

    @classmethod
    def of(cls, entry: Json) -> Self:
        return cls(entry.get("kind", ""), entry.get("namespace", ""), entry.get("name", ""))


@dataclass(frozen=True, slots=True)
class WaitingSync:
    """An Application whose sync cannot end until some Rollouts are Healthy."""

    namespace: str
    name: str
    resource_version: str
    in_cluster: bool
    """Its destination says so. Any other name or address may stand for this cluster too."""
    rollouts: tuple[ResourceKey, ...]
    revisions: tuple[str, ...]
    """Those being synced, one for each source."""
    target_revisions: tuple[str, ...]
    superseded: bool
    """Since the sync began, Argo CD has found something else to sync, and it differs from live."""
    hook_running: bool
    automated: bool
    """Auto-sync is on, and would take up what is out of sync."""
    next_applies: frozenset[ResourceKey] | None
    """What the next sync is confined to, under ApplyOutOfSyncOnly."""

    @classmethod
    def of(cls, application: Json) -> Self | None:
        metadata, spec = application["metadata"], application.get("spec") or {}
        status = application.get("status") or {}
        operation = status.get("operationState") or {}
        if operation.get("phase") != RUNNING or metadata.get("deletionTimestamp"):
            return None
        result = operation.get("syncResult") or {}
        tasks = result.get("resources") or ()
        # A Running sync that has finished has failed, and waits to try the same revision again.
        awaited = "Failed" if operation.get("finishedAt") else RUNNING
        rollouts = tuple(
            ResourceKey.of(each)
            for each in tasks
            if (each.get("group"), each.get("kind")) == ("argoproj.io", "Rollout")
            if each.get("hookPhase") == awaited
        )
        if not rollouts:
            return None

        destination, policy = spec.get("destination") or {}, spec.get("syncPolicy") or {}
        resources = status.get("resources") or ()
        differing = [each for each in resources if each.get("status") != "Synced"]
        confined = ONLY_OUT_OF_SYNC in (policy.get("syncOptions") or ())
        return cls(
            namespace=metadata["namespace"],
            name=metadata["name"],
            resource_version=metadata["resourceVersion"],
            in_cluster=is_in_cluster(destination),
            rollouts=rollouts,
            revisions=_revisions(result),
            target_revisions=_revisions(status.get("sync") or {}),
            superseded=_is_superseded(spec, status),
            hook_running=any(
                each.get("hookType") and each.get("hookPhase") == RUNNING for each in tasks
            ),
            automated=is_automated(policy) and _takes_up(policy["automated"], differing, resources),
            next_applies=frozenset(map(ResourceKey.of, differing)) if confined else None,
        )

    @property
    def title(self) -> str:
        return f"Application {self.namespace}/{self.name}"

    def deploys(self, metadata: Json) -> bool:
        """Whether the object with this metadata is its own, and no namesake in another cluster."""
        return self.in_cluster or _tracked_by(metadata) in (
            self.name,
            f"{self.namespace}_{self.name}",
        )


def is_in_cluster(destination: Json) -> bool:
    if name := destination.get("name"):
        return bool(name == IN_CLUSTER)
    return str(destination.get("server")).rstrip("/") == IN_CLUSTER_SERVER


def is_automated(sync_policy: Json) -> bool:
    automated = sync_policy.get("automated")
    return isinstance(automated, dict) and automated.get("enabled") is not False


def _takes_up(automated: Json, differing: list[Json], resources: Any) -> bool:
    """Auto-sync starts nothing for a prune that it may not do, or that would leave nothing."""
    if not automated.get("prune"):
        return not all(each.get("requiresPruning") for each in differing)
    empties = all(each.get("requiresPruning") for each in resources)
    return bool(automated.get("allowEmpty")) or not empties


def _is_superseded(spec: Json, status: Json) -> bool:
    """After a sync that failed, auto-sync starts another only for other revisions or sources."""
    operation, target = status["operationState"], status.get("sync") or {}
    # Until Argo CD has looked at Git again, its target may be older than the sync, not newer.
    if status.get("reconciledAt", "") <= operation.get("startedAt", ""):
        return False
    if target.get("status") != "OutOfSync":
        return False
    result = operation["syncResult"]
    if _revisions(target) != _revisions(result):
        return True
    compared, synced = _sources(target.get("comparedTo") or {}), _sources(result)
    return synced != compared and ("sourceHydrator" in spec or synced != _sources(spec))


def _revisions(holder: Json) -> tuple[str, ...]:
    return tuple(holder.get("revisions") or [holder.get("revision", "")])


def _sources(holder: Json) -> Any:
    return _without_blanks(holder.get("sources") or [holder.get("source")])


def _without_blanks(value: Any) -> Any:
    """Argo CD leaves out of its own copy whatever is empty or false."""
    if isinstance(value, dict):
        return {key: kept for key, each in value.items() if (kept := _without_blanks(each))}
    return [*map(_without_blanks, value)] if isinstance(value, list) else value


def _tracked_by(metadata: Json) -> str | None:
    annotations: Mapping[str, str] = metadata.get("annotations") or {}
    if _TRACKING_ID in annotations:
        return annotations[_TRACKING_ID].partition(":")[0]
    labels: Mapping[str, str] = metadata.get("labels") or {}
    return next((labels[key] for key in _TRACKING_LABELS if key in labels), None)
