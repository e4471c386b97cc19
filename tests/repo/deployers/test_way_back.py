"""`rollback`, where a deployer has the image or shares the files."""

import pytest

from tests.support.commands import images, steppin
from tests.support.deployers import application, application_set, chart, text
from tests.support.yaml_text import V1, V2


def tagged(name, tag):
    helm = {"parameters": [{"name": "tag", "value": tag}]}
    return application(name, path="chart", namespace="shop", helm=helm)


def generated(tag):
    generator = {"list": {"elements": [{"env": "prod", "tag": tag}]}}
    return application_set("web", generator, tagged("{{env}}", "{{tag}}"))


@pytest.mark.parametrize(
    ("since", "name"),
    [
        ({"app.yaml": None, "argo/app.yaml": text(tagged("prod", "v2"))}, "prod"),
        ({"app.yaml": text(tagged("live", "v2"))}, "live"),
        ({"app.yaml": None, "set.yaml": text(generated("v2"))}, "prod"),
    ],
)
def test_a_deployer_that_was_moved_renamed_or_generated_since_keeps_its_form(repo, since, name):
    repo.commit(chart(), *({"app.yaml": text(tagged("prod", tag))} for tag in ("v1", "v2")), since)
    steppin("rollback", name)
    assert images() == {name: "web:v1"}
    assert repo.git("diff", "--numstat").split() == ["1", "1", list(since)[-1]]


def test_a_new_target_has_no_past_of_anothers(repo):
    dev, prod = ({f"{each}.yaml": text(application(each, path="web"))} for each in ("dev", "prod"))
    repo.commit(dev | {"web/web.yaml": V1("end")}, {"web/web.yaml": V2("end")}, prod)
    assert "no earlier template" in steppin("rollback", "prod", code=1).output


def test_an_overlay_that_includes_a_plain_file_shares_it(repo):
    apps = text(application("dev", path="web"), application("prod", path="prod"))
    files = {"apps.yaml": apps, "prod/kustomization.yaml": "resources: [../web/web.yaml]\n"}
    repo.commit(files | {"web/web.yaml": V1("20%")}, {"web/web.yaml": V2("20%")})
    assert "`steppin rollback dev prod`" in steppin("rollback", "dev", code=1).output
    steppin("rollback", "dev", "prod")
    assert images() == {"dev": "web:1", "prod": "web:1"}


def test_a_user_that_is_not_read_keeps_a_pin_out_of_its_file_and_stops_no_rollback(repo):
    shared = {"path": "chart", "helm": {"valueFiles": ["/all.yaml"]}}
    apps = text(application("dev", **shared), application("prod", plugin={}, **shared))
    repo.commit(chart() | {"apps.yaml": apps, "all.yaml": "tag: v1\n"}, {"all.yaml": "tag: v2\n"})
    assert "Application prod is not read" in steppin("rollback", "dev", "--commit").stdout
    steppin("set", "dev", "40%")
    assert repo.read("all.yaml") == "tag: v1\n"
