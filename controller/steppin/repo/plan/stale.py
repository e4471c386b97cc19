"""A promotion that was written for one version, and would be merged onto another."""

from collections.abc import Iterator

from steppin.repo.check.findings import Code, Finding
from steppin.repo.errors import MissingObject, RepoError
from steppin.repo.git.repository import Repository
from steppin.repo.git.snapshot import Snapshot
from steppin.repo.git.tree import Tree
from steppin.repo.plan.change import Change, ChangeKind
from steppin.repo.plan.timeline import find_again, source_of


def check_stale(
    repository: Repository, base: str, tip: str, head: Tree, change: Change
) -> Iterator[Finding]:
    """Whoever wrote the promotion was looking at the images that its branch had then."""
    after = change.after
    if after is None or tip == base or not _may_be_for_other_images(change):
        return
    source = source_of(after)
    sha = repository.last_own_commit(base, tip, source.inputs(head))
    try:
        seen = find_again(Snapshot.of(repository, sha or tip), source, after)
    except MissingObject:
        raise
    except RepoError:
        return
    if seen and seen.images != after.images:
        message = (
            f"Rollout {after.title}: this promotion was written for {', '.join(seen.images)}, "
            f"and the base has since moved to {', '.join(after.images)}."
        )
        yield Finding(Code.STALE_PROMOTION, after.place_of(), message)


def _may_be_for_other_images(change: Change) -> bool:
    """A new approval that names the present images was written for them."""
    before, after = change.before, change.after
    if not (before and after) or change.new_template or change.stop is None:
        return False
    approval = after.standing_pin.approved
    if approval is not None and approval != before.standing_pin.approved:
        return not approval.names(after.images)
    return change.kind in (ChangeKind.PROMOTION, ChangeKind.FINISH) and before.pin != after.pin
