"""From parsed manifests to Rollouts."""

import json

import pytest

from steppin.repo.yaml.documents import parse_first
from tests.support.commands import steppin
from tests.support.yaml_text import rollout

DATA = parse_first("", rollout("9")).data


@pytest.mark.parametrize(
    "field", ["metadata", "spec", "annotations", "strategy", "steps", "canary"]
)
@pytest.mark.parametrize("value", [7, ["x"], None])
def test_a_field_of_the_wrong_type_is_no_traceback(repo, field, value):
    def spoilt(data):
        if not isinstance(data, dict):
            return data
        return {key: value if key == field else spoilt(item) for key, item in data.items()}

    repo.commit(rollout("1"))
    repo.write(json.dumps(spoilt(DATA)))

    steppin("check", "web.yaml", "--require-pin", code=1)
    steppin("plan", "--require-pin", "-o", "markdown", code=1)
    assert steppin("set", "web.yaml", "next", code=None).output


@pytest.mark.parametrize(
    ("companion", "twice"), [("notes/pin.yaml", False), ("pins/eu.yaml", True)]
)
def test_a_pinned_rollout_gets_a_companion_only_for_more_than_its_name(repo, companion, twice):
    pin = "apiVersion: steppin.dev/v1alpha1\nkind: RolloutPin\nmetadata: {name: web}\n"
    rollouts = dict.fromkeys(("apps/eu/standing-pin.yaml", "apps/us/rollout.yaml"), rollout("1"))
    repo.commit(rollouts | {companion: pin + "spec: {pauseAtStep: end}\n"})

    result = steppin("check", "--changed", *rollouts, code=int(twice))
    assert ("pin-in-both-places" in result.output) == twice
