"""Runs the user's renderer on a copy of the files, since it may write beside its input."""

import posixpath
import re
import shutil
import subprocess
import tempfile
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from steppin.core.model import without_credentials
from steppin.repo.errors import Place, ProgramFailed, RenderError
from steppin.repo.git.tree import Tree, is_manifest, is_under, leaves
from steppin.repo.render.secrets import without_secrets
from steppin.repo.yaml.text import MAX_FILE_BYTES

RENDER_SECONDS = 300
_DEPRECATION = re.compile(r"(?m)^# Warning: .*\n")
_ASKING = threading.Lock()
_MAX_LINK_DEPTH, _MAX_LINKS = 8, 10_000


class Workspace:
    """A private folder in which one render runs. `place` is where an error is reported."""

    def __init__(self, tree: Tree, root: Path, place: Place) -> None:
        self.tree = tree
        self.root = root
        self.place = place
        self.programs: set[str] = set()
        """Those that the render has used."""
        self.may_move = False
        """Whether it took something from elsewhere that may be different next time."""
        self._written: dict[str, bytes] = {}

    def write(self, path: str, content: bytes) -> Path:
        file = self.root / path
        if not (folder := file.parent).is_dir():
            folder.mkdir(parents=True)
        file.write_bytes(content)
        self._written[path] = content
        return file

    def files(self) -> Iterable[tuple[str, bytes]]:
        """The names and contents of all that the render was given, or has fetched."""
        if self.may_move:
            return ((e.name, e.read_bytes()) for e in self.root.rglob("*") if e.is_file())
        return (each for each in self._written.items() if not leaves(each[0]))

    def find(self, program: str) -> Path:
        self.programs.add(program)
        if (found := shutil.which(program)) is None:
            raise RenderError(f"{program} is not on the PATH, so this cannot be read.", self.place)
        return Path(found).absolute()

    def run(
        self, program: str, arguments: Sequence[str], folder: str, *, with_stderr: bool = False
    ) -> str:
        found = self.find(program)
        try:
            done = subprocess.run(
                [found, *arguments],
                cwd=self.root / folder,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                encoding="utf-8",
                errors="replace",
                timeout=RENDER_SECONDS,
                check=False,
            )
        except (OSError, ValueError, subprocess.TimeoutExpired) as error:
            # The error's own text has the arguments, and so Helm's parameters.
            late = isinstance(error, subprocess.TimeoutExpired)
            cause = f"it took over {RENDER_SECONDS} seconds" if late else error
            raise RenderError(f"{program} did not run to its end: {cause}", self.place) from None
        if done.returncode:
            said = without_secrets(without_credentials(done.stderr), self.root.parent, arguments)
            said = _DEPRECATION.sub("", said).replace(f"{self.root}/../", "")
            said = said.replace(str(self.root), str(self.tree.root).rstrip("/"))
            raise ProgramFailed(program, said, self.place)
        return done.stdout + done.stderr * with_stderr


def contents(tree: Tree, paths: Iterable[str], place: Place) -> dict[str, bytes]:
    """The files of these paths. Each link is replaced by what it leads to."""
    found, queue = {}, [(path, 0) for path in paths]
    for path, depth in queue:
        if tree.real(path) is None:
            raise RenderError(f"{tree.show(path)} is outside the repository", place)
        if not tree.exists(path):
            raise RenderError(f"{tree.show(path)} does not exist", place)
        for file in tree.files(path) if tree.is_folder(path) else [path]:
            content = tree.read(file)
            # A renderer that needs a file past the limit says that it is missing.
            if content is not None and len(content) <= MAX_FILE_BYTES:
                found[file] = tree.as_committed(file, content)
        for link in tree.links(path):
            real = tree.real(link)
            if real is None and (is_manifest(link) or "." not in posixpath.basename(link)):
                raise RenderError(f"the link {tree.show(link)} leads out of the repository", place)
            if real and tree.is_folder(link) and not is_under(tree.real(path) or "", real):
                queue.append((link, depth + 1))
        if depth > _MAX_LINK_DEPTH or len(queue) > _MAX_LINKS:
            raise RenderError(f"the links at {tree.show(path)} lead round in a loop", place)
    return found


@contextmanager
def new_workspace(tree: Tree, files: Mapping[str, bytes], place: Place) -> Iterator[Workspace]:
    with tempfile.TemporaryDirectory(prefix="steppin-") as scratch:
        workspace = Workspace(tree, Path(scratch).resolve() / "tree", place)
        workspace.root.mkdir()
        for path, content in files.items():
            workspace.write(path, content)
        yield workspace


def version_of(tree: Tree, program: str) -> str:
    """What a program says that it is. Its size tells apart builds that all say `devel`."""
    with _ASKING:
        if (version_of, program) not in tree.shared:
            with new_workspace(tree, {}, Place(program)) as workspace:
                said, size = workspace.run(program, ["version"], ""), workspace.find(program).stat()
            tree.shared[version_of, program] = f"{said} {size.st_size}"
    return str(tree.shared[version_of, program])
