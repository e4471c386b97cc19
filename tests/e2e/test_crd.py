"""What the API server takes as the spec of a RolloutPin."""

import pytest

from steppin.cluster.resources import ROLLOUT_PINS
from steppin.kube.errors import Invalid
from tests.support.manifests import companion
from tests.support.pins import PINS


def as_spec(fields, numbers):
    """None for what only an annotation can say. `numbers` leaves an index unquoted."""

    def items(text):
        return [item.strip() for item in text.split(",") if item.strip()]

    def step(text):
        return int(text) if numbers and text in map(str, range(100)) else text

    spec = dict(fields)
    if "pauseAtStep" in fields:
        spec["pauseAtStep"] = step(fields["pauseAtStep"])
    if "forImages" in fields:
        spec["forImages"] = items(fields["forImages"])
    if "stepNames" in fields:
        entries = [entry.partition("=") for entry in items(fields["stepNames"])]
        spec["stepNames"] = {name.strip(): step(value.strip()) for name, _, value in entries}
        if len(spec["stepNames"]) < len(entries):
            return None
    return None if "marker" in fields else spec


@pytest.mark.parametrize("case", [c for c in PINS if as_spec(c.fields, False) is not None], ids=str)
async def test_the_rules_take_and_refuse_what_the_table_says(sandbox, case):
    for numbers in (False, True):
        spec = as_spec(case.fields, numbers)
        if case.crd:
            await _is_refused(sandbox, spec, case.crd)
        else:
            await _is_taken_as_written_and_not_yet_observed(sandbox, spec)


@pytest.mark.parametrize(
    ("spec", "complaint"),
    [
        ({"pauseAtStep": -1}, "greater than or equal to 0"),
        ({"pauseAtStep": 1.5}, "must be of type"),
        ({"forImages": ["a,b"]}, "should match"),
        ({"approved": {"pin": 1, "images": ["a"]}}, "needs pauseAtStep or pauseAt beside it"),
        ({"pauseAtStep": 0, "approved": {"pin": 1}}, "images: Required"),
        (
            {"pauseAtStep": 0, "approved": {"pin": 1, "images": ["a"], "template": "a"}},
            "should match",
        ),
        (
            {"pauseAtStep": 0, "forImages": ["a"], "approved": {"pin": 1, "images": ["a"]}},
            "remove forImages",
        ),
        ({"stepNames": {"end": 1}}, "is not end or now"),
        ({"stepNames": {"half": "whole"}}, "should match"),
    ],
)
async def test_nonsense_that_is_no_pin_of_the_table_is_refused(sandbox, spec, complaint):
    await _is_refused(sandbox, spec, complaint)


async def test_the_other_settings_are_taken(sandbox):
    spec = {"pauseAtStep": "End", "retry": "2", "expediteRollback": False}
    await _is_taken_as_written_and_not_yet_observed(sandbox, spec)


async def _is_refused(sandbox, spec, complaint):
    with pytest.raises(Invalid, match=complaint):
        await _try(sandbox, spec)


async def _is_taken_as_written_and_not_yet_observed(sandbox, spec):
    stored = await _try(sandbox, spec)
    assert (stored["spec"], stored["status"]) == (spec, {"observedGeneration": -1})


async def _try(sandbox, spec):
    body = companion(spec) | {"metadata": {"name": "tried"}}
    return await sandbox.client.create(ROLLOUT_PINS, "default", body, dry_run=True)
