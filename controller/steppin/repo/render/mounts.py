"""Files that are not in the tree being read: those of another revision, and remote charts.

Each has a path under a folder that no repository has, so the renderers need not know of them.
"""

import posixpath
from collections.abc import Callable
from urllib.parse import quote, unquote

from steppin.core.model import quoted
from steppin.repo.errors import RenderError
from steppin.repo.git.tree import Tree, join, moved

_REVISION, _CHART = "<revision>", "<chart>"
ELSEWHERE = "<elsewhere>"
"""The path of a source in another Git repository."""


def at_revision(revision: str) -> str:
    return f"{_REVISION}/{_encoded(revision)}"


def remote_chart(repository: str, name: str, version: str, *, with_digest: bool = False) -> str:
    """`with_digest` gives the chart the version that Flux gives one from an OCIRepository."""
    return f"{_CHART}/{_encoded(repository, name, version, 'digest' * with_digest)}/chart"


def is_mounted(path: str) -> bool:
    return path.startswith((_REVISION, _CHART, ELSEWHERE))


def is_remote_chart(path: str) -> bool:
    return path.startswith(_CHART)


def revision_and_path(path: str) -> tuple[str, str] | None:
    kind, key, inner = _parts(path)
    return (_decoded(key)[0], inner) if kind == _REVISION else None


def spelt(path: str) -> str:
    kind, key, inner = _parts(path)
    if kind == _CHART:
        repository, name, version, _ = _decoded(key)
        return f"{name or repository}@{version}{inner.removeprefix('chart')}"
    return f"{inner or '.'} at {_decoded(key)[0]}" if kind == _REVISION else path


def with_mounts(tree: Tree) -> Tree:
    return tree if isinstance(tree, Mounted) else tree.once(Mounted, lambda: Mounted(tree))


class Mounted(Tree):
    """A tree with those folders added."""

    def __init__(self, below: Tree) -> None:
        super().__init__(below.root)
        self.git = below.git
        self._below = below

    @property
    def shared(self) -> dict[object, object]:
        return self._below.shared

    def read(self, path: str) -> bytes | None:
        tree, inner = self._find(path)
        return tree.read(inner)

    def is_folder(self, path: str) -> bool:
        tree, inner = self._find(path)
        return tree.is_folder(inner)

    def files(self, folder: str) -> list[str]:
        return self._listed(folder, lambda tree, inner: tree.files(inner))

    def files_in(self, folder: str) -> list[str]:
        return self._listed(folder, lambda tree, inner: tree.files_in(inner))

    def links(self, folder: str) -> list[str]:
        return self._listed(folder, lambda tree, inner: tree.links(inner))

    def real(self, path: str, depth: int = 0) -> str | None:
        tree, inner = self._find(path)
        real = tree.real(inner)
        return None if real is None else join(path.removesuffix(inner), real)

    def as_committed(self, path: str, content: bytes) -> bytes:
        return content if is_mounted(path) else self._below.as_committed(path, content)

    def show(self, path: str) -> str:
        return spelt(path) if is_mounted(path) else self._below.show(path)

    def _listed(self, folder: str, listing: Callable[[Tree, str], list[str]]) -> list[str]:
        tree, inner = self._find(folder)
        return moved(listing(tree, inner), inner, folder)

    def _find(self, path: str) -> tuple[Tree, str]:
        kind, key, inner = _parts(path)
        if kind not in (_REVISION, _CHART) or not key:
            return self._below, path
        if (kind, key) not in self.shared:
            try:
                self.shared[kind, key] = self._open(kind, key)
            except RenderError as error:
                self.shared[kind, key] = error
        found = self.shared[kind, key]
        if isinstance(found, RenderError):
            raise RenderError(found.message)
        assert isinstance(found, Tree)
        return found, path if kind == _CHART else inner

    def _open(self, kind: str, key: str) -> Tree:
        from steppin.repo.git.snapshot import Snapshot
        from steppin.repo.render.remote_charts import unpacked

        words = _decoded(key)
        if kind == _CHART:
            self._below.about_to_fetch(words[:1])
            return unpacked(self._below, f"{kind}/{key}/chart", words[:3], bool(words[3]))
        git, name = self.git, words[0].removeprefix("refs/heads/")
        # A local branch may be behind what the deployer sees.
        refs = [*(f"refs/remotes/{each}/{name}" for each in git.remotes), name] if git else []
        if git and (sha := next(filter(None, map(git.find, refs)), None)):
            return Snapshot.of(git, sha)
        raise RenderError(f"this clone has no revision {quoted(name)}. Fetch it, with the tags.")


def _parts(path: str) -> tuple[str, str, str]:
    kind, key, inner, *_ = (*path.split(posixpath.sep, 2), "", "")
    return kind, key, inner


def _encoded(*words: str) -> str:
    return "=" + ",".join(quote(each, safe="") for each in words)


def _decoded(key: str) -> list[str]:
    return [unquote(each) for each in key[1:].split(",")]
