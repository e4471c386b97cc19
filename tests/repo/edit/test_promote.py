"""`promote` and `retry`, and what `plan`, `check`, `history` and `rollback` make of their edits."""

import json
import re
import shlex

import pytest

from steppin.cluster.status import Naming, next_command
from steppin.core.argo.rollout import Rollout
from steppin.core.argo.template_id import template_id
from steppin.core.pin.rolloutpin import PinSpec
from tests.support.commands import changes, codes, findings, span, steppin
from tests.support.files import parse
from tests.support.states import observed
from tests.support.yaml_text import (
    BLUE_GREEN,
    WAITING_BLUE_GREEN,
    WORKLOAD_REF,
    base,
    companion,
    deployment,
    overlay,
    rollout,
)

V1, V2 = rollout("20%"), rollout("20%", "web:2")
ID = template_id(parse(V2)[0]["spec"]["template"])


def with_args(text):
    return text.replace("          image:", "          args: [--fast]\n          image:")


def last_commit(repo):
    (change,) = changes("--base", "HEAD~1", "--head", "HEAD")
    return change["kind"], change["traffic"]["to"]


def annotation(repo, name):
    return parse(repo.read())[0]["metadata"]["annotations"].get(f"steppin.dev/{name}")


def test_each_promotion_goes_on_from_the_last_and_git_revert_undoes_them_all(repo):
    repo.commit(V1, V2)
    release = repo.git("rev-parse", "HEAD")
    for pin, kind, traffic in (
        ("40%", "promotion", "40%"),
        ("80%", "promotion", "80%"),
        ("end", "finish", "100%"),
    ):
        steppin("promote", "web.yaml", "--commit")
        assert repo.read() == rollout("20%", "web:2", approved=f"{pin} web:2 template={ID}")
        assert last_commit(repo) == (kind, traffic)
    assert repo.git("log", "-2", "--format=%s") == "Finish the release of web\nPromote web to 80%"
    assert "nothing is next" in steppin("promote", "web.yaml", code=1).output
    assert findings("web.yaml") == []

    repo.git("revert", "--no-edit", release)
    assert last_commit(repo) == ("roll back", "100%")
    repo.commit(repo.edit("web.yaml", "image: web:1", "image: web:2"))
    assert last_commit(repo) == ("new release", "20%")
    moves = json.loads(steppin("history", "--only=git", "--output=json").stdout)["git"][0]["moves"]
    pins = [each["to"]["pinInForce"] for each in reversed(moves)]
    assert pins == ["20%", "20%", "40%", "80%", "end", "20%", "20%"]

    assert "renews it" in steppin("promote", "web.yaml", "--commit").output
    assert last_commit(repo) == ("promotion", "40%")


@pytest.mark.parametrize("commit", [(), ("--commit",)])
def test_a_repeated_promotion_changes_nothing_until_its_approval_is_used(repo, commit):
    repo.commit(V1, V2)
    steppin("promote", "web.yaml", "80%", *commit)
    approved = repo.read()
    said = steppin("promote", "web.yaml", "80%", *commit).output
    assert (repo.read(), "already approved up to 80%" in said) == (approved, True)

    back = approved.replace("image: web:2", "image: web:1")
    repo.commit(approved + "# Merged.\n", back, approved)
    steppin("promote", "web.yaml", "80%", *commit)
    token = annotation(repo, "retry")
    steppin("promote", "web.yaml", "80%", *commit)
    assert token
    assert annotation(repo, "retry") == token


@pytest.mark.parametrize("config", ["", "bind: images\n"])
def test_new_settings_ride_no_approval(repo, config):
    repo.commit({"steppin.yaml": config, "web.yaml": V1}, V2)
    steppin("promote", "web.yaml", "80 %", "--commit")
    assert annotation(repo, "approved") == "80% web:2" + f" template={ID}" * (not config)
    change = repo.plan(with_args(repo.read()))
    assert (change["kind"], change["traffic"]["to"], codes(change)) == ("new release", "20%", [])


def test_a_promotion_that_the_base_has_overtaken_is_named(repo):
    repo.commit(V1, V2, with_args(V2))
    change = repo.plan(with_args(rollout("20%", "web:2", approved=f"80% web:2 template={ID}")))
    assert (change["kind"], codes(change)) == ("no move", ["approval-not-applied"])


def test_an_id_that_no_commit_has_may_be_the_clusters(repo):
    change = repo.plan(V1, V2, rollout("20%", "web:2", approved="80% web:2 template=t1-00000000"))
    assert span(change, "traffic") == ("20%", "80%")
    assert any(f"its id is {ID}" in each for each in change["unknowns"])


def test_each_retry_writes_a_new_token_and_nothing_else(repo):
    repo.commit(V1, V2)
    tokens = set()
    for _ in range(3):
        steppin("retry", "web.yaml", "--commit")
        tokens.add(token := annotation(repo, "retry"))
        assert repo.read() == rollout("20%", "web:2", retry=token)
    assert len(tokens) == 3
    assert repo.git("log", "-1", "--format=%s") == "Retry the release of web"
    assert last_commit(repo) == ("retry", "20%")


JSON_PATCH = """\
resources: [../../base]
images: [{name: web, newTag: "2"}]
patches:
  - target: {kind: Rollout}
    patch: |-
      - op: add
        path: /metadata/annotations/steppin.dev~1pauseAtStep
        value: 20%
"""
LAYOUTS = {
    "companion": (".", {"web.yaml": rollout(image="web:2"), "pin.yaml": companion()}),
    "workloadRef": (
        ".",
        {"web.yaml": rollout("20%", None, spec=WORKLOAD_REF), "pods.yaml": deployment("web:2")},
    ),
    "JSON": ("web.json", {"web.json": json.dumps(parse(V2)[0], indent=2)}),
    "overlay": ("overlays/prod", base() | overlay("prod", "20%", "2")),
    "JSON patch": (
        "overlays/prod",
        base(**{"example.com/team": "shop"}) | {"overlays/prod/kustomization.yaml": JSON_PATCH},
    ),
}


@pytest.mark.parametrize(("path", "files"), LAYOUTS.values(), ids=LAYOUTS)
def test_both_work_in_each_layout(repo, path, files):
    repo.commit(files)
    for arguments, traffic in ((["promote"], "40%"), (["promote"], "80%"), (["retry"], "80%")):
        steppin(*arguments, path, "--commit")
        assert last_commit(repo)[1] == traffic
    steppin("unset", path)
    assert not any(
        "web:2 template" in repo.read(each) or "approved" in repo.read(each) for each in files
    )


def test_blue_green(repo):
    repo.commit(
        *(rollout("preview", each, strategy=WAITING_BLUE_GREEN) for each in ("web:1", "web:2"))
    )
    for pin in ("promote", "scaleDown"):
        steppin("promote", "web.yaml", "--commit")
        assert annotation(repo, "approved").startswith(f"{pin} web:2 ")


CHART = {
    "chart/Chart.yaml": "apiVersion: v2\nname: web\nversion: 1.0.0\n",
    "chart/templates/web.yaml": rollout("PIN", "web:{{ .Values.tag }}").replace(
        '"PIN"',
        "{{ .Values.pin | quote }}\n    {{- with .Values.approved }}\n"
        "    steppin.dev/approved: {{ quote . }}\n    {{- end }}",
    ),
}


@pytest.mark.parametrize("values", ['pin: "20%"\ntag: "1"\n', 'tag: "1"\npin: "20%"\n'])
def test_in_a_values_file_it_keeps_a_line_between_itself_and_the_image(repo, values):
    repo.commit(CHART | {"chart/values.yaml": values})
    repo.commit(repo.edit("chart/values.yaml", '"1"', '"2"'))
    steppin("promote", "chart", "--key", "pin", "--commit")
    repo.git("revert", "--no-edit", "HEAD~1")
    assert last_commit(repo) == ("roll back", "100%")
    refused = steppin("retry", "chart", "--key", "pin", code=1)
    assert "nothing reads this key" in refused.output


@pytest.mark.parametrize(
    ("text", "arguments", "words"),
    [
        (rollout(), [], "no pin for an approval to stand beside.*steppin set"),
        (V1, ["55%"], 'approved "55%" is the weight of no setWeight step. Valid choices'),
        (V1, ["web:1"], "does not start with a pin"),
        (rollout("20%", None, spec=WORKLOAD_REF), [], "no images in these files"),
        (companion(), [], "none is in sight"),
    ],
)
def test_what_cannot_be_promoted_is_left_alone(repo, text, arguments, words):
    repo.commit(text)
    result = steppin("promote", "web.yaml", *arguments, code=None)
    assert result.exit_code
    assert re.search(words, " ".join(result.output.split()))
    assert repo.read() == text


def test_a_bad_approval_can_be_replaced(repo):
    repo.commit(rollout("20%", "web:2", approved="80%"))
    steppin("promote", "web.yaml", "80%")
    assert annotation(repo, "approved") == f"80% web:2 template={ID}"


@pytest.mark.parametrize(
    ("files", "code", "line"),
    [
        (rollout("20%", approved="80%"), "invalid-pin", "approved"),
        (rollout(approved="80% web:1"), "invalid-pin", "approved"),
        (rollout("20%", approved="55% web:1"), "invalid-pin", "approved"),
        (rollout("20%", forImages="web:1", approved="80% web:1"), "invalid-pin", "approved"),
        (rollout(approved="80% web:1") + "---\n" + companion(), "invalid-pin", "approved"),
        (
            rollout() + "---\n" + companion("approved: {pin: 3, images: [a]}"),
            "invalid-pin",
            "approved",
        ),
        (rollout() + "---\n" + companion("approved: 80% web:1"), "invalid-companion", "approved"),
        (rollout() + "---\n" + companion("approved: {pin: 3}"), "invalid-companion", "approved"),
        (rollout("20%", clearance="hash=a"), "marker-in-git", "clearance"),
    ],
)
def test_check_points_at_a_bad_approval(repo, files, code, line):
    repo.write(files)
    assert findings("web.yaml") == [(code, "web.yaml", repo.line_of("web.yaml", line))]


def test_set_says_when_an_approval_replaces_the_pin(repo):
    repo.commit(rollout("20%", approved="80% web:1"))
    assert "approval up to 80%" in steppin("set", "web.yaml", "next").output
    assert repo.read() == rollout("40%", approved="80% web:1")


def test_rollback_goes_to_the_last_version_that_was_approved_to_the_end(repo):
    repo.commit(V1, V2)
    steppin("promote", "web.yaml", "end", "--commit")
    for old, new in (("web:2\n", "web:3\n"), ("image: web:3", "image: web:4")):
        repo.commit(repo.edit("web.yaml", old, new))
        steppin("promote", "web.yaml", "--commit")
    steppin("rollback", "web.yaml", "--commit")
    assert "image: web:2" in repo.read()
    assert (annotation(repo, "pauseAtStep"), last_commit(repo)) == ("20%", ("roll back", "100%"))


def beside(spec, image):
    return rollout(image=image) + "---\n" + companion(spec)


HINTS = {
    "standing pin": ("Held", V1, V2, "40%"),
    "companion": ("Held", *(beside("pauseAtStep: 20%", e) for e in ("web:1", "web:2")), "40%"),
    "blue/green": (
        "Held",
        *(rollout("preview", e, strategy=WAITING_BLUE_GREEN) for e in ("web:1", "web:2")),
        "100%",
    ),
    "bound pin": ("Held", V1, rollout("20%", "web:2", forImages="web:2"), "40%"),
    "other images": ("ImagesNotApproved", V1, rollout("end", "web:2", forImages="web:1"), "20%"),
    "forImages alone": ("ImagesNotApproved", V1, rollout(None, "web:2", forImages="web:1"), "20%"),
    "bound companion": (
        "ImagesNotApproved",
        *(beside("pauseAtStep: end\nforImages: [web:1]", e) for e in ("web:1", "web:2")),
        "20%",
    ),
}


@pytest.mark.parametrize(("reason", "first", "release", "traffic"), HINTS.values(), ids=HINTS)
def test_the_hint_of_status_moves_this_version_and_no_other(repo, reason, first, release, traffic):
    repo.commit({"steppin.yaml": "policy: [{firstWeight: 20%}]\n", "web.yaml": first}, release)
    manifest, *others = parse(release)
    spec = PinSpec.model_validate(others[0]["spec"]) if others else None
    seen = observed(Rollout.model_validate(manifest), companion=spec)
    steppin(*shlex.split(next_command(seen, reason, Naming()))[1:])
    assert last_commit(repo)[1] == traffic
    repo.commit(repo.edit("web.yaml", "image: web:2", "image: web:3"))
    assert last_commit(repo)[1] in ("0%", "20%")


def test_the_hint_works_where_auto_promotion_allows_no_approval(repo):
    strategy = BLUE_GREEN + "  autoPromotionEnabled: true\n"
    repo.commit(*(rollout("promote", each, strategy=strategy) for each in ("web:1", "web:2")))
    hint = next_command(observed(Rollout.model_validate(parse(repo.read())[0])), "Held", Naming())
    steppin(*shlex.split(hint)[1:])
    assert annotation(repo, "pauseAt") == "scaleDown"
