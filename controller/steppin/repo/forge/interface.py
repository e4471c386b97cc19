"""What steppin asks of a forge."""

from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum
from typing import Protocol

from steppin.repo.errors import RepoError

MAX_BODY = 60_000
"""In characters. GitHub, which takes the fewest, takes 65,536."""
MAX_TITLE_BYTES = 240
"""Each forge takes 255, some counted in bytes. The rest is for a draft's prefix."""


def fitted(title: str) -> str:
    """The title as a forge gives it back: one line, and cut if it is too long."""
    line = " ".join(title.split())
    if len(line.encode()) <= MAX_TITLE_BYTES:
        return line
    return line.encode()[: MAX_TITLE_BYTES - 3].decode(errors="ignore") + "..."


class ForgeError(RepoError):
    """The message names the cause, and never has the token."""


class NoToken(ForgeError):
    """None was given, so the forge cannot be asked."""


class AlreadyOpen(ForgeError):
    """The branch has an open pull request."""


class NotYet(ForgeError):
    """The forge does not let a pull request be merged now. Nothing is wrong with the token."""


class Behind(NotYet):
    """The branch takes only pull requests that have its latest commit."""


@dataclass(frozen=True, slots=True)
class PullRequest:
    number: int
    branch: str
    base: str
    title: str
    body: str
    url: str
    head: str = ""
    """Its last commit."""
    is_from_fork: bool = False


class StatusState(StrEnum):
    SUCCESS = "success"
    FAILURE = "failure"
    PENDING = "pending"


@dataclass(frozen=True, slots=True)
class Status:
    state: StatusState
    description: str


@dataclass(frozen=True, slots=True)
class Merge:
    """The merge of a pull request, as the forge recorded it."""

    number: int
    url: str
    at: datetime
    by: str | None
    """The user's name. None if the account is gone."""
    head: str
    """The pull request's last commit, from before any rebase or squash that the merge made."""
    body: str = field(default="", compare=False)


Merges = Callable[[str], Merge | None]
"""Finds the merge that brought a commit."""


class Forge(Protocol):
    """A listing is oldest first, and has no pull request from a fork unless it is asked to."""

    def open_pull_requests(self, *, forks: bool = False) -> list[PullRequest]: ...

    def unmerged_pull_requests(self, since: datetime) -> list[PullRequest]:
        """Those that were closed without a merge, and last changed at or after that time."""

    def merge_of(self, commit: str, branch: str | None = None) -> Merge | None:
        """The merge that brought a commit to a branch, by any method. None if none did.

        With no branch, it is a merge into any. One commit may be merged into several.
        """

    def demands_signatures(self, branch: str) -> bool:
        """Whether the token can see a rule that lets only signed commits into a branch."""

    def open(self, branch: str, base: str, title: str, body: str) -> PullRequest: ...

    def update(self, number: int, title: str, body: str) -> None: ...

    def close(self, number: int, body: str) -> None:
        """In one request, so that none is ever closed without the body that says why."""

    def merge(self, pull_request: PullRequest) -> None:
        """Merges its `head` and no other commit, as one who can pass no protection would."""

    def request_review(self, number: int, name: str) -> None:
        """From the user of that name, or else from the team."""

    def add_label(self, number: int, label: str) -> None: ...

    def user_name(self) -> str | None:
        """That of the token's user. None for the token of an App or of a job."""

    def set_status(self, pull_request: PullRequest, name: str, status: Status) -> bool | None:
        """Gives its head this status. False if it has it already, and None if it is too early."""

    def keep_comment(self, number: int, mark: str, body: str, *, create: bool) -> None:
        """Makes this the text of our one comment that starts with `mark`."""
