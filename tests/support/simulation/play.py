"""Eight seeded commits to one Rollout, with stale caches, restarts and disturbances."""

from itertools import pairwise

from tests.support.judge import is_kept_down, limit_of, started_index
from tests.support.simulation import disturbances
from tests.support.simulation.choices import (
    any_blue_green,
    any_canary,
    any_pin,
    any_routed_canary,
    prepare,
)

STRATEGIES = any_canary, any_blue_green, any_routed_canary
DISTURBANCES = (
    disturbances.slow_pods,
    disturbances.unready_new_pods,
    disturbances.evict_a_new_pod,
    disturbances.delete_the_new_replica_set,
    disturbances.unready_stable_pods,
    disturbances.evict_a_stable_pod,
    disturbances.autoscale,
    disturbances.make_a_service_again,
)
_CHANGES = {"image": 5, "revert": 2, "pin": 3, "steps": 1, "replicas": 1}


def play(world, any_strategy, disturbed_by=()):
    """Returns the number of releases: the commits that changed the template."""
    strategy = prepare(world, any_strategy)
    random, colours, replicas = world.random, ["blue"], world.replicas
    world.commit("blue", strategy, any_pin(random, strategy))
    world.come_to_rest()

    for _ in range(8):
        change = random.choices(list(_CHANGES), _CHANGES.values())[0]
        if change in ("image", "revert"):
            colours.append(f"v{len(colours)}" if change == "image" else random.choice(colours[-3:]))
        if change == "steps" and "canary" in strategy:
            strategy = _with_other_steps(strategy, any_strategy(random))
        if change == "replicas":
            replicas = random.randint(1, world.most_replicas)
        pin = any_pin(random, strategy)
        world.commit(colours[-1], strategy, pin, replicas)
        _let_it_run(world, strategy)
        if disturbed_by:
            random.choice(disturbed_by)(world)
            world.run(random.randint(1, 40), seconds=1)
        world.may_sync()
    world.come_to_rest()

    world.judge()
    assert world.colour("currentPodHash") == colours[-1]
    _assert_arrived(world, strategy, pin)
    return sum(before != after for before, after in pairwise(colours))


def _with_other_steps(strategy, other):
    return {"canary": strategy["canary"] | {"steps": other["canary"]["steps"]}}


def _let_it_run(world, strategy):
    random = world.random
    world.run(random.randint(1, 80), seconds=random.choice([1, 5, 30]))
    mishap = random.random()
    if mishap < 0.15:
        world.argo.unsent = []
    elif mishap < 0.3:
        world.steppin.start()
    # While steppin is down, Argo's short cuts past a blue/green pause and by its window are open.
    elif mishap < 0.45 and "canary" in strategy and "rollbackWindow" not in world.spec:
        world.steppin.stop()
    elif mishap < 0.7:
        world.come_to_rest()


def _assert_arrived(world, strategy, pin):
    finished = world.colour("stableRS") == world.colour("currentPodHash")
    if world.reason == "InsideRollbackWindow":
        assert "rollbackWindow" in world.spec
        assert is_kept_down(world.status)
    elif "canary" in strategy:
        assert finished or started_index(world.status) == limit_of(strategy, pin)
        assert (world.reason == "Held") != finished
        assert world.store.get("RolloutPin")["status"]["conditions"][-1]["status"] == "True"
    elif pin == "preview":
        assert world.reason == "Held" or finished
    else:
        assert finished
        assert world.reason in ("Held", "Finished", "RolledBack", "FirstDeploy", "PinOverridden")
