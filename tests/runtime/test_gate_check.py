"""The gate check believes only a failure that lasts, and only while a Rollout needs the gate."""

import asyncio

import pytest

from steppin.cluster.gate_probe import GateProblem
from steppin.core.admission.webhooks import PROBE_ANSWER
from steppin.kube.errors import ApiError, NotFound
from steppin.runtime import gate_check
from steppin.runtime.gate_check import GateCheck
from steppin.sandbox.waiting import eventually
from tests.support.pace import running

UNREACHABLE = ApiError(500, 'failed calling webhook "gate.steppin.dev": connection refused')
ANSWER = {"status": {"message": PROBE_ANSWER}}


class Server:
    """Answers each dry run with what the test gives it next."""

    def __init__(self):
        self.answers = asyncio.Queue()

    async def answer(self, *answers):
        for answer in answers:
            self.answers.put_nowait(answer)
        await eventually(self.answers.empty)

    async def patch(self, *_, **__):
        answer = await self.answers.get()
        if isinstance(answer, Exception):
            raise answer
        return answer

    async def scan(self, *_, **__):
        await asyncio.Future()


@pytest.fixture(autouse=True)
def _no_waiting(monkeypatch):
    monkeypatch.setattr(gate_check, "_SECONDS_BETWEEN_PROBES", 0)


async def test_a_brief_failure_changes_no_status():
    server, changes = Server(), []
    check = GateCheck(server, lambda: changes.append(check.problem))
    async with running(check.run()):
        check.needed(("shop", "web"))
        await server.answer(UNREACHABLE, UNREACHABLE, UNREACHABLE, ANSWER)
    assert changes == []


async def test_the_alarm_ends_with_the_last_pinned_rollout():
    server = Server()
    check = GateCheck(server, lambda: None)
    async with running(check.run()):
        check.needed(("shop", "web"))
        await server.answer(*[UNREACHABLE] * 4)
        assert (check.problem, check.failing) == (GateProblem.UNREACHABLE, True)
        await server.answer(NotFound(404, "no such Rollout"))
        assert not check.failing
