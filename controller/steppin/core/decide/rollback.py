"""The one rule for whether going to a version is a fast rollback, which no pin holds up."""

from enum import Enum, auto

from steppin.core import keys
from steppin.core.argo.replicaset import ReplicaSet
from steppin.core.decide.observed import Observed
from steppin.core.pin.limit import PREVIEW
from steppin.core.pin.rolloutpin import Outcome, ReleaseKind, RolloutPinStatus


class FastRollback(Enum):
    EXPEDITED = auto()
    """To the previous stable version. steppin promotes it in full."""
    TO_STABLE = auto()
    """Argo drops the release that is in flight."""
    IN_WINDOW = auto()
    """Argo runs no steps or analyses inside `rollbackWindow`, under either strategy."""


def fast_rollback_to(
    observed: Observed, record: RolloutPinStatus, pod_hash: str
) -> FastRollback | None:
    rollout, release, undone = observed.rollout, record.open_release, record.latest(record.stable)
    # Once begun it stays one, even after a pruned companion's marker has gone.
    begun = (
        release is not None
        and (release.pod_template_hash, release.kind) == (pod_hash, ReleaseKind.ROLLBACK)
        and rollout.status.promote_full
    )
    # With no pin now, and none on the release being undone, the Rollout is Argo's alone.
    pin, had_a_pin = observed.intent.pin, begun or observed.marker or (undone and undone.pins)
    if pod_hash == record.previous_stable and pin.expedites and (pin.is_set or had_a_pin):
        return FastRollback.EXPEDITED
    if pod_hash == rollout.status.stable_rs:
        return FastRollback.TO_STABLE
    # Argo's window goes by age alone, and would take a version that never finished too.
    made = observed.replica_set(pod_hash)
    in_window = made and observed.in_rollback_window(made) and not _never_stable(record, made)
    return FastRollback.IN_WINDOW if in_window else None


def tried_versions(observed: Observed, record: RolloutPinStatus) -> tuple[str, ...]:
    """Those that never finished and are inside the window, or may be once this release ends."""
    if observed.rollout.spec.rollback_window is None:
        return ()
    newest = max((each.created for each in (observed.new, observed.stable) if each), default="")
    return tuple(
        each.pod_hash
        for each in observed.replica_sets
        if (observed.in_rollback_window(each) if each is observed.new else each.created < newest)
        and each.pod_hash not in (record.stable, record.previous_stable)
        and _never_stable(record, each)
    )


def _never_stable(record: RolloutPinStatus, version: ReplicaSet) -> bool:
    """A version from before the record began is Argo's to judge, so that a way back stays open."""
    for release in reversed(record.history):
        if release.pod_template_hash != version.pod_hash:
            continue
        if release.stable_at or release.outcome is Outcome.COMPLETED:
            return False
        if release.ended_at and release.kind is not ReleaseKind.ROLLBACK:
            return True
    noted = (each.started_at or each.ended_at for each in record.history)
    return version.created > min(filter(None, noted), default=keys.NEVER)


def displaced_stable(observed: Observed, record: RolloutPinStatus) -> ReplicaSet | None:
    """The version that serves, if Argo calls another one stable that has never been seen to.

    With its status lost, as after a restore, Argo takes blue/green's preview for a first deploy.
    That looks like a revert after the switch, but for what was known to be stable before.
    """
    status = observed.rollout.status
    active = status.blue_green.active_selector
    if observed.rollout.blue_green is None or status.in_flight or not status.stable_rs:
        return None
    if active in ("", status.stable_rs) or record.stable not in (None, active):
        return None
    return None if _was_let_through(observed, record) else observed.replica_set(active)


def _was_let_through(observed: Observed, record: RolloutPinStatus) -> bool:
    """Just after a switch, a stale pass can name the old version as the active one again."""
    release, version = record.open_release, observed.rollout.status.stable_rs
    if is_returning(observed, record, version):
        return True
    if not release or release.override_cause or release.pod_template_hash != version:
        return False
    return release.kind is ReleaseKind.ROLLBACK or observed.limit > PREVIEW


def is_returning(observed: Observed, record: RolloutPinStatus, pod_hash: str) -> bool:
    """Whether going to this version is a rollback that steppin itself expedites."""
    return fast_rollback_to(observed, record, pod_hash) is FastRollback.EXPEDITED
