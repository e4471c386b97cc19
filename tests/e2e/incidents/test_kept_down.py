"""A version that Git does not allow gets no pod and no weight, not even those of step 0."""

import pytest

from steppin.core.keys import REVISION
from steppin.kube.errors import ApiError
from steppin.kube.resources import EVENTS, REPLICA_SETS
from steppin.sandbox.kinds import ROLLOUTS
from steppin.sandbox.waiting import eventually
from tests.support.manifests import (
    ANNOTATION,
    COMPANION,
    NGINX,
    PAUSE,
    WORKLOAD,
    approval,
    blue_green,
    canary,
)
from tests.support.pace import killed, times, together

QUICK = {"abortScaleDownDelaySeconds": 1, "scaleDownDelaySeconds": 1}
BASIC = canary(40, PAUSE, 80, PAUSE), "40%"
ROUTED = canary(40, PAUSE, 80, PAUSE, trafficRouting=NGINX, **QUICK), "40%"
PREVIEWED = blue_green(**QUICK), "preview"
EVERY_CASE = [
    (via, *each) for via in (ANNOTATION, COMPANION, WORKLOAD) for each in (BASIC, ROUTED, PREVIEWED)
]
CASES = times([(ANNOTATION, *ROUTED), (COMPANION, *PREVIEWED), (WORKLOAD, *BASIC)], EVERY_CASE)
WINDOW = {"rollbackWindow": {"revisions": 3}}


async def aborted(deployed, via, strategy, pin, **spec):
    app = await deployed(strategy, pin, via=via, **spec)
    await app.commit("green", pin)
    await app.holds()
    await app.set_status(abort=True)
    await app.reaches(reason="Aborted", stays_down="green", pods={"blue": 5})
    return app


async def gets_nothing(app, colour, pin, reason, **fields):
    """From the commit to the verdict, the version has no pod and the phase fails no sync."""
    before, rollout = (await app.replica_sets()).get(colour), await app.rollout()
    await app.commit(colour, pin, **fields)
    state = await app.reaches(reason=reason, current=colour)
    made = (await app.replica_sets())[colour]
    versions = await app.versions(REPLICA_SETS, before) if before else [made]
    assert {each["spec"]["replicas"] for each in versions} == {0}
    assert "Degraded" not in {e["status"]["phase"] for e in await app.versions(ROLLOUTS, rollout)}
    assert not state["weight"]
    return state


async def test_an_aborted_version_stays_down_until_a_new_token(deployed):
    async def story(via, strategy, pin):
        app = await aborted(deployed, via, strategy, pin)
        await app.revert("blue", pin)
        await app.serves_only("blue", ready="True")
        await gets_nothing(app, "green", "end", "AbortedBefore")
        await app.steppin("wait", "web", "--timeout", "20s", code=3)
        for forced in ({"promoteFull": True}, {"abort": None}):
            with pytest.raises(ApiError, match="aborted before"):
                await app.set_status(**forced)
        app.replicas = 7
        await app.commit("green", "end")
        await app.reaches(reason="AbortedBefore", pods={"blue": 7})
        await app.commit("green", "end", retry="1")
        await app.serves_only("green", reason="Finished")

    await together(*(story(*case) for case in CASES))


async def test_an_image_that_the_pin_does_not_name_stays_down_until_it_does(deployed):
    async def story(via, strategy, pin):
        app = await deployed(strategy, pin, via=via)
        await app.commit("blue", pin, forImages=["web:blue"])
        await eventually(app.pin_status, lambda status: status.get("forImages"))
        await app.reaches(ready="True")
        for colour in ("red", "green"):
            await gets_nothing(app, colour, pin, "ImagesNotApproved", forImages=["web:blue"])
        await app.commit("green", pin, forImages=["web:green"])
        await app.holds(current="green", aborted=False)
        events = await app.client.list(EVENTS, app.namespace)
        assert "RolloutAborted" not in {each["reason"] for each in events}

        await app.commit("green", pin, forImages=["web:red"])
        await app.reaches(reason="ImagesNotApproved", pods={"blue": 5})
        await app.revert("blue", pin, forImages=["web:red"])
        await app.serves_only("blue", ready="True")

    await together(*(story(*case) for case in CASES))


async def test_neither_new_steps_nor_a_dropped_pin_bring_an_aborted_version_up(deployed):
    async def story(via):
        app = await aborted(deployed, via, *BASIC)
        app.strategy = canary(40, PAUSE, 60, PAUSE)
        await app.commit("green", "end")
        await app.reaches(reason="Aborted", caught_up=True, aborted=True, pods={"blue": 5})
        await app.revert("blue", "40%")
        await app.serves_only("blue", ready="True")
        await gets_nothing(app, "green", "40%", "AbortedBefore")
        await app.commit("green")
        await app.reaches(reason="AbortedBefore", marked=False, pods={"blue": 5})
        await app.commit("green", retry="1")
        await app.reaches(reason="Unpinned", index=1, pods={"blue": 3, "green": 2})

    await together(story(ANNOTATION), story(COMPANION))


async def test_a_revert_and_scaling_work_while_steppin_is_down(deployed, steppin):
    async def down():
        app = await deployed(*ROUTED)
        await gets_nothing(app, "green", "40%", "ImagesNotApproved", forImages=["web:red"])
        return app

    reverted, scaled = await together(down(), down())
    async with killed(steppin):
        with pytest.raises(ApiError, match="failed calling webhook"):
            await scaled.set_status(abort=None)
        await scaled.scale(8)
        await reverted.revert("blue", "40%")
        await scaled.reaches(pods={"blue": 8})
        await reverted.serves_only("blue")


async def fixed_forward(deployed, via, strategy, pin, abort):
    """Blue was stable, green never finished, and red is stable."""
    if abort:
        app = await aborted(deployed, via, strategy, pin, **WINDOW)
    else:
        app = await deployed(strategy, pin, via=via, **WINDOW)
        await app.commit("green", pin)
        await app.holds()
    await app.next_second()
    await app.commit("red", "end")
    await app.serves_only("red", reason="Finished")
    return app


async def test_the_rollback_window_is_only_for_a_version_that_was_stable(deployed):
    async def story(via, strategy, pin, abort):
        app = await fixed_forward(deployed, via, strategy, pin, abort)
        state = await gets_nothing(app, "green", pin, "InsideRollbackWindow")
        name = (await app.replica_sets())["green"]["metadata"]["name"]
        assert f"kubectl delete replicaset {name} -n {app.namespace}" in state["message"]
        await app.client.delete(REPLICA_SETS, app.namespace, name)
        if abort:
            await app.reaches(reason="AbortedBefore", pods={"red": 5})
            await app.commit("green", pin, retry="1")
        await app.holds(current="green", stable="red", aborted=False)
        await app.revert("blue", pin, expediteRollback=False, forImages=["web:red"])
        await app.serves_only("blue", reason="RolledBack")

    await together(*(story(*case, abort) for case in CASES for abort in (False, True)))


async def test_a_hotfix_ships_a_version_that_the_window_keeps_down(deployed):
    app = await fixed_forward(deployed, ANNOTATION, *ROUTED, abort=False)
    await gets_nothing(app, "green", "end", "InsideRollbackWindow")
    await app.commit("green", "end", approved=approval("now", "green"))
    await app.serves_only("green", reason="Finished")


async def test_the_window_finishes_no_tried_version_while_steppin_is_down(deployed, steppin):
    app = await fixed_forward(deployed, ANNOTATION, *ROUTED, abort=False)
    async with killed(steppin), app.unguarded():
        await app.commit("green", "end")
        await app.reaches(current="green", stable="red", index=0, pods={"red": 5, "green": 2})
    await app.reaches(reason="InsideRollbackWindow", stable="red", pods={"red": 5})


async def test_nor_one_that_still_has_its_pods(deployed, steppin):
    """Argo then starts it at the last index, where the finished release already is."""
    strategy = canary(40, PAUSE, 80, PAUSE, trafficRouting=NGINX, abortScaleDownDelaySeconds=600)
    app = await deployed(strategy, "40%", **WINDOW)
    await app.commit("green", "40%")
    await app.holds()
    await app.set_status(abort=True)
    await app.reaches(reason="Aborted")
    await app.next_second()
    await app.commit("red", "end")
    await app.reaches(stable="red", reason="Finished")

    async with killed(steppin), app.unguarded():
        await app.commit("green", "40%")
        await eventually(app.rollout, lambda each: each["metadata"]["annotations"][REVISION] == "4")
    await app.reaches(current="green", stable="red", reason="InsideRollbackWindow")
