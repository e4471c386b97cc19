"""Gathers what the policy's rules need to know, from the history and the clusters."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from functools import partial
from itertools import groupby
from typing import Any, TypeVar, cast

from steppin.core.pin.positions import held_index, position_at
from steppin.core.pin.rolloutpin import Outcome
from steppin.repo.errors import MissingObject, RepoError
from steppin.repo.findings import Code
from steppin.repo.forge.interface import ForgeError, Merges
from steppin.repo.git.log import Commit
from steppin.repo.git.repository import Repository
from steppin.repo.git.snapshot import Snapshot
from steppin.repo.history.releases import Settings, commits_of_settings
from steppin.repo.history.timeline import CommittedRollout, Timeline, moves
from steppin.repo.policy import rule_checks
from steppin.repo.policy.rule_checks import Clock, Ruling
from steppin.repo.policy.rules import Rule
from steppin.repo.policy.waves import Waves, spell_cycle
from steppin.repo.release.knowledge import Knowledge, surely_took_over
from steppin.repo.release.live import LiveState, Reader, Reading, Readings, runs
from steppin.repo.targets.desired import DesiredRollout
from steppin.repo.targets.tracking import source_of

T = TypeVar("T")
_BY_CLUSTER = "held since {}, by the cluster's clock"
_BY_FORGE = "on the branch since {}, by the merge of its pull request"
_BY_GIT = "unchanged since {}, by Git's commit time"


@dataclass(frozen=True)
class Rulebook:
    """The rules of one version of steppin.yaml. What has happened is read from `base`."""

    repository: Repository
    base: str
    waves: Waves
    reader: Reader | None = None
    merges: Merges | None = None
    _known: dict[Hashable, Any] = field(default_factory=dict, init=False)

    def once(self, key: Hashable, work_out: Callable[[], T]) -> T:
        """Keeps an answer, since each target of a wave asks the same of every other."""
        if key not in self._known:
            self._known[key] = work_out()
        return cast(T, self._known[key])

    def read_ahead(self, rollouts: Iterable[DesiredRollout]) -> None:
        """Reads the earlier waves of them all together, so that each cluster is asked once."""
        if self.reader:
            with suppress(RepoError):  # `after` says so, for those that it concerns.
                peers = [peer for each in rollouts for peer in self.waves.all_before(each)]
                self.reader(self.waves.finder.config, peers)

    def read_wave(self, desired: DesiredRollout) -> Readings:
        """What each cluster of its wave says. The present context is only its own cluster's."""
        config, own = self.waves.finder.config, desired.source.cluster
        wave = self.waves.members(desired)
        reached = [
            e for e in wave if e.source.cluster == own or config.context_of(e.source.cluster)
        ]
        unknown = dict.fromkeys(wave, Reading(problem="its cluster has no context."))
        return unknown | (self.reader(config, reached) if self.reader else {})

    def before_a_raise(self, desired: DesiredRollout, reading: Reading) -> list[Ruling]:
        rules = self.waves.rules_for(desired)
        soaks = [self.soak(each, desired, reading) for each in rules if each.soak]
        after = partial(self.after, raises=all(each.met for each in soaks))
        return [*soaks, *(after(each, desired, desired.images) for each in rules if each.after)]

    def soak(self, rule: Rule, desired: DesiredRollout, reading: Reading | None) -> Ruling:
        if reading and reading.at and reading.state and reading.state.held_since:
            return rule_checks.soak(rule, Clock(reading.state.held_since, reading.at, _BY_CLUSTER))
        if suspended := desired.source.suspended:
            text = f"soak has not begun, since {suspended} is suspended. Resume that first."
            return Ruling(rule, Code.SOAK, False, text)
        commit, now = self._pinned_by(desired), datetime.now(UTC)
        try:
            merge = self.merges(commit.sha) if commit and self.merges else None
        except ForgeError as error:
            text = f"soak cannot be judged, since the forge does not say when it began: {error}"
            return Ruling(rule, Code.SOAK, False, text)
        if merge:
            return rule_checks.soak(rule, Clock(merge.at, now, _BY_FORGE))
        since = datetime.fromisoformat(commit.time) if commit else None
        return rule_checks.soak(rule, Clock(since, now, _BY_GIT))

    def after(
        self, rule: Rule, desired: DesiredRollout, images: Sequence[str], *, raises: bool = False
    ) -> Ruling:
        """Judges the images of any release, and the settings of one that is raised."""
        finder, wave = self.waves.finder, f"after {rule.after} cannot be judged, since"
        try:
            if ring := self.waves.cycle(desired):
                return Ruling(rule, Code.INVALID_POLICY, False, spell_cycle(ring))
            peers = self.waves.before(desired, rule)
            if not images:
                return Ruling(rule, Code.AFTER, False, f"{wave} the images are not in these files.")
            readings = self.reader(finder.config, peers) if self.reader else {}
            found = {e: self._obstacle(e, images, readings) for e in peers}
            # Settings take renders of the history, so they are judged last.
            if raises and not any(found.values()):
                found = {e: self._unfinished_settings(desired, e, readings) for e in peers}
        except MissingObject:
            raise
        except RepoError as error:
            return Ruling(rule, Code.AFTER, False, f"{wave} that cannot be read: {error}")
        obstacles = [f"{peer.where(finder.tree)} {each}" for peer, each in found.items() if each]
        ruling = rule_checks.after(rule, desired.name, obstacles, len(peers), bool(self.reader))
        blind = sum(each.state is None for each in readings.values())
        return replace(ruling, is_blind=0 < blind == len(obstacles))

    def timeline(self, desired: DesiredRollout, sha: str | None = None) -> Timeline:
        arguments = self.repository, self.waves.finder.config, sha or self.base, desired
        return self.once((Timeline, *arguments[2:]), lambda: Timeline(*arguments))

    def before_its_removal(self, desired: DesiredRollout) -> DesiredRollout | None:
        """What a Rollout that the base lacks was, if a commit has deleted its files."""
        inputs = source_of(desired).inputs(desired.manifest.tree)
        removals = (e for e in self.repository.log(self.base).changes(inputs) if not e.new)
        parent = (last := next(removals, None)) and self.repository.parent_of(last.commit.sha)
        return self.timeline(desired).as_of(parent) if parent else None

    def shared_settings(self, desired: DesiredRollout, peer: DesiredRollout) -> list[Settings]:
        """What the commits that gave a release its new settings did to a peer."""

        def commits() -> list[Commit | None]:
            config = self.waves.finder.config
            state = self.reader(config, [desired])[desired].state if self.reader else None
            return commits_of_settings(self.timeline(desired), state)

        def theirs(commit: Commit | None) -> Settings | None:
            around = self.timeline(peer).around
            return self.once((Settings, peer, commit), lambda: Settings.of(*around(commit), commit))

        return [*filter(None, map(theirs, self.once((Commit, desired), commits)))]

    def _unfinished_settings(
        self, desired: DesiredRollout, peer: DesiredRollout, readings: Readings
    ) -> str | None:
        if all(self._has_finished(peer, e, readings) for e in self.shared_settings(desired, peer)):
            return None
        return "has not finished with the settings of the same commit"

    def _has_finished(self, peer: DesiredRollout, settings: Settings, readings: Readings) -> bool:
        if (reading := readings.get(peer)) and (state := reading.state):
            done = (e for e in state.releases if e.outcome is Outcome.COMPLETED)
            since = (e.pod_template_hash for e in done if settings.were_committed_by(e.ended_at))
            versions = filter(None, map(state.version, (state.stable, *since)))
            return any(settings.are_in(e.settings.split()) for e in versions if e.settings)
        timeline = self.timeline(peer)
        for _, commits in groupby(timeline if settings.commit else (), lambda e: e.desired.version):
            release = [*commits][::-1]
            has_them = settings.are_in(release[0].desired.settings)
            if has_them and _finished_for_good(timeline, release):
                return True
            if any(each.commit == settings.commit for each in release):
                break
        return False

    def _obstacle(
        self, peer: DesiredRollout, images: Sequence[str], readings: Readings
    ) -> str | None:
        images = rule_checks.images_in_common(images, peer)
        if (reading := readings.get(peer)) is None:
            if peer.source.suspended:
                return "has a deployer that is suspended, so Git cannot tell what it runs"
            if self._finished_in_git(peer, images, self.base):
                return None
            has_them = set(images) <= set(peer.images)
            return f"is pinned at {peer.pin.label}" if has_them else f"has {', '.join(peer.images)}"
        if (state := reading.state) is None:
            return f"is not known, since {reading.problem.removesuffix('.')}"
        if rule_checks.finished_in_cluster(images, state):
            return None
        if runs(state.images, images):
            return f"is {state.reason} at {state.traffic}"
        if self._finished_before_the_record(peer, images, state):
            return None
        return f"runs {', '.join(state.images)}"

    def _finished_before_the_record(
        self, peer: DesiredRollout, images: Sequence[str], state: LiveState
    ) -> bool:
        """Asks Git about releases that are older than any in the cluster's record."""
        began = state.releases[0].started_at if state.releases else None
        if began is None or any(runs(each.images, images) for each in state.releases):
            return False
        sha = self.repository.as_of(self.base, datetime.fromisoformat(began))
        return sha is not None and self._finished_in_git(peer, images, sha)

    def _finished_in_git(self, peer: DesiredRollout, images: Sequence[str], sha: str) -> bool:
        timeline, oldest = self.timeline(peer, sha), None
        for commits in (run for _, run in groupby(timeline, lambda each: each.desired.version)):
            if (newest := next(commits)).rules_out(images):
                return False
            release = [newest, *commits][::-1]
            oldest = release[0] if set(images) <= set(newest.desired.images) else None
            if oldest and _finished_for_good(timeline, release):
                return True
        # A first deploy skips every step.
        return oldest is not None and self._is_a_beginning(oldest.commit.sha)

    def _is_a_beginning(self, sha: str) -> bool:
        """Whether a commit may be a first deploy. One that removes a file may be a move."""
        repository = self.repository
        if (parent := repository.parent_of(sha)) is None:
            return not repository.shallow
        return all(map(Snapshot.of(repository, sha).exists, repository.changed(parent, sha)))

    def _pinned_by(self, desired: DesiredRollout) -> Commit | None:
        def hold(each: DesiredRollout) -> tuple[object, ...]:
            rollout, limit = each.rollout, each.intent.limit
            share = position_at(rollout, held_index(rollout, limit), None).share
            # Flux may have applied the version only once it was resumed, or had a new chart.
            applied = each.source.suspended, each.source.packaged_as(each.manifest.tree)
            pin = limit, share, each.pin.retry, rollout.suspended
            return each.template, rollout.steps, pin, applied

        return next((move.commit for move in moves(self.timeline(desired), hold)), None)


def _finished_for_good(timeline: Timeline, release: Sequence[CommittedRollout]) -> bool:
    """Whether the commits of one version, oldest first, made it stable, and none took it back."""
    if not surely_took_over([each.desired for each in release]):
        return False
    if release[-1] is next(iter(timeline)):
        return True
    desired = release[0].desired
    known = Knowledge.of(each.desired for each in reversed(timeline.recent([desired.images])))
    own = (e for e in known.likely.record.history if e.pod_template_hash == desired.version)
    ends = [each.outcome for each in own if each.outcome in (Outcome.COMPLETED, Outcome.REVERTED)]
    return ends[-1:] != [Outcome.REVERTED]
