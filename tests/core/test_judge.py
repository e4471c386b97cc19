"""The judge accepts a sound recording, and rejects it once a fault is planted at its end."""

import pytest

from tests.support.judge import traffic
from tests.support.manifests import (
    ANNOTATION,
    ISTIO,
    NGINX,
    PAUSE,
    PING_PONG,
    POD_HASH,
    SUBSETS,
    TRAEFIK,
    approval,
    blue_green,
    canary,
    manifest,
    service,
)
from tests.support.recording import ROUTING_KINDS
from tests.support.simulation.choices import WINDOW
from tests.support.simulation.world import World
from tests.support.surroundings import surroundings

LADDER = 20, 40, 60, 80
PLAIN = canary(*LADDER)
BY_NGINX = canary(*LADDER, trafficRouting=NGINX)
BY_ISTIO = canary(*LADDER, trafficRouting=ISTIO)


def played(strategy, *commits, **spec):
    world = World(0, ANNOTATION, **spec)
    for colour, pin in (("blue", "end"), *commits):
        world.commit(colour, strategy, pin)
        world.come_to_rest()
    world.judge()
    return world


def rejects(world, reason):
    with pytest.raises(AssertionError, match=reason):
        world.judge()


def replica_set(world, colour):
    return world.store.moments[-1].replica_sets[colour]["metadata"]


def hash_of(world, colour):
    return replica_set(world, colour)["labels"][POD_HASH]


def set_status(world, **status):
    world.store.overwrite("Rollout", "web", {"status": status})


def scale(world, colour, pods):
    name = replica_set(world, colour)["name"]
    world.store.overwrite("ReplicaSet", name, {"spec": {"replicas": pods}})


def select(world, name, colour):
    selector = {POD_HASH: colour and hash_of(world, colour)}
    world.store.overwrite("Service", name, {"spec": {"selector": selector}})


def weigh(world, weight):
    if world.store.get("Ingress", "web-web-canary"):
        notes = {"nginx.ingress.kubernetes.io/canary-weight": str(weight)}
        world.store.overwrite("Ingress", "web-web-canary", {"metadata": {"annotations": notes}})
    else:
        sides = {"stable": 100 - weight, "canary": weight}
        route = [{"destination": {"host": host}, "weight": each} for host, each in sides.items()]
        http = [{"name": "primary", "route": route}]
        world.store.overwrite("VirtualService", "web", {"spec": {"http": http}})


@pytest.mark.parametrize(("strategy", "pin"), [(PLAIN, "20%"), (blue_green(), "preview")])
def test_a_held_version_becomes_stable(strategy, pin):
    world = played(strategy, ("green", pin))
    set_status(world, stableRS=hash_of(world, "green"))
    rejects(world, "became stable: green")


def test_a_restore_with_no_status_ships_the_held_version():
    world = played(PLAIN, ("green", "20%"))
    green = hash_of(world, "green")
    world.store.overwrite("Rollout", "web", {"status": None, "metadata": {"uid": "restored"}})
    set_status(world, stableRS=green)
    rejects(world, "became stable: green")


def test_the_index_passes_the_pin():
    world = played(PLAIN, ("green", "20%"))
    set_status(world, currentStepIndex=1)
    rejects(world, "passed its pin: green")


@pytest.mark.parametrize("strategy", [BY_NGINX, BY_ISTIO])
@pytest.mark.parametrize("weight", [21, 100])
def test_the_weight_rises_for_a_moment(strategy, weight):
    world = played(strategy, ("green", "20%"))
    weigh(world, weight)
    weigh(world, 20)
    rejects(world, "too much traffic: green.* from 20.0%")


def test_the_weight_returns_to_a_pin_that_was_withdrawn():
    world = played(BY_NGINX, ("green", "80%"), ("green", "20%"))
    weigh(world, 80)
    rejects(world, "too much traffic: green")


def test_the_weight_falls_back_to_a_higher_step():
    world = played(canary(60, 5, 30, trafficRouting=NGINX), ("green", "30%"))
    weigh(world, 60)
    rejects(world, "too much traffic: green")


def test_a_new_version_inherits_the_weight_of_the_last():
    world = played(BY_NGINX, ("red", "20%"), ("green", "80%"))
    world.commit("red", BY_NGINX, "20%")
    select(world, "canary", "red")
    rejects(world, "too much traffic: red.* to 80.0%")


@pytest.mark.parametrize("colour", ["green", None])
@pytest.mark.parametrize(
    ("strategy", "pin", "name"), [(BY_ISTIO, "20%", "stable"), (blue_green(), "preview", "active")]
)
def test_a_service_selects_the_held_version_or_every_version(strategy, pin, name, colour):
    world = played(strategy, ("green", pin))
    select(world, name, colour)
    rejects(world, "too much traffic: green")


@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        ({"pauseConditions": None}, "passed its pin"),
        ({"currentStepIndex": 2}, "passed its pin"),
        ({"phase": "Progressing"}, "a parked step runs"),
    ],
)
def test_a_parked_step_starts(fault, reason):
    world = played(canary(20, {"plugin": {"name": "team/check"}}, 60), ("green", "20%"))
    set_status(world, **fault)
    rejects(world, reason)


def test_the_active_service_is_made_again():
    world = played(blue_green(), ("green", "preview"))
    world.store.delete("Service", "active")
    world.steppin.up = False
    world.store.create(service("active"))
    rejects(world, "too much traffic: green")


@pytest.mark.parametrize("pods", [2, 5])
def test_one_new_pod_becomes_more(pods):
    world = played(PLAIN, ("green", "20%"))
    scale(world, "green", pods)
    rejects(world, f"too much traffic: green.* from 1 pods to {pods}")


def test_an_abandoned_version_gets_pods_again():
    world = played(PLAIN, ("red", "80%"), ("green", "20%"))
    scale(world, "red", 1)
    rejects(world, "too much traffic: red")


def test_the_stable_version_loses_pods():
    world = played(PLAIN, ("green", "20%"))
    scale(world, "blue", 3)
    rejects(world, "too few stable pods: blue")


def test_ready_comes_while_the_weight_is_still_that_of_the_last_pin():
    world = played(BY_NGINX, ("green", "80%"))
    world.commit("green", BY_NGINX, "20%")
    set_status(world, currentStepIndex=0)
    world.store.overwrite("RolloutPin", "web", {"status": {"pin": "20%", "step": 0}})
    rejects(world, "Ready with too much traffic")


@pytest.mark.parametrize(
    ("history", "colour", "spec"),
    [
        (["green", "red"], "blue", {}),
        (["green", "blue"], "green", {}),
        (["green", "red", "pink"], "blue", {"rollbackWindow": {"revisions": 2}}),
    ],
    ids=["two releases back", "itself reverted", "outside the window"],
)
def test_a_version_that_was_once_stable_is_promoted_in_full(history, colour, spec):
    world = played(PLAIN, *((each, "end") for each in history), (colour, "20%"), **spec)
    set_status(world, promoteFull=True)
    rejects(world, f"promoted in full: {colour}")


def test_the_previous_version_is_expedited_though_its_commit_forbids_it():
    world = played(PLAIN, ("green", "end"), ("blue", "20%"))
    world.commits[-1].options["expediteRollback"] = False
    rejects(world, "blue")


PAUSED = canary(20, PAUSE, 60, PAUSE)
HOLDS = [(PLAIN, "20%"), (BY_NGINX, "20%"), (blue_green(), "preview")]
GETS_SOMETHING = "(too much traffic|pods for a version that stays down): green"


def then(world, colour, pin, **options):
    world.commit(colour, world.commits[-1].strategy, pin, **options)
    world.come_to_rest()
    world.judge()


def abort(world):
    world.set_status(abort=True)
    world.come_to_rest()
    return world


def came_back(strategy, pin, **options):
    world = played(strategy)
    then(world, "green", pin, **options)
    abort(world)
    then(world, "blue", pin, **options)
    then(world, "green", pin, **options)
    return world


def let_argo_start_it(world):
    """As if steppin had lifted the abort, and then did no more."""
    set_status(world, abort=None, abortedAt=None)
    world.steppin.up = False
    world.run(200, seconds=1)


@pytest.mark.parametrize("token", [{}, {"retry": "from before the abort"}])
@pytest.mark.parametrize(("strategy", "pin"), HOLDS)
def test_an_aborted_version_comes_back_with_no_new_token(strategy, pin, token):
    world = came_back(strategy, pin, **token)
    let_argo_start_it(world)
    rejects(world, GETS_SOMETHING)


def test_an_aborted_version_comes_back_to_a_weight():
    world = came_back(BY_NGINX, "20%")
    select(world, "canary", "green")
    weigh(world, 1)
    rejects(world, "too much traffic: green")


def test_an_aborted_version_comes_back_with_a_token_that_another_release_has_had():
    world = abort(played(PLAIN, ("green", "20%")))
    for colour in ("red", "green"):
        then(world, colour, "20%", retry="1")
    let_argo_start_it(world)
    rejects(world, GETS_SOMETHING)


@pytest.mark.parametrize(("strategy", "pin"), HOLDS)
def test_an_abort_ends_though_nobody_has_retried_it(strategy, pin):
    world = abort(played(strategy, ("green", pin)))
    let_argo_start_it(world)
    rejects(world, GETS_SOMETHING)


def test_a_person_retries_a_version_that_is_kept_down():
    world = came_back(PLAIN, "20%")
    world.by_hand.append((world.store.version, world.store.version + 1))
    let_argo_start_it(world)
    rejects(world, GETS_SOMETHING)


def test_a_version_that_is_kept_down_comes_up_when_its_pin_is_removed():
    world = came_back(PLAIN, "20%")
    then(world, "green", None)
    let_argo_start_it(world)
    rejects(world, GETS_SOMETHING)


@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        (lambda world: scale(world, "green", 2), "too much traffic: green"),
        (lambda world: report(world, "green", "AbortedBefore"), "left running: green"),
    ],
)
def test_a_version_that_came_back_in_an_outage_passes_step_0_or_is_left_running(fault, reason):
    world = abort(played(PLAIN, ("green", "80%")))
    for colour in ("red", "pink", "blue"):  # So that the abort is not recent.
        then(world, colour, "80%")
    world.steppin.stop()
    world.commit("green", PLAIN, "80%")
    world.run(200, seconds=1)
    assert world.store.moments[-1].replica_sets["green"]["spec"]["replicas"] == 1
    world.judge()
    fault(world)
    rejects(world, reason)


def report(world, colour, reason):
    stalled = {"type": "Stalled", "status": "True"}
    conditions = [stalled, {"type": "Ready", "status": "False", "reason": reason}]
    status = {"podTemplateHash": hash_of(world, colour), "conditions": conditions}
    world.store.overwrite("RolloutPin", "web", {"status": status})


@pytest.mark.parametrize("was_running", [False, True])
@pytest.mark.parametrize(("strategy", "pin"), HOLDS)
def test_an_image_that_the_pin_does_not_name_starts(strategy, pin, was_running):
    world = played(strategy, *[("green", pin)] * was_running)
    then(world, "green", pin, forImages=["web:blue"])
    let_argo_start_it(world)
    rejects(world, GETS_SOMETHING)


@pytest.mark.parametrize("token", [{}, {"retry": "1"}])
@pytest.mark.parametrize(("strategy", "pin"), HOLDS)
def test_the_window_takes_a_version_that_was_only_tried(strategy, pin, token):
    world = played(strategy, ("green", pin), ("red", "end"), **WINDOW)
    then(world, "green", "end", **token)
    scale(world, "green", 1)
    rejects(world, GETS_SOMETHING)


def test_the_window_makes_a_version_stable_that_was_only_tried():
    world = played(PLAIN, ("green", "20%"), ("red", "end"), ("green", "end"), **WINDOW)
    set_status(world, stableRS=hash_of(world, "green"))
    rejects(world, "became stable: green")


@pytest.mark.parametrize("in_force", [True, False], ids=["in force", "arrives during it"])
def test_an_approval_outlives_an_abort(in_force):
    world = played(PLAIN, ("green", "20%"))
    approved = {"approved": approval("80%", "green"), "limit": 3}
    if in_force:
        then(world, "green", "20%", **approved)
    abort(world)
    then(world, "green", "20%", **approved)
    world.set_status(abort=False)
    world.come_to_rest()
    world.judge()
    scale(world, "green", 2)
    rejects(world, "too much traffic: green.* from 1 pods to 2")


@pytest.mark.parametrize(
    ("strategy", "pin", "fault", "reason"),
    [
        (PAUSED, "20%", lambda world: set_status(world, currentStepIndex=2), "passed its pin"),
        (canary(20, 40, PAUSE), "20%", lambda world: scale(world, "green", 3), "too much traffic"),
        (blue_green(), "preview", lambda w: select(w, "active", "green"), "too much traffic"),
    ],
)
def test_a_release_whose_pin_is_removed_passes_argos_own_pause(strategy, pin, fault, reason):
    world = played(strategy, ("green", pin), ("green", None))
    fault(world)
    rejects(world, f"{reason}: green")


ROUTERS = pytest.mark.parametrize(
    "routing",
    [NGINX, ISTIO, SUBSETS, TRAEFIK, PING_PONG],
    ids=["nginx", "istio", "subsets", "traefik", "ping-pong"],
)


def held_behind(routing):
    return played(canary(*LADDER, trafficRouting=routing), ("green", "20%"), replicas=2)


def overwritten(routing):
    """steppin has reported the sync, and Argo has yet to be woken."""
    world = held_behind(routing)
    held = world.store.get("RolloutPin")["status"]
    world.sync()
    for _ in range(2):
        world.steppin.step(lag=0)
    assert world.reason == "WaitingForPods"
    return world, held


def claim(world, **status):
    world.store.overwrite("RolloutPin", "web", {"status": status})


def mend(world):
    world.come_to_rest()
    assert world.reason == "Held"


@ROUTERS
def test_an_overwrite_is_never_put_right(routing):
    world, _ = overwritten(routing)
    rejects(world, "never put right: .*where Argo set 80.0% blue, 20.0% green")
    mend(world)
    world.judge()


@ROUTERS
def test_ready_comes_back_before_the_router_does(routing):
    world, held = overwritten(routing)
    claim(world, conditions=held["conditions"])
    mend(world)
    rejects(world, "Ready against the objects")


@ROUTERS
def test_ready_repeats_argos_account_of_a_router_that_steppin_knows_is_wrong(routing):
    world, held = overwritten(routing)
    claim(world, **held)
    mend(world)
    rejects(world, "Ready against the objects: Held with 20%")


@ROUTERS
def test_ready_stands_however_long_the_news_of_a_sync_takes(routing):
    world = held_behind(routing)
    world.sync()
    for number in range(100):
        claim(world, templateId=str(number))
    mend(world)
    world.judge()


@ROUTERS
def test_ready_is_for_a_weight_that_only_argos_account_has(routing):
    world = held_behind(routing)
    world.commit("green", world.commits[-1].strategy, "40%")
    world.store.admit = lambda kind, old, new, subresource: (
        old if kind in ROUTING_KINDS else world.steppin.admit(kind, old, new, subresource)
    )
    world.run(300, seconds=1)
    held = [{"type": "Ready", "status": "True", "reason": "Held", "message": "Held."}]
    claim(world, conditions=held, share="40%")
    rejects(world, "Ready against the objects: Held with 40%")


def test_a_share_is_shown_that_no_router_ever_gave():
    world, _ = overwritten(TRAEFIK)
    claim(world, share="35%")
    mend(world)
    rejects(world, "a share against the objects: WaitingForPods with 35%")


def test_the_weight_is_shown_as_the_share_of_one_pod_in_two():
    world = World(0, ANNOTATION)
    for colour in ("blue", "green"):
        world.commit(colour, PLAIN, "20%", replicas=1)
        world.come_to_rest()
    world.judge()
    claim(world, share="20%")
    rejects(world, "Ready against the objects: Held with 20%")


@pytest.mark.parametrize(
    ("routing", "kind"),
    [(SUBSETS, "DestinationRule"), (TRAEFIK, "TraefikService"), (PING_PONG, "Ingress")],
)
def test_a_router_gives_too_much_and_no_sync_is_to_blame(routing, kind):
    world = held_behind(routing)
    git = next(each for each in surroundings(world.commits[-1].strategy) if each["kind"] == kind)
    notes = git["metadata"].get("annotations", {})
    notes |= {key: action.replace("ping", "pong") for key, action in notes.items()}
    world.store.replace(git)
    rejects(world, "too much traffic: green")


def test_an_http_route_is_read_by_the_rule_that_has_both_sides():
    world = held_behind(TRAEFIK)
    sides = [{"name": "stable", "weight": 3}, {"name": "canary"}]
    rules = [{"backendRefs": sides[1:]}, {"backendRefs": sides}]
    world.store.create(
        manifest("gateway.networking.k8s.io/v1", "HTTPRoute", "web", {"rules": rules})
    )
    strategy = canary(
        trafficRouting={"plugins": {"argoproj-labs/gatewayAPI": {"httpRoute": "web"}}}
    )
    assert traffic.read(world.store.moments[-1], strategy).amounts[hash_of(world, "green")] == 0.25
