"""What a pull request proposes, as data in its body. That is all the memory that `propose` has."""

import re
from collections.abc import Collection, Iterable
from typing import NamedTuple

from steppin.core.argo.template_id import without_suffix
from steppin.core.model import digest
from steppin.repo.forge.interface import PullRequest
from steppin.repo.targets.desired import DesiredRollout

BRANCH_PREFIX = "steppin/"
# Stored on the forge: a change to the mark or a digest forgets what people have turned down.
_MARK = re.compile(r"<!-- steppin proposes((?: \w{12}:\w{12}:\w{12})+) -->")
_ASKED = re.compile(r"<!-- steppin has asked for((?: \w{12})+) -->")
MERGES_ITSELF = "<!-- steppin merges this -->"
"""It is written before steppin merges, so a proposal that lacks it was merged by someone else."""


class Item(NamedTuple):
    """Digests, so that no user's text can end the comment that holds them."""

    target: str
    template: str
    pin: str

    @classmethod
    def of(cls, desired: DesiredRollout, pin: str | None) -> "Item":
        """With no pin, it is the rollback of that template."""
        return cls(target_key(desired), digest(without_suffix(desired.template_id)), digest(pin))

    @property
    def is_rollback(self) -> bool:
        return self.pin == digest(None)


def target_key(desired: DesiredRollout) -> str:
    source = desired.source
    if source.deployer:
        return digest([desired.title, source.deployer.whereabouts])
    return digest([desired.title, desired.manifest.path if source.is_loose else source.key])


def is_proposal(pull_request: PullRequest, base: str) -> bool:
    is_ours = pull_request.branch.startswith(BRANCH_PREFIX) and not pull_request.is_from_fork
    return is_ours and pull_request.base == base


def mark_of(items: Iterable[Item]) -> str:
    return f"<!-- steppin proposes {' '.join(':'.join(each) for each in sorted(items))} -->"


def without_mark(body: str) -> str:
    return _MARK.sub("", body).strip()


def items_in(body: str) -> frozenset[Item]:
    found = _MARK.search(body)
    return frozenset(Item(*each.split(":")) for each in (found[1].split() if found else ()))


def asked_in(body: str) -> frozenset[str]:
    """The digests of the reviewers and labels that it was given. A person may take those off."""
    found = _ASKED.search(body)
    return frozenset(found[1].split() if found else ())


def mark_of_asked(asked: Collection[str]) -> str:
    return f"<!-- steppin has asked for {' '.join(sorted(asked))} -->" * bool(asked)
