"""One pass of `propose`. Whatever step it is killed at, the next finds what is left to do."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial

from steppin.repo.edit.commit_message import inert
from steppin.repo.errors import RepoError
from steppin.repo.findings import Finding, has_errors
from steppin.repo.forge.interface import AlreadyOpen, Forge, PullRequest
from steppin.repo.git.remote import HOW_TO_SIGN, Branch, Remote
from steppin.repo.git.repository import Repository
from steppin.repo.git.snapshot import Snapshot
from steppin.repo.git.tree import Edited, Tree
from steppin.repo.policy.rulebook import Rulebook
from steppin.repo.policy.validation import check_policy
from steppin.repo.policy.waves import Waves
from steppin.repo.propose import verdicts
from steppin.repo.propose.actions import ActionResult, ForgeAction, TargetNow, Verb, actions_for
from steppin.repo.propose.items import Item, is_proposal, items_in, target_key
from steppin.repo.propose.judging import judge, proposed_elsewhere, turned_down
from steppin.repo.propose.memory import Memory
from steppin.repo.propose.merging import Merger
from steppin.repo.propose.proposals import proposals_for
from steppin.repo.propose.statuses import Statuses, StatusResult
from steppin.repo.propose.verdicts import Due, TargetVerdict, Verdicts
from steppin.repo.release.live import Reader
from steppin.repo.targets.discovery import Finder
from steppin.repo.targets.survey import survey

_RACED = "another run or a person changed it meanwhile. The next run looks again."


@dataclass(frozen=True)
class RunResult:
    finder: Finder
    verdicts: Verdicts
    findings: Sequence[Finding]
    done: Sequence[ActionResult] = ()
    statuses: Sequence[StatusResult] = ()

    @property
    def has_failed(self) -> bool:
        unknown = any(each.due is Due.UNKNOWN for each in self.verdicts.values())
        undone = any(e.problem for e in self.done) or any(e.problem for e in self.statuses)
        return unknown or undone or has_errors(self.findings)


@dataclass(frozen=True)
class Run:
    repository: Repository
    remote: Remote
    forge: Forge | None
    """A dry run can do without."""
    reader: Reader
    text_of: Callable[[ForgeAction], tuple[str, str]]
    """The title and the body that a pull request is to have."""
    dry_run: bool = False
    memory: Memory = field(default_factory=Memory)

    def propose(
        self, finder_in: Callable[[Tree], Finder], branch: str | None, selector: str | None
    ) -> RunResult:
        # Before the branch and the clusters are read, so that nothing newer is judged by them.
        listed = self._listed()
        base, sha = self.remote.tip(branch)
        self.repository.base = f"refs/heads/{base}"
        self.repository.passing.clear()
        if self.memory.starts_afresh(sha):
            self.repository.cache.clear()
            with suppress(RepoError):  # Only a target that follows another revision needs it.
                self.remote.refresh()

        def statuses(done: Sequence[ActionResult], judged: Verdicts) -> list[StatusResult]:
            if self.dry_run or self.forge is None:
                return []
            reach = (self.repository, self.remote, self.forge, self.reader)
            into = [each for each in listed if each.base == base and each.head]
            setter = Statuses(*reach, sha, finder_in, selector, self.memory, judged)
            return list(setter.set(into, [each.action for each in done]))

        try:
            files = Snapshot.of(self.repository, sha)
            waves = Waves(finder_in(files.once(Run, lambda: Edited(files, {}))))
            reach = (waves, base, sha, self.memory, self._text)
            merger = (
                Merger(self.repository, self.remote, self.forge, *reach) if self.forge else None
            )
            result = self._propose(waves, merger, base, sha, selector, listed)
        except RepoError:
            statuses((), {})  # None may stay green, and one of them may be what mends the branch.
            raise
        result = replace(result, statuses=statuses(result.done, result.verdicts))
        if merger and not self.dry_run:
            result = replace(result, done=list(merger.finished(result.done)))
        return result

    def _propose(
        self,
        waves: Waves,
        merger: Merger | None,
        base: str,
        sha: str,
        selector: str | None,
        listed: Sequence[PullRequest],
    ) -> RunResult:
        known = [each for each in listed if is_proposal(each, base)]
        finder = waves.finder
        found = survey(finder, (), selector)
        findings = finder.config.strictness.apply(
            (*found.findings, *check_policy(waves, found.targets))
        )
        self.memory.doubt(findings)
        judged, readings = judge(Rulebook(self.repository, sha, waves, self.reader), found.targets)
        mine = _targets(RunResult(finder, judged, findings), selector, known)
        judged |= proposed_elsewhere(judged, known, mine)
        judged |= turned_down(judged, readings, self.forge, known, base) if self.forge else {}
        proposals, judged = proposals_for(
            self.repository, sha, waves, self.reader, readings, judged
        )
        result = RunResult(finder, judged, findings)
        if not (proposals or known):
            return result

        present = [each for each in self._listed() if is_proposal(each, base)]
        names = [*(each.branch(base) for each in proposals), *(each.branch for each in present)]
        branches, raced = self.remote.branches(names, sha), _raced(known, present)

        def attempt(action: ForgeAction) -> ActionResult:
            if any(each.target in raced for each in action.items):
                return ActionResult(_given_way(action))
            try:
                return ActionResult(self._do(action, base, sha, branches.get(action.branch)))
            except RepoError as error:
                return ActionResult(action, str(error))

        targets = _targets(result, selector, present)
        actions = actions_for(proposals, present, branches, targets, base)
        if proposals and self._would_lack_a_signature(base, sha):
            reason = f"{base} takes only signed commits, and this one is not. {HOW_TO_SIGN}"
            actions = [
                replace(each, reasons=(reason,)) if each.verb in (Verb.OPEN, Verb.UPDATE) else each
                for each in actions
            ]
        prepared = merger.prepared(actions) if merger else actions
        return replace(result, done=[attempt(each) for each in prepared])

    def _would_lack_a_signature(self, base: str, sha: str) -> bool:
        with suppress(RepoError):  # It is only advice, and must not hold up a rollback.
            if self.forge and not self.remote.signs:
                ask = partial(self.forge.demands_signatures, base)
                return Snapshot.of(self.repository, sha).once(HOW_TO_SIGN, ask)
        return False

    def _listed(self) -> list[PullRequest]:
        return self.forge.open_pull_requests(forks=True) if self.forge else []

    def _text(self, action: ForgeAction) -> tuple[str, str]:
        title, body = self.text_of(action)
        return inert(title), body  # It becomes the message of our commit, and of a squash.

    def _do(self, action: ForgeAction, base: str, sha: str, branch: Branch | None) -> ForgeAction:
        old, proposal = action.pull_request, action.proposal
        if action.verb is Verb.KEEP:
            return action
        title, body = self._text(action)
        is_current = old is not None and (old.title, old.body.rstrip()) == (title, body.rstrip())
        # Each measurement of an analysis is new evidence, and a forge limits how often we write.
        is_recent = old and proposal and self.memory.wrote_lately(old, title, body)
        if (is_current or is_recent) and not action.pushes:
            return replace(action, verb=Verb.KEEP) if proposal else action
        if self.dry_run or self.forge is None:
            return action
        if proposal and action.pushes:
            commit = self.remote.commit(sha, proposal.files, title)
            if not self.remote.push(action.branch, commit, branch):
                return _given_way(action)
            action = replace(action, pull_request=old and replace(old, head=commit))
        if old is None:
            try:
                action = replace(
                    action, pull_request=self.forge.open(action.branch, base, title, body)
                )
            except AlreadyOpen:
                return _given_way(action)
        elif action.verb is Verb.CLOSE:
            # Not the branch first: a forge then closes it, which looks like a person's doing.
            self.forge.close(old.number, body)
            if branch and branch.is_ours:
                self.remote.push(action.branch, None, branch)
        elif not is_current:
            self.forge.update(old.number, title, body)
        if proposal:
            self.memory.wrote(title, body)
        return action


def _given_way(action: ForgeAction) -> ForgeAction:
    return replace(action, verb=Verb.KEEP, reasons=(_RACED,), is_ours=False)


def _raced(before: Sequence[PullRequest], after: Sequence[PullRequest]) -> set[str]:
    """The targets of those that were opened, merged or closed in between."""
    changed = {each.number for each in before} ^ {each.number for each in after}
    bodies = (each.body for each in (*before, *after) if each.number in changed)
    return {item.target for body in bodies for item in items_in(body)}


def _targets(
    result: RunResult, selector: str | None, pull_requests: Sequence[PullRequest]
) -> dict[str, TargetNow]:
    """By their keys. With no selector, those that only a pull request names are among them."""
    gone = TargetVerdict(Due.NOTHING, "it is no longer in the repository.")
    if has_errors(result.findings):
        gone = verdicts.failed("it may be in what could not be read.")
    named = (item.target for each in pull_requests for item in items_in(each.body))
    targets = dict.fromkeys(named if selector is None else (), TargetNow("A target", None, gone))
    for desired, verdict in result.verdicts.items():
        where = f"{desired.name} in {desired.where(result.finder.tree)}"
        targets[target_key(desired)] = TargetNow(where, Item.of(desired, None).template, verdict)
    return targets
