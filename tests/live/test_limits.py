"""Where real traffic may start, and that it stops by itself."""

import subprocess

import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer

from steppin.sandbox import real_argo
from steppin.sandbox.errors import SandboxError
from tests.support.live.cluster import LiveCluster
from tests.support.live.load import Load


async def test_it_refuses_a_network_with_more_than_loopback_before_it_runs_anything(monkeypatch):
    monkeypatch.setattr(real_argo, "_is_exposed", lambda interface: True)
    monkeypatch.setattr(subprocess, "Popen", lambda command, **_: pytest.fail(f"ran {command}"))
    with pytest.raises(SandboxError, match=r"Real traffic needs .* scripts/loopback-only"):
        async with LiveCluster.start():
            pass


@pytest.fixture
async def url():
    async def name_the_host(request):
        return web.Response(text=request.host)

    async with RawTestServer(name_the_host) as server:
        yield str(server.make_url(""))


async def test_a_load_ends_with_its_requests(url):
    async with Load.start(url, "blue", requests=3) as load:
        with pytest.raises(SandboxError, match="ended after 3 requests"):
            await load.take(4)
    assert [each.version for each in load.answers] == ["blue"] * 3


async def test_a_load_ends_with_its_time(url):
    async with Load.start(url, "blue", requests=500, seconds=0.1) as load:
        with pytest.raises(SandboxError, match="ended"):
            await load.take(500)
