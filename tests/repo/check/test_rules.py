import json
import re

import pytest

from steppin.repo.findings import Code
from tests.support.commands import findings, steppin
from tests.support.files import ROOT
from tests.support.yaml_text import BLUE_GREEN, WORKLOAD_REF, canary, companion, deployment, rollout

WAVE = "argocd.argoproj.io/sync-wave"
GATED = "- setWeight: 20\n- setWeight: 40\n- setWeight: 80\n"
ROUTER = "trafficRouting: {nginx: {stableIngress: web}}\n"
ROUTED = canary(GATED, ROUTER)
WATCHED = canary(GATED, "analysis: {startingStep: 2, templates: [{templateName: errors}]}\n")
NOTIFIED = {"notifications.argoproj.io/subscribe.on-rollout-step-completed.slack": "releases"}
ON_TEMPLATE = "      labels: {app: web}\n      annotations: {steppin.dev/pauseAtStep: '1'}\n"


def job(annotation=""):
    return f"---\nkind: Job\nmetadata:\n  name: smoke\n  annotations:\n    {annotation}\n"


def with_companion(*arguments, pin=None, **settings):
    return f"{rollout(pin)}---\n{companion(*arguments, **settings)}"


# The manifest, the code, text on the line that it points to, and text of its message.
CASES = [
    (rollout("9"), "invalid-pin", "pauseAtStep", "out of range"),
    (rollout("50%"), "invalid-pin", "pauseAtStep", "20%, 40%, 80%"),
    (rollout("now"), "invalid-pin", "pauseAtStep", "needs forImages"),
    (rollout("1", stepNames="half=50%"), "invalid-pin", "stepNames", "half"),
    (rollout("1", expediteRollback="no"), "invalid-pin", "expediteRollback", '"no"'),
    (rollout("preview", strategy=BLUE_GREEN), "invalid-pin", "pauseAt", "autoPromotionEnabled"),
    (rollout("1").replace(' "1"', ""), "invalid-pin", "pauseAtStep", "is empty"),
    (rollout("1", replicas="many"), "invalid-rollout", "replicas", "spec.replicas"),
    (rollout("1").replace("  name: web\n", "", 1), "invalid-rollout", "metadata", "no name"),
    (rollout("1").replace("Rollout", "rollout"), "misplaced-pin", "pauseAtStep", '"rollout"'),
    (rollout("1").replace("Rollout", "Deployment"), "misplaced-pin", "pauseAtStep", "Deployment"),
    (rollout(1), "unquoted-value", "pauseAtStep", 'Write "1"'),
    (rollout("1", **{"a.io/b": True}), "unquoted-value", "a.io/b", 'Write "true"'),
    (rollout(pauseAtSetp="1"), "misspelt-key", "Setp", "Write steppin.dev/pauseAtStep"),
    (rollout(**{"stepin.dev/pauseAtStep": "1"}), "misspelt-key", "stepin", "steppin.dev/"),
    (rollout("1", suspend="yes"), "invalid-suspend", "suspend", '"yes"'),
    (rollout("1", suspend="false"), "invalid-suspend", "suspend", '"false"'),
    (rollout("1", suspend="true"), "suspended", "suspend", "no pin is enforced"),
    (rollout("1", marker="{}"), "marker-in-git", "marker", "stale"),
    (
        rollout().replace("      labels: {app: web}\n", ON_TEMPLATE),
        "pin-on-template",
        "pauseAtStep",
        "new release",
    ),
    (
        rollout("1").replace("  annotations:", "  labels:"),
        "misplaced-pin",
        "pauseAtStep",
        "labels",
    ),
    (rollout(spec="pauseAtStep: 2\n"), "dropped-field", "pauseAtStep", 'pauseAtStep: "2"'),
    (rollout(strategy=canary(settings="step: 2\n")), "dropped-field", "step: 2", "pauseAtStep"),
    (
        rollout(strategy=BLUE_GREEN + "  pauseAt: preview\n"),
        "dropped-field",
        "pauseAt",
        'steppin.dev/pauseAt: "preview"',
    ),
    (
        rollout(strategy=canary("- pause: {}\n- setWeight: 50\n  name: half\n")),
        "dropped-field",
        "name: half",
        'stepNames: "half=1"',
    ),
    (with_companion(pin="1"), "pin-in-both-places", "steppin.dev/pauseAtStep", "twice"),
    (with_companion("pauseAtStep: 7"), "invalid-pin", "pauseAtStep", "out of range"),
    (with_companion("pauseAtSetp: 1"), "invalid-companion", "Setp", "Write pauseAtStep"),
    (with_companion("pauseAtStep: true"), "invalid-companion", "pauseAtStep", "whole number"),
    (with_companion("pauseAtStep: -1"), "invalid-companion", "pauseAtStep", "negative"),
    (with_companion("forImages: web:1"), "invalid-companion", "forImages", "array"),
    (with_companion("forImages: []"), "invalid-companion", "forImages", "empty"),
    (with_companion("retry: 2"), "invalid-companion", "retry", "string"),
    (with_companion("suspend: true"), "invalid-companion", "suspend", "annotation"),
    (rollout("end"), "unbound-end", "pauseAtStep", "all the way"),
    (rollout("end", forImages="web:2"), "images-not-matched", "forImages", "gets no pod"),
    (rollout("40%", strategy=ROUTED), "gated-hold", "pauseAtStep", "previous weight"),
    (
        rollout("40%", strategy=canary(GATED), **NOTIFIED),
        "gated-hold",
        "pauseAtStep",
        "notification",
    ),
    (rollout("40%", strategy=WATCHED), "late-analysis", "pauseAtStep", "none runs"),
    (companion(), "companion-alone", "name: web", "no Rollout in sight"),
    (
        rollout(**{"argocd.argoproj.io/sync-options": "Replace=true"}) + "---\n" + companion(),
        "companion-replace",
        "Replace",
        "erases",
    ),
    (rollout("1") + job(f'{WAVE}: "1"'), "blocks-sync", WAVE, "later sync wave 1"),
    (rollout("1", **{WAVE: "-1"}) + job("a: b"), "blocks-sync", "", "later sync wave 0"),
    (rollout("1") + job("argocd.argoproj.io/hook: PostSync"), "blocks-sync", "hook", "PostSync"),
    (rollout("1") + job("helm.sh/hook: post-upgrade"), "blocks-sync", "hook", "PostSync"),
    (rollout("1") + job("argocd.argoproj.io/hook: Sync"), "blocks-sync", "hook", "Sync hook"),
    (
        rollout("1") + job("argocd.argoproj.io/sync-options: PruneLast=true"),
        "blocks-sync",
        "PruneLast",
        "PruneLast",
    ),
    (with_companion(metadata=f'annotations: {{{WAVE}: "1"}}\n'), "blocks-sync", WAVE, "new pin"),
    (with_companion(metadata=f'annotations: {{{WAVE}: "-1"}}\n'), "blocks-sync", WAVE, "health"),
    (
        rollout("1", None, spec=WORKLOAD_REF, **{WAVE: "-1"}) + "---\n" + deployment(),
        "blocks-sync",
        "",
        "applying a revert",
    ),
    (
        rollout("end", None, spec=WORKLOAD_REF, forImages="web:2") + "---\n" + deployment(),
        "images-not-matched",
        "forImages",
        "web:1",
    ),
]


@pytest.mark.parametrize(("text", "code", "line", "says"), CASES, ids=[c[1] for c in CASES])
def test_each_finding_has_its_code_line_and_words(repo, text, code, line, says):
    repo.write(text)
    failed = Code(code).severity == "error"

    (found,) = json.loads(steppin("check", "web.yaml", "-o", "json", code=failed).stdout)[
        "findings"
    ]

    assert (found["code"], found["file"], found["remedy"]) == (
        code,
        "web.yaml",
        Code(code).remedy.replace("TARGET", "web.yaml"),
    )
    assert line in text.splitlines()[found["line"] - 1]
    assert says in found["message"]


@pytest.mark.parametrize(
    "text",
    [
        rollout(),
        rollout("0"),
        rollout("half", stepNames="half=40%"),
        rollout("end", forImages="web:1"),
        rollout("20%", strategy=canary(settings=ROUTER)),
        rollout("40%", strategy=canary(settings=ROUTER)),
        rollout("end", None, spec=WORKLOAD_REF, forImages="web:2"),
        rollout("1") + job("argocd.argoproj.io/hook: PreSync") + job(f'{WAVE}: "-2"'),
        rollout("1") + job("helm.sh/hook: test"),
        rollout() + job("argocd.argoproj.io/hook: PostSync"),
        rollout(spec="step: 1\n").replace("argoproj.io", "rollouts.kruise.io")
        + f"---\n{rollout()}",
        with_companion("pauseAtStep: half\nstepNames: {half: 2}\nexpediteRollback: false"),
    ],
)
def test_a_sound_manifest_has_no_findings(repo, text):
    assert findings("-", stdin=text) == []


@pytest.mark.parametrize(
    "spec", ["pauseAtStep: half", "pauseAtStep: now", "pauseAt: live", "pauseAtStep: 150%"]
)
def test_a_lone_companion_is_refused_if_no_rollout_could_accept_it(repo, spec):
    assert {code for code, *_ in findings("-", stdin=companion(spec))} == {
        "invalid-pin",
        "companion-alone",
    }


def test_a_companion_goes_with_the_nearest_rollout_of_its_name(repo):
    repo.write(
        {
            "dev/web.yaml": rollout("1"),
            "prod/app/web.yaml": rollout(),
            "prod/pins/web.yaml": companion("pauseAtStep: 9"),
        }
    )
    assert findings(".") == [("invalid-pin", "prod/pins/web.yaml", 6)]


def test_a_warning_can_be_silenced_or_made_to_fail(repo):
    repo.write(rollout("end"))
    assert "web.yaml:6: warning:" in steppin("check", "web.yaml").output
    assert findings("web.yaml", "--ignore", "unbound-end") == []
    assert "error:" in steppin("check", "web.yaml", "--fail-on", "unbound-end", code=1).output
    steppin("check", "web.yaml", "--strict", code=1)
    repo.write({"steppin.yaml": "ignore: [unbound-end]\n"})
    assert findings("web.yaml") == []
    steppin("check", "web.yaml", "--fail-on", "unbound-end", code=1)


@pytest.mark.parametrize(
    ("arguments", "says"),
    [
        ((), "Give a PATH"),
        (("absent.yaml",), "no file, folder or target"),
        ((".", "--ignore", "unbound-edn"), "Use unbound-end"),
        ((".", "--ignore", "invalid-pin"), "not the code of a warning"),
    ],
)
def test_wrong_usage_exits_2(repo, arguments, says):
    assert says in steppin("check", *arguments, code=2).output


def test_empty_input_is_not_a_pass(repo):
    assert "standard input is empty" in steppin("check", "-", stdin="", code=1).output


def test_a_name_stays_text_in_annotations_and_in_the_terminal(repo):
    repo.write({"a,b.yaml": rollout("9").replace("name: web", r'name: "x\e[2J\n::error::%0A"', 1)})

    annotation, _ = steppin("check", "a,b.yaml", "-o", "github", code=1).stdout.splitlines()
    text = steppin("check", "a,b.yaml", code=1).stdout

    assert annotation.startswith("::error file=a%2Cb.yaml,line=6,title=steppin invalid-pin::")
    assert r"x\x1b[2J\n::error::%250A" in annotation
    assert r"x\x1b[2J\n::error" in text


def test_the_manual_lists_every_code_under_its_severity():
    _, errors, warnings = (ROOT / "docs/findings.md").read_text().split("\n## ")
    listed = [
        (code, severity)
        for severity, table in (("error", errors), ("warning", warnings))
        for code in re.findall(r"(?m)^\| `([a-z-]+)` \| .+ \|$", table)
    ]
    assert sorted(listed) == sorted((code.value, code.severity.value) for code in Code)
