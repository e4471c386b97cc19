"""Prometheus metrics. docs/monitoring.md lists them."""

import time
from collections.abc import Awaitable, Callable, Iterable, Iterator
from datetime import datetime
from importlib.metadata import version

from prometheus_client import (
    CollectorRegistry,
    Counter,
    Gauge,
    Histogram,
    Info,
    ProcessCollector,
    disable_created_metrics,
)
from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from steppin.core.pin.reasons import state_of
from steppin.core.pin.rolloutpin import RolloutPin
from steppin.kube.errors import ApiError, Conflict, KubeError
from steppin.kube.resources import Key

_BUCKETS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10)
_WRITES = ("rollout_status", "marker", "clearance", "deadline", "wake", "pin_status", "sync")
_RESULTS = {
    "gate": ("passed", "held", "stale", "refused", "probe", "malformed"),
    "people": ("passed", "refused", "malformed"),
    "start": ("passed", "held", "malformed"),
    "window": ("passed", "refused", "malformed"),
    "admit": ("passed", "refused", "restored", "malformed"),
    "switch": ("passed", "refused", "redirected", "restored", "malformed"),
}

Reconcile = Callable[[Key], Awaitable[float | None]]


def new_registry() -> CollectorRegistry:
    """With what every process of steppin's reports."""
    registry = CollectorRegistry()
    disable_created_metrics()  # type: ignore[no-untyped-call]
    ProcessCollector(registry=registry)
    Info("steppin_build", "The version.", registry=registry).info({"version": version("steppin")})
    return registry


class Metrics:
    def __init__(self) -> None:
        registry = self.registry = new_registry()

        def counter(name: str, text: str, *labels: str) -> Counter:
            return Counter(f"steppin_{name}", text, labels, registry=registry)

        def histogram(name: str, text: str, *labels: str) -> Histogram:
            return Histogram(f"steppin_{name}", text, labels, buckets=_BUCKETS, registry=registry)

        def gauge(name: str, text: str) -> Gauge:
            return Gauge(f"steppin_{name}", text, registry=registry)

        self._answers = counter("webhook_requests", "Admission requests.", "webhook", "result")
        self._answer_seconds = histogram(
            "webhook_duration_seconds", "Time to answer an admission request.", "webhook"
        )
        self._reconciles = counter("reconciles", "Reconciles of one Rollout.", "result")
        self._reconcile_seconds = histogram("reconcile_duration_seconds", "Time to reconcile.")
        self._writes = counter("writes", "Writes to the API server, by purpose.", "kind")
        self._api_errors = counter("api_errors", "Failed API calls, by HTTP status.", "code")
        self.queue_depth = gauge("queue_depth", "Rollouts waiting to be reconciled.")
        self.leader = gauge("leader", "1 on the replica that reconciles.")
        self.gate_available = gauge("gate_available", "0 while the leader finds no working gate.")
        self.certificate_expiry = gauge(
            "certificate_expiry_timestamp_seconds", "When the serving certificate expires."
        )

        # A series that first appears at 1 shows no increase.
        for webhook, results in _RESULTS.items():
            self._answer_seconds.labels(webhook)
            for result in results:
                self._answers.labels(webhook, result)
        for result in ("success", "conflict", "error"):
            self._reconciles.labels(result)
        for kind in _WRITES:
            self._writes.labels(kind)
        for code in ("403", "429", "500", "unreachable"):
            self._api_errors.labels(code)

    def answered(self, webhook: str, result: str, seconds: float) -> None:
        self._answers.labels(webhook, result).inc()
        self._answer_seconds.labels(webhook).observe(seconds)

    def wrote(self, kind: str) -> None:
        self._writes.labels(kind).inc()

    def api_failed(self, error: KubeError) -> None:
        code = str(error.status) if isinstance(error, ApiError) else "unreachable"
        self._api_errors.labels(code).inc()

    def measuring(self, reconcile: Reconcile) -> Reconcile:
        async def measured(key: Key) -> float | None:
            started, result = time.perf_counter(), "error"
            try:
                delay = await reconcile(key)
                result = "success"
                return delay
            except Conflict:
                result = "conflict"
                raise
            finally:
                self._reconciles.labels(result).inc()
                self._reconcile_seconds.observe(time.perf_counter() - started)

        return measured


class PinCollector(Collector):
    """Reads the cache at each scrape, so that a deleted pin leaves no series behind."""

    def __init__(self, pins: Callable[[], Iterable[tuple[Key, RolloutPin]]]) -> None:
        self._pins = pins

    def collect(self) -> Iterator[Metric]:
        labels = ["rollout_namespace", "rollout"]
        state = GaugeMetricFamily(
            "steppin_pin_state",
            "1 for the present state of each pin.",
            labels=[*labels, "pin", "state", "reason"],
        )
        held = GaugeMetricFamily(
            "steppin_pin_held_seconds", "How long a release has rested on its pin.", labels=labels
        )
        now = time.time()
        for key, pin in self._pins():
            if (ready := pin.status.ready) is None:
                continue
            described = [pin.status.pin or "", state_of(ready.status).value, ready.reason]
            state.add_metric([*key, *described], 1)
            if since := pin.status.held_since:
                held.add_metric(key, max(now - datetime.fromisoformat(since).timestamp(), 0))
        yield state
        yield held
