"""The policy's `stops`, by `steppin promote` with no PIN, and what is said of a wrong key."""

import json
import re

import pytest

from tests.support.commands import steppin
from tests.support.yaml_text import V1, V2, WAITING_BLUE_GREEN, canary


def weights(*each, then=""):
    return canary("- pause: {duration: 1m}\n".join(f"- setWeight: {n}\n" for n in each) + then)


def start(repo, rules, pin="10%", **settings):
    policy = {"steppin.yaml": "policy:\n" + "".join(f"  - {each}\n" for each in rules or ["{}"])}
    repo.commit(policy | {"web.yaml": V1(pin, **settings)}, V2(pin, **settings))


@pytest.mark.parametrize(
    ("rules", "settings", "pins"),
    [
        ([], {}, ["25%", "50%", "end"]),
        ([], {"strategy": weights(10, 100, then="- pause: {}\n")}, ["100%", "end"]),
        (["stops: [end]"], {}, ["end"]),
        (["stops: [50%]"], {}, ["50%", "end"]),
        (["stops: [5%, 30%, 50%, 100%, preview]"], {}, ["50%", "end"]),
        (["stops: [50%, end]", "stops: [25%]", "soak: 1h"], {}, ["25%", "50%", "end"]),
        (["{match: name=api, stops: [end]}"], {}, ["25%", "50%", "end"]),
        (["stops: [rested]"], {"stepNames": "rested=3"}, ["rested", "end"]),
        (["stops: [50%]"], {"strategy": weights(10, 50, 20, 50, 80)}, ["2", "6", "end"]),
        ([], {"strategy": WAITING_BLUE_GREEN, "pin": "preview"}, ["promote", "scaleDown"]),
        (["stops: [50%, end]"], {"strategy": WAITING_BLUE_GREEN, "pin": "preview"}, ["scaleDown"]),
    ],
)
def test_promote_goes_to_the_next_stop(repo, rules, settings, pins):
    start(repo, rules, **{"strategy": weights(10, 25, 50, 100)} | settings)
    for pin in pins:
        steppin("promote", "web.yaml", "--commit")
        assert re.search(r'approved: "(\S+) ', repo.read())[1] == pin


@pytest.mark.parametrize(
    ("rule", "cause"),
    [
        ("stops: end", "stops must be a list of text, such as [50%, end]"),
        ("stops: []", "stops must be a list"),
        ("stops: [50, end]", "stops must be a list of text"),
        ("stops: ['50']", '"50" is no stop'),
        ("stops: [150%]", '"150%" is no stop'),
        ("stops: [now]", '"now" is no stop'),
        ("follow: true", "follow needs `after` in the same rule"),
        ("{follow: env=staging, after: env=staging}", "follow must be true or false"),
        ("merge: automatic", 'merge must be manual, after-first or auto, not "automatic"'),
        ("merge: [auto]", "merge must be manual"),
        ("reviewers: sre", "reviewers must be a list"),
        ("reviewers: [site reliability]", "is not the name of a user or a team"),
        ("labels: ['a,b']", '"a,b" is no label'),
    ],
)
def test_a_wrong_value_is_named_and_stops_only_the_guess(repo, rule, cause):
    start(repo, [rule], pin="20%")
    (finding,) = json.loads(steppin("check", "-o", "json").stdout)["findings"]
    assert (cause in finding["message"], finding["line"]) == (True, 2)
    assert cause in steppin("promote", "web.yaml", code=1).output
    steppin("promote", "web.yaml", "40%")


def test_a_stop_that_no_rollout_has_is_named(repo):
    repo.commit({"api.yaml": V1("10%", name="api", strategy=weights(10, 30))})
    start(repo, ["stops: [30%, 45%, end]"], pin="20%")
    (finding,) = json.loads(steppin("check", "-o", "json").stdout)["findings"]
    assert (finding["code"], "the stop 45%" in finding["message"]) == ("idle-rule", True)
