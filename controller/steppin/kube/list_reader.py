"""Decodes a list as it arrives, one object at a time.

A page of large objects is tens of megabytes. Decoded whole it is several times that, and Python
keeps most of what it has once taken.
"""

import codecs
import json
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import suppress
from typing import Any

from steppin.kube.errors import Unreachable

ITEMS = "items"
_DECODER = json.JSONDecoder()


async def members(chunks: AsyncIterator[bytes]) -> AsyncGenerator[tuple[str, Any], None]:
    """The names and values of a JSON object, with each element of `items` as a value of its own."""
    text = _Text(chunks)
    await text.expect("{")
    while not await text.closes("}"):
        name = await text.value()
        await text.expect(":")
        if name == ITEMS and await text.skips("["):
            while not await text.closes("]"):
                yield name, await text.value()
        elif (value := await text.value()) is not None:
            yield name, value


class _Text:
    def __init__(self, chunks: AsyncIterator[bytes]) -> None:
        self._chunks = chunks
        self._utf8 = codecs.getincrementaldecoder("utf-8")(errors="replace")
        self._text = ""
        self._at = 0

    async def expect(self, sign: str) -> None:
        if not await self.skips(sign):
            raise _not_a_list()

    async def closes(self, bracket: str) -> bool:
        await self.skips(",")
        return await self.skips(bracket)

    async def skips(self, sign: str) -> bool:
        found = await self._next_character() == sign
        self._at += found
        return found

    async def value(self) -> Any:
        """Not for a bare number, which would seem whole when it is cut short."""
        await self._next_character()
        while True:
            with suppress(ValueError):
                value, self._at = _DECODER.raw_decode(self._text, self._at)
                return value
            await self._read_more()

    async def _next_character(self) -> str:
        while True:
            if self._at == len(self._text):
                await self._read_more()
            elif self._text[self._at].isspace():
                self._at += 1
            else:
                return self._text[self._at]

    async def _read_more(self) -> None:
        """At least doubles what is unread, so that a large object is tried only a few times."""
        unread, added, size = self._text[self._at :], [], 0
        while size <= len(unread) and (chunk := await anext(self._chunks, None)):
            added.append(self._utf8.decode(chunk))
            size += len(chunk)
        if not added:
            raise _not_a_list()
        self._text, self._at = "".join([unread, *added]), 0


def _not_a_list() -> Unreachable:
    return Unreachable("the answer is not a whole list; is this a Kubernetes API server?")
