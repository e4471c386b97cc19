"""Argo Rollouts without steppin. The stand-in and the real controller must both pass."""

import itertools
from datetime import UTC, datetime

import pytest

from steppin.kube.resources import INGRESSES, NAMESPACES, REPLICA_SETS, SERVICES
from steppin.sandbox.kinds import (
    ANALYSIS_RUNS,
    EXPERIMENTS,
    ROLLOUTS,
    TRAEFIK_SERVICES,
    VIRTUAL_SERVICES,
)
from steppin.sandbox.real_argo import RealArgo
from steppin.sandbox.waiting import eventually
from tests.support.app import App
from tests.support.judge.routers import router_of, version_in
from tests.support.manifests import (
    ISTIO,
    PAUSE,
    PING_PONG,
    POD_HASH,
    TRAEFIK,
    WORKLOAD,
    analysis,
    blue_green,
    canary,
    deployment,
    runs,
    template,
)
from tests.support.pace import killed, together

STEP_PAUSE = ["CanaryPauseStep"]
BLUE_GREEN_PAUSE = ["BlueGreenPause"]


def is_1_10_or_later(real_argo):
    """Its CRD is the first that describes its fields."""
    (crd,) = (each for each in real_argo.crds() if each["spec"]["names"]["kind"] == "Rollout")
    return "description" in crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]


def distinct(values):
    return [value for value, _ in itertools.groupby(values)]


async def test_a_canary_races_between_its_pauses_and_follows_scaling(deployed):
    app = await deployed(canary(20, 40, PAUSE, 80, {"pause": {"duration": 1}}))
    before = await app.rollout()
    await app.commit("green")
    await app.reaches(phase="Paused", index=2, pauses=STEP_PAUSE, pods={"blue": 3, "green": 2})
    await app.patch({"spec": {"replicas": 10}})
    await app.reaches(index=2, pods={"blue": 6, "green": 4})
    await app.promote()
    await app.reaches(phase="Healthy", stable="green", revision="2", pods={"green": 10})
    versions = await app.versions(ROLLOUTS, before)
    assert distinct(each["status"]["currentStepIndex"] for each in versions) == [5, *range(6)]


async def test_abort_retry_edited_steps_and_a_revert(deployed):
    app = await deployed(canary(40, PAUSE))
    await app.commit("green")
    await app.reaches(index=1, pauses=STEP_PAUSE)
    await app.set_status(abort=True)
    await app.reaches(phase="Degraded", index=0, pauses=[], pods={"blue": 5})
    await app.set_status(abort=False)
    await app.reaches(phase="Paused", index=1, pods={"blue": 3, "green": 2})
    app.strategy = canary(PAUSE, 40, PAUSE)
    await app.commit("green")
    await app.reaches(index=0, pauses=STEP_PAUSE, pods={"blue": 5})
    await app.commit("blue")
    await app.reaches(phase="Healthy", index=3, revision="3", pods={"blue": 5})


async def test_observed_generation_rises_before_the_pod_hash_follows(deployed):
    app = await deployed(canary(40, PAUSE))
    await app.commit("green")
    await app.reaches(progress="RolloutPaused")
    if "duration" in (await app.rollout())["status"]:
        pytest.skip("An Argo whose status has a duration no longer has this hazard")
    edited = await app.patch({"spec": {"template": template("red")}})
    await app.reaches(current="red", pauses=STEP_PAUSE, pods={"blue": 3, "red": 2})
    assert any(
        int(each["status"]["observedGeneration"]) >= edited["metadata"]["generation"]
        and each["status"]["currentPodHash"] == edited["status"]["currentPodHash"]
        for each in await app.versions(ROLLOUTS, edited)
    )


async def test_a_foreign_pause_condition_stops_no_step(deployed):
    app = await deployed(canary(PAUSE, 40, PAUSE))
    await app.commit("green")
    await app.reaches(index=0, pauses=STEP_PAUSE)
    # Not StepPinned, which a steppin left running by other tests would remove.
    foreign = {"reason": "SomeoneElses", "startTime": "2020-01-01T00:00:00Z"}
    await app.set_status(pauseConditions=[foreign])
    # controllerPause stays set while any condition is left, so the second pause is skipped too.
    await app.reaches(phase="Healthy", stable="green", pauses=[])


async def test_full_promotion_and_the_rollback_window_skip_pauses(deployed):
    app = await deployed(canary(40, PAUSE), rollbackWindow={"revisions": 1})
    born = (await app.replica_sets())["blue"]["metadata"]["creationTimestamp"]
    # The window goes by age, in whole seconds.
    await eventually(lambda: (datetime.now(UTC) - datetime.fromisoformat(born)).seconds)
    await app.commit("green")
    await app.reaches(pauses=STEP_PAUSE)
    await app.set_status(promoteFull=True)
    await app.reaches(phase="Healthy", pods={"green": 5})
    await app.commit("blue")
    await app.reaches(phase="Healthy", pods={"blue": 5})


async def test_the_progress_deadline_aborts_a_release_that_cannot_start(deployed):
    app = await deployed(canary(40, PAUSE))
    app.spec = {"progressDeadlineSeconds": 1, "progressDeadlineAbort": True}
    await app.commit("crash")
    await app.reaches(phase="Degraded", aborted=True, pods={"blue": 5})


async def test_nginx_weights_follow_the_steps_and_fall_back_while_a_pod_is_down(deployed):
    routing = {"nginx": {"stableIngress": "main"}}
    app = await deployed(canary(5, 10, PAUSE, 50, trafficRouting=routing), replicas=1)
    first = await eventually(lambda: app.client.find(INGRESSES, app.namespace, "web-main-canary"))
    await app.commit("green")
    await app.reaches(weight=10, pauses=STEP_PAUSE, stable_service="blue", canary_service="green")
    green = (await app.replica_sets())["green"]["metadata"]["name"]
    await app.sandbox.make_pods_unavailable(app.namespace, green)
    await app.reaches(weight=0)
    await app.sandbox.make_pods_available(app.namespace, green)
    await app.reaches(weight=10)
    await app.promote()
    await app.reaches(phase="Healthy", weight=0, stable_service="green", deadlines=["blue"])
    weights = distinct(
        int(each["metadata"]["annotations"]["nginx.ingress.kubernetes.io/canary-weight"])
        for each in await app.versions(INGRESSES, first)
    )
    assert weights == [0, 5, 10, 0, 10, 50, 100, 0]


async def test_istio_weights_with_a_stable_side_that_shrinks(deployed):
    app = await deployed(canary(50, PAUSE, trafficRouting=ISTIO, dynamicStableScale=True))
    await app.commit("green")
    await app.reaches(weight=50, pauses=STEP_PAUSE, pods={"blue": 3, "green": 3})
    routed = await app.client.get(VIRTUAL_SERVICES, app.namespace, "web")
    assert [each["weight"] for each in routed["spec"]["http"][0]["route"]] == [50, 50]
    await app.set_status(abort=True)
    await app.reaches(weight=0, pods={"blue": 5})


async def shares(app, resource):
    return router_of(app.strategy).shares(await app.client.get(resource, app.namespace, "web"))


async def test_an_overwritten_router_stays_so_until_argo_is_woken(deployed):
    app = await deployed(canary(25, PAUSE, trafficRouting=TRAEFIK), replicas=1)
    await app.commit("green")
    await app.reaches(weight=25, progress="RolloutPaused")
    neighbours = (f"{app.namespace}-{number}" for number in itertools.count())

    async def after_a_sync():
        """A neighbour's whole deploy is time enough for an answer, if one were coming."""
        await app.overwrite(services=False)
        neighbour = App(app.sandbox, next(neighbours), canary(), argo_alone=True)
        await app.sandbox.create_namespace(neighbour.namespace)
        await neighbour.deploy()
        return await shares(app, TRAEFIK_SERVICES)

    # More than once, since a pass that was due anyway would put it right.
    await eventually(after_a_sync, lambda seen: seen["canary"] == 0.5)
    await app.set_status(message="wake up")
    await eventually(lambda: shares(app, TRAEFIK_SERVICES), lambda seen: seen["canary"] == 0.25)


async def test_ping_and_pong_change_places_and_only_the_idle_one_is_written(deployed):
    app = await deployed(canary(25, PAUSE, trafficRouting=PING_PONG), replicas=1)
    await app.commit("green")
    await app.reaches(weight=25, pauses=STEP_PAUSE)
    assert await shares(app, INGRESSES) == {"ping": 0.75, "pong": 0.25}
    await app.promote()
    await app.reaches(stable="green", weight=0)
    await app.overwrite()
    await app.commit("red")
    await app.reaches(current="red", weight=25, pauses=STEP_PAUSE)
    assert await shares(app, INGRESSES) == {"pong": 0.75, "ping": 0.25}
    ping, pong = [await app.client.get(SERVICES, app.namespace, each) for each in ("ping", "pong")]
    red = (await app.rollout())["status"]["currentPodHash"]
    assert (version_in(ping, "ping"), version_in(pong, "pong")) == (red, None)


@pytest.mark.parametrize(
    ("answer", "outcome"),
    [
        ("good", {"index": 2, "pauses": STEP_PAUSE}),
        ("bad", {"aborted": True, "phase": "Degraded", "pods": {"blue": 5}}),
        ("unsure", {"index": 1, "pauses": ["InconclusiveAnalysisRun"]}),
    ],
)
async def test_an_analysis_runs_once_and_decides(deployed, answer, outcome):
    app = await deployed(canary(20, analysis(answer), PAUSE))
    await app.commit("green")
    await app.reaches(**outcome)
    assert len(await app.client.list(ANALYSIS_RUNS, app.namespace)) == 1


async def test_a_background_analysis_aborts_a_paused_release(deployed):
    app = await deployed(canary(20, PAUSE, analysis=runs("bad") | {"startingStep": 1}))
    await app.commit("green")
    await app.reaches(aborted=True, current="green", pods={"blue": 5})


async def test_an_experiment_runs_once(deployed):
    templates = [{"name": "trial", "specRef": "canary"}]
    required = {"name": "check", "templateName": "good", "requiredForCompletion": True}
    timed = {"experiment": {"templates": templates, "duration": "1s"}}
    judged = {"experiment": {"templates": templates, "analyses": [required]}}
    app = await deployed(canary(timed, 20, judged, PAUSE))
    await app.commit("green")
    await app.reaches(index=3, pauses=STEP_PAUSE)
    experiments = await app.client.list(EXPERIMENTS, app.namespace)
    assert [each["status"]["phase"] for each in experiments] == ["Successful"] * 2
    # The real controller sometimes starts an experiment's analysis twice.
    assert await app.client.list(ANALYSIS_RUNS, app.namespace)


async def test_blue_green_previews_switches_and_scales_down(deployed):
    checks = {"prePromotionAnalysis": runs("good"), "postPromotionAnalysis": runs("good")}
    app = await deployed(blue_green(previewReplicaCount=1, scaleDownDelaySeconds=1, **checks))
    await app.commit("green")
    await app.reaches(
        pauses=BLUE_GREEN_PAUSE, active="blue", preview="green", pods={"blue": 5, "green": 1}
    )
    await app.promote()
    await app.reaches(phase="Healthy", active="green", pods={"green": 5}, deadlines=[])
    assert len(await app.client.list(ANALYSIS_RUNS, app.namespace)) == 2


async def test_blue_green_skips_the_pause_for_any_replica_set_with_a_deadline(deployed):
    if (real_argo := RealArgo.from_environment()) and is_1_10_or_later(real_argo):
        pytest.skip("Argo 1.10 skips it only for one that is older than the stable one")
    app = await deployed(blue_green(scaleDownDelaySeconds=None))
    await app.commit("green")
    await app.reaches(pauses=BLUE_GREEN_PAUSE, preview="green")
    await app.commit("blue")
    await app.reaches(phase="Healthy", preview="blue", deadlines=["green"])
    await app.commit("green")
    await app.reaches(active="green", stable="green")


async def test_blue_green_carries_its_checkpoint_into_the_next_revision(deployed):
    app = await deployed(blue_green(previewReplicaCount=1, scaleDownDelaySeconds=None))
    await app.commit("green")
    await app.reaches(progress="RolloutPaused")
    # Approved and scaling up, but never done.
    green = (await app.replica_sets())["green"]["metadata"]["name"]
    await app.sandbox.make_pods_unavailable(app.namespace, green)
    await app.set_status(pauseConditions=None, blueGreen={"scaleUpPreviewCheckPoint": True})
    await app.reaches(checkpoint=True, active="blue", pods={"blue": 5, "green": 5})
    await app.commit("red")
    await app.reaches(active="red", stable="red")


async def test_a_workload_ref_takes_its_template_from_a_deployment(deployed):
    app = await deployed(canary(40, PAUSE), via=WORKLOAD)
    await app.apply(deployment(template("green")))
    await app.reaches(pauses=STEP_PAUSE, pods={"blue": 3, "green": 2})
    rollout = await app.rollout()
    assert rollout["metadata"]["annotations"]["rollout.argoproj.io/workload-generation"] == "2"
    assert rollout["status"]["workloadObservedGeneration"] == "2"


# Not 2999, which a steppin left running by other tests would take for its own.
LONG_AFTER = "2998-01-01T00:00:00Z"


async def test_a_version_that_is_aborted_as_it_starts_gets_no_pod(sandbox):
    async def tried(strategy):
        made = await sandbox.client.create(NAMESPACES, None, {"metadata": {"generateName": "app-"}})
        app = App(sandbox, made["metadata"]["name"], strategy, argo_alone=True)
        await app.deploy()
        await app.commit("green")
        await app.reaches(current="green", phase="Paused")
        await app.commit("blue")
        await app.serves_only("blue")
        return app

    async def stays_down(app):
        empty = (await app.replica_sets())["green"]
        await app.reaches(phase="Degraded")
        await app.scale(7)
        await app.reaches(pods={"blue": 7})
        assert (await app.rollout())["status"]["abortedAt"] == LONG_AFTER
        assert {each["spec"]["replicas"] for each in await app.versions(REPLICA_SETS, empty)} == {0}
        await app.set_status(abort=None, abortedAt=None)
        assert (await app.reaches(phase="Paused"))["pods"]["green"]

    delay = {"scaleDownDelaySeconds": 1}
    routed = canary(40, PAUSE, trafficRouting=ISTIO, **delay)
    apps = await together(*map(tried, (canary(40, PAUSE), routed, blue_green(**delay))))
    async with killed(sandbox.argo):
        for app in apps:
            green = (await app.replica_sets())["green"]["metadata"]["labels"][POD_HASH]
            start = {"currentStepIndex": 0} if "canary" in app.strategy else {}
            await app.commit("green")
            await app.set_status(currentPodHash=green, abort=True, abortedAt=LONG_AFTER, **start)
    await together(*map(stays_down, apps))


@pytest.mark.parametrize(("delay", "pods"), [(0, 7), (600, 5), (3600, 7)])
async def test_an_aborted_preview_is_scaled_unless_argo_waits_for_its_deadline(
    deployed, delay, pods
):
    app = await deployed(blue_green(abortScaleDownDelaySeconds=delay))
    await app.commit("green")
    await app.reaches(pauses=BLUE_GREEN_PAUSE)
    await app.set_status(abort=True)
    await app.reaches(phase="Degraded", deadlines=["green"] if delay else [])
    await app.scale(7)
    await app.reaches(pods={"blue": 7, "green": pods})


async def test_the_window_drops_an_abort_but_not_for_a_replica_set_that_is_made_again(deployed):
    app = await deployed(canary(40, PAUSE))
    await app.commit("green")
    await app.reaches(pauses=STEP_PAUSE)
    await app.next_second()
    await app.commit("red")
    await app.reaches(current="red", pauses=STEP_PAUSE)
    await app.promote()
    await app.serves_only("red")

    for colour, made_again in (("green", True), ("blue", False)):
        app.spec = {}
        await app.commit(colour)
        await app.reaches(current=colour, pauses=STEP_PAUSE)
        await app.set_status(abort=True)
        before = await app.reaches(phase="Degraded", pods={"red": 5})
        if made_again:
            old = (await app.replica_sets())[colour]["metadata"]
            await app.client.delete(REPLICA_SETS, app.namespace, old["name"])
            await eventually(app.replica_sets, lambda found, colour=colour: colour in found)
        app.spec = {"rollbackWindow": {"revisions": 3}}
        await app.commit(colour)
        if made_again:
            await app.reaches(aborted=True, revision=before["revision"], pods={"red": 5})
            await app.set_status(abort=False)
            await app.reaches(pauses=STEP_PAUSE, pods={"red": 3, "green": 2})
    await app.serves_only("blue")
