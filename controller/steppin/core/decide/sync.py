"""Whether to end an Argo CD sync that waits for a held Rollout, so that the next commit arrives.

A sync that is ended runs none of its later waves and hooks, not even SyncFail, and is not retried.
The one that follows applies the Rollout again, and so waits for it in its turn.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from steppin.core import keys
from steppin.core.argo.application import ONLY_OUT_OF_SYNC, ResourceKey, WaitingSync
from steppin.core.argo.rollout import Rollout
from steppin.core.pin.rolloutpin import PinSpec

SYNC_TERMINATED, SYNC_BLOCKED = "SyncTerminated", "SyncBlocked"


@dataclass(frozen=True, slots=True)
class SyncVerdict:
    terminate: bool
    message: str


def is_held(rollout: Rollout, companion: PinSpec | None) -> bool:
    """At its pin or on the way there, aborted, or kept down: no sync gets past any of these."""
    signs = (*keys.PIN_ANNOTATIONS, keys.MARKER)
    annotated = any(key in rollout.metadata.annotations for key in signs)
    pinned = annotated or bool(companion and companion.as_pin().is_set)
    return pinned and rollout.status.in_flight and not rollout.suspended


def decide_sync(sync: WaitingSync, held: Sequence[Rollout]) -> SyncVerdict | None:
    """`held` are the held Rollouts that it waits for. None means that it keeps no commit out."""
    if not (held and sync.superseded):
        return None
    if not sync.automated:
        return blocked(sync, "auto-sync would start no other")
    if sync.next_applies is not None and not any(sync.next_applies & _parts(r) for r in held):
        return blocked(
            sync,
            f"under {ONLY_OUT_OF_SYNC} the next would skip the Rollout, and run later waves and "
            "hooks on an unfinished release",
        )
    if sync.hook_running:
        return blocked(sync, "that would delete a hook that is still running")
    return SyncVerdict(
        True,
        f"Ended the sync of {sync.title} to {_short(sync.revisions)}, which waited for this "
        f"release, so that Argo CD can apply {_next(sync)}.",
    )


def blocked(sync: WaitingSync, cause: str) -> SyncVerdict:
    return SyncVerdict(
        False,
        f"{sync.title} cannot apply {_next(sync)} while its sync to {_short(sync.revisions)} "
        f"waits for this release. steppin has not ended that sync: {cause}. To end it yourself, "
        f"run `argocd app terminate-op {sync.namespace}/{sync.name}`.",
    )


def _parts(rollout: Rollout) -> set[ResourceKey]:
    """Where a revert would be."""
    namespace, workload = rollout.metadata.namespace, rollout.spec.workload_ref
    own = {ResourceKey("Rollout", namespace, rollout.metadata.name)}
    return own | {ResourceKey(workload.kind, namespace, workload.name)} if workload else own


def _next(sync: WaitingSync) -> str:
    moved = sync.target_revisions != sync.revisions
    return _short(sync.target_revisions) if moved else "its changed source"


def _short(revisions: Sequence[str]) -> str:
    return ", ".join(re.sub(r"^([0-9a-f]{7})[0-9a-f]{33,}$", r"\1", each) for each in revisions)
