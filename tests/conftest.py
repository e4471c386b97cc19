"""The fixtures that several suites share. Each pytest-xdist worker has its own API server."""

import itertools
import os
import signal

import pytest

from steppin.sandbox.errors import SandboxError
from tests import tools

_namespace_numbers = itertools.count(1)


def pytest_configure():
    # No test may reach the cluster of the person who runs it.
    os.environ["KUBECONFIG"] = os.devnull
    os.environ.pop("KUBERNETES_SERVICE_HOST", None)
    # A shell's background job ignores SIGINT, and so would the commands that tests interrupt.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.signal(signal.SIGHUP, signal.SIG_DFL)  # The same goes for nohup.
    try:
        os.environ["PATH"] = f"{tools.folder()}{os.pathsep}{os.environ['PATH']}"
    except SandboxError as error:
        raise pytest.UsageError(str(error)) from error


@pytest.fixture(scope="session")
async def control_plane():
    # Imported on use, so that a run of pure tests does not load the Kubernetes client.
    from steppin.sandbox.control_plane import ControlPlane

    async with ControlPlane.start() as started:
        yield started


@pytest.fixture(scope="session")
async def sandbox(control_plane):
    from steppin.sandbox.cluster import Sandbox
    from tests.support.live.traefik import ARGO_FLAGS

    async with Sandbox.start(control_plane=control_plane, argo_flags=ARGO_FLAGS) as started:
        yield started


@pytest.fixture(scope="session")
async def steppin(sandbox):
    """The running controller. A test that ends it must start it again."""
    return await sandbox.start_steppin("--settle-seconds", "4")


@pytest.fixture
async def namespace(control_plane):
    from steppin.kube.client import connect
    from steppin.kube.resources import NAMESPACES

    name = f"test-{next(_namespace_numbers)}"
    async with connect(control_plane.kubeconfig) as client:
        await client.create(NAMESPACES, None, {"metadata": {"name": name}})
    return name


@pytest.fixture(scope="session")
def cache_home(tmp_path_factory):
    """One render cache for a whole run, beside the programs of the real cache."""
    home = tmp_path_factory.mktemp("cache")
    (home / "steppin").mkdir()
    for each in tools.folder().parent.parent.iterdir():
        if each.name != "renders":
            (home / "steppin" / each.name).symlink_to(each)
    return home


@pytest.fixture
def repo(tmp_path, monkeypatch, cache_home):
    """The working directory, with none of the Git or Helm settings of whoever runs the tests."""
    from tests.support.repo import Repo

    for name in [name for name in os.environ if name.startswith("GIT_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    for role in ("AUTHOR", "COMMITTER"):
        monkeypatch.setenv(f"GIT_{role}_NAME", "release-bot")
        monkeypatch.setenv(f"GIT_{role}_EMAIL", "release-bot@example.com")
    for kind in ("CONFIG", "CACHE", "DATA"):
        monkeypatch.setenv(f"HELM_{kind}_HOME", str(tmp_path / "helm" / kind))
    monkeypatch.setenv("XDG_CACHE_HOME", str(cache_home))
    made = Repo(tmp_path.resolve() / "repo")
    made.root.mkdir()
    made.git("init", "-q", "-b", "main")
    monkeypatch.chdir(made.root)
    return made


@pytest.fixture(scope="session")
async def metric():
    from tests.support.metric import Metric

    async with Metric.served() as served:
        yield served


@pytest.fixture(scope="session")
async def gitea():
    from tests.support.gitea import Gitea

    async with Gitea.served() as served:
        yield served
