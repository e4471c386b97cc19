import pytest

from steppin.runtime.pacing import (
    GATHER_SECONDS,
    LONGEST_REPORT_DELAY,
    SHORTEST_REPORT_DELAY,
    Gathering,
    ReportTurns,
    is_urgent,
)
from tests.core.builders import WEIGHTS, replica_set, rollout, status

TRAVELLING = rollout(WEIGHTS, "40%", status(0))
PODS = replica_set("blue", 5, 1)


@pytest.mark.parametrize(
    ("old", "new", "urgent"),
    [
        (TRAVELLING, rollout(WEIGHTS, "40%", status(1)), False),
        (TRAVELLING, rollout(WEIGHTS, "20%", status(0)), True),
        (TRAVELLING, rollout(WEIGHTS, "40%", status(0), suspend="true"), True),
        (TRAVELLING, rollout(WEIGHTS, "40%", status(0, currentPodHash="red")), True),
        (TRAVELLING, rollout(WEIGHTS, "40%", status(0, stableRS="green")), True),
        (None, TRAVELLING, True),
        (TRAVELLING, None, True),
        (PODS, replica_set("blue", 4, 1), False),
        (PODS, replica_set("blue", 5, 1, deadline="2030-01-01T12:00:30Z"), True),
    ],
)
def test_which_changes_never_wait(old, new, urgent):
    assert is_urgent(old, new) == urgent


def test_changes_are_gathered_only_while_there_is_a_crowd():
    gathering = Gathering()
    delays = [gathering.delay(100 + number / 1000) for number in range(100)]
    assert set(delays[:25]) == {0}
    assert delays[-1] == GATHER_SECONDS
    assert gathering.delay(110) == 0


def test_reports_take_turns_but_none_waits_for_ever():
    turns = ReportTurns()
    waits = [turns.take(100) - 100 for _ in range(500)]
    assert waits[0] == SHORTEST_REPORT_DELAY < waits[1]
    assert waits == sorted(waits)
    assert waits[-1] == LONGEST_REPORT_DELAY
