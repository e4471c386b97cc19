"""Asks the controller's own decision which approvals the commits have used up."""

from collections.abc import Iterable
from dataclasses import replace
from datetime import UTC, datetime

from steppin.core.argo.replicaset import ReplicaSet
from steppin.core.argo.rollout import Status
from steppin.core.decide.observed import Observed
from steppin.core.decide.phases import decide
from steppin.core.model import digest
from steppin.core.pin.approval import ApprovalState
from steppin.core.pin.rolloutpin import RolloutPinStatus
from steppin.repo.targets.desired import DesiredRollout, pin_error

_ANY_TIME = datetime(2000, 1, 1, tzinfo=UTC)


def judged(commits: Iterable[DesiredRollout]) -> list[DesiredRollout]:
    """The Rollout at each commit, oldest first, with its approval judged by those before.

    Each commit is put to `decide` as if it had been synced and had settled.
    """
    states = list(commits)
    if not any(each.standing_pin.approved for each in states):
        return states
    record, revision, known = RolloutPinStatus(), 0, {None, ""}
    for number, desired in enumerate(states):
        known.add(desired.template_id)
        revision += number == 0 or desired.template != states[number - 1].template
        if (approval := desired.standing_pin.approved) and approval.template not in known:
            # An id that no commit has may be the cluster's. To say more traffic is the safe error.
            trusting = replace(desired, trusts_template_id=True)
            desired = desired if pin_error(trusting) else trusting
        record = decide(_synced(desired, revision), record, _ANY_TIME).record
        used = record.approval == ApprovalState.USED
        states[number] = replace(desired, approval_used=used) if approval else desired
    return states


def _synced(desired: DesiredRollout, revision: int) -> Observed:
    """The cluster once Argo has begun to release this version, as that revision."""
    rollout, pod_hash, approval = (
        desired.rollout,
        digest(desired.template),
        desired.standing_pin.approved,
    )
    template = desired.pod_template
    if desired.trusts_template_id and approval and approval.template:
        template = replace(template, id=approval.template)
    made = ReplicaSet(pod_hash, pod_hash, revision=revision, template=template)
    status = Status.model_validate(
        {"observedGeneration": "0", "currentPodHash": pod_hash, "stableRS": "earlier"}
    )
    spec = rollout.spec.model_copy(update={"template": template, "workload_ref": None})
    metadata = rollout.metadata.model_copy(update={"uid": "git"})
    rollout = rollout.model_copy(update={"metadata": metadata, "spec": spec, "status": status})
    return Observed(rollout, desired.companion_spec, (made,), settle_seconds=0)
