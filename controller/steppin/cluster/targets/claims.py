"""One live Rollout must never vouch for two targets."""

from collections.abc import Mapping

from steppin.repo.release.live import Reading, Readings
from steppin.repo.targets.desired import DesiredRollout


class Claims:
    def __init__(self) -> None:
        self._clusters: dict[object, set[str]] = {}
        self._targets: dict[object, set[object]] = {}

    def copy(self) -> "Claims":
        own = Claims()
        own._clusters = {origin: set(each) for origin, each in self._clusters.items()}
        own._targets = {place: set(each) for place, each in self._targets.items()}
        return own

    def readings(
        self, origin: object, found: Mapping[DesiredRollout, tuple[str, Reading]]
    ) -> Readings:
        """Each was found in a namespace of one context or file. None is the default context."""
        clusters = self._clusters.setdefault(origin, set())
        clusters.update(filter(None, (each.source.cluster for each in found)))
        for each, (namespace, _) in found.items():
            self._targets.setdefault((origin, namespace, each.name), set()).add(each.identity)
        return {
            each: Reading(problem=problem) if (problem := self._clash(origin, each, where)) else own
            for each, (where, own) in found.items()
        }

    def _clash(self, origin: object, desired: DesiredRollout, namespace: str) -> str | None:
        if origin is None and len(clusters := self._clusters[origin]) > 1:
            return (
                f"these targets are in the clusters {', '.join(sorted(clusters))}, and one "
                "context cannot stand for them all. Give each its `context` under `clusters` in "
                "steppin.yaml, or choose one with -l cluster=NAME."
            )
        if len(self._targets[origin, namespace, desired.name]) > 1:
            return (
                f"two targets are {namespace}/{desired.name}, so they run in different clusters. "
                "Choose one, or give each target its cluster in steppin.yaml."
            )
        return None
