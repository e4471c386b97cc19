"""What only the stand-in offers: mishaps on request, and a pass that needs no cluster."""

from copy import deepcopy
from datetime import UTC, datetime
from fractions import Fraction

import pytest

from steppin.kube.resources import REPLICA_SETS
from steppin.sandbox.kinds import ROLLOUTS
from steppin.sandbox.standin.pod_counts import nearest_split
from steppin.sandbox.standin.reconcile import reconcile
from steppin.sandbox.standin.writes import Create, Patch
from tests.support.app import App
from tests.support.manifests import ANNOTATION, ISTIO, PAUSE, SELECTOR, SUBSETS, canary, template
from tests.support.simulation.world import World

STEPS = canary(PAUSE, 40, PAUSE, 80, PAUSE)


@pytest.fixture
async def paused(sandbox, deployed):
    if sandbox.real_argo:
        pytest.skip("the real controller takes no orders")
    app = await deployed(STEPS)
    await app.commit("green")
    await app.reaches(index=0, progress="RolloutPaused")
    return app


async def test_a_stale_write_lands_on_a_newer_status(paused):
    stale = await paused.set_status(pauseConditions=None)
    await paused.reaches(index=2, pauses=["CanaryPauseStep"])
    await paused.promote()
    await paused.reaches(index=4, pauses=["CanaryPauseStep"])
    present = await paused.rollout()
    await paused.sandbox.send_stale_write(stale)
    versions = await paused.versions(ROLLOUTS, present)
    assert 1 in [each["status"]["currentStepIndex"] for each in versions]


async def test_a_missed_event_waits_for_the_next(paused):
    await paused.sandbox.miss_next_event(paused.namespace, "web")
    await paused.promote()
    # A neighbour's whole deploy is time enough for an answer, if one were coming.
    neighbour = App(paused.sandbox, f"{paused.namespace}-neighbour", STEPS, argo_alone=True)
    await paused.sandbox.create_namespace(neighbour.namespace)
    await neighbour.deploy()
    assert (await paused.state())["index"] == 0
    await paused.set_status(message="wake up")
    await paused.reaches(index=2)


@pytest.mark.parametrize(("routing", "weight"), [(ISTIO, 75), (SUBSETS, 50)])
def test_subsets_alone_need_every_stable_pod(routing, weight):
    world, strategy = World(0, ANNOTATION), canary(50, PAUSE, 75, PAUSE, trafficRouting=routing)
    for colour in ("blue", "green"):
        world.commit(colour, strategy, None)
        world.come_to_rest()
    blue = world.store.moments[-1].replica_sets["blue"]["metadata"]["name"]
    world.unready[blue] = 1
    world.run(100, seconds=1)
    world.set_status(pauseConditions=None)
    world.run(300, seconds=1)
    assert world.status["canary"]["weights"]["canary"]["weight"] == weight


def test_a_pass_is_pure_and_guards_all_but_its_status_writes():
    rollout = {
        "metadata": {"name": "web", "uid": "1", "generation": 1, "resourceVersion": "7"},
        "spec": {
            "replicas": 5,
            "selector": SELECTOR,
            "template": template("blue"),
            "strategy": STEPS,
        },
    }
    untouched, now = deepcopy(rollout), datetime(2030, 1, 1, tzinfo=UTC)
    outcome = reconcile(rollout, {}, now)
    assert rollout == untouched
    assert outcome == reconcile(rollout, {}, now)
    assert [
        (type(write), write.resource, write.body.get("metadata", {}).get("resourceVersion"))
        for write in outcome.writes
    ] == [
        (Create, REPLICA_SETS, None),
        (Patch, ROLLOUTS, "7"),
        (Patch, ROLLOUTS, None),
        (Patch, ROLLOUTS, None),
    ]


@pytest.mark.parametrize(
    ("replicas", "percent", "may_surge", "split"),
    [
        (5, 40, True, (2, 3)),
        (5, 50, True, (3, 3)),
        (5, 50, False, (3, 2)),
        (5, 1, True, (1, 5)),
        (5, 99, False, (4, 1)),
        (1, 10, True, (1, 1)),
        (1, 10, False, (0, 1)),
        (10, 100, True, (10, 0)),
    ],
)
def test_a_weight_is_rounded_to_whole_pods(replicas, percent, may_surge, split):
    assert nearest_split(replicas, Fraction(percent, 100), may_surge=may_surge) == split
