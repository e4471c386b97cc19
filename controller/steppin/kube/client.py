"""The Kubernetes API's verbs, on plain JSON."""

import asyncio
import builtins
from collections.abc import AsyncGenerator, AsyncIterator, Callable
from contextlib import aclosing, asynccontextmanager
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from pathlib import Path

from steppin.kube.config import Credentials, load_credentials
from steppin.kube.errors import KubeError, NotFound, Unreachable
from steppin.kube.list_reader import ITEMS
from steppin.kube.resources import Json, Resource
from steppin.kube.transport import Query, Transport

MERGE_PATCH = "application/merge-patch+json"
STRATEGIC_MERGE_PATCH = "application/strategic-merge-patch+json"
_APPLY_PATCH = "application/apply-patch+yaml"

# Longer than a webhook's default 10 s, so that a write reports the webhook that stalled it.
REQUEST_SECONDS = 15.0
# Decoding a page blocks the loop, for a few milliseconds at this size.
PAGE_SIZE = 100

_SELF_SUBJECT_REVIEWS = Resource(
    "authentication.k8s.io", "v1", "selfsubjectreviews", "SelfSubjectReview", namespaced=False
)


class Client:
    """Every method raises only KubeErrors. `namespace=None` is the whole cluster."""

    def __init__(self, credentials: Credentials, field_manager: str) -> None:
        self._transport = Transport(credentials, user_agent=field_manager, report=self._report)
        self._field_manager = field_manager
        self.namespace = credentials.namespace
        self.context = credentials.context
        self.server = self._transport.server
        # Hears of every failed attempt, routine 404s and 409s included.
        self.on_error: Callable[[KubeError], None] | None = None

    async def aclose(self) -> None:
        await self._transport.aclose()

    async def request(
        self,
        method: str,
        path: str,
        *,
        query: Query | None = None,
        body: object = None,
        content_type: str | None = None,
        timeout: float = REQUEST_SECONDS,
    ) -> Json:
        """Any call. A PATCH is a merge patch by default; plain text comes as `{"text": ...}`."""
        content_type = content_type or (MERGE_PATCH if method == "PATCH" else "application/json")
        return await self._transport.call(method, path, query or {}, body, content_type, timeout)

    async def get(self, resource: Resource, namespace: str | None, name: str) -> Json:
        return await self.request("GET", resource.path(namespace, name))

    async def find(self, resource: Resource, namespace: str | None, name: str) -> Json | None:
        try:
            return await self.get(resource, namespace, name)
        except NotFound:
            return None

    async def pages(
        self,
        resource: Resource,
        namespace: str | None = None,
        *,
        label_selector: str | None = None,
        field_selector: str | None = None,
        page_size: int = PAGE_SIZE,
    ) -> AsyncIterator[Json]:
        """One consistent list, a page at a time. Raises Gone if it expires on the way."""
        query = _list_query(label_selector, field_selector, page_size)
        while True:
            page = await self.request("GET", resource.path(namespace), query=query)
            # Lists of built-in kinds leave the type out of their items.
            page["items"] = [_typed(resource, item) for item in page.get("items") or []]
            yield page
            query["continue"] = page["metadata"].get("continue")
            if not query["continue"]:
                return

    async def scan(
        self,
        resource: Resource,
        namespace: str | None,
        visit: Callable[[Json], None],
        *,
        label_selector: str | None = None,
        field_selector: str | None = None,
    ) -> str:
        """As `pages`, holding one object at a time. Returns the list's resourceVersion."""
        query = _list_query(label_selector, field_selector, PAGE_SIZE)
        while True:
            metadata: Json = {}
            page = self._transport.listing(resource.path(namespace), query, REQUEST_SECONDS)
            async with aclosing(page):
                async for name, value in page:
                    if name == ITEMS:
                        visit(_typed(resource, value))
                        await asyncio.sleep(0)  # Webhooks share this loop.
                    elif name == "metadata":
                        metadata = value
            if "resourceVersion" not in metadata:
                raise Unreachable(f"a list from {self.server} has no resourceVersion")
            query["continue"] = metadata.get("continue")
            if not query["continue"]:
                return str(metadata["resourceVersion"])

    async def list(
        self,
        resource: Resource,
        namespace: str | None = None,
        *,
        label_selector: str | None = None,
        field_selector: str | None = None,
    ) -> builtins.list[Json]:
        pages = self.pages(
            resource, namespace, label_selector=label_selector, field_selector=field_selector
        )
        return [item async for page in pages for item in page["items"]]

    async def create(
        self, resource: Resource, namespace: str | None, body: Json, *, dry_run: bool = False
    ) -> Json:
        path = resource.path(namespace)
        query = self._write_options(dry_run)
        return await self.request("POST", path, query=query, body=_typed(resource, body))

    async def replace(
        self,
        resource: Resource,
        namespace: str | None,
        body: Json,
        *,
        subresource: str | None = None,
    ) -> Json:
        path = resource.path(namespace, body["metadata"]["name"], subresource)
        query = self._write_options()
        return await self.request("PUT", path, query=query, body=_typed(resource, body))

    async def patch(
        self,
        resource: Resource,
        namespace: str | None,
        name: str,
        body: Json,
        *,
        subresource: str | None = None,
        dry_run: bool = False,
        content_type: str = MERGE_PATCH,
    ) -> Json:
        """With `metadata.resourceVersion` in the body, raises Conflict if the object has moved."""
        path = resource.path(namespace, name, subresource)
        query = self._write_options(dry_run)
        return await self.request("PATCH", path, query=query, body=body, content_type=content_type)

    async def apply(self, resource: Resource, namespace: str | None, body: Json) -> Json:
        """Server-side apply: creates the object if need be, and takes fields from other owners."""
        return await self.request(
            "PATCH",
            resource.path(namespace, body["metadata"]["name"]),
            query={**self._write_options(), "force": "true"},
            body=_typed(resource, body),
            content_type=_APPLY_PATCH,
        )

    async def delete(
        self,
        resource: Resource,
        namespace: str | None,
        name: str,
        *,
        resource_version: str | None = None,
        uid: str | None = None,
    ) -> Json:
        """Raises Conflict if the object's version or UID is not the one given."""
        options = {"preconditions": {"resourceVersion": resource_version, "uid": uid}}
        return await self.request("DELETE", resource.path(namespace, name), body=options)

    async def watch(
        self,
        resource: Resource,
        namespace: str | None = None,
        *,
        resource_version: str,
        label_selector: str | None = None,
        field_selector: str | None = None,
        seconds: int = 45,
    ) -> AsyncGenerator[tuple[str, Json], None]:
        """The ADDED, MODIFIED, DELETED and BOOKMARK events of one connection.

        The server is asked to close it after `seconds`. Bookmarks are no heartbeat, so that close
        is the only sign of life to rely on: silence for a quarter longer raises Unreachable.
        """
        query: Query = {
            "watch": "true",
            "allowWatchBookmarks": "true",
            "resourceVersion": resource_version,
            "timeoutSeconds": seconds,
            "labelSelector": label_selector,
            "fieldSelector": field_selector,
        }
        stream = self._transport.stream(resource.path(namespace), query, silence=seconds * 1.25)
        async with aclosing(stream):
            async for event in stream:
                yield event["type"], event["object"]

    async def now(self) -> datetime:
        """By the API server's clock, to the second. By ours, if a proxy drops the header."""
        await self.request("GET", "/version")
        date = self._transport.date
        return parsedate_to_datetime(date) if date else datetime.now(UTC)

    async def serves(self, resource: Resource) -> bool:
        """Whether the cluster has this kind. It asks discovery, which needs no rights."""
        try:
            group = await self.request("GET", resource.group_path)
        except NotFound:
            return False
        return any(each["name"] == resource.plural for each in group["resources"])

    async def whoami(self) -> str:
        review = await self.create(_SELF_SUBJECT_REVIEWS, None, {})
        return str(review["status"]["userInfo"]["username"])

    def _write_options(self, dry_run: bool = False) -> Query:
        return {"fieldManager": self._field_manager, "dryRun": "All" if dry_run else None}

    def _report(self, error: KubeError) -> None:
        if self.on_error is not None:
            self.on_error(error)


@asynccontextmanager
async def connect(
    kubeconfig: Path | None = None, context: str | None = None, *, field_manager: str = "steppin"
) -> AsyncIterator[Client]:
    """A client for the cluster that kubectl would use, or else the one this pod runs in."""
    async with aclosing(
        Client(await load_credentials(kubeconfig, context), field_manager)
    ) as client:
        yield client


def _list_query(labels: str | None, fields: str | None, limit: int) -> dict[str, str | int | None]:
    return {"labelSelector": labels, "fieldSelector": fields, "limit": limit}


def _typed(resource: Resource, body: Json) -> Json:
    return {"apiVersion": resource.api_version, "kind": resource.kind, **body}
