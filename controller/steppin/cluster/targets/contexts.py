"""Reads the clusters side by side. One that fails is a problem for its own targets alone."""

import asyncio
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import Path

from steppin.cluster.installation import NOT_INSTALLED
from steppin.cluster.status import as_detailed_json
from steppin.cluster.targets.claims import Claims
from steppin.cluster.views import view_all_in_full
from steppin.kube.client import Client, connect
from steppin.kube.errors import Denied, KubeError, NotFound
from steppin.repo.config.settings import Config
from steppin.repo.release.live import LiveState, Reading, Readings
from steppin.repo.targets.desired import DesiredRollout

_NAMESPACES_AT_ONCE = 8
_ADVICE: dict[type, str] = {NotFound: NOT_INSTALLED, Denied: "The role steppin-reader is enough."}
_Groups = dict[str | None, list[DesiredRollout]]


@dataclass
class Clusters:
    """A target's cluster has its context in steppin.yaml. The flags are for the others."""

    namespace: str | None
    context: str | None
    kubeconfig: Path | None
    _claims: Claims = field(default_factory=Claims)
    _known: dict[tuple[str | None, object], tuple[str, Reading]] = field(default_factory=dict)

    def __call__(self, config: Config, chosen: Sequence[DesiredRollout]) -> Readings:
        groups: _Groups = {}
        for each in chosen:
            groups.setdefault(config.context_of(each.source.cluster), []).append(each)
        fresh = {
            context: unknown
            for context, group in groups.items()
            if (unknown := [e for e in group if (context, e.identity) not in self._known])
        }
        if fresh:
            asyncio.run(self._read_all(fresh))
        readings: Readings = {}
        for context, group in groups.items():
            found = {each: self._known[context, each.identity] for each in group}
            readings |= self._claims.readings(context, found)
        return readings

    @property
    def answered(self) -> dict[str, frozenset[str]]:
        """The namespaces that have been read, by their context. The default one has no name."""
        found: dict[str, set[str]] = {}
        for (context, _), (namespace, reading) in self._known.items():
            if reading.at:
                found.setdefault(context or self.context or "", set()).add(namespace)
        return {context: frozenset(namespaces) for context, namespaces in found.items()}

    @property
    def now(self) -> datetime | None:
        """When they were read, by the slowest of their clocks."""
        return min((each.at for _, each in self._known.values() if each.at), default=None)

    def __copy__(self) -> "Clusters":
        """One that shares what has been read, and keeps its further claims to itself."""
        return replace(self, _claims=self._claims.copy())

    async def _read_all(self, groups: _Groups) -> None:
        await asyncio.gather(*(self._read_cluster(*each) for each in groups.items()))

    async def _read_cluster(self, context: str | None, group: list[DesiredRollout]) -> None:
        name, turns = context or self.context, asyncio.Semaphore(_NAMESPACES_AT_ONCE)

        async def read(namespace: str, own: list[DesiredRollout]) -> None:
            async with turns:
                found = await _readings_in(client, namespace, {each.name for each in own}, now)
            self._known |= {(context, e.identity): (namespace, found[e.name]) for e in own}

        try:
            async with connect(self.kubeconfig, name) as client:
                name, now = client.context, await client.now()
                namespaces: dict[str, list[DesiredRollout]] = {}
                for each in group:
                    namespace = self.namespace or each.manifest.namespace or client.namespace
                    namespaces.setdefault(namespace, []).append(each)
                await asyncio.gather(*(read(*each) for each in namespaces.items()))
        except KubeError as error:
            failed = _failure(name or "", error)
            self._known |= {(context, e.identity): (e.manifest.namespace, failed) for e in group}


async def _readings_in(
    client: Client, namespace: str, names: Collection[str], now: datetime
) -> dict[str, Reading]:
    context = client.context
    try:
        views, unreadable = await view_all_in_full(client, namespace, names=names)
    except KubeError as error:
        return dict.fromkeys(names, _failure(context, error))
    lack = f"the context {context} has no Rollout {namespace}"
    found = {name: Reading(None, f"{lack}/{name}.", now, context, is_absent=True) for name in names}
    found |= {each.metadata.name: Reading(None, each.problem, now, context) for each in unreadable}
    for view in views:
        state = LiveState.model_validate(as_detailed_json(view))
        found[state.name] = Reading(state, "", now, context, observed=view.observed)
    return found


def _failure(context: str, error: KubeError) -> Reading:
    which = f"the context {context}" if context else "the cluster"
    problem = f"{which} cannot be read: {str(error).rstrip('.')}. {_ADVICE.get(type(error), '')}"
    return Reading(problem=problem.rstrip(), context=context)
