import json

import pytest

from steppin.repo.yaml.documents import parse_first
from tests.support.commands import findings, steppin
from tests.support.yaml_text import (
    BLUE_GREEN,
    TARGETS,
    WAITING_BLUE_GREEN,
    base,
    canary,
    chart,
    companion,
    overlay,
    patch,
    rollout,
    values,
)

POINTER = "/metadata/annotations/steppin.dev~1pauseAtStep"
AIMED = "resources: [../../base]\npatches:\n  - target: {kind: Rollout}\n    patch: |-\n"


@pytest.mark.parametrize(
    ("before", "arguments", "after"),
    [
        (rollout("1"), ["40%"], rollout("40%")),
        (rollout(), ["0"], rollout("0")),
        (rollout(1), ["1"], rollout("1")),
        (rollout("99"), ["1"], rollout("1")),
        (rollout("1").replace(' "1"', ""), ["2"], rollout("2")),
        (rollout(pauseAt="preview"), ["2"], rollout("2")),
        (rollout("1"), ["end", "--bind"], rollout("end", forImages="web:1")),
        (rollout("1", forImages="web:0"), ["now", "--bind"], rollout("now", forImages="web:1")),
        (rollout(), ["next"], rollout("20%")),
        (rollout("0"), ["next"], rollout("40%")),
        (rollout("80%"), ["next"], rollout("end")),
        (rollout("2", stepNames="soak=4"), ["next"], rollout("soak", stepNames="soak=4")),
        (rollout(strategy=BLUE_GREEN), ["promote"], rollout("promote", strategy=BLUE_GREEN)),
        (
            rollout("preview", strategy=WAITING_BLUE_GREEN),
            ["next"],
            rollout("promote", strategy=WAITING_BLUE_GREEN),
        ),
        (companion(), ["3"], companion('pauseAtStep: "3"')),
        (companion("pauseAt: preview"), ["end"], companion('pauseAt: "end"')),
        (patch("1"), ["40%"], patch("40%")),
        (
            f"{rollout()}---\n{companion('forImages:' + chr(10) + '  - web:0')}",
            ["end", "--bind"],
            f"{rollout()}---\n" + companion('forImages:\n  - "web:1"\npauseAtStep: "end"'),
        ),
        (
            f"{rollout('1')}---\n{rollout('1', name='api')}",
            ["2", "--name", "api"],
            f"{rollout('1')}---\n{rollout('2', name='api')}",
        ),
        ("a: 1\n", ["2", "--key", "rollout.pin"], 'a: 1\nrollout:\n  pin: "2"\n'),
        ("# none", ["2", "--key", r"a.b\.c"], '# none\na:\n  b.c: "2"\n'),
        ("apps:\n- pin: 1 # x\n", ["2", "--key", "apps[0].pin"], 'apps:\n- pin: "2" # x\n'),
    ],
    ids=range(22),
)
def test_set_writes_exactly_this(repo, before, arguments, after):
    repo.write(before)
    steppin("set", "web.yaml", *arguments)
    assert repo.read() == after


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (rollout("end", forImages="web:1"), rollout()),
        (rollout("1", retry="a"), rollout(retry="a")),
        (rollout(), rollout()),
        (
            rollout("1", retry="a").replace('"1"', '"1"  # why'),
            rollout(retry="a").replace("    steppin", "    # why\n    steppin"),
        ),
        (companion(), companion().replace("\n  pauseAtStep: 20%", " {}")),
    ],
    ids=range(5),
)
def test_unset_leaves_exactly_this(repo, before, after):
    repo.write(before)
    steppin("unset", "web.yaml")
    assert repo.read() == after


def test_preview_adds_a_missing_auto_promotion_and_says_so(repo):
    repo.write(rollout(strategy=BLUE_GREEN))
    assert "Added autoPromotionEnabled: false" in steppin("set", "web.yaml", "preview").output
    assert repo.read() == rollout("preview", strategy=WAITING_BLUE_GREEN)


SHARED = rollout("1").replace("annotations:", "annotations: &a")
ALIASED = rollout("1").replace("  annotations:", "  labels: {a: &pin '1'}\n  annotations:")


@pytest.mark.parametrize(
    ("text", "pin", "says"),
    [
        (rollout("1"), "50%", "Valid choices"),
        (rollout("1"), "", "is empty"),
        (rollout("end"), "next", "already at end"),
        (rollout("1"), "now", "needs forImages"),
        (rollout(strategy=canary("[]\n")), "1", "no canary steps"),
        (rollout(strategy=BLUE_GREEN + "  autoPromotionEnabled: true\n"), "preview", "false"),
        (companion(), "a b", "is not an index"),
        (SHARED.replace("labels: {app: web}", "annotations: *a"), "2", "web.yaml:5: cannot edit"),
        (ALIASED.replace('"1"', "*pin"), "2", "web.yaml:7: cannot edit"),
        (
            rollout("1").replace(
                'steppin.dev/pauseAtStep: "1"', "<<: {steppin.dev/pauseAtStep: '1'}"
            ),
            "2",
            "web.yaml:6: ",
        ),
        (rollout("${PIN}"), "2", "web.yaml:6: cannot edit"),
        (rollout("1").replace('"1"', "|\n      1"), "2", "web.yaml:6: cannot edit"),
        (rollout("1", **{"steppin.dev/pauseAtStep": "2"}), "3", "web.yaml:7: the key"),
    ],
    ids=range(13),
)
def test_a_refusal_names_its_cause_and_changes_nothing(repo, text, pin, says):
    repo.write(text)
    assert says in steppin("set", "web.yaml", pin, code=1).output
    assert repo.read() == text


def test_several_rollouts_need_a_name(repo):
    repo.write(f"{rollout()}---\n{rollout(name='api')}")
    assert "Choose one with --name" in steppin("set", "web.yaml", "1", code=2).output


def test_the_pin_is_edited_where_it_is_and_checked_against_its_rollout(repo):
    repo.write({"web.yaml": rollout(), "pin.yaml": companion()})
    steppin("set", "pin.yaml", "9", code=1)
    steppin("set", "web.yaml", "next")
    assert (repo.read(), repo.read("pin.yaml")) == (rollout(), companion('pauseAtStep: "40%"'))


def test_json_stays_json(repo):
    text = json.dumps(parse_first("", rollout()).data, indent=2)
    repo.write({"web.json": text})
    steppin("set", "web.json", "40%")
    assert json.loads(repo.read("web.json")) == parse_first("", rollout("40%")).data
    steppin("unset", "web.json")
    assert repo.read("web.json") == text


@pytest.mark.parametrize("path", ["overlays/prod", "overlays/prod/pin.yaml"])
def test_an_overlays_own_patch_is_edited(repo, path):
    repo.write(base() | overlay("prod", None, tag="2"))
    steppin("set", path, "end", "--bind")
    assert (
        repo.read("overlays/prod/pin.yaml") == patch("end") + '    steppin.dev/forImages: "web:2"\n'
    )


@pytest.mark.parametrize(
    "inline",
    [
        f'      - op: add\n        path: {POINTER}\n        value: "20%"\n',
        "".join(f"      {line}\n" for line in patch("20%").splitlines()),
    ],
    ids=["json", "merge"],
)
def test_an_inline_patch_is_edited(repo, inline):
    file = "overlays/prod/kustomization.yaml"
    repo.write(base(pin="0") | {file: AIMED + inline})
    steppin("set", "overlays/prod", "next")
    assert repo.read(file) == AIMED + inline.replace("20%", "40%")


def test_an_overlay_gets_a_patch_of_its_own_and_leaves_its_base(repo):
    repo.commit(base(pin="0") | {"overlays/prod/kustomization.yaml": "resources: [../../base]\n"})
    steppin("set", "overlays/prod", "2", "--commit")
    assert repo.read("base/rollout.yaml") == rollout("0")
    assert repo.read("overlays/prod/web-pin.yaml") == patch("2")
    assert repo.read("overlays/prod/kustomization.yaml") == (
        "resources: [../../base]\npatches:\n  - path: web-pin.yaml\n    target:\n"
        "      kind: Rollout\n      name: web\n"
    )
    repo.commit(overlay("dev", "0"))
    repo.commit(overlay("prod", "2"))
    assert "Another file sets it" in steppin("unset", "overlays/prod", code=1).output
    assert repo.git("status", "--porcelain") == ""


def test_helm_values_are_edited_and_the_result_is_rendered(repo):
    repo.write(chart() | {"steppin.yaml": TARGETS, "envs/prod.yaml": values("20%", tag="2")})
    assert "nothing reads" in steppin("set", "prod", "2", "--key", "rolout.pin", code=1).output
    steppin("set", "prod", "0", "--bind")
    assert repo.read("envs/prod.yaml") == values("0", tag="2") + '  forImages: "web:2"\n'
    assert findings("prod", "--require-pin") == []


def test_a_helm_template_is_refused_with_its_line(repo):
    repo.write(chart())
    output = steppin("set", "chart/templates/rollout.yaml", "1", code=1).output
    assert "chart/templates/rollout.yaml:3: this is a Helm template" in output


def test_a_json_patch_gets_the_operation_that_it_lacks(repo):
    file, operation = "overlays/prod/kustomization.yaml", f"op: add, path: {POINTER}, value: '0'"
    repo.write(base(pin="0") | {file: f"{AIMED}      - {{{operation}}}\n"})
    steppin("set", "overlays/prod", "end", "--bind")
    assert repo.read(file).endswith('steppin.dev~1forImages"\n        value: "web:1"\n')
