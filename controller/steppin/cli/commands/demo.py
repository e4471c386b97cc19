"""`steppin demo`: the whole story, on a private sandbox."""

import signal
import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

from steppin.cli.output.text import Failure

if TYPE_CHECKING:
    from rich.console import Console

    from steppin.sandbox.cluster import Sandbox
    from steppin.sandbox.gitops import SyncedRepository
    from steppin.sandbox.stories import Story

_STORY_NAMES = ("canary", "blue-green", "approvals")
_READING_SECONDS = 1.5


@click.command("demo")
@click.option("--story", type=click.Choice(_STORY_NAMES), help="Play only this one.")
@click.option("--keep", is_flag=True, help="Stay up afterwards, and sync your own commits.")
def command(story: str | None, keep: bool) -> None:
    """Play releases commit by commit, on a private cluster."""
    import asyncio

    from rich.console import Console

    from steppin.sandbox.errors import SandboxError

    console = Console(highlight=False, markup=False, soft_wrap=True)
    try:
        asyncio.run(_demo(console, [story] if story else list(_STORY_NAMES), keep))
    except (SandboxError, TimeoutError) as error:
        raise Failure(error) from None
    except asyncio.CancelledError:
        console.print("\nStopped. The sandbox is gone.")
        sys.exit(130)


async def _demo(console: "Console", names: list[str], keep: bool) -> None:
    import asyncio
    import shutil

    demo = asyncio.current_task()
    assert demo is not None
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, demo.cancel)
    if shutil.which("git") is None:
        raise Failure("git is not on the PATH, and the demo needs it.")

    from steppin.sandbox.cluster import Sandbox
    from steppin.sandbox.gitops import SyncedRepository
    from steppin.sandbox.stories import STORIES

    console.print("Starting a private etcd and kube-apiserver on loopback. The pods are pretended.")
    async with Sandbox.start() as sandbox:
        await sandbox.start_steppin()
        console.print(
            "Argo Rollouts is the real controller."
            if sandbox.real_argo
            else "Argo Rollouts is played by steppin's own stand-in, not the real controller."
        )
        repository = SyncedRepository(sandbox)
        for name in names:
            await _play(console, sandbox, repository, STORIES[name])
        if keep:
            await _stay_up(console, sandbox, repository)
    console.print("\nDone. `steppin demo --keep` stays up for commits of your own.")


async def _play(
    console: "Console", sandbox: "Sandbox", repository: "SyncedRepository", story: "Story"
) -> None:
    import asyncio

    from steppin.cli.output.demo import draw_commit, draw_state
    from steppin.cluster.views import view_one
    from steppin.core.pin.reasons import State
    from steppin.sandbox.gitops import NAMESPACE
    from steppin.sandbox.waiting import eventually

    console.print(f"\n== {story.title} ==", style="bold")
    for change in story.changes:
        if change.revert:
            repository.revert(change.undoes)
        else:
            repository.commit(Path(f"{story.rollout}.yaml"), story.manifest(change), change.message)
        console.print(draw_commit(repository.head, repository.changed_lines()))
        await repository.sync()
        view = await eventually(
            lambda: view_one(sandbox.client, NAMESPACE, story.rollout),
            lambda view: view and view.readiness.state is State.READY,
            what=f"{story.rollout} to arrive",
        )
        assert view is not None
        console.print(draw_state(view))
        if sys.stdout.isatty():
            await asyncio.sleep(_READING_SECONDS)


async def _stay_up(console: "Console", sandbox: "Sandbox", repository: "SyncedRepository") -> None:
    import asyncio
    import os

    from steppin.cli.output.demo import draw_commit
    from steppin.sandbox.binaries import control_plane_folder
    from steppin.sandbox.errors import SandboxError

    programs = os.pathsep.join(map(str, (Path(sys.executable).parent, control_plane_folder())))
    console.print(
        "\nThe sandbox stays up until Ctrl-C, and applies each commit. In another terminal:\n\n"
        f"  export KUBECONFIG={sandbox.kubeconfig}\n"
        f'  export PATH="{programs}{os.pathsep}$PATH"\n'
        f"  cd {repository.folder}\n"
        "  steppin status --watch"
    )
    synced = repository.head
    while True:
        await asyncio.sleep(0.3)
        if (head := repository.head) == synced:
            continue
        synced = head
        console.print(draw_commit(head, repository.changed_lines()))
        try:
            await repository.sync()
        except SandboxError as error:
            console.print(f"  {error}", style="red")
