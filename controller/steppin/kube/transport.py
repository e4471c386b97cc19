"""HTTP exchanges with the API server: timeouts, retries, and failures turned into our errors."""

import asyncio
import itertools
import json
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Iterator, Mapping
from contextlib import AsyncExitStack, aclosing, asynccontextmanager, contextmanager
from typing import Any

import aiohttp
from kubernetes_asyncio.client import ApiClient

from steppin.kube.config import Credentials
from steppin.kube.errors import ApiError, ConfigError, KubeError, Unreachable, api_error
from steppin.kube.list_reader import members
from steppin.kube.resources import Json

Query = Mapping[str, str | int | None]

_CONNECT_SECONDS = 5.0
_RETRIES = 3
_CHUNK_BYTES = 2**16
# A longer wait is handed to the caller, who may have better things to do than sleep.
_LONGEST_RETRY_AFTER = 10.0
_LONGEST_PLAIN_MESSAGE = 300


class Transport:
    def __init__(
        self, credentials: Credentials, user_agent: str, report: Callable[[KubeError], None]
    ) -> None:
        self.server = str(credentials.configuration.host)
        self._credentials = credentials
        self._report = report
        self.date: str | None = None
        """The Date header of the last answer."""
        try:
            self._api = ApiClient(credentials.configuration)
        except OSError as error:
            raise ConfigError(
                f"cannot load the certificates of context {credentials.context!r}: {error}"
            ) from error
        self._api.user_agent = user_agent

    async def aclose(self) -> None:
        await self._api.close()

    async def call(
        self, method: str, path: str, query: Query, body: object, content_type: str, timeout: float
    ) -> Json:
        """One request and its JSON answer. The timeout applies to each attempt."""
        limits = aiohttp.ClientTimeout(total=timeout, sock_connect=_CONNECT_SECONDS)
        async with self._open_patiently(method, path, query, body, content_type, limits) as answer:
            return _decode(await answer.read(), answer.content_type)

    async def listing(
        self, path: str, query: Query, silence: float
    ) -> AsyncGenerator[tuple[str, Any], None]:
        """The `members` of one page. The reader sets the pace, so only silence is timed."""
        limits = aiohttp.ClientTimeout(sock_connect=_CONNECT_SECONDS, sock_read=silence)
        async with (
            self._open_patiently("GET", path, query, None, "application/json", limits) as answer,
            aclosing(members(answer.content.iter_chunked(_CHUNK_BYTES))) as page,
        ):
            async for member in page:
                yield member

    async def stream(self, path: str, query: Query, silence: float) -> AsyncGenerator[Json, None]:
        """The events of one watch connection, which may be quiet for `silence` seconds."""
        limits = aiohttp.ClientTimeout(sock_connect=_CONNECT_SECONDS, sock_read=silence)
        async with self._open("GET", path, query, None, "application/json", limits) as response:
            unfinished = b""
            # Split here, because aiohttp's own line reader has a length limit.
            async for chunk in response.content.iter_any():
                *lines, unfinished = (unfinished + chunk).split(b"\n")
                for line in filter(None, lines):
                    yield _watch_event(line)
                    # Buffered events arrive without ever suspending, which would starve the loop.
                    await asyncio.sleep(0)
            if unfinished:
                raise Unreachable(f"a watch on {self.server} ended in the middle of an event")

    @asynccontextmanager
    async def _open_patiently(
        self,
        method: str,
        path: str,
        query: Query,
        body: object,
        content_type: str,
        limits: aiohttp.ClientTimeout,
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        async with AsyncExitStack() as stack:
            for retries in itertools.count():
                try:
                    attempt = self._open(method, path, query, body, content_type, limits)
                    response = await stack.enter_async_context(attempt)
                    break
                except ApiError as error:
                    wait = _retry_delay(error)
                    if wait is None or retries == _RETRIES:
                        raise
                await asyncio.sleep(wait)
            yield response

    @asynccontextmanager
    async def _open(
        self,
        method: str,
        path: str,
        query: Query,
        body: object,
        content_type: str,
        limits: aiohttp.ClientTimeout,
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        async def send(authorization: str | None) -> aiohttp.ClientResponse:
            headers = {"Accept": "application/json, */*", "Content-Type": content_type}
            response: aiohttp.ClientResponse = await self._api.call_api(
                path,
                method,
                query_params=[(name, value) for name, value in query.items() if value is not None],
                header_params=headers | ({"Authorization": authorization} if authorization else {}),
                body=body,
                _preload_content=False,  # Preloading would log the body, Secrets included.
                _request_timeout=limits,
            )
            return response

        with self._reporting_failures():
            authorization = await self._credentials.authorization()
            response = await send(authorization)
            try:
                if response.status == 401 and await self._credentials.renew(authorization):
                    response.release()
                    response = await send(await self._credentials.authorization())
                self.date = response.headers.get("Date")
                if not response.ok:
                    raise await _http_failure(response)
                yield response
            finally:
                response.release()

    @contextmanager
    def _reporting_failures(self) -> Iterator[None]:
        try:
            yield
        except KubeError as error:
            self._report(error)
            raise
        except (aiohttp.ClientError, OSError) as error:
            cause = "timed out" if isinstance(error, TimeoutError) else str(error) or repr(error)
            unreachable = Unreachable(f"cannot reach the API server at {self.server}: {cause}")
            self._report(unreachable)
            raise unreachable from error


def _retry_delay(error: ApiError) -> float | None:
    """How long to wait before repeating a request that the server turned away unprocessed."""
    if error.status == 429 and error.retry_after is None:
        return 1.0
    if error.status in (429, 503) and error.retry_after is not None:
        return error.retry_after if error.retry_after <= _LONGEST_RETRY_AFTER else None
    return None


def _decode(payload: bytes, content_type: str) -> Json:
    if content_type == "text/plain":  # The health endpoints.
        return {"text": payload.decode(errors="replace")}
    document = _json_object(payload)
    if document is None:
        raise Unreachable("the answer is not a JSON object; is this a Kubernetes API server?")
    return document


def _watch_event(line: bytes) -> Json:
    event = _json_object(line) or {}
    obj = event.get("object")
    if "type" not in event or not isinstance(obj, dict):
        raise Unreachable("a watch sent something that is not an event")
    if event["type"] == "ERROR":  # An expired version comes this way, under HTTP 200.
        retry_after = (obj.get("details") or {}).get("retryAfterSeconds")
        raise api_error(obj.get("code", 500), obj.get("message", "the watch failed"), retry_after)
    return event


async def _http_failure(response: aiohttp.ClientResponse) -> ApiError:
    # Throttling and proxies answer in plain text, or with nothing at all.
    payload = await response.read()
    message = (
        (_json_object(payload) or {}).get("message")
        or payload.decode(errors="replace").strip()[:_LONGEST_PLAIN_MESSAGE]
        or response.reason
    )
    header = response.headers.get("Retry-After", "")
    return api_error(response.status, str(message), float(header) if header.isdecimal() else None)


def _json_object(payload: bytes) -> Json | None:
    try:
        document = json.loads(payload)
    except ValueError:
        return None
    return document if isinstance(document, dict) else None
