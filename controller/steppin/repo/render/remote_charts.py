"""Charts from a Helm repository or a registry, fetched by the user's helm."""

import io
import os
import re
import tarfile
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from steppin.core.model import digest, quoted
from steppin.repo.errors import Place, RenderError
from steppin.repo.git.tree import Edited, Tree, join, leaves
from steppin.repo.render.cache import write_whole
from steppin.repo.render.workspace import new_workspace
from steppin.repo.yaml import splice
from steppin.repo.yaml.documents import dig, parse_first
from steppin.repo.yaml.text import skim

MAX_CHART_BYTES = 100 * 2**20


def is_exact(version: str) -> bool:
    return bool(re.fullmatch(r"v?\d+\.\d+\.\d+([-+][\w.+-]+)?", version))


def refuse_plugins(repository: str, place: Place | None = None) -> None:
    """Refuses a scheme for which helm would run a plugin."""
    if "://" in repository and not repository.startswith(("http://", "https://", "oci://")):
        problem = f"{quoted(repository, 200)} needs a Helm plugin, and steppin runs none."
        raise RenderError(problem, place)


def archive(tree: Tree, repository: str, name: str, version: str) -> tuple[bytes, bytes]:
    """Fetches a chart, and its digest if it is from a registry.

    An exact version is kept for later runs, and a range for this one.
    """
    key = ("archive", repository, name, version)
    if key not in tree.shared:
        stem = _helm_cache() / "steppin" / f"{digest(key)}{digest(key[::-1])}"
        files = stem.with_suffix(".tgz"), stem.with_suffix(".digest")
        try:
            tree.shared[key] = tuple(each.read_bytes() for each in files)
        except OSError:
            tree.shared[key] = _pull(tree, repository, name, version)
            if is_exact(version) or version.startswith("sha256:"):
                with suppress(OSError):  # A container may have no home to write in.
                    for file, content in zip(files, tree.shared[key], strict=True):
                        write_whole(file, content)
    found: tuple[bytes, bytes] = tree.shared[key]
    return found


def unpacked(tree: Tree, folder: str, address: Sequence[str], with_digest: bool) -> Tree:
    """The tree with a remote chart's files in this folder."""
    (content, its_digest), files, size = archive(tree, *address), {}, 0
    try:
        with tarfile.open(fileobj=io.BytesIO(content)) as tar:
            for member in tar:
                path, size = join("", member.name.partition("/")[2]), size + member.size
                if size > MAX_CHART_BYTES:
                    raise RenderError(f"the chart is over the limit of {MAX_CHART_BYTES >> 20} MiB")
                if member.isfile() and not leaves(path) and (stream := tar.extractfile(member)):
                    files[join(folder, path)] = stream.read()
    except (tarfile.TarError, EOFError, OSError) as error:
        raise RenderError(f"the chart {quoted(address[1])} cannot be unpacked: {error}") from None
    if with_digest and its_digest and (path := join(folder, "Chart.yaml")) in files:
        files[path] = with_build(files[path], its_digest[:12].decode())
    return Edited(tree, files)


def with_build(chart: bytes, build: str) -> bytes:
    """A Chart.yaml with this after the plus sign of its version, as Flux writes it."""
    document = parse_first("Chart.yaml", skim(chart))
    version = str(dig(document.data, "version")).removeprefix("v").partition("+")[0]
    return splice.put(document, ("version",), f"{version}+{build}").span.text.encode()


def _pull(tree: Tree, repository: str, name: str, version: str) -> tuple[bytes, bytes]:
    refuse_plugins(repository)
    oci = f"oci://{repository.removeprefix('oci://').rstrip('/')}/{name}".rstrip("/")
    if version.startswith("sha256:"):
        oci, version = f"{oci}@{version}", ""
    options = [f"--version={version}"] if version else []
    options += (
        [f"--repo={repository}", "--", name] if repository.startswith("http") else ["--", oci]
    )
    with new_workspace(tree, {}, Place(name)) as workspace:
        try:
            said = workspace.run("helm", ["pull", *options], "", with_stderr=True)
        except RenderError as error:  # The place is that of whatever asked for the chart.
            raise RenderError(error.message) from None
        content = b"".join(each.read_bytes() for each in workspace.root.glob("*.tgz"))
    return content, "".join(re.findall(r"(?m)^Digest: \w+:(\w+)", said)).encode()


def _helm_cache() -> Path:
    """Where helm has its own, so that whatever keeps or clears that does the same for ours."""
    general = Path(os.environ.get("XDG_CACHE_HOME") or Path("~/.cache").expanduser())
    return Path(os.environ.get("HELM_CACHE_HOME") or general / "helm")
