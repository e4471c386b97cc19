"""Carries out `decide` for one Rollout at a time."""

import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace
from datetime import UTC, datetime

from steppin.cluster.live import Unreadable, companion_spec, find_pin, find_workload
from steppin.core import keys
from steppin.core.argo.rollout import Metadata, Rollout
from steppin.core.decide.actions import PatchStatus, SetMarker
from steppin.core.decide.misrouting import follows_routers
from steppin.core.decide.observed import Observed
from steppin.core.decide.phases import Decision, decide
from steppin.core.decide.status import (
    has_nothing_to_record,
    is_only_progress,
    to_store,
    with_failed_write,
    without_rollout,
)
from steppin.core.pin.reasons import Reason
from steppin.core.pin.rolloutpin import RolloutPin, RolloutPinStatus
from steppin.core.routers.table import parts_of
from steppin.kube.client import Client
from steppin.kube.errors import Conflict, KubeError
from steppin.kube.resources import Key
from steppin.runtime.caches import Caches
from steppin.runtime.gate_check import GateCheck
from steppin.runtime.pacing import ReportTurns
from steppin.runtime.router_caches import RouterCaches
from steppin.runtime.waker import Waker
from steppin.runtime.writer import Writer

# A cache that is only behind catches up well within this.
_CATCH_UP_SECONDS = 0.25
# Argo answers a write of the status within this. A report of travel would only get in its way.
_ARGOS_TURN_SECONDS = 0.1
_OWNER_RETRY_SECONDS = 30.0


@dataclass(slots=True)
class _Timers:
    """All that is kept in memory. Losing it only makes steppin wait longer."""

    commit: int
    commit_since: float
    argos_turn_until: float = 0.0


class Reconciler:
    def __init__(
        self,
        client: Client,
        caches: Caches,
        routers: RouterCaches,
        writer: Writer,
        waker: Waker,
        gate_check: GateCheck,
        settle_seconds: float,
    ) -> None:
        self._client = client
        self._caches = caches
        self._routers = routers
        self._writer = writer
        self._waker = waker
        self._gate_check = gate_check
        self._settle_seconds = settle_seconds
        self._timers: dict[Key, _Timers] = {}
        self._turns = ReportTurns()
        caches.emptied.clear()  # Those were the last leader's to deal with.

    async def reconcile(self, key: Key) -> float | None:
        """Returns the seconds until it should run again, unless something changes first."""
        self._writer.misowned.discard(key)
        delay = await self._reconcile(key)
        return _earliest(delay, _OWNER_RETRY_SECONDS if key in self._writer.misowned else None)

    async def _reconcile(self, key: Key) -> float | None:
        rollout, pin = self._caches.rollouts.get(key), self._caches.pins.get(key)
        if rollout is None or rollout.metadata.deletion_timestamp:
            self._forget(key)
            await self._report_missing(pin)
            return None
        if isinstance(rollout, Unreadable):
            self._forget(key)
            await self._report_unreadable(rollout, pin)
            return None
        if not self._caches.knows_workload_of(rollout):
            return _CATCH_UP_SECONDS

        observed = self._observe(key, rollout, pin)
        routing = self._routers.look(key, parts_of(rollout) if follows_routers(observed) else ())
        observed = replace(observed, routing=routing) if routing and routing.parts else observed
        stored = self._stored_record(key, pin)
        decision = decide(observed, stored, datetime.now(UTC))
        if decision.needs_record:
            self._gate_check.needed(key)
        self._waker.note(key, observed, decision.verdict)
        if decision.verdict.action is not None:
            delay = await self._act(observed, pin, decision)
            self._timers[key].argos_turn_until = time.monotonic() + _ARGOS_TURN_SECONDS
            return delay
        if routing is None:  # Only a report waits for the routers, and never a move.
            return decision.verdict.recheck_in
        if decision.verdict.reason is not Reason.WAITING_FOR_ARGO:
            self._dealt_with(observed)
        report_in = self._report_delay(key, observed, pin, decision)
        if report_in is None:
            await self._report(rollout.metadata, pin, decision)
        return _earliest(decision.verdict.recheck_in, report_in)

    def _forget(self, key: Key) -> None:
        self._timers.pop(key, None)
        self._turns.leave(key)
        self._waker.forget(key)
        self._routers.look(key, ())

    def _observe(self, key: Key, rollout: Rollout, pin: RolloutPin | None) -> Observed:
        observed = self._caches.observe(rollout, pin)
        commit, clock = hash(observed.commit), time.monotonic()
        timers = self._timers.get(key)
        if timers is None or timers.commit != commit:
            timers = self._timers[key] = _Timers(commit, clock)
        return replace(
            observed,
            quiet_seconds=clock - timers.commit_since,
            settle_seconds=self._settle_seconds,
            gate_problem=self._gate_check.problem,
            emptied=self._caches.emptied.get(key),
        )

    def _stored_record(self, key: Key, pin: RolloutPin | None) -> RolloutPinStatus:
        if pin is not None and pin.status.rollout_uid:
            return pin.status
        return self._caches.pruned.get(key) or RolloutPinStatus()

    async def _act(self, observed: Observed, pin: RolloutPin | None, decision: Decision) -> float:
        rollout, action = observed.rollout.metadata, decision.verdict.action
        assert action is not None
        if isinstance(action, SetMarker) and action.loosens:
            async with self._reporting_failure(rollout, pin, decision):
                if not await self._is_fresh(observed):
                    return _CATCH_UP_SECONDS
        recorded = pin is not None and pin.status.rollout_uid == rollout.uid
        # The stable version must be on record before the release can replace it. A marker names
        # that version itself, but the one that it replaces may be all that tells of an override.
        overridden = any(each.override_cause for each in decision.record.history)
        first = overridden if isinstance(action, SetMarker) else action.loosens
        if decision.record_first or (decision.needs_record and first and not recorded):
            await self._report(rollout, pin, decision)
            return 0
        async with self._reporting_failure(rollout, pin, decision):
            await self._writer.act(rollout, action)
        if isinstance(action, PatchStatus):
            self._dealt_with(observed)
        return 0

    @asynccontextmanager
    async def _reporting_failure(
        self, rollout: Metadata, pin: RolloutPin | None, decision: Decision
    ) -> AsyncIterator[None]:
        """Otherwise the last status, perhaps Ready, would stand for as long as the call fails."""
        try:
            yield
        except Conflict:
            raise
        except KubeError as error:
            verdict = with_failed_write(decision.verdict, str(error))
            await self._report(rollout, pin, replace(decision, verdict=verdict))
            raise

    def _dealt_with(self, observed: Observed) -> None:
        metadata = observed.rollout.metadata
        if observed.emptied:
            self._caches.emptied.pop((metadata.namespace, metadata.name), None)

    async def _is_fresh(self, observed: Observed) -> bool:
        """Watches of two kinds are not ordered, and one may be silent: ask before loosening."""
        metadata = observed.rollout.metadata
        pin = await find_pin(self._client, metadata.namespace, metadata.name)
        workload = await find_workload(self._client, observed.rollout)
        edited = (
            pin and observed.companion and pin.metadata.generation != observed.companion_generation
        )
        same = (companion_spec(pin), workload) == (observed.companion, observed.workload)
        return same and not edited

    def _report_delay(
        self, key: Key, observed: Observed, pin: RolloutPin | None, decision: Decision
    ) -> float | None:
        timers, clock = self._timers[key], time.monotonic()
        if clock < timers.argos_turn_until and decision.verdict.reason is Reason.TRAVELLING:
            return timers.argos_turn_until - clock
        if _can_wait(observed, pin, decision) and (left := self._turns.wait(key, clock)) > 0:
            return left
        self._turns.leave(key)
        return None

    async def _report(self, rollout: Metadata, pin: RolloutPin | None, decision: Decision) -> None:
        if pin is not None or decision.needs_record:
            pin = await self._writer.own(rollout, pin)
            await self._writer.report(pin, _status_for(pin, decision), rollout)

    async def _report_missing(self, pin: RolloutPin | None) -> None:
        if pin is None or pin.metadata.deletion_timestamp:
            return
        await self._writer.report(pin, without_rollout(pin, datetime.now(UTC)), None)

    async def _report_unreadable(self, rollout: Unreadable, pin: RolloutPin | None) -> None:
        annotations = rollout.metadata.annotations
        if pin is not None or any(key in annotations for key in keys.PIN_ANNOTATIONS):
            pin = await self._writer.own(rollout.metadata, pin)
            now = datetime.now(UTC)
            status = to_store(pin, pin.status, Reason.INVALID_ROLLOUT, rollout.problem, now)
            await self._writer.report(pin, status, rollout.metadata)


def _earliest(*delays: float | None) -> float | None:
    return min((delay for delay in delays if delay is not None), default=None)


def _can_wait(observed: Observed, pin: RolloutPin | None, decision: Decision) -> bool:
    verdict = decision.verdict
    if pin is None:
        return decision.needs_record and has_nothing_to_record(observed, verdict.reason)
    record = _status_for(pin, decision)
    return record != pin.status and is_only_progress(pin.status, record)


def _status_for(pin: RolloutPin, decision: Decision) -> RolloutPinStatus:
    verdict = decision.verdict
    return to_store(pin, decision.record, verdict.reason, verdict.message, datetime.now(UTC))
