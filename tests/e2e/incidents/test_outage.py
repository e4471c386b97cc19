"""While steppin is down nothing passes a pin, and the way out works."""

import pytest

from steppin.kube.client import connect
from steppin.kube.errors import ApiError
from steppin.sandbox.kinds import ROLLOUTS
from steppin.sandbox.waiting import eventually
from tests.support.judge import UNLIMITED
from tests.support.manifests import PAUSE, blue_green, canary
from tests.support.pace import killed, together

WEIGHTS = canary(20, 40, 60, 80)


async def test_holds_stay_and_the_way_out_works(deployed, steppin):
    async def held(strategy=WEIGHTS, pin="40%"):
        app = await deployed(strategy)
        await app.commit("green", pin)
        await app.holds()
        return app

    raised, promoted, reverted, aborted, scaled, suspended, previewed, unpinned = await together(
        held(),
        held(canary(20, 40, PAUSE, 80)),
        *(held() for _ in range(4)),
        held(blue_green(), "preview"),
        deployed(WEIGHTS),
    )
    async with killed(steppin):
        await raised.commit("green", "80%")
        await promoted.set_status(pauseConditions=None)
        await reverted.commit("blue")
        await aborted.set_status(abort=True)
        await scaled.scale(10)
        await suspended.commit("green", "40%", suspend="true", limit=UNLIMITED)
        await previewed.commit("blue")
        await unpinned.commit("green")

        await reverted.serves_only("blue")
        await aborted.reaches(pods={"blue": 5}, phase="Degraded")
        await scaled.reaches(pods={"green": 4, "blue": 6}, index=1)
        await suspended.serves_only("green")
        await previewed.serves_only("blue", active="blue")
        await unpinned.serves_only("green")
        await raised.reaches(index=1)
        await promoted.reaches(index=2)

    await raised.holds(index=3)
    await promoted.holds(index=2, pods={"green": 2, "blue": 3})
    await scaled.holds(index=1)
    await promoted.commit("green", "80%")
    await promoted.holds(index=3)


async def test_a_new_release_waits_at_step_0_and_goes_on_when_steppin_is_back(deployed, steppin):
    with_pauses = canary(20, 40, PAUSE, 80, PAUSE)
    pinned, finished, never_seen, argos = await together(
        deployed(WEIGHTS),
        deployed(with_pauses, "20%"),
        deployed(with_pauses),
        deployed(with_pauses, "20%"),
    )
    async with killed(steppin):
        for app in (pinned, finished, never_seen):
            await app.commit("green", "60%" if app is pinned else "20%")
            await app.reaches(current="green", index=0, pods={"green": 1, "blue": 4})
        await finished.commit("green", "end")
        await never_seen.commit("green", limit=2)
        await argos.commit("green", limit=2)

    await pinned.holds(index=2)
    await finished.serves_only("green", reason="Finished")
    await never_seen.reaches(stable="blue", index=2, pauses=["CanaryPauseStep"])
    await argos.reaches(reason="Unpinned", index=2, pauses=["CanaryPauseStep"])


async def test_argo_is_woken_until_it_answers(deployed, sandbox):
    app = await deployed(canary(20, PAUSE, 60))
    await app.commit("green", "20%")
    await app.holds()

    async with killed(sandbox.argo):
        await app.commit("green", "60%")
        await eventually(
            app.rollout, lambda each: "steppin is waiting" in each["status"]["message"]
        )
        await app.reaches(ready="Unknown")
    await app.holds(index=2)
    assert (await app.rollout())["status"]["message"] == "StepPinned"


async def test_it_stops_cleanly_on_sigterm(steppin):
    assert await steppin.stop() == 0
    assert '"msg": "Stopped"' in steppin.log.read_text().splitlines()[-1]
    await steppin.start()


async def test_a_write_from_a_stale_cache_does_not_pass_the_pin(deployed, sandbox):
    app = await deployed(WEIGHTS)
    await app.commit("green", "80%")
    await app.holds()
    await app.commit("green", "20%")
    await app.holds(index=0)

    # What Argo sends if it has yet to see the step back, and then if it thinks it has finished.
    async with connect(sandbox.control_plane.argo_kubeconfig) as argo:
        held = await app.rollout()
        green = held["status"]["currentPodHash"]
        for stale in ({"currentStepIndex": 4}, {"stableRS": green}):
            patch = {"status": stale}
            stored = await argo.patch(ROLLOUTS, app.namespace, "web", patch, subresource="status")
            assert stored["status"]["currentStepIndex"] == 0
            assert stored["status"]["stableRS"] == held["status"]["stableRS"]


async def test_a_stale_jump_does_not_pass_for_a_return_inside_the_rollback_window(
    deployed, sandbox
):
    app = await deployed(canary(20, PAUSE, 60), rollbackWindow={"revisions": 3})
    await app.commit("green", "20%")
    await app.holds(index=1, pauses=["CanaryPauseStep"])

    # What Argo sends if its cache still has an earlier version, whose steps it may skip.
    async with connect(sandbox.control_plane.argo_kubeconfig) as argo:
        patch = {"status": {"currentStepIndex": 3}}
        with pytest.raises(ApiError, match="not inside rollbackWindow"):
            await argo.patch(ROLLOUTS, app.namespace, "web", patch, subresource="status")
