"""Resizing ReplicaSets, and the delays before an unwanted one loses its pods."""

from datetime import timedelta

from steppin.kube.resources import REPLICA_SETS
from steppin.sandbox.standin.draft import Draft
from steppin.sandbox.standin.objects import after, dig, timestamp
from steppin.sandbox.standin.rollout import DESIRED_REPLICAS, SCALE_DOWN_DEADLINE, ReplicaSet
from steppin.sandbox.standin.writes import Patch

_DEFAULT_DELAY_SECONDS = 30
_RESYNC = timedelta(minutes=15)


def resize(draft: Draft, replica_set: ReplicaSet, size: int) -> bool:
    """Returns whether the size changes."""
    replicas = draft.rollout.replicas
    if size != replica_set.size or not replica_set.was_sized_for(replicas):
        annotations: dict[str, str | None] = {DESIRED_REPLICAS: str(replicas)}
        if size == 0 and not _abort_delay(draft):
            annotations[SCALE_DOWN_DEADLINE] = None
        patch = {"metadata": {"annotations": annotations}, "spec": {"replicas": size}}
        draft.update(REPLICA_SETS, replica_set.raw, patch)
    return size != replica_set.size


def resize_new(draft: Draft, size: int) -> bool:
    """After an abort the new pods linger, and the delay starts once the stable ones are all up."""
    delay, new = _abort_delay(draft), draft.new
    if not delay:
        return resize(draft, new, size)
    if new.deadline and draft.reached(after(new.deadline)):
        return resize(draft, new, 0)
    if new.deadline:
        # Argo waits only for a deadline that comes before its next resync.
        return after(new.deadline) - draft.now >= _RESYNC and resize(draft, new, size)
    if draft.stable and draft.stable.available == draft.rollout.replicas:
        _set_deadline(draft, new, delay)
    return False


def reprieve_wanted(draft: Draft) -> None:
    """Takes deadlines off the new and stable ReplicaSets. The rest of this pass still sees them."""
    for replica_set in draft.replica_sets:
        wanted = replica_set is draft.stable or (
            replica_set is draft.new and not _abort_delay(draft)
        )
        if wanted and replica_set.deadline:
            _set_deadline(draft, replica_set, None)


def retire_after_delay(draft: Draft, retiring: list[ReplicaSet], *, follow_scale: bool) -> bool:
    """Each keeps its pods until its deadline, whoever set that. Returns whether a size changes.

    As in Argo 1.9, a delay of 0 sets no deadline, so the pods never go.
    """
    strategy = draft.rollout.strategy
    limit = strategy.get("scaleDownDelayRevisionLimit", len(retiring))
    delay = strategy.get("scaleDownDelaySeconds", _DEFAULT_DELAY_SECONDS)
    resized = False
    for position, old in enumerate(retiring):
        if position >= limit or (old.deadline and draft.reached(after(old.deadline))):
            resized |= resize(draft, old, 0)
        elif not old.deadline and delay:
            _set_deadline(draft, old, delay)
        elif old.deadline and follow_scale and old.size != draft.rollout.replicas:
            resized |= resize(draft, old, draft.rollout.replicas)
    return resized


def may_get_traffic(draft: Draft, replica_set: ReplicaSet) -> bool:
    rollout = draft.rollout
    weights = rollout.status["canary"].get("weights")
    return replica_set.hash in (
        rollout.current_hash,
        *(dig(weights, side, "podTemplateHash") for side in ("canary", "stable")),
        *(rollout.status["blueGreen"].get(role) for role in ("activeSelector", "previewSelector")),
        *map(draft.selected_by, rollout.service_names()),
    )


def _abort_delay(draft: Draft) -> int:
    """Seconds for which the new pods outlive an abort, or 0 if no such delay applies now."""
    rollout = draft.rollout
    if not (draft.aborted and draft.stable and (rollout.is_blue_green or rollout.routing)):
        return 0
    default = 0 if rollout.dynamic_stable_scale else _DEFAULT_DELAY_SECONDS
    return int(rollout.strategy.get("abortScaleDownDelaySeconds", default))


def _set_deadline(draft: Draft, replica_set: ReplicaSet, delay: int | None) -> None:
    # With no resourceVersion, so it overwrites a deadline that the cache has not shown yet.
    deadline = timestamp(draft.now + timedelta(seconds=delay)) if delay else None
    patch = {"metadata": {"annotations": {SCALE_DOWN_DEADLINE: deadline}}}
    draft.send(Patch(REPLICA_SETS, replica_set.name, patch))
