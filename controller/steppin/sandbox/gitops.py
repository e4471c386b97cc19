"""A Git repository, and the least that a GitOps tool does with one: apply and prune."""

import os
from collections.abc import Mapping
from contextlib import suppress

from git import Git, GitError
from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from steppin.kube.errors import KubeError, NotFound
from steppin.kube.resources import Json, Resource
from steppin.sandbox import kinds
from steppin.sandbox.cluster import Sandbox
from steppin.sandbox.errors import SandboxError


class SyncedRepository:
    NAMESPACE = "default"

    def __init__(self, sandbox: Sandbox) -> None:
        self.folder = sandbox.folder / "repository"
        self._sandbox = sandbox
        self._applied: set[tuple[Resource, str, str]] = set()
        self.folder.mkdir()
        self._git = Git(self.folder)
        # The user's own hooks and signing have no place in a throwaway repository.
        own = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
        self.environment = os.environ | own
        self._git.update_environment(**own)
        self._git.init("--initial-branch=main")
        self._git.config("user.name", "steppin demo")
        self._git.config("user.email", "demo@example.com")

    @property
    def head(self) -> str:
        return str(self._git.log("-1", "--format=%h %s"))

    def commit(self, files: Mapping[str, str], message: str) -> None:
        for name, text in files.items():
            (self.folder / name).write_text(text)
        self._git.add(*files)
        self._git.commit("--message", message)

    def changed_lines(self, new_lines_with: str | None = None) -> list[str]:
        """Of the last commit, leaving out files that it adds but for the lines with this word."""
        which = "--diff-filter=AM" if new_lines_with else "--diff-filter=M"
        diff: str = self._git.show("--format=", "--unified=0", which, "--no-color")
        lines = (line for line in diff.splitlines() if line[:2] in ("+ ", "- "))
        return [line for line in lines if (new_lines_with or "") in line]

    async def sync(self) -> None:
        """Makes the cluster match HEAD. Raises `SandboxError` for a commit that cannot be."""
        try:
            manifests = self._manifests()
            wanted = {_address(manifest) for manifest in manifests}
            for resource, namespace, name in self._applied - wanted:
                with suppress(NotFound):
                    await self._sandbox.client.delete(resource, namespace, name)
            self._applied = wanted
            await self._sandbox.apply(*manifests, namespace=self.NAMESPACE)
        except (KubeError, GitError, YAMLError, ValueError) as error:
            raise SandboxError(f"The sync failed: {error}") from error

    def _manifests(self) -> list[Json]:
        files = self._git.ls_tree("-r", "-z", "--name-only", "HEAD").split("\0")
        texts = (self._git.show(f"HEAD:{f}") for f in files if f.endswith((".yaml", ".yml")))
        documents = (each for text in texts for each in YAML(typ="safe").load_all(text))
        return [each for each in documents if isinstance(each, dict) and "kind" in each]


def _address(manifest: Json) -> tuple[Resource, str, str]:
    try:
        metadata = manifest["metadata"]
        namespace = metadata.get("namespace", SyncedRepository.NAMESPACE)
        return kinds.resource_of(manifest), namespace, metadata["name"]
    except (KeyError, AttributeError, TypeError):
        raise ValueError(f"a {manifest['kind']} lacks an apiVersion or a name") from None
