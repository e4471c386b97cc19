"""Gitea and Forgejo."""

import re
from datetime import datetime

from steppin.repo.forge.client import ForgeClient, Payload
from steppin.repo.forge.http import Refused
from steppin.repo.forge.interface import Behind, NotYet

_ACTIONS_USER = -2
_STYLES = ("merge", "squash", "rebase", "rebase-merge", "fast-forward-only")
_BRIEF = "stat=false&verification=false&files=false"


class Gitea(ForgeClient):
    READ_RIGHT = "the scope read:repository, and a user who may read the repository"
    WRITE_RIGHT = "the scope write:repository, and a user who may write to the repository"
    COMMENT_RIGHT = "the scopes write:issue and read:user, and a user who may read the repository"
    STATUS_RIGHT = WRITE_RIGHT
    MERGE_RIGHT = "the scope write:repository, and a user whom the branch's protection lets merge"
    TEAMS = "requested_reviewers_teams", "name"
    OPEN_NEWEST_FIRST = "state=open&limit=50"
    CLOSED_LAST_CHANGED_FIRST = "state=closed&sort=recentupdate&limit=50"
    STATUSES = "sort=highestindex&limit=50"
    STATE = "status"
    DRAFT = r"WIP:|\[WIP\]"

    def _fields(self, item: Payload) -> tuple[int, str, str, str]:
        # Once a branch is deleted, `ref` is refs/pull/N/head.
        return item["number"], item["head"]["label"], item["base"]["label"], item["html_url"]

    def _is_from_fork(self, item: Payload) -> bool:
        # One with no label was pushed to refs/for/, which anyone who may read can do.
        return item["head"]["repo_id"] != item["base"]["repo_id"] or not item["head"]["label"]

    def _merged_with(self, commit: str, branch: str | None) -> Payload | None:
        try:
            last = self._http.call("GET", f"{self._root}/commits/{commit}/pull")
            if self._merged([last], branch):
                return last
        except Refused as refused:
            if refused.status != 404:
                raise
        # Gitea knows only the last commit of each merge. Any other came with the first merge that
        # has it, unless it was pushed before that.
        own = self._http.call("GET", f"{self._root}/git/commits/{commit}?{_BRIEF}")["commit"]
        later = self._closed(datetime.fromisoformat(own["committer"]["date"]))
        for item in self._merged(later, branch):
            query = f"sha={commit}&not={item['merge_commit_sha']}&limit=1&{_BRIEF}"
            if not self._http.call("GET", f"{self._root}/commits?{query}"):
                path = f"{self._pulls}/{item['number']}"
                theirs = (_work(e["commit"]) for e in self._http.items(f"{path}/commits", _BRIEF))
                # The list has less of it than this does.
                return self._http.call("GET", path) if _work(own) in theirs else None
        return None

    def _merge(self, item: Payload, path: str) -> None:
        """Without force_merge, Gitea holds an administrator to the protection too."""
        style = self._http.call("GET", self._root).get("default_merge_style")
        if style == "fast-forward-only" and item["merge_base"] != item["base"]["sha"]:
            raise Behind("The branch takes only fast-forwards.")
        wanted = {"Do": style if style in _STYLES else "merge", "head_commit_id": self._head(item)}
        try:
            self._http.call("POST", path, wanted)
        except Refused as refused:
            said = refused.said
            if "User not allowed" in said:
                raise Refused(403, said) from None
            if refused.status not in (405, 409) or re.search("style|wont sign|PushRejected", said):
                raise
            kind = Behind if "is behind" in said else NotYet
            raise kind(f"Gitea says: {said or 'it cannot be merged'}.") from None

    def _may_mean_unknown_branch(self, refused: Refused) -> bool:
        if refused.status != 404:
            return False
        # This fails at once if it is the repository that cannot be found.
        self._http.call("GET", self._root)
        return True

    def _who_we_are(self) -> int:
        try:
            return super()._who_we_are()
        except Refused as refused:
            # A person's token is refused only for its scopes. A job's token has none.
            if refused.status not in (401, 403) or "scope" in refused.said:
                raise
            return _ACTIONS_USER


def _work(commit: Payload) -> object:
    """What a rebase keeps of a commit."""
    return datetime.fromisoformat(commit["author"]["date"]), commit["message"].strip()
