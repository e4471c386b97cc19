"""The loop of `propose --watch`: when a pass runs, and the probes and metrics that tell of it.

It is given the pass, and knows nothing of Git.
"""

import asyncio
import gc
import logging
import signal
import time
from collections import Counter
from collections.abc import Callable, Mapping
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass, field
from pathlib import Path

from prometheus_client import Counter as Count
from prometheus_client import Gauge, Histogram

from steppin.cluster.live import read_pin
from steppin.cluster.resources import ROLLOUT_PINS
from steppin.kube.client import Client, connect
from steppin.kube.errors import Denied, KubeError
from steppin.kube.resources import Json, Key
from steppin.kube.watch import Informer
from steppin.runtime.errors import StartupError
from steppin.runtime.metrics import new_registry
from steppin.runtime.server import listening, probe_app

log = logging.getLogger(__name__)

_SHORTEST_REST = 1.0
_STUCK_SECONDS = 1800.0
_BUCKETS = (0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300)

Places = Mapping[str, frozenset[str]]
"""The namespaces that have targets, by their context."""


@dataclass(frozen=True)
class Outcome:
    """What the loop needs to know of a pass."""

    has_failed: bool
    has_news: bool = False
    """A pull request or a status changed, so the forge may soon have more to say."""
    places: Places = field(default_factory=dict)
    seconds_of_soak: float | None = None
    """Until the first soak ends, from when the pass began."""
    targets: Counter[str] | None = None
    """By what is due. None if the pass ended before it could tell."""
    statuses: Counter[str] | None = None


class WatchMetrics:
    def __init__(self) -> None:
        registry = self.registry = new_registry()
        name = "steppin_propose_{}".format
        self._passes = Count(name("passes"), "Passes.", ["result"], registry=registry)
        self._seconds = Histogram(
            name("pass_duration_seconds"), "Time of a pass.", buckets=_BUCKETS, registry=registry
        )
        self._last = Gauge(
            name("last_success_timestamp_seconds"), "When a pass last did all.", registry=registry
        )
        self._targets = Gauge(name("targets"), "By what is due.", ["due"], registry=registry)
        self._statuses = Gauge(name("statuses"), "Pull requests.", ["state"], registry=registry)
        for result in ("success", "error"):
            self._passes.labels(result)

    def record(self, outcome: Outcome, seconds: float) -> None:
        self._passes.labels("error" if outcome.has_failed else "success").inc()
        self._seconds.observe(seconds)
        if not outcome.has_failed:
            self._last.set_to_current_time()
        for gauge, counts in ((self._targets, outcome.targets), (self._statuses, outcome.statuses)):
            for label, count in (counts or {}).items():
                gauge.labels(label).set(count)


class Watch:
    def __init__(
        self, one_pass: Callable[[], Outcome], kubeconfig: Path | None, interval: float
    ) -> None:
        self._one_pass, self._kubeconfig, self._interval = one_pass, kubeconfig, interval
        self._metrics = WatchMetrics()
        self._woken, self._stopping = asyncio.Event(), False
        self._watches: dict[str, tuple[frozenset[str], asyncio.Task[None]]] = {}
        self._has_passed = False
        self._busy_since: float | None = None

    async def run(self, address: str | None, probe_port: int | None) -> None:
        """Ends on SIGTERM or SIGINT, once the pass that is under way has."""
        async with AsyncExitStack() as stack:
            for number in (signal.SIGTERM, signal.SIGINT):
                asyncio.get_running_loop().add_signal_handler(number, self._stop)
                stack.callback(asyncio.get_running_loop().remove_signal_handler, number)
            stack.callback(self._watch, Outcome(has_failed=False))  # That ends every watch.
            if probe_port:
                probes = probe_app(self._metrics.registry, self._unready, self._stuck)
                await stack.enter_async_context(listening(probes, address, probe_port))
            rest, had_failed = self._interval, False
            while not self._stopping:
                self._woken.clear()
                began = self._busy_since = time.monotonic()
                outcome = await asyncio.to_thread(self._pass)
                self._busy_since, self._has_passed = None, True
                self._metrics.record(outcome, time.monotonic() - began)
                self._watch(outcome)
                gc.collect()  # Now, and not while an abort waits.
                is_new = outcome.has_news or outcome.has_failed > had_failed
                rest = min(_SHORTEST_REST if is_new else 2 * rest, self._interval)
                had_failed = outcome.has_failed
                await self._rest(began, rest, outcome.seconds_of_soak)

    def _pass(self) -> Outcome:
        try:
            return self._one_pass()
        except StartupError:
            raise
        except Exception:
            log.exception("A pass failed")
            return Outcome(has_failed=True)

    async def _rest(self, began: float, seconds: float, seconds_of_soak: float | None) -> None:
        if seconds_of_soak is not None:
            seconds = min(seconds, began + seconds_of_soak - time.monotonic())
        with suppress(TimeoutError):
            await asyncio.wait_for(self._woken.wait(), seconds)
        # A busy fleet must not use up the forge's rate limit.
        await asyncio.sleep(began + min(_SHORTEST_REST, self._interval) - time.monotonic())

    def _watch(self, outcome: Outcome) -> None:
        """A cluster that did not answer stays watched, so that its return starts a pass."""
        known = {context: namespaces for context, (namespaces, _) in self._watches.items()}
        wanted = {**(known if outcome.has_failed else {}), **outcome.places}
        for context, (namespaces, task) in list(self._watches.items()):
            if task.done() or wanted.get(context) != namespaces:
                task.cancel()
                del self._watches[context]
        for context in wanted.keys() - self._watches.keys():
            task = asyncio.create_task(self._watch_cluster(context, wanted[context]))
            self._watches[context] = wanted[context], task

    async def _watch_cluster(self, context: str, namespaces: frozenset[str]) -> None:
        def changed(key: Key, old: object, new: object) -> None:
            if key[0] in namespaces and old != new:
                self._woken.set()

        try:
            async with connect(self._kubeconfig, context or None) as client:
                scopes = [None] if await _may_list_everywhere(client) else namespaces
                pins = (Informer(client, ROLLOUT_PINS, _gist, changed, namespace=e) for e in scopes)
                await asyncio.gather(*(each.run() for each in pins))
        except KubeError as error:
            log.warning("Cannot watch a cluster", extra={"context": context, "error": str(error)})

    def _stop(self) -> None:
        self._stopping = True
        self._woken.set()

    def _unready(self) -> str | None:
        return None if self._has_passed else "starting"

    def _stuck(self) -> str | None:
        is_stuck = self._busy_since and time.monotonic() - self._busy_since > _STUCK_SECONDS
        return "a pass does not end" if is_stuck else None


async def _may_list_everywhere(client: Client) -> bool:
    try:
        await client.list(ROLLOUT_PINS, None, field_selector="metadata.name=steppin")
    except Denied:
        return False
    return True


def _gist(obj: Json) -> object:
    """What of a RolloutPin can change a verdict. A count of pods in its message cannot."""
    status = read_pin(obj).status
    version = (status.pod_template_hash, status.images, status.stable)
    pin = (status.pin, status.approved, status.for_images, status.retry)
    return status.ready and status.ready.reason, status.held_since, version, pin
