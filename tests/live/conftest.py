from contextlib import AsyncExitStack

import pytest

from steppin.sandbox.errors import SandboxError
from tests.support.live.cluster import LiveCluster


@pytest.fixture(scope="module")
async def live():
    """With steppin running. It ends with the module, to leave the cores to the other suites."""
    async with AsyncExitStack() as stack:
        try:
            started = await stack.enter_async_context(LiveCluster.start())
        except SandboxError as error:
            problem = f"{error}\nTo leave this suite out: make test PYTEST_ARGS=--ignore=tests/live"
            raise pytest.fail.Exception(problem, pytrace=False) from None
        await started.sandbox.start_steppin()
        yield started
