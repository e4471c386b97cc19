"""Plays a Rollout's commits against the controller's own decision, with no cluster.

Argo's part is played here: it takes up a template, and goes as far as it is let. Every rule of
steppin's, on approvals, retries, rollbacks and versions that stay down, comes from `decide`.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta
from typing import Self

from steppin.core.argo.replicaset import ReplicaSet
from steppin.core.argo.rollout import Status
from steppin.core.decide.approvals import due_clearance
from steppin.core.decide.observed import Observed
from steppin.core.decide.phases import decide
from steppin.core.decide.rollback import FastRollback, fast_rollback_to
from steppin.core.model import timestamp
from steppin.core.pin.approval import ApprovalState
from steppin.core.pin.limit import PREVIEW, PROMOTE
from steppin.core.pin.positions import (
    NOT_STARTED,
    end_index,
    held_index,
    stall_on_the_way,
    unpinned_index,
)
from steppin.core.pin.reasons import Reason
from steppin.core.pin.rolloutpin import RolloutPinStatus
from steppin.repo.targets.desired import DesiredRollout

UID = "rehearsal"
# Later than anything in a cluster's record, from which a rehearsal may start.
_START = datetime(2900, 1, 1, tzinfo=UTC)


@dataclass(frozen=True)
class Rehearsal:
    """One Rollout at rest in a cluster. Its versions go by their hashes."""

    desired: DesiredRollout
    """The latest commit, with its approval as `decide` judged it."""
    current: str = ""
    stables: tuple[str, ...] = ()
    """The way back, with Argo's stable version last."""
    index: int = NOT_STARTED
    replica_sets: Mapping[str, ReplicaSet] = field(default_factory=dict)
    record: RolloutPinStatus = field(default_factory=RolloutPinStatus)
    has_record: bool = False
    """Whether steppin has stored `record`. It begins one at the first pin."""
    aborted: bool = False
    down: Reason | None = None
    """Why steppin gives the current version no pod."""
    at_once: bool = False
    """The latest commit was a rollback that runs no step."""
    obstacle: str | None = None
    """Why the latest commit's step back stalled."""
    hashes: Mapping[str, str] = field(default_factory=dict)
    """The real cluster's hash for each of Git's versions that it has."""
    seconds: int = 0
    _after: dict[DesiredRollout, Self] = field(default_factory=dict, init=False, compare=False)

    @classmethod
    def before(cls, first: DesiredRollout) -> Self:
        """An empty cluster. It is the same object each time, so no commit is played twice."""
        return first.manifest.tree.for_now((cls, first), lambda: cls(first))

    @property
    def in_flight(self) -> bool:
        return self.index != end_index(self.desired.rollout)

    def hash_of(self, desired: DesiredRollout) -> str:
        return self.hashes.get(desired.version, desired.version)

    def is_stable(self, desired: DesiredRollout) -> bool:
        return self.hash_of(desired) in self.stables[-1:]

    def is_previous(self, desired: DesiredRollout) -> bool:
        return self.hash_of(desired) in self.stables[-2:-1]

    def synced(self, desired: DesiredRollout) -> Self:
        """The state once this commit has been applied, and its release has come to rest."""
        if desired not in self._after:
            self._after[desired] = self._synced(desired)
        return self._after[desired]

    def _synced(self, desired: DesiredRollout) -> Self:
        was, rollout = self.desired.rollout.canary, desired.rollout
        restarts = (was and was.exact_steps) != (rollout.canary and rollout.canary.exact_steps)
        state, observed = self.given(desired)
        start = NOT_STARTED if restarts else state.index
        rollback = fast_rollback_to(observed, state.record, state.current)
        if not state.stables or (state.current == self.current and not self.in_flight):
            return state._at(end_index(rollout))
        if rollback is FastRollback.EXPEDITED and not rollout.suspended:
            return state._at(end_index(rollout), at_once=True)
        if state.aborted or (state.down and rollback is None):
            return replace(state, index=NOT_STARTED)
        if state.is_stable(desired) and state.current != self.current:
            return state._at(end_index(rollout), at_once=True)
        if observed.in_rollback_window(observed.new):
            waits = _stays_at_preview(state.desired)
            return state._at(PREVIEW.step if waits else end_index(rollout), at_once=True)
        stop, obstacle = stall_on_the_way(rollout, start, destination(state.desired, start))
        return replace(state._at(stop), obstacle=obstacle)

    def helped(self) -> Self:
        """The state once a person has done what the release waits for, if no commit can do it."""
        if self.down is Reason.INSIDE_ROLLBACK_WINDOW:
            others = {key: each for key, each in self.replica_sets.items() if key != self.current}
            return replace(self, replica_sets=others).synced(self.desired)
        waits = self.in_flight and (self.at_once or not self.desired.binds)
        return self._at(end_index(self.desired.rollout)) if waits else self

    def given(self, desired: DesiredRollout) -> tuple[Self, Observed]:
        """The state once Argo has taken up a commit and steppin has judged it, before any move."""
        state = replace(self, seconds=self.seconds + 1, at_once=False, obstacle=None)
        key, made = self.hash_of(desired), self.replica_sets.get(self.hash_of(desired))
        made = made or ReplicaSet(key, key, created=timestamp(state._now), wanted=1)
        if key != self.current:
            state = replace(state, current=key, index=NOT_STARTED, aborted=False, down=None)
        if key != self.current or not made.revision:
            revisions = (each.revision for each in self.replica_sets.values())
            made = replace(made, revision=max((*revisions, self.seconds)) + 1)
        if desired.version in self.hashes:
            desired = replace(desired, as_run=made.template)
        made = replace(made, template=desired.as_run or desired.pod_template)
        if desired.pin.is_set and not self.has_record:
            state = replace(state, record=RolloutPinStatus(), has_record=True)
        made_so_far = {**self.replica_sets, key: made}
        return replace(state, desired=desired, replica_sets=made_so_far)._decided()

    @property
    def _now(self) -> datetime:
        return _START + timedelta(seconds=self.seconds)

    def _at(self, index: int, *, at_once: bool = False) -> Self:
        state, rollout = (
            replace(self, index=index, at_once=at_once, down=None),
            self.desired.rollout,
        )
        switches = index >= (PROMOTE.step if rollout.blue_green else end_index(rollout))
        if not switches or self.is_stable(self.desired):
            return state
        returns = self.is_previous(self.desired)
        stables = self.stables[:-1] if returns else (*self.stables, self.current)
        return replace(state, stables=stables)._decided()[0]

    def _decided(self) -> tuple[Self, Observed]:
        desired, observed = self.desired, self._observed()
        record = decide(observed, self.record, self._now).record
        observed = observed.with_clearance(due_clearance(observed, record))
        intent, used = observed.intent, record.approval == ApprovalState.USED
        down = Reason.ABORTED_BEFORE if intent.aborted_before else None
        down = Reason.INSIDE_ROLLBACK_WINDOW if intent.skips_unasked else down
        state = replace(
            self,
            desired=desired
            if used == desired.approval_used
            else replace(desired, approval_used=used),
            record=record,
            aborted=self.aborted and not record.retrying,
            down=None if desired.rollout.suspended else down,
        )
        return state, observed

    def _observed(self) -> Observed:
        rollout, template = self.desired.rollout, self.replica_sets[self.current].template
        status = {
            "observedGeneration": "0",
            "currentPodHash": self.current,
            "stableRS": self.stables[-1] if self.stables else "",
            "abort": self.aborted,
            "abortedAt": timestamp(_START) * self.aborted,
            "keptDown": self.down is not None,
        }
        parts = {
            "metadata": rollout.metadata.model_copy(update={"uid": UID}),
            "spec": rollout.spec.model_copy(update={"template": template, "workload_ref": None}),
            "status": Status.model_validate(status),
        }
        made, companion = tuple(self.replica_sets.values()), self.desired.companion_spec
        return Observed(rollout.model_copy(update=parts), companion, made, settle_seconds=0)


def destination(desired: DesiredRollout, start: int = NOT_STARTED) -> int:
    """Where this commit takes a release from `start`: to its pin, or else to Argo's next pause."""
    if desired.binds:
        return held_index(desired.rollout, desired.intent.limit)
    return unpinned_index(desired.rollout, start)


def takes_over(desired: DesiredRollout) -> bool:
    """Whether a release under this commit becomes the stable version, with nobody's help."""
    rollout = desired.rollout
    return destination(desired) >= (PROMOTE.step if rollout.blue_green else end_index(rollout))


def _stays_at_preview(desired: DesiredRollout) -> bool:
    """Whether blue/green waits even inside `rollbackWindow`, as it does before Argo 1.10."""
    strategy = desired.rollout.blue_green
    timed = strategy and strategy.auto_promotion_seconds and not desired.binds
    return bool(strategy and (timed or not takes_over(desired)))
