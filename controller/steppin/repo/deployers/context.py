"""What a deployer is read against: which repository this is, and where the deployer was found."""

import re
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass

from steppin.core.model import Json, quoted
from steppin.repo.config.settings import Config
from steppin.repo.errors import MissingObject, Place, RenderError, RepoError
from steppin.repo.git.client import Git
from steppin.repo.git.tree import Tree, join, leaves
from steppin.repo.render.mounts import at_revision, is_mounted
from steppin.repo.sources.manifests import Manifest
from steppin.repo.sources.source import Deployer
from steppin.repo.yaml.documents import mapping


class NotRead(RenderError):
    """The deployer is sound, and needs something that steppin does not have or will not run."""


def unread_entry(error: RepoError) -> Json:
    """The entry that says why a source is not read, and whether its deployer is at fault."""
    if isinstance(error, MissingObject):
        raise error
    return {"unread": error.message, "error": not isinstance(error, RenderError)}


@dataclass(frozen=True)
class Context:
    tree: Tree
    config: Config
    home: str
    cluster: str
    """Where the object itself is, if that is known."""
    origins: tuple[str, ...]
    place: Place
    namespace: str = ""
    """The object's own."""
    neighbours: Sequence[Manifest] = ()
    """What is applied along with it."""
    rendered: Callable[["Context", str, str], Iterable[Manifest]] = lambda *_: ()
    """What other deployers send to its cluster that may have a kind and a name."""
    only: Collection[str] | None = None
    """The files that a generator is to read, where only one deployer is wanted."""
    suspended: str | None = None
    """What keeps Flux from applying the object itself."""

    def root_of(self, url: str, revision: str) -> str | None:
        """The folder that stands for that revision, or None if it is of another repository."""
        git = self.tree.git
        remotes = (each for urls in git.remotes.values() for each in urls) if git else ()
        ours = map(_address, (*remotes, *self.config.repositories))
        return self.at(revision) if _address(url) in ours else None

    def at(self, revision: str) -> str:
        name = self._checked(revision).removeprefix("refs/heads/")
        return "" if name in ("", "HEAD") or name == self._branch() else at_revision(revision)

    def inside(self, root: str, *parts: str) -> str:
        """Joins paths under a root. One that begins with a slash starts again there."""
        path = ""
        for part in parts:
            path = join("" if part.startswith("/") else path, part.lstrip("/"))
        if leaves(path):
            raise RepoError(f"the path {quoted(parts[-1], 200)} leaves the repository.", self.place)
        return join(root, self._checked(path))

    def _checked(self, text: str) -> str:
        if is_mounted(text) or not text.isprintable():
            raise RepoError(f"{quoted(text, 200)} is no path or revision.", self.place)
        return text

    def deployer(
        self,
        data: Json,
        cluster: str,
        namespace: str,
        entries: Iterable[Json],
        uses: Iterable[str] = (),
    ) -> Deployer:
        name = str(mapping(data, "metadata").get("name"))
        return Deployer(
            kind=data["kind"],
            name=name,
            cluster=cluster,
            namespace=namespace,
            home=self.home,
            title=name,
            labels={key: str(each) for key, each in mapping(data, "metadata", "labels").items()},
            entries=tuple(entries),
            origins=tuple(dict.fromkeys((*uses, *self.origins))),
            place=self.place,
            tree=self.tree,
            config=self.config,
            spec=mapping(data, "spec"),
            own_namespace=self.namespace,
        )

    def _branch(self) -> str | None:
        """The one being merged into: the likeliest of those that the manifests name."""
        git = self.tree.git
        if git and "branch" not in git.cache:
            likely = _likely_branches(git)
            key = r"""((evision|ranch)["']?: *["']?|refs/heads/)"""
            named = (
                b for b in likely if self.tree.matching(key + _literal(b) + r"([^A-Za-z0-9_/.-]|$)")
            )
            git.cache["branch"] = next(named, likely[0])
        return git.cache["branch"] if git else None


def text(value: object) -> str:
    return "" if value is None else str(value)


def _likely_branches(git: Git) -> list[str]:
    def branches(*names: str) -> list[str]:
        found = (re.fullmatch(r"refs/(?:heads|remotes/[^/]+)/(.+)", each) for each in names)
        return [each[1] for each in found if each and each[1] != "HEAD"]

    def refs(*arguments: str) -> list[str]:
        return branches(*git.run(*arguments, allow=[1, 128, 129]).split())

    base = git.base or "HEAD"
    name = ("rev-parse", "--symbolic-full-name", "--verify", "--quiet", "--end-of-options", base)
    own = [*branches(base), *refs(*name)]  # A clone need not have it.
    usual = [*refs("for-each-ref", "--format=%(symref)", "refs/remotes/*/HEAD"), "main", "master"]
    if own and own[0] in usual:  # It is no stand-in for a branch that was fast-forwarded to it.
        return [*own, *usual]
    alike = refs("for-each-ref", "--format=%(refname)", f"--points-at={git.find(base) or 'HEAD'}")
    return [*own, *alike, *refs("symbolic-ref", "--quiet", "HEAD"), *usual]


def _literal(name: str) -> str:
    return re.sub(r"[^A-Za-z0-9/_-]", ".", name)


def _address(url: str) -> str:
    """The same for each spelling of one repository: HTTPS, SSH or scp's, with or without .git.

    It is lenient, unlike `forge.location`, which decides where a token goes.
    """
    scheme, _, rest = url.strip().lower().rpartition("://")
    rest = re.sub(r"^[^/]*@", "", rest)
    rest = re.sub(r"^([^/:]+):\d*", r"\1", rest) if scheme else rest.replace(":", "/", 1)
    rest = re.sub(r"^ssh\.(?=github\.com|dev\.azure\.com)|^altssh\.", "", rest)
    rest = re.sub(r"(?<=dev\.azure\.com)/v3|/_git(?=/)", "", rest)
    return re.sub("/+", "/", rest).rstrip("/").removesuffix(".git")
