"""How long a router has the wrong weight, after a sync has applied Git's copy of it."""

import asyncio
import statistics
import time
from contextlib import aclosing

from steppin.sandbox.kinds import TRAEFIK_SERVICES
from tests.support.routers.cases import CASES
from tests.support.routers.routed import Routed, routers_sandbox

ROUNDS = 31
REST_SECONDS = 1.0


async def measure():
    """Argo does not watch a TraefikService, so only steppin's wake can put it right."""
    async with routers_sandbox() as sandbox:
        await sandbox.start_steppin()
        app = Routed(sandbox, "overwritten", CASES["traefik"])
        await app.deploy()
        await app.commit("green")
        times = []
        for _ in range(ROUNDS):
            await app.rests()
            await asyncio.sleep(REST_SECONDS)
            times.append(await _seconds_wrong(app))
        yield (
            f"from an overwrite to the right weight: median {statistics.median(times):.2f} s, "
            f"at worst {max(times):.2f} s, in {ROUNDS} rounds (target 2 s)"
        )


async def _seconds_wrong(app):
    right = (await app.client.get(TRAEFIK_SERVICES, app.namespace, "web"))["spec"]
    started = time.perf_counter()
    (wrong,) = await app.sandbox.apply(*app.case.synced, namespace=app.namespace)
    assert wrong["spec"] != right
    version = wrong["metadata"]["resourceVersion"]
    events = app.client.watch(TRAEFIK_SERVICES, app.namespace, resource_version=version, seconds=60)
    async with aclosing(events):
        async for _, each in events:
            if each.get("spec") == right:
                return time.perf_counter() - started
    raise TimeoutError("The weight was still wrong after a minute.")
