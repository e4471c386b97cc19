import json

import pytest
from aiohttp import web

from steppin.kube.errors import Unreachable
from steppin.kube.list_reader import members
from steppin.kube.resources import CONFIG_MAPS, DEPLOYMENTS

ITEMS = [{"a": 'é€😀 "items":[{}], \\'}, {"items": [1, 2.5, None]}, {}]
METADATA = {"resourceVersion": "7"}


async def chunks(text, size, sent=None):
    payload = text.encode()
    for start in range(0, len(payload), size):
        if sent is not None:
            sent.append(start)
        yield payload[start : start + size]


async def read(text, size):
    return [member async for member in members(chunks(text, size))]


@pytest.mark.parametrize("indent", [None, 2])
async def test_it_reads_the_same_wherever_the_bytes_are_cut(indent):
    page = {"kind": "List", "items": ITEMS, "metadata": METADATA}
    text = json.dumps(page, indent=indent, ensure_ascii=False)
    wanted = [("kind", "List"), *(("items", each) for each in ITEMS), ("metadata", METADATA)]
    for size in range(1, len(text) + 1):
        assert await read(text, size) == wanted


@pytest.mark.parametrize("items", [[], None])
async def test_an_empty_list(items):
    text = json.dumps({"metadata": METADATA, "items": items})
    assert await read(text, 5) == [("metadata", METADATA)]


async def test_a_list_that_is_cut_short_never_passes_for_a_whole_one():
    text = json.dumps({"metadata": METADATA, "items": ITEMS})
    for length in range(len(text)):
        with pytest.raises(Unreachable):
            await read(text[:length], 7)


async def test_it_reads_little_ahead_of_the_object_that_it_gives():
    text, sent, given = json.dumps({"items": [{"a": "x" * 990}] * 50}), [], 0
    async for _ in members(chunks(text, 100, sent)):
        given += 1
        assert sent[-1] < (given + 2) * 1000
    assert given == 50


async def test_a_scan_follows_the_pages_and_waits_out_throttling(script, scripted_client):
    script.answers = [
        {"metadata": METADATA | {"continue": "token"}, "items": [{"n": 1}]},
        web.Response(status=429, headers={"Retry-After": "0"}),
        {"items": [{"n": 2}], "metadata": METADATA},
    ]
    seen = []
    assert await scripted_client.scan(DEPLOYMENTS, None, seen.append) == "7"
    assert seen == [{"apiVersion": "apps/v1", "kind": "Deployment", "n": n} for n in (1, 2)]
    assert [each.query.get("continue") for each in script.requests] == [None, "token", "token"]


@pytest.mark.parametrize("text", ["<html>", "[]", "{}"])
async def test_an_answer_from_something_else_is_no_empty_list(script, scripted_client, text):
    script.answers = [web.Response(text=text)]
    with pytest.raises(Unreachable):
        await scripted_client.scan(DEPLOYMENTS, None, print)


async def test_a_scan_loses_nothing_of_large_objects(client, namespace):
    """Large enough for the API server to compress the page, and for each to span many chunks."""
    for name in ("a", "b", "c"):
        data = {f"setting-{n}": f"{name} € {n:0200}" for n in range(1000)}
        await client.create(CONFIG_MAPS, namespace, {"metadata": {"name": name}, "data": data})
    seen = []
    await client.scan(CONFIG_MAPS, namespace, seen.append)
    assert len(seen) == 3
    assert seen == await client.list(CONFIG_MAPS, namespace)
