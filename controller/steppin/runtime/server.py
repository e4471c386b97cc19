"""The two listeners: admission over TLS, and probes and metrics in plain HTTP."""

import base64
import json
import logging
import ssl
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from datetime import UTC, datetime

from aiohttp import web
from prometheus_client.aiohttp import make_aiohttp_handler
from pydantic import ValidationError

from steppin.core.model import Json, Model, first_problem
from steppin.runtime.admission import Admission, Answer, Request
from steppin.runtime.argo_identity import ArgoIdentityCheck
from steppin.runtime.certificates import Certificates
from steppin.runtime.errors import StartupError
from steppin.runtime.metrics import Metrics

log = logging.getLogger(__name__)

# The API server stores objects of up to 3 MiB, and a review holds two and an envelope.
MAX_BODY_BYTES = 7 * 1024 * 1024
_FINISH_REQUESTS_SECONDS = 5.0

Judge = Callable[[Request], Awaitable[Answer]]
Handler = Callable[[web.Request], Awaitable[web.StreamResponse]]


@dataclass
class Readiness:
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


class _Review(Model):
    request: Request


def webhook_app(
    admission: Admission, argo_check: ArgoIdentityCheck, metrics: Metrics, readiness: Readiness
) -> web.Application:
    async def people(request: Request) -> Answer:
        argo_check.notice(request)
        return await admission.people(request)

    app = web.Application(client_max_size=MAX_BODY_BYTES)
    for judge in (admission.gate, people, admission.window, admission.admit, admission.switch):
        app.router.add_post(f"/{judge.__name__}", _handler(judge, metrics, readiness))
    return app


def probe_app(metrics: Metrics, readiness: Readiness) -> web.Application:
    async def alive(_: web.Request) -> web.Response:
        return web.Response(text="ok\n")

    async def ready(_: web.Request) -> web.Response:
        obstacle = readiness.obstacle
        return web.Response(status=503 if obstacle else 200, text=f"{obstacle or 'ok'}\n")

    app = web.Application()
    app.router.add_get("/healthz", alive)
    app.router.add_get("/readyz", ready)
    app.router.add_get("/metrics", make_aiohttp_handler(metrics.registry))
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


def _handler(judge: Judge, metrics: Metrics, readiness: Readiness) -> Handler:
    name = judge.__name__

    async def handle(http: web.Request) -> web.StreamResponse:
        started, result = time.perf_counter(), "malformed"
        try:
            request = await _read(http)
            answer = await _judged(judge, request)
            result = answer.result
        finally:
            metrics.answered(name, result, time.perf_counter() - started)
        if answer.refusal:
            fields = {"webhook": name, "user": request.user_info.username, "detail": answer.refusal}
            log.info("Refused a write", extra=fields)
        response = web.json_response(_review(request.uid, answer))
        if readiness.draining:  # The API server keeps connections open, even to a leaving pod.
            response.force_close()
        return response

    return handle


async def _read(http: web.Request) -> Request:
    if (http.content_length or 0) > MAX_BODY_BYTES:
        raise web.HTTPRequestEntityTooLarge(MAX_BODY_BYTES, http.content_length or 0)
    try:
        return _Review.model_validate_json(await http.read()).request
    except ValidationError as error:
        raise web.HTTPBadRequest(text=f"Not an AdmissionReview: {first_problem(error)}") from None


async def _judged(judge: Judge, request: Request) -> Answer:
    """An HTTP error leaves the outcome to the webhook's failurePolicy."""
    try:
        return await judge(request)
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        log.exception("Cannot judge a request", extra={"webhook": judge.__name__})
        cause = first_problem(error) if isinstance(error, ValidationError) else repr(error)
        raise web.HTTPBadRequest(text=f"Not an object for this webhook: {cause}") from None


def _review(uid: str, answer: Answer) -> Json:
    response: Json = {"uid": uid, "allowed": answer.refusal is None}
    if answer.refusal is not None:
        response["status"] = {"code": 403, "reason": "Forbidden", "message": answer.refusal}
    if answer.patch:
        response["patchType"] = "JSONPatch"
        response["patch"] = base64.b64encode(json.dumps(answer.patch).encode()).decode()
    if answer.warnings:
        response["warnings"] = answer.warnings
    return {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response}
