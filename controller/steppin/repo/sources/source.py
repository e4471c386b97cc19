"""What one Application syncs, and how it is rendered."""

import json
import posixpath
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from steppin.core.model import Json
from steppin.repo.config.settings import Config
from steppin.repo.errors import Place
from steppin.repo.findings import Finding
from steppin.repo.git.tree import Edited, Tree, is_under, with_ancestors
from steppin.repo.render.kustomize import generated_kustomization
from steppin.repo.render.mounts import is_mounted, revision_and_path, with_mounts
from steppin.repo.render.renderers import Renderer, closure, tool_in
from steppin.repo.render.tool import RenderOptions, Tool
from steppin.repo.sources.sourceignore import Artifact
from steppin.repo.yaml.documents import dig

if TYPE_CHECKING:
    from steppin.repo.config.schema import Target


@dataclass(frozen=True, slots=True)
class Deployer:
    """An Application, a Flux Kustomization or a HelmRelease. Equal to itself at another commit."""

    kind: str
    name: str
    cluster: str
    namespace: str
    """Of the objects that it deploys, unless they have their own."""
    home: str
    """The outermost file or folder that leads to it. It tells apart those that look alike."""
    title: str = field(compare=False)
    labels: dict[str, str] = field(compare=False)
    entries: tuple[Json, ...] = field(compare=False)
    """One for each source, as `deployers.entries` describes."""
    origins: tuple[str, ...] = field(compare=False)
    """The files and folders that decide it, nearest first."""
    place: Place = field(compare=False)
    tree: Tree = field(compare=False, repr=False)
    config: Config = field(compare=False, repr=False)
    """What it was read from."""
    spec: Json = field(compare=False, repr=False)
    own_namespace: str = field(default="", compare=False)
    file: str | None = field(default=None, compare=False)
    """Where it is written, unless a renderer made it."""
    names: frozenset[tuple[str, str]] = field(default=frozenset(), compare=False)
    """What picks out its part of that file: see `deployers.excerpts`."""
    read_again: Callable[["Deployer", Tree], "Deployer | None"] = field(
        default=lambda *_: None, compare=False, repr=False
    )
    """Reads it alone in another tree. Returns None where that takes a search of the whole tree."""

    @property
    def whereabouts(self) -> tuple[str, ...]:
        """What identifies it, even after its file has moved."""
        return self.kind, self.name, self.cluster, self.namespace


@dataclass(frozen=True, slots=True)
class Source:
    """What one Application syncs."""

    renderer: Renderer
    path: str
    files: tuple[str, ...] = ()
    """Plain manifests. For a chart or an overlay, a companion kept beside it."""
    values: tuple[str, ...] = ()
    application: str | None = None
    target: "Target | None" = None
    named: bool = field(default=False, compare=False)
    """The user asked for this very file or folder, so nothing in it is passed over."""
    deployer: Deployer | None = None
    entry: str = "{}"
    """What the deployer lays over the files, as JSON."""
    position: int = 0
    """Among the deployer's sources."""
    watches: tuple[str, ...] = ()
    """Further files and folders that decide it."""
    unread: Finding | None = field(default=None, compare=False)
    """Why some or all of it is not read."""
    gaps: tuple[str, ...] = field(default=(), compare=False)
    """What it is rendered without. That matters only if it has a Rollout."""
    others: tuple["Source", ...] = ()
    """Those that have the other parts of its Rollout."""
    focus: str | None = field(default=None, compare=False)
    """The file that the user asked for, where a deployer has many."""
    asked: frozenset[str] = field(default=frozenset(), compare=False)
    """The titles of the Rollouts that the user asked for by name. If none, all are meant."""

    def __hash__(self) -> int:
        """Of its strings alone, which remember theirs. Most of what is kept is kept by source."""
        whose = self.deployer and (self.deployer.name, self.deployer.cluster)
        return hash((self.path, self.files, self.values, self.application, self.entry, whose))

    @property
    def is_plain(self) -> bool:
        """Whether its `files` are all of it, so that there is nothing to render."""
        return self.renderer is Renderer.PLAIN

    @property
    def is_loose(self) -> bool:
        """Plain files that nothing lists, which are taken to sync with the rest of their folder."""
        return self.is_plain and not (self.target or self.deployer)

    @property
    def is_unlisted_chart(self) -> bool:
        """Whether it is a chart that no deployer or target says the values of."""
        return self.renderer.tool.TAKES_VALUES and not (self.deployer or self.target)

    @property
    def suspended(self) -> str | None:
        """The kind and name of the object of Flux's whose `suspend` keeps commits from it."""
        return self.settings.get("suspended") if '"suspended"' in self.entry else None

    @property
    def revision(self) -> str | None:
        """The other branch, tag or commit that it takes its files or its values from."""
        mounted = filter(None, map(revision_and_path, (self.path, *self.values)))
        return next((name for name, _ in mounted), None)

    @property
    def settings(self) -> Json:
        found: Json = json.loads(self.entry)
        return found

    @property
    def only(self) -> str | None:
        """The Rollout that its target is about, where it renders several."""
        return self.target.rollout if self.target else None

    @property
    def key(self) -> tuple[object, ...]:
        """What identifies it, at any commit."""
        if self.deployer:
            return self.deployer, self.position, self.only
        return (self.target.name,) if self.target else (self.path, self.values, self.application)

    @property
    def cluster(self) -> str:
        listed = self.target and (self.target.cluster or dict(self.target.labels).get("cluster"))
        return listed or (self.deployer.cluster if self.deployer else "")

    def view(self, tree: Tree) -> Tree:
        """The tree as its tool sees it."""
        if not self.deployer:
            return tree
        view = self.fetched(tree)
        if self.renderer is not Renderer.KUSTOMIZE or "flux" not in self.settings:
            return view
        return view.once(("flux", self.path), lambda: _with_kustomization(view, self.path))

    def fetched(self, tree: Tree) -> Tree:
        """The files that its deployer has to work with."""
        if '"artifact"' not in self.entry or not (artifact := self.settings.get("artifact")):
            return with_mounts(tree)
        return tree.once((Artifact, *artifact), lambda: Artifact(tree, *artifact))

    def packaged_as(self, tree: Tree) -> str | None:
        """The version of its chart, if Flux takes the chart's files only with a new one."""
        packaged = '"packaged"' in self.entry and self.settings.get("packaged")
        return str(dig(self.tool(tree).data, "version")) if packaged else None

    def waits_for_a_version(self, tree: Tree, path: str) -> bool:
        """Whether Flux takes an edit of this file only with a new version of the chart."""
        if not (self.deployer and self.packaged_as(tree)) or path in self.deployer.origins:
            return False
        return any(is_under(path, each) for each in (*self.closure(tree), *self.values))

    def tool(self, tree: Tree) -> Tool:
        view, tool = self.view(tree), self.renderer.tool
        return view.once((tool, self.path), lambda: tool(view, self.path))

    def options(self, tree: Tree) -> RenderOptions:
        target, view = self.target, self.view(tree)
        namespace = self.deployer.namespace if self.deployer else ""
        return RenderOptions(
            closure=[self.tool(tree), *(tool_in(view, path) for path in self.closure(tree)[1:])],
            values=self.values,
            application=self.application,
            release=target.release if target else None,
            namespace=namespace or (target.namespace if target else None),
            pin_key=target.pin.key if target else None,
        )

    def label(self, tree: Tree) -> str:
        if self.deployer:
            return self.deployer.title
        if self.target:
            return self.target.name
        extras = [*map(tree.show, self.values), *filter(None, [self.application])]
        return tree.show(self.path) + (f" ({', '.join(extras)})" if extras else "")

    def closure(self, tree: Tree) -> list[str]:
        """Its folder and all that it refers to at any remove, outermost first."""
        view = self.view(tree)

        def follow() -> list[str]:
            components = self.settings.get("components", ())
            starts = (self.path, *self.tool(tree).references(), *filter(view.exists, components))
            rest = (path for each in starts[1:] for path in closure(view, each))
            return list(dict.fromkeys((*starts, *rest)))

        return view.once(("closure", self.renderer, self.path, self.entry), follow)

    def inputs(self, tree: Tree) -> list[str]:
        """The files and folders that decide what it renders."""
        own = [*self.own_inputs(tree), *(self.deployer.origins if self.deployer else ())]
        return outermost([*own, *(path for each in self.others for path in each.inputs(tree))])

    def own_inputs(self, tree: Tree) -> list[str]:
        """Those that are its own, and not its deployer's."""

        def find() -> list[str]:
            rendered = [] if self.is_plain or is_mounted(self.path) else self.closure(tree)
            paths = (*rendered, *self.values, *self.files, *self.watches)
            found = outermost([path for path in paths if not is_mounted(path)])
            linked = (link for path in found for link in (path, *tree.links(path)))
            return outermost([*found, *(p for p in map(tree.real, linked) if p is not None)])

        return tree.once(("inputs", self), find)


def _with_kustomization(tree: Tree, folder: str) -> Tree:
    made = generated_kustomization(tree, folder)
    return Edited(tree, made) if made else tree


def loose(files: Iterable[str]) -> list[Source]:
    """The sources of plain files that nothing lists: one for each folder."""
    folders = defaultdict(list)
    for path in sorted(set(files)):
        folders[posixpath.dirname(path)].append(path)
    return [Source(Renderer.PLAIN, folder, tuple(paths)) for folder, paths in folders.items()]


def outermost(paths: list[str]) -> list[str]:
    unique = dict.fromkeys(paths)
    return [p for p in unique if not any(up in unique for up in with_ancestors([p]) - {p})]
