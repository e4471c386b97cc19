"""What one pass leaves to the next in the same process. Losing it costs only time and requests."""

import math
import time
from collections.abc import Iterable
from dataclasses import dataclass, field

from steppin.core.model import digest
from steppin.repo.findings import Code, Finding
from steppin.repo.forge.interface import PullRequest, Status
from steppin.repo.git.tree import Edited

# A remote base can move, and a render that failed may work now.
_SECONDS, _SECONDS_IN_DOUBT = 3600.0, 60.0
# Each new state of a cluster may leave another edit's files in the caches.
_PASSES = 200
_SECONDS_BETWEEN_EDITS = 300.0


@dataclass
class Memory:
    """It is of one commit of the branch, so it cannot grow with the history. A key is a head."""

    merged: dict[str, Edited] = field(default_factory=dict)
    settled: dict[str, Status] = field(default_factory=dict)
    """Those that no cluster and no clock can change."""
    green: dict[str, Status] = field(default_factory=dict)
    """As the forge has them. Any other is read each time, since losing it would open the way."""
    bystanders: set[str] = field(default_factory=set)
    """Those that changed no Rollout, on this commit or an earlier one."""
    refusals: dict[str, tuple[float, str]] = field(default_factory=dict)
    """By reviewer or label instead: until when it is not asked for again, and why."""
    _base: str | None = None
    _expires_at: float = math.inf
    _passes: int = 0
    _texts: dict[str, float] = field(default_factory=dict)

    def starts_afresh(self, base: str) -> bool:
        """Begins a pass. True if an earlier one left something that is now out of date."""
        now, was = time.monotonic(), self._base
        self._passes += 1
        if now >= self._expires_at or self._passes > _PASSES:
            self.green.clear()
        elif base == was:
            return False
        self.merged.clear()
        self.settled.clear()
        self.refusals.clear()
        self._base, self._expires_at, self._passes = base, now + _SECONDS, 0
        return was is not None

    def doubt(self, findings: Iterable[Finding]) -> None:
        if any(each.code is Code.RENDER_FAILED for each in findings):
            self._expires_at = min(self._expires_at, time.monotonic() + _SECONDS_IN_DOUBT)

    def keep_only(self, heads: set[str]) -> None:
        self.bystanders &= heads
        for known in (self.merged, self.settled, self.green):
            for head in known.keys() - heads:
                del known[head]

    def wrote(self, title: str, body: str) -> None:
        now = time.monotonic()
        self._texts = {text: until for text, until in self._texts.items() if until > now}
        self._texts[digest([title, body.rstrip()])] = now + _SECONDS_BETWEEN_EDITS

    def wrote_lately(self, pull_request: PullRequest, title: str, body: str) -> bool:
        """Whether it has this title and these marks, in a proposal's text that is minutes old."""
        marks = {each.partition("\n")[0] for each in (pull_request.body, body)}
        if pull_request.title != title or len(marks) > 1:
            return False
        return self._texts.get(digest([title, pull_request.body.rstrip()]), 0) > time.monotonic()
