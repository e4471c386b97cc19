"""Renders a source once for each content, and keeps only the objects that steppin reads."""

import io
import json
import re
import threading
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from steppin.core.model import Json
from steppin.repo.errors import ProgramFailed, RenderError
from steppin.repo.git.tree import Tree, join
from steppin.repo.render.helm import INLINE_VALUES
from steppin.repo.render.mounts import is_mounted, is_remote_chart, revision_and_path
from steppin.repo.render.renderers import tool_in
from steppin.repo.sources.overrides import is_overrides_file, settings_of
from steppin.repo.sources.source import Source, outermost
from steppin.repo.yaml.documents import dig, sequence, spans

if TYPE_CHECKING:
    from steppin.repo.render.workspace import Workspace


# Go lists a map's keys in a new order each time.
_CHANCE = re.compile(
    rb"\{\{[^}]*\b(?:(?:rand[A-Z]\w*|uuidv4|now|ago|gen[A-Z]\w+|shuffle|htpasswd|bcrypt|encryptAES)\b"
    rb"|(?<![.$\"])(?:keys|values)(?= +[.$(]| *[|)])(?![^}]*sortAlpha))"
)
_KIND = re.compile(r"""\nkind: *["']?(\w+)["']? *(?:#.*)?\r?(?:\n|\Z)""")
RUNS_PODS = "Deployment|ReplicaSet|StatefulSet|DaemonSet|CronJob"
_READ_WHOLE = re.compile(
    rf"Rollout\w*|{RUNS_PODS}|PodTemplate|Service|DestinationRule|VirtualNode|\w*List"
)
_SCHEMA_REFERENCE = re.compile(r'(?i)"\$?(\w*ref|schema|id)": *"((?:https?:|//)[^"#]*)')
_SECTION = re.compile(r"\n(?=[^\s#-])")
WITH_A_BUILD = "# With a build in the version of the chart\n"
OURS = r"""\bkind["']?\s*:\s*["']?Rollout"""
CRD = re.compile(r"(?m)kind: (?<=^kind: )CustomResourceDefinition\s*$")
_EVIDENCE = re.compile(rf"{OURS}|steppin\.dev|pauseAt|setWeight|blueGreen")


def renders(tree: Tree, source: Source, whole: bool = False) -> list[str]:
    """The YAML of one render, or of more where chance or the chart's build may change it.

    Unless the objects are asked for `whole`, each is `abridged`.
    """
    try:
        return tree.once((renders, source, whole), lambda: _renders(tree, source, whole))
    except RenderError as error:
        deployer, place = source.deployer, error.place
        if place is None or is_mounted(source.path) or INLINE_VALUES in error.message:
            place = deployer.place if deployer else source.tool(tree).place
        whose = f"{deployer.kind} {deployer.title}: " if deployer else ""
        failure = RenderError(whose + error.message, place)
        failure.advice = source.renderer.tool.ADVICE if isinstance(error, ProgramFailed) else None
        raise failure from None


def _renders(tree: Tree, source: Source, whole: bool) -> list[str]:
    # Plain files are checked without loading what runs a program.
    from steppin.repo.render.cache import Rendered, cached, key_of
    from steppin.repo.render.workspace import contents, new_workspace

    view, tool, options = source.view(tree), source.tool(tree), source.options(tree)
    place = source.deployer.place if source.deployer else tool.place
    settings = _settings(view, source)
    values = (join(source.path, str(each)) for each in sequence(settings, "valueFiles"))
    paths = outermost([*source.closure(tree), *source.values, *values, *source.watches])
    # Its own overrides are in the settings, and another Application's must not cost it a render.
    files = {p: e for p, e in contents(view, paths, place).items() if not is_overrides_file(p)}
    # A chart at the top names its release after the repository's folder.
    given = [source.renderer, source.path or tree.root.name, options[1:5], settings]
    read = (path for each in options.closure for path in each.reads(settings) if path not in files)
    key = key_of(given, files | {f"+{e}": view.read(e) or b"" for e in read if view.is_file(e)})

    def once(settings: Json = settings) -> tuple[str, "Workspace", bool]:
        with new_workspace(view, files, tool.place if tool.build_file else place) as workspace:
            (workspace.root / source.path).mkdir(parents=True, exist_ok=True)
            output = tool.render(workspace, options, settings)
            by_chance = "helm" in workspace.programs and has_chance(workspace, settings)
        return output if whole else _all_abridged(output), workspace, by_chance

    def run() -> Rendered:
        tree.about_to_fetch(_addresses(tree, source, settings, files))
        output, workspace, by_chance = once()
        outputs = [output, *([once()[0]] if by_chance and "Rollout" in output else [])]
        if settings.get("unknownBuild") and "Rollout" in output and not by_chance:
            outputs.append(WITH_A_BUILD + once(settings | {"build": "0"})[0])
        may_be_kept = not (by_chance or workspace.may_move or _has_a_secret(output))
        return Rendered(list(dict.fromkeys(outputs)), workspace.programs, may_be_kept)

    known = tree.shared
    with known.setdefault(key, threading.Lock()):  # Another thread may be at this very render.
        if (key, whole) not in known:
            known[key, whole] = cached(tree, key + "-whole" * whole, run)
        if (key, False) not in known:
            known[key, False] = list(map(_all_abridged, known[key, whole]))
    found: list[str] = known[key, whole]
    return found


def abridged(document: str) -> str:
    """Cuts an object down to its kind and metadata, unless it is of a kind that steppin reads.

    Every line keeps its number.
    """
    kind = _KIND.search(text := f"\n{document}")
    if kind is None or _READ_WHOLE.fullmatch(kind[1]):
        return document
    comments, *sections = _SECTION.split(text)
    header = ("apiVersion:", "kind:", "metadata:")
    kept = (each if each.startswith(header) else "\n" * each.count("\n") for each in sections)
    cut = "\n".join((comments, *kept))[1:]
    anchors = (f"&{name}" for name in re.findall(r"\*([\w-]+)", cut))
    # The metadata may have an alias of what was cut.
    return document if any(each in document and each not in cut for each in anchors) else cut


def _all_abridged(output: str) -> str:
    return "".join(abridged(span.content) for span in spans("", output))


def _has_a_secret(output: str) -> bool:
    """Whether a Secret's content may be in it, as where one is in a List or written as JSON."""
    for text in (span.content for span in spans("", output) if "Secret" in span.content):
        kind = _KIND.search(f"\n{text}")
        may_be_one = kind is None or kind[1].endswith(("Secret", "List"))
        if may_be_one and re.search(r"""(?i)(?<![\w.])(string)?data\\?["']? *:""", text):
            return True
    return False


def has_chance(workspace: "Workspace", settings: Json) -> bool:
    """Whether a template, even in a chart that was fetched, may call for the time or for chance."""
    return any(
        content is None or _CHANCE.search(content)
        for _, content in _unpacked([("", str(settings).encode()), *workspace.files()])
    )


def _unpacked(files: Iterable[tuple[str, bytes]]) -> Iterator[tuple[str, bytes | None]]:
    """These files, with those of each chart's archive in its place. None is a damaged archive."""
    import tarfile

    for name, content in files:
        if not name.endswith(".tgz"):
            yield name, content
            continue
        try:
            with tarfile.open(fileobj=io.BytesIO(content)) as archive:
                inner = ((e.name, archive.extractfile(e)) for e in archive if e.isfile())
                yield from _unpacked((path, file.read()) for path, file in inner if file)
        except (tarfile.TarError, EOFError, OSError):
            yield name, None


def _addresses(
    tree: Tree, source: Source, settings: Json, files: dict[str, bytes]
) -> Iterator[str]:
    """All that a render may fetch. A remote chart answers for its own."""
    for each in source.options(tree).closure:
        yield from () if is_remote_chart(each.folder) else each.addresses(settings)
    # Helm follows the references of a chart's schema.
    for name, content in _unpacked(e for e in files.items() if not is_remote_chart(e[0])):
        if content and name.endswith("values.schema.json"):
            for key, text in _SCHEMA_REFERENCE.findall(_unescaped(content)):
                is_built_in = key == "schema" and re.match(r"https?://json-schema\.org/", text)
                yield from () if is_built_in else [text]


def _unescaped(schema: bytes) -> str:
    try:
        return json.dumps(json.loads(schema))
    except (ValueError, RecursionError):
        return schema.decode(errors="replace")


def _settings(view: Tree, source: Source) -> Json:
    settings = settings_of(view, source)
    if not source.deployer:
        return settings
    # The source has these already, from the root of the tree.
    names = (dig(each, "name") for each in sequence(settings, "fileParameters"))
    components = source.settings.get("components", ())
    lenient = settings.get("ignoreMissingComponents")
    return settings | {
        "valueFiles": [],
        "files": list(zip(names, source.watches, strict=False)),
        "components": [each for each in components if not lenient or view.exists(each)],
    }


def may_have_rollouts(tree: Tree, source: Source) -> bool:
    """Whether a source is worth a render, by a search of its files."""
    if is_mounted(source.path) or "Rollout" in source.entry:
        return True
    view, paths = source.view(tree), source.own_inputs(tree)
    if any(path.endswith(".tgz") or "Rollout" in view.skim(path) for path in _files(view, paths)):
        return True
    folders = filter(view.is_folder, source.closure(tree))
    if any(tool_in(view, each).fetches() or not view.files(each) for each in folders):
        return True
    return any(tree.real(link) is None for path in paths for link in tree.links(path))


def shows_a_rollout(tree: Tree, source: Source) -> bool:
    """Whether its files have a sure sign of one, so that a failed render is an error."""
    pinned = revision_and_path(source.path)
    files = _files(tree, [*source.own_inputs(tree), *([pinned[1]] if pinned else [])])
    texts = (tree.skim(file) for file in files if not file.endswith(".md"))
    return any(_EVIDENCE.search(text) and not CRD.search(text) for text in (source.entry, *texts))


def _files(tree: Tree, paths: list[str]) -> Iterator[str]:
    return (file for path in paths for file in tree.files(path) or [path])
