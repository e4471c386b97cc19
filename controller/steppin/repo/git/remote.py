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
            sealed = f"{text}{_SEAL}{nonce} {digest([nonce, tree, base, text])}"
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
        header, _, message = os.fsdecode(repository.object(sha)[1]).partition("\n\n")
        tree, *parents = re.findall(r"(?m)^(?:tree|parent) (\w+)$", header)
        text, _, seal = message.rpartition(_SEAL)
        nonce, _, signed = seal.strip().partition(" ")
        if signed != digest([nonce, tree, *parents, text]):
            return Branch(sha, is_ours=False)
        mine, then, now = (Snapshot.of(repository, each) for each in (sha, parents[0], base))
        paths = repository.changed(parents[0], sha)
        edit = {path: mine.read(path) for path in paths}
        fits = all(then.read(path) == now.read(path) for path in paths)
        fits = fits and ("\ngpgsig" in header or not self.signs)
        is_merged = all(now.read(path) == content for path, content in edit.items())
        [made_at] = re.findall(r"(?m)^committer .* (\d+) \S+$", header)
        return Branch(sha, True, edit if fits else None, is_merged, int(made_at))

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
