"""Which versions must stay down, and which approvals an abort has ended.

It goes by the commits and by Argo's objects. Of steppin's reports it takes only that they were
made, since steppin cannot know of what came and went before it looked.
"""

from collections import defaultdict
from dataclasses import dataclass

from tests.support.judge import excuses
from tests.support.judge.commits import DOWN, UNLIMITED, is_aborted, is_kept_down
from tests.support.judge.reports import reported

_REMEMBERED_RELEASES = 12


@dataclass
class Abort:
    release: int
    seen: bool = False


class StayingDown:
    def __init__(self, ledger):
        self._ledger = ledger
        self._aborts, self._releases = {}, 0
        self._spent_tokens, self._ended_approvals = set(), defaultdict(set)
        self._tried = set()
        self._tried_before = {}
        """By version: those that had never finished when steppin last reported on that one."""
        self._kept = None
        """The present version, if steppin has kept it down. Then it stays down with no pin too."""
        self._slipped_in = None
        """The present version, if it started while steppin was down. Then it has step 0."""

    def limit(self, commit, version, limit):
        """What is left of the `limit` that this commit gives this version."""
        ledger = self._ledger
        if version in ledger.ever_stable and excuses.in_rollback_window(ledger, version):
            return UNLIMITED
        if self._bars(commit, version):
            return 0 if version == self._slipped_in else DOWN
        if excuses.in_rollback_window(ledger, version):
            return UNLIMITED  # It is from before steppin's record, or has no pin.
        if not commit.names_it:
            return min(limit, 0)
        if commit.approval in self._ended_approvals[version] and not self._renews(commit):
            return min(limit, commit.standing)
        return limit

    def note(self):
        ledger, moment = self._ledger, self._ledger.moment
        if moment.written is moment.rollout:
            self._note_status((moment.replaced or {}).get("status", {}), ledger.status)
        if report := reported(moment):
            self._note_report(report)
        version = ledger.status.get("currentPodHash")
        if any(self._renews(each) for each in ledger.live_commits(version)):
            self._aborts.pop(version, None)
            self._ended_approvals.pop(version, None)

    def _bars(self, commit, version):
        ledger = self._ledger
        if commit.suspended or version == ledger.stable:
            return False
        # Under a companion, any live commit's pin may be the one that the version meets.
        if not any(each.names(commit.colour) for each in ledger.live):
            return True
        if not (version == self._kept or all(each.pinned for each in ledger.live)):
            return False
        if version in self._aborts and not self._renews(commit):
            return True
        known = version in self._tried_before.get(ledger.stable, ())
        return known and not commit.hotfix and excuses.in_rollback_window(ledger, version)

    def _renews(self, commit):
        return commit.token is not None and commit.token not in self._spent_tokens

    def _note_status(self, before, after):
        ledger = self._ledger
        was, version = before.get("currentPodHash"), after.get("currentPodHash")
        if version != was:
            self._note_release(before, version)
        elif is_aborted(before) and not is_aborted(after):
            self._note_end_of_abort(version)
        if version == after.get("stableRS"):
            self._aborts.pop(version, None)
        elif is_aborted(after) and not (is_aborted(before) and version == was):
            self._aborts[version] = Abort(self._releases)
            self._spend_tokens(ledger.made_commits(), version)
        if after.get("abort"):
            self._slipped_in = None
        elif ledger.steppin_is_down and version != was:
            self._slipped_in = version
        if is_kept_down(after):
            self._kept = version
        elif not after.get("abort") and not all(each.pinned for each in ledger.live):
            self._note_unpinned(version)

    def _note_release(self, before, version):
        ledger, was = self._ledger, before.get("currentPodHash")
        self._releases += 1
        self._kept = self._slipped_in = None
        if was != before.get("stableRS"):
            made = ledger.made_commits()
            while made and made[-1].colour == ledger.colours.get(was):
                made.pop()  # These bring the version back, and are its next release's.
            self._spend_tokens(made, was)
        self._aborts = {
            key: each
            for key, each in self._aborts.items()
            if each.seen and self._releases - each.release < _REMEMBERED_RELEASES
        }
        if (ledger.moment.pin or {}).get("status", {}).get("history"):
            self._tried.add(version)

    def _note_end_of_abort(self, version):
        """One that ends while steppin is down looks to it like a person's retry."""
        ledger, abort = self._ledger, self._aborts.get(version)
        if abort and (ledger.by_hand or ledger.steppin_is_down or not abort.seen):
            del self._aborts[version]

    def _note_unpinned(self, version):
        """With no pin Argo has started it, and a later pin finds a release like any other."""
        if version != self._kept:
            self._aborts.pop(version, None)

    def _note_report(self, report):
        ledger, version = self._ledger, report.get("podTemplateHash")
        self._tried_before[version] = self._tried - ledger.ever_stable - {version}
        abort = self._aborts.get(version)
        if abort and report["conditions"][-1]["reason"] == "Aborted":
            abort.seen = True
            self._ended_approvals[version] |= {report.get("approved")} - {None}

    def _spend_tokens(self, commits, version):
        colour = self._ledger.colours.get(version)
        self._spent_tokens |= {each.token for each in commits if each.colour == colour}
