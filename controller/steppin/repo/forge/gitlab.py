"""GitLab, where a pull request is a merge request and a comment is a note."""

import re
from collections.abc import Mapping
from typing import ClassVar
from urllib.parse import quote

from steppin.repo.forge.client import ForgeClient, Payload
from steppin.repo.forge.http import Refused

_INVISIBLE = "\N{WORD JOINER}"


class GitLab(ForgeClient):
    READ_RIGHT = COMMENT_RIGHT = "the scope api and the role Reporter"
    WRITE_RIGHT = "the scope api and the role Developer"
    OPEN_NEWEST_FIRST = "state=opened&order_by=created_at&sort=desc&per_page=100"
    CLOSED_LAST_CHANGED_FIRST = "state=closed&order_by=updated_at&sort=desc&per_page=100"
    COMMENTS = "order_by=created_at&sort=asc&per_page=100"
    DRAFT = r"Draft:|\[Draft\]|\(Draft\)"
    EDIT = "PUT"
    HEAD, BASE, BODY = "source_branch", "target_branch", "description"
    AUTHOR = "author"
    CLOSED: ClassVar[Mapping[str, str]] = {"state_event": "close"}

    def _fields(self, item: Payload) -> tuple[int, str, str, str]:
        return item["iid"], item["source_branch"], item["target_branch"], item["web_url"]

    def _is_from_fork(self, item: Payload) -> bool:
        return bool(item["source_project_id"] != item["target_project_id"])

    def _merged_with(self, commit: str, branch: str | None) -> Payload | None:
        path = f"{self._root}/repository/commits/{commit}/merge_requests"
        return next(reversed(self._merged(self._http.items(path, "per_page=100"), branch)), None)

    def _merger_and_head(self, item: Payload) -> tuple[str | None, str]:
        return (item["merge_user"] or {}).get("username"), item["sha"]

    def _may_mean_unknown_branch(self, refused: Refused) -> bool:
        return refused.status in (400, 422) and "source_branch does not exist" in refused.said

    def _sent(self, body: str) -> str:
        # GitLab runs a line such as "/merge", and some versions do so inside some code fences.
        return re.sub(r"(?m)^([ \t]*)/", rf"\1{_INVISIBLE}/", super()._sent(body))

    def _received(self, body: str | None) -> str:
        return re.sub(rf"(?m)^([ \t]*){_INVISIBLE}/", r"\1/", super()._received(body))

    @property
    def _root(self) -> str:
        return f"/projects/{quote(self._location.repository, safe='')}"

    @property
    def _pulls(self) -> str:
        return f"{self._root}/merge_requests"

    def _comments(self, number: int) -> str:
        return f"{self._pulls}/{number}/notes"

    def _one_comment(self, number: int, comment: int) -> str:
        return f"{self._comments(number)}/{comment}"
