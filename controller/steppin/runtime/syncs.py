"""Carries out `decide_sync` for each Argo CD Application whose sync waits for a Rollout."""

import asyncio

from steppin.cluster.live import companion_spec, read_rollout
from steppin.cluster.resources import APPLICATIONS, ROLLOUTS
from steppin.core.argo.application import WaitingSync
from steppin.core.argo.rollout import Rollout
from steppin.core.decide.sync import (
    SYNC_BLOCKED,
    SYNC_TERMINATED,
    SyncVerdict,
    blocked,
    decide_sync,
    is_held,
)
from steppin.kube.client import Client
from steppin.kube.errors import Conflict, KubeError, NotFound
from steppin.kube.queue import WorkQueue
from steppin.kube.resources import Key
from steppin.runtime.caches import Cache, Caches
from steppin.runtime.writer import Writer

# A Rollout may come to be held with no change to the Application.
_RECHECK_SECONDS = 5.0


class Syncs:
    """Only the leader runs one. Applications are seldom in the namespace of their Rollouts."""

    def __init__(self, client: Client, caches: Caches, writer: Writer) -> None:
        self._client = client
        self._caches = caches
        self._writer = writer
        self._queue: WorkQueue[Key] = WorkQueue()
        self._waiting = Cache(
            client,
            APPLICATIONS,
            (),
            WaitingSync.of,
            lambda key, *_: self._queue.add(key),
            optional=True,
        )
        self._warned: dict[Key, SyncVerdict] = {}

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._waiting.run())
            await self._queue.run(self._reconcile, workers=2)

    async def _reconcile(self, key: Key) -> float | None:
        sync = self._waiting.get(key)
        if sync is None or not sync.superseded:
            self._warned.pop(key, None)
            return None
        held = await self._held(sync)
        verdict = decide_sync(sync, held)
        if verdict and verdict.terminate:
            await self._terminate(sync, held, verdict)
        elif verdict:
            self._warn(sync, held, verdict)
        return _RECHECK_SECONDS

    async def _terminate(
        self, sync: WaitingSync, held: list[Rollout], verdict: SyncVerdict
    ) -> None:
        try:
            self._waiting.remember(await self._writer.terminate(sync))
        except KubeError as error:
            if not isinstance(error, Conflict | NotFound):
                self._warn(sync, held, blocked(sync, str(error)))
            raise
        for rollout in held:
            self._writer.announce(rollout.metadata, "Normal", SYNC_TERMINATED, verdict.message)

    def _warn(self, sync: WaitingSync, held: list[Rollout], verdict: SyncVerdict) -> None:
        if self._warned.get((sync.namespace, sync.name)) != verdict:
            self._warned[sync.namespace, sync.name] = verdict
            for rollout in held:
                self._writer.announce(rollout.metadata, "Warning", SYNC_BLOCKED, verdict.message)

    async def _held(self, sync: WaitingSync) -> list[Rollout]:
        held = []
        for _, namespace, name in sync.rollouts:
            cached = self._caches.rollouts.get((namespace, name))
            companion = companion_spec(self._caches.pins.get((namespace, name)))
            if not (isinstance(cached, Rollout) and is_held(cached, companion)):
                continue
            # The cache may be behind, and keeps none of Argo CD's labels and annotations.
            found = await self._client.find(ROLLOUTS, namespace, name)
            if found and sync.deploys(found["metadata"]):
                rollout = read_rollout(found)
                if isinstance(rollout, Rollout) and is_held(rollout, companion):
                    held.append(rollout)
        return held
