"""What `plan` takes for a version, a move and a promotion."""

from functools import partial

import pytest

from steppin.core.argo.template_id import template_id, without_suffix
from tests.support.commands import changes, codes, findings, moves, steppin
from tests.support.deployers import chart
from tests.support.files import parse
from tests.support.yaml_text import HELD, V1, V2, V3, base, canary, companion, overlay, rollout


def with_container(line):
    return V1("20%").replace("          image:", f"          {line}\n          image:")


def test_a_respelt_quantity_is_no_release_and_an_empty_struct_is_one(repo):
    repo.commit(with_container("resources: {limits: {cpu: 0.5}}"))
    repo.write(with_container("resources: {limits: {cpu: 500m}}"))
    assert changes() == []
    change = repo.plan(V1("20%"), with_container("securityContext: {}"))
    assert (change["kind"], change["settings"]) == (
        "new release",
        ["template.spec.containers.0.securityContext"],
    )


def test_a_duration_in_days_is_an_error(repo):
    repo.write(rollout(strategy=canary("- setWeight: 5\n- pause: {duration: 1d}\n")))
    assert findings("web.yaml") == [("invalid-rollout", "web.yaml", repo.line_of("web.yaml", "1d"))]


@pytest.mark.parametrize(
    ("old", "new", "kinds"),
    [
        ("apps/dev", "apps/prod", ["removed", "first deploy"]),
        ("clusters/eu", "clusters/us", ["removed", "first deploy"]),
        ("apps/web", "services/web", []),
    ],
)
def test_a_rollout_that_changes_environment_is_removed_and_deployed(repo, old, new, kinds):
    repo.commit({f"{old}/web.yaml": V1("20%")})
    repo.write({f"{old}/web.yaml": None, f"{new}/web.yaml": V1("20%")})
    assert [each["kind"] for each in changes()] == kinds


def test_a_first_pin_says_what_it_does_to_a_release_in_flight(repo):
    change = repo.plan(V1(), V2(), V2("0"))
    assert (change["kind"], codes(change)) == ("first pin", ["first-pin"])
    assert "One in flight goes to 20%" in change["summary"]


@pytest.mark.parametrize("pins", [(None,), ("20%",), ("20%", "end")])
def test_a_rollback_past_the_first_pin_says_that_its_pace_is_not_known(repo, pins):
    change = repo.plan(V1(), V2(), *(V2(each) for each in pins if each), V1(pins[0]))
    assert "either at once or step by step to 20%" in change["summary"]
    assert "the last release finished" in change["unknowns"][0]
    (finding,) = change["findings"]
    assert ("promote web.yaml now" if pins[0] else "promote --full") in finding["remedy"]


def test_a_rollback_of_a_release_that_cannot_have_waited_is_known_to_be_slow(repo):
    v1, v2 = (partial(each, strategy=canary("- setWeight: 20\n")) for each in (V1, V2))
    change = repo.plan(v1(), v2(), v2("20%"), v1("20%"))
    assert change["summary"] == "Roll back web to web:1, step by step to 20% and hold."
    assert "did not see this version" in change["findings"][0]["message"]


def test_a_version_that_was_adopted_in_flight_is_not_rolled_back_to(repo):
    repo.commit(V1(), V2(), *(each("20%", approved="20% web:2") for each in (V2, V3)))
    assert "Roll back web to web:1 at once" in steppin("rollback", "web.yaml").stdout


def test_a_companion_file_that_was_not_there_is_no_pin(repo):
    targets = "targets:\n  - {name: web, path: chart, pin: {file: pin.yaml}}\n"
    repo.commit(chart() | {"chart/values.yaml": "tag: v1\n", "steppin.yaml": targets})
    repo.write({"pin.yaml": companion()})
    assert moves() == [("web", "first pin", "20%")]


@pytest.mark.parametrize("command", [("set", "web.yaml", "40%"), ("promote", "web.yaml")])
@pytest.mark.parametrize("updated", [False, True])
def test_a_promotion_for_an_image_that_has_moved_on_is_an_error(repo, command, updated):
    repo.commit(*HELD)
    repo.git("switch", "-q", "-c", "promote")
    steppin(*command, "--commit")
    assert moves("--base", "main") == [("web.yaml", "promotion", "40%")]
    repo.git("switch", "-q", "main")
    repo.commit(V3("20%"))
    repo.git("switch", "-q", "promote")
    if updated:
        repo.git("merge", "-q", "--no-edit", "main")
    (change,) = changes("--base", "main", code=1)
    assert "stale-promotion" in codes(change)


def test_a_tag_that_returns_to_an_overlay_is_a_rollback(repo):
    repo.commit(base() | overlay("prod", "20%", "v1"), overlay("prod", "20%", "v2"))
    repo.write(overlay("prod", "20%", "v3"))
    assert moves() == [("overlays/prod", "new release", "20%")]
    repo.write(overlay("prod", "20%", "v1"))
    assert moves() == [("overlays/prod", "roll back", "100%")]


def test_an_uncommitted_steppin_yaml_is_used_for_past_commits(repo):
    repo.commit(chart() | {"envs/prod.yaml": "tag: v1\n"}, {"envs/prod.yaml": "tag: v2\n"})
    repo.write(
        {
            "steppin.yaml": (
                "targets:\n  - {name: '{env}', path: chart, values: ['envs/{env}.yaml']}\n"
            )
        }
    )
    assert moves("--base", "HEAD~1", "--head", "HEAD") == [("prod", "new release", "20%")]


def test_an_id_from_before_its_suffix_is_no_sign_that_the_cluster_edits_templates(repo):
    def web(version, **pin):
        volumes = "      volumes: [{name: new, ofALaterKubernetes: {a: 1}}]\n      containers:"
        return version("20%", **pin).replace("      containers:", volumes)

    bare = without_suffix(template_id(parse(web(V2))[0]["spec"]["template"]))
    change = repo.plan(web(V1), web(V2), web(V2, approved=f"40% web:2 template={bare}"))
    assert change["kind"] == "promotion"
    assert not any("edits this template" in each for each in change["unknowns"])
