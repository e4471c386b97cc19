"""The verdict on one change, from the earlier commits and the cluster's word. Pure."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from steppin.repo.release.approvals import judged
from steppin.repo.release.assumed import AssumedState
from steppin.repo.release.change import Change, ChangeKind, work_out
from steppin.repo.release.direction import is_raise
from steppin.repo.release.live import LiveState, as_the_cluster_judges, other_pin, other_version
from steppin.repo.targets.desired import DesiredRollout, pin_error


class Forecast(NamedTuple):
    change: Change
    assumed: AssumedState
    drift: str | None = None
    """How the cluster differs from `before`."""


def forecast(
    history: Sequence[DesiredRollout],
    before: DesiredRollout | None,
    after: DesiredRollout | None,
    live: LiveState | None = None,
    *,
    binds_id: bool = True,
) -> Forecast:
    """Says what going from `before` to `after` does. The `history` is oldest first."""
    assumed, drift = AssumedState(), None
    if before and after and not pin_error(after):
        # The cluster has not taken up a commit that is invalid.
        *states, after = judged([*history, *[before] * (not pin_error(before)), after])
        before = states[-1] if states else None
        assumed = AssumedState.of(states)
        if before and live:
            drift = other_version(live, before, earlier=states, vouching=[after], binds_id=binds_id)
            if drift is None:
                before, after = (as_the_cluster_judges(e, before, live) for e in (before, after))
                assumed, drift = assumed.corrected(live, before, after), other_pin(live, before)
    change = work_out(before, after, assumed)
    if assumed.seen and assumed.seen.is_aborted and _waits_for_a_retry(change):
        change = replace(change, kind=ChangeKind.NO_MOVE, stop=change.start)
    return Forecast(change, assumed, drift)


def _waits_for_a_retry(change: Change) -> bool:
    """Whether a change leaves an aborted release as it is. A raise is shown as asked for."""
    before, after = change.before, change.after
    same_token = before and after and before.pin.retry == after.pin.retry
    return bool(same_token and change.start and not (change.new_template or is_raise(change)))
