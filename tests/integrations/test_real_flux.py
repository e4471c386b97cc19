"""Opt-in: commits go through a real Flux, with `wait` and `dependsOn`. See docs/flux.md."""

import re
from datetime import UTC, datetime, timedelta

import pytest

from steppin.sandbox.waiting import eventually
from tests.integrations.support import flux
from tests.integrations.support.cases import CASES, FLUX_MOMENTS
from tests.integrations.support.flux_app import FluxApp, example_kustomization
from tests.support.files import outside
from tests.support.health.flux import CURRENT, FAILED
from tests.support.manifests import ANNOTATION, COMPANION, PAUSE, canary, manifest, timed_pause
from tests.support.pace import together
from tests.support.recording import version_of

# The pause is longer than the 5 s between two of Flux's polls.
STEPS = canary(20, 40, timed_pause(7), 60, PAUSE)
SET_UPS = {
    "annotation": {"via": ANNOTATION},
    "companion": {"via": COMPANION},
    "companion without CEL": {"via": COMPANION, "cel": False},
}

_ANYTHING = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
SAMPLE_CRD = manifest(
    "apiextensions.k8s.io/v1",
    "CustomResourceDefinition",
    "samples.example.test",
    {
        "group": "example.test",
        "names": {"kind": "Sample", "plural": "samples"},
        "scope": "Namespaced",
        "versions": [
            {
                "name": "v1",
                "served": True,
                "storage": True,
                "schema": {"openAPIV3Schema": _ANYTHING},
            }
        ],
    },
)


@pytest.fixture(scope="session", autouse=True)
def _opted_in():
    for controller in ("SOURCE", "KUSTOMIZE"):
        outside(f"{controller}_CONTROLLER_BINARY")


@pytest.fixture(scope="module")
async def url_of(sandbox, steppin):
    async with flux.running(sandbox) as serve:
        yield serve


async def commit(app, colour, pin, **options):
    """A companion names its images, so that every commit changes it."""
    bound = {"forImages": [f"web:{colour}"]} if app.via == COMPANION else {}
    await app.commit(colour, pin, **bound, **options)


async def arrives(app, index=None, **state):
    """Flux's first verdict is Ready, and neither that nor the dependant is ahead of the release."""
    verdict = await app.verdict()
    assert verdict["status"] == "True", verdict
    await has_followed(app, verdict, index, **state)


async def has_followed(app, verdict, index, **state):
    follower = await eventually(lambda: app.followers[0], what="the dependant")
    assert verdict["version"] < version_of(follower)
    await app.reaches(ready="True", **state)
    moments = [each for each in await app.recording.moments() if each.version < verdict["version"]]
    status = moments[-1].rollout["status"]
    assert moments[-1].colour(status["currentPodHash"]) == app.colour, status
    if index is None:
        assert status["stableRS"] == status["currentPodHash"], status
    else:
        assert (status["currentStepIndex"], status["phase"]) == (index, "Paused"), status


async def aborted_on_the_way(app):
    await commit(app, "blue", "20%")
    await arrives(app, pods={"blue": 5})
    await commit(app, "green", "60%")
    await app.reaches(reason="TimedPause")
    await app.set_status(abort=True)
    verdict = await app.verdict()
    assert "failed early" in verdict["message"], verdict
    await app.reaches(reason="Aborted", stays_down="green", pods={"blue": 5})
    assert app.followers == []
    await is_past((await app.rollout())["status"]["abortedAt"], seconds=2)


async def is_past(time, *, seconds):
    """The expressions go by times that are in whole seconds."""
    moment = datetime.fromisoformat(time) + timedelta(seconds=seconds)
    await eventually(lambda: datetime.now(UTC) > moment)


def for_each_set_up(sandbox, url_of, story, **settings):
    async def told(set_up):
        async with FluxApp.watched(sandbox, url_of, STEPS, **set_up, **settings) as app:
            await story(app)

    return together(*map(told, SET_UPS.values()))


async def test_a_release_a_promotion_and_a_revert(sandbox, url_of):
    async def story(app):
        await commit(app, "blue", "20%")
        await arrives(app, pods={"blue": 5})
        await commit(app, "green", "20%")
        await arrives(app, index=0, pods={"blue": 4, "green": 1})
        await commit(app, "green", "60%")
        await arrives(app, index=4, pods={"blue": 2, "green": 3})
        await commit(app, "blue", "20%")
        await arrives(app, pods={"blue": 5})
        await commit(app, "red", "end")
        await arrives(app, pods={"red": 5})

    await for_each_set_up(sandbox, url_of, story)


async def test_an_abort_fails_the_wait_and_its_revert_arrives(sandbox, url_of):
    async def story(app):
        await aborted_on_the_way(app)
        await commit(app, "blue", "60%")
        await arrives(app, pods={"blue": 5})

    await for_each_set_up(sandbox, url_of, story)


async def test_an_abort_fails_the_wait_and_its_retry_arrives(sandbox, url_of):
    async def story(app):
        await aborted_on_the_way(app)
        await commit(app, "green", "60%", retry="1")
        await arrives(app, index=4, pods={"blue": 2, "green": 3})

    await for_each_set_up(sandbox, url_of, story)


async def test_a_second_image_is_waited_for(sandbox, url_of):
    async def story(app):
        await commit(app, "blue", "20%")
        await arrives(app, pods={"blue": 5})
        for colour in ("green", "red", "pink", "teal", "gold"):
            await commit(app, colour, "20%")
            await arrives(app, index=0, pods={"blue": 4, colour: 1})
            conditions = (await app.rollout())["status"]["conditions"]
            await is_past(max(each["lastUpdateTime"] for each in conditions), seconds=3)

    await for_each_set_up(sandbox, url_of, story)


async def test_fluxs_own_cel_gives_the_answers_that_the_other_tests_expect(
    sandbox, url_of, namespace, repo
):
    """The samples are of a kind that no controller writes to, and Flux names each that it lacks."""
    table = [(obj, said) for obj, _, said in CASES.values()]
    # The API server writes managedFields itself.
    table += [each for each in FLUX_MOMENTS.values() if "managedFields" not in each[0]["metadata"]]
    await sandbox.apply(SAMPLE_CRD)
    for number, (obj, _) in enumerate(table):
        sample = obj | {"apiVersion": "example.test/v1", "kind": "Sample"}
        metadata = {"name": f"case-{number}", "annotations": obj["metadata"]["annotations"]}
        for earlier in ({"first": True}, {}):  # The table's objects are at generation 2.
            await sandbox.apply(sample | {"metadata": metadata} | earlier, namespace=namespace)

    repo.commit({"app/kustomization.yaml": "resources: []\n"})
    await sandbox.apply(flux.git_repository(url_of(repo.root)), namespace=namespace)

    async def answers(name, numbers):
        sync = example_kustomization(namespace)
        kind = {"apiVersion": "example.test/v1", "kind": "Sample"}
        checks = [kind | {"name": f"case-{each}", "namespace": namespace} for each in numbers]
        sync["metadata"]["name"] = name
        sync["spec"] |= {"wait": False, "healthChecks": checks, "timeout": "30s"}
        sync["spec"]["healthCheckExprs"][0] |= kind
        await sandbox.apply(sync)

        async def complaint():
            stored = await sandbox.client.get(flux.KUSTOMIZATIONS, namespace, name)
            conditions = {each["type"]: each for each in stored["status"]["conditions"]}
            assert conditions["Healthy"]["status"] == "False", conditions
            return conditions["Healthy"]["message"]

        named = re.findall(r"case-(\d+) status: '(\w+)'", await eventually(complaint, timeout=120))
        return dict.fromkeys(numbers, CURRENT) | {int(number): said for number, said in named}

    # A failure ends the wait before the others are looked at, so each has one of its own.
    failing = [number for number, (_, said) in enumerate(table) if said == FAILED]
    groups = [[n for n in range(len(table)) if n not in failing], *([n] for n in failing)]
    found = await together(*(answers(f"group-{n}", group) for n, group in enumerate(groups)))
    assert {n: said for each in found for n, said in each.items()} == {
        number: said for number, (_, said) in enumerate(table)
    }
