"""A bounded stream of requests, one at a time, and who answered each."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from typing import Self

import aiohttp

from steppin.sandbox.errors import SandboxError

_GAP_SECONDS = 0.004
_PATIENCE = aiohttp.ClientTimeout(total=30)


@dataclass(frozen=True, slots=True)
class Answer:
    """`at` is by `time.monotonic`. A request that failed has a `failure` and no `version`."""

    at: float
    version: str | None = None
    failure: str | None = None


class Load:
    """Use `async with Load.start(url, host) as load`."""

    def __init__(self) -> None:
        self.answers: list[Answer] = []
        self._ended = False
        self._changed = asyncio.Event()

    @classmethod
    @asynccontextmanager
    async def start(
        cls, url: str, host: str, *, requests: int = 50_000, seconds: float = 300
    ) -> AsyncIterator[Self]:
        """Asks until the block ends, or the requests or the seconds are used up."""
        load = cls()
        # aiohttp silently repeats a request that a reused connection drops.
        async with aiohttp.ClientSession(
            url,
            headers={"Host": host},
            timeout=_PATIENCE,
            connector=aiohttp.TCPConnector(force_close=True),
        ) as session:
            asking = asyncio.create_task(load._run(session, requests, seconds))
            try:
                yield load
            finally:
                asking.cancel()
                with suppress(asyncio.CancelledError):
                    await asking

    @property
    def failures(self) -> list[Answer]:
        return [answer for answer in self.answers if answer.failure]

    async def take(self, count: int) -> list[Answer]:
        """The next answers. Raises `SandboxError` if the load ends first."""
        first = len(self.answers)
        while len(self.answers) < first + count:
            if self._ended:
                raise SandboxError(f"The load ended after {len(self.answers)} requests.")
            self._changed.clear()
            await self._changed.wait()
        return self.answers[first : first + count]

    async def _run(self, session: aiohttp.ClientSession, requests: int, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        try:
            while len(self.answers) < requests and time.monotonic() < deadline:
                self.answers.append(await _ask(session))
                self._changed.set()
                await asyncio.sleep(_GAP_SECONDS)
        finally:
            self._ended = True
            self._changed.set()


async def _ask(session: aiohttp.ClientSession) -> Answer:
    try:
        async with session.get("/", allow_redirects=False) as response:
            text = await response.text()
    except (aiohttp.ClientError, TimeoutError) as error:
        return Answer(time.monotonic(), failure=repr(error))
    if response.status != 200:
        return Answer(time.monotonic(), failure=f"{response.status} {text.strip()}")
    return Answer(time.monotonic(), version=text)
