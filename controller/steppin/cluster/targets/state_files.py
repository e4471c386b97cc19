"""Stands in for the clusters with what `steppin status -A -o json` wrote."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

from pydantic import AwareDatetime, ValidationError

from steppin.cluster.targets.claims import Claims
from steppin.core.argo.traffic import spell_duration
from steppin.core.model import Model, first_problem, timestamp
from steppin.repo.config.settings import Config
from steppin.repo.release.live import LiveState, Reading, Readings
from steppin.repo.targets.desired import DesiredRollout

MAX_STATE_AGE = timedelta(minutes=15)
MAX_STATE_BYTES = 64 * 2**20
_NOT_IN_FULL = "is not a whole list, as this steppin writes one if it may list ReplicaSets"
_WRITE_AGAIN = "Write it again with `steppin status -A -o json`."


class _Listing(Model):
    read_at: AwareDatetime
    context: str
    default_namespace: str
    items: tuple[LiveState, ...]


@dataclass(frozen=True, eq=False)
class _File:
    path: str
    cluster: str | None
    listing: _Listing | None = None
    problem: str = ""


class StateFiles:
    """A file that is no good is a cluster that cannot be read, so that a way out still passes."""

    def __init__(self, given: Iterable[str], namespace: str | None) -> None:
        self._files = [_opened(each, datetime.now(UTC)) for each in given]
        self._namespace, self._claims = namespace, Claims()

    def __call__(self, config: Config, chosen: Sequence[DesiredRollout]) -> Readings:
        groups: dict[tuple[_File, bool], list[DesiredRollout]] = {}
        readings: Readings = {}
        for each in chosen:
            if found := self._file_for(each.source.cluster, config.context_of(each.source.cluster)):
                groups.setdefault(found, []).append(each)
            else:
                readings[each] = Reading(problem=self._lack(each.source.cluster))
        for (file, is_named), group in groups.items():
            own = {each: self._reading(file, each) for each in group}
            readings |= self._claims.readings(file if is_named else None, own)
        return readings

    def _file_for(self, cluster: str, context: str | None) -> tuple[_File, bool] | None:
        """And whether something says that it is this cluster's."""
        unnamed = [each for each in self._files if each.cluster is None]
        fitting = [each for each in self._files if each.cluster == cluster]
        fitting += [e for e in unnamed if e.listing and e.listing.context == (context or cluster)]
        if fitting:
            return fitting[0], True
        return (unnamed[0], False) if len(unnamed) == 1 and context is None else None

    def _lack(self, cluster: str) -> str:
        lack = (
            f"no state file is for the cluster {cluster}. Give one as --state {cluster}=FILE."
            if cluster
            else "this target has no cluster in steppin.yaml to choose a state file by."
        )
        return next((each.problem for each in self._files if each.problem), lack)

    def _reading(self, file: _File, desired: DesiredRollout) -> tuple[str, Reading]:
        namespace, listing = self._namespace or desired.manifest.namespace, file.listing
        if listing is None or file.problem:
            return namespace, Reading(problem=file.problem)
        key = namespace or listing.default_namespace, desired.name
        found = next((each for each in listing.items if (each.namespace, each.name) == key), None)
        problem = "" if found else f"the state file {file.path} has no Rollout {'/'.join(key)}."
        return key[0], Reading(found, problem, listing.read_at, listing.context)


def _opened(argument: str, now: datetime) -> _File:
    name, _, path = argument.partition("=")
    cluster, path = (name, path) if path and not Path(argument).exists() else (None, argument)

    def refused(problem: str, listing: _Listing | None = None) -> _File:
        return _File(path, cluster, listing, f"the state file {path} {problem}. {_WRITE_AGAIN}")

    try:
        with Path(path).open("rb") as stream:
            content = stream.read(MAX_STATE_BYTES + 1)
        if len(content) > MAX_STATE_BYTES:
            return refused(f"is over the limit of {MAX_STATE_BYTES >> 20} MiB")
        listing = _Listing.model_validate(json.loads(content))
    except OSError as error:
        return refused(f"cannot be opened: {error.strerror}")
    except ValidationError as error:
        return refused(f"{_NOT_IN_FULL}: {first_problem(error)}")
    except (ValueError, RecursionError) as error:
        return refused(f"is not JSON: {error}")
    if abs(now - listing.read_at) > MAX_STATE_AGE:
        limit = spell_duration(int(MAX_STATE_AGE.total_seconds()))
        age = "too old" if listing.read_at < now else "from the future"
        return refused(
            f"is {age}: it is of {timestamp(listing.read_at)}, over {limit} from now", listing
        )
    return _File(path, cluster, listing)
