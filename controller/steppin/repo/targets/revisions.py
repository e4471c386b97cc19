"""Deployers that follow another branch or a tag, and the files here that they will get one day."""

import posixpath
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace

from steppin.repo.deployers.entries import sources_of
from steppin.repo.findings import Code, Finding
from steppin.repo.git.tree import Tree, is_under
from steppin.repo.render.mounts import is_mounted, revision_and_path
from steppin.repo.render.renderers import tool_in
from steppin.repo.sources.source import Source
from steppin.repo.yaml.documents import map_strings

_ADVICE = "To plan or edit what it deploys, check out that revision."


def twins_of(tree: Tree, sources: Iterable[Source]) -> dict[Source, Source]:
    """Each source of another revision, and what it would be if it followed this commit."""
    found = {}
    for source in sources:
        if source.deployer and source.revision:
            entries = tuple(map_strings(each, _here) for each in source.deployer.entries)
            twin = sources_of(tree, replace(source.deployer, entries=entries))[source.position]
            if not twin.unread and all(map(tree.exists, twin.values)) and _alike(source, twin):
                found[source] = twin
    return found


def not_deployed(
    tree: Tree, twins: dict[Source, Source], paths: Collection[str]
) -> Iterator[Finding]:
    """Names each deployer that takes one of these files from another revision."""
    for source, twin in twins.items():
        from_there = (path for path in paths if uses(tree, twin, path))
        if path := next((each for each in from_there if not uses(tree, source, each)), None):
            message = (
                f"{source.label(tree)} deploys this file from the revision {source.revision}, so "
                "a change to it here moves nothing yet."
            )
            yield Finding(Code.NOT_READ, tree.place(path), message, advice=_ADVICE)


def uses(tree: Tree, source: Source, path: str) -> bool:
    """Whether a file is a part of a source. One that merely lies below an overlay is not."""
    if path in (*source.files, *source.values, *source.watches):
        return True
    if source.is_plain or is_mounted(source.path):
        return posixpath.dirname(path) == source.path and not tree.exists(path)
    tools = (tool_in(source.view(tree), each) for each in source.closure(tree))
    return any(
        is_under(path, each.folder) and (each.OWNS_FOLDER or each.build_file in (None, path))
        for each in tools
    )


def _here(path: str) -> str:
    return (revision_and_path(path) or ("", path))[1]


def _alike(source: Source, twin: Source) -> bool:
    """A branch of rendered manifests has other files at the same path."""
    if twin.is_plain and not twin.path:
        return not set(twin.files).isdisjoint(map(_here, source.files))
    return bool(source.unread) or source.renderer is twin.renderer
