"""Every source that a deployer of the repository names."""

import json
import posixpath
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial

from steppin.repo.config.settings import Config
from steppin.repo.deployers.application import read_application
from steppin.repo.deployers.applicationset import read_applicationset
from steppin.repo.deployers.context import Context, unread_entry
from steppin.repo.deployers.entries import sources_of
from steppin.repo.deployers.excerpts import Names, changed_names, excerpted
from steppin.repo.deployers.flux import read_flux
from steppin.repo.deployers.generators import MAX_APPLICATIONS
from steppin.repo.errors import MissingObject, RepoError
from steppin.repo.findings import Code, Finding
from steppin.repo.git.tree import Tree, with_ancestors
from steppin.repo.parallel import side_by_side
from steppin.repo.render.mounts import ELSEWHERE, is_mounted, revision_and_path
from steppin.repo.render.renderers import Renderer
from steppin.repo.sources.layout import Layout
from steppin.repo.sources.manifests import Manifest, skim_objects
from steppin.repo.sources.source import Deployer, Source

MAX_DEPTH = 10
MAX_SOURCES = 4 * MAX_APPLICATIONS

# Both git grep and Python read this.
_DEPLOYER = (
    r"""kind["']? *: *["']?(Application|ApplicationSet|HelmRelease)([^A-Za-z]|$)"""
    r"|kustomize\.toolkit\.fluxcd\.io/v"
    r"""|name["']?: *["']?argocd-apps"""
)
_GROUPS = {
    "Application": "argoproj.io/",
    "ApplicationSet": "argoproj.io/",
    "Kustomization": "kustomize.toolkit.fluxcd.io/",
    "HelmRelease": "helm.toolkit.fluxcd.io/",
}


@dataclass
class Catalog:
    tree: Tree
    sources: list[Source] = field(default_factory=list)
    problems: list[tuple[Finding, list[str]]] = field(default_factory=list)
    """Why some deployers may be missing, and the paths that each is about."""
    roots: list[Source] = field(default_factory=list)
    holders: set[str] = field(default_factory=set)
    """The files that may have a deployer, and the folders above them."""

    @cached_property
    def claimed(self) -> set[str]:
        """The files and folders that are deployed, here or at another revision."""
        return {path for each in self.sources for path in _parts(self.tree, each)}

    @cached_property
    def claimed_here(self) -> set[str]:
        present = (each for each in self.sources if not is_mounted(each.path))
        return {path for each in present for path in _parts(self.tree, each)}

    def users(self, paths: Iterable[str]) -> list[Source]:
        """Those that are made from one of the paths, or whose deployer is."""
        numbers = {n for path in with_ancestors(paths) for n in self._users.get(path, ())}
        return [self.sources[number] for number in sorted(numbers)]

    def counterparts(self, source: Source) -> list[Source]:
        """The sources of its deployer, even if that has moved to another file or been renamed."""
        deployer = source.deployer
        assert deployer is not None
        alike = self._by_whereabouts.get(deployer.whereabouts, [])
        exact = [each for each in alike if each.deployer == deployer]
        alike = alike or [
            each
            for each in self.sources
            if each.deployer and (each.path, each.values) == (source.path, source.values)
            if (each.deployer.cluster, each.deployer.namespace)
            == (deployer.cluster, deployer.namespace)
            if each.deployer.whereabouts
            not in catalog_of(deployer.tree, deployer.config)._by_whereabouts
        ]
        return exact or (alike if len({each.deployer for each in alike}) == 1 else [])

    @cached_property
    def _by_whereabouts(self) -> dict[object, list[Source]]:
        found: dict[object, list[Source]] = {}
        for each in self.sources:
            found.setdefault(each.deployer and each.deployer.whereabouts, []).append(each)
        return found

    @cached_property
    def _users(self) -> dict[str, list[int]]:
        found: dict[str, list[int]] = {}
        for number, source in enumerate(self.sources):
            for path in source.inputs(self.tree):
                found.setdefault(path, []).append(number)
        return found


def catalog_of(tree: Tree, config: Config) -> Catalog:
    # Each plan makes a copy of the config. It is kept too, so that no other gets these ids.
    same = (id(config.targets), id(config.clusters), config.exclude, config.repositories)
    key = (Catalog, config.path, config.committed, *same)
    return tree.once(key, lambda: (config, _Search(tree, config).catalog()))[1]


def _parts(tree: Tree, source: Source) -> list[str]:
    if source.unread and not source.files:
        return []
    rendered = [] if source.is_plain else [source.path]
    if rendered and not is_mounted(source.path):
        rendered = source.closure(tree)
    paths = [*rendered, *source.files, *source.values]
    return [(revision_and_path(path) or ("", path))[1] for path in paths]


class _Search:
    def __init__(self, tree: Tree, config: Config) -> None:
        self._tree, self._config = tree, config
        self._seeds = [path for path in tree.matching(_DEPLOYER) if not config.excludes(path)]
        self._holders = with_ancestors(self._seeds)
        self._first: Catalog | None = None
        self._was_asked = False

    def catalog(self) -> Catalog:
        """Finds every deployer. A Flux object that refers to another's takes a second pass."""
        self._first = self._pass()
        return self._pass() if self._was_asked else self._first

    def _rendered(self, context: Context, kind: str, name: str) -> Iterator[Manifest]:
        tree, self._was_asked = context.tree, True
        if self._first and kind.isalpha() and name:
            # A configMapGenerator has the kind too, but for its first letter.
            for source in self._first.users(self._tree.files_naming(kind[1:], [name], "")):
                if "flux" in source.settings and source.cluster == context.cluster:
                    if source.deployer and not is_unchanged(tree, source.deployer):
                        raise _SearchAgain
                    yield from skim_objects(tree, source)

    def _pass(self) -> Catalog:
        """Follows each root. A chart of Applications is a root only if nothing deploys it."""
        roots = self._roots()
        families = side_by_side(self._family, roots, "Reading deployers")
        homes = [_home(each) for each in roots]
        order = sorted(range(len(roots)), key=lambda n: -len(families[n].claimed & {*homes}))
        found, claimed = Catalog(self._tree, holders=self._holders), set[str]()
        for number in (each for each in order if homes[each] not in claimed):
            claimed |= families[number].claimed
            found.sources += families[number].sources
            found.problems += families[number].problems
            found.roots += [roots[number]] * bool(families[number].sources)
        elsewhere = [each for each in found.sources if each.path == ELSEWHERE]
        here = [each for each in found.sources if each.path != ELSEWHERE]
        found.sources = _titled(here) + _titled(elsewhere)
        return found

    def _roots(self) -> list[Source]:
        found = []
        if self._seeds:
            for source in Layout(self._tree, self._config).touched_by(self._seeds):
                files = [p for p in source.files if p in self._holders and source.is_plain]
                found += [replace(source, files=(path,)) for path in files] or [source]
        return [each for each in found if not self._config.excludes(_home(each))]

    def _family(self, root: Source) -> Catalog:
        home = _home(root)
        folder = re.search(r"(?:^|/)clusters/([^/]+)/", f"{root.path}/")
        cluster = root.cluster or (folder[1] if folder else "")
        # A target of steppin.yaml stands for a root that something outside Git deploys.
        name = root.target.name if root.target and not root.is_plain else home
        start = Context(self._tree, self._config, name, cluster, (), self._tree.place(home))
        family = self._descend(root, start)
        # A root that deploys itself does so with the values that count.
        again = next((each for each in family.sources if home in _parts(self._tree, each)), None)
        if again and not root.is_plain and again.path == root.path:
            return self._descend(again, start)
        return family

    def _descend(self, root: Source, start: Context) -> Catalog:
        family = Catalog(self._tree)
        seen: set[tuple[Deployer, str]] = set()
        queue: list[tuple[Source, tuple[Deployer, ...]]] = [(root, ())]
        for parent, above in queue:
            try:
                deployers = list(self._deployers_in(self._tree, parent, start))
            except RepoError as error:
                cause = unread_entry(error)["unread"]
                message = f"The deployers in {parent.label(self._tree)} are not read: {cause}"
                finding = Finding(Code.NOT_READ, error.place or start.place, message)
                family.problems.append((finding, parent.inputs(self._tree)))
                continue
            for deployer in deployers:
                if problem := _runaway(deployer, above, len(family.sources)):
                    family.problems.append((problem, list(deployer.origins)))
                    if len(family.sources) > MAX_SOURCES:
                        return family
                elif (key := (deployer, json.dumps(deployer.entries))) not in seen:
                    seen.add(key)
                    sources = sources_of(self._tree, deployer)
                    sources = [each for each in sources if not self._config.excludes(each.path)]
                    family.sources += sources
                    queue += [(s, (*above, deployer)) for s in sources if self._may_deploy(s)]
        return family

    def _may_deploy(self, source: Source) -> bool:
        if pinned := revision_and_path(source.path):
            return pinned[1] in self._holders
        if is_mounted(source.path):
            return source.path != ELSEWHERE and "argocd-apps" in source.path
        return not self._holders.isdisjoint(_parts(self._tree, source))

    def _deployers_in(
        self, tree: Tree, parent: Source, start: Context, only: Deployer | None = None
    ) -> Iterator[Deployer]:
        """Reads the deployers that a source has. With `only`, it skips what is for others."""
        above, narrow = parent.deployer, only.origins if only else self._holders
        own = parent
        if parent.is_plain and not is_mounted(parent.path):
            own = replace(parent, files=tuple(p for p in parent.files if p in narrow))
        view = excerpted(tree, only, to_edit=False) if parent.is_plain else tree
        objects = skim_objects(view, own, strict=True)
        context = replace(
            start,
            tree=tree,
            neighbours=objects,
            rendered=self._rendered,
            cluster=above.cluster if above else start.cluster,
            only=only.origins if only else None,
            suspended=parent.suspended,
        )
        for each in filter(_is_deployer, objects):
            if only and each.kind != "ApplicationSet" and each.name != only.name:
                continue
            paths = [each.path] if each.path else parent.own_inputs(tree)
            origins = (*(p for p in paths if not is_mounted(p)), *(above.origins if above else ()))
            place = each.place("metadata", "name")
            here = replace(context, origins=origins, place=place, namespace=each.namespace)
            names = {(each.kind, each.name), *(above.names if above else ())}
            for found in _read(each, here):
                yield replace(
                    found,
                    file=each.path,
                    names=found.names | names,
                    read_again=partial(self._read_again, parent, start),
                )

    def _read_again(
        self, parent: Source, start: Context, deployer: Deployer, tree: Tree
    ) -> Deployer | None:
        if parent.deployer and not is_unchanged(tree, parent.deployer):
            return None

        def read() -> list[Deployer]:
            return [e for e in self._deployers_in(tree, parent, start, deployer) if e == deployer]

        try:
            found = tree.once((self, parent, deployer, deployer.names, deployer.origins), read)
        except MissingObject:
            raise
        except (RepoError, _SearchAgain):
            return None
        return found[0] if len(found) == 1 and found[0].origins == deployer.origins else None


class _SearchAgain(Exception):
    """What one deployer refers to has changed too, so it cannot be read alone."""


def is_unchanged(tree: Tree, deployer: Deployer, since: Tree | None = None) -> bool:
    """Whether all that decides a deployer is the same as in its own tree, or as in `since`."""
    before = since or deployer.tree
    for path in deployer.origins:
        asked = before, path, path == deployer.file
        changed = tree.once((_changed, *asked), partial(_changed, tree, *asked))
        if any(map(deployer.names.issuperset, changed)):
            return False
    return True


def _changed(tree: Tree, before: Tree, path: str, has_parts: bool) -> list[Names]:
    """The names of the parts that differ in a file or folder. One with no names is everyone's."""

    def contents(of: Tree) -> dict[str, bytes | None]:
        return {file: of.read(file) for file in of.files(path) or [path]}

    old, new = (of.once(("contents", path), partial(contents, of)) for of in (before, tree))
    if old == new:
        return []
    return changed_names(old.get(path) or b"", new.get(path) or b"") if has_parts else [Names()]


def _read(manifest: Manifest, context: Context) -> list[Deployer]:
    if manifest.kind == "Application":
        return [read_application(manifest.data, context)]
    if manifest.kind == "ApplicationSet":
        return read_applicationset(manifest.data, context)
    return [read_flux(manifest.data, context)]


def _is_deployer(manifest: Manifest) -> bool:
    group = _GROUPS.get(manifest.kind)
    return bool(group and str(manifest.data.get("apiVersion")).startswith(group) and manifest.name)


def _home(root: Source) -> str:
    return root.files[0] if root.renderer is Renderer.PLAIN else root.path


def _runaway(deployer: Deployer, above: Sequence[Deployer], count: int) -> Finding | None:
    """Reports a cycle or a limit. One that deploys itself directly is only a bootstrap."""
    title = f"{deployer.kind} {deployer.name}"
    if deployer in above[:-1]:
        names = " → ".join(each.name for each in (*above[above.index(deployer) :], deployer))
        return Finding(Code.DEPLOYER_CYCLE, deployer.place, f"{title} is in a cycle: {names}.")
    if len(above) >= MAX_DEPTH or count > MAX_SOURCES:
        limit = (
            f"{MAX_SOURCES} sources" if count > MAX_SOURCES else f"{MAX_DEPTH} levels of deployers"
        )
        return Finding(
            Code.INVALID_DEPLOYER, deployer.place, f"{title} is past the limit of {limit}."
        )
    return None


def _titled(sources: list[Source]) -> list[Source]:
    """Each once, and with a title that no other deployer has."""
    titles = {each.deployer: each.deployer.name for each in sources if each.deployer}
    longer: tuple[Callable[[Deployer], str], ...] = (
        lambda d: f"{d.name}@{d.cluster}" if d.cluster else d.name,
        lambda d: f"{d.name}@{posixpath.splitext(d.home)[0]}",
        lambda d: f"{d.kind.lower()}/{d.namespace}/{d.name}@{d.cluster}/{d.home}",
    )
    for qualify in longer:
        counts = Counter(titles.values())
        titles = {d: title if counts[title] == 1 else qualify(d) for d, title in titles.items()}
    return [
        replace(each, deployer=replace(each.deployer, title=titles[each.deployer]))
        for each in dict.fromkeys(sources)
        if each.deployer
    ]
