import asyncio
import json
from contextlib import asynccontextmanager

import pytest
from aiohttp import web

from steppin.kube import watch
from steppin.kube.backoff import Backoff
from steppin.kube.errors import NotFound, Unreachable
from steppin.kube.resources import CONFIG_MAPS, CRDS, Resource
from steppin.kube.watch import Informer
from steppin.sandbox.waiting import eventually
from tests.support.pace import running


@pytest.fixture(autouse=True)
def short_backoff(monkeypatch):
    monkeypatch.setattr(watch, "_BACKOFF", Backoff(first=0.01, longest=0.1))
    monkeypatch.setattr(watch, "_ABSENT_SECONDS", 0.05)
    monkeypatch.setattr(watch, "_DENIED_SECONDS", 0.05)


def number_in(obj):
    """0 is of no interest, and a word cannot be parsed."""
    return int(obj["data"]["n"]) or None


@asynccontextmanager
async def informing(client, **options):
    changes = []

    def note(key, old, new):
        changes.append((key[1], old, new))

    informer = Informer(client, CONFIG_MAPS, number_in, note, **options)
    async with running(informer.run()):
        await eventually(informer.synced.is_set, interval=0.01)
        yield informer, changes


def config_map(name, n, **metadata):
    return {"metadata": {"name": name, **metadata}, "data": {"n": str(n)}}


@pytest.fixture
def put(client, namespace):
    return lambda name, n: client.apply(CONFIG_MAPS, namespace, config_map(name, n))


async def test_follows_changes_and_isolates_a_malformed_object(client, namespace, put, caplog):
    await put("a", 1)
    await put("bad", "word")
    async with informing(client, namespace=namespace) as (informer, changes):
        await put("dull", 0)
        await put("b", 2)
        await put("b", 0)
        await put("bad", 3)
        await client.delete(CONFIG_MAPS, namespace, "a")
        await eventually(lambda: ("a", 1, None) in changes)

    assert changes == [
        ("a", None, 1),
        ("b", None, 2),
        ("b", 2, None),
        ("bad", None, 3),
        ("a", 1, None),
    ]
    assert informer.items == {(namespace, "bad"): 3}
    assert f"{namespace}/bad" in [getattr(record, "object", None) for record in caplog.records]


async def test_our_own_write_is_seen_at_once_and_never_undone(link, linked_client, namespace, put):
    await put("a", 1)
    async with informing(linked_client, namespace=namespace) as (informer, changes):
        link.stall()
        older = await put("a", 2)
        informer.remember(await put("a", 3))
        informer.remember(older)
        assert informer.get((namespace, "a")) == 3
        assert changes == [("a", None, 1)]

        link.resume()
        await eventually(lambda: len(changes) > 1)
        assert changes == [("a", None, 1), ("a", 1, 3)]


async def test_a_late_response_does_not_revive_a_deleted_object(client, namespace, put):
    async with informing(client, namespace=namespace) as (informer, changes):
        response = await put("a", 1)
        await client.delete(CONFIG_MAPS, namespace, "a")
        await eventually(lambda: ("a", 1, None) in changes)
        informer.remember(response)
        assert informer.items == {}


async def test_a_cut_watch_resumes_without_missing_a_version(link, linked_client, namespace, put):
    async with informing(linked_client, namespace=namespace) as (_, changes):
        await put("a", 1)
        await eventually(lambda: changes)
        link.stall()
        await link.cut()
        await put("a", 2)
        await put("a", 3)
        link.resume()
        await eventually(lambda: changes[-1][2] == 3)
    assert changes == [("a", None, 1), ("a", 1, 2), ("a", 2, 3)]


async def test_catches_up_after_a_restart_of_the_api_server(
    control_plane, client, link, linked_client, namespace, put
):
    for name in ("same", "changed", "deleted"):
        await put(name, 1)
    async with informing(linked_client, namespace=namespace) as (informer, changes):
        changes.clear()
        link.stall()
        await link.cut()
        await put("changed", 2)
        await client.delete(CONFIG_MAPS, namespace, "deleted")
        await control_plane.restart_api_server()
        link.resume()
        await eventually(lambda: len(changes) >= 2)
    assert sorted(changes) == [("changed", 1, 2), ("deleted", 1, None)]
    assert informer.items == {(namespace, "same"): 1, (namespace, "changed"): 2}


async def test_on_error_can_make_a_missing_kind_fatal(client):
    def give_up(error):
        raise error

    absent = Resource("absent.example", "v1", "things", "Thing")
    with pytest.raises(NotFound):
        await Informer(client, absent, number_in, print, on_error=give_up).run()


def page(version, *items, more=None):
    return {"metadata": {"resourceVersion": str(version), "continue": more}, "items": list(items)}


def events(*pairs):
    lines = (json.dumps({"type": kind, "object": obj}) + "\n" for kind, obj in pairs)
    return web.Response(text="".join(lines))


def bookmark(version):
    return "BOOKMARK", {"metadata": {"resourceVersion": str(version)}}


async def calls(script, count):
    await eventually(lambda: len(script.requests) >= count, interval=0.01)
    return [
        f"watch {request.query['resourceVersion']}" if "watch" in request.query else "list"
        for request in script.requests[:count]
    ]


@pytest.mark.parametrize(
    ("answer", "next_call"),
    [
        pytest.param(lambda: events(bookmark(9)), "watch 9", id="bookmark"),
        pytest.param(events, "watch 5", id="closed at once"),
        pytest.param(lambda: web.Response(status=503), "watch 5", id="empty 503"),
        pytest.param(lambda: web.Response(status=429, text="Slow down"), "watch 5", id="plain 429"),
        pytest.param(lambda: web.Response(text="nonsense\n"), "watch 5", id="not an event"),
        pytest.param(lambda: events(("ERROR", {"code": 410})), "list", id="expired"),
        pytest.param(
            lambda: events(("ERROR", {"code": 504, "message": "Too large resource version: 5"})),
            "list",
            id="etcd restored",
        ),
    ],
)
async def test_a_short_watch_is_followed_by_growing_pauses(
    script, scripted_client, monkeypatch, answer, next_call
):
    failure_counts = []
    monkeypatch.setattr(watch, "_HEALTHY_WATCH_SECONDS", 60)
    monkeypatch.setattr(Backoff, "delay", lambda _, count, error: failure_counts.append(count) or 0)
    script.answers = [page(5), answer(), web.Response(status=500)]
    async with informing(scripted_client):
        assert await calls(script, 4) == ["list", "watch 5", next_call, next_call]
    assert failure_counts == [1, 2]


async def test_a_silent_watch_is_noticed_and_replaced(script, scripted_client):
    errors = []
    script.answers = [page(5)]
    async with informing(scripted_client, watch_seconds=1, on_error=errors.append):
        assert await calls(script, 3) == ["list", "watch 5", "watch 5"]
    assert isinstance(errors[0], Unreachable)


async def test_a_list_that_expires_half_way_leaves_no_trace(script, scripted_client):
    script.answers = [
        page(5, config_map("gone", 1), more="token"),
        web.Response(status=410),
        page(8, config_map("a", 2)),
    ]
    async with informing(scripted_client) as (_, changes):
        assert changes == [("a", None, 2)]
    assert [request.query.get("continue") for request in script.requests[:3]] == [
        None,
        "token",
        None,
    ]


async def test_a_list_does_not_undo_a_newer_write(script, scripted_client):
    script.answers = [page(5, config_map("a", 1), config_map("b", 1))]
    informer = Informer(scripted_client, CONFIG_MAPS, number_in, lambda *_: None)
    informer.remember(config_map("a", 2, resourceVersion="6"))
    informer.remember(config_map("b", 2, resourceVersion="4"))
    informer.remember(config_map("deleted", 2, resourceVersion="3"))
    async with running(informer.run()):
        await eventually(informer.synced.is_set)
    assert informer.items == {("", "a"): 2, ("", "b"): 1}


async def test_a_write_that_the_watch_passes_by_is_forgotten(script, scripted_client):
    script.answers = [page(5), events(bookmark(7))]
    informer = Informer(scripted_client, CONFIG_MAPS, number_in, lambda *_: None)
    informer.remember(config_map("unselected", 1, resourceVersion="6"))
    informer.remember(config_map("to-come", 1, resourceVersion="8"))
    async with running(informer.run()):
        await calls(script, 3)
    assert informer.items == {("", "to-come"): 1}


async def test_other_tasks_get_a_turn_between_objects(script, scripted_client):
    objects = [config_map(f"o{n}", n, resourceVersion=str(n)) for n in range(1, 101)]
    script.answers = [page(50, *objects[:50]), events(*(("ADDED", obj) for obj in objects[50:]))]
    turns, turn_of_each_object = [], []

    def parse(obj):
        turn_of_each_object.append(len(turns))
        asyncio.get_running_loop().call_soon(turns.append, None)

    async with running(Informer(scripted_client, CONFIG_MAPS, parse, print).run()):
        await calls(script, 3)
    assert turn_of_each_object == list(range(100))


async def test_an_optional_kind_may_come_and_go(client, namespace):
    kind = Resource(f"{namespace}.example.com", "v1", "latecomers", "Latecomer")
    anything = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
    version = {"name": "v1", "served": True, "storage": True}
    crd = {
        "metadata": {"name": f"{kind.plural}.{kind.group}"},
        "spec": {
            "group": kind.group,
            "scope": "Namespaced",
            "names": {"plural": kind.plural, "kind": kind.kind},
            "versions": [version | {"schema": {"openAPIV3Schema": anything}}],
        },
    }
    informer = Informer(client, kind, number_in, lambda *_: None, optional=True)
    async with running(informer.run()):
        await eventually(informer.synced.is_set)
        for n in (1, 2):
            await client.create(CRDS, None, crd)
            await eventually(lambda: client.serves(kind))
            await client.create(kind, namespace, config_map("a", n))
            await eventually(lambda n=n: informer.items == {(namespace, "a"): n})
            await client.delete(CRDS, None, crd["metadata"]["name"])
            await eventually(lambda: client.find(CRDS, None, crd["metadata"]["name"]), _is_none)
            await eventually(lambda: not informer.items)
    assert informer.available


def _is_none(found):
    return found is None


async def test_an_optional_kind_is_empty_while_it_is_denied(script, scripted_client, caplog):
    served, changes = {"resources": [{"name": CONFIG_MAPS.plural}]}, []
    script.answers = [
        *(served, page(5, config_map("a", 1)), web.Response(status=403)),
        *(served, web.Response(status=403), served, web.Response(status=403)),
        *(served, page(8, config_map("a", 2))),
    ]

    def note(_, old, new):
        changes.append((old, new, informer.available))

    informer = Informer(scripted_client, CONFIG_MAPS, number_in, note, optional=True)
    async with running(informer.run()):
        await eventually(lambda: len(changes) == 3 and informer.available)
    assert [change[:2] for change in changes] == [(None, 1), (1, None), (None, 2)]
    assert not changes[1][2]
    assert caplog.text.count("May not watch") == 1
