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
        origin = version.made_from([desired, *reversed(earlier())])
        # Once its ReplicaSet is gone, an edited version has only its images to go by.
        if origin is desired or not (origin or runs(state.stable_images, desired.images)):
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
    """How this release's new images, or `settings` from the same commits, failed in a peer.

    `its_own` is the peer's `own_failure`, which is about the version that it has now.
    """

    def has_the_images(version: LiveVersion) -> bool:
        return runs(version.images, desired.images)

    def has_the_settings(version: LiveVersion) -> bool:
        return any(each.are_in(version.settings.split()) for each in settings if version.settings)

    is_new = not runs(state.stable_images, desired.images)
    for has_it in (has_the_settings, *[has_the_images] * is_new):
        hashes = {each.pod_template_hash for each in peer.versions if has_it(each)}
        last = next((e for e in reversed(peer.releases) if e.pod_template_hash in hashes), None)
        if last is None or peer.stable in hashes:
            continue
        if last.pod_template_hash == peer.pod_template_hash:
            if failure := Outcome.ABORTED if peer.is_aborted else its_own:
                return failure
        elif last.outcome in _FAILED and not _has_new_token(state, len(state.releases) - 1):
            return last.outcome
    return None


def _has_new_token(state: LiveState, releases: int) -> bool:
    """Whether the cluster has a retry token that the first so many releases did not."""
    spent = {token for each in state.releases[:releases] for token in each.retries or ()}
    return state.retry is not None and digest(state.retry) not in spent
