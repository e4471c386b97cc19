"""Any steps, pins and order of writes, with stale caches and restarts.

Nothing passes its pin, the release arrives, and then nothing more is written.
"""

from datetime import timedelta

import pytest

from tests.support.manifests import (
    ANNOTATION,
    COMPANION,
    WORKLOAD,
    blue_green,
)
from tests.support.pace import FIRST_SEED, times
from tests.support.simulation import disturbances
from tests.support.simulation.__main__ import ODD_KINDS, REAL_KINDS, play_seed
from tests.support.simulation.choices import WINDOW, any_blue_green, any_canary
from tests.support.simulation.incidents import play_incidents
from tests.support.simulation.play import DISTURBANCES, STRATEGIES, play
from tests.support.simulation.world import World

SEEDS = range(FIRST_SEED, FIRST_SEED + times(in_ci=25, in_full=400))


@pytest.mark.parametrize("any_strategy", [any_canary, any_blue_green])
@pytest.mark.parametrize("seed", SEEDS)
def test_a_release_never_passes_its_pin_and_arrives(seed, any_strategy):
    play(World(seed, (ANNOTATION, COMPANION, WORKLOAD)[seed % 3]), any_strategy)


@pytest.mark.parametrize("seed", SEEDS)
def test_a_real_rollout_does_so_while_syncs_overwrite_its_routers(seed):
    assert play_seed(seed, REAL_KINDS)[1] is None


@pytest.mark.parametrize("seed", sorted({*SEEDS, 34}))  # 34 has a stale jump to the end.
def test_a_rollback_window_lets_no_new_version_past_its_pin(seed):
    play(World(seed, ANNOTATION, **WINDOW), any_canary)


@pytest.mark.parametrize("any_strategy", STRATEGIES)
@pytest.mark.parametrize("seed", SEEDS)
def test_it_does_so_while_pods_fail_and_are_scaled(seed, any_strategy):
    via = (ANNOTATION, COMPANION, WORKLOAD)[seed % 3]
    play(World(seed, via), any_strategy, DISTURBANCES)


@pytest.mark.parametrize("any_strategy", STRATEGIES)
@pytest.mark.parametrize("seed", SEEDS)
def test_through_incidents_a_version_gets_only_what_git_has_approved_since(seed, any_strategy):
    via, window = (ANNOTATION, COMPANION, WORKLOAD)[seed % 3], WINDOW if seed % 2 else {}
    play_incidents(World(seed, via, **window), any_strategy)


@pytest.mark.parametrize("seed", [1336, 1910, 2486, 2633, 6023, 9501, 25054])
def test_seeds_with_rare_races(seed):
    assert play_seed(seed, ODD_KINDS)[1] is None


@pytest.mark.parametrize("seed", [666, 738, 808, 901, 1412, 5454, 6561])
def test_seeds_of_the_long_run_with_rare_races(seed):
    assert play_seed(seed)[1] is None


@pytest.mark.parametrize("via", [ANNOTATION, COMPANION])
@pytest.mark.parametrize(
    "lose", [disturbances.restore_with_no_status, disturbances.delete_the_stable_replica_set]
)
@pytest.mark.parametrize("any_strategy", STRATEGIES)
@pytest.mark.parametrize("seed", SEEDS[:5])
def test_a_hold_that_loses_an_object_stays_or_says_that_it_did_not(seed, any_strategy, lose, via):
    world = World(seed, via)
    strategy = any_strategy(world.random)
    for colour in ("blue", "green"):
        world.commit(colour, strategy, "preview" if "blueGreen" in strategy else 0)
        world.come_to_rest()
    lose(world)
    world.come_to_rest()
    shipped = world.colour("stableRS") == "green"
    assert world.reason == ("PinOverridden" if shipped else "Held")


@pytest.mark.parametrize("via", [ANNOTATION, COMPANION])
def test_a_preview_that_was_taken_down_and_then_loses_its_pin_takes_no_traffic(via):
    world, strategy = World(1, via), blue_green(abortScaleDownDelaySeconds=600)
    for colour, pin, options in (
        ("blue", "preview", {}),
        ("green", "preview", {}),
        ("green", "preview", {"forImages": ["web:blue"]}),
        ("green", None, {}),
    ):
        world.commit(colour, strategy, pin, **options)
        world.come_to_rest()
    world.now += timedelta(seconds=600)
    world.come_to_rest()
    world.judge()
    assert world.reason == "Unpinned"
    assert [each["reason"] for each in world.status["pauseConditions"]] == ["BlueGreenPause"]
