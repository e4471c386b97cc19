"""A replica's listeners, and the probes and metrics that it serves in plain HTTP."""

import ssl
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial

from aiohttp import web
from prometheus_client import CollectorRegistry
from prometheus_client.aiohttp import make_aiohttp_handler

from steppin.runtime.certs.certificates import Certificates
from steppin.runtime.errors import StartupError

_FINISH_REQUESTS_SECONDS = 5.0

Obstacle = Callable[[], str | None]
"""Says why a probe fails, or gives None."""


@dataclass
class ReplicaState:
    certificates: Certificates
    serving: bool = False
    draining: bool = False

    @property
    def obstacle(self) -> str | None:
        """Never the API server's health: its outage would then take the gate down too."""
        if self.draining:
            return "draining"
        if not self.serving:
            return "starting"
        if self.certificates.expires_at <= datetime.now(UTC):
            return "the certificate has expired"
        return None


def probe_app(
    registry: CollectorRegistry, unready: Obstacle, unwell: Obstacle = lambda: None
) -> web.Application:
    async def answer(obstacle: Obstacle, _: web.Request) -> web.Response:
        found = obstacle()
        return web.Response(status=503 if found else 200, text=f"{found or 'ok'}\n")

    app = web.Application()
    app.router.add_get("/healthz", partial(answer, unwell))
    app.router.add_get("/readyz", partial(answer, unready))
    app.router.add_get("/metrics", make_aiohttp_handler(registry))
    return app


@asynccontextmanager
async def listening(
    app: web.Application, host: str | None, port: int, tls: ssl.SSLContext | None = None
) -> AsyncIterator[None]:
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=_FINISH_REQUESTS_SECONDS)
    await runner.setup()
    try:
        try:
            await web.TCPSite(runner, host, port, ssl_context=tls).start()
        except OSError as error:
            raise StartupError(f"cannot listen on {host or ''}:{port}: {error}") from error
        yield
    finally:
        await runner.cleanup()
