"""Argo CD's .argocd-source*.yaml files, where an image updater writes the image."""

import posixpath
import re
from functools import partial
from typing import Any

from steppin.repo.errors import RenderError
from steppin.repo.git.tree import Tree, join
from steppin.repo.sources.source import Source
from steppin.repo.sources.variables import in_build_environment
from steppin.repo.yaml.documents import map_strings, mapping, merged_maps, parse_first

_PREFIX = ".argocd-source"


def overrides_file(application: str | None) -> str:
    """With no Application, the file for all of them."""
    return f"{_PREFIX}-{application}.yaml" if application else f"{_PREFIX}.yaml"


def is_overrides_file(path: str) -> bool:
    return posixpath.basename(path).startswith(_PREFIX)


def is_for_another(path: str, source: Source) -> bool:
    """Whether a file has the overrides of an Application other than this source's."""
    own = map(overrides_file, (None, source.application))
    return is_overrides_file(path) and posixpath.basename(path) not in own


def applications_in(tree: Tree, folder: str) -> list[str]:
    """Those that have a file of their own."""
    names = (posixpath.basename(path) for path in tree.files_in(folder))
    pattern = rf"{re.escape(_PREFIX)}-(.+)\.yaml"
    return [match[1] for name in names if (match := re.fullmatch(pattern, name))]


def _read_overrides(tree: Tree, source: Source) -> dict[str, Any]:
    """The Application's own file is laid over the general one, field by field."""
    overrides: dict[str, Any] = {}
    applied = source.renderer.tool.OVERRIDES
    for name in dict.fromkeys(map(overrides_file, (None, source.application))):
        path = join(source.path, name)
        if not tree.is_file(path):
            continue
        document = parse_first(tree.show(path), tree.text(path))
        section = mapping(document.data, source.renderer.value)
        for key, value in section.items():
            if value and key not in applied:
                raise RenderError(
                    f"steppin cannot apply {source.renderer}.{key}, so it would not see what Argo "
                    f"CD does. It applies {', '.join(applied)}.",
                    document.place((source.renderer.value, key)),
                )
        overrides = merged_maps(overrides, section)
    return overrides


def settings_of(tree: Tree, source: Source) -> dict[str, Any]:
    """The section of its tool: the deployer's, with those files laid over it."""
    entry = source.settings
    by_flux = source.deployer and source.application is None
    overrides = {} if by_flux else _read_overrides(tree, source)
    settings = merged_maps(mapping(entry, source.renderer.value), overrides)
    if not (environment := mapping(entry, "environment")):
        return settings
    fill = partial(in_build_environment, environment=environment)
    fields = ["parameters", "images", "commonLabels"]
    fields += ["commonAnnotations"] if settings.get("commonAnnotationsEnvsubst") else []
    return settings | {key: map_strings(settings[key], fill) for key in fields if key in settings}
