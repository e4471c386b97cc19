"""Opt-in: what steppin says a Kustomization deploys is what a real Flux deploys from it."""

import asyncio
import json

from steppin.cluster.resources import ROLLOUTS
from steppin.core.argo.template import identity
from steppin.repo.config.settings import find_config
from steppin.repo.git.repository import Repository
from steppin.repo.git.snapshot import Checkout
from steppin.repo.targets.discovery import Finder
from steppin.repo.targets.survey import survey
from steppin.sandbox.waiting import eventually
from tests.integrations.support import flux
from tests.support.deployers import kustomization, text
from tests.support.files import outside
from tests.support.yaml_text import patch, rollout

HOME = "flux-system"
PIN = "steppin.dev/pauseAtStep"
WEB = rollout("20%")
COMPONENT = (
    "kind: Component\napiVersion: kustomize.config.k8s.io/v1alpha1\n"
    f"commonAnnotations: {{{PIN}: 40%}}\n"
)


def overlay(settings="", web=WEB):
    return {"web.yaml": web, "kustomization.yaml": f"resources: [web.yaml]\n{settings}\n"}


def replicas(count):
    operations = [{"op": "replace", "path": "/spec/replicas", "value": count}]
    return {"target": {"kind": "Rollout"}, "patch": json.dumps(operations)}


def image(value):
    return {"web.yaml": rollout("20%", value)}


def variables(*sources, **values):
    names = [{"kind": kind, "name": "vars"} for kind in sources]
    return {"postBuild": {"substitute": values, "substituteFrom": names}}


# Each is the files in a Kustomization's path, and its settings.
SHAPES = {
    "plain": ({"web.yaml": WEB, "deep/api.yml": rollout("40%", name="api")}, {}),
    "plain-json": ({"web.yaml": WEB, "notes.txt": "", "a.json": "{}"}, {}),
    "nested": (
        {"a/web.yaml": WEB, "a/unlisted.yaml": rollout(name="api")}
        | {f"a/{k}": v for k, v in overlay().items()},
        {},
    ),
    "namespace": (overlay("namespace: other"), {}),
    "affixes": (overlay(), {"namePrefix": "my-", "nameSuffix": "-eu"}),
    "affixes-twice": (
        overlay("namePrefix: a-\nnameSuffix: -a"),
        {"namePrefix": "b-", "nameSuffix": "-b"},
    ),
    "images": (overlay(), {"images": [{"name": "web", "newName": "mirror/web", "newTag": "2"}]}),
    "images-twice": (
        overlay("images: [{name: web, newName: mirror/web, newTag: '2'}]"),
        {"images": [{"name": "web", "newTag": "3"}]},
    ),
    "digest": (overlay(), {"images": [{"name": "web", "digest": f"sha256:{'0' * 64}"}]}),
    "patches": (overlay(), {"patches": [replicas(3), {"patch": patch("40%")}]}),
    "patches-twice": (overlay(f"patches: [{json.dumps(replicas(2))}]"), {"patches": [replicas(3)]}),
    "patch-and-annotations": (
        overlay(f"commonAnnotations: {{{PIN}: 80%}}"),
        {"patches": [{"patch": patch("40%")}]},
    ),
    "component": (overlay() | {"pin/kustomization.yaml": COMPONENT}, {"components": ["pin"]}),
    "missing-component": (overlay(), {"components": ["none"], "ignoreMissingComponents": True}),
    "common": (overlay(), {"commonMetadata": {"annotations": {PIN: "40%"}, "labels": {"a": "b"}}}),
    "common-and-patch": (
        overlay(),
        {"commonMetadata": {"annotations": {PIN: "80%"}}, "patches": [{"patch": patch("40%")}]},
    ),
    "variables": (
        {"web.yaml": rollout("${PIN}", "web:${TAG:=none}-${NAME^^}", replicas="${N}")},
        variables(PIN="40%", N="3", NAME="eu"),
    ),
    "from-map": (image("web:${TAG}"), variables("ConfigMap")),
    "from-both": (image("web:${TAG}"), variables("ConfigMap", "Secret")),
    "inline-wins": (image("web:${TAG}"), variables("Secret", TAG="inline")),
    "no-variables": (image("web:${TAG:=none}"), {}),
    "always": (image("web:${TAG:=none}"), {"postBuild": {"substituteStrategy": "Always"}}),
    "opted-out": (
        {
            "web.yaml": rollout(
                "20%", "web:${TAG}", **{"kustomize.toolkit.fluxcd.io/substitute": "disabled"}
            )
        },
        variables(TAG="2"),
    ),
    "unset": (image("web:1${TAG}"), variables(OTHER="2")),
    "ignored": (
        {
            "web.yaml": WEB,
            "api.yaml": rollout("20%", name="api", **{"kustomize.toolkit.fluxcd.io/ssa": "Ignore"}),
        },
        {},
    ),
}
# What Flux does and steppin does not. Remove an entry when steppin follows.
MISREAD = {
    "unset": "applies nothing if a variable has neither a value nor a default",
    "ignored": "does not apply an object that is annotated with ssa: Ignore",
}


def repository(url):
    def at_home(obj):
        return obj | {"metadata": obj["metadata"] | {"namespace": HOME}}

    def sync(name, path, **spec):
        return at_home(kustomization(name, path, interval="10m", prune=True, **spec))

    named = {"apiVersion": "v1", "metadata": {"name": "vars", "namespace": HOME}}
    root = at_home(flux.git_repository(url)), sync("root", "./clusters/eu")
    files = {
        "clusters/eu/root.yaml": text(*root),
        "clusters/eu/vars.yaml": text(
            named | {"kind": "ConfigMap", "data": {"TAG": "map"}},
            named | {"kind": "Secret", "stringData": {"TAG": "secret"}},
        ),
    }
    for name, (contents, spec) in SHAPES.items():
        files |= {f"apps/{name}/{path}": each for path, each in contents.items()}
        entry = sync(name, f"./apps/{name}", targetNamespace=name, **spec)
        files[f"clusters/eu/{name}.yaml"] = text(entry)
    return root, files


def by_shape(rollouts):
    found = {name: {} for name in SHAPES}
    for each in rollouts:
        metadata, spec = each["metadata"], each["spec"]
        pin = metadata.get("annotations", {}).get(PIN)
        essentials = pin, spec["replicas"], spec["selector"], identity(spec["template"])
        found[metadata["namespace"]][metadata["name"]] = essentials
    return found


def as_read(root):
    with Repository.around(root) as repository:
        tree = Checkout(repository)
        found = survey(Finder(tree, find_config(tree, "")), [])
        return by_shape(each.manifest.data for each in found.targets if each.source.deployer)


async def test_each_shape_renders_as_flux_renders_it(sandbox, repo):
    outside("KUSTOMIZE_CONTROLLER_BINARY")
    for namespace in (HOME, *SHAPES):
        await sandbox.create_namespace(namespace)

    async def ended():
        listed = await sandbox.client.list(flux.KUSTOMIZATIONS, HOME)
        conditions = ((e["metadata"]["name"], c) for e in listed for c in e["status"]["conditions"])
        return {n: c for n, c in conditions if c["type"] == "Ready" and c["status"] != "Unknown"}

    async with flux.running(sandbox) as url_of:
        url = url_of(repo.root)
        repo.git("remote", "add", "origin", url)
        root, files = repository(url)
        repo.commit(files)
        ours = await asyncio.to_thread(as_read, repo.root)
        await sandbox.apply(*root)
        ready = await eventually(ended, lambda found: found.keys() >= SHAPES.keys(), timeout=180)
    applied = await sandbox.client.list(ROLLOUTS)
    theirs = by_shape(each for each in applied if each["metadata"]["namespace"] in SHAPES)
    differing = {name: (ours[name], theirs[name]) for name in SHAPES if ours[name] != theirs[name]}
    assert differing.keys() == MISREAD.keys(), differing
    assert [name for name in SHAPES if ready[name]["status"] != "True"] == ["unset"], ready
