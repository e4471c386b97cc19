"""`firstWeight`, `soak` and `after`, from Git alone."""

import json
from datetime import UTC, datetime, timedelta

import pytest

from tests.support.commands import changes, codes, findings, steppin
from tests.support.state_file import ago, item, state
from tests.support.yaml_text import V1, V2, V3, WAITING_BLUE_GREEN, base, canary, overlay

TARGETS = """\
targets:
  - {name: staging, path: staging, labels: {env: staging}}
  - {name: prod, path: prod, labels: {env: prod}}
"""
PROD, STAGING = "prod/web.yaml", "staging/web.yaml"


def policy(*rules):
    return {"steppin.yaml": TARGETS + "policy:\n" + "".join(f"  - {each}\n" for each in rules)}


def start(repo, *rules):
    repo.commit(policy(*rules) | {PROD: V1("20%"), STAGING: V1("20%")})


def planned(repo, files, *, code):
    repo.write(files)
    (change,) = changes("-l", "target=prod", code=code)
    return change


def errors(change):
    return {e["code"]: e["message"] for e in change["findings"] if e["severity"] == "error"}


def commit_ago(repo, monkeypatch, hours, files):
    then = datetime.now(UTC).replace(microsecond=0) - timedelta(hours=hours)
    with monkeypatch.context() as patch:
        patch.setenv("GIT_COMMITTER_DATE", then.isoformat())
        repo.commit(files)
    return then


@pytest.mark.parametrize(
    ("text", "share"),
    [
        (V2("40%"), "40%"),
        (V2("20%", approved="end web:2"), "100%"),
        (V2(strategy=canary("- setWeight: 20\n")), "100%"),
        (V2("1", strategy=canary("- setWeight: 90\n- setWeight: 10\n")), "90%"),
    ],
)
def test_a_new_version_may_not_pass_the_first_weight(repo, text, share):
    start(repo, "{match: env=prod, firstWeight: 20%}")
    assert errors(planned(repo, {PROD: text}, code=1)) == {
        "first-weight": f"firstWeight is 20%, and the new version goes to {share}. "
        "This is the rule for env=prod."
    }


def test_the_first_weight_is_for_its_own_targets_and_for_the_first_commit_alone(repo):
    start(repo, "{match: env=prod, firstWeight: 20%}")
    change = planned(repo, {PROD: V2("20%"), STAGING: V2("80%")}, code=0)
    assert change["rulesMet"] == ["firstWeight 20% is kept."]
    assert len(changes()) == 2
    repo.commit({})
    assert planned(repo, {PROD: V2("20%", approved="80% web:2")}, code=0)["kind"] == "promotion"


BLUE_GREEN = {"strategy": WAITING_BLUE_GREEN}


@pytest.mark.parametrize(
    ("before", "after", "share"),
    [
        (V2("20%"), V2("40%"), "40%"),
        (V1("20%"), V1("end"), "100%"),
        (V2("20%"), V2("80%", approved="20% web:2"), "80%"),
        (V2("20%"), V3("80%", approved="20% web:3"), "80%"),
        (V2("end", forImages="web:2"), V2("end"), "100%"),
        (V1("20%"), V1(strategy=canary("- setWeight: 20\n")), "100%"),
        (V1("0"), V1("0", strategy=canary("- setWeight: 50\n")), "50%"),
        (V2("preview", **BLUE_GREEN), V2("promote", **BLUE_GREEN), "100%"),
        (V2("20%"), V2("end", forImages="web:2"), None),
        (V1("end"), V1("80%"), None),
        (V2("80%"), V2("80%", approved="end web:2"), None),
    ],
)
def test_the_standing_pin_may_not_be_raised_above_the_first_weight(repo, before, after, share):
    repo.commit(policy("{firstWeight: 20%}") | {PROD: V1("20%", replicas=4), STAGING: V1("20%")})
    repo.commit({PROD: before})
    refused = errors(planned(repo, {PROD: after}, code=int(bool(share))))
    assert not share or f"the next version would go to {share}." in refused["first-weight"]


def test_a_step_back_that_raises_the_standing_pin_passes_and_says_so(repo):
    start(repo, "{firstWeight: 20%}")
    repo.commit({PROD: V2("20%", approved="80% web:2")})
    (finding,) = planned(repo, {PROD: V2("40%")}, code=0)["findings"]
    assert finding["code"] == "waived"
    assert "the next version would go to 40%." in finding["message"]
    assert planned(repo, {PROD: V2("20%", approved="40% web:2")}, code=0)["findings"] == []


def test_a_version_that_was_down_keeps_the_first_weight_and_has_nothing_to_soak(repo):
    start(repo, "{firstWeight: 20%, soak: 2h}")
    repo.commit({PROD: V2("end", forImages="web:1")})
    assert list(errors(planned(repo, {PROD: V2("end", forImages="web:2")}, code=1))) == [
        "first-weight"
    ]
    assert planned(repo, {PROD: V2("20%", forImages="web:2")}, code=0)["kind"] == "promotion"


RAISES = {
    "pin": V2("40%"),
    "approval": V2("20%", approved="40% web:2"),
    "no pin": V2(),
    "suspend": V2("20%", suspend="true"),
    "steps": V2("0", strategy=canary("- setWeight: 90\n- pause: {}\n")),
    "pin and token": V2("40%", retry="again"),
}


@pytest.mark.parametrize("text", RAISES.values(), ids=RAISES)
def test_every_kind_of_raise_waits_for_the_soak(repo, monkeypatch, text):
    start(repo, "{match: env=prod, soak: 2h}")
    then = commit_ago(repo, monkeypatch, 1, {PROD: V2("20%")})
    message = errors(planned(repo, {PROD: text}, code=1))["soak"]
    assert f"passes at {then + timedelta(hours=2):%Y-%m-%dT%H:%M:%SZ}" in message
    assert "by Git's commit time" in message


def test_the_soak_outlasts_other_commits_and_starts_again_at_each_pin(repo, monkeypatch):
    start(repo, "{soak: 2h}")
    commit_ago(repo, monkeypatch, 3, {PROD: V2("20%")})
    repo.commit({PROD: V2("20%", replicas=10)})
    (met,) = planned(repo, {PROD: V2("40%")}, code=0)["rulesMet"]
    assert met.startswith("soak 2h is over")
    repo.commit({})
    assert list(errors(planned(repo, {PROD: V2("80%")}, code=1))) == ["soak"]


def test_the_soak_runs_from_the_merge_and_not_from_the_commit_on_its_branch(repo, monkeypatch):
    start(repo, "{soak: 2h}")
    repo.git("switch", "-qc", "release")
    commit_ago(repo, monkeypatch, 5, {PROD: V2("20%")})
    repo.git("switch", "-q", "main")
    repo.git("merge", "-q", "--no-ff", "--no-edit", "release")
    assert list(errors(planned(repo, {PROD: V2("40%")}, code=1))) == ["soak"]


def test_a_later_wave_waits_until_the_same_images_have_at_some_time_finished(repo):
    start(repo, "{match: env=prod, after: env=staging}")
    assert "staging has web:1" in errors(planned(repo, {PROD: V2("20%")}, code=1))["after"]
    repo.commit({PROD: V1("20%"), STAGING: V2("20%")})
    assert "is pinned at 20%" in errors(planned(repo, {PROD: V2("20%")}, code=1))["after"]
    repo.commit({PROD: V1("20%"), STAGING: V2("20%", approved="end web:2")}, {STAGING: V3("20%")})
    (met,) = planned(repo, {PROD: V2("20%")}, code=0)["rulesMet"]
    assert "by Git, which cannot see an abort" in met


def test_one_pull_request_cannot_finish_a_wave_and_start_the_next(repo):
    start(repo, "{match: env=prod, after: env=staging}")
    assert list(errors(planned(repo, {STAGING: V2("end"), PROD: V2("20%")}, code=1))) == ["after"]


RULE = "{match: env=prod, firstWeight: 20%}"
LIFTS = {
    "rule": {"steppin.yaml": TARGETS},
    "weight": policy(RULE.replace("20%", "100%")),
    "label": {"steppin.yaml": policy(RULE)["steppin.yaml"].replace("env: prod", "env: lab")},
    "exclude": {"steppin.yaml": policy(RULE)["steppin.yaml"] + "exclude: [prod]\n"},
    "name": {"steppin.yaml": TARGETS.replace("name: prod", "name: live")},
    "file": {"steppin.yaml": None},
}


@pytest.mark.parametrize("lift", LIFTS.values(), ids=LIFTS)
def test_a_pull_request_cannot_lift_its_own_rules(repo, lift):
    start(repo, RULE)
    repo.write(lift | {PROD: V2("80%")})
    assert [list(errors(each)) for each in changes(code=1)] == [["first-weight"]]


def test_an_overlay_that_leaves_steppin_yaml_keeps_its_rules_for_that_pull_request(repo):
    listed = policy(RULE)["steppin.yaml"].replace("path: ", "path: overlays/")
    repo.commit(
        {"steppin.yaml": listed} | base() | overlay("prod", "20%") | overlay("staging", "20%")
    )
    repo.write({"steppin.yaml": None} | overlay("prod", "80%", "2"))
    assert [list(errors(each)) for each in changes(code=1)] == [["first-weight"]]


def test_a_rule_holds_for_the_pull_request_that_adds_it(repo):
    start(repo)
    assert list(errors(planned(repo, policy(RULE) | {PROD: V2("80%")}, code=1))) == ["first-weight"]


def test_edited_steps_that_pass_a_higher_weight_are_no_step_back(repo):
    start(repo, "{soak: 2h}")
    repo.commit({PROD: V2("80%")})
    steps = canary("- setWeight: 100\n- pause: {duration: 8h}\n- setWeight: 20\n")
    assert list(errors(planned(repo, {PROD: V2("20%", strategy=steps)}, code=1))) == ["soak"]
    assert "100%, at an earlier step" in steppin("plan", code=1).stdout
    assert "estart straight to 100%" in steppin("plan", "-o", "markdown", code=1).stdout


def test_a_change_of_settings_does_not_get_a_raise_past_the_soak(repo):
    start(repo, "{soak: 2h}")
    repo.commit({PROD: V2("20%")})
    edited = V2("end").replace("image: web:2", "image: web:2\n          args: [x]")
    assert list(errors(planned(repo, {PROD: edited}, code=1))) == ["soak"]


def test_an_edit_of_the_steps_starts_the_soak_again(repo, monkeypatch):
    start(repo, "{soak: 2h}")
    commit_ago(repo, monkeypatch, 3, {PROD: V2("0")})
    steps = canary("- setWeight: 30\n- pause: {}\n- setWeight: 60\n")
    repo.commit({PROD: V2("0", strategy=steps)})
    assert list(errors(planned(repo, {PROD: V2("60%", strategy=steps)}, code=1))) == ["soak"]


def test_a_lower_max_traffic_weight_is_a_raise(repo):
    routed = "trafficRouting: {nginx: {stableIngress: web}, maxTrafficWeight: %d}\n"
    start(repo, "{soak: 2h}")
    before, after = (V2("0", strategy=canary(settings=routed % most)) for most in (1000, 100))
    repo.commit({PROD: before})
    change = planned(repo, {PROD: after}, code=1)
    assert (change["kind"], "soak" in errors(change)) == ("promotion", True)


def test_to_drop_a_sidecar_is_no_rollback(repo):
    repo.commit(policy("{firstWeight: 20%}") | {STAGING: V1("20%")})
    sidecar = "- {name: proxy, image: proxy:4}\n        - name: web\n"
    repo.commit({PROD: V1("40%").replace("- name: web\n", sidecar)})
    assert list(errors(planned(repo, {PROD: V1("40%")}, code=1))) == ["first-weight"]


@pytest.mark.parametrize("folder", ["production", "prod-eu"])
def test_a_raise_does_not_pass_in_a_folder_of_a_new_name(repo, folder):
    rules = {"steppin.yaml": "policy: [{soak: 2h}]\n"}
    repo.commit(rules | base() | overlay("prod", "20%"), overlay("prod", "20%", "2"))
    repo.git("mv", "overlays/prod", f"overlays/{folder}")
    repo.write(repo.edit(f"overlays/{folder}/pin.yaml", "20%", "80%"))
    assert [code for each in changes(code=1) for code in errors(each)] == ["soak"]


def test_a_first_deploy_may_not_leave_a_standing_pin_above_the_first_weight(repo):
    repo.commit(policy("{firstWeight: 20%}") | {STAGING: V1("20%")})
    assert list(errors(planned(repo, {PROD: V1("40%")}, code=1))) == ["first-weight"]


def test_one_that_was_deleted_may_come_back_with_the_pin_that_it_had(repo):
    repo.commit(policy("{firstWeight: 20%}") | {STAGING: V1("20%"), PROD: V1("40%")}, {PROD: None})
    assert not errors(planned(repo, {PROD: V1("40%")}, code=0))
    assert list(errors(planned(repo, {PROD: V1("80%")}, code=1))) == ["first-weight"]


def test_a_release_does_not_pass_for_a_first_deploy(repo):
    start(repo, RULE)
    in_its_namespace = V2("end").replace("  name: web\n", "  name: web\n  namespace: shop\n", 1)
    assert list(errors(planned(repo, {PROD: in_its_namespace}, code=1))) == ["first-weight"]
    repo.commit({PROD: V1("20%") + "  broken: [\n"})
    assert list(errors(planned(repo, {PROD: V2("end")}, code=1))) == ["first-weight"]
    assert planned(repo, {PROD: V1("20%")}, code=0)["kind"] == "no move"


def test_a_policy_in_a_folder_is_not_passed_over_from_outside_it(repo, monkeypatch):
    files = policy(RULE) | {PROD: V1("20%"), STAGING: V1("20%")}
    repo.commit({f"deploy/{name}": text for name, text in files.items()})
    repo.write({f"deploy/{PROD}": V2("end")})
    assert [errors(each) for each in changes(code=1)] == [
        {"invalid-policy": "The policy of deploy/steppin.yaml was not read."}
    ]
    repo.write({"deploy/steppin.yaml": None, "steppin.yaml": "requirePin: true\n"})
    monkeypatch.chdir("deploy")
    assert [list(errors(each)) for each in changes(code=1)] == [["invalid-policy"]]


def test_an_overlay_that_is_renamed_has_not_thereby_finished(repo):
    listed = policy("{match: env=prod, after: env=staging}")["steppin.yaml"]
    listed = listed.replace("path: ", "path: overlays/")
    files = base() | overlay("prod", "20%") | overlay("staging", "20%")
    repo.commit({"steppin.yaml": listed} | files, overlay("staging", "20%", "2"))
    repo.git("mv", "overlays/staging", "overlays/staging-eu")
    repo.commit({"steppin.yaml": listed.replace("overlays/staging", "overlays/staging-eu")})
    assert list(errors(planned(repo, overlay("prod", "20%", "2"), code=1))) == ["after"]


def test_after_tells_apart_two_apps_whose_rollouts_have_one_name(repo):
    blog = "  - {name: blog, path: blog, labels: {env: staging}}\npolicy:"
    listed = policy("{match: env=prod, after: env=staging}")["steppin.yaml"].replace(
        "policy:", blog
    )
    others = {"steppin.yaml": listed, "blog/web.yaml": V1("20%", image="blog:1")}
    repo.commit(others | {PROD: V1("20%"), STAGING: V1("20%")}, {STAGING: V2("end")})
    assert len(planned(repo, {PROD: V2("20%")}, code=0)["rulesMet"]) == 1


STRICT = "{match: env=prod, firstWeight: 1%, soak: 24h, after: env=staging}"
BROKEN = ["{match: env=prod, soak: soon}", "{match: [", "{sook: 2h}", "{match: 'env in'}", "7"]


@pytest.mark.parametrize("rule", [STRICT, *BROKEN])
def test_nothing_stops_a_step_back_or_a_rollback(repo, rule):
    start(repo, rule)
    repo.commit({PROD: V2("80%")})
    assert planned(repo, {PROD: V2("20%")}, code=0)["kind"] == "step back"
    assert planned(repo, {PROD: V1("80%")}, code=0)["kind"] == "roll back"
    repo.commit({PROD: V2("end")})
    steppin("rollback", "prod")
    assert [each["kind"] for each in changes()] == ["roll back"]
    steppin("check")


@pytest.mark.parametrize("rule", BROKEN)
def test_a_policy_that_cannot_be_read_stops_a_raise_and_the_commit_that_brings_it(repo, rule):
    start(repo)
    repo.commit({PROD: V2("20%")})
    repo.write(policy(rule))
    (finding,) = json.loads(steppin("plan", "-o", "json", code=1).stdout)["findings"]
    assert (finding["code"], finding["file"]) == ("invalid-policy", "steppin.yaml")
    repo.commit({})
    assert list(errors(planned(repo, {PROD: V2("40%")}, code=1))) == ["invalid-policy"]
    repo.write(policy(RULE) | {PROD: V2("20%")})
    steppin("plan")


def test_a_hotfix_passes_with_a_warning_for_each_rule(repo):
    start(repo, STRICT)
    change = planned(repo, {PROD: V2("now", forImages="web:2")}, code=0)
    assert sorted(codes(change)) == ["hotfix", "waived", "waived"]


def test_a_rule_that_matches_nothing_is_named(repo):
    start(repo, "{match: env=production, soak: 1h}", "{match: env=prod, after: env=stage}")
    assert findings() == [("idle-rule", "steppin.yaml", 5), ("idle-rule", "steppin.yaml", 6)]
    repo.write({PROD: V2("20%")})
    said = steppin("plan", code=1).stdout
    assert "`match: env=production` matches no target" in said
    assert "after env=stage can never pass" in said


def test_a_cycle_of_after_is_named(repo):
    start(repo)
    repo.write(policy("{match: env=prod, after: env=staging}", "{match: env=staging, after: env}"))
    for command, code in (("check", 0), ("plan", 1)):
        assert "`after` makes a cycle" in steppin(command, code=code).stdout
    repo.commit(
        policy("{match: env=prod, after: env=staging}", "{match: env!=prod, after: env=prod}")
    )
    message = errors(planned(repo, {PROD: V2("20%")}, code=1))["invalid-policy"]
    assert "prod after staging after prod" in message


@pytest.mark.parametrize("was_ever_readable", [True, False])
def test_an_unreadable_base_lets_no_raise_pass(repo, was_ever_readable):
    rules = policy("{match: env=prod, soak: 1h}") | {STAGING: V1("20%")}
    repo.commit(*[rules | {PROD: V1("20%")}] * was_ever_readable, rules | {PROD: V2("20%") + "]"})
    for raised in (V2("80%"), V2("20%", approved="80% web:2")):
        assert "the base cannot be read" in errors(planned(repo, {PROD: raised}, code=1))["soak"]
    assert not errors(planned(repo, {PROD: V2("20%")}, code=0))


def test_an_unreadable_base_does_not_make_a_first_deploy_of_a_release(repo):
    rules = policy("{match: env=prod, firstWeight: 20%}") | {STAGING: V1("20%")}
    repo.commit(rules | {PROD: V1("20%") + "]"})
    assert "first-weight" in errors(planned(repo, {PROD: V2("80%")}, code=1))


def with_flag(text):
    return text.replace("  image:", "  args: [--new]\n          image:")


def test_settings_are_not_raised_until_the_same_commits_have_finished_in_the_earlier_wave(repo):
    start(repo, "{match: env=prod, after: env=staging}")
    new, raised = with_flag(V1("20%")), with_flag(V1("20%", approved="80% web:1"))
    repo.write({STAGING: new})
    assert "same commit" in errors(planned(repo, {PROD: raised}, code=1))["after"]
    assert planned(repo, {PROD: new}, code=0)["kind"] == "new release"
    repo.commit({})
    assert "same commit" in errors(planned(repo, {PROD: raised}, code=1))["after"]

    repo.commit({PROD: new, STAGING: V1("20%")})
    assert "same commit" in errors(planned(repo, {PROD: raised}, code=1))["after"]
    repo.commit({PROD: new, STAGING: with_flag(V1("20%", approved="end web:1"))})
    assert planned(repo, {PROD: raised}, code=0)["kind"] == "promotion"


def test_settings_that_only_this_wave_has_wait_for_no_other(repo):
    start(repo, "{match: env=prod, after: env=staging}")
    repo.commit({PROD: with_flag(V1("20%"))})
    assert planned(repo, {PROD: with_flag(V1("20%", approved="80% web:1"))}, code=0)["rulesMet"]


def test_an_end_that_review_may_have_lowered_is_no_finish_in_the_earlier_wave(repo):
    start(repo, "{match: env=prod, after: env=staging}")
    repo.commit({STAGING: V2("end")}, {STAGING: V2("20%")})
    assert "after" in errors(planned(repo, {PROD: V2("20%")}, code=1))


def test_what_the_earlier_wave_finished_and_then_rolled_back_has_not_finished(repo):
    start(repo, "{match: env=prod, after: env=staging}")
    repo.commit({STAGING: V2("end")}, {STAGING: V1("20%")})
    assert "after" in errors(planned(repo, {PROD: V2("20%")}, code=1))


@pytest.mark.parametrize(("then", "code"), [(V3("20%"), 0), (V1("20%"), 1)], ids=["on", "back"])
def test_settings_stay_finished_in_the_earlier_wave_unless_it_rolls_them_back(repo, then, code):
    start(repo, "{match: env=prod, after: env=staging}")
    repo.commit({STAGING: with_flag(V1("end")), PROD: with_flag(V1("20%"))}, {STAGING: then})
    planned(repo, {PROD: with_flag(V1("20%", approved="80% web:1"))}, code=code)


def test_settings_that_came_with_the_repair_of_a_file_can_be_judged(repo):
    start(repo, "{match: env=prod, after: env=staging}")
    repo.commit({STAGING: V1("15%")}, {STAGING: with_flag(V1("end")), PROD: with_flag(V1("20%"))})
    assert planned(repo, {PROD: with_flag(V1("20%", approved="80% web:1"))}, code=0)["rulesMet"]


def against(repo, tmp_path, files, *items, code):
    """Plans prod with a state file."""
    (file := tmp_path.with_suffix(".json")).write_text(json.dumps(state(*items)))
    repo.write(files)
    (change,) = changes("-l", "target=prod", "--state", file, code=code)
    return change


@pytest.mark.parametrize(("hours", "code"), [(5, 1), (0, 0)], ids=["before", "since"])
def test_only_a_release_since_the_commit_finishes_its_settings(
    repo, tmp_path, monkeypatch, hours, code
):
    def staged(text):
        return text.replace("  name: web\n", "  name: web\n  namespace: staging\n", 1)

    start(repo, "{match: env=prod, after: env=staging}")
    repo.commit({STAGING: staged(with_flag(V1("end"))), PROD: with_flag(V1("end"))})
    commit_ago(repo, monkeypatch, 1, {STAGING: staged(V1("20%")), PROD: V1("20%")})
    done = {"podTemplateHash": "old", "outcome": "Completed", "endedAt": ago(hours=hours)}
    theirs = item(staged(with_flag(V1("20%"))), inFlight=False, releases=[done])
    theirs["versions"] += [item(V1())["versions"][0] | {"podTemplateHash": "old"}]
    ours = item(V1("20%"), stable="s")
    ours["versions"] += [item(with_flag(V1()))["versions"][0] | {"podTemplateHash": "s"}]
    raised = {PROD: V1("20%", approved="80% web:1")}
    assert (
        list(errors(against(repo, tmp_path, raised, ours, theirs, code=code))) == ["after"] * code
    )


def test_a_rule_refuses_a_target_that_has_moved_only_once(repo):
    repo.commit({"steppin.yaml": "policy: [{firstWeight: 20%}]\n"} | base() | overlay("a", "20%"))
    repo.git("rm", "-r", "overlays/a")
    repo.write(overlay("b", "80%", "2"))
    found = [e["code"] for each in changes(code=1) for e in each["findings"]]
    assert found.count("first-weight") == 1
