"""What is reported, and whether Argo is woken, when the traffic is not where Argo says."""

from dataclasses import replace
from datetime import timedelta

import pytest

from steppin import RolloutPinStatus, Workload, decide
from steppin.core.admission.switch import judge_switch
from steppin.core.argo.template import Template
from steppin.core.decide.wake_backoff import waiting
from steppin.core.keys import PAUSE_AT_STEP
from steppin.core.model import timestamp
from steppin.core.routers.reading import Routing
from steppin.core.routers.table import Plugin, parts_of
from tests.support.manifests import (
    ISTIO,
    PAUSE,
    POD_HASH,
    WORKLOAD_REF,
    blue_green,
    canary,
    service,
    template,
    timed_pause,
    virtual_service,
)
from tests.support.states import NOW, marker, observed, replica_set, rollout, status, traffic

PAUSED = "CanaryPauseStep"
ROUTED = canary(20, PAUSE, 80, PAUSE, trafficRouting=ISTIO)
HEADER = {"setHeaderRoute": {"name": "testers", "match": [{"headerName": "tester"}]}}
RULE = {"name": "web", "stableSubsetName": "stable", "canarySubsetName": "canary"}
SUBSETS = {
    "canary": {
        "steps": ROUTED["canary"]["steps"],
        "trafficRouting": {"istio": ISTIO["istio"] | {"destinationRule": RULE}},
    }
}
PING_PONG = {"pingPong": {"pingService": "ping", "pongService": "pong"}}
SWAPPING = {"canary": {"steps": ROUTED["canary"]["steps"], "trafficRouting": ISTIO, **PING_PONG}}


def selecting(name, pod_hash, **labels):
    made = service(name)
    made["spec"]["selector"] |= labels | ({POD_HASH: pod_hash} if pod_hash else {})
    return made


def weighing(weight):
    made = virtual_service()
    for route, each in zip(made["spec"]["http"][0]["route"], (100 - weight, weight), strict=True):
        route["weight"] = each
    return made


def through(given, *objects):
    """As the controller sees it, with these objects in the cluster."""
    parts = tuple(parts_of(given.rollout))
    named = {(each["kind"], each["metadata"]["name"]): each for each in objects}
    read = {}
    for address in (each.address for each in parts if not isinstance(each, Plugin)):
        found = named.get((address.kind.name, address.name))
        read[address] = tuple(filter(None, [found and address.kind.read(found)]))
    return replace(given, routing=Routing(parts, read))


def held(weight=20, stable="blue", new="green", strategy=ROUTED, index=1, old_pods=5, **labels):
    state = status(index, PAUSED, canary=traffic(20))
    versions = replica_set("blue", 5, 1, available=old_pods), replica_set("green", 1, 2)
    given = observed(rollout(strategy, str(index), state), replica_sets=versions)
    sides = selecting("stable", stable, **labels), selecting("canary", new)
    return through(given, weighing(weight), *sides)


def over_time(given, *seconds, record=None):
    record, decisions = record or RolloutPinStatus(), []
    for each in seconds:
        decisions.append(decide(given, record, NOW + timedelta(seconds=each)))
        record = decisions[-1].record
    return decisions


def reasons(given, *seconds, **record):
    return [each.verdict.reason for each in over_time(given, *seconds, **record)]


def test_a_hold_that_the_router_bears_out_is_ready_and_wakes_nobody():
    (decision,) = over_time(held(), 0)
    assert decision.verdict.message == "Held at step 1 (pause)."
    assert (decision.record.share, waiting(None, held(), decision.verdict, 0)) == ("20%", None)


@pytest.mark.parametrize(
    ("fault", "words", "share"),
    [
        ({"weight": 50}, "VirtualService web gives the canary 50%, where Argo set 20%", "50%"),
        ({"weight": 0}, "gives the canary 0%", "0%"),
        ({"stable": None}, "Service stable selects every version", "33.3333%"),
        ({"stable": "green"}, "Service stable selects green", "100%"),
        ({"new": "blue"}, "Service canary selects blue", "0%"),
    ],
)
def test_an_overwritten_router_wakes_argo_at_once_and_stalls_if_it_lasts(fault, words, share):
    given = held(**fault)
    first, _, last = decisions = over_time(given, 0, 29, 30)
    assert [each.verdict.reason for each in decisions] == ["WaitingForPods"] * 2 + ["Misrouted"]
    assert words in last.verdict.message
    assert (first.record.share, first.record.traffic) == (share, share)
    assert waiting(None, given, first.verdict, 0).due < 0.5


def test_a_router_that_ignores_max_traffic_weight_is_not_held():
    strategy = canary(20, PAUSE, 800, trafficRouting=ISTIO | {"maxTrafficWeight": 1000})
    verdict = over_time(held(strategy=strategy), 0, 30)[1].verdict
    assert verdict.reason == "Misrouted"
    assert "20%, where Argo set 2%. This router ignores maxTrafficWeight" in verdict.message


def test_it_stalls_at_once_if_argo_would_not_write_the_router():
    verdict = over_time(held(weight=50, old_pods=3), 0)[0].verdict
    assert verdict.reason == "Misrouted"
    assert "while web-blue lacks pods" in verdict.message


def test_a_selector_that_its_version_does_not_match_stalls():
    assert reasons(held(app="other"), 0) == ["Misrouted"]
    assert reasons(held(injected="by-a-mesh"), 0) == ["Held"]


def test_a_router_that_cannot_be_read_is_named_and_argo_is_woken_each_minute():
    strategy = canary(20, PAUSE, trafficRouting={"plugins": {"acme/router": {}}})
    given = held(strategy=strategy)
    verdict = over_time(given, 0)[0].verdict
    assert verdict.reason == "Held"
    assert "cannot read the plugin acme/router" in verdict.message
    first = waiting(None, given, verdict, 0)
    assert (first.due, first.woken(60).due) == (60, 120)


def test_a_route_that_is_missing_is_set_again_once_the_stable_pods_are_there():
    strategy = canary(20, HEADER, PAUSE, trafficRouting=ISTIO)
    first, later = over_time(held(strategy=strategy, index=2), 0, 2)
    assert (first.verdict.reason, first.verdict.action) == ("WaitingForPods", None)
    assert later.verdict.action.patch["currentStepIndex"] == 1
    again = over_time(held(strategy=strategy, index=2), 0, 6, 31, 32)
    assert [each.verdict.action is not None for each in again] == [False, False, False, True]
    assert again[2].verdict.reason == "Misrouted"
    short = over_time(held(strategy=strategy, index=2, old_pods=3), 0, 61, 70)[-1].verdict
    assert (short.reason, short.action) == ("Misrouted", None)


def test_a_missing_route_does_not_turn_back_a_release_that_is_on_its_way():
    strategy = canary(20, HEADER, timed_pause(600), 80, trafficRouting=ISTIO)
    given = held(strategy=strategy, index=2)
    metadata = given.rollout.metadata.model_copy(update={"annotations": {PAUSE_AT_STEP: "end"}})
    given = replace(given, rollout=given.rollout.model_copy(update={"metadata": metadata}))
    verdicts = [each.verdict for each in over_time(given, 0, 2, 30)]
    assert [each.action for each in verdicts] == [None] * 3
    assert verdicts[-1].reason == "Misrouted"


def test_the_services_of_a_rollout_with_no_replicas_may_lag():
    subject = rollout(ROUTED, "20%", status(1, PAUSED, canary=traffic(0)), spec={"replicas": 0})
    sides = selecting("stable", "older"), selecting("canary", "older")
    given = through(observed(subject, green=0, blue=0), weighing(0), *sides)
    assert reasons(given, 0, 60) == ["Held"] * 2


def test_a_route_that_a_later_step_removes_is_not_missed():
    removal = {"setHeaderRoute": {"name": "testers"}}
    strategy = canary(20, HEADER, removal, PAUSE, trafficRouting=ISTIO)
    assert reasons(held(strategy=strategy, index=3), 0, 9) == ["Held"] * 2


def test_a_route_is_not_missed_if_a_later_step_leaves_the_canary_with_no_pods():
    strategy = canary(20, HEADER, 0, 20, PAUSE, trafficRouting=ISTIO)
    assert reasons(held(strategy=strategy, index=4), 0, 9) == ["Held"] * 2


def test_two_services_with_no_router_are_not_held():
    assert reasons(held(strategy=canary(20, PAUSE, trafficRouting={})), 0) == ["Misrouted"]


@pytest.mark.parametrize(("own", "reason", "share"), [(0, "Held", "20%"), (5, "Misrouted", "60%")])
def test_a_workloads_own_pods_count(own, reason, share):
    state = status(0, "StepPinned", workloadObservedGeneration="1")
    spec = {"workloadRef": WORKLOAD_REF}
    subject = rollout(pin="20%", state=state, spec=spec, marker=marker("20%", stable="blue"))
    workload = Workload(1, Template.of(template("green")), own)
    (decision,) = over_time(observed(subject, green=1, blue=4, workload=workload), 0)
    assert (decision.verdict.reason, decision.record.share) == (reason, share)


def test_with_no_router_the_share_follows_the_pods_and_traffic_is_the_weight():
    subject = rollout(pin="20%", state=status(0, "StepPinned"), spec={"replicas": 1})
    record = over_time(observed(subject, green=1, blue=1), 0)[0].record
    assert (record.traffic, record.share) == ("20%", "50%")


@pytest.mark.parametrize("abort", [False, True])
def test_subsets_keep_a_bad_version_while_one_stable_pod_is_down(abort):
    back = {"abort": True} if abort else {"currentPodHash": "blue"}
    state = status(0 if abort else 4, canary=traffic(80), **back)
    versions = replica_set("blue", 5, 1 if abort else 3, available=4), replica_set("green", 4, 2)
    subject = rollout(SUBSETS, "20%", state, colour="green" if abort else "blue")
    (decision,) = over_time(observed(subject, replica_sets=versions), 0)
    assert decision.verdict.reason == ("Aborted" if abort else "StablePodsUnavailable")
    assert "web-green still has traffic" in decision.verdict.message
    assert decision.record.traffic == ("80%" if abort else "20%")


def test_no_wait_outlasts_the_progress_deadline_unless_a_pod_comes_up():
    def starting(available):
        versions = replica_set("blue", 5, 1), replica_set("green", 4, 2, available=available)
        return observed(rollout(SUBSETS, "80%", status(2)), replica_sets=versions)

    *_, stalled = decisions = over_time(starting(0), 0, 599, 600)
    assert [e.verdict.reason for e in decisions] == ["Travelling"] * 2 + [
        "ProgressDeadlineExceeded"
    ]
    assert "web-green lacks pods" in stalled.verdict.message
    assert reasons(starting(1), 601, 1200, record=stalled.record) == ["Travelling"] * 2

    earlier = {"waiting_since": None, "new_pods_unavailable_since": timestamp(NOW)}
    stored_by_an_earlier_version = stalled.record.model_copy(update=earlier)
    assert reasons(starting(0), 601, record=stored_by_an_earlier_version) == [
        stalled.verdict.reason
    ]


@pytest.mark.parametrize(("on_ping", "stable"), [("ping", "ping"), ("pong", "pong"), ("", "pong")])
def test_a_service_of_ping_pong_that_is_made_again_selects_its_side(on_ping, stable):
    strategy = {"canary": SUBSETS["canary"] | PING_PONG}
    state = status(1, PAUSED, canary=traffic(20) | {"stablePingPong": on_ping})
    given = observed(rollout(strategy, "20%", state))
    for name in ("ping", "pong"):
        switch = judge_switch(given, RolloutPinStatus(), name, "", "", NOW)
        assert switch.instead == ("blue" if name == stable else "green")


@pytest.mark.parametrize(("strategy", "name"), [(ROUTED, "stable"), (SWAPPING, "pong")])
@pytest.mark.parametrize(
    ("before", "routed", "instead"),
    [("blue", {}, "blue"), ("", traffic(0), "blue"), ("", {}, None)],
    ids=["synced", "made again", "a first deploy"],
)
def test_a_stable_service_keeps_its_version_with_no_pod_up(strategy, name, before, routed, instead):
    state = status(4, currentPodHash="blue", canary=routed)
    versions = (replica_set("blue", 5, 1, available=0),)
    given = observed(rollout(strategy, "20%", state, colour="blue"), replica_sets=versions)
    assert judge_switch(given, RolloutPinStatus(), name, before, "", NOW).instead == instead


def test_the_stable_one_of_ping_and_pong_that_has_lost_its_version_needs_a_person():
    sides = selecting("pong", None), selecting("ping", "green")
    verdict = over_time(through(held(strategy=SWAPPING), *sides), 0)[0].verdict
    assert verdict.reason == "Misrouted"
    assert f"Put {POD_HASH}: blue back" in verdict.message


@pytest.mark.parametrize("selected", ["blue", None])
def test_a_selector_that_is_erased_beside_an_aborted_version_wakes_argo(selected):
    state = status(0, abort=True, canary=traffic(0))
    given = observed(rollout(ROUTED, "20%", state), blue=5, green=1)
    sides = selecting("stable", selected), selecting("canary", "blue")
    verdict = over_time(through(given, weighing(0), *sides), 0)[0].verdict
    assert (verdict.reason, verdict.overwritten) == ("Aborted", selected is None)


def test_a_preview_names_an_unfinished_version_that_has_the_traffic():
    state = status(None, "BlueGreenPause", blueGreen={"activeSelector": "red"})
    versions = (replica_set(c, 5, n) for n, c in enumerate(("blue", "red", "green"), 1))
    given = observed(rollout(blue_green(), "preview", state), replica_sets=tuple(versions))
    assert "web-red, which never finished" in over_time(given, 0)[0].verdict.message


def test_subsets_step_back_as_far_as_argo_lets_them_and_say_what_is_missing():
    def at(index):
        versions = replica_set("blue", 5, 1, available=4), replica_set("green", 4, 2)
        subject = rollout(SUBSETS, "20%", status(index, PAUSED, canary=traffic(80)))
        return over_time(observed(subject, replica_sets=versions), 0)[0].verdict

    assert at(3).action.patch["currentStepIndex"] == 1
    assert at(1).reason == "StablePodsUnavailable"
    assert "needs every pod, and web-blue lacks one" in at(1).message


def test_a_timed_pause_that_argo_never_ends_stalls():
    strategy = canary(20, timed_pause(10), 100)
    given = observed(rollout(strategy, "end", status(1, PAUSED)), green=1, blue=4)
    assert reasons(given, 0, 10, 609, 610) == ["TimedPause"] * 3 + ["ProgressDeadlineExceeded"]
