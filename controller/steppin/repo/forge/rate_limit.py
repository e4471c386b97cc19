"""Keeps a client's requests within what its forge allows."""

import re
import time
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from time import monotonic, sleep

from urllib3 import HTTPResponse

from steppin.repo.forge.interface import ForgeError

PATIENCE_SECONDS = 150.0
"""For all the waits of ten minutes together."""
_WRITES_AT_ONCE = 10


class RateLimit:
    def __init__(self, write_seconds: float) -> None:
        self._write_seconds = write_seconds
        self._lifts_at = self._next_write_at = float("-inf")
        self._waits: dict[float, float] = {}
        """The length of each, by when it began."""

    def wait(self, *, is_write: bool) -> None:
        """Returns when a request may be sent. If that is too far off, it raises and none is."""
        now = monotonic()
        if (seconds := self._lifts_at - now) > 0:
            self._waits = {began: each for began, each in self._waits.items() if now - began < 600}
            if seconds + sum(self._waits.values()) > PATIENCE_SECONDS:
                then = f"{datetime.fromtimestamp(time.time() + seconds, UTC):%Y-%m-%d %H:%M:%S}"
                raise ForgeError(f"the rate limit is used up. Try again at {then} UTC.")
            self._waits[now] = seconds
            sleep(seconds)
        if is_write:
            now, credit = monotonic(), _WRITES_AT_ONCE * self._write_seconds
            self._next_write_at = max(self._next_write_at, now - credit) + self._write_seconds
            if self._next_write_at > now:
                sleep(self._next_write_at - now)

    def is_hit(self, answer: HTTPResponse, reason: str) -> bool:
        """Whether an answer is a rate limit's. If so, no request goes until that has lifted."""
        if answer.status not in (403, 429):
            return False
        seconds = _seconds_in(answer.headers)
        if seconds is None and answer.status == 403 and "rate limit" not in reason.lower():
            return False
        # GitHub asks for a minute after a secondary limit that names no time.
        self._lifts_at = monotonic() + (seconds or 60)
        return True


def _seconds_in(headers: Mapping[str, str]) -> float | None:
    """The wait that they ask for, by the server's clock."""
    get = headers.get
    now = _moment(get("Date", "")) or time.time()
    after = get("Retry-After", "")
    until = now + int(after) if re.fullmatch("[0-9]{1,9}", after) else _moment(after)
    for prefix in ("X-RateLimit", "RateLimit"):
        if until is None and get(f"{prefix}-Remaining") == "0":
            until = _moment(get(f"{prefix}-Reset", ""))
    return None if until is None else max(until - now, 1.0)


def _moment(text: str) -> float | None:
    if re.fullmatch("[0-9]{1,10}", text):
        return float(text)
    with suppress(ValueError, OverflowError):
        return parsedate_to_datetime(text).timestamp()
    return None
