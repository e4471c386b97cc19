"""A real Flux on the sandbox: its source and kustomize controllers, and a Git server for them."""

import asyncio
from contextlib import AsyncExitStack, asynccontextmanager

from aiohttp import web

from steppin.kube.resources import Resource
from steppin.sandbox.ports import LOOPBACK, reserved_port, serving
from steppin.sandbox.process import Process
from steppin.sandbox.readiness import answers_ok
from steppin.sandbox.real_argo import require_loopback_only
from tests.support.files import documents, outside
from tests.support.manifests import manifest

KUSTOMIZATIONS = Resource("kustomize.toolkit.fluxcd.io", "v1", "kustomizations", "Kustomization")
SOURCE_NAME = "flux-system"


def git_repository(url):
    """Polling finds each commit: no test asks for a reconcile."""
    spec = {"url": url, "ref": {"branch": "main"}, "interval": "1s"}
    return manifest("source.toolkit.fluxcd.io/v1", "GitRepository", SOURCE_NAME, spec)


@asynccontextmanager
async def running(sandbox):
    """Yields a function that gives the URL of the repository in a folder."""
    names = ("SOURCE_CONTROLLER", "KUSTOMIZE_CONTROLLER")
    source, kustomize = (outside(f"{name}_BINARY") for name in names)
    crds = documents(*(outside(f"{name}_SOURCE") / "config/crd/bases" for name in names))
    require_loopback_only()  # A manifest could make them fetch from anywhere.
    await sandbox.apply(*crds)
    folder = sandbox.folder / "flux"
    (folder / "artifacts").mkdir(parents=True, exist_ok=True)

    async with AsyncExitStack() as stack:

        def address():
            return f"{LOOPBACK}:{stack.enter_context(reserved_port())}"

        async def start(binary, *flags):
            health = address()
            process = Process(
                [binary, f"--health-addr={health}", "--metrics-addr=0", *flags],
                folder / f"{binary.name}.log",
                is_ready=lambda: answers_ok(f"http://{health}/readyz"),
                environment={"KUBECONFIG": str(sandbox.kubeconfig)}
                | dict.fromkeys(("HOME", "TMPDIR"), str(folder)),
            )
            await stack.enter_async_context(process)

        storage = address()
        await start(
            source,
            f"--storage-path={folder / 'artifacts'}",
            *(f"--storage-addr={storage}", f"--storage-adv-addr={storage}"),
        )
        # Each wait keeps a worker.
        await start(kustomize, "--concurrent=20", "--requeue-dependency=1s")
        yield await stack.enter_async_context(_git_server())


@asynccontextmanager
async def _git_server():
    """Flux takes neither a file:// URL nor Git's dumb protocol."""
    folders = []

    def url_of(folder):
        folders.append(folder)
        return f"{url}/{len(folders) - 1}"

    async def upload_pack(request, *flags):
        folder = folders[int(request.match_info["number"])]
        child = await asyncio.create_subprocess_exec(
            *("git", "upload-pack", "--stateless-rpc", *flags, folder),
            stdin=asyncio.subprocess.PIPE,
            stdout=asyncio.subprocess.PIPE,
        )
        return (await child.communicate(await request.read()))[0]

    async def references(request):
        body = b"001e# service=git-upload-pack\n0000"
        body += await upload_pack(request, "--advertise-refs")
        return web.Response(body=body, content_type="application/x-git-upload-pack-advertisement")

    async def objects(request):
        body = await upload_pack(request)
        return web.Response(body=body, content_type="application/x-git-upload-pack-result")

    async with serving(
        web.get("/{number}/info/refs", references), web.post("/{number}/git-upload-pack", objects)
    ) as url:
        yield url_of
