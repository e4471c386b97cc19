"""Renders a source, once for each content."""

import hashlib
import json
import re

from steppin.core.model import Json
from steppin.repo.errors import RenderError
from steppin.repo.git.tree import Tree
from steppin.repo.sources.argocd import settings_of
from steppin.repo.sources.mounts import is_mounted
from steppin.repo.sources.source import Source, outermost
from steppin.repo.yaml.documents import dig, sequence

_CHANCE = re.compile(
    rb"\{\{[^}]*\b(rand[A-Z]\w*|uuidv4|now|gen[A-Z]\w+|shuffle|htpasswd|bcrypt|encryptAES)\b"
)


def render(tree: Tree, source: Source) -> str:
    return renders(tree, source)[0]


def renders(tree: Tree, source: Source) -> list[str]:
    """Two, where a chart may give something else each time."""
    from steppin.repo.sources.private_copy import ProgramFailed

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
    from steppin.repo.sources.private_copy import contents, private_copy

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
        with private_copy(view, (), tool.place if tool.build_file else place) as copy:
            (copy.root / source.path).mkdir(parents=True)
            for path, content in files.items():
                copy.write(path, content)
            return tool.render(copy, options, settings)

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
