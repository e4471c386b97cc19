"""Gathers what is equal, so that it is said once."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import TypeVar

from steppin.cli.output.comment.risk import Risk, label, rank, risk_of
from steppin.cli.output.evidence import is_troubled, is_unseen
from steppin.cli.output.facts import sides
from steppin.core.argo.application import IN_CLUSTER
from steppin.repo.plan.planner import Row

T = TypeVar("T")
K = TypeVar("K", bound=Hashable)

_FEW = 5


@dataclass(frozen=True, slots=True)
class Group:
    """One line of the table. Its rows make the same move, and are in the same state."""

    rows: Sequence[Row]
    risk: Risk


def groups_of(rows: Iterable[Row]) -> list[Group]:
    """The riskiest first. Few Rollouts each have a line, since that can show the version."""
    waves = [
        wave
        for alike in grouped(sorted(rows, key=rank), _move).values()
        for wave in grouped(grouped(alike, _release).values(), _environments).values()
    ]
    few = sum(map(len, waves)) <= _FEW
    found: list[list[Row]] = []
    for wave in waves:
        apart = few or (len(wave) <= _FEW and risk_of(wave[0][0]).is_high)
        found += wave if apart else [[row for own in wave for row in own]]
    return [Group(own, risk_of(own[0])) for own in sorted(found, key=lambda own: rank(own[0]))]


def grouped(items: Iterable[T], key: Callable[[T], K]) -> dict[K, list[T]]:
    found: dict[K, list[T]] = {}
    for each in items:
        found.setdefault(key(each), []).append(each)
    return found


def versions(row: Row) -> tuple[tuple[str, ...], tuple[str, ...], bool]:
    """The images that go, those that come or stay, and whether only settings are new."""
    old, new = (each or () for each in sides(row.change, lambda each: each.images))
    gone, fresh = (tuple(e for e in a if e not in b) for a, b in ((old, new), (new, old)))
    return gone, fresh or new, row.change.new_template and old == new


def cluster_of(row: Row) -> str:
    """Argo CD's name for its own cluster would tell a reviewer nothing."""
    cluster = row.change.desired.source.cluster
    return cluster if cluster and cluster != IN_CLUSTER else ""


def _release(row: Row) -> Hashable:
    return row.change.desired.name, versions(row)


def _environments(rows: Iterable[Row]) -> Hashable:
    return frozenset(each.environment or cluster_of(each) for each in rows)


def _move(row: Row) -> Hashable:
    change, state = row.change, row.reading and row.reading.state
    return (
        label(row),
        *(each and each.traffic for each in (change.start, change.stop)),
        change.skips_steps,
        frozenset(each.severity for each in row.findings),
        state and (state.reason, state.traffic, state.in_flight, bool(row.drift)),
        is_troubled(row),
        is_unseen(row),
    )
