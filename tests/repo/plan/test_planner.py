from functools import partial

import pytest

from tests.support.commands import codes, span, steppin
from tests.support.yaml_text import (
    FINISHED,
    HELD,
    STEPS,
    V1,
    V2,
    V3,
    WAITING_BLUE_GREEN,
    WORKLOAD_REF,
    canary,
    companion,
    deployment,
    rollout,
)

BLUE, GREEN = (partial(each, strategy=WAITING_BLUE_GREEN) for each in (V1, V2))
SHRINKING = canary(
    "- setWeight: 20\n- pause: {}\n- setWeight: 60\n- pause: {}\n",
    "dynamicStableScale: true\ntrafficRouting: {nginx: {stableIngress: web}}\n",
)
TRIAL = canary("- setWeight: 20\n- experiment: {duration: 1m}\n- setWeight: 60\n")
ROUTED = canary("- setWeight: 20\n- setHeaderRoute: {name: beta}\n- setWeight: 60\n")
WINDOW = "rollbackWindow: {revisions: 3}\n"


def tweaked(text):
    return text.replace("- name: web\n", "- name: web\n          tty: true\n")


# The commits and then the change; its kind, traffic from and to, and warnings.
STORIES = {
    "first deploy": (({"README": ""}, V1("20%")), "first deploy", "0%", "100%", []),
    "release": (HELD, "new release", "0%", "20%", []),
    "promotion": ((*HELD, V2("80%")), "promotion", "20%", "80%", []),
    "promotion with no history": ((V2("1"), V2("3")), "promotion", "20%", "40%", []),
    "another spelling": ((*HELD, V2("1")), "no move", "20%", "20%", []),
    "step back": ((V1("20%"), V2("80%"), V2("20%")), "step back", "80%", "20%", []),
    "finish": (FINISHED, "finish", "20%", "100%", ["unbound-end"]),
    "pin removed at a pause": ((*HELD, V2()), "no move", "20%", "20%", ["pin-removed"]),
    "pin removed after it": ((*HELD, V2("40%"), V2()), "finish", "40%", "100%", ["pin-removed"]),
    "pin put back": ((*HELD, V2(), V2("40%")), "promotion", "20%", "40%", []),
    "revert after the pin was removed": ((*HELD, V2(), V1("20%")), "roll back", "80%", "100%", []),
    "image no longer named": (
        (*HELD, V2("20%", forImages="web:1")),
        "step back",
        "20%",
        "0%",
        ["images-not-matched"],
    ),
    "standing pin": ((*FINISHED, V2("20%")), "no move", "100%", "100%", []),
    "pin moved after the end": ((*FINISHED, V2("20%"), V2("40%")), "no move", "100%", "100%", []),
    "unpinned": ((V1(), V2()), "new release", "0%", "20%", []),
    "first pin": ((V1(), V2(), V2("40%")), "first pin", None, "40%", ["first-pin"]),
    "pin after the first": ((V1(), V2(), V2("40%"), V2("80%")), "promotion", "40%", "80%", []),
    "revert past the first pin": (
        (V1(), V2(), V1("20%")),
        "roll back",
        "0%",
        "20%",
        ["slow-rollback"],
    ),
    "revert of a release adopted in flight": (
        (V1(), V2(), V2("20%", approved="40% web:2"), V1("20%", approved="40% web:2")),
        "roll back",
        "60%",
        "100%",
        [],
    ),
    "retry": ((*HELD, V2("20%", retry="a")), "retry", "0%", "20%", []),
    "hotfix": ((V1("20%"), V2("now", forImages="web:2")), "new release", "0%", "100%", ["hotfix"]),
    "old pin": ((*HELD, V2("80%"), V3("80%")), "new release", "0%", "80%", ["old-pin"]),
    "old pin, new settings": (
        (V1("80%"), tweaked(V1("80%"))),
        "new release",
        "0%",
        "80%",
        ["old-pin"],
    ),
    "old pin for another image": (
        (V1("end", forImages="web:1"), V2("end", forImages="web:1")),
        "new release",
        "0%",
        "0%",
        ["images-not-matched"],
    ),
    "revert in mid-release": ((*HELD, V1("20%")), "roll back", "80%", "100%", []),
    "revert after the end": ((*FINISHED, V1("20%")), "roll back", "0%", "100%", []),
    "revert to no pin": ((V1(), V2("20%"), V2("end"), V1()), "roll back", "0%", "100%", []),
    "revert of a revert": ((*FINISHED, V1("20%"), V2("20%")), "new release", "0%", "20%", []),
    "pin moved after a revert": ((*FINISHED, V1("20%"), V1("40%")), "no move", "100%", "100%", []),
    "two back": ((*FINISHED, V3("end"), V1("20%")), "roll back", "0%", "20%", ["slow-rollback"]),
    "two back, one at a time": (
        (*FINISHED, V3("end"), V2("end"), V1("20%")),
        "roll back",
        "0%",
        "100%",
        [],
    ),
    "two back in the window": (
        (*FINISHED, V3("end"), V1("20%", spec=WINDOW)),
        "roll back",
        "0%",
        "100%",
        [],
    ),
    "not expedited": (
        (*FINISHED, V1("20%", expediteRollback="false")),
        "roll back",
        "0%",
        "20%",
        ["slow-rollback"],
    ),
    "old image, new settings": (
        (*FINISHED, tweaked(V1("20%"))),
        "new release",
        "0%",
        "20%",
        ["slow-rollback"],
    ),
    "steps edited": (
        (V1("2"), V2("2"), V2("2", strategy=canary(STEPS.replace("40", "70")))),
        "promotion",
        "40%",
        "70%",
        ["steps-edited"],
    ),
    "first companion": (
        (V1(), {"web.yaml": V2(), "pin.yaml": companion()}),
        "new release",
        "0%",
        "20%",
        ["first-companion"],
    ),
    "companion promoted": (
        (
            {"web.yaml": V1(), "pins/a.yaml": companion()},
            V2(),
            {"pins/a.yaml": companion("pauseAtStep: 5")},
        ),
        "promotion",
        "20%",
        "80%",
        [],
    ),
    "workloadRef": (
        (
            {"web.yaml": rollout("20%", None, spec=WORKLOAD_REF), "pods.yaml": deployment()},
            {"pods.yaml": deployment("web:2")},
        ),
        "new release",
        "0%",
        "20%",
        [],
    ),
    "revert after the file moved": (
        (*FINISHED, {"web.yaml": None, "apps/web.yaml": V2("end")}, {"apps/web.yaml": V1("20%")}),
        "roll back",
        "0%",
        "100%",
        [],
    ),
    "after an invalid pin": ((*HELD, V2("99"), V2("40%")), "promotion", "20%", "40%", []),
    "dynamicStableScale": (
        (V1("60%", strategy=SHRINKING), V2("60%", strategy=SHRINKING), V2("0", strategy=SHRINKING)),
        "step back",
        "60%",
        "60%",
        ["cannot-step-back"],
    ),
    "back past a route": (
        (V1("2", strategy=ROUTED), V2("2", strategy=ROUTED), V2("0", strategy=ROUTED)),
        "step back",
        "60%",
        "20%",
        ["cannot-step-back"],
    ),
    "back onto an experiment": (
        (V1("2", strategy=TRIAL), V2("2", strategy=TRIAL), V2("1", strategy=TRIAL)),
        "step back",
        "60%",
        "20%",
        ["experiment-reruns"],
    ),
    "preview": ((BLUE("preview"), GREEN("preview")), "new release", "0%", "0%", []),
    "promote": (
        (BLUE("preview"), GREEN("preview"), GREEN("promote")),
        "promotion",
        "0%",
        "100%",
        [],
    ),
    "back to preview": (
        (BLUE("preview"), GREEN("promote"), GREEN("preview")),
        "step back",
        "100%",
        "100%",
        ["cannot-step-back"],
    ),
    "on from a stall": (
        (BLUE("preview"), GREEN("promote"), GREEN("preview"), GREEN("promote")),
        "no move",
        "100%",
        "100%",
        [],
    ),
    "revert at promote": (
        (BLUE("preview"), GREEN("promote"), BLUE("preview")),
        "roll back",
        "0%",
        "100%",
        [],
    ),
    "removed": ((V1("20%"), {"web.yaml": None}), "removed", None, None, []),
}


@pytest.mark.parametrize(
    ("commits", "kind", "start", "stop", "warns"), STORIES.values(), ids=STORIES
)
def test_a_change_is_told_from_and_to(repo, commits, kind, start, stop, warns):
    change = repo.plan(*commits)
    assert (change["kind"], span(change, "traffic"), codes(change)) == (kind, (start, stop), warns)


def test_it_tells_the_pods_the_waits_and_what_git_cannot_know(repo):
    change = repo.plan(*HELD, V2("80%"))
    assert change["summary"] == "Promote web from 20% to 80% and hold."
    assert span(change, "pods") == ({"new": 1, "old": 4}, {"new": 4, "old": 1})
    assert change["onTheWay"] == ["step 3: pause 10m", "step 4: analysis errors"]
    assert change["leastSeconds"] == 600
    assert any("verdicts" in each for each in change["unknowns"])


def test_pods_are_unknown_under_an_autoscaler(repo):
    change = repo.plan(V1("20%", replicas=None), V2("20%", replicas=None))
    assert span(change, "pods") == (None, None)
    assert any("number of pods" in each for each in change["unknowns"])


def test_a_revert_says_roll_back_and_names_the_image(repo):
    repo.commit(*FINISHED, V1("20%"))
    assert "Roll back web to web:1 at once" in steppin("plan", "--base=HEAD~", "--head=HEAD").output


def test_an_invalid_pin_fails_the_plan(repo):
    change = repo.plan(*HELD, V2("50%"), code=1)
    assert (change["kind"], codes(change)) == ("invalid", ["invalid-pin"])


def test_steps_removed_under_a_pin_are_not_said_to_advance_nothing(repo):
    repo.commit(*HELD, V2("20%", strategy="canary: {}\n"))
    output = steppin("plan", "--base=HEAD~", "--head=HEAD", code=1).output
    assert "no steps for its pin to hold, so any release goes to the end" in output


def test_a_comment_or_a_moved_file_is_no_change(repo):
    repo.commit(*HELD)
    repo.write({"web.yaml": None, "apps/web.yaml": "# moved\n" + V2("20%")})
    assert steppin("plan").output == "No Rollout changes.\n"
