"""The controller's writes. Each names the resourceVersion that was judged."""

import logging

from steppin.cluster.live import read_pin
from steppin.cluster.resources import APPLICATIONS, ROLLOUT_PINS, ROLLOUTS
from steppin.core import keys
from steppin.core.argo.application import TERMINATING, WaitingSync
from steppin.core.argo.rollout import Metadata
from steppin.core.decide.actions import Action, PatchStatus, SetClearance, SetDeadline, SetMarker
from steppin.core.decide.status import is_news
from steppin.core.decide.wake_backoff import wake_patch
from steppin.core.model import Json
from steppin.core.pin.reasons import Reason, State
from steppin.core.pin.rolloutpin import Owner, PinSpec, RolloutPin, RolloutPinStatus
from steppin.kube.client import Client
from steppin.kube.errors import Conflict, KubeError
from steppin.kube.events import EventRecorder, EventType, reference
from steppin.kube.resources import REPLICA_SETS, Key, Resource
from steppin.runtime.caches import Caches
from steppin.runtime.errors import NotStored
from steppin.runtime.metrics import Metrics

log = logging.getLogger(__name__)


class Writer:
    def __init__(
        self, client: Client, caches: Caches, events: EventRecorder, metrics: Metrics
    ) -> None:
        self._client = client
        self._caches = caches
        self._events = events
        self._metrics = metrics
        self.misowned: set[Key] = set()
        """The RolloutPins whose owner references `own` last failed to mend."""

    async def act(self, rollout: Metadata, action: Action) -> None:
        match action:
            case PatchStatus():
                await self._patch_rollout(rollout, {"status": action.patch}, "status")
                self._metrics.wrote("rollout_status")
                self.announce(rollout, "Normal", action.event, action.message)
            case SetMarker():
                await self._patch_rollout(rollout, _annotation(keys.MARKER, action.text))
                self._metrics.wrote("marker")
                log.info("Set the marker", extra=_fields(rollout) | {"marker": action.text})
            case SetClearance():
                await self._patch_rollout(rollout, _annotation(keys.CLEARANCE, action.text))
                self._metrics.wrote("clearance")
                log.info("Set the clearance", extra=_fields(rollout) | {"clearance": action.text})
            case SetDeadline(replica_set=old):
                patch = _annotation(keys.SCALE_DOWN_DEADLINE, action.deadline)
                patch["metadata"]["resourceVersion"] = old.resource_version
                stored = await self._client.patch(REPLICA_SETS, rollout.namespace, old.name, patch)
                self._caches.replica_sets.remember(_changed(stored, old.resource_version))
                self._metrics.wrote("deadline")
                self.announce(rollout, "Normal", action.event, action.message)

    async def wake(self, rollout: Metadata) -> None:
        patch = {"status": wake_patch(rollout.resource_version)}
        await self._patch_rollout(rollout, patch, "status")
        self._metrics.wrote("wake")
        log.debug("Woke Argo Rollouts", extra=_fields(rollout))

    async def terminate(self, sync: WaitingSync) -> Json:
        """As `argocd app terminate-op` does. An Application has no status subresource."""
        patch = {
            "metadata": {"resourceVersion": sync.resource_version},
            "status": {"operationState": {"phase": TERMINATING}},
        }
        stored = await self._client.patch(APPLICATIONS, sync.namespace, sync.name, patch)
        _changed(stored, sync.resource_version)
        self._metrics.wrote("sync")
        return stored

    async def own(self, rollout: Metadata, pin: RolloutPin | None) -> RolloutPin:
        """The object that carries the status. The Rollout owns it only while Git does not.

        The status matters more than the owner, so one that cannot be mended is returned as it is.
        """
        owner = Owner(
            api_version=ROLLOUTS.api_version,
            kind=ROLLOUTS.kind,
            name=rollout.name,
            uid=rollout.uid,
            controller=True,
        )
        if pin is None:
            metadata = {"name": rollout.name, "ownerReferences": _dump_owners([owner])}
            body = {"metadata": metadata, "spec": {}}
            return self._stored(await self._client.create(ROLLOUT_PINS, rollout.namespace, body))

        present = pin.metadata.owner_references
        wanted = [each for each in present if (each.kind, each.name) != (owner.kind, owner.name)]
        if len(wanted) < len(present) and pin.spec == PinSpec():
            wanted.append(owner)
        if set(wanted) == set(present):
            return pin
        patch = {"metadata": {"ownerReferences": _dump_owners(wanted) or None}}
        try:
            return self._stored(await self._patch(ROLLOUT_PINS, pin.metadata, patch))
        except Conflict:
            raise
        except KubeError as error:
            self.misowned.add((rollout.namespace, rollout.name))
            fields = _fields(rollout) | {"error": str(error)}
            log.warning("Cannot change the owner of a RolloutPin; will try again", extra=fields)
            return pin

    async def report(
        self, pin: RolloutPin, record: RolloutPinStatus, rollout: Metadata | None
    ) -> None:
        if record == pin.status:
            return
        # In a merge patch, only a null removes a field.
        absent = dict.fromkeys(RolloutPinStatus().model_dump())
        status = absent | record.model_dump(mode="json", exclude_none=True)
        self._stored(await self._patch(ROLLOUT_PINS, pin.metadata, {"status": status}, "status"))
        self._metrics.wrote("pin_status")
        if rollout is not None:
            self._announce_change(rollout, pin.status, record)

    def _announce_change(
        self, rollout: Metadata, before: RolloutPinStatus, after: RolloutPinStatus
    ) -> None:
        if before.applied_pin != after.applied_pin:
            was, new = before.applied_pin or "none", after.applied_pin or "none"
            moved = f"The pin moved from {was} to {new}"
            self.announce(rollout, "Normal", "PinMoved", moved)
        if (now := after.ready) and is_news(before, after):
            kind: EventType = "Warning" if Reason(now.reason).state is State.STALLED else "Normal"
            self.announce(rollout, kind, now.reason, now.message)

    def announce(self, rollout: Metadata, kind: EventType, reason: str, message: str) -> None:
        about = reference(ROLLOUTS, rollout.namespace, rollout.name, rollout.uid)
        self._events.record(about, kind, reason, message)
        level = logging.WARNING if kind == "Warning" else logging.INFO
        log.log(level, reason, extra=_fields(rollout) | {"detail": message})

    async def _patch_rollout(
        self, rollout: Metadata, patch: Json, subresource: str | None = None
    ) -> None:
        stored = await self._patch(ROLLOUTS, rollout, patch, subresource)
        self._caches.rollouts.remember(_changed(stored, rollout.resource_version))

    async def _patch(
        self, resource: Resource, judged: Metadata, patch: Json, subresource: str | None = None
    ) -> Json:
        metadata = patch.get("metadata", {}) | {"resourceVersion": judged.resource_version}
        return await self._client.patch(
            resource,
            judged.namespace,
            judged.name,
            patch | {"metadata": metadata},
            subresource=subresource,
        )

    def _stored(self, obj: Json) -> RolloutPin:
        self._caches.pins.remember(obj)
        return read_pin(obj)


def _changed(stored: Json, judged_version: str) -> Json:
    """Otherwise the same write would be decided on again at once, and nothing ever reported."""
    if stored["metadata"]["resourceVersion"] == judged_version:
        raise NotStored(
            f"the API server accepted a change to the {stored['kind']} and stored nothing. "
            "An admission policy may be undoing it."
        )
    return stored


def _annotation(key: str, value: str | None) -> Json:
    return {"metadata": {"annotations": {key: value}}}


def _dump_owners(owners: list[Owner]) -> list[Json]:
    return [owner.model_dump(exclude_none=True) for owner in owners]


def _fields(rollout: Metadata) -> dict[str, str | None]:
    return {"rollout": f"{rollout.namespace}/{rollout.name}"}
