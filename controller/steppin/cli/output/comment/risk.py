"""Which change a reviewer should look at first."""

from decimal import Decimal
from enum import IntEnum, auto

from steppin.core.argo.traffic import ALL_TRAFFIC
from steppin.core.pin.positions import all_positions
from steppin.repo.findings import has_errors
from steppin.repo.plan.planner import Row
from steppin.repo.release.change import Change, ChangeKind
from steppin.repo.release.direction import is_hotfix, is_raise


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
