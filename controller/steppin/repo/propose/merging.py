"""The end of a pass: each proposal gets its reviewers and labels, and is merged if it may be."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

from steppin.core.model import digest
from steppin.repo.errors import RepoError
from steppin.repo.forge.interface import Behind, Forge, NotYet, PullRequest
from steppin.repo.git.remote import Branch, Remote
from steppin.repo.git.repository import Repository
from steppin.repo.policy.waves import Waves
from steppin.repo.propose.actions import ActionResult, ForgeAction, Verb
from steppin.repo.propose.consent import Consent
from steppin.repo.propose.items import MERGES_ITSELF, asked_in, mark_of_asked
from steppin.repo.propose.memory import Memory
from steppin.repo.propose.proposals import Proposal
from steppin.repo.propose.statuses import NAME
from steppin.repo.propose.verdicts import Due
from steppin.repo.targets.discovery import overlap
from steppin.repo.targets.tracking import source_of

_FRESH_SECONDS = 30.0
_SECONDS_BEFORE_ASKING_AGAIN = 300.0
_WILL_MERGE = "steppin merges this once its checks pass. To stop that, close it."


@dataclass
class Merger:
    """Acts on what one pass has judged, at the commit `sha` of the branch `base`."""

    repository: Repository
    remote: Remote
    forge: Forge
    waves: Waves
    base: str
    sha: str
    memory: Memory
    text_of: Callable[[ForgeAction], tuple[str, str]]
    _doubts: dict[str, str] = field(default_factory=dict)

    def prepared(self, actions: Sequence[ForgeAction]) -> Iterator[ForgeAction]:
        """Says which merge themselves, so that their descriptions can."""
        consent = Consent(self.repository, self.forge, self.waves, self.base, self.sha)
        for action in actions:
            if action.proposal and action.verb in (Verb.OPEN, Verb.UPDATE):
                try:
                    merges, remark = consent.given(action.proposal)
                except RepoError as error:
                    merges, remark = False, None
                    self._doubts[action.branch] = f"cannot tell whether it needs a person: {error}"
                remark = _WILL_MERGE if merges else remark
                reasons = (*action.reasons, *filter(None, [remark]))
                action = replace(action, reasons=reasons, is_ours=True, merges=merges)
            yield action

    def finished(self, done: Sequence[ActionResult]) -> Iterator[ActionResult]:
        """Each of the results, followed by those of what more is done with its pull request."""
        deadline = time.monotonic() + _FRESH_SECONDS
        for result in done:
            action, pull_request = result.action, result.action.pull_request
            if result.problem or not (action.is_ours and action.proposal and pull_request):
                yield result
                continue
            asking = ForgeAction(Verb.ASK, action.branch, pull_request, action.proposal)
            further = replace(asking, verb=Verb.MERGE) if action.merges else asking
            asked, problems = self._ask(action.proposal, pull_request)
            more = [ActionResult(asking, each) for each in problems]
            try:
                self._mark(action, pull_request, asked)
                if action.merges:
                    self._merge(action, action.proposal, pull_request, deadline)
                    more.append(ActionResult(further))
            except NotYet as why:
                reasons = (*action.reasons, f"It is not merged yet. {why}")
                result = ActionResult(replace(action, reasons=reasons))
            except RepoError as error:
                more.append(ActionResult(further, str(error)))
            if doubt := self._doubts.get(action.branch):
                more.append(ActionResult(replace(asking, verb=Verb.MERGE), doubt))
            yield from (result, *more)

    def _ask(self, proposal: Proposal, pull_request: PullRequest) -> tuple[set[str], list[str]]:
        """Asks once for each reviewer and label. Returns all that it has had, and the problems."""
        rules = [rule for each in proposal.moved for rule in self.waves.rules_for(each)]
        wanted: list[tuple[Callable[[int, str], None], str]]
        wanted = [(self.forge.request_review, name) for each in rules for name in each.reviewers]
        wanted += [(self.forge.add_label, name) for each in rules for name in each.labels]
        asked, problems, refusals = {*asked_in(pull_request.body)}, [], self.memory.refusals
        for ask, name in dict.fromkeys(wanted):
            key = digest([ask == self.forge.add_label, name])
            if key not in asked and time.monotonic() >= refusals.get(key, (0.0, ""))[0]:
                try:
                    ask(pull_request.number, name)
                    asked.add(key)
                except RepoError as error:
                    refusals[key] = time.monotonic() + _SECONDS_BEFORE_ASKING_AGAIN, str(error)
            problems += [] if key in asked else [refusals[key][1]]
        return asked, problems

    def _mark(self, action: ForgeAction, pull_request: PullRequest, asked: set[str]) -> None:
        """Has the description say what was asked for, and that steppin is to merge it."""
        body = pull_request.body
        if asked != asked_in(body) or (action.merges and MERGES_ITSELF not in body):
            marked = replace(action, pull_request=replace(pull_request, body=mark_of_asked(asked)))
            self.forge.update(pull_request.number, *self.text_of(marked))

    def _merge(
        self, action: ForgeAction, proposal: Proposal, pull_request: PullRequest, deadline: float
    ) -> None:
        head, own = pull_request.head, Branch(pull_request.head, is_ours=True)
        if head not in self.memory.green:
            raise NotYet(f"{NAME} has not passed.")
        tip = self.remote.tip(self.base)[1]
        if time.monotonic() > deadline or self._is_stale(proposal, tip):
            raise NotYet("The next run must judge it again.")
        if self.repository.merged(tip, head).edits != proposal.files:
            raise NotYet("Its branch has more than was judged.")
        try:
            self.forge.merge(pull_request)
        except Behind:
            if not self.repository.has_ancestor(head, tip):
                commit = self.remote.commit(tip, proposal.files, self.text_of(action)[0])
                self.remote.push(action.branch, commit, own)
            raise NotYet(f"It had to be brought up to date with {self.base}.") from None
        with suppress(RepoError):  # It is merged, whatever becomes of its branch.
            self.remote.push(action.branch, None, own)

    def _is_stale(self, proposal: Proposal, tip: str) -> bool:
        """Whether the branch has since changed anything that the judgement rests on."""
        if tip == self.sha:
            return False
        waves, finder, judged = self.waves, self.waves.finder, {*proposal.moved}
        if proposal.due is not Due.ROLLBACK:
            for each in {waves.wave_of(each): each for each in proposal.moved}.values():
                judged |= {*waves.members(each), *waves.all_before(each)}
        inputs = [path for each in judged for path in source_of(each).inputs(finder.tree)]
        inputs += [*proposal.files, *filter(None, [finder.config.path])]
        return overlap(self.repository.changed(self.sha, tip), inputs)
