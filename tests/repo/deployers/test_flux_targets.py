"""Flux's Kustomizations and HelmReleases."""

import pytest

from steppin.repo.sources.variables import substitute
from tests.support.commands import findings, images, listed, moves, pins, steppin
from tests.support.deployers import URL, chart, helm_release, kustomization, text, thing
from tests.support.yaml_text import base, rollout


def config_map(name, **data):
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": data}


def in_clusters(**specs):
    return {
        f"clusters/{name}/web.yaml": text(kustomization("web", "./apps", **spec))
        for name, spec in specs.items()
    }


@pytest.mark.parametrize(
    ("written", "result"),
    [
        ("${A} $A $${A}", "ab $A ${A}"),
        ("${B:=x} ${B:-${A}} ${A:=x}", "x ab ab"),
        ("${A^^} ${A:1} ${A:0:1} ${A/a/c} ${#A}", "AB b a cb 2"),
        ("kustomize.toolkit.fluxcd.io/substitute: disabled ${A}", None),
    ],
)
def test_substitution(written, result):
    assert substitute(written, {"A": "ab"}, complete=True) == (result or written, set())


def test_a_variable_that_nothing_sets_is_empty_and_is_named():
    assert substitute("a${B}", {"A": "ab"}, complete=True) == ("a", {"B"})


def test_settings_are_laid_over_a_kustomization_as_flux_lays_them(repo):
    own = "resources: [web.yaml]\nimages: [{name: web, newName: mirror/web, newTag: '2'}]\n"
    digest = f"sha256:{'0' * 64}"
    repo.write(
        {"apps/web.yaml": rollout("${PIN:=40%}"), "apps/kustomization.yaml": own}
        | in_clusters(
            tag={"images": [{"name": "web", "newTag": "3"}]},
            name={"images": [{"name": "web", "newName": "other"}]},
            digest={"images": [{"name": "web", "digest": digest}]},
            lenient={"components": ["none"], "ignoreMissingComponents": True},
        )
    )
    assert images() == {
        "web@tag": "mirror/web:3",
        "web@name": "other:2",
        "web@digest": f"mirror/web@{digest}",
        "web@lenient": "mirror/web:2",
    }


def test_defaults_are_filled_in_with_no_variable_if_flux_always_substitutes(repo):
    always = in_clusters(eu={"postBuild": {"substituteStrategy": "Always"}})
    repo.write({"apps/web.yaml": rollout("20%", "web:${TAG:=none}")} | always)
    assert images() == {"web": "web:none"}


def test_each_cluster_renders_with_its_own_settings(repo):
    patch = {
        "target": {"kind": "Rollout"},
        "patch": (
            '[{"op": "add", "path": "/metadata/annotations", "value": '
            '{"steppin.dev/pauseAtStep": "40%"}}]'
        ),
    }
    from_map = {"substituteFrom": [{"kind": "ConfigMap", "name": "settings"}]}
    repo.write(
        {"apps/deep/web.yaml": rollout("20%", "web:${TAG:=none}", replicas="${N:=2}")}
        | in_clusters(
            eu={"postBuild": from_map, "targetNamespace": "shop"},
            us={
                "images": [{"name": "web", "newName": "mirror/web"}],
                "patches": [patch],
                "postBuild": {"substitute": {"TAG": "us"}},
            },
        )
        | {
            f"clusters/{each}/settings.yaml": text(config_map("settings", TAG=each))
            for each in ("eu", "us")
        }
    )
    assert images()["web@eu"] == "web:eu"
    assert pins() == {"web@eu": "20%", "web@us": "40%"}
    assert list(images("-l", "namespace=shop")) == list(images("-l", "cluster=eu")) == ["web@eu"]
    repo.commit({})
    repo.write(repo.edit("clusters/eu/settings.yaml", '"eu"', '"v2"'))
    assert moves() == [("web@eu", "new release", "20%")]


def test_variables_that_git_does_not_have_are_named(repo):
    secret = {"substituteFrom": [{"kind": "Secret", "name": "vars"}]}
    repo.write(
        {"apps/web.yaml": rollout("20%", "web:${TAG}")} | in_clusters(eu={"postBuild": secret})
    )
    (found,) = listed()["unreadable"]
    assert 'without the variables TAG. They may be in Secret "vars"' in found["message"]


def test_a_pin_is_set_in_the_variable_that_gives_it(repo):
    variables = {"postBuild": {"substitute": {"SURGE": "20%", "PIN": "20%"}}}
    repo.commit({"apps/web.yaml": rollout("${PIN}")} | in_clusters(eu=variables, us=variables))
    steppin("set", "web@us", "40%")
    assert repo.git("diff", "-U0").splitlines()[-1].split() == ["+", '"PIN":', '"40%"']
    assert pins() == {"web@eu": "20%", "web@us": "40%"}


def test_one_cluster_of_a_shared_folder_gets_a_patch_in_its_kustomization(repo):
    spec = "  path: ./base\n  sourceRef: {kind: GitRepository, name: flux-system}\n"
    sync = (
        f"apiVersion: kustomize.toolkit.fluxcd.io/v1\nkind: Kustomization\nmetadata:\n"
        f"  name: web\nspec:\n{spec}"
    )
    repo.commit(base(pin="20%") | {f"clusters/{each}/web.yaml": sync for each in ("eu", "us")})
    for command in (("set", "-l", "cluster=eu", "40%"), ("promote", "web@eu")):
        steppin(*command)
        assert repo.git("status", "--short") == "M clusters/eu/web.yaml"
    assert (pins(), pins("approved")) == (
        {"web@eu": "40%", "web@us": "20%"},
        {"web@eu": "80%", "web@us": None},
    )


def test_a_source_at_a_tag_is_read_there(repo):
    repo.commit({"apps/web.yaml": rollout()})
    repo.git("tag", "v1")
    source = thing(
        "source.toolkit.fluxcd.io/v1",
        "GitRepository",
        "flux-system",
        {"url": URL, "ref": {"tag": "v1"}},
    )
    repo.write(
        {"apps/web.yaml": rollout(image="web:2"), "source.yaml": text(source)} | in_clusters(eu={})
    )
    assert images() == {"web": "web:1"}


@pytest.mark.parametrize(
    ("spec", "image"),
    [
        ({}, "web:default"),
        ({"valuesFrom": [{"kind": "ConfigMap", "name": "web"}]}, "web:map"),
        (
            {"valuesFrom": [{"kind": "ConfigMap", "name": "web"}], "values": {"tag": "inline"}},
            "web:inline",
        ),
        (
            {
                "valuesFrom": [
                    {"kind": "ConfigMap", "name": "web", "valuesKey": "one", "targetPath": "tag"}
                ],
                "values": {"tag": "inline"},
            },
            "web:path",
        ),
        ({"settings": {"valuesFiles": ["prod.yaml"]}}, "web:file"),
        (
            {"postRenderers": [{"kustomize": {"images": [{"name": "web", "newTag": "post"}]}}]},
            "web:post",
        ),
    ],
)
def test_a_helm_release_has_its_values_in_fluxs_order(repo, spec, image):
    values = config_map("web", one="path", **{"values.yaml": "tag: map"})
    repo.write(
        chart()
        | {"prod.yaml": "tag: file\n", "web.yaml": text(helm_release("web", **spec), values)}
    )
    assert images() == {"web": image}


def test_a_helm_release_is_edited_in_the_patch_of_its_overlay(repo):
    def release(**values):
        return text(helm_release("web", values=values, targetNamespace="shop"))

    repo.write(
        chart(name="{{ .Release.Name }}")
        | {"base/web.yaml": release(), "base/kustomization.yaml": "resources: [web.yaml]\n"}
    )
    for env in ("dev", "prod"):
        repo.write(
            {
                f"apps/{env}/kustomization.yaml": (
                    "resources: [../../base]\npatches: [{path: values.yaml}]\n"
                ),
                f"apps/{env}/values.yaml": release(tag=env),
                f"clusters/{env}/apps.yaml": text(kustomization("apps", f"./apps/{env}")),
            }
        )
    repo.commit({})
    said = steppin("set", "-l", "cluster=prod", "40%", "--bind", "--commit").stdout
    assert repo.git("show", "--name-only", "--format=%s").split("\n\n") == [
        "Promote shop-web to 40% in prod",
        "apps/prod/values.yaml",
    ], said
    assert '"forImages": "web:prod"' in repo.read("apps/prod/values.yaml")
    assert findings() == []


def test_variables_come_from_what_another_kustomization_renders(repo):
    generator = (
        "configMapGenerator:\n"
        "  - {name: vars, envs: [vars.env], options: {disableNameSuffixHash: true}}\n"
    )
    from_map = {"postBuild": {"substituteFrom": [{"kind": "ConfigMap", "name": "vars"}]}}
    repo.commit(
        in_clusters(eu=from_map)
        | {
            "apps/web.yaml": rollout("20%", "web:${TAG}"),
            "clusters/eu/settings.yaml": text(kustomization("settings", "./settings")),
            "settings/kustomization.yaml": generator,
            "settings/vars.env": "TAG=v1\n",
        }
    )
    repo.write({"settings/vars.env": "TAG=v2\n"})
    assert moves() == [("web", "new release", "20%")]


def test_a_change_to_encrypted_values_is_named(repo):
    secret = config_map("web", **{"values.yaml": "ENC[a]"}) | {"kind": "Secret", "sops": {}}
    release = helm_release("web", valuesFrom=[{"kind": "Secret", "name": "web"}])
    repo.commit(chart() | {"web.yaml": text(release), "secret.yaml": text(secret)})
    repo.write(repo.edit("secret.yaml", "ENC[a]", "ENC[b]"))
    assert 'without the values in Secret "web"' in steppin("plan").stdout
