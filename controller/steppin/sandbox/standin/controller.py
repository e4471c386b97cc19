"""The stand-in's only loop: run a pure pass on what the cache holds, and send its writes."""

import asyncio
import logging
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from steppin.kube.client import Client
from steppin.kube.errors import KubeError, NotFound
from steppin.kube.queue import WorkQueue
from steppin.kube.resources import Json, key_of
from steppin.sandbox.kinds import ANALYSIS_RUNS, EXPERIMENTS, ROLLOUTS
from steppin.sandbox.standin import faults, reconcile, references
from steppin.sandbox.standin.analysis import experiments, measurements
from steppin.sandbox.standin.cache import Address, Cache
from steppin.sandbox.standin.rollout import Rollout
from steppin.sandbox.standin.writes import Create, Delete, Effects, Patch, Write

log = logging.getLogger(__name__)


class StandIn:
    def __init__(self, client: Client) -> None:
        self._client = client
        self._cache = Cache(client, self._changed)
        self.informers = list(self._cache.informers.values())
        self._passes: WorkQueue[Address] = WorkQueue()
        # A queue of their own, so that slow metrics cannot hold up Rollouts.
        self._measurements: WorkQueue[Address] = WorkQueue()
        self._deleted: dict[Address, Json] = {}
        self._missed = faults.MissedEvents()

    async def work(self, ready: Path) -> None:
        async with await faults.serve(ready.parent, self._misbehave), asyncio.TaskGroup() as tasks:
            tasks.create_task(self._passes.run(self._run_pass, workers=10))
            tasks.create_task(self._measurements.run(self._run_pass, workers=30))
            ready.touch()

    def _changed(self, address: Address, old: Json | None, new: Json | None) -> None:
        if address.resource is ROLLOUTS:
            if self._missed.swallows(address, old, new):
                return
            if old and (not new or new["metadata"]["uid"] != old["metadata"]["uid"]):
                self._deleted[address] = old
        if address.resource in (ROLLOUTS, EXPERIMENTS):
            self._passes.add(address)
        elif address.resource is ANALYSIS_RUNS:
            self._measurements.add(address)
        for concerned in self._cache.concerned(address, old, new):
            self._passes.add(concerned)

    async def _run_pass(self, address: Address) -> float | None:
        if deleted := self._deleted.get(address):
            objects = self._cache.objects_for(address, references.of_rollout(Rollout(deleted)))
            await self._send_all(address, reconcile.clean_up(deleted, objects))
            del self._deleted[address]
        subject = self._missed.outdated.get(address) or self._cache.get(address)
        if subject is None:
            return None
        outcome = await self._decide(address, subject)
        await self._send_all(address, outcome)
        if outcome.requeue_at is None:
            return None
        return (outcome.requeue_at - datetime.now(UTC)).total_seconds()

    async def _decide(self, address: Address, subject: Json) -> Effects:
        if address.resource is ANALYSIS_RUNS:
            return await measurements.reconcile(subject)
        if address.resource is EXPERIMENTS:
            objects = self._cache.objects_for(address, references.of_experiment(subject))
            return experiments.reconcile(subject, objects, datetime.now(UTC))
        objects = self._cache.objects_for(address, references.of_rollout(Rollout(subject)))
        return reconcile.reconcile(subject, objects, datetime.now(UTC))

    async def _send_all(self, address: Address, outcome: Effects) -> None:
        """A failure ends the pass, and the queue tries it again with backoff."""
        for write in outcome.writes:
            try:
                written = await self._send(address.namespace, write)
            except KubeError as error:
                log.info("%s/%s: refused: %s: %s", address.namespace, address.name, write, error)
                raise
            if written:
                self._cache.remember(write.resource, written)
            if written and write.resource is ROLLOUTS:
                self._missed.outdated.pop(address, None)

    async def _send(self, namespace: str, write: Write) -> Json | None:
        match write:
            case Create(resource, body):
                return await self._client.create(resource, namespace, body)
            case Patch(resource, name, body, subresource):
                return await self._client.patch(
                    resource, namespace, name, body, subresource=subresource
                )
            case Delete(resource, name):
                with suppress(NotFound):
                    await self._client.delete(resource, namespace, name)
                return None

    async def _misbehave(self, fault: str, rollout: Json) -> None:
        address = Address(ROLLOUTS, *key_of(rollout))
        if fault == faults.MISS_EVENT:
            self._missed.miss_next_after(address, rollout)
        else:
            with suppress(KubeError):
                await self._send_all(address, await self._decide(address, rollout))
