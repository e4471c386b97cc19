"""`steppin demo`: one release that is held, promoted, found bad and rolled back."""

import asyncio
import os
import shutil
import signal
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import click
from rich.console import Console

from steppin.cli.output.demo import draw_commit
from steppin.cli.output.text import Failure
from steppin.cluster.views import Releases
from steppin.core.pin.reasons import Reason
from steppin.sandbox import story
from steppin.sandbox.binaries import control_plane_folder
from steppin.sandbox.cluster import Sandbox
from steppin.sandbox.errors import SandboxError
from steppin.sandbox.waiting import eventually

if TYPE_CHECKING:
    from steppin.sandbox.gitops import SyncedRepository

_READING_SECONDS = 4
_console = Console(highlight=False, markup=False, soft_wrap=True)


@click.command("demo")
@click.option("--keep", is_flag=True, help="Stay up afterwards, and sync your own commits.")
def command(keep: bool) -> None:
    """Watch a release be held, promoted, found bad and rolled back, on a private cluster."""
    try:
        asyncio.run(_demo(keep))
    except (SandboxError, TimeoutError) as error:
        raise Failure(error) from None
    except asyncio.CancelledError:
        _console.print("\nStopped. The sandbox is gone.")
        sys.exit(130)


async def _demo(keep: bool) -> None:
    demo = asyncio.current_task()
    assert demo is not None
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, demo.cancel)
    if shutil.which("git") is None:
        raise Failure("git is not on the PATH, and the demo needs it.")

    # GitPython cannot be imported without git.
    from steppin.sandbox.gitops import SyncedRepository

    _console.print("Starting a private etcd and kube-apiserver on loopback.")
    _console.print("The pods and their health are pretended, and no request is routed.")
    async with Sandbox.start() as sandbox, story.Health.served() as health:
        await sandbox.start_steppin()
        _console.print(
            "Argo Rollouts is the real controller."
            if sandbox.real_argo
            else "Argo Rollouts is played by steppin's own stand-in, not the real controller."
        )
        stage = _Stage(sandbox, SyncedRepository(sandbox))
        await _play(stage, health)
        if keep:
            await _stay_up(stage)
    _console.print("\nDone. `steppin demo --keep` stays up for commits of your own.")


async def _play(stage: "_Stage", health: story.Health) -> None:
    await _scene("1. The Rollout has a standing pin")
    stage.repository.commit(story.files(story.GOOD, health), f"Deploy {story.GOOD}")
    await stage.sync(new_lines_with="pauseAtStep")
    await stage.reaches(Reason.FIRST_DEPLOY, "100%")

    await _scene("2. A new version is held at that pin")
    stage.repository.commit(story.files(story.BAD, health), f"Release {story.BAD}")
    await stage.sync()
    await stage.reaches(Reason.HELD, "10%")
    await stage.steppin("status", story.NAME)

    await _scene("3. An approval lets this one version go further")
    await stage.steppin("promote", story.NAME, "--commit")
    await stage.sync()
    await stage.reaches(Reason.HELD, "50%")
    await stage.steppin("wait", story.NAME)

    await _scene("4. At 50% it fails its analysis, and Argo aborts the release")
    health.is_ok = False
    await stage.reaches(Reason.ABORTED, "0%")
    health.is_ok = True
    await stage.steppin("status", story.NAME)

    await _scene("5. A rollback takes it out of Git")
    await stage.steppin("rollback", story.NAME, "--live", "--commit")
    await stage.sync()
    await stage.reaches(Reason.ROLLED_BACK, "100%")
    await stage.steppin("wait", story.NAME)


async def _scene(title: str) -> None:
    if sys.stdout.isatty():
        await asyncio.sleep(_READING_SECONDS)
    _console.print(f"\n== {title} ==", style="bold")


@dataclass(frozen=True)
class _Stage:
    sandbox: Sandbox
    repository: "SyncedRepository"

    async def sync(self, new_lines_with: str | None = None) -> None:
        """Shows the last commit, and applies it."""
        lines = self.repository.changed_lines(new_lines_with)
        _console.print(draw_commit(self.repository.head, lines))
        await self.repository.sync()

    async def reaches(self, reason: Reason, traffic: str) -> None:
        """Waits for that, and for the analysis of a release in flight to have a measurement."""
        releases = Releases(self.sandbox.client)
        await eventually(
            lambda: releases.one(self.repository.NAMESPACE, story.NAME),
            lambda view: (
                view
                and (view.readiness.reason, view.traffic) == (reason, traffic)
                and (reason != Reason.HELD or any(each.successful for each in view.metrics or ()))
            ),
            what=f"{story.NAME} to be {reason} at {traffic}",
            interval=0.2,
        )

    async def steppin(self, *words: str) -> None:
        """Runs the very command that it shows, in the repository."""
        _console.print(f"\n$ steppin {' '.join(words)}", style="bold cyan")
        environment = self.repository.environment | {"KUBECONFIG": str(self.sandbox.kubeconfig)}
        process = await asyncio.create_subprocess_exec(
            sys.executable, "-m", "steppin", *words, cwd=self.repository.folder, env=environment
        )
        try:
            if code := await process.wait():
                raise SandboxError(f"steppin {words[0]} exited with {code}.")
        finally:
            if process.returncode is None:
                process.kill()


async def _stay_up(stage: _Stage) -> None:
    programs = os.pathsep.join(map(str, (Path(sys.executable).parent, control_plane_folder())))
    _console.print(
        "\nThe sandbox stays up until Ctrl-C, and applies each commit. In another terminal:\n\n"
        f"  export KUBECONFIG={stage.sandbox.kubeconfig}\n"
        f'  export PATH="{programs}{os.pathsep}$PATH"\n'
        f"  cd {stage.repository.folder}\n"
        "  steppin status --watch"
    )
    synced = stage.repository.head
    while True:
        await asyncio.sleep(0.3)
        if (head := stage.repository.head) == synced:
            continue
        synced = head
        try:
            await stage.sync()
        except SandboxError as error:
            _console.print(f"  {error}", style="red")
