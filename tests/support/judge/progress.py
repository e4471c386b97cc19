"""Judges each write of the Rollout's status: its step, a full promotion, a new stable version."""

from tests.support.judge import excuses
from tests.support.judge.arithmetic import steps_of
from tests.support.judge.commits import POINTS, UNLIMITED, is_parked, started_index


def judge_progress(ledger):
    moment = ledger.moment
    if moment.written is not moment.rollout or not ledger.stable:
        return
    before, after = (moment.replaced or {}).get("status", {}), ledger.status
    version, stable = after.get("currentPodHash"), after.get("stableRS")
    change = f"{before} became {after}"
    new_release = version != before.get("currentPodHash")
    index = started_index(after)

    if version not in (None, stable, ledger.stable):
        if after.get("promoteFull") and (new_release or not before.get("promoteFull")):
            assert ledger.limit(version) == UNLIMITED, (
                f"promoted in full: {ledger.where(version)}: {change}"
            )
        advanced = index > started_index(before) and not before.get("promoteFull")
        if (new_release or advanced) and index > max(ledger.limit(version), 0):
            assert excuses.index_of_a_superseded_version(ledger, version), (
                f"passed its pin: {ledger.where(version)}: {change}"
            )
        if is_parked(after) and not new_release:
            assert not _parked_step_runs(before, after), (
                f"a parked step runs: {ledger.where(version)}: {change}"
            )
    if stable not in (None, "", ledger.stable) and not _may_finish(ledger, stable):
        at_the_end = excuses.already_at_the_end(ledger, before, stable)
        assert at_the_end or excuses.stable_in_name_only(ledger), (
            f"became stable: {ledger.where(stable)}: {change}"
        )


def _parked_step_runs(before, after):
    """What else a step could do while parked shows in the traffic, or in the next index."""
    return after.get("phase") == "Progressing" != before.get("phase")


def _may_finish(ledger, version):
    return any(
        limit >= (POINTS["promote"] if "blueGreen" in strategy else len(steps_of(strategy)))
        for strategy, limit in ledger.limits(version)
    )
