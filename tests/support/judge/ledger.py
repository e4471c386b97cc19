"""What holds at one moment of a recording: the stable versions, and the commits that are live."""

from tests.support.judge import excuses
from tests.support.judge.commits import UNLIMITED
from tests.support.judge.down import StayingDown
from tests.support.judge.unpinned import Unpinned
from tests.support.manifests import POD_HASH, colour_of


class Ledger:
    def __init__(self, moments, commits, outages, by_hand, overwrites):
        self.moments, self.commits, self.overwrites = moments, commits, overwrites
        self.overwritten = set()
        """The routers that a sync wrote last, and the Services that no webhook kept from one."""
        self._outages, self._by_hand = outages, by_hand
        # From the whole recording, since a Service can outlive the ReplicaSet that it selects.
        self.colours = {
            each["metadata"]["labels"][POD_HASH]: colour_of(each)
            for each in (moment.written for moment in moments)
            if each["kind"] == "ReplicaSet"
        }
        self.moment = self.stable = None
        self.spec, self.status = {}, {}
        self.was_canary, self.adopted_services = False, set()
        self.live, self.ever_stable = [], set()
        self._down, self._unpinned = StayingDown(self), Unpinned(self)
        self._replaced = []
        self._deployed_uid = None

    def turn_to(self, moment):
        self.moment = moment
        self.live = [each for each in self.commits if each.since <= moment.version <= each.until]
        if moment.rollout:
            self.spec, self.status = moment.rollout["spec"], moment.rollout.get("status", {})
            self.was_canary |= "canary" in self.spec["strategy"]
        written = moment.written
        if written["kind"] == "Service" and POD_HASH in written["spec"].get("selector", {}):
            self.adopted_services.add(written["metadata"]["name"])
        self._note_overwrite(written)
        if self.never_deployed:
            self._down = StayingDown(self)
        self._down.note()
        self._unpinned.note()

    def _note_overwrite(self, written):
        address = written["kind"], written["metadata"]["name"]
        guarded = written["kind"] == "Service" and not self.steppin_is_down
        if self.moment.version in self.overwrites and not guarded:
            self.overwritten.add(address)
        elif address[0] != "Service" or POD_HASH in written["spec"].get("selector", {}):
            self.overwritten.discard(address)

    def note_stable(self):
        stable, rollout = self.status.get("stableRS"), self.moment.rollout
        if not (stable and rollout) or excuses.stable_in_name_only(self):
            return
        if stable == self.previous_stable:
            self._replaced.pop()
        elif self.stable not in (None, stable):
            self._replaced.append(self.stable)
        if self.never_deployed and stable != self.stable:
            self._replaced = []
        self.stable, self._deployed_uid = stable, rollout["metadata"]["uid"]
        self.ever_stable.add(stable)

    @property
    def steppin_is_down(self):
        return any(start < self.moment.version <= end for start, end in self._outages)

    @property
    def by_hand(self):
        within = any(start < self.moment.version <= end for start, end in self._by_hand)
        return within and self.moment.written is self.moment.rollout

    @property
    def never_deployed(self):
        rollout = self.moment.rollout
        return bool(rollout) and rollout["metadata"]["uid"] != self._deployed_uid

    @property
    def previous_stable(self):
        """A revert moves it one release further back, and forgets the version that was undone."""
        return self._replaced[-1] if self._replaced else None

    def limits(self, version):
        """The strategy and the limit of each live commit for this version."""
        return [(each.strategy, self._limit(each, version)) for each in self.live_commits(version)]

    def live_commits(self, version):
        return [each for each in self.live if each.colour == self.colours.get(version)]

    def made_commits(self):
        return [each for each in self.commits if each.since < self.moment.version]

    def _limit(self, commit, version):
        if excuses.no_pin_holds(self, commit, version):
            return UNLIMITED
        limit = self._unpinned.limit(commit, version) if commit.limit is None else commit.limit
        return self._down.limit(commit, version, limit)

    def limit(self, version):
        return max((limit for _, limit in self.limits(version)), default=0)

    def where(self, version):
        written = self.moment.written
        return (
            f"{self.colours.get(version)}, at the write of {written['kind']} "
            f"{written['metadata']['name']} with resourceVersion {self.moment.version}"
        )
