"""What is the same on each forge. A subclass has the names, and differs where its API does."""

import re
import time
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from datetime import datetime
from itertools import islice, takewhile
from time import sleep
from typing import Any, ClassVar, Self
from urllib.parse import quote

from steppin.repo.forge.http import Http, Refused
from steppin.repo.forge.interface import (
    MAX_BODY,
    AlreadyOpen,
    ForgeError,
    Merge,
    NotYet,
    PullRequest,
    Status,
    fitted,
)
from steppin.repo.forge.location import Location, Token

PUSH_SECONDS = 15.0
"""How long a forge may take to know of a branch that was pushed."""
_RECENT = 10
_LONGEST_STATUS = 140
_CHECK_FLAGS = "Check --forge and --api-url."
_REFUSALS = {
    401: "the token is wrong, expired or revoked",
    403: "the token is not allowed to",
    404: "it is not at {}, or the token may not see it",
}
_DUPLICATE = "<!-- steppin: duplicate -->"

Payload = Any


class ForgeClient(ABC):
    """The defaults are GitHub's, whose API Gitea's follows."""

    HEADERS: ClassVar[Mapping[str, str]] = {}
    READ_RIGHT: ClassVar[str]
    WRITE_RIGHT: ClassVar[str]
    COMMENT_RIGHT: ClassVar[str]
    STATUS_RIGHT: ClassVar[str]
    MERGE_RIGHT: ClassVar[str]
    OPEN_NEWEST_FIRST: ClassVar[str]
    CLOSED_LAST_CHANGED_FIRST: ClassVar[str]
    COMMENTS = ""
    STATUSES = "per_page=100"
    STATE = "state"
    """The key that has a status's state in an answer."""
    DRAFT: ClassVar[str | None] = None
    """A pattern for the start of a title, where that is what makes a draft."""
    WRITE_SECONDS = 0.0
    """The time that the forge asks for between one write and the next, when there are many."""
    EDIT = "PATCH"
    HEAD, BASE, BODY = "head", "base", "body"
    AUTHOR, NAME = "user", "login"
    TEAMS = "requested_teams", "slug"
    """The key of a pull request that has the teams which are to review it, and that of a name."""
    CLOSED: ClassVar[Mapping[str, str]] = {"state": "closed"}

    def __init__(self, location: Location, token: Token) -> None:
        self._location = location
        self._http = Http(location, token, self.HEADERS, self.WRITE_SECONDS)
        self._user: int | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._http.close()

    def open_pull_requests(self, *, forks: bool = False) -> list[PullRequest]:
        with self._to("list the pull requests", self.READ_RIGHT):
            return self._listed(self._http.items(self._pulls, self.OPEN_NEWEST_FIRST), forks=forks)

    def unmerged_pull_requests(self, since: datetime) -> list[PullRequest]:
        with self._to("list the pull requests", self.READ_RIGHT):
            unmerged = self._listed(each for each in self._closed(since) if not each["merged_at"])
        # One that gave way in `open` must not be taken for one that a person turned down.
        return [each for each in unmerged if not each.body.startswith(_DUPLICATE)]

    def merge_of(self, commit: str, branch: str | None = None) -> Merge | None:
        with self._to(f"find the merge of {commit[:7]}", self.READ_RIGHT):
            try:
                item = self._merged_with(quote(commit, safe=""), branch)
            except Refused as refused:
                if refused.status not in (404, 422):
                    raise
                # The commit was never pushed, unless it is the repository that cannot be found.
                self._http.call("GET", self._root)
                return None
            if item is None:
                return None
            number, _, _, url = self._fields(item)
            by, head = self._merger(item), self._head(item)
            return Merge(
                int(number),
                url,
                _time(item, "merged_at"),
                by,
                head,
                self._received(item[self.BODY]),
            )

    def demands_signatures(self, branch: str) -> bool:
        return False

    def open(self, branch: str, base: str, title: str, body: str) -> PullRequest:
        wanted = {self.HEAD: branch, self.BASE: base, "title": fitted(title)}
        wanted[self.BODY] = self._sent(body)
        with self._to(f"open a pull request from {branch}", self.WRITE_RIGHT):
            made = self._pull_request(self._create(branch, wanted))
            # Two requests at once can both pass the forge's own check. The later one gives way.
            newest = self._http.items(self._pulls, self.OPEN_NEWEST_FIRST)
            for other in self._listed(islice(newest, _RECENT)):
                if other.number < made.number and (other.branch, other.base) == (branch, base):
                    self.close(made.number, f"{_DUPLICATE}\nA duplicate of {other.url}")
                    raise AlreadyOpen(f"{branch} has an open pull request.")
            return made

    def update(self, number: int, title: str, body: str) -> None:
        path, title, body = f"{self._pulls}/{number}", fitted(title), self._sent(body)
        with self._to(f"update pull request {number}", self.WRITE_RIGHT):
            if self.DRAFT:
                # Whoever made it a draft meant to keep it from being merged.
                title = self._draft_prefix(self._http.call("GET", path)["title"]) + title
            self._http.call(self.EDIT, path, {"title": title, self.BODY: body})

    def close(self, number: int, body: str) -> None:
        wanted = {**self.CLOSED, self.BODY: self._sent(body)}
        with self._to(f"close pull request {number}", self.WRITE_RIGHT):
            self._http.call(self.EDIT, f"{self._pulls}/{number}", wanted)

    def merge(self, pull_request: PullRequest) -> None:
        with self._to(f"merge pull request {pull_request.number}", self.MERGE_RIGHT):
            path = f"{self._pulls}/{pull_request.number}"
            item = self._http.call("GET", path)
            # A request can name the commit, but not the branch that it is to go into.
            if (self._head(item), self._fields(item)[2]) != (pull_request.head, pull_request.base):
                raise NotYet("It has changed since it was judged.")
            self._merge(item, f"{path}/merge")

    def request_review(self, number: int, name: str) -> None:
        with self._to(f"ask {name} to review pull request {number}", self.WRITE_RIGHT):
            if not self._request_review(f"{self._pulls}/{number}", name):
                raise ForgeError(
                    "the token sees no user or team of that name that may review it. Its own user "
                    "may not."
                )

    def add_label(self, number: int, label: str) -> None:
        with self._to(f"give pull request {number} the label {label}", self.COMMENT_RIGHT):
            if label.lower() not in map(str.lower, self._add_label(number, label)):
                raise ForgeError("there is no such label. Create it on the forge.")

    def user_name(self) -> str | None:
        with self._to("find the token's user", self.COMMENT_RIGHT):
            try:
                return str(self._http.call("GET", "/user")[self.NAME])
            except Refused as refused:
                # A person's token is refused only for its scopes.
                if refused.status not in (401, 403) or "scope" in refused.said:
                    raise
                return None

    def set_status(self, pull_request: PullRequest, name: str, status: Status) -> bool | None:
        # GitHub takes no character of four bytes.
        words = self._http.hide(status.description).split()
        text = "".join(e if e.isprintable() and e <= "\uffff" else "?" for e in " ".join(words))
        text = text if len(text) <= _LONGEST_STATUS else f"{text[: _LONGEST_STATUS - 3]}..."
        with self._to(f"set the status of pull request {pull_request.number}", self.STATUS_RIGHT):
            wanted = {"context": name, "state": status.state.value, "description": text}
            return self._set_status(pull_request, wanted)

    def keep_comment(self, number: int, mark: str, body: str, *, create: bool) -> None:
        if not mark.strip() or not body.startswith(mark):
            raise ValueError("a comment that does not start with its mark is never found again")
        wanted = {"body": self._sent(body)}
        with self._to(f"comment on pull request {number}", self.COMMENT_RIGHT):
            ours = self._our_comments(number, mark)
            if create and not ours:
                made = self._http.call("POST", self._comments(number), wanted)
                self._user = made[self.AUTHOR]["id"]
                # Another run may have made one meanwhile. Each keeps the oldest.
                ours = self._our_comments(number, mark)
            # GitLab strips the end of a text.
            if ours and ours[0][1].rstrip() != _with_newlines(body).rstrip():
                self._http.call(self.EDIT, self._one_comment(number, ours[0][0]), wanted)
            for extra, _ in ours[1:]:
                try:
                    self._http.call("DELETE", self._one_comment(number, extra))
                except Refused as refused:
                    if refused.status != 404:
                        raise

    @abstractmethod
    def _fields(self, item: Payload) -> tuple[int, str, str, str]:
        """A pull request's number, branch, base and URL."""

    @abstractmethod
    def _is_from_fork(self, item: Payload) -> bool: ...

    @abstractmethod
    def _merged_with(self, commit: str, branch: str | None) -> Payload | None:
        """The pull request that brought a commit."""

    @abstractmethod
    def _merge(self, item: Payload, path: str) -> None: ...

    def _request_review(self, path: str, name: str) -> bool:
        """A forge passes over some names in silence, so the pull request is the witness."""
        own, (teams, slug) = name.rpartition("/")[2].lower(), self.TEAMS
        kinds = [("reviewers", "requested_reviewers", "login"), ("team_reviewers", teams, slug)]
        for asked, listed, key in kinds["/" in name :]:
            try:
                self._http.call("POST", f"{path}/requested_reviewers", {asked: [own]})
            except Refused as refused:
                if refused.status not in (404, 422):
                    raise
            found = self._http.call("GET", path).get(listed) or ()
            if any(each and each[key].lower() == own for each in found):
                return True
        return False

    def _add_label(self, number: int, label: str) -> list[str]:
        """Returns those that it then has."""
        found = self._http.call("POST", f"{self._root}/issues/{number}/labels", {"labels": [label]})
        return [each["name"] for each in found]

    def _merger(self, item: Payload) -> str | None:
        return item["merged_by"] and str(item["merged_by"]["login"])

    def _head(self, item: Payload) -> str:
        return str(item["head"]["sha"])

    def _set_status(self, pull_request: PullRequest, wanted: dict[str, str]) -> bool | None:
        head = pull_request.head
        listed = self._http.items(f"{self._root}/commits/{head}/statuses", self.STATUSES)
        own = (each for each in listed if each["context"] == wanted["context"])
        last = max(own, key=lambda each: each["id"], default=None)
        if last and (last[self.STATE], last["description"]) == (
            wanted["state"],
            wanted["description"],
        ):
            return False
        self._http.call("POST", f"{self._root}/statuses/{head}", wanted)
        return True

    def _means_already_open(self, refused: Refused) -> bool:
        return refused.status == 409

    def _may_mean_unknown_branch(self, refused: Refused) -> bool:
        return False

    def _who_we_are(self) -> int:
        return int(self._http.call("GET", "/user")["id"])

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
    def _to(self, action: str, right: str) -> Iterator[None]:
        """Words whatever goes wrong within it, JSON of the wrong shape included."""
        api_url = self._location.api_url
        try:
            yield
        except (AlreadyOpen, NotYet):
            raise
        except Refused as refused:
            cause = _REFUSALS.get(refused.status, "").format(api_url)
            problem = f"{cause} ({refused.answer}). It needs {right}." if cause else str(refused)
        except ForgeError as error:
            problem = str(error)
        except (LookupError, TypeError, ValueError, AttributeError, RecursionError):
            problem = f"{api_url} does not answer as this forge's API does. {_CHECK_FLAGS}"
        else:
            return
        message = f"cannot {action} in {self._location.repository}: {problem}"
        raise ForgeError(self._http.hide(message)) from None

    def _create(self, branch: str, wanted: Payload) -> Payload:
        deadline, pause = time.monotonic() + PUSH_SECONDS, 0.1
        while True:
            try:
                return self._http.call("POST", self._pulls, wanted)
            except Refused as refused:
                if self._means_already_open(refused):
                    raise AlreadyOpen(f"{branch} has an open pull request.") from None
                if not self._may_mean_unknown_branch(refused):
                    raise
                if time.monotonic() > deadline:
                    raise ForgeError(
                        "the forge does not know that branch or its base, or pull requests are "
                        f"turned off ({refused.said})."
                    ) from None
            sleep(pause)
            pause = min(2 * pause, 2.0)

    def _closed(self, since: datetime) -> Iterable[Payload]:
        since = since.astimezone().replace(microsecond=0)  # Some forges count in whole seconds.
        closed = self._http.items(self._pulls, self.CLOSED_LAST_CHANGED_FIRST)
        return takewhile(lambda each: _time(each, "updated_at") >= since, closed)

    def _merged(self, items: Iterable[Payload], branch: str | None) -> list[Payload]:
        """Those that were merged into a branch, or into any, in the order of their merges."""
        found = (e for e in items if e["merged_at"] and branch in (None, self._fields(e)[2]))
        return sorted(found, key=lambda each: _time(each, "merged_at"))

    def _listed(self, items: Iterable[Payload], *, forks: bool = False) -> list[PullRequest]:
        found = (self._pull_request(e) for e in items if forks or not self._is_from_fork(e))
        # One is on two pages if the list grew between them.
        return sorted({each.number: each for each in found}.values(), key=lambda each: each.number)

    def _pull_request(self, item: Payload) -> PullRequest:
        number, branch, base, url = self._fields(item)
        title = item["title"].removeprefix(self._draft_prefix(item["title"]))
        texts = (branch, base, title, self._received(item[self.BODY]), url)
        branch, base, title, body, url = map(self._http.hide, texts)
        if not re.fullmatch("[0-9a-f]*", head := self._head(item)):
            raise ValueError(head)
        return PullRequest(
            int(number), branch, base, title, body, url, head, self._is_from_fork(item)
        )

    def _draft_prefix(self, title: str) -> str:
        found = self.DRAFT and re.match(rf"((?:{self.DRAFT})\s*)+", title, re.IGNORECASE)
        return found[0] if found else ""

    def _our_comments(self, number: int, mark: str) -> list[tuple[int, str]]:
        """The id and the text of each, oldest first."""
        comments = self._http.items(self._comments(number), self.COMMENTS)
        marked = [e for e in comments if self._received(e.get("body")).startswith(mark.rstrip())]
        if marked and self._user is None:
            self._user = self._who_we_are()
        ours = (each for each in marked if (each[self.AUTHOR] or {}).get("id") == self._user)
        return sorted({int(each["id"]): self._received(each["body"]) for each in ours}.items())


def _time(item: Payload, key: str) -> datetime:
    return datetime.fromisoformat(item[key])


def _with_newlines(text: str) -> str:
    return re.sub(r"\r\n?", "\n", text)
