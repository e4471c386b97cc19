"""Writes edited files whole or not at all, and commits them."""

import os
import shutil
import tempfile
from contextlib import suppress
from pathlib import Path

from steppin.repo.errors import RepoError
from steppin.repo.git.repository import Repository
from steppin.repo.git.tree import Files, Tree


def save(tree: Tree, files: Files) -> None:
    """`tree` has the contents that the edits were made from."""
    for path in files:
        file = tree.root / path
        if (file.read_bytes() if file.exists() else None) != tree.read(path):
            raise RepoError(
                "the file changed while it was being edited. Try again.", tree.place(path)
            )
    done: list[str] = []
    try:
        for path, content in files.items():
            _write(tree.root / path, content)
            done.append(path)
    except OSError as error:
        if not tree.is_file(path):  # It may have been made, and left empty.
            with suppress(OSError):
                (tree.root / path).unlink()
        _restore(tree, done)
        raise RepoError(f"cannot write it: {error.strerror}", tree.place(path)) from None


def save_and_commit(repository: Repository, tree: Tree, files: Files, message: str) -> str:
    save(tree, files)
    try:
        # Through a link, it is the file linked to that changes.
        return repository.commit([tree.path_of((tree.root / p).resolve()) for p in files], message)
    except RepoError as error:
        _restore(tree, list(files))
        raise RepoError(f"{error}\nNothing was changed.") from None


def _restore(tree: Tree, paths: list[str]) -> None:
    for path in paths:
        _write(tree.root / path, tree.read(path))


def _write(file: Path, content: bytes | None) -> None:
    if content is None:
        file.unlink(missing_ok=True)
        return
    file = file.resolve()
    file.parent.mkdir(parents=True, exist_ok=True)
    file.touch()
    handle, name = tempfile.mkstemp(dir=file.parent, prefix=".steppin-")
    draft = Path(name)
    try:
        with os.fdopen(handle, "wb") as stream:
            stream.write(content)
            stream.flush()
            os.fsync(handle)
        shutil.copymode(file, draft)
        draft.replace(file)
    finally:
        draft.unlink(missing_ok=True)
