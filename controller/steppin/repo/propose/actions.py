"""What to do with each pull request, so that the open ones are the proposals. Pure."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from itertools import count

from steppin.repo.forge.interface import PullRequest
from steppin.repo.git.remote import Branch
from steppin.repo.propose.items import Item, items_in
from steppin.repo.propose.proposals import Proposal
from steppin.repo.propose.verdicts import TargetVerdict


class Verb(StrEnum):
    OPEN = "open"
    UPDATE = "update"
    KEEP = "keep"
    PAUSE = "pause"
    """It stays open, and says not to merge it now."""
    CLOSE = "close"
    ASK = "ask"
    """For its reviewers and its labels."""
    MERGE = "merge"


@dataclass(frozen=True, slots=True)
class ForgeAction:
    verb: Verb
    branch: str
    pull_request: PullRequest | None = None
    proposal: Proposal | None = None
    reasons: tuple[str, ...] = ()
    pushes: bool = False
    is_ours: bool = False
    """This pass has brought it up to date, and no person has taken it over."""
    merges: bool = False
    """The policy lets steppin merge it."""

    @property
    def items(self) -> frozenset[Item]:
        """Those that it is about."""
        old = items_in(self.pull_request.body) if self.pull_request else frozenset()
        return self.proposal.items if self.proposal else old


@dataclass(frozen=True, slots=True)
class ActionResult:
    action: ForgeAction
    problem: str | None = None


@dataclass(frozen=True, slots=True)
class TargetNow:
    where: str
    template: str | None
    """Its digest, as in an item. None if the target could not be read."""
    verdict: TargetVerdict


def actions_for(
    proposals: Sequence[Proposal],
    pull_requests: Sequence[PullRequest],
    branches: Mapping[str, Branch],
    targets: Mapping[str, TargetNow],
    base: str,
) -> list[ForgeAction]:
    """`pull_requests` are the open ones. One with a target that is not given is another run's."""
    ours = [
        e for e in pull_requests if {item.target for item in items_in(e.body)} <= targets.keys()
    ]
    taken = {each.branch for each in pull_requests}
    taken |= {name for name, branch in branches.items() if not branch.is_ours}
    actions = []
    for proposal in proposals:
        name = proposal.branch(base)
        found = next((e for e in ours if _serves(e, proposal, name, branches)), None)
        if found is None:
            names = (f"{name}-{number}" if number > 1 else name for number in count(1))
            free = next(each for each in names if each not in taken)
            actions.append(ForgeAction(Verb.OPEN, free, None, proposal, pushes=True))
            continue
        ours.remove(found)
        branch = branches.get(found.branch)
        if branch and not branch.is_ours:
            reasons = ("it has a person's commit, so it is theirs to update.",)
            actions.append(ForgeAction(Verb.KEEP, found.branch, found, proposal, reasons))
        else:
            pushes = branch is None or branch.edit != proposal.files
            actions.append(ForgeAction(Verb.UPDATE, found.branch, found, proposal, pushes=pushes))
    # These go first, so that a promotion is never open beside the rollback of its version.
    return [
        *(
            _when_stale(each, branches.get(each.branch), targets)
            for each in ours
            if items_in(each.body)
        ),
        *actions,
    ]


def _serves(
    pull_request: PullRequest, proposal: Proposal, name: str, branches: Mapping[str, Branch]
) -> bool:
    items, branch = items_in(pull_request.body), branches.get(pull_request.branch)
    if branch and not branch.is_ours and not items <= proposal.items:
        return False  # What is no longer due cannot be taken out of it.
    return pull_request.branch == name or not items.isdisjoint(proposal.items)


def _when_stale(
    pull_request: PullRequest, branch: Branch | None, targets: Mapping[str, TargetNow]
) -> ForgeAction:
    # Gitea leaves one open if the request that merged it was cut off.
    if branch and branch.is_merged:
        reason = f"{pull_request.base} already has this change."
        return ForgeAction(Verb.CLOSE, pull_request.branch, pull_request, None, (reason,))
    items = sorted(items_in(pull_request.body))
    is_brief = all(
        (now := targets[each.target]).verdict.is_brief and now.template in (None, each.template)
        for each in items
    )
    reasons = tuple(sorted(set(_reasons(items, targets))))
    # Nothing may put a reviewer off a rollback, and a person's description is theirs.
    stays = all(each.is_rollback for each in items) or (branch and not branch.is_ours)
    verb = (Verb.KEEP if stays else Verb.PAUSE) if is_brief else Verb.CLOSE
    return ForgeAction(verb, pull_request.branch, pull_request, None, reasons)


def _reasons(items: Sequence[Item], targets: Mapping[str, TargetNow]) -> Iterator[str]:
    for item in items:
        now = targets[item.target]
        changed = "Git has another version now, and " * (now.template not in (None, item.template))
        elsewhere = " It has another pull request now." * now.verdict.is_due
        yield f"{now.where}: {changed}{now.verdict.reason}{elsewhere}"
