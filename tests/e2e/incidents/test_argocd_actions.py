"""Argo CD's buttons. It sends an action's whole change to `/status`, and then the rest again."""

import pytest

from steppin.kube.errors import ApiError
from tests.support.manifests import COMPANION, PAUSE, blue_green, canary, timed_pause
from tests.support.pace import together

HOLDS = {
    "parked": (canary(20, timed_pause(3600), 80), "20%"),
    "gated": (canary(20, 80), "20%"),
    "on a pause": (canary(20, PAUSE, 80), "20%"),
    "at preview": (blue_green(), "preview"),
}


async def press(app, **change):
    if "status" in change:
        await app.patch(change, "status")
    if "spec" in change:
        await app.patch({"spec": change["spec"]})


async def test_each_button_works_unless_it_would_pass_the_pin(deployed):
    async def story(strategy, pin, **via):
        app = await deployed(strategy, pin, **via)
        await app.commit("green", pin)
        held = await app.holds()
        place = {key: held[key] for key in ("index", "pods", "stable")}

        await press(app, spec={"paused": True})
        await app.reaches(reason="PausedByHand", caught_up=True)
        await press(app, spec={"paused": False}, status={"pauseConditions": None})
        await app.holds(**place)

        index = (await app.rollout())["status"].get("currentStepIndex")
        skip = [] if index is None else [{"pauseConditions": None, "currentStepIndex": index + 1}]
        for onward in ({"pauseConditions": None}, {"promoteFull": True}, *skip):
            with pytest.raises(ApiError, match="would pass the pin"):
                await press(app, status=onward)

        await press(app, status={"abort": True})
        await app.reaches(reason="Aborted")
        await press(app, status={"abort": None})
        await app.holds(**place)

    await together(
        *(story(*hold, **via) for hold in HOLDS.values() for via in ({}, {"via": COMPANION}))
    )


async def test_a_write_of_the_status_is_judged_by_the_spec_and_the_pin_that_are_stored(deployed):
    app = await deployed(canary(20, timed_pause(3600), 80), "20%")
    await app.commit("green", "20%")
    await app.holds(parked=True)
    for told in (
        {"spec": {"paused": True}},
        {"metadata": {"annotations": {"steppin.dev/pauseAtStep": "end"}}},
    ):
        with pytest.raises(ApiError, match="would pass the pin"):
            await app.patch(told | {"status": {"pauseConditions": None}}, "status")
