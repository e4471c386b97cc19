"""The rule `merge`: whether a proposal needs a person, by the policy and by who has merged what."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import takewhile

from steppin.repo.forge.interface import Forge, Merge
from steppin.repo.git.repository import Repository
from steppin.repo.history.timeline import Move, Timeline, moves
from steppin.repo.policy.rules import Merging
from steppin.repo.policy.waves import Waves
from steppin.repo.propose.items import MERGES_ITSELF, items_in
from steppin.repo.propose.proposals import Proposal
from steppin.repo.propose.verdicts import Due
from steppin.repo.release.images import Image
from steppin.repo.targets.desired import DesiredRollout

# GitHub's Apps, GitLab's tokens and service accounts, Gitea's jobs, and the usual own names.
_MACHINE = re.compile(r"(?i)(^|[\W_])(ro)?bot($|[\W_])|renovate|-actions$|^service_account")
_FIRST = "Once a person has merged this, steppin merges the rest of this release in this wave."
_STEPPED_BACK = "This release was stepped back, so steppin leaves this for a person to merge."


@dataclass
class Consent:
    repository: Repository
    forge: Forge
    waves: Waves
    base: str
    sha: str
    _merges: dict[str, Merge | None] = field(default_factory=dict)

    def given(self, proposal: Proposal) -> tuple[bool, str | None]:
        """Whether it merges itself. If not, also what a reviewer would not expect."""
        merging = self.waves.merging_of(proposal.moved)
        if merging is Merging.MANUAL or proposal.due is Due.ROLLBACK:
            return merging is not Merging.MANUAL, None
        # Or a step back would be undone as soon as it had synced.
        if proposal.due is Due.PROMOTION and any(map(self._was_stepped_back, proposal.moved)):
            return False, _STEPPED_BACK
        # Targets of several waves are in one proposal if they share a pin.
        changes = (row.change.desired for row in proposal.plan.rows)
        asking = {
            (self.waves.wave_of(each), self._release_of(each)): each
            for each in changes
            if self.waves.merging_of([each]) is Merging.AFTER_FIRST
        }
        return (True, None) if all(map(self._is_begun, asking.values())) else (False, _FIRST)

    def _was_stepped_back(self, desired: DesiredRollout) -> bool:
        return next((not _is_forward(each) for each in self._moves(desired)), False)

    def _is_begun(self, desired: DesiredRollout) -> bool:
        """Whether a person's merge has brought or raised its version in any target of its wave."""
        release = self._release_of(desired)
        return any(
            _is_forward(move) and self._is_a_persons(move.commit.sha)
            for member in self.waves.members(desired)
            if self._release_of(member) == release
            for move in self._moves(member)
        )

    def _release_of(self, desired: DesiredRollout) -> object:
        """What makes two targets' versions one: their new images, or else the commit of both."""
        for move in filter(_brings, self._moves(desired)):
            if move.before and move.before.images == desired.images:
                return move.commit.sha
        return tuple(Image.of(each).version for each in desired.images)

    def _moves(self, desired: DesiredRollout) -> Iterator[Move]:
        """The commits that changed how far this version may go, back to the one that brought it."""
        timeline = Timeline(self.repository, self.waves.finder.config, self.sha, desired)
        for move in takewhile(lambda it: it.after.version == desired.version, moves(timeline)):
            if move.before is None or _brings(move):
                yield move
                return
            if move.before.intent.limit != move.after.intent.limit:
                yield move

    def _is_a_persons(self, commit: str) -> bool:
        known, key = self.repository.cache, (Merge, commit, self.base)
        if commit not in self._merges:
            # A merge is for good, but the forge may not know of one yet.
            known[key] = known.get(key) or self.forge.merge_of(commit, self.base)
            self._merges[commit] = known[key]
        merge = self._merges[commit]
        if not (merge and merge.by) or MERGES_ITSELF in merge.body or _MACHINE.search(merge.by):
            return False
        # A person may have lent steppin their account, and so may have an image bot.
        return bool(items_in(merge.body)) or merge.by != self._own_name

    @cached_property
    def _own_name(self) -> str | None:
        return self.forge.user_name()


def _brings(move: Move) -> bool:
    return move.before is None or move.before.version != move.after.version


def _is_forward(move: Move) -> bool:
    return _brings(move) or bool(move.before and move.before.intent.limit < move.after.intent.limit)
