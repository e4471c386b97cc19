"""Branches of `origin`. The checkout, its index and its own branches are left alone."""

import os
import re
import secrets
import subprocess
import tempfile
from collections.abc import Callable, Collection
from dataclasses import dataclass

from steppin.core.model import digest, quoted
from steppin.repo.errors import ArgumentError, RepoError
from steppin.repo.git.client import Git, exactly, fields, saying
from steppin.repo.git.merging import NOBODY, OWN_INDEX
from steppin.repo.git.repository import Repository
from steppin.repo.git.snapshot import Snapshot
from steppin.repo.git.tree import Files

NAME = "origin"
TIMEOUT_SECONDS = 300
_SILENCE = {"http.lowSpeedLimit": "1", "http.lowSpeedTime": "60"}
_SEAL = "\nSteppin-Seal: "
_CREDENTIALS = re.compile(r"(?<=://)[^/\s]*@")
# As GitHub, GitLab and Gitea refuse a push.
_UNSIGNED = re.compile("verified signature|must be signed|unverified commit")
HOW_TO_SIGN = "Give Git a signing key that the forge knows, and set commit.gpgSign."

Settings = list[tuple[str, str]]
Access = Callable[[str], Settings]
"""Gives the settings with which Git may reach a URL, as they are now."""


@dataclass(frozen=True, slots=True)
class Branch:
    sha: str
    is_ours: bool
    """Nobody's work is lost if it is replaced."""
    edit: Files | None = None
    """What our one commit writes, unless it must be made again: on a newer base, or signed."""
    is_merged: bool = False
    """The base has what our one commit writes."""
    made_at: float = 0


class Remote:
    def __init__(self, repository: Repository, access: Access = lambda _: []) -> None:
        if NAME not in repository.remotes:
            raise ArgumentError(f"this clone has no remote called {NAME}.")
        self._repository, self._access = repository, access
        self._granted: Settings = []
        settings = [*_SILENCE.items(), ("core.hooksPath", os.devnull), ("gc.auto", "0")]
        repository.configure(settings, GIT_TERMINAL_PROMPT="0")
        self._renew_access()

    @property
    def signs(self) -> bool:
        """Whether the commits that it makes are signed."""
        return self._repository.run("config", "--bool", "commit.gpgSign", allow=[1]) == "true\n"

    def tip(self, branch: str | None) -> tuple[str, str]:
        """The name and commit of a branch, or of the default one. The commit is fetched."""
        ref = f"refs/heads/{branch}" if branch else "HEAD"
        listing = self._run("list the branches of", "ls-remote", "--symref", NAME, ref)
        default = re.search(r"(?m)^ref: refs/heads/(\S+)\tHEAD$", listing)
        found = re.search(rf"(?m)^([0-9a-f]+)\t{re.escape(ref)}$", listing)
        if not (found and (name := branch or (default and default[1]))):
            lack = f"no branch {quoted(branch)}" if branch else "no default branch. Give --base"
            raise ArgumentError(f"{NAME} has {lack}.")
        self.fetch([found[1]])
        return name, found[1]

    def refresh(self) -> None:
        """Keeps a clone that lives long up to date with the tags and branches, and packed."""
        options = ("--quiet", "--no-auto-gc", "--no-recurse-submodules", "--prune", "--force")
        self._run("fetch from", "fetch", *options, "--tags", NAME)
        self._repository.close()
        packing = ("-c", "gc.auto=6700", "-c", "gc.autoDetach=false")
        self._repository.run(*packing, "gc", "--auto", "--quiet")

    def branches(self, prefixes: Collection[str], base: str) -> dict[str, Branch]:
        listing = self._run("list the branches of", "ls-remote", "--heads", NAME)
        heads = {
            name: sha
            for sha, name in re.findall(r"(?m)^([0-9a-f]+)\trefs/heads/(.+)$", listing)
            if name.startswith(tuple(prefixes))
        }
        self.fetch(heads.values())
        return {name: self._branch(sha, base) for name, sha in heads.items()}

    def commit(self, base: str, files: Files, message: str) -> str:
        """Makes a commit on no branch. Its last line is a seal, so that an amendment shows."""
        with tempfile.TemporaryDirectory(prefix="steppin-") as folder:
            git = Git(self._repository.root, OWN_INDEX.items(), GIT_INDEX_FILE=f"{folder}/index")
            for role, identity in NOBODY.items():
                if git.attempt("var", f"GIT_{role}_IDENT")[0]:  # A job's machine seldom has one.
                    git.configure((), **identity)
            git.run("read-tree", base)
            for path, content in files.items():
                self._stage(git, path, content)
            tree = git.run("write-tree", "--missing-ok").strip()
            # No two runs make the same commit, so that a push is a lock.
            nonce, text = secrets.token_hex(4), f"{message}\n"
            seals = (digest([nonce, tree, base, text]), self._seal_of_lines(base, tree, text))
            sealed = f"{text}{_SEAL}{nonce} {' '.join(seals)}"
            arguments = (*["-S"] * self.signs, "-p", base, *saying(sealed), tree)
            return git.run("commit-tree", *arguments).strip()

    def push(self, branch: str, sha: str | None, present: Branch | None) -> bool:
        """Moves a branch, or deletes it. False if another has moved it since it was `present`."""
        ref, seen = f"refs/heads/{branch}", present.sha if present else ""
        options = ("--no-verify", "--no-follow-tags", "--recurse-submodules=no", "--porcelain")
        lease, action = f"--force-with-lease={ref}:{seen}", f"push {branch} to"
        try:
            self._run(action, "push", *options, lease, NAME, f"{sha or ''}:{ref}")
        except RepoError:
            # A lost race has many wordings, and a push may also land with no answer.
            now = "".join(self._run(action, "ls-remote", NAME, ref).split()[:1])
            if now == seen:
                raise
            return now == (sha or "")
        return True

    def _branch(self, sha: str, base: str) -> Branch:
        repository = self._repository
        header, _, (_, *parents) = self._parts(sha)
        if not self._is_ours(sha, base):
            return Branch(sha, is_ours=False)
        mine, then, now = (Snapshot.of(repository, each) for each in (sha, parents[-1], base))
        paths = repository.changed(parents[-1], sha)
        edit = {path: mine.read(path) for path in paths}
        fits = all(then.read(path) == now.read(path) for path in paths)
        # After a force-push, a merge of it would bring back what the base has dropped.
        fits = fits and repository.is_ancestor(parents[-1], base)
        fits = fits and not repository.is_ancestor(sha, base)  # A second merge would bring nothing.
        fits = fits and ("\ngpgsig" in header or not self.signs)
        is_merged = all(now.read(path) == content for path, content in edit.items())
        [made_at] = re.findall(r"(?m)^committer .* (\d+) \S+$", header)
        return Branch(sha, True, edit if fits else None, is_merged, int(made_at))

    def _is_ours(self, sha: str, base: str) -> bool:
        """Whether it is our commit, as it is or as a forge's "Update branch" has left it."""
        repository, (_, message, (tree, *parents)) = self._repository, self._parts(sha)
        text, _, seal = message.rpartition(_SEAL)
        nonce, *seals = seal.split() or [""]
        if digest([nonce, tree, *parents, text]) in seals:
            return True
        # The base may since have been forced back past what was merged from it.
        name = (repository.base or "").removeprefix("refs/heads/")
        is_update = len(parents) == 2 and message.startswith(f"Merge branch '{name}' into ")
        if not (is_update or (parents and repository.is_ancestor(parents[-1], base))):
            return False
        if len(parents) == 1:
            return bool(text) and self._seal_of_lines(parents[0], tree, text) in seals
        own = self._lines(parents[-1], tree)
        fork = repository.run("merge-base", *parents, allow=[1]).strip()
        return self._is_ours(parents[0], base) and own == self._lines(fork, parents[0])

    def _parts(self, sha: str) -> tuple[str, str, list[str]]:
        """A commit's header, its message, and its tree followed by its parents."""
        header, _, message = os.fsdecode(self._repository.object(sha)[1]).partition("\n\n")
        return header, message, re.findall(r"(?m)^(?:tree|parent) (\w+)$", header)

    def _seal_of_lines(self, old: str, new: str, text: str) -> str:
        return digest([self._lines(old, new), text])

    def _lines(self, old: str, new: str) -> list[str]:
        """The files and lines that change, wherever in the files they are."""
        patch = self._repository.run("diff-tree", "-p", "-U0", "--text", "--no-renames", old, new)
        return [line for line in patch.splitlines() if not line.startswith(("@@", "index "))]

    def _stage(self, git: Git, path: str, content: bytes | None) -> None:
        if content is None:
            git.run("update-index", "--force-remove", "--", path)
            return
        blob = git.run("hash-object", "-w", "--stdin", stdin=content).strip()
        listed = fields(git.run("ls-files", "-z", "--stage", *exactly([path])))
        mode = listed[0].split()[0] if listed else "100644"
        git.run("update-index", "--add", "--cacheinfo", mode, blob, path)

    def fetch(self, commits: Collection[str]) -> None:
        """Fetches into no ref, so that two runs in one clone take no lock from each other."""
        if lacking := [sha for sha in commits if not self._repository.find(sha)]:
            options = ("--no-tags", "--no-write-fetch-head", "--no-recurse-submodules", "--refmap=")
            self._run("fetch from", "fetch", "--quiet", "--no-auto-gc", *options, NAME, *lacking)

    def _renew_access(self) -> None:
        if (granted := self._access(self._repository.remotes[NAME][-1])) != self._granted:
            self._granted = granted
            self._repository.configure(granted)
            self._repository.close()  # In a partial clone, its reader fetches with the old token.

    def _run(self, action: str, *arguments: str) -> str:
        self._renew_access()
        try:
            status, output, errors = self._repository.attempt(*arguments, timeout=TIMEOUT_SECONDS)
        except subprocess.TimeoutExpired:
            raise RepoError(f"cannot {action} {NAME}: no end in {TIMEOUT_SECONDS} s.") from None
        if status:
            lines = (errors + os.fsdecode(output)).splitlines()
            said = _CREDENTIALS.sub("", " ".join(filter(None, map(str.strip, lines))))
            # That is how Git says that the server did not take the header.
            refused = " The server refused the token." * ("terminal prompts disabled" in said)
            advice = f" {HOW_TO_SIGN}" if _UNSIGNED.search(said) else refused
            raise RepoError(f"cannot {action} {NAME}: {said[:1000]}{advice}")
        return os.fsdecode(output)
