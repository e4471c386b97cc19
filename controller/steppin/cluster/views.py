"""Reads releases from the cluster, once or again and again."""

import asyncio
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from typing import TypeVar

from steppin.cluster.gate_probe import liveness
from steppin.cluster.live import (
    Unreadable,
    companion_spec,
    find_pin,
    find_workload,
    observe,
    read_pin,
    read_rollout,
)
from steppin.cluster.resources import ANALYSIS_RUNS, ROLLOUT_PINS, ROLLOUTS
from steppin.cluster.status import Listing, View, Wanted
from steppin.core import keys
from steppin.core.argo.analysis_run import metrics_of
from steppin.core.argo.replicaset import ReplicaSet, own_template
from steppin.core.decide.observed import Observed
from steppin.core.decide.readiness import Liveness, Readiness, confirmed, reported, unmet
from steppin.core.model import Json, timestamp
from steppin.core.pin.reasons import Reason, State
from steppin.core.pin.rolloutpin import record_in
from steppin.kube.client import Client
from steppin.kube.errors import Denied, KubeError, is_transient
from steppin.kube.resources import REPLICA_SETS, key_of

T = TypeVar("T")
_FIRST_INTERVAL, _LAST_INTERVAL = 0.1, 1.0
_LIVENESS_SECONDS = 10


class UnreadableRollout(KubeError):
    """The cluster has the Rollout, and it does not fit steppin's model."""


async def view_one(client: Client, namespace: str, name: str) -> View | None:
    pin = await find_pin(client, namespace, name)
    if (obj := await client.find(ROLLOUTS, namespace, name)) is None:
        return None
    if isinstance(rollout := read_rollout(obj), Unreadable):
        raise UnreadableRollout(rollout.problem)
    observed = await observe(client, obj, rollout, pin)
    return View(observed, record_in(pin), confirmed(observed, pin, datetime.now(UTC)))


class Releases:
    """Reads for `steppin status`. It also asks whether steppin answers, since a status stays Ready
    when steppin has gone: once for each namespace, as an install may serve only some."""

    def __init__(self, client: Client) -> None:
        self._client = client
        self._answers: dict[str, tuple[float, Liveness]] = {}

    async def one(self, namespace: str, name: str) -> View | None:
        if (view := await view_one(self._client, namespace, name)) is None:
            return None
        if new := view.observed.new:
            label = f"{keys.POD_HASH_LABEL}={new.pod_hash}"
            [view] = await _with_analyses(self._client, [view], namespace, label)
        return await self._with_liveness(view)

    async def listing(self, namespace: str | None, wanted: Wanted, *, in_full: bool) -> Listing:
        """One that is in full has a heading, and serves as the --state of a plan."""
        client, heading = self._client, {}
        if in_full:
            with suppress(Denied):  # The short list takes no right to ReplicaSets.
                read_at = timestamp(await client.now())
                views, unreadable = await view_all_in_full(client, namespace, wanted.selector)
                heading = {"context": client.context, "defaultNamespace": client.namespace}
                heading["readAt"] = read_at
        if not heading:
            views, unreadable = await _listed(client, namespace, wanted.selector)
        chosen = [await self._with_liveness(each) for each in views if wanted.includes(each)]
        problems = [each.problem for each in unreadable]
        return Listing(chosen, problems, heading, is_narrowed=bool(views or wanted.selector))

    async def _with_liveness(self, view: View) -> View:
        if not view.observed.intent.pin.is_set:
            return view
        metadata, readiness = view.observed.rollout.metadata, view.readiness
        known = self._answers.get(metadata.namespace)
        if known is None or time.monotonic() - known[0] > _LIVENESS_SECONDS:
            known = (
                time.monotonic(),
                await liveness(self._client, (metadata.namespace, metadata.name)),
            )
            self._answers[metadata.namespace] = known
        if (problem := known[1].problem) and readiness.state is not State.STALLED:
            readiness = Readiness(State.STALLED, Reason.GATE_UNAVAILABLE, problem)
        return replace(view, readiness=readiness, liveness=known[1])


async def view_all_in_full(
    client: Client,
    namespace: str | None,
    selector: str | None = None,
    names: Collection[str] | None = None,
) -> tuple[list[View], list[Unreadable]]:
    """The Rollouts with their analyses, from one list of each kind, and those that do not fit."""
    views, unreadable = await _listed(client, namespace, selector, names, confirm=True)
    return await _with_analyses(client, views, namespace), unreadable


async def names_in(client: Client, namespace: str) -> list[str]:
    """The Rollouts' names, for a shell that cannot wait long."""
    async with asyncio.timeout(2):
        return [each["metadata"]["name"] for each in await client.list(ROLLOUTS, namespace)]


async def recorded_releases(
    client: Client, keys: Iterable[tuple[str | None, str | None]]
) -> list[Json]:
    """The releases in the RolloutPins of these namespaces and names. No name stands for all."""
    wanted = {(namespace or client.namespace, name) for namespace, name in keys}
    entries = []
    for namespace in sorted({namespace for namespace, _ in wanted}):
        for pin in map(read_pin, await client.list(ROLLOUT_PINS, namespace)):
            if {(namespace, name := pin.metadata.name), (namespace, None)} & wanted:
                releases = [each.model_dump(mode="json") for each in reversed(pin.status.history)]
                entries.append({"name": name, "namespace": namespace, "releases": releases})
    return entries


async def changes(read: Callable[[], Awaitable[T]], last: T | str) -> AsyncIterator[T | str]:
    """Each reading that differs from the one before, or the words of a passing failure."""
    async for seen in _poll(read):
        if (now := str(seen) if isinstance(seen, KubeError) else seen) != last:
            yield (last := now)


async def arrival(
    client: Client,
    namespace: str | None,
    name: str,
    pin: str | None,
    images: Sequence[str],
    timeout: float,
    tell: Callable[[str], None],
) -> tuple[State, str]:
    """Waits for a release to be Ready or Stalled with this pin and these images, or for the time.

    Returns its state and the last news. Earlier news goes to `tell`.
    """
    where, last = namespace or client.namespace, "The API server has not answered."
    deadline = time.monotonic() + timeout
    with suppress(TimeoutError):
        # The margin lets one look finish, however short the timeout is.
        async with asyncio.timeout(timeout + 5):
            async for seen in _poll(lambda: view_one(client, where, name)):
                state = State.RECONCILING
                if not isinstance(seen, View):
                    news = str(seen or f"There is no Rollout {name} in the namespace {where}.")
                elif not (news := unmet(seen.observed, pin, images) or ""):
                    state = seen.readiness.state
                    news = f"{seen.readiness.reason}: {seen.readiness.message}"
                if state is not State.RECONCILING or time.monotonic() >= deadline:
                    return state, news
                if news != last:
                    tell(last := news)
    return State.RECONCILING, last


async def _listed(
    client: Client,
    namespace: str | None,
    selector: str | None,
    names: Collection[str] | None = None,
    *,
    confirm: bool = False,
) -> tuple[list[View], list[Unreadable]]:
    pins = {key_of(each): each for each in await client.list(ROLLOUT_PINS, namespace)}
    listed = await client.list(ROLLOUTS, namespace, label_selector=selector)
    listed = [each for each in listed if names is None or each["metadata"]["name"] in names]
    replica_sets = _by_owner(
        await client.list(REPLICA_SETS, namespace, label_selector=keys.POD_HASH_LABEL)
        if confirm and listed
        else ()
    )
    views, unreadable, now = [], [], datetime.now(UTC)
    for each in sorted(listed, key=key_of):
        rollout, stored = read_rollout(each), pins.get(key_of(each))
        pin = read_pin(stored) if stored else None
        if isinstance(rollout, Unreadable):
            unreadable.append(rollout)
            continue
        owned = replica_sets[rollout.metadata.uid]
        own = tuple(filter(None, map(ReplicaSet.of, owned)))
        templates = {made["metadata"]["name"]: own_template(made) for made in owned}
        observed = Observed(rollout, companion_spec(pin), own, await find_workload(client, rollout))
        readiness = confirmed(observed, pin, now) if confirm else reported(observed, pin)
        views.append(View(observed, record_in(pin), readiness, templates=templates))
    return views, unreadable


async def _with_analyses(
    client: Client, views: list[View], namespace: str | None, selector: str | None = None
) -> list[View]:
    try:
        listed = (
            await client.list(ANALYSIS_RUNS, namespace, label_selector=selector) if views else ()
        )
    except Denied:
        return [replace(each, metrics=None) for each in views]
    runs = _by_owner(listed)

    def with_metrics(view: View) -> View:
        uid, new = view.observed.rollout.metadata.uid, view.observed.new
        return replace(view, metrics=metrics_of(runs[uid], uid, new.revision) if new else ())

    return list(map(with_metrics, views))


def _by_owner(objects: Iterable[Json]) -> dict[str, list[Json]]:
    found = defaultdict(list)
    for each in objects:
        for owner in each["metadata"].get("ownerReferences", ()):
            found[owner["uid"]].append(each)
    return found


async def _poll(read: Callable[[], Awaitable[T]]) -> AsyncIterator[T | KubeError]:
    """Reads for ever. It yields, and does not raise, a failure that an API server recovers from."""
    interval = _FIRST_INTERVAL
    while True:
        try:
            yield await read()
        except KubeError as error:
            if not is_transient(error):
                raise
            yield error
        await asyncio.sleep(interval)
        interval = min(interval * 1.3, _LAST_INTERVAL)
