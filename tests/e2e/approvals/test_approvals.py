"""An approval belongs to one release of one version, and ends at its abort."""

import json

import pytest

from steppin.core.argo.template_id import template_id
from steppin.kube.errors import ApiError
from tests.support.app import outage
from tests.support.judge import UNLIMITED
from tests.support.manifests import (
    ANNOTATION,
    COMPANION,
    NGINX,
    PAUSE,
    WORKLOAD,
    approval,
    blue_green,
    canary,
    template,
)
from tests.support.pace import together

LADDER = canary(20, PAUSE, 80, PAUSE, trafficRouting=NGINX, scaleDownDelaySeconds=1)
VIAS = ANNOTATION, COMPANION, WORKLOAD


def for_green(pin):
    return approval(pin, "green", template_id(template("green")))


async def test_a_canary_follows_an_approval_once(deployed):
    async def story(via):
        app, approved = await deployed(LADDER, "20%", via=via), for_green("80%")
        await app.commit("green", "20%")
        await app.holds(weight=20)
        await app.commit("green", "20%", approved=approved, limit=3)
        await app.holds(weight=80)
        await app.steppin("wait", "web", "--pin", "80%", "--timeout", "20s")
        await app.commit("red", "20%", approved=approved)
        await app.holds(current="red", weight=20)
        await app.commit("green", "20%", approved=approved)
        state = await app.holds(current="green", weight=20)
        assert "has used the approval" in state["message"]
        await app.commit("green", "20%", approved=approved, retry="1", limit=3)
        await app.holds(weight=80)
        await app.commit("green", "20%", approved=for_green("end"), limit=UNLIMITED)
        await app.serves_only("green", reason="Finished")
        await app.revert("blue", "20%", approved=for_green("end"))
        await app.serves_only("blue", reason="RolledBack")

    await together(*map(story, VIAS))


async def test_blue_green_follows_an_approval_once(deployed):
    async def story(via):
        app = await deployed(blue_green(), "preview", via=via)
        await app.commit("green", "preview", approved=for_green("promote"), limit=1)
        await app.holds(active="green", pods={"blue": 5, "green": 5})
        await app.revert("blue", "preview", approved=for_green("promote"))
        await app.reaches(active="blue", ready="True")
        await app.commit("green", "preview", approved=for_green("promote"))
        await app.holds(current="green", active="blue")
        await app.commit("green", "preview", approved=for_green("now"), limit=UNLIMITED)
        await app.serves_only("green", reason="Finished")

    await together(*map(story, VIAS))


async def test_an_abort_ends_the_approval_and_a_persons_retry_goes_to_the_standing_pin(deployed):
    async def story(via, strategy, standing, merged_late):
        app, approved = await deployed(strategy, standing, via=via), for_green(merged_late or "80%")
        if merged_late:
            await app.commit("green", standing)
        else:
            await app.commit("green", standing, approved=approved, limit=3)
        await app.holds()
        await app.set_status(abort=True)
        await app.reaches(reason="Aborted")
        await app.commit("green", standing, approved=approved)
        await app.reaches(reason="Aborted")
        await app.set_status(abort=None)
        state = await app.holds(stable="blue", aborted=False)
        assert "The abort has ended the approval" in state["message"]
        assert (await app.pin_status())["pinInForce"] == standing
        limit = UNLIMITED if merged_late else 3
        await app.commit("green", standing, approved=approved, retry="1", limit=limit)
        await (app.serves_only("green") if merged_late else app.holds(weight=80))

    cases = (LADDER, "20%", None), (LADDER, "20%", "end"), (blue_green(), "preview", "end")
    await together(*(story(via, *case) for via in VIAS for case in cases))


async def test_nothing_rides_an_old_approval_or_abort_while_steppin_is_down(deployed, steppin):
    async def held(via, pin, abort, **fields):
        app = await deployed(canary(20, 40, 80), "20%", via=via)
        await app.commit("green", pin, limit=2, **fields)
        await app.holds(index=2)
        if abort:
            await app.set_status(abort=True)
            await app.reaches(reason="Aborted", stays_down="green")
        return app, "end" if abort else pin, fields

    async def leaves_and_returns(app, pin, fields):
        app.argo_alone = True
        await app.revert("blue", pin, **fields)
        await app.serves_only("blue")
        await app.commit("green", pin, limit=0, **fields)
        await app.reaches(current="green", index=0, pods={"green": 1, "blue": 4})

    cases = await together(
        *(held(via, "20%", False, approved=for_green("80%")) for via in VIAS),
        *(held(via, "80%", True) for via in VIAS),
    )
    async with outage(steppin, [app for app, _, _ in cases]):
        await together(*(leaves_and_returns(*each) for each in cases))
    for app, _, fields in cases:
        if fields:
            await app.holds(index=0, pauses=["StepPinned"])
        else:
            await app.reaches(reason="AbortedBefore", pods={"blue": 5})


async def test_new_settings_ride_no_approval_and_an_unknown_id_stalls(deployed):
    app = await deployed(LADDER, "20%")
    await app.commit("green", "20%", approved=approval("80%", "green", "t1-00000000"))
    state = await app.reaches(reason="TemplateNotApproved", weight=20)
    assert template_id(template("green")) in state["message"]
    await app.commit("green", "20%", approved=for_green("80%"), limit=3)
    await app.holds(weight=80)
    shown = json.loads((await app.steppin("status", "web", "-o", "json")).stdout)
    assert (shown["pin"], shown["pinInForce"], shown["approval"]) == ("20%", "80%", "InForce")
    assert shown["next"] == f"steppin promote {app.namespace}/web --commit"

    with pytest.raises(ApiError, match='approved "55%" is the weight of no setWeight step'):
        await app.apply(
            app.rollout_manifest("green", {"pauseAtStep": 0, "approved": for_green("55%")})
        )
