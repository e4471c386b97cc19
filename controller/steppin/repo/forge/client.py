"""What is the same on each forge. A subclass has the names, and differs where its API does."""

import re
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from itertools import islice, takewhile
from time import sleep
from typing import Any, ClassVar, Self, TypeVar

from steppin.repo.forge.http import Http, Purpose, Refused
from steppin.repo.forge.interface import MAX_BODY, AlreadyOpen, ForgeError, PullRequest, fitted
from steppin.repo.forge.location import Location

PUSH_SECONDS = 15.0
"""How long a forge may take to know of a branch that was pushed."""
_RECENT = 10
_DUPLICATE = "<!-- steppin: duplicate -->"

T = TypeVar("T")
Payload = Any
Query = Mapping[str, str | int]


@dataclass(frozen=True, slots=True)
class _Comment:
    id: int
    author: int | None
    body: str


class ForgeClient(ABC):
    """The defaults are GitHub's, whose API Gitea's follows."""

    HEADERS: ClassVar[Mapping[str, str]] = {}
    READ_RIGHT: ClassVar[str]
    WRITE_RIGHT: ClassVar[str]
    COMMENT_RIGHT: ClassVar[str]
    OPEN_NEWEST_FIRST: ClassVar[Query]
    CLOSED_LAST_CHANGED_FIRST: ClassVar[Query]
    COMMENTS: ClassVar[Query] = {}
    DRAFT: ClassVar[str | None] = None
    """A pattern for the start of a title, where that is what makes a draft."""
    EDIT = "PATCH"
    BODY = "body"
    AUTHOR = "user"
    CLOSED: ClassVar[Mapping[str, str]] = {"state": "closed"}

    def __init__(self, location: Location, token: str) -> None:
        self._location = location
        self._http = Http(location.api_url, token, self.HEADERS)
        self._user: int | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._http.close()

    def open_pull_requests(self) -> list[PullRequest]:
        with self._to("list the pull requests", self.READ_RIGHT) as purpose:
            return self._ours(self._http.items(purpose, self._pulls, self.OPEN_NEWEST_FIRST))

    def unmerged_pull_requests(self, since: datetime) -> list[PullRequest]:
        # Some forges count in whole seconds.
        since = since.astimezone().replace(microsecond=0)
        with self._to("list the pull requests", self.READ_RIGHT) as purpose:
            closed = self._http.items(purpose, self._pulls, self.CLOSED_LAST_CHANGED_FIRST)
            recent = takewhile(lambda it: datetime.fromisoformat(it["updated_at"]) >= since, closed)
            unmerged = self._ours(each for each in recent if not each["merged_at"])
        # One that gave way in `open` must not be taken for one that a person turned down.
        return [each for each in unmerged if not each.body.startswith(_DUPLICATE)]

    def open(self, branch: str, base: str, title: str, body: str) -> PullRequest:
        wanted = {**self._ends(branch, base), "title": fitted(title), self.BODY: self._sent(body)}
        with self._to(f"open a pull request from {branch}", self.WRITE_RIGHT) as purpose:
            made = self._pull_request(self._create(purpose, branch, wanted))
            # Two requests at once can both pass the forge's own check. The later one gives way.
            newest = self._http.items(purpose, self._pulls, self.OPEN_NEWEST_FIRST)
            for other in self._ours(islice(newest, _RECENT)):
                if other.number < made.number and (other.branch, other.base) == (branch, base):
                    self.close(made.number, f"{_DUPLICATE}\nA duplicate of {other.url}")
                    raise AlreadyOpen(f"{branch} has an open pull request.")
            return made

    def update(self, number: int, title: str, body: str) -> None:
        path, title, body = f"{self._pulls}/{number}", fitted(title), self._sent(body)
        with self._to(f"update pull request {number}", self.WRITE_RIGHT) as purpose:
            if self.DRAFT:
                # Whoever made it a draft meant to keep it from being merged.
                title = self._draft_prefix(self._http.call(purpose, "GET", path)["title"]) + title
            self._http.call(purpose, self.EDIT, path, {"title": title, self.BODY: body})

    def close(self, number: int, body: str) -> None:
        wanted = {**self.CLOSED, self.BODY: self._sent(body)}
        with self._to(f"close pull request {number}", self.WRITE_RIGHT) as purpose:
            self._http.call(purpose, self.EDIT, f"{self._pulls}/{number}", wanted)

    def keep_comment(self, number: int, mark: str, body: str, *, create: bool) -> None:
        if not mark.strip() or not body.startswith(mark):
            raise ValueError("a comment that does not start with its mark is never found again")
        wanted = {"body": self._sent(body)}
        with self._to(f"comment on pull request {number}", self.COMMENT_RIGHT) as purpose:
            ours = self._our_comments(purpose, number, mark)
            if create and not ours:
                made = self._http.call(purpose, "POST", self._comments(number), wanted)
                self._user = self._comment(made).author
                # Another run may have made one meanwhile. Each keeps the oldest.
                ours = self._our_comments(purpose, number, mark)
            # GitLab strips the end of a text.
            if ours and ours[0].body.rstrip() != _with_newlines(body).rstrip():
                self._http.call(purpose, self.EDIT, self._one_comment(number, ours[0].id), wanted)
            for extra in ours[1:]:
                try:
                    self._http.call(purpose, "DELETE", self._one_comment(number, extra.id))
                except Refused as refused:
                    if refused.status != 404:
                        raise

    @abstractmethod
    def _fields(self, item: Payload) -> tuple[int, str, str, str]:
        """A pull request's number, branch, base and URL."""

    @abstractmethod
    def _is_from_fork(self, item: Payload) -> bool: ...

    def _means_already_open(self, refused: Refused) -> bool:
        return refused.status == 409

    def _may_mean_unknown_branch(self, purpose: Purpose, refused: Refused) -> bool:
        return False

    def _who_we_are(self, purpose: Purpose) -> int:
        return int(self._http.call(purpose, "GET", "/user")["id"])

    def _ends(self, branch: str, base: str) -> dict[str, str]:
        return {"head": branch, "base": base}

    def _sent(self, body: str) -> str:
        if len(body) > MAX_BODY:
            raise ForgeError(
                f"a text of {len(body):,} characters is over the limit of {MAX_BODY:,}."
            )
        return _with_newlines(body)

    def _received(self, body: str | None) -> str:
        return _with_newlines(body or "")

    @property
    def _root(self) -> str:
        return f"/repos/{self._location.repository}"

    @property
    def _pulls(self) -> str:
        return f"{self._root}/pulls"

    def _comments(self, number: int) -> str:
        return f"{self._root}/issues/{number}/comments"

    def _one_comment(self, number: int, comment: int) -> str:
        return f"{self._root}/issues/comments/{comment}"

    @contextmanager
    def _to(self, action: str, right: str) -> Iterator[Purpose]:
        """Within it, JSON of the wrong shape is a ForgeError."""
        purpose = Purpose(f"{action} in {self._location.repository}", right)
        try:
            yield purpose
        except (LookupError, TypeError, ValueError, AttributeError):
            raise self._http.unexpected(purpose) from None

    def _create(self, purpose: Purpose, branch: str, wanted: Payload) -> Payload:
        deadline, pause = time.monotonic() + PUSH_SECONDS, 0.1
        while True:
            try:
                return self._http.call(purpose, "POST", self._pulls, wanted)
            except Refused as refused:
                if self._means_already_open(refused):
                    raise AlreadyOpen(f"{branch} has an open pull request.") from None
                if not self._may_mean_unknown_branch(purpose, refused):
                    raise
                if time.monotonic() > deadline:
                    raise ForgeError(
                        f"cannot {purpose.action}: the forge does not know that branch or its "
                        f"base, or pull requests are turned off ({refused.said})."
                    ) from None
            sleep(pause)
            pause = min(2 * pause, 2.0)

    def _ours(self, items: Iterable[Payload]) -> list[PullRequest]:
        found = (self._pull_request(each) for each in items if not self._is_from_fork(each))
        return _in_order(found, lambda each: each.number)

    def _pull_request(self, item: Payload) -> PullRequest:
        number, branch, base, url = self._fields(item)
        title = item["title"].removeprefix(self._draft_prefix(item["title"]))
        texts = (branch, base, title, self._received(item[self.BODY]), url)
        return PullRequest(int(number), *map(self._http.hide, texts))

    def _draft_prefix(self, title: str) -> str:
        found = self.DRAFT and re.match(rf"((?:{self.DRAFT})\s*)+", title, re.IGNORECASE)
        return found[0] if found else ""

    def _our_comments(self, purpose: Purpose, number: int, mark: str) -> list[_Comment]:
        comments = self._http.items(purpose, self._comments(number), self.COMMENTS)
        found = _in_order(map(self._comment, comments), lambda each: each.id)
        marked = [each for each in found if each.body.startswith(mark.rstrip())]
        if marked and self._user is None:
            self._user = self._who_we_are(purpose)
        return [each for each in marked if each.author == self._user]

    def _comment(self, item: Payload) -> _Comment:
        author = item[self.AUTHOR]
        return _Comment(int(item["id"]), author and author["id"], self._received(item.get("body")))


def _with_newlines(text: str) -> str:
    return re.sub(r"\r\n?", "\n", text)


def _in_order(items: Iterable[T], key: Callable[[T], int]) -> list[T]:
    """Each once: an item is on two pages if the list grew between them."""
    return sorted({key(each): each for each in items}.values(), key=key)
