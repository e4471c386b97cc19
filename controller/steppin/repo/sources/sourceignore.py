"""The files that Flux's source-controller leaves out of what it hands to the other controllers."""

import posixpath
import re
from collections.abc import Callable
from functools import partial

from steppin.repo.config.patterns import fits
from steppin.repo.git.tree import Tree, is_under, join, with_ancestors
from steppin.repo.render.mounts import Mounted

_FILE = ".sourceignore"
# These hold only while the source has no rule of its own.
_DEFAULTS = (
    "*.jpg *.jpeg *.gif *.png *.wmv *.flv *.tar.gz *.zip .github/ .circleci/ .travis.yml "
    ".gitlab-ci.yml appveyor.yml .drone.yml cloudbuild.yaml codeship-services.yml "
    "codeship-steps.yml .goreleaser.yml .sops.yaml .flux.yaml"
)


class _Rule:
    """A line in the syntax of .gitignore, for the files under one folder."""

    def __init__(self, folder: str, line: str) -> None:
        pattern = line.removeprefix("!").replace("[^", "[!").removesuffix("/")
        self._pattern = pattern.lstrip("/") if "/" in pattern else f"**/{pattern}"
        self._folder, self._only_folders = folder, line.endswith("/")
        self.leaves_out = not line.startswith("!")
        self.word = max(re.split(r"[*?/]|\[.*\]", pattern), key=len)
        """Every path that fits has it, which is far quicker to test."""

    def fits(self, path: str) -> bool:
        inner = path.removeprefix(self._folder).strip("/")
        itself = fits(inner, self._pattern) and (path.endswith("/") or not self._only_folders)
        return bool(inner) and (itself or fits(inner, f"{self._pattern}/*/**"))


class Artifact(Mounted):
    """The tree without them. `root` is the top of the source, and `ignore` its own rules."""

    def __init__(self, below: Tree, root: str, ignore: str) -> None:
        super().__init__(below)
        self._top, self._ignore = root, ignore

    def read(self, path: str) -> bytes | None:
        return None if self._leaves_out(path) else super().read(path)

    def is_folder(self, path: str) -> bool:
        # A later rule may take back in a part of a folder that an earlier one left out.
        return super().is_folder(path) and not (
            self._leaves_out(f"{path}/") and not self.files(path)
        )

    def ignore_files(self, folder: str) -> list[str]:
        """Those whose rules apply in this folder, outermost first."""
        folders = (each for each in sorted(with_ancestors([folder])) if is_under(each, self._top))
        return [path for each in folders if self.is_file(path := join(each, _FILE))]

    def _listed(self, folder: str, listing: Callable[[Tree, str], list[str]]) -> list[str]:
        return [path for path in super()._listed(folder, listing) if not self._leaves_out(path)]

    def _leaves_out(self, path: str) -> bool:
        """The last rule that fits decides. A folder's path ends in a slash."""
        folder, name = posixpath.split(path.rstrip("/"))
        rules = self.once((_FILE, folder), partial(self._rules, folder)) if name != _FILE else []
        fitting = (each for each in reversed(rules) if each.word in path and each.fits(path))
        return next((each.leaves_out for each in fitting), False)

    def _rules(self, folder: str) -> list[_Rule]:
        texts = [(posixpath.dirname(each), self.skim(each)) for each in self.ignore_files(folder)]
        lines = [
            (top, e) for top, text in (*texts, (self._top, self._ignore)) for e in text.splitlines()
        ]
        own = [_Rule(top, line.rstrip()) for top, line in lines if line.strip() and line[0] != "#"]
        return own or [_Rule(self._top, line) for line in _DEFAULTS.split()]
