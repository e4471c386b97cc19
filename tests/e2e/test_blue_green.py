"""Blue/green holds at preview and at promote, and no version is ever live under preview."""

from datetime import datetime

import pytest

from steppin.kube.errors import ApiError
from steppin.kube.resources import SERVICES
from steppin.sandbox.kinds import ANALYSIS_RUNS
from steppin.sandbox.waiting import eventually
from tests.support.judge import UNLIMITED
from tests.support.manifests import blue_green, canary, runs, service
from tests.support.pace import killed, together
from tests.support.recording import version_of

BOTH_UP = {"blue": 5, "green": 5}


async def deadline_of(app, colour):
    annotations = (await app.replica_sets())[colour]["metadata"]["annotations"]
    return annotations.get("scale-down-deadline")


async def test_the_three_points(deployed):
    async def scenario(previewed, analyses, last_pin, **settings):
        app = await deployed(blue_green(**settings))
        await app.commit("green", "preview")
        await app.holds(active="blue", pods={"blue": 5, "green": previewed})
        for attempt in ({"pauseConditions": None}, {"promoteFull": True}):
            with pytest.raises(ApiError, match=r'pinned at "preview".*steppin promote'):
                await app.set_status(**attempt)

        await app.commit("green", "promote")
        await app.holds(active="green", pods=BOTH_UP, phase="Healthy")
        await app.commit("green", last_pin)
        state = await app.reaches(reason="Finished")
        assert (state["active"], state["pods"]) == ("green", {"green": 5})
        assert len(await app.client.list(ANALYSIS_RUNS, app.namespace)) == analyses

    analysed = {"prePromotionAnalysis": runs("good"), "postPromotionAnalysis": runs("good")}
    await together(
        scenario(5, 0, "scaleDown"),
        scenario(1, 0, "end", previewReplicaCount=1),
        scenario(2, 2, None, previewReplicaCount=2, **analysed),
    )


async def test_finishing_from_preview_does_not_cut_argos_delay(deployed):
    app = await deployed(blue_green(scaleDownDelaySeconds=600))
    await app.commit("green", "preview")
    await app.holds()
    await app.commit("green", "end")
    await app.reaches(reason="ScalingDown", active="green", pods=BOTH_UP)

    await app.commit("red", "promote")
    await app.holds(active="red")
    await app.commit("red", "scaleDown")
    await app.reaches(reason="ScalingDown")
    switched = (await app.pin_status())["history"][-1]["stableAt"]
    delay = datetime.fromisoformat(await deadline_of(app, "green")) - datetime.fromisoformat(
        switched
    )
    assert 600 <= delay.total_seconds() <= 601


async def test_a_hold_at_promote_outlasts_the_delay_the_deadline_and_a_restart(deployed, steppin):
    impatient = {"progressDeadlineSeconds": 5, "progressDeadlineAbort": True}
    held, clock = await together(
        deployed(blue_green(), **impatient), deployed(canary(20), **impatient)
    )
    await held.commit("green", "promote")
    await held.holds()

    async with killed(steppin):
        await clock.commit("crash")
        await clock.reaches(current="crash")
        quiet_since = version_of(await clock.rollout())
        await clock.reaches(aborted=True)
    await clock.commit("blue", "0")
    await clock.reaches(ready="True")

    await held.holds(active="green", pods=BOTH_UP, phase="Healthy")
    assert [m.written for m in await held.recording.moments() if m.version > quiet_since] == []


async def test_a_failed_analysis_wins_over_any_pin_and_over_a_retry(deployed):
    async def scenario(phase):
        app = await deployed(blue_green(**{phase: runs("bad")}, abortScaleDownDelaySeconds=600))
        limit = 0 if phase == "prePromotionAnalysis" else UNLIMITED
        await app.commit("green", "scaleDown", limit=limit)
        await app.reaches(reason="Aborted", active="blue", stable="blue")
        return app

    before, _ = await together(scenario("prePromotionAnalysis"), scenario("postPromotionAnalysis"))
    # The aborted version still has a deadline, for which Argo would skip the analysis.
    await before.commit("green", "scaleDown", retry="again", limit=0)
    await eventually(
        lambda: before.client.list(ANALYSIS_RUNS, before.namespace), lambda made: len(made) == 2
    )
    await before.reaches(reason="Aborted", active="blue", stable="blue")


async def test_argos_short_cut_for_a_recent_version_is_refused(deployed):
    slow = blue_green(scaleDownDelaySeconds=600, abortScaleDownDelaySeconds=600)

    async def just_previewed():
        app = await deployed(slow)
        for colour in ("green", "red", "green", "blue", "red"):
            await app.commit(colour, "preview")
            await app.reaches(ready="True", active="blue", current=colour)

    async def just_reverted():
        app = await deployed(slow)
        await app.commit("green", "promote")
        await app.holds()
        await app.revert("blue", "preview")
        await app.reaches(reason="RolledBack", active="blue")
        await app.commit("green", "preview")
        await app.holds(active="blue")

    async def aborted_and_retried():
        app = await deployed(slow)
        await app.commit("green", "preview")
        await app.holds()
        await app.set_status(abort=True)
        await app.reaches(reason="Aborted", phase="Degraded")
        await app.commit("green", "preview", retry="1")
        await app.holds(active="blue")

    await together(just_previewed(), just_reverted(), aborted_and_retried())


async def test_leave_to_switch_is_not_inherited_while_the_last_version_scales_up(deployed):
    async def scenario(colour):
        app = await deployed(blue_green(previewReplicaCount=1))
        app.pod_annotations = {"sandbox.steppin.dev/startup-seconds": "3"}
        await app.commit("green", "promote")
        await app.reaches(pods=BOTH_UP, active="blue")
        await app.commit(colour, "preview")
        state = await app.holds(active="blue", current=colour)
        assert state["pods"][colour] == 1

    await together(scenario("red"), scenario("green"))


async def test_a_sync_of_the_active_service_does_not_erase_the_version_it_selects(deployed):
    app = await deployed(blue_green())
    await app.commit("green", "preview")
    await app.holds()
    selector = (await app.client.get(SERVICES, app.namespace, "active"))["spec"]["selector"]

    (applied,) = await app.apply(service("active"))
    replacement = service("active")
    replacement["metadata"]["resourceVersion"] = applied["metadata"]["resourceVersion"]
    replaced = await app.client.replace(SERVICES, app.namespace, replacement)
    assert applied["spec"]["selector"] == replaced["spec"]["selector"] == selector
    await app.commit("red", "preview")
    await app.holds(active="blue", stable="blue")


async def test_a_selector_erased_while_steppin_and_argo_are_down_goes_back_to_stable(
    deployed, sandbox, steppin
):
    app = await deployed(blue_green())
    await app.commit("green", "preview")
    await app.holds()
    async with killed(sandbox.argo), killed(steppin), app.unguarded():
        await app.apply(service("active"))
    await app.holds(active="blue", stable="blue")
    await app.commit("green", "promote")
    await app.holds(active="green")


async def test_a_revert_between_the_switch_and_the_end_needs_no_approval(deployed):
    async def scenario(**settings):
        app = await deployed(blue_green(postPromotionAnalysis=runs("unsure"), **settings))
        await app.commit("green", "promote")
        await app.reaches(reason="Inconclusive", active="green", stable="blue")
        await app.commit("blue", "preview")
        await app.serves_only("blue", reason="RolledBack", active="blue")

    await together(scenario(), scenario(prePromotionAnalysis=runs("good")))


async def test_moving_only_the_pin_back_to_preview_stalls_and_keeps_the_way_back(deployed):
    app = await deployed(blue_green())
    await app.commit("green", "promote")
    await app.holds()
    await app.commit("green", "preview")
    await app.reaches(ready="False", reason="CannotStepBack", active="green", pods=BOTH_UP)


async def test_nothing_keeps_the_old_pods_once_the_hold_is_over(deployed):
    async def held():
        app = await deployed(blue_green())
        await app.commit("green", "promote")
        await app.holds()
        return app

    third, suspended, reverted = await together(held(), held(), held())
    await third.commit("red", "preview")
    await suspended.commit("green", "promote", suspend="true")
    await reverted.revert("blue", "promote")

    await third.holds(active="green", pods={"green": 5, "red": 5})
    await suspended.reaches(reason="Suspended", pods={"green": 5})
    await reverted.serves_only("blue", reason="RolledBack", active="blue")


async def test_a_release_is_held_through_a_change_of_strategy(deployed):
    app = await deployed(canary(20, 40, 60))
    await app.commit("green", "40%")
    await app.holds()

    await app.apply(service("active"), service("preview"))
    app.strategy = blue_green()
    await app.commit("green", "preview")
    await app.holds(active="blue", stable="blue", pauses=["BlueGreenPause"])

    app.strategy = canary(20, 40, 60)
    await app.commit("green", "20%")
    await app.holds(index=0, pods={"green": 1, "blue": 4})


async def test_a_version_that_overtakes_one_under_end_still_gets_its_analysis(deployed):
    analyses = {"prePromotionAnalysis": runs("good"), "postPromotionAnalysis": runs("unsure")}
    app = await deployed(blue_green(previewReplicaCount=1, **analyses))
    await app.commit("green", "end")
    await app.reaches(reason="Inconclusive", active="green", checkpoint=True)
    await app.commit("red", "end")
    await app.reaches(reason="Inconclusive", active="red")


async def test_an_analysis_that_passes_on_its_second_run_lets_the_traffic_switch(deployed, metric):
    async def scenario(pin, **settings):
        app = await deployed(blue_green(prePromotionAnalysis=runs("unsure"), **settings))
        await app.commit("green", pin)
        await app.reaches(reason="Inconclusive", active="blue")
        metric.answers[app.namespace, "unsure"] = "good"
        await app.set_status(pauseConditions=None)  # As `kubectl argo rollouts promote` does.
        await app.reaches(timeout=30, active="green", stable="green")

    await together(scenario("promote"), scenario("end", previewReplicaCount=1))
