"""Routers that steppin cannot read, or cannot read yet. Each waits out a minute, side by side."""

import pytest

from steppin.sandbox.waiting import eventually
from tests.support.pace import together
from tests.support.routers.cases import CASES, GATEWAY, Case, gateway, gateway_route
from tests.support.routers.routed import PLUGIN, Routed, install_kinds, routers_sandbox

pytestmark = pytest.mark.skipif(not PLUGIN, reason="needs the real Argo and GATEWAY_API_PLUGIN")

UNKNOWN = "example/router"
RBAC = "rbac.authorization.k8s.io"


async def test_an_unread_router_is_named_and_woken_and_a_late_one_is_read():
    async with routers_sandbox(GATEWAY, UNKNOWN) as sandbox:
        await install_kinds(sandbox, [gateway_route()])
        await sandbox.start_steppin(kubeconfig=await account_closed_to(sandbox, "traefik.io"))
        # Both names run one program, which writes a route that steppin is not told of.
        routing = gateway(
            httpRouteSelector={"matchExpressions": [{"key": "a", "operator": "DoesNotExist"}]}
        )
        routing["plugins"][UNKNOWN] = {}
        plugins = Routed(sandbox, "plugins", Case(routing, (gateway_route(),)))
        await together(
            is_named_and_woken(Routed(sandbox, "closed", CASES["traefik"]), "TraefikService web"),
            is_named_and_woken(plugins, f"the plugin {UNKNOWN}"),
            is_read_once_installed(sandbox),
        )


async def is_named_and_woken(app, name):
    await app.deploy()
    await app.commit("green")
    ready = await app.rests()
    assert ready["status"] == "True"
    assert name in ready["message"].partition("steppin cannot read")[2]

    right = await app.routing()
    for _ in range(2):  # The first could be put right by a pass that Argo had coming anyway.
        await app.overwrite(app.case.synced[0])
        await eventually(app.routing, lambda seen: seen == right, timeout=75, interval=1)


async def is_read_once_installed(sandbox):
    smi = CASES["smi"]
    app = Routed(sandbox, "late", CASES["nginx"])
    await app.deploy()
    app.case = smi
    await app.commit("green")
    await eventually(app.status, lambda status: status["images"] == ["web:green"])

    await install_kinds(sandbox, smi.made)
    await app.says(lambda r: r["reason"] == "Held" and "cannot read" not in r["message"])
    right = await app.routing()
    await app.overwrite(smi.made[0])
    await eventually(app.routing, lambda seen: seen == right, timeout=20)


async def account_closed_to(sandbox, group):
    served = (await sandbox.client.request("GET", "/apis"))["groups"]
    groups = {"", "split.smi-spec.io", *(each["name"] for each in served)} - {group}
    name = {"metadata": {"name": "steppin"}}
    rules = [{"apiGroups": sorted(groups), "resources": ["*"], "verbs": ["*"]}]
    binding = {
        "roleRef": {"apiGroup": RBAC, "kind": "ClusterRole", "name": "steppin"},
        "subjects": [{"kind": "ServiceAccount", "namespace": "default", "name": "steppin"}],
    }
    await sandbox.apply(
        {"apiVersion": "v1", "kind": "ServiceAccount", **name},
        {"apiVersion": f"{RBAC}/v1", "kind": "ClusterRole", "rules": rules, **name},
        {"apiVersion": f"{RBAC}/v1", "kind": "ClusterRoleBinding", **binding, **name},
    )
    return await sandbox.control_plane.kubeconfig_for("default", "steppin")
