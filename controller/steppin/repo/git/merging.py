"""The files as a merge would leave them. Adds nothing to the repository."""

import os
import tempfile
from collections.abc import Mapping
from contextlib import closing
from pathlib import Path

from steppin.repo.errors import RepoError
from steppin.repo.git.client import Git, fields
from steppin.repo.git.snapshot import LINK, SUBMODULE, Snapshot
from steppin.repo.git.tree import Disk, Edited, Files, Link, is_manifest
from steppin.repo.yaml.text import MAX_FILE_BYTES

_HAS_MERGE_TREE = (2, 38)
_THEIR_STAGE = "3"
_AS_THEY_ARE = ["--add", "--remove", "--replace"]
OWN_INDEX = {
    # Writing an index runs these, and they may be scripts in the working tree.
    "core.hooksPath": os.devnull,
    "core.fsmonitor": "false",
    # These would write in the repository, or refuse a file that needs only reading.
    "core.splitIndex": "false",
    "maintenance.auto": "false",
    "core.sparseCheckout": "false",
    "core.safecrlf": "false",
}
"""Settings for working in an index of ours."""
_SETTINGS = OWN_INDEX | {
    # A plan is the same whoever makes it. A file added to a folder that has moved stays put.
    "merge.default": "text",
    "merge.renames": "true",
    "merge.directoryRenames": "false",
    "merge.renormalize": "false",
}
NOBODY = {
    role: {f"GIT_{role}_NAME": "steppin", f"GIT_{role}_EMAIL": "steppin@noreply.invalid"}
    for role in ("AUTHOR", "COMMITTER")
}


def merge(git: Git, base: str, tip: str, uncommitted: bool) -> Edited:
    """Merges `tip` into `base`. With `uncommitted`, `tip` is HEAD, and the working tree counts.

    A conflict in a manifest is an error. Any other file that has one is taken from `tip`.
    """
    fork = git.run("merge-base", base, tip, allow=[1]).strip()
    if not fork or (fork == tip and not uncommitted):
        # There is nothing to merge, so the question is what going from one to the other does.
        fork = base
    # A repository within this one is listed with a slash, until it is added.
    dirty = [path for path in git.uncommitted() if not path.endswith("/")] if uncommitted else []
    ours, committed, disk = Snapshot.of(git, base), Snapshot.of(git, tip), Disk(git.root)
    theirs = disk if uncommitted else committed
    edits = {path: theirs.entry(path) for path in (*git.changed(fork, tip), *dirty)}
    # Only Git knows which of the working tree's line endings a commit would keep.
    has_crlf = uncommitted and any(b"\r\n" in (content or b"") for content in edits.values())
    if edits and (fork != base or has_crlf):
        edits = _merged(git, base, fork, tip, dirty, edits)
    unread = []
    for path in [each for each in edits if ours.is_submodule(each) or committed.is_submodule(each)]:
        new = disk if path in dirty else committed
        if any(side.is_folder(path) and not side.files(path) for side in (ours, new)):
            unread.append(path)
        else:
            files = {
                file for side in (ours, new) for file in (*side.files(path), *side.links(path))
            }
            edits |= {f: new.entry(f) for f in files if new.entry(f) != ours.entry(f)}
        if edits[path] is None and not ours.is_file(path):
            del edits[path]
    return Edited(ours, edits, unread)


def _merged(git: Git, base: str, fork: str, tip: str, dirty: list[str], edits: Files) -> Files:
    if git.version < _HAS_MERGE_TREE or not _has_temporary_folder():
        return _file_by_file(git, base, fork, edits)

    # Nothing can be read from these, so they are not worth copying.
    large = {path: edits[path] for path in dirty if len(edits.get(path) or b"") > MAX_FILE_BYTES}
    with tempfile.TemporaryDirectory(prefix="steppin-") as folder:
        scratch = _Scratch(git, Path(folder))
        head = scratch.commit(tip, set(dirty).difference(large)) if dirty else tip
        edits = scratch.changes(base, head) if fork == base else scratch.merge(base, head)
    return edits | large


def _has_temporary_folder() -> bool:
    """A container may have nowhere to write."""
    try:
        return bool(tempfile.gettempdir())
    except FileNotFoundError:
        return False


def _conflict(path: str) -> RepoError:
    return RepoError(f"{path} has a merge conflict with the base. Resolve it, then plan.")


class _Scratch:
    """The repository, with its index and its new objects in a folder of ours.

    A pull request writes .gitattributes, which chooses among the filters and merge drivers that
    are configured. So filters are off, and the merge has an empty working tree and index.
    """

    def __init__(self, git: Git, folder: Path) -> None:
        def path(*option: str) -> str:
            return git.run("rev-parse", "--path-format=absolute", *option).removesuffix("\n")

        self._root, self._folder = git.root, folder
        (folder / "empty").mkdir()
        (folder / "objects/info").mkdir(parents=True)
        (folder / "objects/info/alternates").write_bytes(os.fsencode(path("--git-path", "objects")))
        self._git_dir = path("--git-dir")
        self._empty_tree = git.run("hash-object", "-t", "tree", "--no-filters", os.devnull).strip()
        listing = git.run("config", "-z", "--name-only", "--get-regexp", r"^filter\.", allow=[1])
        self._settings = _SETTINGS | dict.fromkeys(fields(listing), "")

    def commit(self, parent: str, files: set[str]) -> str:
        """Commits these paths as the working tree has them."""
        root = self._root.resolve()
        present = {path for path in files if _is_in_place(root / path)}
        git = self._git(root, self._settings, GIT_INDEX_FILE=str(self._folder / "index"))
        git.configure((), **NOBODY["AUTHOR"], **NOBODY["COMMITTER"])
        git.run("read-tree", parent)
        for listed, options in ((files - present, ["--force-remove"]), (present, _AS_THEY_ARE)):
            listing = os.fsencode("".join(f"{path}\0" for path in sorted(listed)))
            git.run("update-index", *options, "-z", "--stdin", stdin=listing)
        # Otherwise a partial clone would fetch every file.
        tree = git.run("write-tree", "--missing-ok").strip()
        return git.run("commit-tree", "--no-gpg-sign", "-p", parent, "-m", "plan", tree).strip()

    def merge(self, base: str, head: str) -> Files:
        git = self._without_attributes()
        status, output, errors = git.attempt(
            "merge-tree", "--write-tree", "--no-messages", "-z", base, head
        )
        # A status of 1 is for conflicts, and for some failures.
        if status not in (0, 1) or not output:
            raise RepoError(f"git merge-tree failed: {errors.strip()}")
        tree, *conflicts = fields(os.fsdecode(output))
        edits = self.changes(base, tree)
        for about, _, path in (entry.partition("\t") for entry in conflicts):
            # Git adds the commit to the name of a file whose place is taken.
            if is_manifest(name := path.removesuffix(f"~{base}").removesuffix(f"~{head}")):
                raise _conflict(name)
            # Their version is listed last, unless they deleted the file.
            mode, blob, stage = about.split()
            edits[path] = None
            if stage == _THEIR_STAGE and mode != SUBMODULE:
                content = os.fsencode(git.run("cat-file", "blob", blob))
                edits[path] = Link(content) if mode == LINK else content
        return edits

    def changes(self, old: str, new: str) -> Files:
        with closing(self._without_attributes()) as git:
            files = Snapshot(git, new)
            return {path: files.entry(path) for path in git.changed(old, new)}

    def _without_attributes(self) -> Git:
        settings = self._settings | {"core.attributesFile": os.devnull}
        return self._git(
            self._folder / "empty",
            settings,
            GIT_INDEX_FILE=str(self._folder / "no-index"),
            GIT_ATTR_NOSYSTEM="1",
            # Newer Git can be set to read attributes from a commit.
            GIT_ATTR_SOURCE=self._empty_tree,
        )

    def _git(self, work_tree: Path, settings: Mapping[str, str], **variables: str) -> Git:
        places = {
            "GIT_DIR": self._git_dir,
            "GIT_WORK_TREE": str(work_tree),
            "GIT_OBJECT_DIRECTORY": str(self._folder / "objects"),
        }
        return Git(work_tree, settings.items(), **places, **variables)


def _is_in_place(file: Path) -> bool:
    """To Git, a file is gone once a link stands for one of its folders."""
    return os.path.lexists(file) and file.parent.resolve() == file.parent


def _file_by_file(git: Git, base: str, fork: str, edits: Files) -> Files:
    """For older Git. Follows no rename, and converts no line ending."""
    ours, common = Snapshot(git, base), Snapshot(git, fork)
    both = edits.keys() & git.changed(fork, base)
    return edits | {p: _merge_file(git, p, ours.entry(p), common.entry(p), edits[p]) for p in both}


def _merge_file(git: Git, path: str, *versions: bytes | None) -> bytes | None:
    ours, common, theirs = versions
    if theirs in (ours, common):
        return ours
    with tempfile.TemporaryDirectory(prefix="steppin-") as folder:
        files = [Path(folder, name) for name in ("base", "fork", "head")]
        for file, content in zip(files, versions, strict=True):
            file.write_bytes(content or b"")
        conflicts, merged, _ = git.attempt("merge-file", "--stdout", *map(str, files))
    if conflicts and is_manifest(path):
        raise _conflict(path)
    return theirs if conflicts else merged
