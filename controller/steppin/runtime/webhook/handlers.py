"""Answers the admission webhooks, by putting each request to `core`."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import TypeVar

from pydantic import Field

from steppin.cluster.live import Unreadable, find_pin, observe, read_rollout
from steppin.cluster.resources import ROLLOUTS
from steppin.core import keys
from steppin.core.admission import guards
from steppin.core.admission.gate import gate
from steppin.core.admission.start import keep_down
from steppin.core.admission.switch import judge_switch
from steppin.core.admission.webhooks import PROBE, PROBE_ANSWER
from steppin.core.argo.rollout import Rollout, Status
from steppin.core.decide.observed import Observed
from steppin.core.model import Json, Model
from steppin.core.pin.rolloutpin import RolloutPinStatus, record_in
from steppin.kube.client import Client
from steppin.kube.errors import KubeError
from steppin.kube.resources import Key
from steppin.runtime.caches import Caches

log = logging.getLogger(__name__)

T = TypeVar("T")
_READ_SECONDS = 2


class User(Model):
    username: str


class AdmissionRequest(Model):
    uid: str
    namespace: str = ""
    user_info: User
    dry_run: bool = False
    new: Json = Field(alias="object")
    old: Json = Field(default_factory=dict, alias="oldObject")

    @property
    def statuses(self) -> tuple[Json, Json]:
        return self.old.get("status") or {}, self.new.get("status") or {}

    def as_stored(self) -> Rollout | Unreadable:
        """After a write of the status. Argo CD sends its spec along, and the server drops that."""
        return read_rollout(self.old | {"status": self.statuses[1]})


@dataclass(frozen=True)
class Answer:
    result: str = "passed"
    refusal: str | None = None
    patch: list[Json] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


class Admission:
    def __init__(self, client: Client, caches: Caches, argo_identities: Sequence[str]) -> None:
        self._client = client
        self._caches = caches
        self._argo_identities = argo_identities

    async def start(self, request: AdmissionRequest) -> Answer:
        old, new = request.statuses
        rollout = request.as_stored()
        if isinstance(rollout, Unreadable):
            return Answer()
        status = keep_down(rollout, old, new, datetime.now(UTC))
        return Answer() if status == new else Answer("held", patch=[_add("/status", status)])

    async def gate(self, request: AdmissionRequest) -> Answer:
        old, new = request.statuses
        if request.dry_run and new.get("message") == PROBE:
            return Answer("probe", patch=[_add("/status/message", PROBE_ANSWER)])
        rollout = request.as_stored()
        if isinstance(rollout, Unreadable):
            return Answer("refused", f"steppin lets it advance no further. {rollout.problem}")
        if request.user_info.username in self._argo_identities:
            gated = gate(rollout, old, new, datetime.now(UTC))
            result, status = gated.result.value, gated.status
        else:
            # Mutation comes before validation, so a person must be refused here, not just held.
            result, status = "passed", guards.confine_person(rollout, old, new)
            rollout = rollout.model_copy(update={"status": Status.model_validate(status)})
            if refused := self._refuse_person(request, rollout):
                return refused
            status = guards.with_our_pauses_mended(old, status)
        return Answer(result, patch=[] if status == new else [_add("/status", status)])

    async def people(self, request: AdmissionRequest) -> Answer:
        rollout = request.as_stored()
        if isinstance(rollout, Unreadable):
            return Answer()
        return self._refuse_person(request, rollout) or Answer()

    async def window(self, request: AdmissionRequest) -> Answer:
        rollout = read_rollout(request.old)
        if isinstance(rollout, Unreadable):
            return Answer()
        reading = observe(self._client, request.old, rollout, None)
        observed = await _or_else(reading, lambda: self._caches.observe(rollout, None))
        refusal = guards.refuse_jump(observed)
        return Answer("refused", refusal) if refusal else Answer()

    async def admit(self, request: AdmissionRequest) -> Answer:
        annotations = _annotations(request.new)
        rollout, old = read_rollout(request.new), request.old and read_rollout(request.old)
        if isinstance(rollout, Rollout):
            refusal = guards.refuse_manifest(rollout, old if isinstance(old, Rollout) else None)
            if refusal:
                return Answer("refused", refusal)
        warnings = guards.manifest_warnings(annotations)
        ours = {k: v for k, v in _annotations(request.old).items() if k in keys.OWN_ANNOTATIONS}
        if ours.keys() <= annotations.keys():
            return Answer(warnings=warnings)
        patch = [_add("/metadata/annotations", ours | annotations)]
        return Answer("restored", patch=patch, warnings=warnings)

    async def switch(self, request: AdmissionRequest) -> Answer:
        service = request.new["metadata"].get("name", "")
        owner = _annotations(request.old).get(keys.MANAGED_BY_ROLLOUT)
        owner = _annotations(request.new).get(keys.MANAGED_BY_ROLLOUT, owner)
        # Only Argo's own write says whose Service it is.
        key = (
            (request.namespace, owner)
            if owner
            else self._caches.user_of((request.namespace, service))
        )
        if key is None:
            return Answer()
        reading = self._from_api_server(key, _selected(request.new))
        seen = await _or_else(reading, lambda: self._from_cache(key))
        if seen is None:
            return Answer()
        versions = _selected(request.old), _selected(request.new)
        switch = judge_switch(*seen, service, *versions, datetime.now(UTC))
        if switch.instead is None:
            return Answer(switch.result, switch.refusal)
        asked = request.new["spec"].get("selector") or {}
        selector = asked | {keys.POD_HASH_LABEL: switch.instead}
        return Answer(switch.result, patch=[_add("/spec/selector", selector)])

    def _refuse_person(self, request: AdmissionRequest, rollout: Rollout) -> Answer | None:
        refusal = guards.refuse_person(
            rollout, Status.model_validate(request.old.get("status", {}))
        )
        if refusal is None:
            return None
        user = request.user_info.username
        if user.startswith("system:serviceaccount:") and "rollouts" in user.rpartition(":")[2]:
            refusal += f" If {user} is Argo Rollouts itself, give it to steppin as --argo-identity."
        return Answer("refused", refusal)

    async def _from_api_server(
        self, key: Key, selected: str
    ) -> tuple[Observed, RolloutPinStatus] | None:
        """Argo may have seen a change that this replica's caches have not."""
        obj = await self._client.find(ROLLOUTS, *key)
        rollout = obj and read_rollout(obj)
        if not (obj and isinstance(rollout, Rollout) and _may_guard(rollout, selected)):
            return None
        pin = await find_pin(self._client, *key)
        return await observe(self._client, obj, rollout, pin), record_in(pin)

    def _from_cache(self, key: Key) -> tuple[Observed, RolloutPinStatus] | None:
        rollout, pin = self._caches.rollouts.get(key), self._caches.pins.get(key)
        if not isinstance(rollout, Rollout):
            return None
        return self._caches.observe(rollout, pin), record_in(pin)


async def _or_else(reading: Awaitable[T], from_the_cache: Callable[[], T]) -> T:
    """An answer that comes after the webhook's timeout lets the write through."""
    try:
        return await asyncio.wait_for(reading, _READ_SECONDS)
    except (KubeError, TimeoutError) as error:
        log.warning("Judging from the cache", extra={"error": str(error) or "no answer in time"})
        return from_the_cache()


def _may_guard(rollout: Rollout, selected: str) -> bool:
    """Saves two reads on the way of a canary's revert."""
    return rollout.blue_green is not None or rollout.status.in_flight or not selected


def _add(path: str, value: object) -> Json:
    """In JSON Patch, `add` also replaces."""
    return {"op": "add", "path": path, "value": value}


def _annotations(obj: Json) -> dict[str, str]:
    return dict(obj.get("metadata", {}).get("annotations") or {})


def _selected(service: Json) -> str:
    return str((service.get("spec", {}).get("selector") or {}).get(keys.POD_HASH_LABEL, ""))
