"""Writes edited files and commits them, whole or not at all.

A signal, a hook that refuses and a full disk all end alike: each file and the index are put back.
"""

import os
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

from steppin.repo.errors import RepoError
from steppin.repo.git.client import exactly, fields, saying
from steppin.repo.git.repository import Repository
from steppin.repo.git.signals import Signals
from steppin.repo.git.snapshot import Snapshot
from steppin.repo.git.tree import Files, Tree
from steppin.repo.yaml.text import skim

Undoing = list[Callable[[], object]]
"""The steps that take back what has been done so far, to be run from the last."""

_BLOCK = 4096


def save(tree: Tree, files: Files) -> None:
    """Writes the files. `tree` has the contents that the edits were made from."""
    with Signals() as signals, _written(tree, files, signals):
        signals.check()


def save_and_commit(repository: Repository, tree: Tree, files: Files, message: str) -> str:
    """Also commits them alone, through the user's hooks. Whatever else is staged stays so."""
    # Through a link, it is the file linked to that changes.
    paths = [p if files[p] is None else tree.path_of((tree.root / p).resolve()) for p in files]
    new = set(paths).difference(fields(repository.run("ls-files", "-z", *exactly(paths))))
    index = repository.root / repository.run("rev-parse", "--git-path", "index").strip()
    before, index_size = repository.find("HEAD"), index.stat().st_size if index.exists() else 0
    with Signals() as signals, _written(tree, files, signals, index_size) as undoing:
        if new:
            undoing.append(partial(repository.run, "update-index", "--force-remove", "--", *new))
            repository.run("add", "--intent-to-add", *exactly(new))
        signals.check()
        arguments = ("commit", "--quiet", "--only", *saying(message), *exactly(paths))
        failure = signals.wait_for(repository.start(*arguments))
        signals.ignore()
        after = repository.find("HEAD") or ""
        if failure is not None:
            # Git may be stopped after it has committed, as it is in a post-commit hook.
            if not after or (before and {*paths}.isdisjoint(repository.changed(before, after))):
                signals.check()
                raise RepoError(f"git commit failed: {failure}")
            repository.attempt("reset", "--quiet", *exactly(paths))
        return after


def refuse_to_undo_work(repository: Repository, tree: Tree, files: Files, *, commits: bool) -> None:
    """Refuses an edit that would take back, or commit, any line that is not committed."""
    if commits and (dirty := files.keys() & repository.uncommitted()):
        raise RepoError(
            f"{tree.show(min(dirty))} has uncommitted changes, which would go into the "
            "rollback. Commit or stash them, or leave out --commit."
        )
    head = Snapshot.of(repository, repository.resolve("HEAD"))
    for path, content in files.items():
        texts = head.skim(path), tree.skim(path), skim(content or b"")
        committed, now, edited = (Counter(text.splitlines()) for text in texts)
        if (now - committed) & (now - edited) or (committed - now) & (edited - now):
            raise RepoError(
                f"{tree.show(path)} has uncommitted changes, which this would undo. Commit, stash "
                "or discard them first. Nothing was changed."
            )


@contextmanager
def _written(tree: Tree, files: Files, signals: Signals, more_room: int = 0) -> Iterator[Undoing]:
    """Writes the files, and takes everything back if that or the block fails."""
    old = {path: tree.read(path) for path in files}
    for path, content in old.items():
        file = tree.root / path
        if (file.read_bytes() if file.exists() else None) != content:
            problem = "the file changed while it was being edited. Try again."
            raise RepoError(problem, tree.place(path))
    undoing = Undoing()
    try:
        # Room on the disk is set aside for the undoing, and is freed just before it.
        folder = next(each for each in file.parents if each.exists())
        with tempfile.TemporaryFile(dir=folder) as room:
            room.write(os.urandom(more_room + sum(len(e or b"") + _BLOCK for e in old.values())))
            room.flush()
            for path, content in files.items():
                _write(tree.root / path, old[path], content, undoing)
            yield undoing
    except Exception as error:
        signals.ignore()
        outcome = _undo(undoing)
        if isinstance(error, OSError):
            problem = f"cannot write it: {error.strerror}. {outcome}"
            raise RepoError(problem, tree.place(path)) from None
        if isinstance(error, RepoError):
            raise RepoError(f"{error}\n{outcome}") from None
        raise


def _undo(undoing: Undoing) -> str:
    """Takes every step that it can, and says how that went."""
    outcome = "Nothing was changed."
    for step in reversed(undoing):
        try:
            step()
        except (OSError, RepoError) as error:
            outcome = f"Some of the edit may be left, so look at `git status`: {error}"
    return outcome


def _write(file: Path, old: bytes | None, new: bytes | None, undoing: Undoing) -> None:
    if old is not None and new is not None:
        undoing.append(partial(_overwrite, file, old))
        _overwrite(file, new)
    elif new is not None:
        for folder in (each for each in reversed(file.parents) if not each.exists()):
            folder.mkdir()
            undoing.append(folder.rmdir)
        file.touch(exist_ok=False)
        undoing.append(file.unlink)
        _overwrite(file, new)
    elif old is not None:
        link, was = file.is_symlink() and file.readlink(), file.stat()
        file.unlink()
        undoing.append(partial(file.symlink_to, link) if link else partial(_remake, file, old, was))


def _overwrite(file: Path, content: bytes) -> None:
    """Writes in place, since a new file would have neither the owner nor the rights of the old."""
    if file.read_bytes() != content:
        with file.open("r+b") as stream:
            stream.write(content)
            stream.truncate()
            os.fsync(stream)


def _remake(file: Path, content: bytes, was: os.stat_result) -> None:
    file.write_bytes(content)
    with suppress(PermissionError):  # Only root may give a file away.
        os.chown(file, was.st_uid, was.st_gid)
    file.chmod(was.st_mode)
