"""From what is observed to the next write and the reason reported."""

from dataclasses import replace
from datetime import timedelta

import pytest

from steppin.core.argo.template import Template
from steppin.core.decide.actions import PatchStatus, SetDeadline, SetMarker
from steppin.core.decide.history import MAX_RELEASES
from steppin.core.decide.phases import decide
from steppin.core.decide.stages.bluegreen import HELD_DEADLINE
from steppin.core.decide.status import has_nothing_to_record, is_only_progress, with_conditions
from steppin.core.decide.wake_backoff import waiting
from steppin.core.model import timestamp
from steppin.core.pin.marker import Marker
from steppin.core.pin.rolloutpin import PinSpec, RolloutPinStatus
from tests.support.manifests import (
    NGINX,
    PAUSE,
    analysis,
    blue_green,
    canary,
    experiment,
    runs,
    timed_pause,
)
from tests.support.states import (
    NOW,
    WEIGHTS,
    cleared,
    marker,
    observed,
    pauses,
    replica_set,
    rollout,
    status,
    traffic,
)

HELD_AT_1 = status(1, "StepPinned")
FINISHED = status(4, stableRS="green")
LIFT = {"pauseConditions": None, "controllerPause": None}
SERVE = {"pauseConditions": None, "controllerPause": True}
PAUSED = canary(20, PAUSE, 60)
TIMED = canary(20, timed_pause(60), 60)
ROUTED = canary(20, 40, 60, trafficRouting=NGINX)
WITH_ROUTE = canary(20, {"setHeaderRoute": {"name": "beta"}}, 60, trafficRouting=NGINX)
AT_LEAST_TWO = canary(20, trafficRouting=NGINX, minPodsPerReplicaSet=2)
ON_BLUE = {"activeSelector": "blue"}


def fault(reason):
    return [{"type": "Progressing", "reason": reason, "message": "It went wrong."}]


def rewind(index, *paused):
    return {
        "currentStepIndex": index,
        "pauseConditions": pauses(*paused) or None,
        "controllerPause": ("InconclusiveAnalysisRun" in paused) or None,
        "canary": {"currentStepAnalysisRunStatus": None, "currentExperiment": None},
    }


CASES = {
    "at the pin": (observed(rollout(pin="1", state=HELD_AT_1)), "Held", None),
    "on the step, not yet done": (observed(rollout(pin="1", state=status(1))), "Travelling", None),
    "too many pods": (observed(rollout(pin="1", state=HELD_AT_1), 3, 2), "WaitingForPods", None),
    "raised": (observed(rollout(pin="2", state=HELD_AT_1)), "Travelling", LIFT),
    "lowered": (observed(rollout(pin="0", state=HELD_AT_1)), "Travelling", rewind(0, "StepPinned")),
    "lowered after the last step": (
        observed(rollout(pin="3", state=status(4))),
        "Travelling",
        rewind(3, "StepPinned"),
    ),
    "lowered onto an experiment": (
        observed(rollout(canary(experiment(), 40), "0", HELD_AT_1)),
        "Travelling",
        rewind(0),
    ),
    "lowered past a route": (
        observed(rollout(WITH_ROUTE, "0", status(2, "StepPinned"))),
        "Travelling",
        rewind(1, "StepPinned"),
    ),
    "as far back as a route": (
        observed(rollout(WITH_ROUTE, "0", HELD_AT_1)),
        "CannotStepBack",
        None,
    ),
    **{
        f"a minimum above the size, and {pods} pods": (
            observed(
                rollout(
                    AT_LEAST_TWO,
                    "0",
                    status(0, "StepPinned", canary=traffic(20)),
                    spec={"replicas": 1},
                ),
                pods,
                1,
            ),
            "Held",
            None,
        )
        for pods in (1, 2)
    },
    "lowered while inconclusive": (
        observed(rollout(pin="0", state=status(1, "InconclusiveAnalysisRun"))),
        "Inconclusive",
        rewind(0, "InconclusiveAnalysisRun", "StepPinned"),
    ),
    "raised while inconclusive": (
        observed(rollout(pin="3", state=status(1, "InconclusiveAnalysisRun", "StepPinned"))),
        "Inconclusive",
        None,
    ),
    "a hotfix while inconclusive": (
        observed(
            rollout(pin="now", forImages="web:green", state=status(1, "InconclusiveExperiment"))
        ),
        "Inconclusive",
        None,
    ),
    "raised while paused by hand": (
        observed(rollout(pin="3", state=HELD_AT_1, spec={"paused": True})),
        "PausedByHand",
        None,
    ),
    "a hotfix while aborted": (
        observed(rollout(pin="now", forImages="web:green", state=status(0, abort=True))),
        "Aborted",
        None,
    ),
    "a hotfix": (
        observed(rollout(pin="now", forImages="web:green", state=status(0))),
        "FullPromotion",
        {"promoteFull": True},
    ),
    "resting on a pause": (
        observed(rollout(PAUSED, "0", status(1, "CanaryPauseStep")), 1, 4),
        "Held",
        None,
    ),
    "leaving a pause": (
        observed(rollout(PAUSED, "2", status(1, "CanaryPauseStep"))),
        "Travelling",
        SERVE,
    ),
    "in a timed pause": (
        observed(rollout(TIMED, "2", status(1, "CanaryPauseStep"))),
        "TimedPause",
        None,
    ),
    "pinned on a timed pause": (
        observed(rollout(TIMED, "1", status(1, "CanaryPauseStep"))),
        "TimedPause",
        None,
    ),
    "a stray pause on an analysis": (
        observed(rollout(canary(analysis("good"), 40), "0", status(0, "CanaryPauseStep"))),
        "Travelling",
        LIFT,
    ),
    "analysing": (
        observed(rollout(canary(analysis("good"), 40), "1", status(0))),
        "Analysing",
        None,
    ),
    "routed": (
        observed(rollout(ROUTED, "1", HELD_AT_1 | {"canary": traffic(40)}), 2, 5),
        "Held",
        None,
    ),
    "routed, at the last weight": (
        observed(rollout(ROUTED, "1", HELD_AT_1 | {"canary": traffic(20)}), 2, 5),
        "WaitingForPods",
        None,
    ),
    "routed, not verified": (
        observed(rollout(ROUTED, "1", HELD_AT_1 | {"canary": traffic(40, verified=False)}), 2, 5),
        "WaitingForPods",
        None,
    ),
    "an invalid pin": (observed(rollout(pin="9", state=HELD_AT_1)), "InvalidPin", None),
    "an invalid spec": (
        observed(rollout(pin="1", state=HELD_AT_1 | {"conditions": fault("InvalidSpec")})),
        "InvalidRollout",
        None,
    ),
    "past the deadline": (
        observed(rollout(pin="1", state=status(0, conditions=fault("ProgressDeadlineExceeded")))),
        "ProgressDeadlineExceeded",
        None,
    ),
    "a generation behind": (
        observed(rollout(pin="3", state=HELD_AT_1 | {"observedGeneration": "1"})),
        "WaitingForArgo",
        None,
    ),
    "observed, but still on the last template": (
        observed(rollout(pin="now", forImages="web:red", state=HELD_AT_1, colour="red")),
        "WaitingForArgo",
        None,
    ),
    "observed, but going back to an earlier template": (
        observed(rollout(pin="1", state=HELD_AT_1, colour="blue"), quiet_seconds=600),
        "WaitingForArgo",
        None,
    ),
    "suspended": (observed(rollout(pin="1", state=HELD_AT_1, suspend="true")), "Suspended", LIFT),
    "unpinned": (observed(rollout(PAUSED, None, status(1, "CanaryPauseStep"))), "Unpinned", None),
    "promoted in full while steppin was down": (
        observed(rollout(pin="1", state=status(4, promoteFull=True))),
        "FullPromotion",
        None,
    ),
    "finished": (observed(rollout(pin="1", state=FINISHED), 5, 0), "Finished", None),
    "finished, but still Degraded": (
        observed(rollout(pin="1", state=FINISHED | {"conditions": fault("RolloutAborted")}), 5, 0),
        "WaitingForArgo",
        None,
    ),
    "finished but for old pods": (
        observed(rollout(pin="end", state=FINISHED), 5, 1),
        "WaitingForPods",
        None,
    ),
    "no gate": (
        observed(rollout(pin="1", state=HELD_AT_1), gate_problem="Gone."),
        "GateUnavailable",
        None,
    ),
    "at preview": (
        observed(
            rollout(blue_green(), "preview", status(None, "BlueGreenPause", blueGreen=ON_BLUE)),
            5,
            5,
        ),
        "Held",
        None,
    ),
    "leaving preview": (
        observed(
            rollout(blue_green(), "promote", status(None, "BlueGreenPause", blueGreen=ON_BLUE))
        ),
        "Travelling",
        SERVE,
    ),
    "in Argo's own wait before the switch": (
        observed(
            rollout(
                blue_green(autoPromotionEnabled=True, autoPromotionSeconds=60),
                "promote",
                status(None, "BlueGreenPause", blueGreen=ON_BLUE),
            )
        ),
        "TimedPause",
        None,
    ),
    "promoted by hand while steppin was down": (
        observed(rollout(blue_green(), "preview", status(controllerPause=True, blueGreen=ON_BLUE))),
        "Travelling",
        {"controllerPause": None, "blueGreen": {"scaleUpPreviewCheckPoint": None}},
    ),
    "resumed, when a stale pass has started the analysis again": (
        observed(
            rollout(
                blue_green(prePromotionAnalysis=runs("good")),
                "promote",
                status(
                    controllerPause=True,
                    blueGreen=ON_BLUE | {"prePromotionAnalysisRunStatus": {"name": "again"}},
                ),
            )
        ),
        "Analysing",
        {"controllerPause": None, "blueGreen": {"scaleUpPreviewCheckPoint": None}},
    ),
}


@pytest.mark.parametrize(("given", "reason", "patch"), CASES.values(), ids=CASES)
def test_the_verdict(given, reason, patch):
    verdict = decide(cleared(given), RolloutPinStatus(), NOW).verdict
    assert (verdict.reason, verdict.action and verdict.action.patch) == (reason, patch)


def test_a_timed_pause_is_looked_at_again_when_it_ends():
    given = CASES["in a timed pause"][0]
    assert decide(given, RolloutPinStatus(), NOW + timedelta(seconds=45)).verdict.recheck_in == 15
    assert decide(given, RolloutPinStatus(), NOW + timedelta(seconds=61)).verdict.awaits_argo


def test_a_replica_set_that_a_policy_has_edited_is_trusted_after_a_while_and_then_for_good():
    edited = replica_set("green", 2, 2, template=Template("edited", ("mirror/web:green",)))
    given = observed(
        rollout(pin="1", state=HELD_AT_1), replica_sets=(replica_set("blue", 3, 1), edited)
    )
    assert decide(given, RolloutPinStatus(), NOW).verdict.reason == "WaitingForArgo"
    later = decide(replace(given, quiet_seconds=5), RolloutPinStatus(), NOW)
    assert later.verdict.reason == decide(given, later.record, NOW).verdict.reason == "Held"


def marked(pin, pod_hash="green", state=HELD_AT_1, **fields):
    return rollout(state=state, marker=marker(pin, pod_hash, stable="blue", **fields))


@pytest.mark.parametrize(
    ("subject", "companion", "at_once", "once_settled"),
    [
        (rollout(state=HELD_AT_1), {"pauseAtStep": 3}, "80%", "80%"),
        (marked("40%"), {"pauseAtStep": 0}, "20%", "20%"),
        (marked("40%"), {"pauseAtStep": 3}, "40%", "80%"),
        (marked("40%"), {"pauseAtStep": 3, "forImages": ["web:green"]}, "80%", "80%"),
        (marked("40%"), {"pauseAtStep": 3, "forImages": ["web:red"]}, "20%", "20%"),
        (marked("40%"), {"pauseAtStep": 9}, None, None),
        (marked(None), {"pauseAtStep": 0}, "20%", "20%"),
        (marked("40%"), None, "40%", None),
        (marked("end", "blue"), {"pauseAtStep": 3}, "end", "80%"),
        (marked("end", "blue"), {"pauseAtStep": 3, "forImages": ["web:green"]}, "80%", "80%"),
        (
            marked("end", "blue", for_images=("web:green",)),
            {"pauseAtStep": 3, "forImages": ["web:green"]},
            "end",
            "80%",
        ),
    ],
)
def test_when_the_marker_follows_a_companion(subject, companion, at_once, once_settled):
    def pin_after(seconds):
        given = observed(
            subject, companion=companion and PinSpec(**companion), quiet_seconds=seconds
        )
        action = decide(given, RolloutPinStatus(), NOW).verdict.action
        written = isinstance(action, SetMarker)
        return (Marker.model_validate_json(action.text or "{}") if written else given.marker).pin

    assert (pin_after(9.9), pin_after(10)) == (at_once, once_settled)


def test_a_retry_is_stored_before_it_is_made_and_is_for_one_abort_only():
    def aborted(token, at):
        state = status(0, abort=True, abortedAt=timestamp(at))
        return cleared(observed(rollout(pin="1", retry=token, state=state)))

    first, second = NOW - timedelta(minutes=2), NOW - timedelta(minutes=1)
    seen = decide(aborted("1", first), RolloutPinStatus(), NOW)
    noted = decide(aborted("2", first), seen.record, NOW)
    assert (seen.verdict.reason, noted.verdict.action) == ("Aborted", None)
    assert decide(aborted("2", first), noted.record, NOW).verdict.action.patch == {"abort": False}
    assert decide(aborted("2", second), noted.record, NOW).verdict.reason == "Aborted"


def test_a_hotfix_is_called_off_by_a_tighter_pin():
    hotfix = decide(CASES["a hotfix"][0], RolloutPinStatus(), NOW).record
    tighter = observed(rollout(pin="1", state=status(4, promoteFull=True)))
    assert decide(tighter, hotfix, NOW).verdict.action.patch == {"promoteFull": None}


class Releases:
    """Plays whole releases, to see what the record makes of them."""

    def __init__(self, strategy=WEIGHTS):
        self.strategy, self.record, self.versions, self.stable = (
            strategy,
            RolloutPinStatus(),
            {},
            None,
        )
        self.finish("v0")

    def start(self, colour, pin="0"):
        revision = 1 + max((each.revision for each in self.versions.values()), default=0)
        self.versions[colour] = replica_set(colour, 5, revision)
        return self.decide(colour, pin)

    def finish(self, colour, pin="end"):
        self.start(colour, pin)
        self.stable = colour
        return self.decide(colour, pin)

    def decide(self, colour, pin, abort=False, **annotations):
        state = status(
            0,
            currentPodHash=colour,
            stableRS=self.stable,
            blueGreen={"activeSelector": self.stable},
        )
        subject = rollout(self.strategy, pin, state | {"abort": abort}, colour, **annotations)
        decision = decide(
            observed(subject, replica_sets=tuple(self.versions.values())), self.record, NOW
        )
        self.record = decision.record
        return decision.verdict


def expedited(verdict):
    return isinstance(verdict.action, PatchStatus) and verdict.action.patch == {"promoteFull": True}


@pytest.mark.parametrize(
    ("finished", "quick"),
    [
        ("v1", "v0"),
        ("v1 v2", "v1"),
        ("v1 v0", None),
        ("v1 v2 v1", "v0"),
        ("v1 v0 v1", "v0"),
        ("v1 v0 v1 v0", None),
        ("v1 v2 v0", "v2"),
    ],
)
def test_the_one_version_to_which_a_return_is_expedited(finished, quick):
    for colour in {"v0", "v1", "v2"} - {finished[-2:]}:
        releases = Releases()
        for each in finished.split():
            releases.finish(each)
        assert expedited(releases.start(colour)) == (colour == quick)


def test_a_version_reverted_while_nobody_watched_is_not_returned_to_quickly():
    releases = Releases()
    releases.finish("bad")
    releases.versions |= {"v0": replica_set("v0", 0, 3), "v2": replica_set("v2", 5, 4)}
    releases.stable = "v2"
    releases.decide("v2", "end")
    assert not expedited(releases.start("bad"))


def test_the_history_is_bounded_and_keeps_both_stable_versions():
    releases = Releases()
    releases.finish("v1")
    for attempt in range(3 * MAX_RELEASES):
        releases.start(f"try-{attempt}")
    hashes = [each.pod_template_hash for each in releases.record.history]
    assert (len(hashes), hashes[:2], hashes[-1]) == (MAX_RELEASES, ["v0", "v1"], "try-35")


def test_the_old_pods_are_kept_at_promote_and_given_argos_whole_delay_afterwards():
    releases = Releases(blue_green(scaleDownDelaySeconds=30))
    keep = releases.finish("v1", "promote").action
    assert isinstance(keep, SetDeadline)
    assert (keep.replica_set.pod_hash, keep.deadline) == ("v0", HELD_DEADLINE)

    releases.versions["v0"] = replace(releases.versions["v0"], deadline=HELD_DEADLINE)
    assert releases.decide("v1", "promote").reason == "Held"
    assert releases.decide("v1", "scaleDown").action.deadline == timestamp(
        NOW + timedelta(seconds=31)
    )


def test_old_pods_lost_at_promote_are_reported():
    releases = Releases(blue_green())
    releases.finish("v1", "promote")
    releases.versions["v0"] = replica_set("v0", 0, 1)
    assert releases.decide("v1", "promote").reason == "PinOverridden"


def test_argo_is_woken_with_backoff_until_something_changes():
    stuck, moved = (observed(rollout(pin="3", state=status(index))) for index in (1, 2))
    verdict = decide(stuck, RolloutPinStatus(), NOW).verdict
    first = waiting(None, stuck, verdict, clock=100)
    second = waiting(first.woken(102), stuck, verdict, clock=103)
    assert (first.due, second.due) == (101.5, 105)
    assert waiting(second, moved, verdict, clock=104).due == 105.5

    held = CASES["at the pin"][0]
    assert waiting(second, held, decide(held, RolloutPinStatus(), NOW).verdict, clock=104) is None


def test_only_a_report_of_mere_progress_may_wait():
    def report(pin, state, earlier):
        decision = decide(observed(rollout(pin=pin, state=state)), earlier, NOW)
        return with_conditions(decision.record, decision.verdict.reason, "", 1, NOW)

    started = report("1", status(0), RolloutPinStatus())
    assert is_only_progress(started, report("1", status(1), started))
    assert not is_only_progress(started, report("2", status(1), started))
    held = report("1", HELD_AT_1, started)
    assert not is_only_progress(started, held)
    assert not is_only_progress(held, report("1", status(1), held))


def test_images_that_the_stable_version_has_too_do_not_let_a_reverted_pin_finish_the_release():
    same_images = replica_set("blue", 3, 1, template=Template("other settings", ("web:green",)))
    given = observed(
        marked("40%", for_images=("web:green",)),
        companion=PinSpec(pause_at_step="end", for_images=["web:green"]),
        replica_sets=(same_images, replica_set("green", 2, 2)),
    )
    verdict = decide(given, RolloutPinStatus(), NOW).verdict
    assert (verdict.reason, verdict.action) == ("Settling", None)


def test_a_crashing_old_version_delays_ready_but_not_for_ever():
    versions = (replica_set("blue", 3, 1, available=0), replica_set("green", 2, 2))
    given, record = (
        observed(rollout(pin="1", state=HELD_AT_1), replica_sets=versions),
        RolloutPinStatus(),
    )
    reasons = []
    for seconds in (0, 59, 60, 61):
        now = NOW + timedelta(seconds=seconds)
        decision = decide(given, record, now)
        record = with_conditions(
            decision.record, decision.verdict.reason, decision.verdict.message, 1, now
        )
        reasons.append(decision.verdict.reason)
    assert reasons == ["WaitingForPods", "WaitingForPods", "Held", "Held"]


def test_a_previous_version_that_failed_as_an_ordinary_release_is_not_returned_to_quickly():
    releases = Releases()
    releases.finish("v1")
    releases.versions["v0"] = replica_set("v0", 5, 3)
    releases.decide("v0", "0", abort=True, expediteRollback="false")
    releases.start("v1")
    assert not expedited(releases.start("v0"))


def test_steps_removed_under_a_marker_leave_nothing_to_hold():
    stale = rollout({"canary": {}}, state=status(), marker=Marker(pin="0", hash="blue").text)
    assert decide(observed(stale), RolloutPinStatus(), NOW).verdict.reason == "Settling"


def test_a_retry_needs_no_pin():
    def aborted(token):
        return observed(
            rollout(retry=token, state=status(0, abort=True, abortedAt="2030-01-01T00:00:00Z"))
        )

    seen = decide(aborted("1"), RolloutPinStatus(), NOW)
    noted = decide(aborted("2"), seen.record, NOW)
    assert seen.needs_record
    assert decide(aborted("2"), noted.record, NOW).verdict.action.patch == {"abort": False}


def test_an_abort_left_on_a_finished_revert_is_cleared():
    releases = Releases(blue_green())
    releases.finish("v1")
    releases.finish("v0", "preview")
    patch = releases.decide("v0", "preview", abort=True).action.patch
    assert (patch["abort"], patch["blueGreen"]["prePromotionAnalysisRunStatus"]) == (None, None)


@pytest.mark.parametrize(
    ("strategy", "pin", "generation", "nothing"),
    [
        (WEIGHTS, "40%", "1", True),
        (WEIGHTS, "40%", "2", False),
        (WEIGHTS, "end", "1", False),
        (blue_green(), "promote", "1", False),
    ],
)
def test_a_first_status_can_wait_only_while_the_stable_version_is_safe(
    strategy, pin, generation, nothing
):
    given = observed(rollout(strategy, pin, status(0, observedGeneration=generation)))
    assert (
        has_nothing_to_record(given, decide(given, RolloutPinStatus(), NOW).verdict.reason)
        == nothing
    )


@pytest.mark.parametrize(
    ("pin", "moves"), [(None, ["40%", "none"]), ("end", ["40%", "end"]), ("20%", ["40%"])]
)
def test_the_pin_that_finished_a_release_is_in_its_history_however_fast_it_went(pin, moves):
    held = decide(observed(rollout(WEIGHTS, "40%", HELD_AT_1)), RolloutPinStatus(), NOW).record
    finished = decide(observed(rollout(WEIGHTS, pin, FINISHED), green=5, blue=0), held, NOW).record
    assert [move.pin for move in finished.history[-1].pins] == moves
    assert finished.open_release is None


@pytest.mark.parametrize(("argument", "at_once"), [("old", "2"), ("new", "1")])
def test_the_marker_follows_a_scaling_at_once_and_edited_steps_once_settled(argument, at_once):
    def steps(value):
        return canary(20, 40, {"analysis": {"args": [{"name": "limit", "value": value}]}})

    text = marker("20%", strategy=steps("old"), stable="blue", generation="1")
    subject = rollout(steps(argument), state=status(0, "StepPinned"), marker=text)

    def generation_after(seconds):
        given = observed(subject, companion=PinSpec(pauseAtStep=0), quiet_seconds=seconds)
        action = decide(given, RolloutPinStatus(), NOW).verdict.action
        return Marker.model_validate_json(action.text if action else text).generation

    assert (generation_after(9.9), generation_after(10)) == (at_once, "2")
