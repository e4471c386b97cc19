"""Charts from a Helm repository or a registry, fetched by the user's helm."""

import io
import os
import re
import tarfile
from contextlib import suppress
from pathlib import Path

from steppin.core.model import digest, quoted
from steppin.repo.errors import Place, RenderError
from steppin.repo.git.tree import Edited, Tree, join, leaves
from steppin.repo.render.cache import write_whole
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
                with suppress(OSError):  # A container may have no home to write in.
                    write_whole(file, tree.shared[key])
    content: bytes = tree.shared[key]
    return content


def unpacked(tree: Tree, folder: str, repository: str, name: str, version: str) -> Tree:
    """The tree with a remote chart's files in this folder."""
    files, size = {}, 0
    try:
        with tarfile.open(fileobj=io.BytesIO(archive(tree, repository, name, version))) as tar:
            for member in tar:
                path, size = join("", member.name.partition("/")[2]), size + member.size
                if size > MAX_CHART_BYTES:
                    raise RenderError(f"the chart is over the limit of {MAX_CHART_BYTES >> 20} MiB")
                if member.isfile() and not leaves(path) and (stream := tar.extractfile(member)):
                    files[join(folder, path)] = stream.read()
    except (tarfile.TarError, EOFError, OSError) as error:
        raise RenderError(f"the chart {quoted(name)} cannot be unpacked: {error}") from None
    return Edited(tree, files)


def _pull(tree: Tree, repository: str, name: str, version: str) -> bytes:
    refuse_plugins(repository)
    oci = f"oci://{repository.removeprefix('oci://').rstrip('/')}/{name}".rstrip("/")
    options = [f"--version={version}"] if version else []
    options += (
        [f"--repo={repository}", "--", name] if repository.startswith("http") else ["--", oci]
    )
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
