"""A canary goes to its pin, and holds."""

import pytest

from steppin.kube.errors import ApiError
from steppin.sandbox.waiting import eventually
from tests.support.judge import UNLIMITED
from tests.support.manifests import NGINX, PAUSE, canary
from tests.support.pace import together
from tests.support.recording import version_of

FOUR_WEIGHTS = canary(20, 40, 60, 80)


async def test_the_story(deployed):
    app = await deployed(FOUR_WEIGHTS)
    assert await app.rollout_pin() is None

    await app.commit("green", "1")
    await app.holds(index=1, pods={"green": 2, "blue": 3}, phase="Paused", pauses=["StepPinned"])
    await app.commit("green", "60%")
    await app.holds(index=2, pods={"green": 3, "blue": 2})
    await app.commit("green", "0")
    await app.holds(index=0, pods={"green": 1, "blue": 4})
    await app.commit("green", "3")
    await app.holds(index=3, pods={"green": 4, "blue": 1}, stable="blue")
    await app.commit("green")
    await app.serves_only("green", reason="Finished", pauses=[])

    assert await app.history() == [("blue", "Completed"), ("green", "Completed")]
    moves = (await app.pin_status())["history"][-1]["pins"]
    assert [move["pin"] for move in moves] == ["1", "60%", "0", "3", "none"]
    events = await eventually(app.events, lambda events: ("Normal", "Finished") in events)
    assert events.count(("Normal", "Held")) == 4
    assert events.count(("Normal", "PinMoved")) == 5
    assert ("Normal", "SteppingBack") in events


async def test_going_back_to_the_first_manifest_brings_blue_back(deployed):
    app = await deployed(FOUR_WEIGHTS)
    await app.commit("green", "1")
    await app.holds()

    await app.commit("blue")
    await app.serves_only("blue", reason="RolledBack", pauses=[])
    assert await app.history() == [("blue", "Completed"), ("green", "Reverted")]


async def test_the_status_object_belongs_to_the_rollout_and_the_rollout_is_left_as_git_has_it(
    deployed,
):
    app = await deployed(FOUR_WEIGHTS)
    await app.commit("green", "half", stepNames={"smoke": 0, "half": "40%"}, limit=1)
    await app.holds(index=1)

    pin, rollout = await app.rollout_pin(), await app.rollout()
    assert pin["spec"] == {}
    assert [owner["uid"] for owner in pin["metadata"]["ownerReferences"]] == [
        rollout["metadata"]["uid"]
    ]
    status = pin["status"]
    assert (status["pin"], status["step"], status["traffic"]) == ("half", 1, "40%")
    assert status["podTemplateHash"] == rollout["status"]["currentPodHash"]
    assert "finalizers" not in rollout["metadata"]
    ours = [each for each in rollout["metadata"]["managedFields"] if each["manager"] == "steppin"]
    assert all(each.get("subresource") == "status" for each in ours)


async def test_it_rests_on_a_pause_where_there_is_one_and_goes_through_the_others(deployed):
    app = await deployed(canary(20, PAUSE, 40, PAUSE, PAUSE, 80, PAUSE))
    await app.commit("green", "40%")
    await app.holds(index=3, pauses=["CanaryPauseStep"], pods={"green": 2, "blue": 3})
    await app.commit("green", "4")
    await app.holds(index=4)
    await app.commit("green", "20 %")
    await app.holds(index=1, pods={"green": 1, "blue": 4})
    await app.commit("green", " END ")
    await app.serves_only("green", reason="Finished")


async def test_a_hold_makes_no_writes_and_outlasts_the_progress_deadline(deployed):
    impatient = {"progressDeadlineSeconds": 5, "progressDeadlineAbort": True}
    held, clock = await together(*(deployed(FOUR_WEIGHTS, **impatient) for _ in range(2)))
    await held.commit("green", "40%")
    await held.holds()

    # A release that cannot start shows when a whole deadline has gone by.
    await clock.commit("crash", "40%")
    await clock.reaches(current="crash")
    quiet_since = version_of(await clock.rollout())
    await clock.reaches(reason="Aborted")

    await held.holds(aborted=False, phase="Paused")
    writes = [m.written for m in await held.recording.moments() if m.version > quiet_since]
    assert writes == []


async def test_a_hold_follows_scaling_and_is_not_ready_without_its_pods(deployed, sandbox):
    app = await deployed(FOUR_WEIGHTS)
    await app.commit("green", "40%")
    await app.holds()
    await app.scale(10)
    await app.holds(index=1, pods={"green": 4, "blue": 6})

    green = (await app.replica_sets())["green"]["metadata"]["name"]
    await sandbox.make_pods_unavailable(app.namespace, green)
    await app.reaches(ready="Unknown", reason="WaitingForPods", index=1)
    await sandbox.make_pods_available(app.namespace, green)
    await app.holds(index=1)


@pytest.mark.parametrize(
    "strategy", [FOUR_WEIGHTS, canary(20, 40, PAUSE, 80)], ids=["gate", "pause"]
)
async def test_a_person_may_abort_but_not_pass_the_pin(deployed, strategy):
    app = await deployed(strategy)
    await app.commit("green", "40%")
    index = (await app.holds())["index"]

    for attempt in (
        {"pauseConditions": None},
        {"promoteFull": True},
        {"currentStepIndex": index + 1},
        {"currentStepIndex": 4, "pauseConditions": None},
    ):
        with pytest.raises(ApiError, match=r'web is pinned at "40%".*steppin promote'):
            await app.set_status(**attempt)

    await app.set_status(abort=True)
    await app.reaches(reason="Aborted", pods={"blue": 5})
    await app.commit("green", "3")
    await app.reaches(reason="Aborted", pods={"blue": 5}, aborted=True)
    await app.set_status(abort=False)
    await app.holds(index=3)


async def test_raising_the_pin_leaves_a_pause_by_hand_alone(deployed):
    app = await deployed(canary(20, PAUSE, 60))
    await app.commit("green", "20%")
    await app.holds()
    await app.patch({"spec": {"paused": True}})
    await app.reaches(reason="PausedByHand")

    await app.commit("green", "60%")
    await app.reaches(reason="PausedByHand", index=1)
    await app.patch({"spec": {"paused": False}})
    await app.holds(index=2)

    # The two writes of `kubectl argo rollouts promote`, which is also how to end one's own pause.
    await app.patch({"spec": {"paused": True}})
    await app.set_status(pauseConditions=None)
    await app.patch({"spec": {"paused": False}})
    await app.holds(index=2)


async def test_a_first_deploy_is_reported_and_a_pin_on_a_finished_rollout_changes_nothing(new_app):
    app = await new_app(FOUR_WEIGHTS)
    await app.deploy("20%")
    await app.serves_only("blue", reason="FirstDeploy")
    await app.commit("green", "end")
    await app.serves_only("green", reason="Finished")

    since = version_of(await app.rollout())
    await app.commit("green", "20%")
    await app.serves_only("green", reason="Finished")
    after = (each for each in await app.recording.versions("Rollout") if version_of(each) >= since)
    assert {(e["status"]["currentStepIndex"], e["status"]["phase"]) for e in after} == {
        (4, "Healthy")
    }
    await app.commit("red", "20%")
    await app.holds(index=0, pods={"red": 1, "green": 4})


async def test_suspend_lifts_the_hold_and_no_other_value_does(deployed):
    app = await deployed(canary(20, 40, PAUSE, 80))
    await app.commit("green", "20%", suspend="yes")
    await app.holds(index=0)

    await app.commit("green", "20%", suspend="true", limit=UNLIMITED)
    await app.reaches(reason="Suspended", index=2, pauses=["CanaryPauseStep"])
    await app.set_status(promoteFull=True)
    await app.serves_only("green", reason="Suspended")


async def test_under_dynamic_stable_scale_a_lower_pin_stalls(deployed):
    app = await deployed(canary(20, 80, trafficRouting=NGINX, dynamicStableScale=True))
    await app.commit("green", "80%")
    await app.holds(weight=80, pods={"green": 4, "blue": 1})

    await app.commit("green", "20%")
    await app.reaches(ready="False", reason="CannotStepBack", index=1, weight=80)


async def test_a_third_image_edited_steps_and_a_restart_are_held_afresh(deployed):
    app = await deployed(FOUR_WEIGHTS)
    await app.commit("green", "60%")
    await app.holds()

    await app.commit("red", "40%")
    await app.holds(index=1, pods={"red": 2, "blue": 3})
    app.strategy = canary(5, 10, 20, 40, 100)
    await app.commit("red", "40%")
    await app.holds(index=3, pods={"red": 2, "blue": 3})
    app.spec["restartAt"] = "2020-01-01T00:00:00Z"
    await app.commit("red", "40%")
    await app.holds(index=3)
    assert (await app.history())[1:] == [("green", "Superseded"), ("red", "InProgress")]


async def test_argo_may_label_the_pods_and_the_api_server_may_default_them(deployed):
    roles = {name: {"labels": {"role": name}} for name in ("canaryMetadata", "stableMetadata")}
    apart = {"preferredDuringSchedulingIgnoredDuringExecution": {"weight": 1}}
    app = await deployed(canary(20, 40, antiAffinity=apart, **roles))
    await app.commit("green", "20%")
    await app.holds(index=0)
