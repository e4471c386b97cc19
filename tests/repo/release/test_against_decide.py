"""`plan` must foretell where the controller and Argo take a release."""

import json

import pytest

from steppin.cluster.live import companion_spec, read_pin, read_rollout
from steppin.cluster.status import View, as_detailed_json
from steppin.core.argo.replicaset import ReplicaSet
from steppin.core.decide.observed import Observed
from steppin.core.decide.readiness import confirmed
from steppin.core.pin.positions import end_index
from steppin.repo.git.tree import Disk, Edited
from steppin.repo.release.change import forecast
from steppin.repo.release.direction import is_raise, mends_stall
from steppin.repo.release.live import LiveState
from steppin.repo.release.wording import unknowns
from steppin.repo.render.renderers import Renderer
from steppin.repo.sources.manifests import load
from steppin.repo.sources.source import Source
from steppin.repo.targets.desired import assemble
from tests.support.judge import is_kept_down, started_index
from tests.support.manifests import ANNOTATION, COMPANION, approval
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
        story.append((colours[-1], pin))
        world.commit(colours[-1], strategy, pin)
        world.come_to_rest()

        desired = _as_desired(tmp_path, world.applied.values())
        planned, known, _ = forecast(commits[:-1], commits[-1] if commits else None, desired)
        assert planned.kept_down == (world.reason if "Window" in world.reason else None), story
        if planned.kept_down:
            _delete_its_replica_set(world)
        # The stand-in is like Argo 1.9, which leaves such a rollback at preview.
        expected = 0 if planned.may_stay_at_preview else planned.stop.index
        # Of a first pin, and of a release that a person may have finished, it says so.
        in_doubt = planned.kind == "first pin" or (known and known.moving is not known.likely)
        ended = [end_index(desired.rollout)] * bool(in_doubt and not planned.new_template)
        # If Argo switches before steppin has seen a rollback begin, `promote` keeps the old pods.
        ended += [1] * (planned.skips_steps and pin == "promote" and "window" in setup)
        assert _position(world, strategy) in (expected, *ended), (
            f"{planned.kind}: {story}, {strategy}"
        )
        if planned.may_stay_at_preview or pin is None:
            _promote_by_hand(world)
        commits.append(desired)


MOVES = ["image", "revert", "revert", "approve", "approve", "abort", "retry"]


@pytest.mark.parametrize("live", [False, True], ids=["git", "live"])
@pytest.mark.parametrize("via", [ANNOTATION, COMPANION])
@pytest.mark.parametrize("seed", range(FIRST_SEED, FIRST_SEED + times(in_ci=4, in_full=100)))
def test_so_does_one_with_approvals_aborts_and_retries(tmp_path, seed, via, live):
    """Git cannot see an abort, so those come only where the plan asks the cluster."""
    world = World(seed, via)
    random, colours, approvals, options, commits, story = world.random, ["blue"], [], {}, [], []
    strategy = any_canary(random)

    for move in ["start", "image", *random.choices(MOVES, k=12)]:
        in_flight = bool(commits) and world.colour("stableRS") != colours[-1]
        if move == "abort" and live and in_flight and not is_kept_down(world.status):
            story.append(move)
            world.set_status(abort=True)
            world.come_to_rest()
        if move == "abort" or (move == "retry" and not in_flight):
            continue
        if move in ("image", "revert"):
            colours.append(f"v{len(colours)}" if move == "image" else random.choice(colours[-3:]))
        if move == "approve":
            approvals.append(approval(any_pin(random, strategy), colours[-1]))
        if move in ("approve", "revert") and approvals:
            options["approved"] = random.choice(approvals[-1 if move == "approve" else -3 :])
        if move == "retry":
            options["retry"] = f"token-{len(story)}"
        story.append((colours[-1], dict(options)))
        state = _live_state(world) if live and commits else None
        world.commit(colours[-1], strategy, 0, **options)
        world.come_to_rest()

        desired = _as_desired(tmp_path, world.applied.values())
        before = commits[-1] if commits else None
        change, known, drift = forecast(commits[:-1], before, desired, state)
        commits.append(desired)
        assert drift is None, story
        if change.kept_down:
            assert world.reason == change.kept_down, story
        elif world.reason in ("Aborted", "AbortedBefore"):
            refused = is_raise(change) and not mends_stall(change, state)
            assert refused or (change.kind, change.stop.share) == ("no move", 0), story
        elif _position(world, strategy) != change.stop.index:
            assert _position(world, strategy) == end_index(desired.rollout), (story, strategy)
            assert "already finished" in " ".join(unknowns(change, known)), (change.kind, story)


def _live_state(world):
    pin = read_pin(world.store.get("RolloutPin"))
    replica_sets = tuple(map(ReplicaSet.of, world.store.objects["ReplicaSet"].values()))
    observed = Observed(read_rollout(world.store.get("Rollout")), companion_spec(pin), replica_sets)
    view = View(observed, pin.status, confirmed(observed, pin, world.now))
    return LiveState.model_validate(as_detailed_json(view))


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
