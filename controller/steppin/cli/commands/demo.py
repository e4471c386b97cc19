"""`steppin demo`: the whole story, on a private sandbox."""

import asyncio
import os
import shutil
import signal
import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click
from rich.console import Console

from steppin.cli.output.demo import draw_commit, draw_state
from steppin.cli.output.text import Failure
from steppin.cluster.views import view_one
from steppin.core.pin.reasons import State
from steppin.sandbox.binaries import control_plane_folder
from steppin.sandbox.cluster import Sandbox
from steppin.sandbox.errors import SandboxError
from steppin.sandbox.stories import STORIES, Story
from steppin.sandbox.waiting import eventually

if TYPE_CHECKING:
    from steppin.sandbox.gitops import SyncedRepository

_READING_SECONDS = 1.5
_console = Console(highlight=False, markup=False, soft_wrap=True)


@click.command("demo")
@click.option("--story", type=click.Choice(list(STORIES)), help="Play only this one.")
@click.option("--keep", is_flag=True, help="Stay up afterwards, and sync your own commits.")
def command(story: str | None, keep: bool) -> None:
    """Play releases commit by commit, on a private cluster."""
    try:
        asyncio.run(_demo([story] if story else list(STORIES), keep))
    except (SandboxError, TimeoutError) as error:
        raise Failure(error) from None
    except asyncio.CancelledError:
        _console.print("\nStopped. The sandbox is gone.")
        sys.exit(130)


async def _demo(names: list[str], keep: bool) -> None:
    demo = asyncio.current_task()
    assert demo is not None
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, demo.cancel)
    if shutil.which("git") is None:
        raise Failure("git is not on the PATH, and the demo needs it.")

    # GitPython cannot be imported without git.
    from steppin.sandbox.gitops import SyncedRepository

    _console.print(
        "Starting a private etcd and kube-apiserver on loopback. The pods are pretended."
    )
    async with Sandbox.start() as sandbox:
        await sandbox.start_steppin()
        _console.print(
            "Argo Rollouts is the real controller."
            if sandbox.real_argo
            else "Argo Rollouts is played by steppin's own stand-in, not the real controller."
        )
        repository = SyncedRepository(sandbox)
        for name in names:
            await _play(sandbox, repository, STORIES[name])
        if keep:
            await _stay_up(sandbox, repository)
    _console.print("\nDone. `steppin demo --keep` stays up for commits of your own.")


async def _play(sandbox: Sandbox, repository: "SyncedRepository", story: Story) -> None:
    _console.print(f"\n== {story.title} ==", style="bold")
    for change in story.changes:
        if change.revert:
            repository.revert(change.undoes)
        else:
            repository.commit(Path(f"{story.rollout}.yaml"), story.manifest(change), change.message)
        _console.print(draw_commit(repository.head, repository.changed_lines()))
        await repository.sync()
        view = await eventually(
            lambda: view_one(sandbox.client, repository.NAMESPACE, story.rollout),
            lambda view: view and view.readiness.state is State.READY,
            what=f"{story.rollout} to arrive",
        )
        assert view is not None
        _console.print(draw_state(view))
        if sys.stdout.isatty():
            await asyncio.sleep(_READING_SECONDS)


async def _stay_up(sandbox: Sandbox, repository: "SyncedRepository") -> None:
    programs = os.pathsep.join(map(str, (Path(sys.executable).parent, control_plane_folder())))
    _console.print(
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
        _console.print(draw_commit(head, repository.changed_lines()))
        try:
            await repository.sync()
        except SandboxError as error:
            _console.print(f"  {error}", style="red")
