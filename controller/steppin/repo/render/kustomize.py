"""Kustomize: what a kustomization is made from, how it is built, and where it sets a field."""

import json
import posixpath
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from steppin.core.model import Json
from steppin.repo.errors import Place, RepoError
from steppin.repo.git.tree import Tree, is_manifest, is_under, join, with_ancestors
from steppin.repo.render.tool import (
    PIN_FIELDS,
    Patch,
    RenderOptions,
    Tool,
    last_word,
    lines_matching,
)
from steppin.repo.yaml.documents import (
    Document,
    KeyPath,
    dig,
    mapping,
    parse,
    sequence,
    spans,
    under_key,
)

if TYPE_CHECKING:
    from steppin.repo.render.workspace import Workspace

KUSTOMIZATIONS = ("kustomization.yaml", "kustomization.yml", "Kustomization")

_INCLUDES = ("resources", "bases", "components")
_PATCHES = ("patches", "patchesStrategicMerge", "patchesJson6902")
_PLUGINS = ("generators", "transformers", "validators")
_CHARTS = ("helmCharts", "helmChartInflationGenerator")
_FETCHING = r"(?i)https?://|helmchart"
_NO_PATHS = frozenset(
    {"apiVersion", "kind", "metadata", "namespace", "namePrefix", "nameSuffix", "images"}
    | {"labels", "commonLabels", "commonAnnotations", "replicas"}
)


class Kustomize(Tool):
    BUILD_FILES = KUSTOMIZATIONS
    ADVICE = "Make it build with `kustomize build`."
    OVERRIDES = (
        *("images", "replicas", "namespace", "namePrefix", "nameSuffix", "patches", "commonLabels"),
        *("commonAnnotations", "labelWithoutSelector", "labelIncludeTemplates", "version"),
        *("commonAnnotationsEnvsubst", "forceCommonLabels", "forceCommonAnnotations"),
    )

    NO_PATCH = (
        "no patch of this overlay can give the {kind} that pin, and no other Rollout too. "
        "Edit it by hand."
    )

    def render(self, workspace: "Workspace", options: RenderOptions, overrides: Json) -> str:
        from steppin.repo.render.kustomize_workspace import build

        tools = [each for each in options.closure if isinstance(each, Kustomize)]
        workspace.may_move = any(each._is_remote() for each in tools) or any(urls_in(overrides))
        return build(workspace, tools, overrides, _NO_PATHS)

    def _is_remote(self) -> bool:
        """Whether it names something elsewhere, or has a plugin whose settings may."""
        names = (each for key in _INCLUDES for each in _strings(list(under_key(self.data, key))))
        files = (text for key in _PLUGINS for text in _strings(list(under_key(self.data, key))))
        return (
            not all(self.tree.exists(join(self.folder, each)) for each in names)
            or any(any(under_key(self.data, key)) for key in _CHARTS)
            or any(re.search(_FETCHING, e + self.tree.skim(join(self.folder, e))) for e in files)
            or any(urls_in(self.data))
        )

    def addresses(self, overrides: Json) -> Iterator[str]:
        listed = [each for key in (*_INCLUDES, *_PLUGINS) for each in under_key(self.data, key)]
        plugins = set(_strings([each for key in _PLUGINS for each in under_key(self.data, key)]))
        for name in _strings([*listed, overrides.get("components")]):
            path = join(self.folder, name)
            is_inline = name in plugins and bool(re.search(r":\s|\{", name))
            # Kustomize tries such a name as a repository even if a folder has it.
            if not is_inline and re.search(r"(?i)[:@]|^github\.com", name):
                yield from [] if self.tree.is_file(path) and ":" not in name else [name]
            elif name in plugins:
                texts = (
                    [name] if is_inline else map(self.tree.skim, self.tree.files(path) or [path])
                )
                for span in (each for text in texts for each in spans(path, text)):
                    yield from urls_in(parse(span).data)
        yield from urls_in([self.data, overrides])

    def named_paths(self) -> list[str]:
        # A dozen fields hold paths, and generators write theirs as KEY=PATH.
        fields = {key: value for key, value in mapping(self.data).items() if key not in _NO_PATHS}
        names = [text.rpartition("=")[2] for text in _strings(fields) if _could_be_path(text)]
        return names + (["charts"] if "helmCharts" in fields else [])

    def reads(self, overrides: Json) -> list[str]:
        names = filter(_could_be_path, _strings(overrides.get("patches")))
        return [*super().reads(overrides), *(join(self.folder, each) for each in names)]

    def fetches(self) -> bool:
        if not mapping(self.data).keys() & {*_INCLUDES, *_PATCHES, "helmCharts", "kind"}:
            return True  # It cannot be read, so what it includes is not known.
        included = (str(name) for field in _INCLUDES for name in sequence(self.data, field))
        paths = (join(self.folder, name) for name in included if _could_be_path(name))
        return bool(dig(self.data, "helmCharts")) or not all(map(self.tree.exists, paths))

    def stands_alone(self) -> bool:
        return bool(dig(self.data, "kind") != "Component")

    def patch_files(self) -> list[str]:
        entries = (entry for field in _PATCHES for entry in sequence(self.data, field))
        names = (entry if isinstance(entry, str) else dig(entry, "path") for entry in entries)
        return [join(self.folder, n) for n in names if isinstance(n, str) and _could_be_path(n)]

    def origins(
        self, options: RenderOptions, data: Json, document: Document, field: KeyPath
    ) -> Iterator[Place]:
        files = list(filter(is_manifest, (e.build_file or e.folder for e in options.closure)))
        # An overlay may add a prefix or a suffix to the name.
        name = str(dig(data, "metadata", "name") or "")
        versions = [
            each
            for path in files
            for each in readable_in(self.tree, path)
            if dig(each.data, "kind") == data["kind"]
            if str(dig(each.data, "metadata", "name")) in name
        ]
        versions = [e for e in versions if dig(e.data, "metadata", "name") == name] or versions
        if field:
            setting = [each for each in versions if each.node(field)]
            value = str(dig(data, *field))
            yield from (e.place(field) for e in setting if str(dig(e.data, *field)) == value)
            if field[-1] in PIN_FIELDS:
                yield from lines_matching(self.tree, files, rf"(~1|/){last_word(field)}\b")
            yield from (each.place(field) for each in setting)
        yield from (each.place(field) for each in versions)

    def patches(
        self, kind: str, name: str, file: str | None, pin_place: Callable[[], Place]
    ) -> Iterator[Patch]:
        """The overlay's own patches. A base is left out, since other overlays share it."""
        kustomization = self.build_file or self.folder
        is_other = file and posixpath.basename(file) != posixpath.basename(kustomization)
        own = (p for p in self.references() if is_manifest(p) and is_under(p, self.folder))
        files = [file] if file and is_other else [kustomization, *self.patch_files()[::-1], *own]
        for path in dict.fromkeys(files):
            for document in documents_in(self.tree, path):
                targeted = any(
                    target.get("kind", kind) == kind
                    and str(target.get("name", "")).strip(".*") in name
                    for target in self._targets(path, document)
                )
                common = ("commonAnnotations",)
                at = common if mapping(document.data, *common) else ()
                yield Patch(path, document, targeted, at)

    def _targets(self, path: str, patch: Document) -> list[Json]:
        """The `target` of each entry that applies this patch."""
        words = patch.span.content.split()
        return [
            mapping(entry, "target")
            for field in ("patches", "patchesJson6902")
            for entry in sequence(self.data, field)
            if mapping(entry, "target")
            if join(self.folder, str(entry.get("path"))) == path
            or str(entry.get("patch")).split() == words
        ]


def generated_kustomization(tree: Tree, folder: str) -> dict[str, bytes]:
    """The file that Flux writes in a folder that has none: every manifest, at any depth."""
    if Kustomize(tree, folder).build_file:
        return {}
    files = tree.files(folder)
    nested = {posixpath.dirname(p) for p in files if posixpath.basename(p) in KUSTOMIZATIONS}
    paths = (
        min(with_ancestors([path]) & nested, key=len, default=path)
        for path in files
        if path.endswith((".yaml", ".yml", *KUSTOMIZATIONS))
    )
    resources = [posixpath.relpath(path, folder or ".") for path in dict.fromkeys(paths)]
    return {join(folder, KUSTOMIZATIONS[0]): json.dumps({"resources": resources}).encode()}


def documents_in(tree: Tree, path: str) -> Iterator[Document]:
    """Those of a file, and the patches written inline in a kustomization."""
    for span in spans(tree.show(path), tree.text(path)):
        document = parse(span)
        yield document
        if path.endswith(KUSTOMIZATIONS):
            yield from inline_patches(document)


def readable_in(tree: Tree, path: str) -> list[Document]:
    """`documents_in`, for a search in which a file that does not parse is passed over."""
    with suppress(RepoError):
        return tree.once((readable_in, path), lambda: list(documents_in(tree, path)))
    return []


def inline_patches(document: Document, at: KeyPath = ()) -> Iterator[Document]:
    for field in _PATCHES:
        for index in range(len(sequence(document.data, *at, field))):
            entry = (*at, field, index)
            if inner := document.within((*entry, "patch")) or document.within(entry):
                yield inner


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, list):
        for item in value:
            yield from _strings(item)
    elif isinstance(value, dict):
        yield from _strings([item for key, item in value.items() if key not in ("name", "target")])


def urls_in(data: object) -> Iterator[str]:
    """The URLs to download, in any field other than a literal or an annotation."""
    fields = {k: v for k, v in mapping(data).items() if k not in _NO_PATHS and k != "literals"}
    if isinstance(data, str) and (
        found := re.match(r"(?is)(?:[^=]*?=)??((https?|oci)://.*)", data)
    ):
        yield from [] if "\n" in data[: found.start(1)] else [found[1]]
    for each in data if isinstance(data, list) else fields.values():
        yield from urls_in(each)


def _could_be_path(text: str) -> bool:
    return 0 < len(text) < 250 and text.isprintable()
