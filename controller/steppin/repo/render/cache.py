"""Keeps renders between commands, in `$XDG_CACHE_HOME/steppin/renders`.

A render is a pure function of its key and of the versions of the programs that it ran, so the cache
changes no answer. Whatever goes wrong with an entry or with the folder is a miss.
"""

import hashlib
import json
import os
import tempfile
import zlib
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

from steppin.repo.errors import RenderError
from steppin.repo.git.tree import Tree
from steppin.repo.render.workspace import version_of

MAX_BYTES = 128 * 2**20
# A key's first byte chooses its folder. Each folder is bounded alone, so a write lists only a few.
_FOLDERS, _BLOCK = 256, 4096


class Rendered(NamedTuple):
    outputs: list[str]
    programs: Collection[str]
    may_be_kept: bool


def key_of(settings: object, files: Mapping[str, bytes]) -> str:
    """The digest of all that decides a render, other than the programs' versions."""
    digest = hashlib.sha256(_own_code() + json.dumps(settings).encode())
    for path, content in files.items():
        digest.update(b"%a %d " % (path, len(content)))
        digest.update(content)
    return digest.hexdigest()


def cached(tree: Tree, key: str, render: Callable[[], Rendered]) -> list[str]:
    """The outputs that were kept under this key, or else those of `render`."""
    with suppress(OSError, ValueError, TypeError, zlib.error, RenderError):
        file = _file(key)
        stored_key, versions, outputs = json.loads(zlib.decompress(file.read_bytes()))
        if stored_key == key and all(version_of(tree, each) == was for each, was in versions):
            with suppress(OSError):
                os.utime(file)
            return list(outputs)
    outputs, programs, may_be_kept = render()
    if may_be_kept:
        with suppress(OSError, RenderError):
            versions = [(each, version_of(tree, each)) for each in programs]
            _store(_file(key), zlib.compress(json.dumps([key, versions, outputs]).encode()))
    return outputs


def _file(key: str) -> Path:
    """The file of an entry. Raises OSError unless the cache is this user's alone."""
    # A relative path would lead into the repository.
    given = (os.environ.get("XDG_CACHE_HOME", ""), os.path.expanduser("~/.cache"))  # noqa: PTH111
    if (home := next(filter(os.path.isabs, given), None)) is None:
        raise FileNotFoundError
    folder = Path(home, "steppin/renders")
    folder.mkdir(0o700, parents=True, exist_ok=True)
    about = folder.stat()
    if hasattr(os, "geteuid") and (about.st_uid != os.geteuid() or about.st_mode & 0o077):
        raise PermissionError
    return folder / key[:2] / key[2:]


def _store(file: Path, entry: bytes) -> None:
    """Puts the entry in place, and drops those of its folder that were used longest ago."""
    room = MAX_BYTES // _FOLDERS - len(entry) - _BLOCK
    if room < 0:
        return
    others = [(each.stat(), each) for each in file.parent.glob("*")]
    for about, other in sorted(others, key=lambda each: -each[0].st_mtime):
        if (room := room - about.st_size - _BLOCK) < 0:
            other.unlink(missing_ok=True)
    write_whole(file, entry)  # A draft that a full disk leaves behind is dropped in its turn.


def write_whole(file: Path, content: bytes) -> None:
    """Writes a file so that another command finds all of it or none."""
    file.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile(dir=file.parent, delete=False) as draft:
        draft.write(content)
    Path(draft.name).replace(file)


@cache
def _own_code() -> bytes:
    """A digest of the code that prepares a render, so that an upgrade starts afresh."""
    rooms = Path(__file__).parent.parent
    files = (each for room in ("render", "sources", "yaml") for each in rooms.glob(f"{room}/*.py"))
    return hashlib.sha256(b"".join(each.read_bytes() for each in sorted(files))).digest()
