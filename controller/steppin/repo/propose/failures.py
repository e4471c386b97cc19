"""Whether a version in flight has failed before, in its own cluster or another of its wave. Pure.

The controller knows a version by its hash. Here it is Git's, however a cluster has edited it since.
"""

from collections.abc import Callable, Sequence

from steppin.core.model import digest
from steppin.core.pin.rolloutpin import Outcome
from steppin.repo.history.releases import Settings
from steppin.repo.release.live import LiveState, LiveVersion, runs
from steppin.repo.targets.desired import DesiredRollout

_FAILED = (Outcome.ABORTED, Outcome.REVERTED)
Commits = Callable[[], Sequence[DesiredRollout]]


def has_had_a_failure(state: LiveState) -> bool:
    return any(each.outcome in _FAILED for each in state.releases)


def awaits_retry(desired: DesiredRollout, state: LiveState) -> bool:
    """Whether Git has a retry token that is yet to sync."""
    return desired.pin.retry not in (None, state.retry)


def is_stable(desired: DesiredRollout, state: LiveState, earlier: Commits) -> bool:
    """Whether the stable version is Git's too, so that the cluster began any release by itself."""
    stable = state.version(state.stable)
    if stable is None or not runs(stable.images, desired.images):
        return False
    return stable.made_from([desired, *reversed(earlier())]) is desired


def own_failure(desired: DesiredRollout, state: LiveState, earlier: Commits) -> Outcome | None:
    """How Git's version last failed in this cluster, unless a new retry token has come since."""
    if not has_had_a_failure(state) or is_stable(desired, state, earlier):
        return None
    for number, release in reversed([*enumerate(state.releases)]):
        version = state.version(release.pod_template_hash)
        if version is None or not runs(version.images, desired.images):
            continue
        commits = [desired, *reversed(earlier())]
        origin = version.made_from(commits)
        # Once its ReplicaSet is gone, an edited version has only its images to go by.
        alike = {each.version for each in commits if runs(version.images, each.images)}
        is_alone = len(alike) == 1 and not runs(state.stable_images, desired.images)
        if origin is desired or (origin is None and is_alone):
            if release.outcome is Outcome.COMPLETED:
                return None
            if release.outcome in _FAILED:
                return None if _has_new_token(state, number + 1) else release.outcome
    return None


def shared_failure(
    desired: DesiredRollout,
    state: LiveState,
    peer: LiveState,
    settings: Sequence[Settings],
    its_own: Outcome | None,
) -> Outcome | None:
    """How this release's images, with the `settings` from the same commits, failed in a peer.

    `its_own` is the peer's `own_failure`, which is about the version that it has now.
    """
    is_new = not runs(state.stable_images, desired.images)

    def is_it(version: LiveVersion) -> bool:
        has_images, own = runs(version.images, desired.images), version.settings.split()
        has_settings = all(each.are_in(own) for each in settings)
        if is_new:  # Other settings excuse an image only where Git has since mended them.
            return has_images and (has_settings or its_own is not None or not own)
        is_like_stable = has_images or version.images == peer.stable_images
        return bool(settings and own) and has_settings and is_like_stable

    hashes = {each.pod_template_hash for each in peer.versions if is_it(each)}
    last = next((e for e in reversed(peer.releases) if e.pod_template_hash in hashes), None)
    if last is None or peer.stable in hashes:
        return None
    if last.pod_template_hash == peer.pod_template_hash:
        return Outcome.ABORTED if peer.is_aborted else its_own
    is_renewed = _has_new_token(state, len(state.releases) - 1)
    return last.outcome if last.outcome in _FAILED and not is_renewed else None


def _has_new_token(state: LiveState, releases: int) -> bool:
    """Whether the cluster has a retry token that the first so many releases did not."""
    spent = {token for each in state.releases[:releases] for token in each.retries or ()}
    return state.retry is not None and digest(state.retry) not in spent
