"""Opens the pull request for a rollback that a person has asked for.

It has no hidden line, so a pass of `propose` neither closes nor merges it.
"""

from contextlib import suppress

from steppin.core.model import digest
from steppin.repo.errors import RepoError
from steppin.repo.forge.interface import AlreadyOpen, Forge, PullRequest
from steppin.repo.git.remote import Remote
from steppin.repo.git.tree import Files
from steppin.repo.propose.items import BRANCH_PREFIX


def open_rollback(
    remote: Remote, forge: Forge, base: str, sha: str, files: Files, title: str, body: str
) -> PullRequest:
    """Opens it on the branch `base`, whose tip is `sha`. Asked twice, it gives the same one."""
    name = f"{BRANCH_PREFIX}rollback-{digest([base, title, sorted(files)])[:8]}"
    branch = remote.branches([name], sha).get(name)
    if branch is None or branch.edit != files:
        is_free = branch is None or branch.is_ours
        if not (is_free and remote.push(name, remote.commit(sha, files, title), branch)):
            raise RepoError(f"the branch {name} has someone else's commit. Merge it, or delete it.")
    with suppress(AlreadyOpen):
        return forge.open(name, base, title, body)
    for each in forge.open_pull_requests():
        if each.branch == name:
            forge.update(each.number, title, body)
            return each
    raise RepoError(f"the pull request from {name} was merged or closed just now. Look there.")
