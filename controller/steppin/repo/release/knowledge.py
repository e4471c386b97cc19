"""What is known of a release: what its cluster says, or else as much as its commits can tell."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, groupby

from steppin.core import keys
from steppin.core.argo.replicaset import ReplicaSet
from steppin.core.argo.template import Template
from steppin.core.argo.template_id import is_same_id
from steppin.core.pin.positions import NOT_STARTED, end_index
from steppin.core.pin.reasons import Reason
from steppin.core.pin.rolloutpin import Outcome, RolloutPinStatus
from steppin.repo.release.live import LiveState, runs
from steppin.repo.release.rehearsal import UID, Rehearsal, takes_over
from steppin.repo.targets.desired import DesiredRollout, pin_error


@dataclass(frozen=True)
class Knowledge:
    """Git is in doubt wherever its two rehearsals differ. A cluster's word is both of them."""

    commits: tuple[DesiredRollout, ...]
    likely: Rehearsal
    """Every commit was synced, and a person finished each release that waited for one."""
    wary: Rehearsal
    """Nobody did, and a commit that may have been merged with the next was never synced."""
    seen: LiveState | None = None

    @classmethod
    def of(cls, commits: Iterable[DesiredRollout]) -> "Knowledge":
        """Follows a Rollout through its commits, oldest first. The oldest was a first deploy."""
        read: list[DesiredRollout] = []
        for each in commits:
            read.append(_trusting(each, {earlier.template_id for earlier in read}))
        likely = wary = Rehearsal.before(read[0])
        releases = [_since_adoption([*run]) for _, run in groupby(read, lambda each: each.version)]
        for desired, is_sure in chain.from_iterable(map(_with_certainty, releases)):
            synced = likely.synced(desired)
            if is_sure:
                wary = synced if wary is likely else wary.synced(desired)
            likely = synced.helped()
        if len(releases) == 1 and likely.desired.binds:  # It may have begun before these commits.
            wary = Rehearsal(read[-1], stables=("earlier",)).synced(read[-1])
        return cls(tuple(read), likely, wary)

    def by_the_cluster(self, seen: LiveState, coming: Sequence[DesiredRollout] = ()) -> "Knowledge":
        """Starts again from the state of a cluster that runs the latest commit's version."""
        desired = replace(self.commits[-1], live_replicas=seen.replicas)
        arrivals = {e.version: seen.arrival_of(e, desired) for e in (*self.commits, *coming)}
        hashes = {key: each.pod_template_hash for key, each in arrivals.items() if each}
        # The record has no version from before the first pin.
        fallback = (e for e in reversed(self.commits) if e.version in self.likely.stables)
        earlier = (hashes.get(e.version, e.version) for e in fallback if not seen.only_tried(e))
        others = (each for each in earlier if each not in (seen.stable, seen.pod_template_hash))
        index = NOT_STARTED if seen.current_step is None else seen.current_step
        is_down = seen.reason in (Reason.ABORTED_BEFORE, Reason.INSIDE_ROLLBACK_WINDOW)
        state, _ = Rehearsal(
            desired,
            current=seen.pod_template_hash,
            stables=tuple(filter(None, (seen.previous_stable or next(others, ""), seen.stable))),
            index=index if seen.in_flight else end_index(desired.rollout),
            replica_sets={each.pod_hash: each for each in _replica_sets(seen)},
            record=_record(seen),
            has_record=bool(seen.releases),
            aborted=seen.reason == Reason.ABORTED,
            down=Reason(seen.reason) if is_down else None,
            hashes=hashes,
        ).given(desired)
        return Knowledge(self.commits, state, state, seen)

    @property
    def desired(self) -> DesiredRollout:
        """The latest commit, with its approval judged."""
        return self.moving.desired

    @property
    def moving(self) -> Rehearsal:
        """The rehearsal in which a pin would move traffic, since that is the safe one to go by."""
        return self.wary if self.wary.in_flight and not self.likely.in_flight else self.likely

    @property
    def has_releases(self) -> bool:
        return self.seen is not None or len({each.version for each in self.commits}) > 1

    def next(self, desired: DesiredRollout) -> DesiredRollout:
        """A further commit, made ready for a rehearsal."""
        ids = {each.template_id for each in self.commits}
        if seen := self.seen:
            desired = replace(desired, live_replicas=seen.replicas)
            ids |= {each.template_id for each in seen.versions}
        return _trusting(desired, ids)

    def was_committed(self, desired: DesiredRollout) -> bool:
        return any(each.version == desired.version for each in self.commits)

    def was_reverted(self, desired: DesiredRollout) -> bool:
        release = self.likely.record.latest(self.likely.hash_of(desired))
        return release is not None and release.outcome in (Outcome.REVERTED, Outcome.ABORTED)


def surely_took_over(release: Sequence[DesiredRollout]) -> bool:
    """Whether the commits of one version, oldest first, leave no doubt that it became stable."""
    commits = [_trusting(each, ()) for each in release]
    return any(is_sure and takes_over(each) for each, is_sure in _with_certainty(commits))


def _with_certainty(release: Sequence[DesiredRollout]) -> Iterator[tuple[DesiredRollout, bool]]:
    """Each commit of one version, and whether it was surely synced.

    Commits that are merged together are not. An `end` that gives way to a lower pin looks like a
    reviewer's doing, unless the version has had that pin before.
    """
    limits = [each.intent.limit for each in release]
    for number, (desired, limit) in enumerate(zip(release, limits, strict=True)):
        following = next((each for each in limits[number:] if each != limit), limit)
        is_lowered = following < limit and following not in limits[:number]
        is_lowered = is_lowered and desired.binds and takes_over(desired)
        yield desired, not (is_lowered or desired.synced_with_next)


def _since_adoption(release: list[DesiredRollout]) -> list[DesiredRollout]:
    """Leaves out the commits before one of `init --live`, which saw the release still in flight."""
    first = next((number for number, each in enumerate(release) if each.pin.is_set), 0)
    return release[first:] if release[first].pin.replaces else release


def _trusting(desired: DesiredRollout, ids: Collection[str | None]) -> DesiredRollout:
    """Takes an approval whose id no commit has to be for this template, as the cluster edits it."""
    approval = desired.standing_pin.approved
    if approval is None or approval.template is None:
        return desired
    if any(is_same_id(approval.template, each) for each in (desired.template_id, *ids)):
        return desired
    images = (*approval.images, *desired.images)
    edited = replace(desired.pod_template, images=images, id=approval.template)
    trusting = replace(desired, as_run=edited)
    fits = all(any(runs([each], [own]) for own in desired.images) for each in approval.images)
    return trusting if fits and not pin_error(trusting) else desired


def _replica_sets(seen: LiveState) -> Iterator[ReplicaSet]:
    for each in seen.versions:
        key = each.pod_template_hash
        template = Template(key, each.images, id=each.template_id or "")
        made = each.created or keys.NEVER  # One that is gone would be made again.
        yield ReplicaSet(
            key, key, created=made, revision=each.revision, template=template, wanted=1
        )


def _record(seen: LiveState) -> RolloutPinStatus:
    return RolloutPinStatus(
        rollout_uid=UID,
        template_id=seen.template_id,
        stable=seen.stable or None,
        previous_stable=seen.previous_stable,
        retry=seen.retry,
        history=seen.releases,
    )
