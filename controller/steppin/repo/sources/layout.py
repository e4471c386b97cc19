"""What there is to render, going by steppin.yaml and by which folders have a build file."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from steppin.core.model import quoted
from steppin.repo.config.settings import Config
from steppin.repo.errors import RepoError
from steppin.repo.git.tree import (
    STANDARD_INPUT,
    Tree,
    is_manifest,
    is_under,
    join,
    moved,
    with_ancestors,
)
from steppin.repo.render import renderers
from steppin.repo.render.helm import is_chart
from steppin.repo.render.renderers import BUILD_FILES, Renderer, build_file_in, tool_in
from steppin.repo.sources import overrides
from steppin.repo.sources.source import Source, loose
from steppin.repo.sources.values_files import chart_around

if TYPE_CHECKING:
    from steppin.repo.config.schema import Target

_PATH_LIKE = r"""[^\s"',=\[\]{}:]*\.\.[^\s"',\[\]{}]*"""


@dataclass(frozen=True, slots=True)
class Layout:
    tree: Tree
    config: Config
    values: tuple[str, ...] = ()
    """Values files from the command line, for every chart."""

    def named(self, argument: str) -> list[Source]:
        """For a path that exists, or for standard input."""
        if argument == "-":
            return [Source(Renderer.PLAIN, STANDARD_INPUT, (STANDARD_INPUT,), named=True)]
        path = self.tree.path_of(argument)
        is_folder = self.tree.is_folder(path)
        if is_folder and not build_file_in(self.tree, path):
            return self._in_folder(path)
        found = self._of_folder(path) if is_folder else self._of_file(path)
        return [replace(each, named=True) for each in found]

    def of_target(self, target: "Target") -> list[Source]:
        return self.tree.once((Layout, target, self.values), lambda: self._of_target(target))

    def _of_target(self, target: "Target") -> list[Source]:
        tree, path, pin = self.tree, target.path, target.pin
        companion = (pin.file,) if pin.file and not pin.key and pin.file != path else ()
        if not tree.exists(path):
            problem = f"the path of the target {quoted(target.name)} does not exist"
            raise RepoError(problem, tree.place(self.config.path or path))
        if not build_file_in(tree, path):
            inside = tree.files(path) if tree.is_folder(path) else [path]
            files = tuple(dict.fromkeys(filter(is_manifest, (*inside, *companion))))
            return [Source(Renderer.PLAIN, path, files, target=target)]
        source = self._rendered(path)
        own = [path] if source.tool(tree).OWNS_FOLDER else renderers.closure(tree, path)
        beside = tuple(each for each in companion if not any(is_under(each, p) for p in own))
        values = (*target.values, *source.values)
        application = self._application_of(target)
        return [Source(source.renderer, path, beside, values, application, target, named=True)]

    def touched_by(self, changed: Collection[str], scope: str = "") -> list[Source]:
        """The sources under `scope` that use a changed file, found without reading the others."""
        tree, changed = self.tree, [*changed, *self._through_links(changed)]
        above = with_ancestors(changed) if changed else set()
        found = [
            source
            for target in self.config.targets
            if is_under(target.path, scope) and tree.exists(target.path)
            for source in self.of_target(target)
            if not above.isdisjoint([target.path, *source.own_inputs(tree), self.config.path])
        ]
        taken = {path for source in found for path in source.values + source.files}
        listed = {target.path for target in self.config.targets}
        plain, folders = [], set()
        for path in changed:
            owners = self._owners(path)
            if path in taken:
                continue
            chart = chart_around(tree, path) if owners and is_under(path, scope) else None
            if chart is not None and tool_in(tree, owners[0]).TAKES_VALUES:
                if tree.is_file(path) and listed.isdisjoint((chart, owners[0])):
                    found += self._of_folder(chart, (path,))
            elif owners:
                folders.update(owners)
            elif is_manifest(path) and is_under(path, scope) and path != self.config.path:
                plain.append(path)
        for folder in self._outermost_users(folders, scope):
            if folder not in listed:
                found += self._of_folder(folder)
        return [*dict.fromkeys(found), *loose(plain)]

    def is_plain(self, path: str) -> bool:
        return not self._owners(path)

    def _through_links(self, paths: Collection[str]) -> Iterator[str]:
        """The other names that these files go by."""
        tree = self.tree
        for link in tree.once("links", lambda: tree.links("")) if tree.git else ():
            if real := tree.real(link):
                yield from moved([each for each in paths if is_under(each, real)], real, link)

    def _of_file(self, path: str) -> list[Source]:
        targets = [
            each for each in self.config.targets if path in (each.pin.file, each.path, *each.values)
        ]
        if targets:
            return [source for target in targets for source in self.of_target(target)]
        for folder in self._owners(path):
            tool = tool_in(self.tree, folder)
            if tool.OWNS_FOLDER:
                chart = chart_around(self.tree, path)
                return self._of_folder(folder) if chart is None else self._of_folder(chart, (path,))
            # A resource is a whole manifest, and can be read as it is. A patch is not.
            if _configures_tool(path) or path in tool.patch_files():
                users = self._outermost_users({folder}, "")
                alone = tool.stands_alone()
                return [s for each in ([folder] if alone else users) for s in self._of_folder(each)]
        around = [each for each in self.config.targets if is_under(path, each.path)]
        if len(around) == 1 and not around[0].rollout:
            (source,) = self.of_target(around[0])
            if source.is_plain and path in source.files:
                return [replace(source, focus=path)]
        return loose([path])

    def _in_folder(self, folder: str) -> list[Source]:
        tree = self.tree
        files = [
            p
            for p in tree.files(folder)
            if not self.config.excludes(p) or self.config.excludes(folder)
        ]
        inside = [each for each in self.config.targets if is_under(each.path, folder)]
        found = [source for target in inside for source in self.of_target(target)]
        build_files = (path for path in files if posixpath.basename(path) in BUILD_FILES)
        folders = sorted(set(map(posixpath.dirname, build_files)))
        owned = [each for each in folders if tool_in(tree, each).OWNS_FOLDER]
        used = {path for each in folders for path in renderers.references(tree, each)}
        vendored = used.difference(folders)
        outer = {*owned, *vendored}
        for each in folders:
            nested = not outer.isdisjoint(with_ancestors([each]) - {each})
            listed = any(each == target.path for target in inside)
            if not (nested or listed or each in used) and renderers.stands_alone(tree, each):
                found += self._of_folder(each)
        # Of a chart that a kustomization beside it wins over.
        owned += [join(e, "templates") for e in folders if e not in owned and is_chart(tree, e)]
        links = (link for each in owned for link in tree.links(each))
        owned += filter(None, map(tree.real, list(links)))
        taken = used | {self.config.path, *(p for each in found for p in each.files + each.values)}
        plain = (
            path
            for path in files
            if is_manifest(path) and path not in taken and not _configures_tool(path)
            if not any(is_under(path, each) for each in owned)
        )
        return [*found, *loose(plain)]

    def _of_folder(self, folder: str, values: tuple[str, ...] = ()) -> list[Source]:
        targets = [each for each in self.config.targets if each.path == folder]
        if targets and not values and not self.values:
            return [source for target in targets for source in self.of_target(target)]
        source = self._rendered(folder)
        source = replace(source, values=tuple(dict.fromkeys((*source.values, *values))))
        applications = overrides.applications_in(self.tree, folder)
        return [replace(source, application=each) for each in applications] or [source]

    def _rendered(self, folder: str) -> Source:
        renderer = renderers.renderer_in(self.tree, folder)
        return Source(renderer, folder, values=self.values if renderer.tool.TAKES_VALUES else ())

    def _application_of(self, target: "Target") -> str:
        written = overrides.applications_in(self.tree, target.path)
        siblings = [each for each in self.config.targets if each.path == target.path]
        unclaimed = set(written) - {each.application or each.name for each in siblings}
        if target.application or target.name in written or not unclaimed:
            return target.application or target.name
        if len(siblings) == len(written) == 1:
            return written[0]
        raise RepoError(
            f"cannot tell whether {overrides.overrides_file(min(unclaimed))} is for the target "
            f"{quoted(target.name)}. Give the target an `application`.",
            self.tree.place(self.config.path or target.path),
        )

    def _owners(self, path: str) -> list[str]:
        """The folders whose tools use a file directly."""
        names = (path, *self._through_links([path]))
        charts = (renderers.enclosing(self.tree, each) for each in names)
        if found := list(dict.fromkeys(each for each in charts if each is not None)):
            return found
        if _configures_tool(path):
            folder = posixpath.dirname(path)
            return [folder] if build_file_in(self.tree, folder) else []
        # A kustomization may name a file outside its folder too.
        outside = {
            user for each in with_ancestors([path]) for user in self._climbers().get(each, ())
        }
        users = (each for each in sorted(outside) if self._uses(each, path))
        return list(dict.fromkeys((*self._users_above(path), *users)))

    def _users_above(self, path: str) -> list[str]:
        return [folder for folder in self.tree.ancestors(path) if self._uses(folder, path)]

    def _uses(self, folder: str, path: str) -> bool:
        if not self.tree.exists(path):  # Whatever still names it no longer renders.
            names = tool_in(self.tree, folder).named_paths()
            if any(join(folder, each) == path for each in names):
                return True
        return any(
            each == path or (is_under(path, each) and not build_file_in(self.tree, each))
            for each in renderers.references(self.tree, folder)
        )

    def _climbers(self) -> dict[str, set[str]]:
        """For each path, the folders that name it with `..`."""

        def find() -> dict[str, set[str]]:
            found = defaultdict(set)
            for path, line in self.tree.climbing_lines(BUILD_FILES):
                folder = posixpath.dirname(path)
                for text in re.findall(_PATH_LIKE, line.partition("#")[0].replace("file://", "")):
                    found[join(folder, text)].add(folder)
            return found

        return self.tree.once("climbers", find)

    def _outermost_users(self, folders: set[str], scope: str) -> list[str]:
        """Follows bases up to the overlays that nothing else includes, or that are targets."""
        queue, outermost = sorted(folders), []
        for folder in queue:
            users = {*self._climbers().get(folder, ()), *self._users_above(folder)} - {folder}
            queue += sorted(users.difference(queue))
            if is_under(folder, scope) and not any(is_under(each, scope) for each in users):
                outermost.append(folder)
        return [folder for folder in outermost if renderers.stands_alone(self.tree, folder)]


def _configures_tool(path: str) -> bool:
    return posixpath.basename(path) in BUILD_FILES or overrides.is_overrides_file(path)
