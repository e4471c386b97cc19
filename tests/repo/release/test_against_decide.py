"""`plan` has only commits to go by, so it cannot ask `decide`. It must foretell its result."""

import json

import pytest

from steppin.core.pin.positions import end_index
from steppin.repo.git.tree import Disk, Edited
from steppin.repo.release.assumed import AssumedState
from steppin.repo.release.change import work_out
from steppin.repo.render.renderers import Renderer
from steppin.repo.sources.manifests import load
from steppin.repo.sources.source import Source
from steppin.repo.targets.desired import assemble
from tests.support.judge import started_index
from tests.support.manifests import ANNOTATION, COMPANION
from tests.support.pace import FIRST_SEED, times
from tests.support.simulation.choices import any_blue_green, any_canary, any_pin
from tests.support.simulation.world import World

SEEDS = range(FIRST_SEED, FIRST_SEED + times(in_ci=10, in_full=100))
CHANGES = ["pin", "pin", "unpin", "image", "image", "revert", "revert"]
SETUPS = {
    "annotation": (ANNOTATION, {}),
    "companion": (COMPANION, {}),
    "window": (ANNOTATION, {"rollbackWindow": {"revisions": 1}}),
    "wide window": (ANNOTATION, {"rollbackWindow": {"revisions": 3}}),
}


@pytest.mark.parametrize("setup", SETUPS)
@pytest.mark.parametrize("any_strategy", [any_canary, any_blue_green])
@pytest.mark.parametrize("seed", SEEDS)
def test_a_release_ends_where_its_plan_said(tmp_path, seed, any_strategy, setup):
    via, spec = SETUPS[setup]
    world = World(seed, via, **spec)
    random, colours, commits, story = world.random, ["blue"], [], []
    strategy = any_strategy(random)

    for change in ["pin", "image", *random.choices(CHANGES, k=11)]:
        colour = {"image": f"v{len(colours)}", "revert": random.choice(colours[-6:])}.get(change)
        colours.append(colour or colours[-1])
        unpinned = change == "unpin" or (
            change == "image" and via == ANNOTATION and random.random() < 0.2
        )
        pin = None if unpinned else any_pin(random, strategy)
        if story[-1:] == [(colours[-1], pin)]:
            continue
        if story and story[-1][0] != colours[-1] and AssumedState.of(commits).may_wait:
            _promote_by_hand(world)
        story.append((colours[-1], pin))
        world.commit(colours[-1], strategy, pin)
        world.come_to_rest()

        desired = _as_desired(tmp_path, world.applied.values())
        planned = work_out(commits[-1] if commits else None, desired, AssumedState.of(commits))
        assert planned.kept_down == (world.reason == "InsideRollbackWindow"), story
        if planned.kept_down:
            _delete_its_replica_set(world)
        # The stand-in is like Argo 1.9, which leaves such a rollback at preview.
        expected = 0 if planned.may_stay_at_preview else planned.stop.index
        # Of a first pin it says that a release which has finished stays so.
        ended = [end_index(desired.rollout)] * (planned.kind == "first pin")
        assert _position(world, strategy) in (expected, *ended), (
            f"{planned.kind}: {story}, {strategy}"
        )
        commits.append(desired)


def _promote_by_hand(world):
    if world.colour("stableRS") != world.colour("currentPodHash"):
        world.store.patch("Rollout", "web", {"status": {"promoteFull": True}})
        world.come_to_rest()


def _delete_its_replica_set(world):
    name = f"web-{world.status['currentPodHash']}"
    assert world.store.get("ReplicaSet", name)["spec"]["replicas"] == 0
    world.store.delete("ReplicaSet", name)
    world.come_to_rest()


def _as_desired(folder, manifests):
    files = {f"{each['kind']}.json": json.dumps(each).encode() for each in manifests}
    loaded = load(Edited(Disk(folder), files), [Source(Renderer.PLAIN, "", tuple(files))])
    (desired,), _ = assemble(loaded.complete())
    return desired


def _position(world, strategy):
    """As `plan` numbers it: the end comes after the last step, or after `promote`."""
    finished = world.colour("stableRS") == world.colour("currentPodHash")
    if "canary" in strategy:
        return len(strategy["canary"]["steps"]) if finished else started_index(world.status)
    running = sum(
        each["spec"]["replicas"] > 0 for each in world.store.objects["ReplicaSet"].values()
    )
    return 0 if not finished else 1 if running > 1 else 2
