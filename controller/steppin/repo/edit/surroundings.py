"""What a rollback must leave right besides the pod template: the rest of what is rendered."""

import posixpath
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

from steppin.core.model import Json
from steppin.repo.git.tree import Tree, is_manifest
from steppin.repo.render.renderers import Renderer
from steppin.repo.sources.environments import in_other_environments, nearest_paths
from steppin.repo.sources.manifests import Manifest, location, skim_objects
from steppin.repo.sources.source import Source
from steppin.repo.sources.workloads import Need, needs_of
from steppin.repo.targets.desired import DesiredRollout
from steppin.repo.targets.tracking import again, source_of
from steppin.repo.yaml.documents import differing, dig

# Kustomize names such an object by its content, so the right one comes with the right template.
_HASHED = re.compile(r"^(ConfigMap|Secret) .*-[245-9bcdfghkmt]{10}$")


class Surroundings:
    """The objects beside one Rollout, as they are `now` and as they were `then`."""

    def __init__(
        self, tree: Tree, now: DesiredRollout, old_tree: Tree, then: DesiredRollout
    ) -> None:
        self._tree, self._now, self._old_tree, self._then = tree, now, old_tree, then
        self._source = source_of(now)

    def harm(self, edited: Tree, result: DesiredRollout) -> str | None:
        """Says what an edit would break. Old lines can give the template, and little else."""
        present, names = _names(self._tree, self._now), _names(edited, result)
        if (lost := present - names) or self._needed:
            before, after = (contents(each, self._source) for each in (self._tree, edited))
            gone = (e for e in needs_of([*after.values()]) if e.among(after) is None)
            needed = {str(each) for each in gone if each.among(before) is not None}
            for each in sorted(lost.keys() & _names(self._old_tree, self._then) | needed):
                return f"the old lines would remove {each}"
        for each in (names - present).keys() & present.keys():
            return f"the old lines would add another {each}"
        ours, theirs = ({*_other_fields(each, result)} for each in (self._now, self._then))
        for field in sorted(ours & theirs):
            return f"the old lines would give {field} a value that it has never had"
        return None

    def lack(self, edited: Tree) -> str | None:
        """Says which object or key that the old pods need has gone, and is not back as it was."""
        for need, data in self._needed.items():
            if data is None:
                then, now = (self._files_with(need, each) for each in (self._old_tree, edited))
                nearest = nearest_paths(location(self._now.manifest), then)
                lacks = len(now) < len(then) and not {*nearest} <= {*now}
            else:
                lacks = need.among(contents(edited, self._source)) != data
            if lacks:
                return f"its pods need {need} as it was"
        return None

    @cached_property
    def _needed(self) -> dict[Need, object]:
        """What only the old pods name, and is not rendered now. None if it was not then either."""
        only_then = {*needs_of(self._then.template)} - {*needs_of(self._now.template)}
        if not (needs := sorted(each for each in only_then if not _HASHED.search(each.name))):
            return {}
        earlier = contents(self._old_tree, source_of(self._then))
        present = contents(self._tree, self._source)
        return {each: each.among(earlier) for each in needs if each.among(present) is None}

    def _files_with(self, need: Need, tree: Tree) -> list[str]:
        """Those that have it where the pods may find it, as another deployer's may."""
        own, (kind, _, word) = self._now.manifest, need.name.partition(" ")
        files = Source(Renderer.PLAIN, "", (*tree.files_naming(kind, [word], ""),))
        return [
            location(each)
            for each in skim_objects(tree, files)
            if need.among({_name(each): each.data}) is not None
            if len({each.namespace, own.namespace} - {""}) < 2
            if not in_other_environments(location(each), location(own))
        ]


def contents(tree: Tree, source: Source) -> dict[str, Json]:
    """Each object by its kind and name, without its metadata. It takes a render of its own."""
    if source.is_plain and not source.deployer:  # It lists only the files of its Rollout.
        beside = (path for each in source.files for path in tree.files_in(posixpath.dirname(each)))
        source = replace(source, files=tuple(filter(is_manifest, dict.fromkeys(beside))))
    found = skim_objects(tree, present) if (present := again(tree, source)) else []
    return {_name(each): each.data | {"metadata": None} for each in found}


def _names(tree: Tree, desired: DesiredRollout) -> Counter[str]:
    found = map(_name, skim_objects(tree, source_of(desired), whole=False))
    return Counter(each for each in found if not _HASHED.search(each))


def _name(manifest: Manifest) -> str:
    """What pods call it, or the Secret that an operator makes of it."""
    if manifest.kind in ("SealedSecret", "ExternalSecret"):
        return f"Secret {dig(manifest.data, 'spec', 'target', 'name') or manifest.name}"
    return f"{manifest.kind} {manifest.name}"


def _other_fields(one: DesiredRollout, other: DesiredRollout) -> Iterator[str]:
    """Those in which two Rollouts differ, but for the template. A label may mix old and new."""
    for path, _ in differing(one.manifest.data, other.manifest.data):
        if path[0] != "metadata" and path[:2] != ("spec", "template"):
            yield ".".join(map(str, path))
