"""What each target is due, or waits for. Pure."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum

from steppin.core.decide.readiness import STALE
from steppin.core.pin.errors import PinError
from steppin.core.pin.positions import next_pin
from steppin.core.pin.reasons import Reason, State
from steppin.core.pin.rolloutpin import Outcome
from steppin.repo.policy.rule_checks import Ruling
from steppin.repo.propose.failures import awaits_retry, is_stable
from steppin.repo.release.knowledge import Knowledge
from steppin.repo.release.live import NO_ANALYSES, LiveState, Reading, drift_of, other_version
from steppin.repo.targets.desired import DesiredRollout, pin_error


class Due(StrEnum):
    PROMOTION = "promotion"
    ROLLBACK = "rollback"
    RELEASE = "release"
    """Of the images that have finished in the wave which it follows."""
    WAIT = "wait"
    NOTHING = "nothing"
    UNKNOWN = "unknown"
    """Something failed, so that the run fails too."""


@dataclass(frozen=True, slots=True)
class TargetVerdict:
    due: Due
    reason: str
    pin: str | None = None
    until: datetime | None = None
    is_brief: bool = False
    """It may well be due again in a moment, so its pull request stays open."""
    images: tuple[str, ...] = ()
    """Those that a release is to give it."""

    @property
    def goal(self) -> str | None:
        """What its pull request is remembered by. A rollback has none."""
        return self.pin or " ".join(self.images) or None

    @property
    def is_due(self) -> bool:
        return self.due in (Due.PROMOTION, Due.ROLLBACK, Due.RELEASE)


Verdicts = dict[DesiredRollout, TargetVerdict]


def failed(problem: object) -> TargetVerdict:
    return TargetVerdict(Due.UNKNOWN, str(problem), is_brief=True)


def by_git(desired: DesiredRollout) -> TargetVerdict | None:
    """Says what is due as far as Git shows. Returns None if only the cluster can tell."""
    if error := pin_error(desired):
        return TargetVerdict(Due.WAIT, f"its pin is invalid: {error.message}")
    if not desired.pin.is_set:
        return TargetVerdict(Due.NOTHING, "it has no pin.")
    if not desired.images:
        return TargetVerdict(Due.WAIT, "its images are not in these files.")
    return None


def by_the_cluster(
    desired: DesiredRollout,
    reading: Reading,
    *,
    binds_id: bool,
    earlier: Callable[[], Sequence[DesiredRollout]],
    stops: Sequence[str] = (),
) -> TargetVerdict:
    """Says what is due by the cluster's state. The `earlier` commits are read only in doubt."""
    if (state := reading.state) is None:
        return (
            TargetVerdict(Due.WAIT, reading.problem)
            if reading.is_absent
            else failed(reading.problem)
        )
    if state.is_aborted:
        return _after_an_abort(desired, state, earlier)
    if drift := drift_of(state, desired, earlier, binds_id=binds_id):
        return TargetVerdict(Due.WAIT, drift)
    if state.unready:
        shaken = state.state is State.RECONCILING and state.held_since is not None
        return TargetVerdict(Due.WAIT, state.unready, is_brief=shaken or state.reason == STALE)
    if state.reason != Reason.HELD or not state.in_flight:
        return TargetVerdict(Due.NOTHING, "no release is in flight.")
    if desired.standing_pin.for_images is not None:
        promote = f"steppin promote {desired.argument}"
        return TargetVerdict(Due.WAIT, f"its pin has forImages, so it waits for `{promote}`.")
    if state.analyses is None:
        return failed(NO_ANALYSES)
    for each in state.analyses:
        if each.phase == "Running" and each.last_phase not in (None, "Successful"):
            reason = f"the last measurement of the analysis {each.name} is {each.last_phase}."
            return TargetVerdict(Due.WAIT, reason, is_brief=True)
    judged = Knowledge.of([desired]).by_the_cluster(state).desired
    try:
        pin = next_pin(judged.rollout, judged.pin, judged.intent.limit, stops)
    except PinError as error:
        return TargetVerdict(Due.NOTHING, str(error))
    here = judged.pin.label if judged.rollout.blue_green else state.traffic
    return TargetVerdict(Due.PROMOTION, f"it is held at {here}, and {pin} is next.", pin)


def by_the_rules(verdict: TargetVerdict, rulings: Iterable[Ruling]) -> TargetVerdict:
    if not (unmet := [each for each in rulings if not each.met]):
        return verdict
    reason, times = " ".join(each.refusal for each in unmet), [each.until for each in unmet]
    until = max(filter(None, times)) if all(times) else None
    return TargetVerdict(
        Due.WAIT, reason, until=until, is_brief=all(each.is_blind for each in unmet)
    )


def by_a_failure(desired: DesiredRollout, outcome: Outcome, where: str | None) -> TargetVerdict:
    """For a release in flight whose version has failed before, here or elsewhere in its wave."""
    how = "aborted" if outcome is Outcome.ABORTED else "rolled back"
    place = f"in {where}, of the same wave" if where else "here before"
    due = Due.ROLLBACK if outcome is Outcome.ABORTED else Due.WAIT
    retry = f"steppin retry {desired.argument}"
    return TargetVerdict(due, f"this version was {how} {place}. `{retry}` lets it go on.")


def _after_an_abort(
    desired: DesiredRollout, state: LiveState, earlier: Callable[[], Sequence[DesiredRollout]]
) -> TargetVerdict:
    # A template that the cluster has edited must not keep the way out shut.
    if drift := other_version(state, desired, earlier, binds_id=False):
        return TargetVerdict(Due.WAIT, f"it was aborted, and Git has moved on: {drift}")
    if awaits_retry(desired, state):
        return TargetVerdict(Due.WAIT, "it was aborted, and Git has a retry that is yet to sync.")
    if is_stable(desired, state, earlier):
        reason = "the cluster began this release, and aborted it. Git has nothing to take back."
        return TargetVerdict(Due.WAIT, reason)
    return TargetVerdict(Due.ROLLBACK, f"{', '.join(desired.images)} was aborted.")
