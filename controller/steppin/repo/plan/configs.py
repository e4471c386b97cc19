"""Which steppin.yaml holds on each side of a change. A pull request cannot lift its own rules."""

import posixpath
from dataclasses import replace

from steppin.repo.errors import RepoError
from steppin.repo.git.tree import Edited
from steppin.repo.sources.config import FILE_NAME, Config, config_path, find_config
from steppin.repo.sources.desired import DesiredRollout
from steppin.repo.sources.discovery import Finder
from steppin.repo.sources.rules import SECTION, Rules


def configs_for(head: Edited, present: Config) -> tuple[Config, Config]:
    """For the head and for the base."""
    gone = (
        p for p, new in head.edits.items() if new is None and posixpath.basename(p) == FILE_NAME
    )
    path = present.path or next(gone, None)
    if not (present.committed and path):
        return present, present
    try:
        then = find_config(head.below, path)
    except RepoError as error:
        then = Config(rules=Rules(error=error))
    # A pull request cannot hide its own changes, nor choose the cluster that vouches for them.
    exclude = tuple(each for each in present.exclude if each in then.exclude)
    # What Git cannot know was as true of the base, or first saying it would pass for a deploy.
    addresses = (*then.repositories, *present.repositories)
    then = replace(
        then, exclude=exclude, clusters=then.clusters or present.clusters, repositories=addresses
    )
    stricter = replace(present, exclude=exclude, binds_id=present.binds_id or then.binds_id)
    return present if stricter == present else stricter, then


def other_policy(finder: Finder, desired: DesiredRollout) -> str | None:
    """A steppin.yaml with a policy that is nearer to the Rollout than the one in use."""
    tree, path = finder.tree, desired.manifest.path or desired.source.path
    nearest = config_path(tree, posixpath.dirname(path) if tree.is_file(path) else path)
    if nearest in (None, finder.config.path) or not finder.config.committed:
        return None
    return tree.show(nearest) if nearest and SECTION.search(tree.skim(nearest)) else None
