"""Flux's view. The end-to-end tests also take it of every state that they record."""

from datetime import UTC, datetime

import pytest

from steppin.cluster.resources import ROLLOUT_PINS
from steppin.core.decide.status import with_conditions
from steppin.core.pin.reasons import Reason, State
from steppin.core.pin.rolloutpin import RolloutPinStatus
from tests.integrations.support.cases import CASES, FLUX_MOMENTS
from tests.support import states
from tests.support.files import EXAMPLES, MANIFESTS, documents, parse, run
from tests.support.health import flux
from tests.support.manifests import companion
from tests.support.pins import STEPS, at


@pytest.mark.parametrize("case", CASES)
def test_the_cel_on_a_pinned_rollout(case):
    obj, _, expected = CASES[case]
    assert flux.by_cel(obj) == expected


@pytest.mark.parametrize("moment", FLUX_MOMENTS)
def test_the_cel_ends_no_wait_on_what_is_about_to_change(moment):
    obj, expected = FLUX_MOMENTS[moment]
    assert flux.by_cel(obj) == expected


def test_an_unpinned_rollout_is_current_only_once_finished():
    assert flux.by_cel(states.finished(STEPS, None)) == flux.CURRENT
    paused = states.held(STEPS, None, 3, 4, "CanaryPauseStep")
    del paused["metadata"]["annotations"]
    assert flux.by_cel(paused) == flux.IN_PROGRESS
    assert flux.by_cel(paused | {"status": {}}) == flux.IN_PROGRESS


def test_a_suspended_rollout_reads_as_unpinned_whatever_its_pin():
    assert flux.by_cel(states.finished(STEPS, at("9", suspend="true"))) == flux.CURRENT
    paused = states.held(STEPS, at("40%", suspend="true"), 3, 4, "CanaryPauseStep")
    assert flux.by_cel(paused) == flux.IN_PROGRESS


@pytest.mark.parametrize("reason", Reason)
def test_kstatus_reads_every_reason(reason):
    reported = with_conditions(RolloutPinStatus(), reason, "Why.", 2, datetime.now(UTC))
    pin = {"metadata": {"generation": 2}, "status": reported.model_dump(mode="json")}
    expected = {State.READY: flux.CURRENT, State.STALLED: flux.FAILED}
    assert flux.kstatus(pin) == expected.get(reason.state, flux.IN_PROGRESS)
    assert flux.kstatus(pin | {"metadata": {"generation": 3}}) == flux.IN_PROGRESS


async def test_a_rollout_pin_is_not_current_before_steppin_has_seen_it(sandbox, namespace):
    pin = companion({"pauseAtStep": 0})
    created = await sandbox.client.create(ROLLOUT_PINS, namespace, pin)
    assert flux.kstatus(created) == flux.IN_PROGRESS


def test_the_component_gives_both_kinds_the_expressions():
    ((patch,),) = documents(MANIFESTS / "flux" / "rollout-health.yaml")
    built = parse(run("kustomize", "build", EXAMPLES / "flux" / "cluster"))
    checks = {each["kind"]: each["spec"]["healthCheckExprs"] for each in built}
    assert checks == {"Kustomization": patch["value"], "HelmRelease": patch["value"]}
