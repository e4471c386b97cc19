"""Which version a rollback goes to, and under which pin. It is never one that was only tried."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import pairwise

from steppin.core.decide.observed import Observed
from steppin.core.pin.annotations import Pin
from steppin.core.pin.errors import PinError
from steppin.core.pin.limit import END, START, Limit
from steppin.core.pin.resolve import resolve
from steppin.core.pin.rolloutpin import ReleaseKind, RolloutPinStatus
from steppin.repo.errors import RepoError
from steppin.repo.git.log import Commit
from steppin.repo.history.timeline import CommittedRollout, enough
from steppin.repo.release.approvals import judged
from steppin.repo.release.assumed import AssumedState
from steppin.repo.targets.desired import DesiredRollout

# A return to an older one passes for a release. Each commit that is read may take a render.
_VERSIONS_READ = 6
_FURTHER = "To go further back, give --to REF."


@dataclass(frozen=True)
class WayBack:
    goal: CommittedRollout
    undone: tuple[CommittedRollout, ...] = ()
    """The commits since, newest first."""
    doubt: str | None = None

    @property
    def releases(self) -> list[Commit]:
        """Those of them that changed the template."""
        pairs = pairwise((*self.undone, self.goal))
        return [new.commit for new, old in pairs if new.desired.template != old.desired.template]


def by_commits(timeline: Iterable[CommittedRollout]) -> WayBack | None:
    """Finds the last stable version, if any, supposing that each commit went well."""
    commits = enough(timeline, (), _VERSIONS_READ, past_a_stable=True)
    states = judged(each.desired for each in reversed(commits))[::-1]
    changed = next((i for i, s in enumerate(states) if s.template != states[0].template), None)
    if changed is None:
        return None
    now, left = states[0], states[changed]
    if _is_a_return(now, left, AssumedState.of(reversed(states[changed:]))):
        short = commits[changed - 1].commit.short
        raise RepoError(f"{short} already rolled {now.title} back. {_FURTHER}")

    stable = AssumedState.of(reversed(states)).stable
    goal = next((each for each in reversed(stable) if each.template != now.template), None)
    if goal is None:
        return None
    index, doubt = states.index(goal), None
    if AssumedState.of(reversed(states[index:])).may_wait:
        doubt = (
            "Git cannot tell whether that version finished, since Argo may have waited for a "
            "person. --live asks the cluster."
        )
    elif passed := [e for e in states[:index] if not e.binds and e.template != now.template]:
        doubt = (
            f"{', '.join(passed[0].images)} was passed over, since it lost its pin before a pause. "
            "Git cannot tell whether someone finished it by hand. --live asks the cluster."
        )
    return WayBack(commits[index], tuple(commits[:index]), doubt)


def _is_a_return(now: DesiredRollout, left: DesiredRollout, before: AssumedState) -> bool:
    """Whether the present version is itself a rollback, even an inexact one."""
    return any(
        each.template == now.template or each.images == now.images != left.images
        for each in before.stable
        if each.template != left.template
    )


def by_record(
    timeline: Iterable[CommittedRollout],
    now: DesiredRollout,
    observed: Observed,
    record: RolloutPinStatus,
) -> WayBack:
    """The newest commit of the version that the cluster had as stable before this one."""
    roles, pod_hash = observed.rollout.role_keys, observed.rollout.status.stable_rs
    stable = observed.stable
    if stable and now.rollout.spec.template.matches(stable.template, roles):
        last = record.history[-1] if record.history and record.stable == pod_hash else None
        if last and (last.kind is ReleaseKind.ROLLBACK or last.pod_template_hash != pod_hash):
            if not observed.rollout.status.in_flight:
                raise RepoError(f"the cluster has already rolled {now.title} back. {_FURTHER}")
            raise RepoError(f"Git already has the stable version of {now.title}. {_FURTHER}")
        # The record may be a moment behind Argo.
        pod_hash = (record.previous_stable if record.stable == pod_hash else record.stable) or ""
    version, release = observed.replica_set(pod_hash), record.latest(pod_hash)
    images = version.template.images if version else release.images if release else ()
    if not images:
        raise RepoError(
            f"the cluster has no record of an earlier stable version of {now.title}. "
            "Leave out --live to go by the commits, or give --to REF."
        )

    undone: list[CommittedRollout] = []
    for each in timeline:
        template = each.desired.rollout.spec.template
        fits = template.matches(version.template, roles) if version else template.images == images
        if fits and each.desired.template != now.template:
            doubt = None if version else "Its ReplicaSet is gone, so only the images were compared."
            return WayBack(each, tuple(undone), doubt)
        undone.append(each)
    raise RepoError(
        f"the cluster's last stable version of {now.title} has {', '.join(images)}, and no commit "
        "has its template. Check --context and --namespace, or give --to REF."
    )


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
