"""What the reconciler makes of a parked release, and of what stale writes leave of one."""

from steppin.core.decide.phases import decide
from steppin.core.pin.reasons import Reason
from steppin.core.pin.rolloutpin import RolloutPinStatus
from tests.support.manifests import analysis, canary
from tests.support.states import NOW, observed, parked, rollout, status

PLUGIN = canary(40, {"plugin": {"name": "team/check"}}, 60)


def verdict(strategy, pin, state):
    return decide(observed(rollout(strategy, pin, state)), RolloutPinStatus(), NOW).verdict


def test_it_is_held_while_parked_and_a_raise_removes_both_pauses():
    assert verdict(PLUGIN, "40%", parked(1)).reason is Reason.HELD
    lifted = verdict(PLUGIN, "1", parked(1)).action.patch
    assert (lifted["pauseConditions"], lifted["controllerPause"]) == (None, None)


def test_argo_is_awaited_until_it_has_taken_up_a_plugin():
    assert verdict(PLUGIN, "60%", status(1, phase="Paused")).awaits_argo
    assert not verdict(PLUGIN, "60%", status(1, phase="Progressing")).awaits_argo


def test_parking_pauses_that_a_new_version_inherits_are_no_hold():
    inherited = verdict(canary(analysis("good"), 40), "0", parked(0))
    assert (inherited.reason, inherited.action.patch["pauseConditions"]) == (
        Reason.TRAVELLING,
        None,
    )


def test_an_index_past_the_end_is_put_where_argo_finishes():
    assert verdict(canary(20, 40), "end", status(3)).action.patch == {"currentStepIndex": 2}
