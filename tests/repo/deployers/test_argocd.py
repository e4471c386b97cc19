"""Applications and ApplicationSets."""

import functools
import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.support.commands import changes, findings, images, listed, moves, pins, steppin
from tests.support.deployers import (
    DEPLOYED,
    URL,
    application,
    application_set,
    chart,
    commit_shapes,
    text,
)
from tests.support.files import run
from tests.support.yaml_text import base, companion, overlay, rollout


def elements(*names):
    return {"list": {"elements": [{"env": each} for each in names]}}


def test_each_shape_gives_what_argo_cd_deploys(repo):
    commit_shapes(repo)
    found = listed()
    deployed = [each for each in found["items"] if each["cluster"]]
    assert {f"{e['namespace']}/{e['name']}": e["images"][0] for e in deployed} == DEPLOYED
    assert [each["target"] for each in found["items"] if each not in deployed] == [
        "plain/old/job.yaml"
    ]
    assert found["unreadable"] == []


@pytest.mark.parametrize(
    "spelling",
    [
        "git@git.example.test:shop/deploy.git",
        "ssh://git@git.example.test:2222/shop/deploy",
        "https://user:token@GIT.example.test/Shop/deploy/",
    ],
)
def test_a_repo_url_is_this_repository_in_any_spelling(repo, spelling):
    repo.write(
        {
            "web/web.yaml": rollout(),
            "app.yaml": text(application("prod", path="web", repoURL=spelling)),
        }
    )
    assert images() == {"prod": "web:1"}


def test_another_repository_is_named_until_it_is_listed_as_this_one(repo):
    app = application("prod", path="web", repoURL="https://mirror.test/deploy")
    repo.write({"web/web.yaml": rollout(), "app.yaml": text(app)})
    assert "`repositories`" in listed()["unreadable"][0]["message"]
    repo.write({"steppin.yaml": "repositories: [https://mirror.test/deploy]\n"})
    assert images() == {"prod": "web:1"}


def test_a_parameter_is_a_release_and_is_rolled_back(repo):
    def app(tag):
        helm = {"parameters": [{"name": "tag", "value": tag}]}
        return {"app.yaml": text(application("prod", path="chart", helm=helm))}

    repo.commit(chart() | app("v7"))
    repo.write(app("v8"))
    assert moves() == [("prod", "new release", "20%")]
    repo.commit({})
    steppin("promote", "prod", "--commit")
    assert moves("--base", "HEAD~1") == [("prod", "promotion", "40%")]
    steppin("rollback", "prod", "--commit")
    assert moves("--base", "HEAD~1") == [("prod", "roll back", "100%")]
    assert images() == {"prod": "web:v7"}


def test_a_new_revision_is_a_release_and_an_edit_to_its_files_is_not(repo):
    def app(revision):
        return {"app.yaml": text(application("prod", path="web", targetRevision=revision))}

    for number in (1, 2):
        repo.commit({"web/web.yaml": rollout("20%", f"web:{number}")})
        repo.git("tag", f"v{number}")
    repo.commit(app("v1"))
    repo.write(app("v2"))
    assert moves() == [("prod", "new release", "20%")]
    repo.commit({})
    assert "not edited from here" in steppin("set", "prod", "40%", code=1).output

    repo.write({"web/web.yaml": rollout("20%", "web:3")})
    said = steppin("plan").stdout
    assert "from the revision v2" in said
    assert "No Rollout changes" not in said


def test_the_branch_that_is_merged_into_is_the_commit_being_read(repo):
    apps = (application(each, path="web", targetRevision=each) for each in ("main", "develop"))
    repo.commit({"web/web.yaml": rollout("20%"), "apps.yaml": text(*apps)})
    repo.git("branch", "develop")
    repo.git("switch", "-q", "-c", "feature")
    repo.commit({"web/web.yaml": rollout("20%", "web:2")})
    for branch in ("main", "develop"):
        assert moves("--base", branch) == [(branch, "new release", "20%")]


def test_a_remote_chart_is_pulled_once(repo, tmp_path):
    repo.write(chart("../remote"))
    run("helm", "package", "../remote", "--destination", "../served")
    run("helm", "repo", "index", "../served")
    handler = functools.partial(SimpleHTTPRequestHandler, directory=tmp_path / "served")
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        source = {
            "repoURL": f"http://127.0.0.1:{server.server_port}",
            "chart": "web",
            "targetRevision": "1.0.0",
            "helm": {"valueFiles": ["$own/prod.yaml"]},
        }
        repo.commit(
            {
                "app.yaml": text(application("prod", source, {"ref": "own"})),
                "prod.yaml": "tag: v1\n",
            }
        )
        try:
            assert images() == {"prod": "web:v1"}
        finally:
            server.shutdown()

    steppin("set", "prod", "40%")
    assert repo.read("prod.yaml") == 'tag: v1\nsteppin:\n  pauseAtStep: "40%"\n'
    repo.commit({}, repo.edit("app.yaml", "1.0.0", "1.0.1"))
    assert [code for code, *_ in findings(".")] == ["render-failed"]
    assert changes("--base", "HEAD~1", code=1) == []


def test_a_cluster_generator_needs_the_clusters_and_gives_their_labels(repo):
    generator = {"clusters": {"selector": {"matchLabels": {"env": "prod"}}}}
    template = application("web-{{name}}", path="web", cluster="{{name}}")
    repo.commit(
        {
            "web/web.yaml": rollout("20%"),
            "set.yaml": text(application_set("web", generator, template)),
        }
    )
    assert findings(".") == [("not-read", "set.yaml", 5)]
    clusters = "clusters:\n  eu: {labels: {env: prod}}\n  us: {labels: {env: prod}}\n  lab:\n"
    repo.write({"steppin.yaml": clusters})
    assert changes() == []
    assert list(images("-l", "env=prod,cluster!=us")) == ["web-eu"]


def test_a_new_element_is_a_first_deploy_and_touches_no_other(repo):
    def generated(*names):
        return {
            "set.yaml": text(
                application_set(
                    "web",
                    elements(*names),
                    application("{{env}}", path="web", namespace="shop", cluster="{{env}}"),
                )
            )
        }

    repo.commit({"web/web.yaml": rollout("20%")} | generated("dev", "eu"))
    repo.write(generated("dev", "us"))
    assert moves() == [("eu", "removed", None), ("us", "first deploy", "100%")]


def test_a_listed_chart_of_applications_is_a_root_with_its_values(repo):
    child = text(application("web-{{ .Values.env }}", path="web"))
    repo.write(
        {
            "web/web.yaml": rollout(),
            "root/Chart.yaml": "apiVersion: v2\nname: root\nversion: 1.0.0\n",
            "root/templates/web.yaml": child,
            "prod.yaml": "env: prod\n",
            "steppin.yaml": (
                "targets:\n  - {name: root, path: root, values: [prod.yaml], cluster: eu}\n"
            ),
        }
    )
    assert images("-l", "cluster=eu") == images() == {"web-prod": "web:1"}


def test_a_listed_target_names_the_application_that_deploys_it(repo):
    app = application("shop-web", path="overlays/prod", kustomize={"images": ["web:9"]})
    targets = "targets:\n  - {name: prod, path: overlays/prod, labels: {tier: 1}}\n"
    repo.write(base() | overlay("prod", "20%") | {"app.yaml": text(app), "steppin.yaml": targets})
    assert images("-l", "tier=1") == images() == {"prod": "web:9"}


def test_a_companion_in_another_application_goes_by_its_cluster(repo):
    for cluster in ("eu", "us"):
        apps = (
            application(f"web-{cluster}", path="base", cluster=cluster, namespace="shop"),
            application(
                f"pins-{cluster}", path=f"pins/{cluster[0]}", cluster=cluster, namespace="shop"
            ),
        )
        repo.write({f"{cluster}.yaml": text(*apps), f"pins/{cluster[0]}/web.yaml": companion()})
    repo.commit(base())
    steppin("set", "web-us", "40%")
    assert repo.git("status", "--short") == "M pins/u/web.yaml"
    assert pins() == {"web-eu": "20%", "web-us": "40%"}
    assert moves() == [("web-us", "promotion", "40%")]


MANY = {"matrix": {"generators": [elements(*map(str, range(80)))] * 2}}
TEMPLATE = application("{{.env}}", path="{{.folder}}")


@pytest.mark.parametrize(
    ("objects", "code", "words"),
    [
        ([application_set("a", MANY, TEMPLATE)], "invalid-deployer", "limit of 5000"),
        (
            [application_set("a", elements("x"), TEMPLATE, goTemplate=True)],
            "invalid-deployer",
            "no generator gives",
        ),
        (
            [
                application_set(
                    "a",
                    elements("x"),
                    TEMPLATE,
                    goTemplate=True,
                    goTemplateOptions=["missingkey=error"],
                )
            ],
            "invalid-deployer",
            '".folder"',
        ),
        ([application("a", path="chart", targetRevision="a\0")], "invalid-deployer", "no path"),
        ([application("a", path="../other")], "invalid-deployer", "leaves the repository"),
        (
            [application("a", path="chart", helm={"valueFiles": ["../../x.yaml"]})],
            "invalid-deployer",
            "leaves the repository",
        ),
        ([application_set("a", {"pullRequest": {}}, TEMPLATE)], "not-read", '"pullRequest"'),
        ([application("a", path="chart", plugin={"name": "vault"})], "not-read", 'plugin "vault"'),
        ([application("a", path="gone")], "not-read", "gone is not a folder"),
        ([application("a", path="scripts")], "not-read", "jsonnet"),
        (
            [application("a", path="chart", helm={"valueFiles": ["secrets://x.yaml"]})],
            "not-read",
            "without the values file",
        ),
        ([application("a", path="chart", targetRevision="v9")], "not-read", 'no revision "v9"'),
        ([application("a", chart="x", repoURL="s3://bucket")], "not-read", "needs a Helm plugin"),
    ],
)
def test_what_cannot_be_read_is_named_with_its_line(repo, objects, code, words):
    repo.write(chart() | {"scripts/web.jsonnet": "{}", "app.yaml": text(*objects)})
    (found,) = listed(code=int(code != "not-read"))["unreadable"]
    assert (found["code"], found["file"], found["line"]) == (code, "app.yaml", 5)
    assert words in found["message"]


def test_a_cycle_is_named_and_a_root_that_deploys_itself_is_not(repo):
    repo.write({"a/self.yaml": text(application("self", path="a")), "a/web.yaml": rollout()})
    assert images() == {"self": "web:1"}
    repo.write(
        {
            "a/b.yaml": text(application("b", path="b")),
            "b/c.yaml": text(application("c", path="c")),
            "c/b.yaml": text(application("b", path="b")),
        }
    )
    (found,) = listed()["unreadable"]
    assert (found["code"], found["file"]) == ("deployer-cycle", "c/b.yaml")
    assert "b → c → b" in found["message"]


def test_a_change_to_what_is_deployed_from_elsewhere_is_named(repo):
    app = application("prod", path="x", repoURL=f"{URL}-other", targetRevision="v1")
    repo.commit({"app.yaml": text(app), "README.md": "a"})
    repo.write({"README.md": "b"})
    assert steppin("plan").stdout == "No Rollout changes.\n"
    repo.write(repo.edit("app.yaml", '"v1"', '"v2"'))
    assert "another repository" in steppin("plan").stdout


def test_a_file_parameter_reads_only_its_own_file(repo):
    helm = {"fileParameters": [{"name": "tag=../../outside,x", "path": "values.yaml"}]}
    repo.write(chart() | {"app.yaml": text(application("a", path="chart", helm=helm))})
    assert "has = or a comma" in steppin("list", code=1).stdout


def test_applications_that_look_alike_are_two_targets(repo):
    same = text(application("web", path="base"))
    repo.commit(base(pin="20%") | {"dev/web.yaml": same, "prod/web.yaml": same})
    repo.write(
        {"dev/web.yaml": text(application("web", path="base", kustomize={"images": ["web:2"]}))}
    )
    assert moves() == moves("base/rollout.yaml") == [("web@dev/web", "new release", "20%")]


def test_values_that_nothing_gives_a_chart_of_applications_are_named(repo):
    repo.commit(
        {
            "apps/Chart.yaml": "apiVersion: v2\nname: apps\nversion: 1.0.0\n",
            "apps/templates/web.yaml": text(application("web", path="web")),
            "web/web.yaml": rollout(),
        }
    )
    repo.write({"apps/values-prod.yaml": "tag: v2\n"})
    assert "apps/values-prod.yaml:1: warning" in steppin("plan").stdout


def test_a_branch_that_is_named_like_a_rollout_is_no_revision(repo):
    app = application("prod", path="web", targetRevision="main")
    repo.commit({"web/web.yaml": rollout("20%"), "app.yaml": text(app)})
    repo.git("switch", "-q", "-c", "web")
    repo.commit({"README.md": ""})
    steppin("set", "prod", "40%")
    assert pins() == {"prod": "40%"}


def test_files_that_are_deployed_from_a_tag_are_checked_as_they_are_now_too(repo):
    app = application("prod", path="web", targetRevision="v1")
    repo.commit({"web/web.yaml": rollout("20%"), "app.yaml": text(app)})
    repo.git("tag", "v1")
    repo.write({"web/web.yaml": rollout("9")})
    assert findings(".") == [("invalid-pin", "web/web.yaml", 6)]
