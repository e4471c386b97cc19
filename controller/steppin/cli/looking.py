"""Reads releases from the cluster, once or again and again."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from datetime import UTC, datetime
from typing import TypeVar

from steppin.cli.output import Failure
from steppin.cli.status_report import View
from steppin.core.rolloutpin import Record
from steppin.core.scene import Scene
from steppin.core.standing import confirmed, reported
from steppin.kube.client import Client
from steppin.kube.errors import KubeError, is_transient
from steppin.kube.resources import key_of
from steppin.runtime.look import find_workload, look
from steppin.runtime.reading import Unreadable, companion_spec, read_pin, read_rollout
from steppin.runtime.resources import ROLLOUT_PINS, ROLLOUTS

T = TypeVar("T")

_FIRST_INTERVAL, _LAST_INTERVAL = 0.1, 1.0


async def view_one(client: Client, namespace: str, name: str) -> View | None:
    sight = await look(client, namespace, name)
    if isinstance(sight.scene, Unreadable):
        raise Failure(sight.scene.problem)
    if sight.scene is None:
        return None
    return View(sight.scene, sight.record, confirmed(sight.scene, sight.pin, datetime.now(UTC)))


async def view_all(client: Client, namespace: str | None) -> tuple[list[View], list[str]]:
    """The Rollouts, and what is wrong with any that cannot be read."""
    pins = {key_of(each): read_pin(each) for each in await client.list(ROLLOUT_PINS, namespace)}
    views, problems = [], []
    for each in sorted(await client.list(ROLLOUTS, namespace), key=key_of):
        rollout, pin = read_rollout(each), pins.get(key_of(each))
        if isinstance(rollout, Unreadable):
            problems.append(rollout.problem)
            continue
        scene = Scene(rollout, companion_spec(pin), workload=await find_workload(client, rollout))
        views.append(View(scene, pin.status if pin else Record(), reported(scene, pin)))
    return views, problems


async def again_and_again(read: Callable[[], Awaitable[T]]) -> AsyncIterator[T | KubeError]:
    """Yields, rather than raises, the failures that an API server recovers from."""
    interval = _FIRST_INTERVAL
    while True:
        try:
            yield await read()
        except KubeError as error:
            if not is_transient(error):
                raise
            yield error
        await asyncio.sleep(interval)
        interval = min(interval * 1.3, _LAST_INTERVAL)
