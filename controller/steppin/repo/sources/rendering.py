"""Renders a source, once for each content."""

import hashlib
import json
import re

from steppin.core.model import Json
from steppin.repo.errors import RenderError
from steppin.repo.git.tree import Tree
from steppin.repo.render.mounts import is_mounted, revision_and_path
from steppin.repo.render.renderers import tool_in
from steppin.repo.sources.overrides import settings_of
from steppin.repo.sources.source import Source, outermost
from steppin.repo.yaml.documents import dig, sequence

_CHANCE = re.compile(
    rb"\{\{[^}]*\b(rand[A-Z]\w*|uuidv4|now|gen[A-Z]\w+|shuffle|htpasswd|bcrypt|encryptAES)\b"
)

OURS = r"""\bkind["']?\s*:\s*["']?Rollout"""
CRD = re.compile(r"(?m)^kind: CustomResourceDefinition\s*$")
_EVIDENCE = re.compile(rf"{OURS}|steppin\.dev|pauseAt|setWeight|blueGreen")


def render(tree: Tree, source: Source) -> str:
    return renders(tree, source)[0]


def renders(tree: Tree, source: Source) -> list[str]:
    """Two, where a chart may give something else each time."""
    from steppin.repo.render.workspace import ProgramFailed

    tool = source.renderer.tool
    try:
        return _renders(tree, source)
    except RenderError as error:
        deployer, place = source.deployer, error.place
        if place is None or is_mounted(source.path):
            place = deployer.place if deployer else source.tool(tree).place
        whose = f"{deployer.kind} {deployer.title}: " if deployer else ""
        failure = RenderError(whose + error.message, place)
        failure.advice = tool.ADVICE if isinstance(error, ProgramFailed) else None
        raise failure from None


def _renders(tree: Tree, source: Source) -> list[str]:
    # Plain files are checked without loading what runs a program.
    from steppin.repo.render.workspace import contents, new_workspace

    view, tool, options = source.view(tree), source.tool(tree), source.options(tree)
    place = source.deployer.place if source.deployer else tool.place
    paths = outermost([*source.closure(tree), *source.values, *source.watches])
    files, settings = contents(view, paths, place), _settings(view, source)
    digest = hashlib.sha256(
        json.dumps([source.renderer, source.path, options[1:5], settings]).encode()
    )
    for path, content in files.items():
        digest.update(b"%a %d " % (path, len(content)) + content)
    key = ("render", digest.digest())

    def run() -> str:
        with new_workspace(view, (), tool.place if tool.build_file else place) as workspace:
            (workspace.root / source.path).mkdir(parents=True)
            for path, content in files.items():
                workspace.write(path, content)
            return tool.render(workspace, options, settings)

    if key not in tree.shared:
        output = run()
        has_charts = any(
            dig(each.data, "dependencies") or dig(each.data, "helmCharts")
            for each in options.closure
        )
        by_chance = has_charts or any(_CHANCE.search(each) for each in files.values())
        tree.shared[key] = [output, *([run()] if by_chance and "Rollout" in output else [])]
    found: list[str] = tree.shared[key]
    return found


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
    """A chart or overlay that only shares a folder with Rollouts need not render."""
    if is_mounted(source.path) or "Rollout" in source.entry:
        return True
    view, paths = source.view(tree), source.own_inputs(tree)
    files = (file for path in paths for file in view.files(path) or [path])
    if any(path.endswith(".tgz") or "Rollout" in view.skim(path) for path in files):
        return True
    folders = filter(view.is_folder, source.closure(tree))
    hidden = (link for path in paths for link in tree.links(path) if tree.real(link) is None)
    return any(tool_in(view, each).fetches() or not view.files(each) for each in folders) or any(
        hidden
    )


def shows_a_rollout(tree: Tree, source: Source) -> bool:
    pinned = revision_and_path(source.path)
    paths = [*source.own_inputs(tree), *([pinned[1]] if pinned else [])]
    files = (file for path in paths for file in tree.files(path) or [path])
    texts = (tree.skim(file) for file in files if not file.endswith(".md"))
    return any(_EVIDENCE.search(text) and not CRD.search(text) for text in (source.entry, *texts))
