"""Sorts the changes by their risk, and gathers what is equal, so that it is said once."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from decimal import Decimal
from enum import IntEnum, auto
from typing import TypeVar

from steppin.cli.output.facts import is_troubled, is_unseen, sides
from steppin.core.argo.application import IN_CLUSTER
from steppin.core.argo.traffic import ALL_TRAFFIC
from steppin.core.pin.positions import all_positions
from steppin.repo.findings import has_errors
from steppin.repo.plan.planner import Row
from steppin.repo.release.change import Change, ChangeKind
from steppin.repo.release.direction import is_hotfix, is_raise

T = TypeVar("T")
K = TypeVar("K", bound=Hashable)

_FEW = 5


class Risk(IntEnum):
    """The greatest first."""

    HOTFIX = auto()
    REMOVAL = auto()
    STRAIGHT_TO_ALL = auto()
    PAST_FIRST_WEIGHT = auto()
    INVALID = auto()
    FIRST_DEPLOY = auto()
    FINISH = auto()
    PROMOTION = auto()
    RELEASE = auto()
    FIRST_PIN = auto()
    LOOSENED = auto()
    ROLLBACK = auto()
    STEP_BACK = auto()
    NO_MOVE = auto()

    @property
    def is_high(self) -> bool:
        return self <= Risk.PAST_FIRST_WEIGHT


_BY_KIND = {
    ChangeKind.REMOVED: Risk.REMOVAL,
    ChangeKind.INVALID: Risk.INVALID,
    ChangeKind.FIRST_DEPLOY: Risk.FIRST_DEPLOY,
    ChangeKind.FINISH: Risk.FINISH,
    ChangeKind.PROMOTION: Risk.PROMOTION,
    ChangeKind.STEP_BACK: Risk.PROMOTION,  # It is no way out, so it has a higher weight.
    ChangeKind.FIRST_PIN: Risk.FIRST_PIN,
}
_STARTS = {
    ChangeKind.NEW_RELEASE: "new version",
    ChangeKind.ROLL_BACK: "older version",
    ChangeKind.RETRY: "retry",
}
_NOUNS = {
    Risk.HOTFIX: "hotfix",
    Risk.REMOVAL: "removal",
    Risk.INVALID: "invalid pin",
    Risk.LOOSENED: "looser pin",
    Risk.ROLLBACK: "rollback",
    Risk.STEP_BACK: "step",
    Risk.NO_MOVE: "change",
}
_REMARKS = {
    Risk.STRAIGHT_TO_ALL: " straight to 100%",
    Risk.PAST_FIRST_WEIGHT: " past the first weight",
    Risk.STEP_BACK: " back",
    Risk.NO_MOVE: " with no move",
}
_PLURALS = {"hotfix": "hotfixes", "finish": "finishes", "retry": "retries"}


def risk_of(row: Row) -> Risk:
    change = row.change
    if row.is_way_out:
        return Risk.STEP_BACK if change.kind is ChangeKind.STEP_BACK else Risk.ROLLBACK
    if change.kind is ChangeKind.NO_MOVE and not _overshoots(change):
        return Risk.LOOSENED if is_raise(change) else Risk.NO_MOVE
    if change.before and is_hotfix(change):
        return Risk.HOTFIX
    return (
        _of_a_start(change)
        if change.kind in _STARTS or _overshoots(change)
        else _BY_KIND[change.kind]
    )


def label(row: Row, number: int = 1) -> str:
    risk, kind = risk_of(row), row.change.kind
    noun = _NOUNS.get(risk) or _STARTS.get(
        kind, "restart" if _overshoots(row.change) else kind.value
    )
    noun = noun if number == 1 else _PLURALS.get(noun, f"{noun}s")
    return noun + _REMARKS.get(risk, "") + " that will stall" * bool(row.change.obstacle)


def rank(row: Row) -> tuple[bool, Risk, Decimal, Decimal, bool, bool]:
    """Sorts the riskiest first."""
    start, stop = (e.share if e else Decimal(0) for e in (row.change.start, row.change.stop))
    return (
        not has_errors(row.findings),
        risk_of(row),
        start - stop,
        -stop,
        not row.findings,
        not row.environment.startswith("prod"),
    )


def _overshoots(change: Change) -> bool:
    """Edited steps run again, and may pass a higher weight than they stop at."""
    return bool(change.restarts and change.stop and change.peak > change.stop.share)


def _of_a_start(change: Change) -> Risk:
    positions, peak = all_positions(change.desired.rollout, change.desired.replicas), change.peak
    if peak >= ALL_TRAFFIC:
        return Risk.STRAIGHT_TO_ALL
    first = next(each.share for each in positions if each.share)
    return Risk.PAST_FIRST_WEIGHT if peak > first else Risk.RELEASE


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
