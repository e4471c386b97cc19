"""Exactly which writes the API server puts to the gate, and so which fail while it is down."""

import random

from steppin.core.keys import REVISION
from steppin.core.pin.clearance import Clearance
from steppin.kube.errors import ApiError
from steppin.sandbox.kinds import ROLLOUTS
from steppin.sandbox.standin.writes import merge
from tests.support.manifests import blue_green, canary, rollout_manifest
from tests.support.pace import FIRST_SEED, killed
from tests.support.pins import PINS, Gap
from tests.support.simulation.matching import gate_is_asked
from tests.support.states import parked, pauses, status

ABORTED = Clearance(aborted=(("green", 2),)).text


def any_status(choose):
    return {
        "currentStepIndex": choose([None, 0, 1, 2, 3, 4]),
        "currentPodHash": choose(["green", "green", "green", "red", "blue"]),
        "stableRS": choose(["blue", "blue", "blue", "blue", "green", None]),
        "promoteFull": choose([None, None, None, True]),
        "pauseConditions": choose([None, pauses("StepPinned"), pauses("BlueGreenPause")]),
        "blueGreen": {
            "activeSelector": choose([None, "blue"]),
            "scaleUpPreviewCheckPoint": choose([None, None, True]),
        },
    }


def near_a_hold(choose):
    """Few of `any_status`'s pairs keep the release the same, as a write that undoes a hold does."""
    parking = parked(2)["pauseConditions"]
    return status(choose([1, 2, 2, 2])) | {
        "pauseConditions": choose([None, pauses("StepPinned"), parking, parking]),
        "phase": choose(["Paused", "Paused", "Progressing"]),
        "canary": {"currentExperiment": choose([None, "trial"])},
        "currentStepHash": choose(["a"] * 7 + ["b"]),
        "abort": choose([None] * 7 + [True]),
        "promoteFull": choose([None] * 7 + [True]),
    }


async def test_the_conditions_match_what_the_property_tests_assume(new_app, sandbox, steppin):
    choose = random.Random(FIRST_SEED).choice
    app, outcomes = await new_app(canary(20)), []
    async with killed(sandbox.argo), killed(steppin):
        for number in range(200):
            draw = near_a_hold if number % 4 == 0 else any_status
            app.strategy = choose([canary(20, 40, 60), canary(20, 40, 60), blue_green()])
            app.spec = choose([{}, {"rollbackWindow": {"revisions": 2}}])
            pin = {"pauseAt": "preview"} if "blueGreen" in app.strategy else {"pauseAtStep": 1}
            ends = dict.fromkeys(pin, "end")
            fields = choose([{}, ends, pin, pin, pin, {"forImages": "a"}, {"marker": "{}"}])
            fields = fields | choose([{}] * 3 + [{"approved": "end a"}, {"clearance": ABORTED}] * 2)
            rollout = app.rollout_manifest(
                "green", fields | choose([{}] * 7 + [{"suspend": "true"}])
            )
            name = rollout["metadata"]["name"] = f"case-{number}"
            revision = choose([{}, {REVISION: "2"}, {REVISION: "22"}])
            rollout["metadata"].setdefault("annotations", {}).update(revision)
            await app.apply(rollout)
            address = (ROLLOUTS, app.namespace, name)
            old = await app.client.patch(*address, {"status": draw(choose)}, subresource="status")

            for _ in range(4):
                patch = {"status": draw(choose)}
                asked = await _fails_at_the_gate(app.client, address, patch)
                assert asked == bool(gate_is_asked(old, merge(old, patch))), (old, patch)
                outcomes.append(asked)
            await app.client.delete(*address)
    assert min(outcomes.count(True), outcomes.count(False)) > 30


async def test_a_pin_that_can_hold_reaches_the_gate_and_a_plain_end_does_not(
    new_app, sandbox, steppin
):
    app, wrong = await new_app(canary(20)), []
    async with killed(sandbox.argo), killed(steppin):
        for number, case in enumerate(PINS):
            rollout = rollout_manifest(case.strategy, "green", case.fields, **case.spec or {})
            name = rollout["metadata"]["name"] = f"case-{number}"
            await app.apply(rollout)
            address = (ROLLOUTS, app.namespace, name)
            await app.client.patch(*address, {"status": status(0)}, subresource="status")
            onward = {"stableRS": "green"} if case.is_blue_green else {"currentStepIndex": 1}
            asked = await _fails_at_the_gate(app.client, address, {"status": onward})
            await app.client.delete(*address)
            if asked != _needs_the_gate(case):
                wrong.append((str(case), case.strategy, asked))
    assert wrong == []


def _needs_the_gate(case):
    """Only `end` in so many words goes on while steppin is down: the CEL resolves nothing."""
    if not case.ceiling.finishes:
        return case.gap is not Gap.UNASKED_GATE
    said = {text.strip().lower() for key, text in case.fields.items() if key != "stepNames"}
    return not said <= {"end", "scaledown"}


async def _fails_at_the_gate(client, address, patch):
    try:
        await client.patch(*address, patch, subresource="status", dry_run=True)
    except ApiError as error:
        if 'failed calling webhook "gate.steppin.dev"' not in error.message:
            raise
        return True
    return False
