"""The status `steppin/live`, which is the verdict of `plan --live` on each open pull request."""

import time
from collections.abc import Callable, Iterator, Sequence
from copy import copy
from dataclasses import dataclass

from steppin.core.pin.reasons import State
from steppin.repo.config.selectors import Selector
from steppin.repo.errors import RepoError
from steppin.repo.findings import Code, Finding, Severity
from steppin.repo.forge.interface import Forge, PullRequest, Status, StatusState
from steppin.repo.git.remote import Remote
from steppin.repo.git.repository import Repository
from steppin.repo.git.tree import Tree
from steppin.repo.plan.planner import Plan, Planner, Row
from steppin.repo.propose.actions import ForgeAction, Verb
from steppin.repo.propose.memory import Memory
from steppin.repo.propose.strangers import only_named_addresses, targets_file_in
from steppin.repo.propose.verdicts import Due, Verdicts
from steppin.repo.release.direction import is_hotfix, is_raise
from steppin.repo.release.live import Reader
from steppin.repo.targets.discovery import Finder

NAME = "steppin/live"
_NO_ROLLOUT = Status(StatusState.SUCCESS, "It changes no Rollout.")
_BY_THE_CLUSTER = (Code.NOT_SYNCED, Code.NOT_HELD)
_MAY_PASS_LATER = (*_BY_THE_CLUSTER, Code.CLUSTER_UNREADABLE, Code.SOAK, Code.AFTER)
_SECONDS_FOR_BYSTANDERS = 2.0


@dataclass(frozen=True, slots=True)
class StatusResult:
    pull_request: PullRequest
    status: Status
    """Of its `head`. Unless there is a problem, the forge has it, or will once it has a place."""
    is_new: bool = False
    problem: str | None = None


def status_of(plan: Plan, verdicts: Verdicts) -> Status:
    """A plan's verdict. It is pending if nothing but time or a cluster's answer is lacking.

    A plan looks only at its own targets, and `verdicts` know of an abort elsewhere in a wave.
    """
    found: list[tuple[Row | None, Finding]] = [(row, e) for row in plan.rows for e in row.findings]
    found += [(None, each) for each in plan.findings]
    errors = [(row, each) for row, each in found if each.severity is Severity.ERROR]
    if lasting := [(row, each) for row, each in errors if not _may_pass_later(row, each)]:
        return Status(StatusState.FAILURE, _cause(*lasting[0]))
    going_back = {e.identity: said for e, said in verdicts.items() if said.due is Due.ROLLBACK}
    for row in plan.rows:
        if (verdict := going_back.get(row.change.desired.identity)) and _raises(row):
            return Status(StatusState.FAILURE, f"{_where(row)}: {verdict.reason}")
    if errors:
        return Status(StatusState.PENDING, _cause(*errors[0]))
    if not plan.rows:
        return _NO_ROLLOUT
    if all(row.is_way_out for row in plan.rows):
        return Status(StatusState.SUCCESS, "It is a way out, and nothing holds one up.")
    return Status(StatusState.SUCCESS, "The clusters and the policy allow it.")


def _raises(row: Row) -> bool:
    """Whether it takes the present version further, with no retry to say that this is meant."""
    change = row.change
    if not (change.before and is_raise(change)) or change.new_template or is_hotfix(change):
        return False
    return change.before.pin.retry == change.desired.pin.retry


def _may_pass_later(row: Row | None, finding: Finding) -> bool:
    live = row.reading.state if row and row.reading else None
    has_stopped = live is not None and (live.is_aborted or live.state is State.STALLED)
    return finding.code in _MAY_PASS_LATER and not (has_stopped and finding.code in _BY_THE_CLUSTER)


def _cause(row: Row | None, finding: Finding) -> str:
    return f"{_where(row) if row else finding.place}: {finding.message}"


def _where(row: Row) -> str:
    return f"{row.change.desired.name} in {row.where}"


@dataclass(frozen=True)
class Statuses:
    """Judges pull requests against one commit of the branch."""

    repository: Repository
    remote: Remote
    forge: Forge
    reader: Reader
    sha: str
    finder_in: Callable[[Tree], Finder]
    selector: str | None
    memory: Memory
    verdicts: Verdicts

    def set(
        self, pull_requests: Sequence[PullRequest], actions: Sequence[ForgeAction]
    ) -> Iterator[StatusResult]:
        """`actions` are what this pass has done, which the listing does not show yet."""
        ours = {each.pull_request.number: each for each in actions if each.pull_request}
        present = {each.number: each for each in pull_requests}
        present |= {n: each.pull_request for n, each in ours.items() if each.pull_request}

        def rank(each: PullRequest) -> tuple[bool, bool, bool]:
            is_closed = each.number in ours and ours[each.number].verb is Verb.CLOSE
            return each.is_from_fork, each.head in self.memory.bystanders, is_closed

        # A status is a commit's, so a fork's copy of one of our commits has no say.
        by_head: dict[str, PullRequest] = {}
        for each in sorted(present.values(), key=rank):
            by_head.setdefault(each.head, each)
        self.memory.keep_only(set(by_head))
        seconds_left = _SECONDS_FOR_BYSTANDERS
        for head, each in by_head.items():
            # Many of these must not keep the next pass from an abort. It goes on with the rest.
            is_bystander, began = head in self.memory.bystanders, time.monotonic()
            if seconds_left > 0 or not is_bystander:
                yield self._written(each, self._judged(each, ours.get(each.number)))
            seconds_left -= (time.monotonic() - began) * is_bystander

    def _written(self, pull_request: PullRequest, status: Status) -> StatusResult:
        if self.memory.green.get(pull_request.head) == status:
            return StatusResult(pull_request, status)
        self.memory.green.pop(pull_request.head, None)
        # Runs with different selectors each see only a part, so they must not share a status.
        name = NAME if self.selector is None else f"{NAME} ({self.selector})"
        try:
            is_new = self.forge.set_status(pull_request, name, status)
        except RepoError as error:
            return StatusResult(pull_request, status, problem=str(error))
        if status.state is StatusState.SUCCESS and is_new is not None:
            self.memory.green[pull_request.head] = status
        return StatusResult(pull_request, status, bool(is_new))

    def _judged(self, pull_request: PullRequest, action: ForgeAction | None) -> Status:
        if action and action.verb in (Verb.CLOSE, Verb.PAUSE):
            state = StatusState.FAILURE if action.verb is Verb.CLOSE else StatusState.PENDING
            return Status(state, " ".join(action.reasons))
        try:
            status = self.memory.settled.get(pull_request.head) or self._plan(pull_request, action)
        except RepoError as error:
            # One with a place is a fault in its files.
            state = StatusState.FAILURE if error.place else StatusState.PENDING
            status = Status(state, f"It cannot be planned: {error}")
        if status is _NO_ROLLOUT:
            self.memory.bystanders.add(pull_request.head)
        else:
            self.memory.bystanders.discard(pull_request.head)
        return status

    def _plan(self, pull_request: PullRequest, action: ForgeAction | None) -> Status:
        head, memory = pull_request.head, self.memory
        if head not in memory.merged:
            self.remote.fetch([head])
            memory.merged[head] = self.repository.merged(self.sha, head)
        merged = memory.merged[head]
        if action and action.proposal and action.proposal.files == merged.edits:
            return status_of(action.proposal.plan, self.verdicts)
        if pull_request.is_from_fork:
            path = targets_file_in(self.finder_in(merged.below), merged)
            why = f"A fork is not rendered, and it changes {path}. Push it to this repository."
            return self._settle(head, Status(StatusState.PENDING, why) if path else _NO_ROLLOUT)

        with only_named_addresses(self.repository, self.sha) as refused:
            config = self.finder_in(merged).config
            # With a copy of the reader, the targets that it adds cast no doubt on the real ones.
            reader = copy(self.reader)
            planner = Planner(
                self.repository, self.sha, merged, config, config.strictness, (), head, reader
            )
            plan = planner.plan((), Selector.parse(self.selector) if self.selector else None)
        if refused:
            why = f"It would fetch an address that the base does not name: {refused[0]}"
            return self._settle(head, Status(StatusState.PENDING, why))
        memory.doubt(plan.findings)
        status = status_of(plan, self.verdicts)
        return status if plan.rows else self._settle(head, status)

    def _settle(self, head: str, status: Status) -> Status:
        del self.memory.merged[head]
        return self.memory.settled.setdefault(head, status)
