"""GitHub, and GitHub Enterprise."""

from collections.abc import Mapping
from contextlib import suppress
from typing import ClassVar
from urllib.parse import quote

from steppin.repo.forge.client import ForgeClient, Payload
from steppin.repo.forge.http import Refused
from steppin.repo.forge.interface import ForgeError

_PROTECTION = """query($owner: String!, $name: String!, $ref: String!) {
  repository(owner: $owner, name: $name) {
    ref(qualifiedName: $ref) { refUpdateRule { requiresSignatures } }
  }
}"""


class GitHub(ForgeClient):
    HEADERS: ClassVar[Mapping[str, str]] = {
        "Accept": "application/vnd.github+json",
        "X-GitHub-Api-Version": "2022-11-28",
    }
    READ_RIGHT = "the permission pull-requests: read (for a classic token, the scope repo)"
    WRITE_RIGHT = "the permission pull-requests: write (for a classic token, the scope repo)"
    COMMENT_RIGHT = f"{WRITE_RIGHT}, which a workflow that a fork started does not get"
    STATUS_RIGHT = "the permission statuses: write (for a classic token, the scope repo)"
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
        # Enterprise Server has it beside /api/v3.
        path = "/../graphql" if self._location.api_url.endswith("/v3") else "/graphql"
        return self._http.call("POST", path, {"query": query, "variables": variables})["data"]
