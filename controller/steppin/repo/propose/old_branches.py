"""Deletes the branches that proposals have left behind."""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta

from steppin.repo.forge.interface import Forge
from steppin.repo.git.remote import Remote
from steppin.repo.propose.items import BRANCH_PREFIX

KEPT_FOR = timedelta(days=7)
"""A pull request can be reopened only while it has its branch."""
_IN_ONE_PASS = 20


def delete_old_branches(remote: Remote, forge: Forge, base: str | None) -> Iterator[str]:
    """Deletes those that were merged, or have had no pull request open for a while, and names each.

    One that has a person's commit stays. So does one that another run has only just pushed.
    """
    branches = remote.branches([BRANCH_PREFIX], remote.tip(base)[1])
    if not (ours := {name: each for name, each in branches.items() if each.is_ours}):
        return
    in_use = {each.branch for each in forge.open_pull_requests()}
    idle, since = sorted(ours.keys() - in_use), datetime.now(UTC) - KEPT_FOR
    merged = [name for name in idle if ours[name].is_merged]
    old = [name for name in idle if name not in merged and ours[name].made_at < since.timestamp()]
    lately_closed = {each.branch for each in forge.unmerged_pull_requests(since)} if old else set()
    for name in [*merged, *(each for each in old if each not in lately_closed)][:_IN_ONE_PASS]:
        if remote.push(name, None, ours[name]):
            yield name
