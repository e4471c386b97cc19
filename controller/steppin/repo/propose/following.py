"""The rule `follow`: which images a target at rest is due from its earlier wave."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, groupby, pairwise, takewhile

from steppin.core.pin.rolloutpin import Outcome
from steppin.repo.errors import MissingObject, RepoError
from steppin.repo.history.timeline import CommittedRollout, Timeline
from steppin.repo.policy.rulebook import Rulebook
from steppin.repo.propose.verdicts import Due, TargetVerdict, Verdicts, failed
from steppin.repo.release.images import Image, at_versions_of
from steppin.repo.release.live import Reading, Readings, runs
from steppin.repo.targets.desired import DesiredRollout

Images = tuple[str, ...]


def followed(book: Rulebook, judged: Verdicts, readings: Readings) -> Verdicts:
    """The verdicts of the targets that follow, and have nothing else to do."""
    resting = [
        each
        for each, verdict in judged.items()
        if verdict.due is Due.NOTHING and each in readings
        if (state := readings[each].state) and not state.in_flight
        if any(rule.follow for rule in book.waves.rules_for(each))
    ]
    book.read_ahead(resting)
    follower, found = _Follower(book), Verdicts()
    for each in resting:
        try:
            found[each] = follower.verdict(each)
        except MissingObject:
            raise
        except RepoError as error:
            found[each] = failed(f"it cannot follow: {error}")
    return found


@dataclass
class _Follower:
    book: Rulebook
    _timelines: dict[object, Timeline] = field(default_factory=dict)
    _obstacles: dict[object, TargetVerdict | None] = field(default_factory=dict)

    def verdict(self, desired: DesiredRollout) -> TargetVerdict:
        waves = self.book.waves
        rules = waves.rules_for(desired)
        rule = next(each for each in rules if each.follow)
        leaders = waves.before(desired, rule)
        if not leaders or waves.cycle(desired):
            return TargetVerdict(Due.WAIT, self.book.after(rule, desired, desired.images).refusal)
        if not _in_common(desired.images, leaders[0].images):
            return TargetVerdict(Due.WAIT, f"it has no image in common with {rule.after}.")
        found = TargetVerdict(Due.NOTHING, f"it has the newest images of {rule.after}.")
        for theirs, _ in groupby(e.desired.images for e in self._timeline(leaders[0])):
            if (images := at_versions_of(desired.images, theirs)) == desired.images:
                break
            # `after` passes over a sidecar that the two waves take from different registries.
            spellings = dict.fromkeys(_as_in(each, images) for each in leaders)
            rulings = [self.book.after(each, desired, images) for each in rules if each.after]
            rulings += [self.book.after(rule, desired, each) for each in spellings]
            if not (unmet := [each for each in rulings if not each.met]):
                reason = f"{_spelt(images, desired)} has finished in {rule.after}."
                due = TargetVerdict(Due.RELEASE, reason, images=images)
                return self._obstacle(desired, _in_common(images, theirs), leaders[0]) or due
            waiting = f"{_spelt(images, desired)} is next. {unmet[0].refusal}"
            if any(each.is_blind for each in unmet):
                return TargetVerdict(Due.WAIT, waiting, is_brief=True)
            found = found if found.due is Due.WAIT else TargetVerdict(Due.WAIT, waiting)
        return found

    def _obstacle(
        self, desired: DesiredRollout, images: Images, leader: DesiredRollout
    ) -> TargetVerdict | None:
        """What keeps a wave from images that have finished in the earlier one."""
        waves = self.book.waves
        key = waves.wave_of(desired), tuple(Image.of(each)[1:] for each in images)
        if key not in self._obstacles:
            wave = self.book.read_wave(desired)
            assert self.book.reader is not None
            both = self.book.reader(waves.finder.config, waves.all_before(desired)) | wave
            found = chain(
                (self._in_flight(each, reading, images) for each, reading in wave.items()),
                (self._failed(each, reading, images) for each, reading in both.items()),
                (self._newer(each, images, leader) for each in wave),
            )
            self._obstacles[key] = next(filter(None, found), None)
        return self._obstacles[key]

    def _in_flight(
        self, member: DesiredRollout, reading: Reading, images: Images
    ) -> TargetVerdict | None:
        state = reading.state
        if state and state.in_flight and not runs(state.images, _as_in(member, images)):
            return TargetVerdict(Due.WAIT, f"a release is in flight in {self._where(member)}.")
        return None

    def _failed(
        self, other: DesiredRollout, reading: Reading, images: Images
    ) -> TargetVerdict | None:
        """Git shows a rollback long after the cluster's record has dropped it."""
        what, where, own = ", ".join(images), self._where(other), _as_in(other, images)
        if self._was_rolled_back(other, images):
            return TargetVerdict(Due.WAIT, f"{what} was rolled back in {where}.")
        if reading.state is None and not reading.is_absent and self._first(other, images):
            reason = f"{what} may have been aborted in {where}: {reading.problem}"
            return TargetVerdict(Due.WAIT, reason, is_brief=True)
        record = reading.state.releases if reading.state and own else ()
        releases = [each for each in record if runs(each.images, own)]
        if releases and (outcome := releases[-1].outcome) in (Outcome.ABORTED, Outcome.REVERTED):
            return TargetVerdict(Due.WAIT, f"{what} was {outcome.lower()} in {where}.")
        return None

    def _was_rolled_back(self, other: DesiredRollout, images: Images) -> bool:
        """Whether it went from these images to ones that it had before, and no retry followed."""
        if (first := self._first(other, images)) is None:
            return False
        since = (e.desired for e in takewhile(lambda e: e is not first, self._timeline(other)))
        for now, before in pairwise([*since, first.desired]):
            if _has(now, images) and now.pin.retry not in (None, before.pin.retry):
                return False
            if not _has(now, images) and now.images != before.images:
                began = self._first(other, now.images)
                if began and self._is_before(began, first):
                    return True
        return False

    def _newer(
        self, member: DesiredRollout, images: Images, leader: DesiredRollout
    ) -> TargetVerdict | None:
        pairs = zip(member.images, at_versions_of(member.images, images), strict=True)
        for old, new in ((old, new) for old, new in pairs if old != new):
            if not self._is_newer(new, old, member, leader):
                reason = f"{new} is not known to be newer than {old}, in {self._where(member)}."
                return TargetVerdict(Due.WAIT, reason)
        return None

    def _is_newer(self, new: str, old: str, member: DesiredRollout, leader: DesiredRollout) -> bool:
        """By the commits that first had them, unless their tags' numbers say that it is not."""
        ours, theirs = _numbers(old), _numbers(new)
        if ours and theirs and theirs < ours:
            return False
        came = self._first(leader, (new,))
        had = self._first(leader, (old,)) or self._first(member, (old,))
        if not (came and had) or came.commit == had.commit:
            return bool(ours and theirs > ours)
        return self._is_before(had, came)

    def _first(self, desired: DesiredRollout, images: Images) -> CommittedRollout | None:
        """The oldest commit that gave a target these versions."""
        return next(reversed([*self._having(desired, images)]), None)

    def _having(self, desired: DesiredRollout, images: Images) -> Iterator[CommittedRollout]:
        for each in self._timeline(desired):
            if each.rules_out(at_versions_of(each.desired.images, images)):
                return
            if _has(each.desired, images):
                yield each

    def _is_before(self, one: CommittedRollout, other: CommittedRollout) -> bool:
        earlier, later = one.commit.sha, other.commit.sha
        return earlier != later and self.book.repository.has_ancestor(later, earlier)

    def _timeline(self, desired: DesiredRollout) -> Timeline:
        book, config = self.book, self.book.waves.finder.config
        made = Timeline(book.repository, config, book.base, desired)
        return self._timelines.setdefault(desired.identity, made)

    def _where(self, desired: DesiredRollout) -> str:
        return desired.where(self.book.waves.finder.tree)


def _in_common(images: Sequence[str], others: Sequence[str]) -> Images:
    apps = {Image.of(each).app for each in others}
    return tuple(each for each in images if Image.of(each).app in apps)


def _as_in(desired: DesiredRollout, images: Images) -> Images:
    """These versions, as a target would spell them."""
    return _in_common(at_versions_of(desired.images, images), images)


def _has(desired: DesiredRollout, images: Images) -> bool:
    own = _as_in(desired, images)
    return bool(own) and own == _in_common(desired.images, images)


def _numbers(image: str) -> list[int]:
    """Those of a tag such as v1.4.2. Any other kind of tag has none."""
    found = re.fullmatch(r"v?(\d{1,18}(\.\d{1,18})*)", Image.of(image).tag, re.ASCII)
    return [int(each) for each in found[1].split(".")] if found else []


def _spelt(images: Images, desired: DesiredRollout) -> str:
    return ", ".join(each for each in images if each not in desired.images)
