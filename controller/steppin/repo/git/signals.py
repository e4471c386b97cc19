"""Puts off Ctrl-C and its like, so that an edit stops only where it can be undone."""

import os
import signal
import subprocess
import threading
from collections.abc import Callable
from contextlib import ExitStack

from steppin.repo.errors import RepoError

_ENDINGS = [each for each in signal.Signals if each.name in ("SIGINT", "SIGTERM", "SIGHUP")]
_POLL_SECONDS, _HOOK_GRACE_SECONDS = 0.05, 3


class Signals(ExitStack):
    """Notes the signals that would end the command, until its block ends."""

    def __init__(self) -> None:
        super().__init__()
        self._caught: list[int] = []
        self._handle(lambda number, _: self._caught.append(number))

    def check(self) -> None:
        """Raises if one has come."""
        if self._caught:
            raise RepoError("interrupted.")

    def ignore(self) -> None:
        """Ignores any more. So do the programs that are started from now on, to tidy up."""
        self._handle(signal.SIG_IGN)

    def wait_for(self, program: "subprocess.Popen[bytes]") -> str | None:
        """Lets a program end, or ends it after a signal. Returns what it said, if it failed."""
        said = b""
        with program:
            while program.returncode is None:
                if stopping := bool(self._caught):
                    program.terminate()
                try:
                    # This waits for its hooks too, which may have files of their own to put back.
                    seconds = _HOOK_GRACE_SECONDS if stopping else _POLL_SECONDS
                    said = b"".join(program.communicate(timeout=seconds))
                except subprocess.TimeoutExpired:
                    continue
        return os.fsdecode(said).strip() if program.returncode else None

    def _handle(self, handler: Callable[..., None] | signal.Handlers) -> None:
        for each in _ENDINGS if threading.current_thread() is threading.main_thread() else ():
            if signal.getsignal(each) not in (signal.SIG_IGN, None):
                self.callback(signal.signal, each, signal.signal(each, handler))
