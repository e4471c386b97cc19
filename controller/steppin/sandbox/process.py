"""Child processes and temporary folders that never outlive this process.

Each has a guard: a shell that reads a pipe from us and cleans up when the pipe closes. The
kernel closes it however we end, so this needs no signal handler and covers SIGKILL.
"""

import asyncio
import os
import shutil
import signal
import subprocess
import tempfile
import time
from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Self

from steppin.sandbox.errors import SandboxError

_START_SECONDS = 120
_STOP_SECONDS = 40
_POLL_SECONDS = 0.02


def _guard(cleanup: str, *arguments: str) -> subprocess.Popen[bytes]:
    # A process group of its own keeps the terminal's Ctrl-C away from it.
    return subprocess.Popen(
        ["/bin/sh", "-c", f"read _; {cleanup}", "guard", *arguments],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        process_group=0,
    )


@contextmanager
def private_folder() -> Iterator[Path]:
    folder = tempfile.mkdtemp(prefix="steppin-sandbox-")
    # The wait lets the other guards end the processes that write here.
    with _guard('[ ! -d "$1" ] || { sleep 1; rm -rf "$1"; }', folder):
        try:
            yield Path(folder)
        finally:
            shutil.rmtree(folder, ignore_errors=True)


class Process:
    """A program that can be started, ended and started again. Its output goes to `log`.

    As a context manager, it runs for the length of the block.
    """

    def __init__(
        self,
        command: Sequence[str | Path],
        log: Path,
        *,
        is_ready: Callable[[], Awaitable[bool]] | None = None,
        environment: Mapping[str, str] | None = None,
        folder: Path | None = None,
    ) -> None:
        self.command = [str(word) for word in command]
        self.log = log
        self._is_ready = is_ready
        self._environment = environment or {}
        self._folder = folder
        self._child: subprocess.Popen[bytes] | None = None
        self._guard: subprocess.Popen[bytes] | None = None

    async def __aenter__(self) -> Self:
        await self.start()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.kill()

    @property
    def pid(self) -> int:
        return self._started().pid

    @property
    def running(self) -> bool:
        return self._child is not None and self._child.poll() is None

    def log_tail(self, lines: int = 20) -> str:
        return "\n".join(self.log.read_text(errors="replace").splitlines()[-lines:])

    async def start(self) -> None:
        """Starts the program unless it is running, and waits until it is ready."""
        if self.running:
            return
        await self.kill()
        try:
            self._spawn()
            await self._wait_until_ready()
        except BaseException:
            await self.kill()
            raise

    async def kill(self) -> None:
        """Sends SIGKILL to the program and to whatever it started."""
        # No await in here: a cancelled task must still finish its clean-up.
        if self._guard is not None:
            with self._guard as guard:
                self._guard = None
                os.killpg(guard.pid, signal.SIGKILL)
        if self._child is not None:
            self._child.kill()
            self._child.wait()

    async def stop(self) -> int:
        """Sends SIGTERM and returns the exit code, which is -9 if the program had to be killed."""
        child = self._started()
        child.terminate()
        deadline = time.monotonic() + _STOP_SECONDS
        while self.running and time.monotonic() < deadline:
            await asyncio.sleep(_POLL_SECONDS)
        await self.kill()
        return child.returncode

    async def restart(self) -> None:
        await self.kill()
        await self.start()

    def _started(self) -> subprocess.Popen[bytes]:
        if self._child is None:
            raise SandboxError(f"{self.log.stem} has not been started.")
        return self._child

    def _spawn(self) -> None:
        self._guard = _guard("kill -s KILL 0")
        with self.log.open("ab") as log:
            try:
                self._child = subprocess.Popen(
                    self.command,
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=log,
                    env={**os.environ, **self._environment},
                    cwd=self._folder,
                    process_group=self._guard.pid,
                )
            except OSError as error:
                raise SandboxError(f"Cannot run {self.command[0]}: {error.strerror}.") from error

    async def _wait_until_ready(self) -> None:
        deadline = time.monotonic() + _START_SECONDS
        while self._is_ready and not await self._is_ready():
            if not self.running:
                raise self._failure(f"ended with code {self._started().returncode} as it started")
            if time.monotonic() > deadline:
                raise self._failure(f"was not ready after {_START_SECONDS} s")
            await asyncio.sleep(0.1)

    def _failure(self, problem: str) -> SandboxError:
        return SandboxError(f"{self.log.stem} {problem}. Its log ends:\n{self.log_tail()}")
