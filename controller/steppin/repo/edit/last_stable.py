"""Which version a rollback goes to, and under which pin. It is never one that was only tried."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from itertools import pairwise

from steppin.core.argo.template_id import is_same_id
from steppin.core.pin.annotations import Pin
from steppin.core.pin.errors import PinError
from steppin.core.pin.limit import END, START, Limit
from steppin.core.pin.resolve import resolve
from steppin.core.pin.rolloutpin import ReleaseKind
from steppin.repo.errors import RepoError
from steppin.repo.git.log import Commit
from steppin.repo.history.timeline import CommittedRollout, enough
from steppin.repo.release.knowledge import Knowledge, surely_took_over
from steppin.repo.release.live import LiveState, LiveVersion, runs
from steppin.repo.release.rehearsal import Rehearsal, takes_over
from steppin.repo.targets.desired import DesiredRollout

# A return to an older one passes for a release. Each commit that is read may take a render.
_VERSIONS_READ = 6
_CANDIDATES_SHOWN = 4


@dataclass(frozen=True)
class WayBack:
    goal: CommittedRollout
    undone: tuple[CommittedRollout, ...] = ()
    """The commits since, newest first."""
    earlier: tuple[CommittedRollout, ...] = ()
    """Those before the goal that were read, likewise."""

    @property
    def releases(self) -> list[Commit]:
        """Those of them that changed the template."""
        pairs = pairwise((*self.undone, self.goal))
        return [new.commit for new, old in pairs if new.desired.template != old.desired.template]


class AlreadyBack(RepoError):
    """A refusal to undo a rollback, which would release the bad version again."""

    def __init__(self, problem: str) -> None:
        super().__init__(f"{problem}. To go further back, give --to REF.")


class InDoubt(RepoError):
    """A refusal to choose among the commits of versions that may have been the last stable one."""

    def __init__(
        self, now: DesiredRollout, why: str, candidates: Iterable[CommittedRollout], likely: WayBack
    ) -> None:
        self.likely = likely
        newest = {each.desired.version: each for each in reversed([*candidates])}
        images = [", ".join(each.desired.images) for each in newest.values()]
        ways = [
            f"--to {each.commit.short} for {named}"
            + f" as of {each.commit.subject!r}" * (images.count(named) > 1)
            for each, named in zip(newest.values(), images, strict=True)
        ]
        super().__init__(
            f"cannot tell which version of {now.title} was last stable, since {why}. Nothing was "
            f"changed. Give {', or '.join(ways[::-1][:_CANDIDATES_SHOWN])}."
        )


def by_commits(timeline: Iterable[CommittedRollout], *, is_shallow: bool) -> WayBack | None:
    """Finds the last version that Git let finish, if there is one. Raises where Git is in doubt."""
    commits = enough(timeline, (), _VERSIONS_READ, past_a_stable=True)
    states = [each.desired for each in commits]
    changed = next((i for i, s in enumerate(states) if s.version != states[0].version), None)
    if changed is None:
        return None
    now, left, known = states[0], states[changed], Knowledge.of(reversed(states[changed:]))

    def last_stable(rehearsal: Rehearsal) -> int:
        """Its newest commit from while it was stable, or else the oldest that was read."""
        goal = next((each for each in reversed(rehearsal.stables) if each != now.version), None)
        return next((i for i, each in enumerate(states) if each.version == goal), len(states) - 1)

    index = last_stable(known.likely)
    returns = [each for each in states if each.version in known.likely.stables]
    if now.images in (left.images, states[index].images):
        returns = [each for each in returns if each.version == now.version]
    # Otherwise the images tell, since a revert by hand may leave other settings.
    if any(each.images == now.images for each in returns):
        raise AlreadyBack(f"{commits[changed - 1].commit.short} already rolled {now.title} back")

    sure = last_stable(known.wary) if known.has_releases else index
    goal, why = states[index], None
    way = WayBack(commits[index], tuple(commits[:index]), tuple(commits[index + 1 :]))
    first = max((i for i, each in enumerate(states) if not each.may_be_undeployed), default=0)
    if first < index and states[first].version != goal.version:
        why = "it may not have been deployed before it had its deployer, values or folder"
        sure = first
    elif goal.version != states[sure].version:
        why = "a person may or may not have finished a release that had no pin"
        if goal.binds and any(
            e.binds and takes_over(e) for e in states if e.version == goal.version
        ):
            why = "a commit that let one finish and the next one may have been merged together"
            why += " or held back by Flux" if any(e.source.suspended for e in states) else ""
    elif is_shallow and goal.version == states[-1].version:
        own = [each for each in reversed(states) if each.version == goal.version]
        why = None if surely_took_over(own) else "this clone is shallow, and may lack it"
    if why:
        candidates = commits[min(index, sure) : max(index, sure) + 1]
        stables = {*known.likely.stables, *known.wary.stables, states[sure].version}
        candidates = [
            each for each in candidates if each.desired.version in stables - {now.version}
        ]
        hint = "Only steppin's record in the cluster can tell, which --live reads if there is one"
        raise InDoubt(now, f"{why}. {hint}", candidates, way)
    return way


def by_record(
    timeline: Callable[[], Iterable[CommittedRollout]], now: DesiredRollout, state: LiveState
) -> WayBack | None:
    """Finds the version that the cluster had as stable before Git's, if it has a record of one."""
    pod_hash, passed = state.stable, set()
    while (version := state.version(pod_hash)) and version.images and pod_hash not in passed:
        way = _way_to(version, timeline(), now)
        if way.goal.desired.version != now.version:
            if pod_hash == state.stable and _is_returning(timeline(), now, state):
                raise AlreadyBack(f"Git has already rolled {now.title} back")
            return way
        # The cluster may have released Git's one version twice, as after a reloader's edit.
        passed.add(pod_hash)
        last = next((e for e in reversed(state.releases) if e.pod_template_hash == pod_hash), None)
        if pod_hash != state.stable:
            pod_hash = (last and last.replaced) or ""
        elif last is None or (last.kind is not ReleaseKind.ROLLBACK and last is state.releases[-1]):
            pod_hash = state.previous_stable or ""
        elif state.in_flight:
            raise AlreadyBack(f"Git already has the stable version of {now.title}")
        else:
            raise AlreadyBack(f"the cluster has already rolled {now.title} back")
    return None


def _is_returning(
    timeline: Iterable[CommittedRollout], now: DesiredRollout, state: LiveState
) -> bool:
    """Whether Git has gone back to the previous stable version, and the cluster has yet to."""
    previous = state.version(state.previous_stable)
    if previous is None or state.is_aborted or not runs(previous.images, now.images):
        return False
    return _way_to(previous, timeline, now).goal.desired.version == now.version


def _way_to(
    version: LiveVersion, timeline: Iterable[CommittedRollout], now: DesiredRollout
) -> WayBack:
    """Finds the newest commit that one of the cluster's versions was made from."""
    read: list[CommittedRollout] = []
    alike: list[CommittedRollout] = []
    for each in timeline:
        has_its_images = runs(version.images, each.desired.images)
        if not has_its_images and alike and version.made_from([e.desired for e in alike]):
            break
        read.append(each)
        alike += [each] * has_its_images
        if is_same_id(each.desired.template_id, version.template_id):
            break
    if not alike:
        raise RepoError(
            f"the cluster's last stable version of {now.title} has {', '.join(version.images)}, "
            "and no commit has its template. Check --context and --namespace, or give --to REF."
        )
    origin = version.made_from([each.desired for each in alike])
    goal = next(each for each in alike if origin in (None, each.desired))
    way = WayBack(goal, tuple(read[: read.index(goal)]))
    if origin is None and len({each.desired.version for each in alike}) > 1:
        raise InDoubt(now, "several commits have its images, and none has its settings", alike, way)
    return way


def pin_to_leave(now: DesiredRollout, way: WayBack) -> Pin:
    """The old pin, unless it would let the next release go to the end, or further than now.

    Otherwise the tightest that the release being undone has had.
    """
    then, present = way.goal.desired, now.standing_pin
    allowed = _next_release_gets(now, then.standing_pin)
    if allowed != END and allowed <= _next_release_gets(now, present):
        return then.standing_pin
    if present.for_images is not None:  # Or it would go on approving the version being undone.
        rebound = replace(present, for_images=then.images)
        if not now.intent.limit.hotfix:
            return rebound
        step, point = (None, "end") if now.rollout.blue_green else ("end", None)
        return replace(rebound, pause_at_step=step, pause_at=point)
    pins = (present, *(each.desired.standing_pin for each in way.undone))
    unbound = (each for each in pins if each.is_set and each.for_images is None)
    return min(unbound, key=lambda each: _next_release_gets(now, each), default=present)


def _next_release_gets(desired: DesiredRollout, pin: Pin) -> Limit:
    try:
        limit = resolve(desired.rollout, pin)
    except PinError:
        return END  # So it is not chosen.
    return limit if pin.for_images is None else START
