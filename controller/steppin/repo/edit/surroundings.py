"""What a rollback must leave right besides the pod template: the rest of what is rendered."""

import re
from collections import Counter
from collections.abc import Iterator
from functools import cached_property

from steppin.core.model import Json
from steppin.repo.git.tree import Tree
from steppin.repo.sources.manifests import Manifest, skim_objects
from steppin.repo.sources.source import Source
from steppin.repo.targets.desired import DesiredRollout
from steppin.repo.targets.tracking import again, source_of
from steppin.repo.yaml.documents import differing, map_strings

_FOR_PODS = ("ConfigMap", "Secret", "ServiceAccount", "PersistentVolumeClaim")
# Kustomize names such an object by its content, so the right one comes with the right template.
_HASHED = re.compile(r"^(ConfigMap|Secret) .*-[245-9bcdfghkmt]{10}$")


class Surroundings:
    """The objects beside one Rollout, as they are `now` and as they were `then`."""

    def __init__(
        self, tree: Tree, now: DesiredRollout, old_tree: Tree, then: DesiredRollout
    ) -> None:
        self._now, self._then, self._old_tree = now, then, old_tree
        self._source = source_of(now)
        self._present, self._earlier = _names(tree, self._source), _names(old_tree, source_of(then))

    def harm(self, edited: Tree, result: DesiredRollout) -> str | None:
        """Says how an edit would leave them as they neither are nor were."""
        names = _names(edited, self._source)
        for each in (self._present & self._earlier) - names:
            return f"the old lines would remove {each}"
        for each in names - (self._present | self._earlier):
            return f"the old lines would add another {each}"
        ours, theirs = ({*_other_fields(each, result)} for each in (self._now, self._then))
        for field in sorted(ours & theirs):
            return f"the old lines would give {field} a value that it has never had"
        return None

    def lack(self, edited: Tree) -> str | None:
        """Says which object that the old pods need has gone, and is not back as it was."""
        back = contents(edited, self._source) if self._needed else {}
        lacking = (name for name, data in self._needed.items() if back.get(name) != data)
        return next((f"its pods need {each} as it was" for each in lacking), None)

    @cached_property
    def _needed(self) -> dict[str, Json]:
        words = _words(self._then) - _words(self._now)
        named = {f"{kind} {word}" for kind in _FOR_PODS for word in words}
        gone = [e for e in self._earlier - self._present if e in named]
        earlier = contents(self._old_tree, source_of(self._then)) if gone else {}
        return {each: earlier[each] for each in gone}


def contents(tree: Tree, source: Source) -> dict[str, Json]:
    """Each object by its kind and name, without its metadata. It takes a render of its own."""
    found = _objects(tree, source, whole=True)
    return {f"{each.kind} {each.name}": each.data | {"metadata": None} for each in found}


def _names(tree: Tree, source: Source) -> Counter[str]:
    found = (f"{each.kind} {each.name}" for each in _objects(tree, source, whole=False))
    return Counter(each for each in found if not _HASHED.search(each))


def _objects(tree: Tree, source: Source, *, whole: bool) -> list[Manifest]:
    present = again(tree, source)
    return skim_objects(tree, present, whole=whole) if present else []


def _other_fields(one: DesiredRollout, other: DesiredRollout) -> Iterator[str]:
    """Those of the Rollout, outside its template, in which the two differ."""
    paths = (path for path, _ in differing(one.manifest.data, other.manifest.data))
    return (".".join(map(str, path)) for path in paths if path[:2] != ("spec", "template"))


def _words(desired: DesiredRollout) -> set[str]:
    found: set[str] = set()
    map_strings(desired.template, found.add)
    return found
