"""How long a hold waits for the old version's pods, whatever else the status says meanwhile."""

from dataclasses import replace
from datetime import timedelta

import pytest

from steppin import RolloutPin, RolloutPinStatus, decide
from steppin.core.decide.status import to_store, with_conditions
from steppin.core.keys import NEVER
from tests.support.states import NOW, cleared, observed, replica_set, rollout, status

DEADLINE = [{"type": "Progressing", "reason": "ProgressDeadlineExceeded", "message": "Too slow."}]


def holding(old_pods, conditions=(), **annotations):
    state = status(0, "StepPinned", conditions=list(conditions))
    versions = (replica_set("blue", 4, 1, available=old_pods), replica_set("green", 1, 2))
    return observed(rollout(pin="0", state=state, **annotations), replica_sets=versions)


def reasons(moments, reword=str):
    """Decides at each second on what was stored before, as the reconciler does."""
    record, found = RolloutPinStatus(), []
    for seconds, given in moments:
        now = NOW + timedelta(seconds=seconds)
        decision = decide(given, record, now)
        verdict = decision.verdict
        record = with_conditions(decision.record, verdict.reason, reword(verdict.message), 1, now)
        found.append(verdict.reason)
    return found


def test_unapproved_images_stay_stalled_while_an_old_pod_is_down():
    def unnamed(old_pods):
        state = status(0, abort=True, abortedAt=NEVER)
        versions = (replica_set("blue", 5, 1, available=old_pods), replica_set("green", 0, 2))
        subject = rollout(pin="0", state=state, forImages="web:red")
        return cleared(observed(subject, replica_sets=versions))

    up, down = unnamed(5), unnamed(4)
    moments = [(0, up), *((seconds, down) for seconds in (1, 2, 61, 62, 63, 200)), (201, up)]
    assert set(reasons(moments)) == {"ImagesNotApproved"}


@pytest.mark.parametrize("reword", [str, str.upper])
def test_each_loss_of_an_old_pod_is_waited_for_once(reword):
    up, down = holding(4), holding(3)
    moments = [(0, up), (10, down), (69, down), (70, down), (500, down), (501, up), (502, down)]
    assert reasons(moments, reword) == [
        "Held",
        "WaitingForPods",
        "WaitingForPods",
        "Held",
        "Held",
        "Held",
        "WaitingForPods",
    ]


@pytest.mark.parametrize(
    ("meanwhile", "reason"),
    [
        (replace(holding(3), gate_problem="Gone."), "GateUnavailable"),
        (holding(3, DEADLINE), "ProgressDeadlineExceeded"),
    ],
)
def test_another_reason_does_not_start_the_wait_again(meanwhile, reason):
    moments = [(0, holding(3)), (30, meanwhile), (60, holding(3))]
    assert reasons(moments) == ["WaitingForPods", reason, "Held"]


def test_a_hold_is_no_younger_because_an_old_pod_came_back():
    pin, since = RolloutPin(), []
    for seconds, pods in ((0, 3), (60, 3), (90, 4)):
        now = NOW + timedelta(seconds=seconds)
        decision = decide(holding(pods), pin.status, now)
        verdict = decision.verdict
        pin = RolloutPin(
            status=to_store(pin, decision.record, verdict.reason, verdict.message, now)
        )
        since.append(pin.status.ready.last_transition_time[11:])
    assert since == ["12:00:00Z", "12:01:00Z", "12:01:00Z"]
