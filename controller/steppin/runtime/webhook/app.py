"""Takes AdmissionReviews off the wire, and puts the answers back on it."""

import base64
import json
import logging
import time
from collections.abc import Awaitable, Callable

from aiohttp import web
from pydantic import ValidationError

from steppin.core.model import Json, Model, first_problem
from steppin.runtime.metrics import Metrics
from steppin.runtime.server import ReplicaState
from steppin.runtime.webhook.argo_identity import ArgoIdentityCheck
from steppin.runtime.webhook.handlers import Admission, AdmissionRequest, Answer

log = logging.getLogger(__name__)

# The API server stores objects of up to 3 MiB, and a review holds two and an envelope.
MAX_BODY_BYTES = 7 * 1024 * 1024
Judge = Callable[[AdmissionRequest], Awaitable[Answer]]
Handler = Callable[[web.Request], Awaitable[web.StreamResponse]]


class _Review(Model):
    request: AdmissionRequest


def webhook_app(
    admission: Admission, argo_check: ArgoIdentityCheck, metrics: Metrics, readiness: ReplicaState
) -> web.Application:
    async def people(request: AdmissionRequest) -> Answer:
        argo_check.notice(request)
        return await admission.people(request)

    app = web.Application(client_max_size=MAX_BODY_BYTES)
    on_status = (admission.start, admission.gate, people, admission.window)
    for judge in (*on_status, admission.admit, admission.switch):
        app.router.add_post(f"/{judge.__name__}", _handler(judge, metrics, readiness))
    return app


def _handler(judge: Judge, metrics: Metrics, readiness: ReplicaState) -> Handler:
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


async def _read(http: web.Request) -> AdmissionRequest:
    if (http.content_length or 0) > MAX_BODY_BYTES:
        raise web.HTTPRequestEntityTooLarge(MAX_BODY_BYTES, http.content_length or 0)
    try:
        return _Review.model_validate_json(await http.read()).request
    except ValidationError as error:
        raise web.HTTPBadRequest(text=f"Not an AdmissionReview: {first_problem(error)}") from None


async def _judged(judge: Judge, request: AdmissionRequest) -> Answer:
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
