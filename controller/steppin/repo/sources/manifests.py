"""Reads a source into Kubernetes objects, parsing only the documents that matter."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from steppin.core import keys
from steppin.core.model import Json, some_of
from steppin.core.pin.rolloutpin import KIND as ROLLOUT_PIN
from steppin.repo.errors import MissingObject, Place, RepoError
from steppin.repo.findings import Code, Finding
from steppin.repo.git.tree import Tree
from steppin.repo.parallel import side_by_side
from steppin.repo.sources.rendering import (
    CRD,
    OURS,
    WITH_A_BUILD,
    abridged,
    may_have_rollouts,
    renders,
    shows_a_rollout,
)
from steppin.repo.sources.source import Source
from steppin.repo.sources.variables import substitute, with_defaults
from steppin.repo.yaml.documents import (
    Document,
    KeyPath,
    Span,
    differing,
    dig,
    mapping,
    merged_maps,
    parse,
    sequence,
    spans,
)

ROLLOUT = "Rollout"
SYNC_WAVE = "argocd.argoproj.io/sync-wave"
SYNC_OPTIONS = "argocd.argoproj.io/sync-options"
WORKLOAD_KINDS = ("Deployment", "ReplicaSet", "PodTemplate")

_RELEVANT = re.compile(
    r"Rollout|steppin|argocd\.argoproj\.io/|helm\.sh/hook"
    r"|\bkind\W+(Service|DestinationRule|VirtualNode)\b"
)
_DEPLOYER = re.compile(r"(?m)^kind: (Application|HelmRelease|Kustomization)")
_ASKS_CLUSTER = re.compile(r"\.Capabilities\b(?![^}]*argoproj)|\blookup\b")
_Piece = tuple[str | None, Span]
"""A document that is not parsed yet, and its file unless a renderer made it."""


@dataclass(frozen=True, eq=False)
class Manifest:
    """One Kubernetes object of a source, and where it is written."""

    data: Json
    tree: Tree
    source: Source
    path: str | None
    """The file that it is written in. None if a renderer made it."""
    document: Document
    prefix: KeyPath
    """Where it is in the document, which may be a List."""

    @property
    def kind(self) -> str:
        return str(self.data.get("kind"))

    @property
    def name(self) -> str:
        return str(dig(self.data, "metadata", "name") or "")

    @property
    def namespace(self) -> str:
        deployer = self.source.deployer
        given = dig(self.data, "metadata", "namespace")
        return str(given or (deployer.namespace if deployer else ""))

    @property
    def annotations(self) -> dict[str, Any]:
        return mapping(self.data, "metadata", "annotations")

    @property
    def is_rollout(self) -> bool:
        """Whether it is Argo's Rollout. Other projects have a kind of this name too."""
        group = str(self.data.get("apiVersion") or "argoproj.io/")
        return self.kind == ROLLOUT and group.startswith("argoproj.io/")

    @property
    def has_pin(self) -> bool:
        return any(key in self.annotations for key in keys.PIN_ANNOTATIONS)

    @property
    def is_companion(self) -> bool:
        return self.kind == ROLLOUT_PIN

    @property
    def wave(self) -> int:
        text = str(self.annotations.get(SYNC_WAVE, self.annotations.get("helm.sh/hook-weight")))
        return int(text) if re.fullmatch(r"[-+]?[0-9]{1,9}", text) else 0

    @property
    def sync_options(self) -> list[str]:
        return self.listed(SYNC_OPTIONS)

    def listed(self, annotation: str) -> list[str]:
        items = str(self.annotations.get(annotation) or "").split(",")
        return [item.strip() for item in items if item.strip()]

    def place(self, *path: str | int) -> Place:
        """The line that a person would edit to change a field, even of a rendered object."""
        if self.path is not None:
            return self.document.place((*self.prefix, *path))
        tool, options = self.source.tool(self.tree), self.source.options(self.tree)
        return next(tool.origins(options, self.data, self.document, path), tool.place)


@dataclass
class Loaded:
    manifests: list[Manifest] = field(default_factory=list)
    errors: list[RepoError] = field(default_factory=list)
    notes: list[Finding] = field(default_factory=list)
    """What was not read, or not read for certain."""
    failures: list[tuple[Source, RepoError]] = field(default_factory=list)
    """Of renders with no sign of a Rollout, so that they need not block anything."""

    def complete(self) -> list[Manifest]:
        if self.errors:
            raise self.errors[0]
        return self.manifests

    def add(self, other: "Loaded") -> None:
        self.manifests += other.manifests
        self.errors += other.errors
        self.notes += other.notes
        self.failures += other.failures

    def findings(self) -> list[Finding]:
        passed_over = (
            Finding(
                Code.NOT_READ,
                each.place or Place("."),
                f"It shows no sign of a Rollout, and cannot be rendered: {each.message}",
            )
            for _, each in self.failures
        )
        return [*(Finding.of(each, Place(".")) for each in self.errors), *self.notes, *passed_over]


def load(tree: Tree, sources: Iterable[Source], *, all_loose: bool = False) -> Loaded:
    """Reads the objects that bear on a Rollout. With `all_loose`, any object of a loose file."""

    def one(source: Source) -> Loaded:
        all_of_it = all_loose and source.is_loose
        key = (Loaded, source, source.named, source.focus, source.label(tree), all_of_it)
        return tree.once(key, lambda: _load(tree, source, all_of_it))

    every = [each for source in sources for each in (source, *source.others)]
    side_by_side(one, [each for each in every if not each.is_plain], "Rendering")
    loaded = Loaded()
    for source in every:
        loaded.add(one(source))
    return loaded


def skim_objects(
    tree: Tree, source: Source, *, strict: bool = False, whole: bool = True
) -> list[Manifest]:
    """Every object. With `strict`, a failed render or a broken deployer is an error."""
    loaded, found = Loaded(), []
    pieces = _pieces(tree, replace(source, named=not source.is_plain), loaded, whole=whole)
    if strict and not source.is_plain:
        loaded.complete()
    for path, span in pieces:
        try:
            found += _parsed(tree, source, path, span)
        except RepoError:
            if strict and _DEPLOYER.search(span.content):
                raise
    return found


def _load(tree: Tree, source: Source, all_of_it: bool) -> Loaded:
    loaded = Loaded(notes=list(filter(None, [source.unread])))
    pieces = _pieces(tree, source, loaded)
    relevant = [
        (path, span)
        for path, span in pieces
        if all_of_it or (source.named and path) or _RELEVANT.search(span.content)
    ]
    found = _parse_all(tree, source, relevant)
    if any(each.is_rollout and _needs_neighbours(each) for each in found.manifests):
        found = _parse_all(tree, source, pieces)
    loaded.add(found)
    if not loaded.errors and not loaded.failures:
        loaded.notes += _doubts(tree, source, loaded.manifests)
    return loaded


def _doubts(tree: Tree, source: Source, manifests: list[Manifest]) -> Iterator[Finding]:
    rollouts, label = [each for each in manifests if each.is_rollout], source.label(tree)
    for gap in source.gaps if rollouts and source.deployer else ():
        assert source.deployer is not None
        yield Finding(Code.NOT_READ, source.deployer.place, f"{label} is rendered without {gap}.")
    if source.is_plain or not (source.named or may_have_rollouts(tree, source)):
        return
    view = source.view(tree)
    for path in () if rollouts else view.files(f"{source.path}/templates".lstrip("/")):
        text = view.skim(path)
        if (kind := re.search(OURS, text)) and _ASKS_CLUSTER.search(text, 0, kind.start()):
            message = f"{label} has no Rollout here, but its template asks the cluster whether to."
            yield Finding(Code.NOT_READ, view.place(path), message)
    for output in renders(tree, source)[1:]:
        build = output.startswith(WITH_A_BUILD) and source.settings["helm"]["unknownBuild"]
        again = _parse_all(tree, source, [(None, span) for span in spans(label, output)]).manifests
        twins = {(each.kind, each.name): each.data for each in reversed(again)}
        for one in (each for each in manifests if each.is_rollout or each.kind in WORKLOAD_KINDS):
            twin = twins.get((one.kind, one.name), one.data)
            changed = (path for path, _ in differing(one.data, twin))
            if paths := [path for path in changed if not build or path[0] == "spec"]:
                fields = some_of((".".join(map(str, path)) for path in paths), 5)
                message = f"{one.kind} {one.name} renders differently each time, in {fields}."
                if build:
                    message = (
                        f"{one.kind} {one.name} has the chart's version in {fields}, and Flux adds "
                        f"the {build} to that version. So the cluster's differs from Git's."
                    )
                if build != "generation" and any(e[:2] == ("spec", "template") for e in paths):
                    message += " Any commit can start a release."
                advice = "Keep the chart's version out of the pod template." if build else None
                yield Finding(Code.UNSTABLE_RENDER, one.place(*paths[0]), message, advice=advice)


def objects_in(document: Document, prefix: KeyPath = ()) -> Iterator[tuple[Json, KeyPath]]:
    data = dig(document.data, *prefix)
    if isinstance(data, list) and not prefix:
        for index in range(len(data)):
            yield from objects_in(document, (index,))
    elif str(dig(data, "kind")).endswith("List") and sequence(data, "items"):
        for index in range(len(data["items"])):
            yield from objects_in(document, (*prefix, "items", index))
    elif isinstance(dig(data, "kind"), str):
        yield data, prefix


def _needs_neighbours(rollout: Manifest) -> bool:
    """Whether objects that do not mention it may hold its template or be in a later wave."""
    return bool(dig(rollout.data, "spec", "workloadRef")) or rollout.wave < 0


def _pieces(tree: Tree, source: Source, loaded: Loaded, *, whole: bool = False) -> list[_Piece]:
    found: list[_Piece] = []
    try:
        if not source.is_plain and (source.named or may_have_rollouts(tree, source)):
            output = spans(f"{source.label(tree)} (rendered)", renders(tree, source, whole)[0])
            found += [(None, _substituted(source, span, loaded)) for span in output]
    except MissingObject:
        raise
    except RepoError as error:
        if source.named or shows_a_rollout(tree, source):
            loaded.errors.append(error)
        else:
            loaded.failures.append((source, error))
    view = source.view(tree) if source.files else tree
    for path in source.files:
        try:
            if view.is_file(path):
                found += [(path, span) for span in spans(view.show(path), view.text(path))]
        except MissingObject:
            raise
        except RepoError as error:
            if source.named or not _surely_other(view, path):
                loaded.errors.append(error)
    return found if whole or source.named else [(p, _abridged(s) if p else s) for p, s in found]


def _abridged(span: Span) -> Span:
    text = abridged(content := span.content)
    return span if text is content else Span(span.file, text, 0, len(text), span.line)


def _substituted(source: Source, span: Span, loaded: Loaded) -> Span:
    flux = mapping(source.settings, "flux") if "$" in span.content else {}
    if not flux or source.deployer is None:
        return span
    text, unknown = substitute(span.content, flux["variables"], complete=not flux["missing"])
    if unknown and re.search(OURS, text):
        where = f" They may be in {', '.join(flux['missing'])}." * bool(flux["missing"])
        names = ", ".join(sorted(unknown))
        message = f"{source.deployer.title} is rendered without the variables {names}.{where}"
        loaded.notes.append(Finding(Code.NOT_READ, source.deployer.place, message))
    return Span(span.file, text, 0, len(text), span.line)


def _surely_other(tree: Tree, path: str) -> bool:
    try:
        return not re.search(OURS, tree.skim(path)) and not (
            len(tree.read(path) or b"") > 2**20 and "apiVersion" in tree.skim(path)
        )
    except RepoError:
        return False


def _is_bystander(span: Span) -> bool:
    """Whether it is an object of another kind in a Rollout's file, with no say in its pin."""
    kind = re.search(r"(?m)^kind: *(\w+)\s*$", span.content)
    return bool(kind and kind[1] not in WORKLOAD_KINDS and re.search(OURS, span.text))


def _parsed(tree: Tree, source: Source, path: str | None, span: Span) -> list[Manifest]:
    if CRD.search(span.content):
        return []
    document = parse(span)
    objects = objects_in(document)
    if "commonMetadata" in source.entry:  # It is for each object itself, not for a pod template.
        common = {"metadata": mapping(source.settings, "commonMetadata")}
        objects = ((merged_maps(data, common), at) for data, at in objects)
    return [Manifest(data, tree, source, path, document, at) for data, at in objects]


def _parse_all(tree: Tree, source: Source, pieces: list[_Piece]) -> Loaded:
    """A document that does not parse is an error if it is ours, or if the user named its file."""
    loaded = Loaded()
    for path, span in pieces:
        is_ours = re.search(OURS, span.content)
        try:
            found = _parsed(tree, source, path, span)
            if any(each.is_rollout or each.is_companion for each in found):
                found[0].document.refuse_duplicates()
            if is_ours and "${" in span.content:
                found = [replace(each, data=with_defaults(each.data)) for each in found]
            loaded.manifests += found
        except RepoError as error:
            if is_ours or (source.named and path and not _is_bystander(span)):
                loaded.errors.append(error)
    return loaded


def location(manifest: Manifest) -> str:
    """A path with the words that say which environment it is in."""
    source = manifest.source
    words = (*source.values, source.deployer.name if source.deployer else "", source.cluster)
    return "/".join(filter(None, (manifest.path or source.path, *words)))
