"""GitHub, and GitHub Enterprise."""

from collections.abc import Mapping
from contextlib import suppress
from typing import ClassVar
from urllib.parse import quote

from steppin.repo.forge.client import ForgeClient, Payload
from steppin.repo.forge.http import Refused
from steppin.repo.forge.interface import Behind, ForgeError, NotYet

_PROTECTION = """query($owner: String!, $name: String!, $ref: String!) {
  repository(owner: $owner, name: $name) {
    ref(qualifiedName: $ref) { refUpdateRule { requiresSignatures } }
  }
}"""
_QUEUE = """query($owner: String!, $name: String!, $branch: String!) {
  repository(owner: $owner, name: $name) { mergeQueue(branch: $branch) { id } }
}"""
# With `unstable`, only a check that is not required has failed or is running.
_MERGEABLE = ("clean", "has_hooks", "unstable")
_BLOCKED = "A required check or review is lacking, or the token's user may not push to the branch"
# A squash leaves one commit, which suits a linear history, and GitHub signs it.
_METHODS = {
    "squash": "allow_squash_merge",
    "merge": "allow_merge_commit",
    "rebase": "allow_rebase_merge",
}


class GitHub(ForgeClient):
    HEADERS: ClassVar[Mapping[str, str]] = {
        "Accept": "application/vnd.github+json",
        "X-GitHub-Api-Version": "2022-11-28",
    }
    READ_RIGHT = "the permission pull-requests: read (for a classic token, the scope repo)"
    WRITE_RIGHT = "the permission pull-requests: write (for a classic token, the scope repo)"
    COMMENT_RIGHT = f"{WRITE_RIGHT}, which a workflow that a fork started does not get"
    STATUS_RIGHT = "the permission statuses: write (for a classic token, the scope repo)"
    MERGE_RIGHT = "the permission contents: write (for a classic token, the scope repo)"
    OPEN_NEWEST_FIRST = "state=open&sort=created&direction=desc&per_page=100"
    CLOSED_LAST_CHANGED_FIRST = "state=closed&sort=updated&direction=desc&per_page=100"
    COMMENTS = "per_page=100"
    WRITE_SECONDS = 1.0

    def demands_signatures(self, branch: str) -> bool:
        with self._to(f"read the rules of {branch}", self.READ_RIGHT):
            with suppress(Refused):  # Not every plan, or version of the server, has rulesets.
                path = f"{self._root}/rules/branches/{quote(branch, safe='')}"
                rules = self._http.items(path, "per_page=100")
                if any(each["type"] == "required_signatures" for each in rules):
                    return True
            # REST shows a classic protection only to an administrator.
            owner, name = self._location.repository.split("/")
            found = self._graphql(_PROTECTION, owner=owner, name=name, ref=f"refs/heads/{branch}")
            rule = found["repository"]["ref"]["refUpdateRule"]
            return bool(rule and rule["requiresSignatures"])

    def _fields(self, item: Payload) -> tuple[int, str, str, str]:
        return item["number"], item["head"]["ref"], item["base"]["ref"], item["html_url"]

    def _is_from_fork(self, item: Payload) -> bool:
        # A fork that was deleted is null.
        head = item["head"]["repo"]
        return not head or head["id"] != item["base"]["repo"]["id"]

    def _merged_with(self, commit: str, branch: str | None) -> Payload | None:
        listed = self._http.items(f"{self._root}/commits/{commit}/pulls", "per_page=100")
        merged = self._merged(listed, branch)
        # A list does not say who merged.
        return self._http.call("GET", f"{self._pulls}/{merged[-1]['number']}") if merged else None

    def _merge(self, item: Payload, path: str) -> None:
        """GitHub lets an administrator's request pass every protection, so these are read first."""
        state = "draft" if item.get("draft") else item["mergeable_state"]
        if state not in _MERGEABLE:
            why = _BLOCKED if state == "blocked" else f"GitHub gives its state as {state}"
            raise (Behind if state == "behind" else NotYet)(f"{why}.")
        if self._has_a_queue(item["base"]["ref"]):
            raise ForgeError("the branch has a merge queue. Use `merge: manual`.")
        settings, refusal = self._http.call("GET", self._root), None
        for method in (each for each, key in _METHODS.items() if settings.get(key, True)):
            try:
                self._http.call("PUT", path, {"sha": self._head(item), "merge_method": method})
                return
            except Refused as refused:
                if refused.status == 409 or "was modified" in refused.said:
                    raise NotYet(f"GitHub says: {refused.said}") from None
                if refused.status != 405:
                    raise
                refusal = refusal or refused  # A branch's rules may forbid the method.
        raise refusal or ForgeError("the repository allows no method of merging.")

    def _has_a_queue(self, branch: str) -> bool:
        owner, name = self._location.repository.split("/")
        variables = {"owner": owner, "name": name, "branch": branch}
        answer = self._http.call("POST", self._graph, {"query": _QUEUE, "variables": variables})
        # A server from before merge queues does not know the field.
        errors = [e for e in answer.get("errors", ()) if "undefinedField" not in str(e)]
        if errors:
            raise ForgeError(f"cannot tell whether it has a merge queue: {errors[0]['message']}")
        return bool(answer.get("data") and answer["data"]["repository"]["mergeQueue"])

    def _create(self, branch: str, wanted: Payload) -> Payload:
        try:
            return super()._create(branch, wanted)
        except Refused as refused:
            if "not permitted to create" not in refused.said:
                raise
            raise ForgeError(
                "GitHub Actions is not permitted to create pull requests. Use the token of a "
                'GitHub App, or turn on "Allow GitHub Actions to create and approve pull requests" '
                "under Settings, Actions, General."
            ) from None

    def _means_already_open(self, refused: Refused) -> bool:
        return refused.status == 422 and "already exists" in refused.said

    def _who_we_are(self) -> int:
        try:
            return super()._who_we_are()
        except Refused as refused:
            if refused.status != 403:
                raise
        # Only GraphQL tells an App's or a workflow's token its user.
        return int(self._graphql("{ viewer { databaseId } }")["viewer"]["databaseId"])

    def _graphql(self, query: str, **variables: str) -> Payload:
        return self._http.call("POST", self._graph, {"query": query, "variables": variables})[
            "data"
        ]

    @property
    def _graph(self) -> str:
        # Enterprise Server has it beside /api/v3.
        return "/../graphql" if self._location.api_url.endswith("/v3") else "/graphql"
