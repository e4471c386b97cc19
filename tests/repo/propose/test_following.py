"""`follow`, on real Git and real renderers. The clusters' answers are given."""

import json
from contextlib import closing

import pytest

from steppin.repo.config.settings import read_config
from steppin.repo.git.repository import Repository
from steppin.repo.git.snapshot import Snapshot
from steppin.repo.git.tree import Edited
from steppin.repo.policy.rulebook import Rulebook
from steppin.repo.policy.waves import Waves
from steppin.repo.propose.judging import judge
from steppin.repo.propose.proposals import proposals_for
from steppin.repo.release.live import LiveState, Reading
from steppin.repo.targets.discovery import Finder
from steppin.repo.targets.survey import survey
from tests.support.deployers import URL, application, chart, text
from tests.support.state_file import item
from tests.support.yaml_text import base, overlay, rollout

POLICY = "policy:\n  - {match: env=prod, after: env=staging, follow: true}\n"
AT_REST = {"reason": "Finished", "inFlight": False, "traffic": "100%", "heldSince": None}
IN_FLIGHT = {"reason": "Held", "inFlight": True, "stableImages": ["web:0"]}
UNREADABLE = None
WAVES = ("staging", "prod")


def targets(*names, path="{}", more=""):
    line = "  - {name: %s, path: %s, labels: {env: %s}%s}\n"
    lines = (line % (e, path.format(e), e.split("-")[0], more.format(e)) for e in names)
    return {"steppin.yaml": "targets:\n" + "".join(lines) + POLICY}


def record(**outcomes):
    """By tag, oldest first."""
    return [
        {"podTemplateHash": tag, "images": [f"web:{tag}"], "outcome": outcome}
        for tag, outcome in outcomes.items()
    ]


def propose(repo, **clusters):
    """Each cluster is at rest on what HEAD has, but for the fields given under its name."""

    def reading(desired):
        fields = clusters.get(desired.where(tree).replace("-", "_"), {})
        if fields is UNREADABLE:
            return Reading(problem="it is down.")
        usual = AT_REST | {"stableImages": list(desired.images)}
        state = item(json.dumps(desired.manifest.data), **usual | fields)
        return Reading(LiveState.model_validate(state))

    def reader(_, chosen):
        return {each: reading(each) for each in chosen}

    with closing(Repository(repo.root)) as repository:
        sha = repository.resolve("HEAD")
        tree = Edited(Snapshot.of(repository, sha), {})
        waves = Waves(Finder(tree, read_config(tree, "steppin.yaml")))
        found = survey(waves.finder, (), "env=prod").targets
        judged, readings = judge(Rulebook(repository, sha, waves, reader), found)
        proposals, judged = proposals_for(repository, sha, waves, reader, readings, judged)
        said = {each.where(tree): f"{v.due}: {v.reason}" for each, v in judged.items()}
    files = {path: content.decode() for each in proposals for path, content in each.files.items()}
    return files, said


def web(target, tag, **pin):
    return {f"{target}/web.yaml": rollout("20%", f"web:{tag}", **pin)}


def history(repo, commits, prod=("prod",)):
    """Such as "s:b p:b", for commits to staging and to prod. Both start at the tag a."""
    start = {k: v for each in ("staging", *prod) for k, v in web(each, "a").items()}
    repo.commit(targets("staging", *prod) | start)
    for each in commits.split():
        target, tag, *retry = each.split(":")
        where = {"s": "staging", "p": prod[-1]}[target]
        repo.commit(web(where, tag, **{"retry": "again"} if retry else {}))


@pytest.mark.parametrize(
    ("commits", "clusters", "expected"),
    [
        ("", {}, "nothing: it has the newest images of env=staging"),
        ("s:b", {}, "release: web:b has finished"),
        ("s:b s:c", {}, "release: web:c has finished"),
        ("s:b", {"staging": IN_FLIGHT}, "wait: web:b is next. after env=staging passes once"),
        ("s:b s:c", {"staging": IN_FLIGHT | {"stableImages": ["web:b"]}}, "release: web:b"),
        ("s:b", {"staging": UNREADABLE}, "staging is not known, since it is down"),
        # Rolled back in the earlier wave.
        ("s:b s:a", {"staging": {"releases": record(b="Completed", a="Completed")}}, "nothing"),
        ("s:b s:c s:b", {"staging": {"releases": record(c="Completed")}}, "release: web:b"),
        ("s:b s:a s:b", {}, "wait: web:b was rolled back in staging"),
        ("s:b s:c s:a s:b", {}, "wait: web:b was rolled back in staging"),
        ("s:b s:a s:b s:b:retry", {}, "release: web:b"),
        ("s:b", {"staging": {"releases": record(b="Aborted")}}, "web:b was aborted in staging"),
        # Rolled back here, whatever the record still has.
        ("s:b p:b p:a", {}, "wait: web:b was rolled back in prod"),
        ("s:b p:b p:a s:c", {}, "release: web:c"),
        ("s:b", {"prod": {"releases": record(b="Aborted")}}, "wait: web:b was aborted in prod"),
        # Older than what is here.
        ("s:b s:c p:c s:b", {}, "wait: web:b is not known to be newer than web:c"),
        ("s:b p:hotfix", {}, "wait: web:b is not known to be newer than web:hotfix"),
        ("p:hotfix s:b", {}, "release: web:b"),
        ("s:2.0 p:2.0 s:1.10", {}, "wait: web:1.10 is not known to be newer than web:2.0"),
        ("s:1.9 p:1.9 s:1.10", {}, "release: web:1.10"),
        ("s:b p:b s:c", {"prod": IN_FLIGHT}, "wait: after env=staging passes once"),
    ],
)
def test_which_version_is_due(repo, commits, clusters, expected):
    history(repo, commits)
    files, said = propose(repo, **clusters)
    assert expected in said["prod"]
    if expected.startswith("release"):
        assert files == web("prod", expected.split()[1].removeprefix("web:"))


@pytest.mark.parametrize(
    ("commits", "other", "expected"),
    [
        ("s:b p:b s:c", IN_FLIGHT, "wait: a release is in flight in prod-us"),
        ("s:b p:b", IN_FLIGHT, "release: web:b"),
        ("s:b p:b p:a", UNREADABLE, "wait: web:b was rolled back in prod-us"),
        ("s:b p:b", UNREADABLE, "wait: web:b may have been aborted in prod-us"),
        ("s:b", UNREADABLE, "release: web:b"),
        ("s:b p:c", {}, "wait: web:b is not known to be newer than web:c, in prod-us"),
    ],
)
def test_the_rest_of_the_wave_has_a_say(repo, commits, other, expected):
    history(repo, commits, prod=("prod-eu", "prod-us"))
    assert expected in propose(repo, prod_us=other)[1]["prod-eu"]


def with_proxy(image, proxy="proxy:1"):
    sidecar = f"        - {{name: proxy, image: '{proxy}'}}\n  strategy:"
    return rollout("20%", image).replace("  strategy:", sidecar)


def test_a_mirror_is_seen_through_and_only_shared_images_follow(repo):
    start = web("staging", 1) | {"prod/web.yaml": with_proxy("eu.test/web:1")}
    repo.commit(targets("staging", "prod") | start, web("staging", 2))
    mirrored = {"images": ["mirror.test/web:2"], "stableImages": ["mirror.test/web:2"]}
    assert propose(repo, staging=mirrored)[0] == {"prod/web.yaml": with_proxy("eu.test/web:2")}


def test_a_sidecar_from_another_registry_must_have_finished_too(repo):
    start = {f"{each}/web.yaml": with_proxy("web:1", f"{each}.test/proxy:1") for each in WAVES}
    newer = {"staging/web.yaml": with_proxy("web:1", "staging.test/proxy:2")}
    repo.commit(targets(*WAVES) | start, newer)
    held = IN_FLIGHT | {"stableImages": ["web:1", "staging.test/proxy:1"]}
    assert propose(repo, staging=held)[0] == {}
    assert propose(repo)[0] == {"prod/web.yaml": with_proxy("web:1", "prod.test/proxy:2")}


def app(name, **source):
    labels = {"env": name.split("-")[0]}
    return {f"apps/{name}.yaml": text(application(name, labels=labels, **source))}


def elements(**tags):
    listed = "".join(
        f'          - {{name: {name}, env: {name.split("_")[0]}, tag: "{tag}"}}\n'.replace("_", "-")
        for name, tag in tags.items()
    )
    return f"""\
apiVersion: argoproj.io/v1alpha1
kind: ApplicationSet
metadata: {{name: web}}
spec:
  generators:
    - list:
        elements:
{listed}\
  template:
    metadata: {{name: "{{{{name}}}}", labels: {{env: "{{{{env}}}}"}}}}
    spec:
      destination: {{name: in-cluster, namespace: "{{{{name}}}}"}}
      source:
        repoURL: {URL}
        path: chart
        helm: {{parameters: [{{name: tag, value: "{{{{tag}}}}"}}]}}
"""


DEPLOYED = {"steppin.yaml": f"repositories: [{URL}]\n{POLICY}"}
OVERLAYS = targets("staging", "prod", "dev", path="overlays/{}") | base()
OVERLAYS |= overlay("staging", "20%") | overlay("prod", "20%") | overlay("dev", "20%")
CHART = targets("staging", "prod", "dev", path="chart", more=", values: [{}.yaml]") | chart()
CHART |= dict.fromkeys(("staging.yaml", "dev.yaml"), "tag: '1'\n")
KUSTOMIZED = "overlays/prod/kustomization.yaml"
BARE = "resources: [../../base]\npatches:\n  - path: pin.yaml\n"
UPDATER = "helm:\n  parameters:\n  - name: tag\n    value: %s\n    forcestring: true\n"
DIGESTS = [f"sha256:{each * 64}" for each in "ab"]


def staged(tag):
    return overlay("staging", "20%", tag)


def digested(name, tag, digest):
    path, entry = f"overlays/{name}/kustomization.yaml", f'newTag: "{tag}"\n'
    return {path: overlay(name, "20%", tag)[path].replace(entry, f"{entry}    digest: {digest}\n")}


def labelled(value):
    template = chart()["chart/templates/rollout.yaml"]
    label = f'      labels: {{app: web, version: "{value}"}}'
    return {"chart/templates/rollout.yaml": template.replace("      labels: {app: web}", label)}


LAYOUTS = {
    "kustomize": (OVERLAYS, staged(2), {KUSTOMIZED: overlay("prod", "20%", 2)[KUSTOMIZED]}),
    "a tag and a digest": (
        OVERLAYS | digested("staging", 1, DIGESTS[0]) | digested("prod", 1, DIGESTS[0]),
        digested("staging", 2, DIGESTS[1]),
        digested("prod", 2, DIGESTS[1]),
    ),
    "a base that another wave has": (
        OVERLAYS | dict.fromkeys((KUSTOMIZED, "overlays/dev/kustomization.yaml"), BARE),
        staged(2),
        {KUSTOMIZED: f'{BARE}images:\n  - name: web\n    newTag: "2"\n'},
    ),
    "values": (
        CHART | {"prod.yaml": "# 1\nreplicas: 1\ntag: 1  # the image\n"},
        {"staging.yaml": "tag: '1.10'\n"},
        {"prod.yaml": '# 1\nreplicas: 1\ntag: "1.10"  # the image\n'},
    ),
    "a label that has the tag": (
        CHART | labelled("v{{ .Values.tag }}") | {"prod.yaml": "tag: '1'\n"},
        {"staging.yaml": "tag: '2'\n"},
        {"prod.yaml": "tag: '2'\n"},
    ),
    "a default that another wave has": (
        CHART | dict.fromkeys(("prod.yaml", "dev.yaml"), "replicas: 3\n"),
        {"staging.yaml": "tag: '2'\n"},
        {"prod.yaml": 'replicas: 3\ntag: "2"\n'},
    ),
    "an Application": (
        DEPLOYED
        | chart()
        | app("staging", path="chart", helm={"values": "tag: a1\n"})
        | app("prod", path="chart", helm={"valuesObject": {"tag": "a1"}}),
        app("staging", path="chart", helm={"values": "tag: b2\n"}),
        app("prod", path="chart", helm={"valuesObject": {"tag": "b2"}}),
    ),
    "elements": (
        DEPLOYED | chart() | {"set.yaml": elements(dev=1, prod_eu=1, staging=1, prod_us=1)},
        {"set.yaml": elements(dev=1, prod_eu=1, staging=2, prod_us=1)},
        {"set.yaml": elements(dev=1, prod_eu=2, staging=2, prod_us=2)},
    ),
    "an image updater's file": (
        DEPLOYED
        | chart()
        | app("staging", path="chart")
        | app("prod", path="chart", helm={"valuesObject": {"tag": "a1"}})
        | {f"chart/.argocd-source-{each}.yaml": UPDATER % "a1" for each in ("staging", "prod")},
        {"chart/.argocd-source-staging.yaml": UPDATER % "b2"},
        {"chart/.argocd-source-prod.yaml": UPDATER % "b2"},
    ),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_it_edits_where_the_image_is_decided(repo, layout):
    start, release, expected = LAYOUTS[layout]
    repo.commit(start, release)
    files, said = propose(repo)
    assert files == expected, said


def test_an_edit_that_would_change_more_is_refused(repo):
    start = CHART | labelled("{{ .Values.tag | sha1sum }}") | {"prod.yaml": "tag: '1'\n"}
    repo.commit(start, {"staging.yaml": "tag: '2'\n"})
    files, said = propose(repo)
    assert files == {}
    assert "prod.yaml would also change Rollout/web.spec.template.metadata.labels" in said["prod"]


def test_a_line_that_the_wave_shares_is_edited_for_all_of_it_or_for_none(repo):
    names = ("staging", "prod-eu", "prod-us")
    start = targets(*names, path="overlays/{}") | base() | staged(1)
    for each in names[1:]:
        start |= overlay(each, "20%") | {f"overlays/{each}/kustomization.yaml": BARE}
    repo.commit(start, staged(2))
    assert propose(repo)[0] == {"base/rollout.yaml": rollout(image="web:2")}
    files, said = propose(repo, prod_us=UNREADABLE)
    assert (files, "web in prod-us, which is not due" in said["prod-eu"]) == ({}, True)
