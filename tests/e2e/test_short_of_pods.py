"""When either version lacks pods, traffic stays within the pin, and the status says what is so."""

from steppin.sandbox.kinds import VIRTUAL_SERVICES
from steppin.sandbox.waiting import eventually
from tests.support.manifests import ISTIO, NGINX, PAUSE, POD_HASH, blue_green, canary
from tests.support.pace import together

TWO_HOLDS = canary(10, PAUSE, 80, PAUSE, trafficRouting=NGINX)


async def lose_pods(app, colour, count):
    name = (await app.replica_sets())[colour]["metadata"]["name"]
    await app.sandbox.make_pods_unavailable(app.namespace, name, count)

    async def unavailable():
        version = (await app.replica_sets())[colour]
        return version["spec"]["replicas"] - version["status"].get("availableReplicas", 0)

    await eventually(unavailable, lambda found: found == count)


def refusal(app):
    return f"{app.namespace}/web: steppin refuses to switch Service canary"


async def held_at_80_with_stable_pods_short(deployed):
    app = await deployed(TWO_HOLDS, replicas=10)
    await app.commit("green", "80%")
    await app.holds(weight=80)
    await lose_pods(app, "blue", 3)
    await app.reaches(reason="WaitingForPods")
    return app


async def test_a_step_back_waits_until_the_stable_pods_can_carry_their_share(deployed):
    app = await held_at_80_with_stable_pods_short(deployed)
    await app.commit("green", "10%")
    state = await app.reaches(ready="False", reason="StablePodsUnavailable")
    assert (state["weight"], state["pods"]) == (80, {"green": 8, "blue": 10})
    assert "for 10% the stable version needs 9 available pods" in state["message"]

    await lose_pods(app, "blue", 0)
    await app.holds(weight=10, pods={"green": 1, "blue": 10})


async def test_the_next_image_does_not_inherit_a_weight_that_argo_cannot_lower(deployed):
    async def scenario(way_out):
        app = await held_at_80_with_stable_pods_short(deployed)
        await app.commit("red", "10%")
        await app.reaches(reason="StablePodsUnavailable", pods={"green": 8, "red": 1, "blue": 10})
        await eventually(app.sandbox.argo.log.read_text, lambda log: refusal(app) in log)
        red = (await app.replica_sets())["red"]["metadata"]["labels"][POD_HASH]
        selectors = (
            each["spec"]["selector"] for each in await app.recording.versions("Service", "canary")
        )
        assert red not in {each.get(POD_HASH) for each in selectors}
        await way_out(app)

    async def pods_return(app):
        await lose_pods(app, "blue", 0)
        await app.holds(weight=10, canary_service="red", pods={"red": 1, "blue": 10})

    async def revert(app):
        await app.commit("blue", "10%")
        await app.reaches(canary_service="blue")

    async def abort(app):
        await app.set_status(abort=True)
        await app.reaches(reason="Aborted")
        await lose_pods(app, "blue", 0)
        await app.reaches(canary_service="blue", weight=0)

    await together(*map(scenario, (pods_return, revert, abort)))


async def test_a_step_back_that_would_first_raise_the_weight_is_not_taken(deployed):
    app = await deployed(canary(60, 5, 30, trafficRouting=NGINX))
    await app.commit("green", "30%")
    await app.holds(weight=30)
    await app.commit("green", "5%")
    state = await app.reaches(reason="CannotStepBack", index=2, weight=30)
    assert "Argo would first route 60%" in state["message"]


async def test_a_hold_that_lacks_its_pods_stalls_at_the_progress_deadline(deployed):
    async def scenario(strategy, pin):
        app = await deployed(strategy, replicas=1)
        await app.commit("green", pin)
        await app.holds()
        app.spec["progressDeadlineSeconds"] = 2
        await app.commit("green", pin)
        await lose_pods(app, "green", 1)
        await app.reaches(ready="False", reason="ProgressDeadlineExceeded")
        await lose_pods(app, "green", 0)
        await app.holds()

    await together(scenario(TWO_HOLDS, "10%"), scenario(blue_green(), "preview"))


async def test_routing_with_no_router_and_no_services_is_held(deployed):
    app = await deployed({"canary": canary(20, 60)["canary"] | {"trafficRouting": {}}})
    await app.commit("green", "20%")
    await app.holds(pods={"green": 1, "blue": 5})
    assert (await app.pin_status())["traffic"] == "20%"


async def test_a_route_that_argo_has_dropped_is_set_again(deployed):
    header = {"name": "beta", "match": [{"headerName": "beta", "headerValue": {"exact": "yes"}}]}
    steps = [{"setCanaryScale": {"replicas": 1}}, {"setHeaderRoute": header}, PAUSE, 20]
    app = await deployed(
        canary(*steps, trafficRouting=ISTIO | {"managedRoutes": [{"name": "beta"}]})
    )
    await app.commit("green", "1")
    await app.holds(index=2)

    await lose_pods(app, "green", 1)
    await app.reaches(ready="Unknown", index=0)
    await lose_pods(app, "green", 0)
    await app.holds(index=2)
    routes = (await app.client.get(VIRTUAL_SERVICES, app.namespace, "web"))["spec"]["http"]
    assert [each["name"] for each in routes] == ["beta", "primary"]


async def test_a_version_that_is_to_stay_down_inherits_no_weight_from_a_shrunken_stable(deployed):
    strategy = canary(10, PAUSE, 80, PAUSE, trafficRouting=NGINX, dynamicStableScale=True)
    app, named = await deployed(strategy, replicas=10), {"forImages": ["web:green"]}
    await app.commit("green", "80%", **named)
    await app.holds(weight=80, pods={"green": 8, "blue": 2})
    await lose_pods(app, "blue", 2)
    await app.commit("red", "80%", **named)
    await app.reaches(reason="StablePodsUnavailable", current="red", canary_service="green")
    await eventually(app.sandbox.argo.log.read_text, lambda log: refusal(app) in log)
    await lose_pods(app, "blue", 0)
    await app.reaches(reason="ImagesNotApproved", weight=0, pods={"blue": 10})
    red = (await app.replica_sets())["red"]["metadata"]["labels"][POD_HASH]
    versions = await app.recording.versions("Service", "canary")
    assert red not in {each["spec"]["selector"].get(POD_HASH) for each in versions}
