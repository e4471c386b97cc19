"""What the history makes of approvals, aborts and tokens, release after release."""

import pytest

from steppin.core.decide.actions import SetClearance
from steppin.core.decide.history import MAX_RELEASES
from steppin.core.decide.phases import decide
from steppin.core.model import timestamp
from steppin.core.pin.rolloutpin import RolloutPinStatus
from tests.support.states import NOW, cleared, observed, replica_set, rollout, status


class Cluster:
    """Blue is stable. Each release rests at step 0."""

    def __init__(self):
        self.record, self.revisions, self.observed = RolloutPinStatus(), {"blue": 1}, None
        self.sync("blue")

    def sync(self, colour, pin="20%", abort=False, **fields):
        if self.revisions.get(colour) != max(self.revisions.values()):
            self.revisions[colour] = max(self.revisions.values()) + 1
        state = status(0, "StepPinned", currentPodHash=colour, abort=abort)
        state["abortedAt"] = timestamp(NOW) if abort else None
        pods = {"blue": 4, colour: 1}
        versions = tuple(replica_set(c, pods.get(c, 0), r) for c, r in self.revisions.items())
        given = observed(
            rollout(pin=pin, state=state, colour=colour, **fields), replica_sets=versions
        )
        given = given.with_clearance(self.observed and self.observed.clearance)
        self.first = decide(given, self.record, NOW)
        self.observed = cleared(given, self.record)
        decision = decide(self.observed, self.first.record, NOW)
        self.record = decision.record
        return decision.verdict.reason, self.record.pin_in_force


@pytest.fixture
def cluster():
    return Cluster()


GOES_ON, STOPS, BARRED = ("Travelling", "80%"), ("Held", "20%"), ("AbortedBefore", "80%")
APPROVED = {"approved": "80% web:green"}


def test_the_history_is_stored_before_the_gate_may_follow_an_approval(cluster):
    cluster.sync("green")
    cluster.sync("green", **APPROVED)
    assert isinstance(cluster.first.verdict.action, SetClearance)
    assert cluster.first.record_first


def test_an_approval_is_used_once_and_only_a_new_token_renews_it(cluster):
    assert cluster.sync("green", retry="a", **APPROVED) == GOES_ON
    assert cluster.sync("red", retry="b", **APPROVED) == STOPS
    for token in ("b", "a", ""):
        assert cluster.sync("green", retry=token, **APPROVED) == STOPS
    assert cluster.sync("green", retry="c", **APPROVED) == GOES_ON
    assert cluster.sync("green", retry="a", **APPROVED) == GOES_ON


def test_a_reverted_promotion_does_not_bring_back_an_approval_that_looks_unused(cluster):
    cluster.sync("green", **APPROVED)
    cluster.sync("green", approved="end web:green")
    cluster.sync("blue")
    assert cluster.sync("green", **APPROVED) == STOPS
    assert cluster.sync("green", approved="60% web:green") == ("Travelling", "60%")


def test_it_stays_used_however_many_releases_come_between(cluster):
    cluster.sync("green", **APPROVED)
    for number in range(2 * MAX_RELEASES):
        cluster.sync(f"v{number}", **APPROVED)
    assert cluster.sync("green", **APPROVED) == STOPS
    assert len(cluster.record.history) == MAX_RELEASES


def test_an_aborted_version_stays_down_each_time_that_it_returns(cluster):
    cluster.sync("green", "80%", abort=True)
    for _ in range(2):
        cluster.sync("blue", "80%")
        assert cluster.sync("green", "80%") == BARRED
    assert cluster.sync("green", **APPROVED) == BARRED
    assert cluster.sync("green", "80%", retry="1") == GOES_ON


def test_a_persons_retry_needs_no_token(cluster):
    cluster.sync("green", "80%", abort=True)
    assert cluster.sync("green", "80%") == GOES_ON
    cluster.sync("blue", "80%")
    assert cluster.sync("green", "80%") == GOES_ON


@pytest.mark.parametrize(
    ("pin", "fields", "abort", "outcome"),
    [("80%", {}, True, BARRED), ("20%", APPROVED, False, STOPS)],
)
def test_the_clearance_outlives_the_rolloutpin(cluster, pin, fields, abort, outcome):
    cluster.sync("green", pin, abort, retry="1", **fields)
    cluster.sync("blue", pin, retry="1", **fields)
    cluster.sync("green", pin, retry="1", **fields)
    cluster.record = RolloutPinStatus()
    assert cluster.sync("green", pin, retry="1", **fields) == outcome


def as_released(record):
    new = ("template_id", "approvals", "retries", "aborted_before")
    history = tuple(each.model_copy(update=dict.fromkeys(new)) for each in record.history)
    return record.model_copy(update={"history": history, "template_id": None})


def test_an_upgrade_moves_no_hold_and_makes_no_token_new(cluster):
    cluster.sync("green", "80%", abort=True, retry="1")
    cluster.record = as_released(cluster.record)
    cluster.sync("blue", "80%", retry="1")
    assert cluster.sync("green", "80%", retry="1") == BARRED
    cluster.record = as_released(cluster.record)
    assert cluster.sync("green", "80%", retry="1") == GOES_ON


def test_an_id_that_it_has_never_had_stalls_it(cluster):
    strange = "80% web:green template=t1-00000000"
    assert cluster.sync("green", approved=strange) == ("TemplateNotApproved", "20%")
    earlier = f"80% web:green template={cluster.record.history[0].template_id}"
    assert cluster.sync("green", approved=earlier) == STOPS
