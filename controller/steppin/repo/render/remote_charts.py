"""Charts from a Helm repository or a registry, fetched by the user's helm."""

import io
import os
import re
import tarfile
import tempfile
from contextlib import suppress
from pathlib import Path

from steppin.core.model import digest, quoted
from steppin.repo.errors import Place, RenderError
from steppin.repo.git.tree import Tree, is_under, join, leaves, with_ancestors
from steppin.repo.render.workspace import new_workspace

MAX_CHART_BYTES = 100 * 2**20


def is_exact(version: str) -> bool:
    return bool(re.fullmatch(r"v?\d+\.\d+\.\d+([-+][\w.+-]+)?", version))


def refuse_plugins(repository: str, place: Place | None = None) -> None:
    """Refuses a scheme for which helm would run a plugin."""
    if "://" in repository and not repository.startswith(("http://", "https://", "oci://")):
        problem = f"{quoted(repository, 200)} needs a Helm plugin, and steppin runs none."
        raise RenderError(problem, place)


def archive(tree: Tree, repository: str, name: str, version: str) -> bytes:
    """Fetches a chart. An exact version is kept for later runs, and a range for this one."""
    key = ("archive", repository, name, version)
    if key not in tree.shared:
        file = _helm_cache() / "steppin" / f"{digest(key)}{digest(key[::-1])}.tgz"
        try:
            tree.shared[key] = file.read_bytes()
        except OSError:
            tree.shared[key] = _pull(tree, repository, name, version)
            if is_exact(version):
                _keep(file, tree.shared[key])
    content: bytes = tree.shared[key]
    return content


def unpacked(tree: Tree, repository: str, name: str, version: str) -> Tree:
    """A remote chart as a tree, with its files in the folder `chart`."""
    files, size = {}, 0
    try:
        with tarfile.open(fileobj=io.BytesIO(archive(tree, repository, name, version))) as tar:
            for member in tar:
                path, size = join("", member.name.partition("/")[2]), size + member.size
                if size > MAX_CHART_BYTES:
                    raise RenderError(f"the chart is over the limit of {MAX_CHART_BYTES >> 20} MiB")
                if member.isfile() and not leaves(path) and (stream := tar.extractfile(member)):
                    files[join("chart", path)] = stream.read()
    except (tarfile.TarError, EOFError, OSError) as error:
        raise RenderError(f"the chart {quoted(name)} cannot be unpacked: {error}") from None
    return _Files(tree.root, files)


def _pull(tree: Tree, repository: str, name: str, version: str) -> bytes:
    refuse_plugins(repository)
    options = [f"--version={version}"] if version else []
    if repository.startswith("http"):
        options += [f"--repo={repository}", "--", name]
    else:
        options += [
            "--",
            f"oci://{repository.removeprefix('oci://').rstrip('/')}/{name}".rstrip("/"),
        ]
    with new_workspace(tree, {}, Place(name)) as workspace:
        try:
            workspace.run("helm", ["pull", *options], "")
        except RenderError as error:  # The place is that of whatever asked for the chart.
            raise RenderError(error.message) from None
        return b"".join(each.read_bytes() for each in workspace.root.glob("*.tgz"))


def _helm_cache() -> Path:
    """Where helm has its own, so that whatever keeps or clears that does the same for ours."""
    general = Path(os.environ.get("XDG_CACHE_HOME") or Path("~/.cache").expanduser())
    return Path(os.environ.get("HELM_CACHE_HOME") or general / "helm")


def _keep(file: Path, content: bytes) -> None:
    with suppress(OSError):  # A container may have no home to write in.
        file.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile(dir=file.parent, delete=False) as draft:
            draft.write(content)
        Path(draft.name).replace(file)


class _Files(Tree):
    def __init__(self, root: Path, files: dict[str, bytes]) -> None:
        super().__init__(root)
        self._files = files
        self._folders = with_ancestors(files).difference(files)

    def read(self, path: str) -> bytes | None:
        return self._files.get(path)

    def is_folder(self, path: str) -> bool:
        return path in self._folders

    def files(self, folder: str) -> list[str]:
        return sorted(path for path in self._files if is_under(path, folder))
