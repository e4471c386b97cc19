"""The finer rules of Argo CD 3.5. Each case follows its repo server, generators or sync."""

import pytest

from steppin.repo.sources.variables import in_build_environment
from tests.support.commands import changes, codes, findings, images, listed, moves, pins, steppin
from tests.support.deployers import CLUSTERS, application, application_set, chart, text
from tests.support.yaml_text import rollout

NAMED = {"parameters": [{"name": "tag", "value": "$ARGOCD_APP_NAME"}]}


def in_namespace(namespace, deployer):
    return deployer | {"metadata": deployer["metadata"] | {"namespace": namespace}}


def overrides(name, **values):
    parameters = [{"name": key, "value": value} for key, value in values.items()]
    return {f"chart/.argocd-source-{name}.yaml": text({"helm": {"parameters": parameters}})}


@pytest.mark.parametrize("generated", [False, True])
def test_an_application_in_another_namespace_has_that_in_its_name(repo, generated):
    app = application("web", path="chart")
    app = application_set("all", {"list": {"elements": [{}]}}, app) if generated else app
    pin = {"steppin.pauseAtStep": "40%"}
    repo.commit(
        chart(name="{{ .Release.Name }}")
        | {"app.yaml": text(in_namespace("team", app))}
        | overrides("web", tag="plain")
        | overrides("team_web", tag="$ARGOCD_APP_NAME", **pin)
    )
    assert (images(), listed()["items"][0]["name"]) == ({"web": "web:team_web"}, "web")
    steppin("set", "web", "80%")
    assert repo.git("diff", "--name-only") == "chart/.argocd-source-team_web.yaml"
    assert pins() == {"web": "80%"}


@pytest.mark.parametrize(
    ("namespace", "helm", "in_doubt"),
    [("team", NAMED, True), ("team", {}, False), ("argocd", NAMED, False)],
)
def test_a_name_that_git_does_not_decide_is_said_to_be_in_doubt(repo, namespace, helm, in_doubt):
    app = in_namespace(namespace, application("web", path="chart", helm=helm))
    repo.write(chart() | {"app.yaml": text(app)})
    assert ["team_web" in each["message"] for each in listed()["unreadable"]] == [True] * in_doubt


@pytest.mark.parametrize(
    ("files", "tag"),
    [
        (["/envs/z.yaml", "/envs/*.yaml"], "a"),
        (["/envs/*.yaml", "/envs/a.yaml"], "a"),
        (["/envs/a.yaml", "/envs/z.yaml", "/envs/a.yaml"], "z"),
        (["/envs/*.yaml", "/envs/a*"], "z"),
        (["/envs/**/*.yaml"], "nested"),
        (["/envs/{a,b}*"], "a"),
        (["$unknown/envs/a.yaml"], "a"),
        (["${unknown:-x}../envs/z.yaml"], "z"),
    ],
)
def test_values_files_are_found_and_ordered_as_argo_cd_does(repo, files, tag):
    values = {"envs/a.yaml": "tag: a", "envs/z.yaml": "tag: z", "envs/n/a.yaml": "tag: nested"}
    app = application("web", path="chart", helm={"valueFiles": files})
    repo.write(chart() | values | {"app.yaml": text(app)})
    assert images() == {"web": f"web:{tag}"}


@pytest.mark.parametrize("lenient", [False, True])
def test_a_glob_that_fits_nothing_is_an_error_unless_files_may_be_missing(repo, lenient):
    helm = {"valueFiles": ["none/*.yaml"], "ignoreMissingValueFiles": lenient}
    repo.write(chart() | {"app.yaml": text(application("web", path="chart", helm=helm))})
    assert [code for code, *_ in findings(".")] == ["invalid-deployer"] * (not lenient)


@pytest.mark.parametrize(
    ("written", "result"),
    [
        ("$A ${A} $$A $B.", "a a $A ."),
        ("pa$1ss $@ ${B:-x}", "pass  "),
        ("${} ${A 5$ $/ $é", " A 5$ $/ $é"),
    ],
)
def test_variables_expand_as_in_go(written, result):
    assert in_build_environment(written, {"A": "a"}) == result


@pytest.mark.parametrize(
    ("selector", "clusters"),
    [
        ({}, ["eu", "in-cluster"]),
        ({"matchLabels": {}}, ["eu", "in-cluster"]),
        ({"matchExpressions": [{"key": "env", "operator": "DoesNotExist"}]}, ["eu"]),
    ],
)
def test_any_cluster_selector_leaves_out_the_cluster_with_no_secret(repo, selector, clusters):
    template = application("{{name}}", path="web", cluster="{{name}}")
    generated = application_set("web", {"clusters": {"selector": selector}}, template)
    repo.write({"web/web.yaml": rollout(), "set.yaml": text(generated)})
    repo.write({"steppin.yaml": f"{CLUSTERS}  eu: {{server: 'https://eu.test'}}\n"})
    assert sorted(images()) == clusters


CONTAINERS = ".spec.template.spec.containers[]"


@pytest.mark.parametrize(
    ("rule", "what"),
    [
        ({"jsonPointers": ["/spec/template/spec/containers/0/image"]}, "image"),
        ({"jsonPointers": ["/spec/template"], "group": "*", "kind": "*", "name": "web"}, "image"),
        ({"jsonPointers": ["/metadata/annotations/steppin.dev~1approved"]}, "pin"),
        ({"jqPathExpressions": [f"{CONTAINERS}?.image"]}, "image"),
        ({"jqPathExpressions": [f'{CONTAINERS} | select(.name == "web") | .image']}, "image"),
        ({"jqPathExpressions": ['.metadata.annotations["steppin.dev/pauseAtStep"]']}, "pin"),
        ({"jqPathExpressions": [f'{CONTAINERS} | select(.name == "proxy")']}, None),
        ({"jqPathExpressions": [f"{CONTAINERS}.resources"]}, None),
        ({"jsonPointers": ["/spec/replicas", "/spec/temp"]}, None),
        ({"jsonPointers": ["/spec"], "name": "api"}, None),
        ({"jsonPointers": ["/spec"], "group": ""}, None),
    ],
)
def test_an_ignored_image_or_pin_is_reported(repo, rule, what):
    app = application("web", path="web")
    app["spec"]["ignoreDifferences"] = [{"group": "argoproj.io", "kind": "Rollout"} | rule]
    repo.write({"web/web.yaml": rollout("20%"), "app.yaml": text(app)})
    said = steppin("check").stdout
    assert f"the {what} of Rollout web/web under" in said if what else "0 warnings" in said


@pytest.mark.parametrize(
    ("options", "effect"),
    [(["RespectIgnoreDifferences=true"], "no sync applies"), ([], "starts no sync")],
)
def test_a_plan_says_what_becomes_of_an_ignored_image(repo, options, effect):
    app = application("web", path="web")
    app["spec"]["ignoreDifferences"] = [{"group": "*", "kind": "*", "jsonPointers": ["/spec"]}]
    app["spec"]["syncPolicy"]["syncOptions"] = options
    repo.commit({"web/web.yaml": rollout("20%"), "app.yaml": text(app)})
    repo.write({"web/web.yaml": rollout("20%", "web:2")})
    (change,) = changes()
    assert codes(change) == ["not-applied"]
    assert effect in change["findings"][0]["message"]


@pytest.mark.parametrize(
    ("second", "together", "is_shared"),
    [
        ({"cluster": "eu"}, False, True),
        ({}, True, True),
        ({}, False, False),  # Each may be in an Argo CD of its own.
        ({"cluster": "us"}, True, False),
        ({"cluster": "eu", "namespace": "other"}, True, False),
    ],
)
def test_two_applications_that_deploy_one_rollout_are_reported(repo, second, together, is_shared):
    one = application("one", path="web", namespace="shop", cluster=second and "eu")
    two = application("two", path="web", **{"namespace": "shop"} | second)
    apps = {"a.yaml": text(one, two)} if together else {"a.yaml": text(one), "b.yaml": text(two)}
    repo.commit(apps | {"web/web.yaml": rollout("20%")})
    assert [code for code, *_ in findings()] == ["shared-rollout"] * is_shared
    repo.write({"web/web.yaml": rollout("20%", "web:2")})
    assert len(moves()) == 2
    assert ("both deploy" in steppin("plan").stdout) == is_shared
