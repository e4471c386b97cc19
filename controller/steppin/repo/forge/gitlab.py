"""GitLab, where a pull request is a merge request and a comment is a note."""

import re
from collections.abc import Mapping
from datetime import UTC, datetime, timedelta
from typing import ClassVar
from urllib.parse import quote, urlencode

from steppin.repo.forge.client import ForgeClient, Payload
from steppin.repo.forge.http import Refused
from steppin.repo.forge.interface import Behind, ForgeError, NotYet, PullRequest

_INVISIBLE = "\N{WORD JOINER}"
_FOR_A_PIPELINE = timedelta(minutes=1)


class GitLab(ForgeClient):
    READ_RIGHT = COMMENT_RIGHT = "the scope api and the role Reporter"
    WRITE_RIGHT = "the scope api and the role Developer"
    STATUS_RIGHT = f"{WRITE_RIGHT}, and on a protected branch the right to merge into it"
    MERGE_RIGHT = "the scope api, and a role that is allowed to merge into the branch"
    OPEN_NEWEST_FIRST = "state=opened&order_by=created_at&sort=desc&per_page=100"
    CLOSED_LAST_CHANGED_FIRST = "state=closed&order_by=updated_at&sort=desc&per_page=100"
    COMMENTS = "order_by=created_at&sort=asc&per_page=100"
    DRAFT = r"Draft:|\[Draft\]|\(Draft\)"
    EDIT = "PUT"
    HEAD, BASE, BODY = "source_branch", "target_branch", "description"
    AUTHOR, NAME = "author", "username"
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

    def _merge(self, item: Payload, path: str) -> None:
        if (state := item.get("detailed_merge_status")) is None:
            raise ForgeError("steppin merges only on GitLab 15.6 or later.")
        if state != "mergeable":
            kind = Behind if state == "need_rebase" else NotYet
            raise kind(f"GitLab gives its status as {state}.")
        if self._http.call("GET", self._root).get("merge_trains_enabled"):
            raise ForgeError("the project has merge trains. Use `merge: manual`.")
        try:
            self._http.call("PUT", path, {"sha": self._head(item)})
        except Refused as refused:
            if refused.status in (405, 409):
                raise NotYet(f"GitLab says: {refused.said}.") from None
            # The token was good a moment ago, and this is how GitLab refuses the user.
            raise Refused(403, refused.said) if refused.status == 401 else refused from None

    def _request_review(self, path: str, name: str) -> bool:
        """GitLab has no request to a team, so each member of the group gets one."""
        search = urlencode({"search": name.rpartition("/")[2], "per_page": 100})
        users = self._http.items(f"{self._root}/users", search)
        if not (wanted := [e["id"] for e in users if e["username"].lower() == name.lower()]):
            groups = self._http.items(f"{self._root}/groups", "with_shared=true&per_page=100")
            named = (e for e in groups if f"/{e['full_path']}".lower().endswith(f"/{name.lower()}"))
            paths = (f"/groups/{each['id']}/members" for each in named)
            wanted = [each["id"] for p in paths for each in self._http.items(p, "per_page=100")]
        if not wanted:
            return False
        present = [each["id"] for each in self._http.call("GET", path)["reviewers"] or ()]
        item = self._http.call("PUT", path, {"reviewer_ids": [*dict.fromkeys(present + wanted)]})
        return any(each["id"] in wanted for each in item["reviewers"] or ())

    def _add_label(self, number: int, label: str) -> list[str]:
        return [*self._http.call("PUT", f"{self._pulls}/{number}", {"add_labels": label})["labels"]]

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
