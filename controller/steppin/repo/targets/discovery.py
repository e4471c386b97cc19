"""Turns paths, target names and changed files into things to render.

What a deployer claims is read as it deploys it. The rest is read by its `layout`.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from itertools import chain
from typing import TYPE_CHECKING

from steppin.core.model import quoted, some_of
from steppin.repo.config import patterns
from steppin.repo.config.settings import Config
from steppin.repo.errors import ArgumentError
from steppin.repo.findings import Finding
from steppin.repo.git.tree import Tree, is_under, with_ancestors
from steppin.repo.render.renderers import build_file_in, enclosing
from steppin.repo.sources.layout import Layout
from steppin.repo.sources.rendering import may_have_rollouts
from steppin.repo.sources.source import Source

if TYPE_CHECKING:
    from steppin.repo.config.schema import Target
    from steppin.repo.deployers.catalog import Catalog

_NAMES_SHOWN = 20


@dataclass(frozen=True, slots=True)
class Finder:
    tree: Tree
    config: Config
    values: tuple[str, ...] = ()
    """Values files from the command line, for every chart."""
    reads_all: bool = False
    """Whether what is deployed from another revision is read as it is here instead."""

    def named(self, argument: str) -> list[Source]:
        """What a word stands for before any render. Commands ask `selection.sources_named`."""
        if target := self.config.target(argument):
            return self.of_target(target)
        if self.is_path(argument):
            return list(dict.fromkeys((*self._of_path(argument), *self._namesakes(argument))))
        if found := self._by_name(argument):
            return [replace(each, named=not patterns.is_pattern(argument)) for each in found]
        names = self.names()
        raise ArgumentError(
            f"there is no file, folder or target {quoted(argument, 300)}"
            + (f". The targets are {some_of(names, _NAMES_SHOWN)}." if names else "")
            + "".join(f"\n{each.place}: {each.message}" for each in self.problems([""])[:1])
        )

    def is_path(self, argument: str) -> bool:
        if self.config.target(argument):
            return False
        return argument == "-" or self.tree.exists(self.tree.path_of(argument))

    def names(self) -> list[str]:
        titles = (each.label(self.tree) for each in self.deployed() if not each.unread)
        return list(dict.fromkeys((*(each.name for each in self.config.targets), *titles)))

    def everything(self) -> list[Source]:
        """Every source. Outside a repository, those listed and those under the present folder."""
        found = self._of_path(str(self.tree.root) if self.tree.git else ".")
        # A chart or an overlay at the top stands for itself alone.
        seen = {each.target for each in found}
        listed = (each for each in self.config.targets if each not in seen)
        return [*found, *(source for target in listed for source in self.of_target(target))]

    def of_target(self, target: "Target") -> list[Source]:
        found = [replace(each, named=True) for each in self.deployed() if each.target is target]
        return found or self.layout.of_target(target)

    def deployed(self) -> list[Source]:
        """Each with the target of steppin.yaml that says more about it, if there is one."""
        key = (Finder.deployed, id(self._catalog))
        return self.tree.once(key, lambda: list(chain(*self._listed().values())))

    def problems(self, paths: Collection[str]) -> list[Finding]:
        """Why deployers may be missing that have to do with these files or folders."""
        problems = self._catalog.problems if self._catalog else ()
        return [finding for finding, about in problems if overlap(about, paths)]

    def makes_deployers(self, source: Source) -> bool:
        return bool(self._catalog and source.key in (each.key for each in self._catalog.roots))

    def touched_by(self, changed: Collection[str], scope: str = "") -> list[Source]:
        """The sources under `scope` that use a changed file, found without reading the others."""

        def find() -> tuple[Finder, list[Source]]:
            users = [each for each in self._users(changed) if _is_within(each, scope)]
            read = [path for path in changed if not self.config.excludes(path)]
            # The finder is kept too, so that its id is not given to another.
            return self, [*users, *self._unclaimed(self.layout.touched_by(read, scope))]

        return [*self.tree.for_now((Finder.touched_by, id(self), scope, *changed), find)[1]]

    def is_loose(self, path: str) -> bool:
        """Whether no renderer and no deployer has a file."""
        return self.layout.is_plain(path) and not self.is_claimed(path)

    def is_claimed(self, path: str) -> bool:
        """Whether a deployer has a file or folder, here or from another revision."""
        return bool((catalog := self._with_twins) and path in catalog.claimed_here)

    def not_deployed(self, paths: Collection[str]) -> list[Finding]:
        """Names each deployer of Rollouts that takes one of these files from another revision."""
        if not self._twins:
            return []
        from steppin.repo.targets.revisions import not_deployed

        twins = {
            source: twin
            for source, twin in self._twins.items()
            if overlap([twin.path, *twin.own_inputs(self.tree)], paths)
            if self.may_have_deployers(twin.path) or may_have_rollouts(self.tree, twin)
        }
        return list(not_deployed(self.tree, twins, paths))

    def may_have_deployers(self, path: str) -> bool:
        return bool(self._catalog and path in self._catalog.holders)

    @property
    def _catalog(self) -> "Catalog | None":
        return self._with_twins if self.reads_all else self._as_written

    @property
    def _as_written(self) -> "Catalog | None":
        """Only Git knows which repository this is."""
        if self.tree.git is None:
            return None
        from steppin.repo.deployers.catalog import catalog_of

        return catalog_of(self.tree, self.config)

    @property
    def _twins(self) -> dict[Source, Source]:
        if (catalog := self._as_written) is None:
            return {}
        from steppin.repo.targets.revisions import twins_of

        return self.tree.once((twins_of, id(catalog)), lambda: twins_of(self.tree, catalog.sources))

    @property
    def _with_twins(self) -> "Catalog | None":
        """The catalog as it would be if every deployer followed this commit."""
        catalog, twins = self._as_written, self._twins
        if catalog is None or not twins:
            return catalog
        sources = (each if each.unread else twins.get(each, each) for each in catalog.sources)
        return self.tree.once((Source, id(catalog)), lambda: replace(catalog, sources=[*sources]))

    @property
    def layout(self) -> Layout:
        return Layout(self.tree, self.config, self.values)

    def _by_name(self, pattern: str) -> list[Source]:
        listed = (each for each in self.config.targets if fnmatchcase(each.name, pattern))
        found = [source for target in listed for source in self.of_target(target)]
        deployed = [(each, each.deployer) for each in self.deployed() if each.deployer]
        titled = [e for e, d in deployed if d.title == pattern or fnmatchcase(d.title, pattern)]
        found += titled or [each for each, deployer in deployed if deployer.name == pattern]
        return list(dict.fromkeys(found))

    def _namesakes(self, path: str) -> list[Source]:
        """A folder often has a deployer's name, and must not hide what `list` shows under it."""
        deployed = self.deployed() if path != "-" and not self.values else []
        return [replace(e, named=True) for e in deployed if e.deployer and e.deployer.title == path]

    def _of_path(self, argument: str) -> list[Source]:
        tree, found = self.tree, self.layout.named(argument)
        if argument == "-" or self.values or not (deployed := self.deployed()):
            return found
        path = tree.path_of(argument)
        if build_file_in(tree, path) and path:
            own = {each.deployer for each in deployed if each.path == path and not each.unread}
            return [
                replace(e, named=e.path == path) for e in deployed if e.deployer in own
            ] or found
        if tree.is_folder(path):
            inside = [each for each in deployed if _is_within(each, path)]
            plain = (each for each in deployed if each.is_plain and not _is_within(each, path))
            inside += [replace(e, focus=path) for e in plain if overlap(e.files, [path])]
            return [*inside, *self._unclaimed(found)]
        folders = {each.path for each in found if not each.is_plain and not each.values}
        users = [
            replace(each, focus=path if path in each.files else None, named=not each.is_plain)
            for each in self._users([path])
            if path in (*each.files, *each.values)
            or each.path in folders
            or _is_written_in(each, path)
        ]
        return [*users, *self._unclaimed(found)] if users else found

    def _users(self, paths: Collection[str]) -> list[Source]:
        listed, users = self._listed(), self._catalog.users(paths) if self._catalog else ()
        found = [each for source in users for each in listed[source]]
        beside = (e for e in self.deployed() if e.target and not set(e.files).isdisjoint(paths))
        return list(dict.fromkeys((*found, *beside)))

    def _unclaimed(self, sources: Iterable[Source]) -> Iterator[Source]:
        merged_targets = {id(each.target) for each in self.deployed()}
        for source in sources:
            if source.target:
                yield from [] if id(source.target) in merged_targets else [source]
            elif source.is_plain:
                files = tuple(path for path in source.files if not self.is_claimed(path))
                yield from [replace(source, files=files)] if files else []
            elif self.values or not all(map(self.is_claimed, (self._top(source), *source.values))):
                yield source

    def _top(self, source: Source) -> str:
        """Its folder, or for a subchart with values, that of the chart which renders it."""
        outer = enclosing(self.tree, source.values[-1]) if source.values else None
        return source.path if outer is None or self.is_claimed(source.path) else outer

    def _listed(self) -> dict[Source, list[Source]]:
        if (catalog := self._catalog) is None:
            return {}
        return self.tree.once((Finder, id(catalog)), lambda: _with_targets(catalog.sources, self))


def _with_targets(deployed: list[Source], finder: Finder) -> dict[Source, list[Source]]:
    by_path: dict[str, list[Source]] = defaultdict(list)
    found: dict[Source, list[Source]] = defaultdict(list)
    for source in deployed:
        by_path[source.path] += [] if source.unread else [source]
    for target in finder.config.targets:
        fitting = [each for each in by_path[target.path] if _describes(target, each)]
        fitting = [each for each in fitting if each.application == target.name] or fitting
        file = None if target.pin.key else target.pin.file
        beside = [file] if file and not finder.is_claimed(file) else []
        for source in fitting:
            assert source.deployer is not None
            title = target.name if len(fitting) == 1 else source.deployer.title
            deployer, files = replace(source.deployer, title=title), (*source.files, *beside)
            found[source].append(replace(source, target=target, deployer=deployer, files=files))
    return {each: found[each] or [each] for each in deployed}


def _describes(target: "Target", source: Source) -> bool:
    deployer = source.deployer
    return (
        deployer is not None
        and target.application in (None, deployer.name, source.application)
        and target.cluster in (None, deployer.cluster)
        and (not deployer.namespace or target.namespace in (None, deployer.namespace))
        and set(target.values) <= set(source.values)
    )


def _is_written_in(source: Source, path: str) -> bool:
    deployer = source.deployer
    return bool(
        deployer
        and (path in deployer.origins[:1] or deployer.place.file == deployer.tree.show(path))
    )


def _is_within(source: Source, folder: str) -> bool:
    origins = source.deployer.origins[:1] if source.deployer else ()
    return any(is_under(path, folder) for path in (source.path, *source.values, *origins))


def overlap(one: Collection[str], other: Collection[str]) -> bool:
    """Whether a file or folder of either is within one of the other."""
    if not (one and other):
        return False
    return not (with_ancestors(one).isdisjoint(other) and with_ancestors(other).isdisjoint(one))


def merged(sources: Iterable[Source]) -> list[Source]:
    """Each once. Files of one folder sync together, even if they were named one by one."""
    found: dict[object, Source] = {}
    for source in sources:
        key = source.path if source.is_loose else source
        first = found.setdefault(key, source)
        files = tuple(dict.fromkeys((*first.files, *source.files)))
        focus = first.focus if first.focus == source.focus else None
        asked = first.asked and source.asked and first.asked | source.asked
        named = first.named and source.named
        found[key] = replace(first, files=files, named=named, focus=focus, asked=asked)
    return list(found.values())
