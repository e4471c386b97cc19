"""What an approval means to the reconciler, the gate and admission."""

import re
from dataclasses import replace

import pytest

from steppin.core.admission.guards import refuse_manifest
from steppin.core.pin.approval import Approval, ApprovalState
from steppin.core.pin.ceiling import ceiling
from steppin.core.pin.clearance import Clearance
from steppin.core.pin.intent import intent_of
from steppin.core.pin.limit import DOWN, END, FROZEN, NOW, START, Limit
from steppin.core.pin.rolloutpin import PinSpec
from tests.support.manifests import WORKLOAD_REF, approval, blue_green
from tests.support.states import WEIGHTS, marker, observed, rollout, status

GREEN = rollout().spec.template.id
AT_40, AT_80 = Limit(step=1), Limit(step=3)


def at_revision(revision, pin="40%", strategy=WEIGHTS, spec=None, **fields):
    made = rollout(strategy, pin, status(0), spec=spec, **fields)
    if revision:
        made.metadata.annotations["rollout.argoproj.io/revision"] = str(revision)
    return made


def clearance(approved, state=ApprovalState.IN_FORCE):
    return Clearance("green", 2, state, Approval.parse(approved).digest).text


@pytest.mark.parametrize(
    ("approved", "target"),
    [
        ("80% web:green", AT_80),
        (f"80% web:green template={GREEN}", AT_80),
        (f"  3,web:green\n  template={GREEN}\n", AT_80),
        ("late web:green", AT_80),
        ("end web:green", END),
        ("now web:green", NOW),
        ("20% web:green", START),
        ("80% web:red", AT_40),
        ("80% web:green proxy:2", AT_40),
        ("80% web:green template=t1-00000000", AT_40),
        ("55% web:red", AT_40),
    ],
)
def test_it_replaces_the_pin_while_it_matches(approved, target):
    given = rollout(pin="40%", approved=approved, stepNames="late=80%")
    assert observed(given).intent.limit == target
    assert refuse_manifest(given, None) is None


@pytest.mark.parametrize(
    ("pin", "fields", "words"),
    [
        ("40%", {"approved": ""}, "is empty. Run steppin promote"),
        ("40%", {"approved": "80%"}, "names no image"),
        ("40%", {"approved": "web:green 80%"}, "does not start with a pin"),
        ("40%", {"approved": "80 % web:green"}, 'has "%" where an image belongs'),
        ("40%", {"approved": "80% web:green tempalte=t1-0"}, "where an image belongs"),
        ("40%", {"approved": "80% web:green template=3f9c"}, "where a template's id belongs"),
        ("40%", {"approved": "80% " + "web:green " * 500}, "longer than 4096"),
        (None, {"approved": "80% web:green"}, "needs a pin beside it.* Add pauseAtStep"),
        ("40%", {"approved": "80% web:red", "forImages": "web:red"}, "Remove forImages"),
        ("40%", {"approved": "55% web:green"}, 'approved "55%" is the weight of no.*Valid choices'),
        ("40%", {"approved": "promote web:green"}, 'approved "promote" is not an index'),
    ],
)
def test_a_bad_one_freezes_the_release_and_is_refused_with_its_remedy(pin, fields, words):
    given = rollout(pin=pin, **fields)
    intent = observed(given).intent
    assert (intent.limit, intent.approval) == (FROZEN, "Invalid")
    assert ceiling(given) <= FROZEN
    assert re.search(words, intent.error)
    assert refuse_manifest(given, None) == intent.error


def test_it_belongs_in_the_same_object_as_its_pin():
    annotated = rollout(approved="80% web:green")
    assert "same object" in intent_of(annotated, PinSpec(pause_at_step="20%"), None).error
    companion = PinSpec.model_validate({"approved": approval("80%", "green")})
    assert "same object" in intent_of(rollout(pin="20%"), companion, None).error


def test_blue_green_must_wait_for_it():
    given = rollout(blue_green(autoPromotionEnabled=None), "promote", approved="end web:green")
    assert "approved needs Argo to wait" in refuse_manifest(given, None)


@pytest.mark.parametrize("spec", [None, {"workloadRef": WORKLOAD_REF}])
@pytest.mark.parametrize(
    ("revision", "written", "limit"),
    [
        (2, clearance("80% web:green"), AT_80),
        (4, clearance("80% web:green"), AT_40),
        (None, clearance("80% web:green"), AT_40),
        (2, clearance("60% web:green"), AT_40),
        (2, clearance("80% web:green", ApprovalState.USED), AT_40),
        (2, "approval=InForce", AT_40),
    ],
)
def test_the_gate_follows_it_only_for_the_release_that_was_judged(revision, written, limit, spec):
    given = at_revision(revision, approved="80% web:green", clearance=written, spec=spec)
    assert ceiling(given) == limit


def test_a_lower_one_needs_no_judging_and_is_never_used_up():
    assert ceiling(at_revision(2, approved="20% web:green")) == START
    given = rollout(pin="40%", approved="20% web:green")
    assert intent_of(given, None, ["web:green"], used=True).limit == START


@pytest.mark.parametrize(("revision", "limit"), [(2, AT_80), (4, START)])
def test_a_marker_does_not_carry_an_approval_into_a_later_release(revision, limit):
    fields = {"marker": marker("80%"), "clearance": clearance("80% web:green")}
    assert ceiling(at_revision(revision, None, **fields)) == limit


@pytest.mark.parametrize(
    ("pin", "revision", "limit"), [("end", 2, END), ("end", 4, DOWN), (None, 4, END)]
)
def test_the_gate_stops_an_aborted_version_that_returns_under_a_pin(pin, revision, limit):
    written = Clearance("blue", 3, aborted=(("red", 1), ("green", 2))).text
    assert ceiling(at_revision(revision, pin, clearance=written)) == limit


def test_what_is_stored_stays_readable():
    text = "hash=abc revision=4 approval=Used digest=DIGEST aborted=abc@0,d@2, for=80% a|é for=\n"
    read = Clearance.of(rollout(clearance=text))
    assert read == Clearance("abc", 4, "Used", "DIGEST", (("abc", 0), ("d", 2)), "80% a|é for=\n")
    assert read.text == text
    assert Clearance.of(rollout(clearance=text.replace(", for", ", later=1 for"))) == read
    tried = text.replace(", for", ", tried=e@0,f@0, for")
    assert Clearance.of(rollout(clearance=tried)) == replace(read, tried=("e", "f"))
    assert Clearance.of(rollout(clearance=tried)).text == tried
    assert Approval.parse("80% web:1 db:2").digest == Approval.parse("80% db:2,web:1").digest
    assert Approval.parse("80% db:2 web:1").digest == "d2b68e25f6f7"
