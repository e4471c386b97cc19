"""A pin is a ceiling: pauses run in full, analyses run once, and their verdicts win."""

import time

import pytest

from steppin.sandbox.kinds import ANALYSIS_RUNS, EXPERIMENTS
from steppin.sandbox.waiting import eventually
from tests.support.judge import UNLIMITED
from tests.support.manifests import (
    ANNOTATION,
    COMPANION,
    PAUSE,
    analysis,
    canary,
    experiment,
    runs,
    timed_pause,
)
from tests.support.pace import together


async def count(app, resource):
    return len(await app.client.list(resource, app.namespace))


async def test_a_timed_pause_runs_in_full_after_a_hold_and_as_the_pinned_step(deployed):
    app = await deployed(canary(20, timed_pause(1), timed_pause(4), 60))
    await app.commit("green", "1")
    await app.holds(index=1)

    raised = time.monotonic()
    await app.commit("green", "2")
    await app.reaches(ready="Unknown", reason="TimedPause", index=2)
    await app.holds(index=2)
    assert time.monotonic() - raised > 3  # Argo counts from a whole second.
    await app.commit("green", "60%")
    await app.holds(index=3, pauses=["StepPinned"])


async def test_an_analysis_and_an_experiment_run_once_as_the_pinned_step_and_before_it(deployed):
    steps = [20, analysis("good"), experiment(), analysis("good"), 60]

    async def release(*pins):
        app = await deployed(canary(*steps))
        for pin in pins:
            await app.commit("green", pin)
            await app.holds(index=pin)
            await app.scale(5 + pin)  # More passes over the held step.
            await app.holds(index=pin)
        await app.commit("green", "end")
        await app.serves_only("green")
        assert (await count(app, ANALYSIS_RUNS), await count(app, EXPERIMENTS)) == (2, 1)

    await together(release(1, 2, 3), release(4))


@pytest.mark.parametrize(
    "strategy",
    [
        canary(20, analysis("bad"), 60),
        canary(20, experiment("bad"), 60),
        canary(20, timed_pause(300), 60, analysis=runs("bad")),
    ],
    ids=["analysis", "experiment", "background"],
)
async def test_a_failure_aborts_whatever_the_pin_says(deployed, strategy):
    app = await deployed(strategy)
    await app.commit("green", "end")
    await app.reaches(ready="False", reason="Aborted", pods={"blue": 5})
    assert (await app.history())[-1] == ("green", "Aborted")
    await eventually(app.events, lambda events: ("Warning", "Aborted") in events)


async def test_an_inconclusive_analysis_waits_for_a_person_whatever_the_pin_says(deployed):
    app = await deployed(canary(20, analysis("unsure"), 40, 60))
    await app.commit("green", "1")
    await app.reaches(reason="Inconclusive", index=1)

    # What `kubectl argo rollouts promote` sends. At the pin, it only runs the analysis again.
    promote = {"pauseConditions": None, "controllerPause": False, "currentStepIndex": 2}
    await app.set_status(**promote)
    await eventually(lambda: count(app, ANALYSIS_RUNS), lambda made: made == 2)
    await app.reaches(reason="Inconclusive", index=1, pauses=["InconclusiveAnalysisRun"])

    await app.commit("green", "40%")
    await app.reaches(reason="Inconclusive", index=1)
    await app.set_status(**promote)
    await app.holds(index=2)


async def test_an_inconclusive_background_analysis_is_not_lost_in_a_hold(deployed):
    app = await deployed(canary(20, 40, 60, analysis=runs("unsure")))
    await app.commit("green", "20%")
    await app.reaches(reason="Inconclusive")
    await app.commit("green", "60%")
    await app.reaches(reason="Inconclusive", index=0)

    # Clearing the pause runs the analysis once more, and its verdict counts again.
    await app.commit("green", "20%")

    async def promote():
        await app.set_status(pauseConditions=None)
        await eventually(app.state, lambda state: "InconclusiveAnalysisRun" in state["pauses"])
        return await count(app, ANALYSIS_RUNS)

    # A pass that was already under way makes Argo pause again on the same run.
    assert await eventually(promote, lambda made: made > 1) <= 3
    await app.reaches(reason="Inconclusive", index=0)


async def test_a_new_token_retries_once_and_a_second_failure_stays_aborted(deployed, metric):
    async def scenario(via):
        app = await deployed(canary(20, analysis("bad"), 60), "60%", via=via)
        await app.commit("green", "60%", retry="1")
        await app.reaches(reason="Aborted")
        assert await count(app, ANALYSIS_RUNS) == 1

        await app.commit("green", "60%", retry="2")
        await eventually(lambda: count(app, ANALYSIS_RUNS), lambda made: made == 2)
        await app.reaches(reason="Aborted", aborted=True)
        assert "retrying" not in await app.pin_status()

        metric.answers[app.namespace, "bad"] = "good"
        await app.commit("green", "60%", retry="3")
        await app.holds(index=2)
        assert await count(app, ANALYSIS_RUNS) == 3

    await together(scenario(ANNOTATION), scenario(COMPANION))


async def test_an_image_bot_cannot_ride_an_old_approval(deployed):
    app = await deployed(canary(20, 40, 60))
    await app.commit("green", "end", forImages=["web:green"])
    await app.serves_only("green")

    await app.commit("red", "end", forImages=["web:green"], limit=0)
    state = await app.reaches(reason="ImagesNotApproved", index=0)
    assert "The pin is for web:green, and the template has web:red" in state["message"]
    await app.commit("red", "40%", forImages=["web:red"])
    await app.holds(index=1)


async def test_a_hotfix_skips_every_step_and_the_next_image_does_not(deployed):
    app = await deployed(canary(20, PAUSE, analysis("bad"), timed_pause(300)))
    await app.commit("green", "now", forImages=["web:green"])
    await app.serves_only("green", reason="Finished")
    assert await count(app, ANALYSIS_RUNS) == 0

    for colour in ("v1", "v2", "v3", "v4"):
        await app.commit(f"fix-{colour}", "now", forImages=[f"web:fix-{colour}"], limit=UNLIMITED)
        await app.commit(colour, "now", forImages=[f"web:fix-{colour}"], limit=1)
        await app.reaches(reason="ImagesNotApproved", current=colour, aborted=True)
