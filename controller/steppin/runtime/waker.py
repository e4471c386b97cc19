"""Wakes Argo for the Rollouts on which it owes a write."""

import asyncio
import time

from steppin.core.decide.actions import Verdict
from steppin.core.decide.observed import Observed
from steppin.core.decide.wake_backoff import Wait, waiting
from steppin.kube.queue import WorkQueue
from steppin.kube.resources import Key
from steppin.runtime.caches import Caches
from steppin.runtime.gate_check import GateCheck
from steppin.runtime.writer import Writer

_ANSWER_SECONDS = 1.0
_LOOK_SECONDS = 0.02
_URGENT_WORKERS = 10


class Waker:
    """One wake at a time, each given a moment to be answered.

    An idle Argo answers at once. When hundreds wait it is busy, not asleep, and more wakes would
    only add to its work. An overwritten router does not wait its turn, since it has wrong traffic.
    """

    def __init__(self, caches: Caches, writer: Writer, gate_check: GateCheck) -> None:
        self._caches = caches
        self._writer = writer
        self._gate_check = gate_check
        self._waits: dict[Key, Wait] = {}
        self._queue: WorkQueue[Key] = WorkQueue()
        self._urgent: WorkQueue[Key] = WorkQueue()

    def note(self, key: Key, observed: Observed, verdict: Verdict) -> None:
        clock = time.monotonic()
        if wait := waiting(self._waits.pop(key, None), observed, verdict, clock):
            self._waits[key] = wait
            (self._urgent if wait.is_urgent else self._queue).add(key, wait.due - clock)

    def forget(self, key: Key) -> None:
        self._waits.pop(key, None)

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._queue.run(self._wake_if_due, workers=1))
            tasks.create_task(self._urgent.run(self._wake_if_due, workers=_URGENT_WORKERS))

    async def _wake_if_due(self, key: Key) -> float | None:
        wait, rollout, clock = (
            self._waits.get(key),
            self._caches.rollouts.get(key),
            time.monotonic(),
        )
        if wait is None or rollout is None:
            return None
        if clock < wait.due:
            return wait.due - clock
        if wait.went_unanswered:  # Argo may be awake, and failing to reach the gate.
            self._gate_check.doubted()
        self._waits[key] = wait.woken(clock)
        await self._writer.wake(rollout.metadata)
        woken = self._caches.rollouts.get(key)
        while (
            self._caches.rollouts.get(key) == woken and time.monotonic() < clock + _ANSWER_SECONDS
        ):
            await asyncio.sleep(_LOOK_SECONDS)
        return 0
