"""Gitea and Forgejo."""

from steppin.repo.forge.client import ForgeClient, Payload
from steppin.repo.forge.http import Refused

_ACTIONS_USER = -2


class Gitea(ForgeClient):
    READ_RIGHT = "the scope read:repository, and a user who may read the repository"
    WRITE_RIGHT = "the scope write:repository, and a user who may write to the repository"
    COMMENT_RIGHT = "the scopes write:issue and read:user, and a user who may read the repository"
    OPEN_NEWEST_FIRST = "state=open&limit=50"
    CLOSED_LAST_CHANGED_FIRST = "state=closed&sort=recentupdate&limit=50"
    DRAFT = r"WIP:|\[WIP\]"

    def _fields(self, item: Payload) -> tuple[int, str, str, str]:
        # Once a branch is deleted, `ref` is refs/pull/N/head.
        return item["number"], item["head"]["label"], item["base"]["label"], item["html_url"]

    def _is_from_fork(self, item: Payload) -> bool:
        # One with no label was pushed to refs/for/, which anyone who may read can do.
        return item["head"]["repo_id"] != item["base"]["repo_id"] or not item["head"]["label"]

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
