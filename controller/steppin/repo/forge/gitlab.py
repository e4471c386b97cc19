"""GitLab, where a pull request is a merge request and a comment is a note."""

import re
from collections.abc import Mapping
from datetime import UTC, datetime, timedelta
from typing import ClassVar
from urllib.parse import quote, urlencode

from steppin.repo.forge.client import ForgeClient, Payload
from steppin.repo.forge.http import Refused
from steppin.repo.forge.interface import PullRequest

_INVISIBLE = "\N{WORD JOINER}"
_FOR_A_PIPELINE = timedelta(minutes=1)


class GitLab(ForgeClient):
    READ_RIGHT = COMMENT_RIGHT = "the scope api and the role Reporter"
    WRITE_RIGHT = "the scope api and the role Developer"
    STATUS_RIGHT = f"{WRITE_RIGHT}, and on a protected branch the right to merge into it"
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

    def _merger(self, item: Payload) -> str | None:
        return item["merge_user"] and str(item["merge_user"]["username"])

    def _head(self, item: Payload) -> str:
        return str(item["sha"] or "")

    def _set_status(self, pull_request: PullRequest, wanted: dict[str, str]) -> bool | None:
        """A status is a job of a pipeline, and counts only in the merge request's latest one."""
        item = self._http.call("GET", f"{self._pulls}/{pull_request.number}")
        sha, own = pull_request.head, f"refs/merge-requests/{pull_request.number}"
        name, state = wanted["context"], wanted["state"].replace("failure", "failed")
        pipeline = item.get("head_pipeline")
        if self._head(item) != sha:
            return None
        if (
            pipeline
            and pipeline["project_id"] == item["target_project_id"]
            # One of merged results is for a commit of its own.
            and (pipeline["sha"] == sha or pipeline["ref"] in (f"{own}/merge", f"{own}/train"))
        ):
            sha, place = pipeline["sha"], {"ref": pipeline["ref"], "pipeline_id": pipeline["id"]}
        else:
            # This makes a pipeline, whose success must not stand in for CI's that is yet to come.
            age = datetime.now(UTC) - datetime.fromisoformat(item["updated_at"])
            if state == "success" and age < _FOR_A_PIPELINE:
                return None
            place = {"ref": f"{own}/head" if pull_request.is_from_fork else pull_request.branch}
        path, query = f"{self._root}/repository/commits/{sha}/statuses", {"name": name, **place}
        listed = self._http.items(path, f"{urlencode(query)}&{self.STATUSES}")
        last = max(listed, key=lambda each: each["id"], default=None)
        # GitLab refuses to make pending what is so already, even for another reason.
        is_same = last and (state == "pending" or last["description"] == wanted["description"])
        if last and last["status"] == state and is_same:
            return False
        self._http.call("POST", f"{self._root}/statuses/{sha}", wanted | {"state": state} | place)
        return True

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
