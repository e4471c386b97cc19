"""Stands between the replicas and the API server, and misbehaves when told to."""

import asyncio
import json
import random
import ssl
from collections import Counter
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass, field

import aiohttp
from aiohttp import web

from steppin.sandbox.ports import LOOPBACK

_FORWARDED = ("Authorization", "Accept", "Content-Type", "User-Agent")
_EXPIRED = {"type": "ERROR", "object": {"code": 410, "message": "too old resource version"}}


@dataclass(eq=False)
class Watch:
    resource: str
    silent: bool = False
    closed: bool = False
    ending: asyncio.Future = field(default_factory=asyncio.Future)


class FaultProxy:
    """`injected` counts the faults that reached a request."""

    def __init__(self, port, cluster):
        self.url = f"http://{LOOPBACK}:{port}"
        self.watches = []
        self.injected = Counter()
        self._port, self._upstream = port, cluster["server"]
        self._tls = ssl.create_default_context(cafile=cluster["certificate-authority"])
        self._storm = self._stall = None

    @asynccontextmanager
    async def running(self):
        app = web.Application()
        app.router.add_route("*", "/{path:.*}", self._handle)
        runner = web.AppRunner(app, access_log=None, handler_cancellation=True, shutdown_timeout=1)
        async with aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(ssl=self._tls, limit=0), timeout=aiohttp.ClientTimeout()
        ) as self._session:
            await runner.setup()
            await web.TCPSite(runner, LOOPBACK, self._port).start()
            try:
                yield self
            finally:
                await runner.cleanup()

    def end(self, watches, how):
        """`how` is "cut" or "expired"."""
        for watch in watches:
            if not watch.ending.done():
                watch.ending.set_result(how)
                self.injected[how] += 1

    def silence(self, watches):
        """They stay open and say nothing more, as behind a firewall that has forgotten them."""
        for watch in watches:
            watch.silent = True
            self.injected["silent"] += 1

    @contextmanager
    def storm(self, status, share, seed):
        self._storm = status, share, random.Random(seed)
        try:
            yield
        finally:
            self._storm = None

    @contextmanager
    def stalled(self):
        """Requests about one Rollout hang, as on an API server that is overloaded."""
        self._stall = asyncio.Event()
        try:
            yield
        finally:
            self._stall.set()

    def _fault_for(self, request):
        """An error to answer with, and whether the request is carried out all the same."""
        status, share, dice = self._storm or (None, 0, random)
        if dice.random() >= share:
            return None, True
        self.injected[status] += 1
        if status == 429:
            return web.Response(status=429, text="Slow down", headers={"Retry-After": "1"}), False
        # The worse half of a 500: the write was stored, and its writer does not know.
        return web.Response(status=status), request.method != "GET" and dice.random() < 0.5

    async def _handle(self, request):
        if self._stall and "/rollouts/" in request.path:
            await self._stall.wait()
        error, carried_out = self._fault_for(request)
        if not carried_out:
            return error
        headers = {name: request.headers[name] for name in _FORWARDED if name in request.headers}
        url, body = self._upstream + request.raw_path, await request.read()
        try:
            async with self._session.request(request.method, url, headers=headers, data=body) as up:
                if up.ok and "watch" in request.query:
                    return await self._relay_watch(request, up)
                body = await up.read()
                if error is not None:
                    return error
                return web.Response(status=up.status, body=body, content_type=up.content_type)
        except (aiohttp.ClientError, OSError):
            return _cut(request)

    async def _relay_watch(self, request, upstream):
        response = web.StreamResponse(headers={"Content-Type": "application/json"})
        await response.prepare(request)
        watch = Watch(request.path.rpartition("/")[2])

        async def relay():
            async for line in upstream.content:
                if not watch.silent:
                    await response.write(line)

        self.watches.append(watch)
        relaying = asyncio.create_task(relay())
        try:
            await asyncio.wait([relaying, watch.ending], return_when=asyncio.FIRST_COMPLETED)
            if watch.silent:
                await watch.ending
            if not watch.ending.done():
                relaying.result()
            elif watch.ending.result() == "cut":
                return _cut(request)
            else:
                await response.write(json.dumps(_EXPIRED).encode() + b"\n")
            return response
        finally:
            watch.closed = True
            self.watches.remove(watch)
            relaying.cancel()
            await asyncio.gather(relaying, return_exceptions=True)


def _cut(request):
    if request.transport is not None:
        request.transport.abort()
    return web.Response(status=502)
