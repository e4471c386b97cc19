"""How long the long tests are, and how they share their waiting."""

import asyncio
import os
import signal
from contextlib import asynccontextmanager, contextmanager, suppress

LONG = bool(os.environ.get("STEPPIN_LONG"))
FIRST_SEED = int(os.environ.get("STEPPIN_SEED", "1"))


def times(in_ci, in_full):
    return in_full if LONG else in_ci


async def together(*scenarios):
    """Runs them side by side, so that their settling and their delays overlap."""
    async with asyncio.TaskGroup() as tasks:
        running = [tasks.create_task(scenario) for scenario in scenarios]
    return [task.result() for task in running]


@asynccontextmanager
async def killed(process):
    await process.kill()
    try:
        yield
    finally:
        await process.start()


@contextmanager
def frozen(process):
    """With its plugins. Unlike a restart, this does not make it look at everything again."""
    group = os.getpgid(process.pid)
    os.killpg(group, signal.SIGSTOP)
    try:
        yield
    finally:
        os.killpg(group, signal.SIGCONT)


@asynccontextmanager
async def running(coroutine):
    """Runs a coroutine beside the test. If it fails, so does the test."""
    task = asyncio.create_task(coroutine)
    try:
        yield task
    finally:
        task.cancel()
        with suppress(asyncio.CancelledError):
            await task
