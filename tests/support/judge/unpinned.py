"""How far a release may go once its pin has been removed: to the next pause of Argo's own."""

from tests.support.judge.arithmetic import steps_of
from tests.support.judge.commits import POINTS, UNLIMITED, started_index


class Unpinned:
    def __init__(self, ledger):
        self._ledger = ledger
        self._version = None
        self._passed = None
        """The pauses before this place are behind the release. None if it has never had a pin."""

    def limit(self, commit, version):
        if version != self._version or self._passed is None:
            return UNLIMITED
        if "blueGreen" in commit.strategy:
            pauses = commit.strategy["blueGreen"].get("autoPromotionEnabled") is False
            return POINTS["preview"] if pauses and not self._passed else UNLIMITED
        steps = enumerate(steps_of(commit.strategy))
        ahead = (index for index, step in steps if step == {"pause": {}} and index >= self._passed)
        return next(ahead, UNLIMITED)

    def note(self):
        ledger, status = self._ledger, self._ledger.status
        version, index = status.get("currentPodHash"), started_index(status)
        if version != self._version:
            self._version, self._passed = version, None
        limits = [each.limit for each in ledger.live_commits(version) if each.pinned]
        if limits:
            # steppin may already have lifted the pause that the release is on.
            self._passed = index + (max(limits) > index)
        elif self._passed is not None and ledger.by_hand and not status.get("pauseConditions"):
            self._passed = max(self._passed, index + 1)
        if self._passed is not None and status.get("promoteFull") and (limits or ledger.by_hand):
            self._passed = UNLIMITED
