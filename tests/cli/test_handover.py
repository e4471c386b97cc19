"""`status` and `history` tell someone who takes over a release what they need."""

import asyncio
import json
import os
import subprocess
import sys
from contextlib import suppress

import click
import pytest

from steppin.cli.output.text import spell_age
from steppin.cluster.resources import ROLLOUTS
from steppin.cluster.status import after_suspension
from steppin.sandbox.waiting import eventually
from tests.support.app import App
from tests.support.manifests import NGINX, PAUSE, analysis_template, blue_green, canary, runs
from tests.support.pace import killed
from tests.support.states import WEIGHTS, observed, rollout, status

LONG = "a-version-with-a-name-as-long-as-those-that-pipelines-give-0123456789abcdef"


@pytest.fixture
async def held(sandbox, steppin, metric):
    """Its background analysis fails each measurement, and has not yet failed too many."""
    strategy = canary(20, PAUSE, 60, analysis=runs("failing"))
    async with App.judged(sandbox, strategy) as app:
        failing = analysis_template("failing", f"{metric.url}/{app.namespace}/bad")
        failing["spec"]["metrics"][0] |= {"interval": "1s", "failureLimit": 500}
        await app.apply(failing)
        await app.deploy("20%")
        await app.commit(LONG, "20%")
        await app.holds()
        yield app


async def as_json(app, *arguments):
    return json.loads((await app.steppin("status", *arguments, "-o", "json")).stdout)


def in_a_terminal(*arguments):
    screen, terminal = os.openpty()
    command = sys.executable, "-m", "steppin", *arguments
    with subprocess.Popen(command, stdout=terminal, env=os.environ | {"COLUMNS": "80"}):
        os.close(terminal)
        shown = b""
        with os.fdopen(screen, "rb", buffering=0) as file, suppress(OSError):  # As Linux ends one.
            while more := file.read(4096):
                shown += more
    return click.unstyle(shown.decode()).splitlines()


async def test_one_rollout(held):
    told = await eventually(
        lambda: as_json(held, "web"), lambda told: any(each["failed"] for each in told["analyses"])
    )
    assert told["heldSince"] == (await held.pin_status())["arrivedAt"]
    assert (told["stableImages"], told["steppinAnswers"]) == (["web:blue"], True)
    assert told["next"] == f"steppin promote {held.namespace}/web --commit"
    text = " ".join((await held.steppin("status", "web")).stdout.split())
    for words in ("stable web:blue", "answer: Running,", "failed (failureLimit 500)", "held for"):
        assert words in text


async def test_it_is_not_ready_once_steppin_has_gone(held, steppin):
    async with killed(steppin):
        one, (listed,) = await as_json(held, "web"), (await as_json(held))["items"]
    for told in (one, listed):
        assert (told["state"], told["reason"]) == ("Stalled", "GateUnavailable")
        assert told["steppinAnswers"] is False


async def test_an_abort_shows_while_steppin_is_down(held, steppin):
    async with killed(steppin):
        await held.set_status(abort=True)
        told = await eventually(lambda: as_json(held, "web"), lambda told: told["traffic"] == "0%")
        assert told["heldSince"] is None
        await eventually(lambda: held.steppin("status", "web"), lambda ran: "aborted" in ran.stdout)


async def test_a_list_is_narrowed_and_fits_a_terminal(held):
    other, selector = held.rollout_manifest(LONG, {}), f"team={held.namespace}"
    other["metadata"] = {"name": "api", "labels": {"team": held.namespace}}
    other["spec"]["replicas"] = 0
    await held.apply(other)

    async def names(*arguments):
        return [each["name"] for each in (await as_json(held, *arguments))["items"]]

    assert await names("-l", selector) == ["api"]
    assert await names("--in-flight") == await names("--held-for", "0s") == ["web"]
    assert await names("--held-for", "24h") == []

    for command in (
        ("status",),
        ("status", "-A", "-l", selector),  # Other tests' Rollouts would widen the columns.
        ("status", "web"),
        ("history", "web", "--only", "cluster"),
    ):
        lines = await asyncio.to_thread(in_a_terminal, *command, *held.flags)
        assert all(len(line) <= 80 or LONG in line for line in lines)
        assert len(lines[1]) <= 80
        assert any(LONG[-10:] in line for line in lines), lines
    await held.client.delete(ROLLOUTS, held.namespace, "api")


DYNAMIC = canary(20, 80, trafficRouting=NGINX, dynamicStableScale=True)


@pytest.mark.parametrize(
    ("strategy", "pin", "state", "words"),
    [
        (WEIGHTS, "20%", status(3), "goes from 80% to 20%"),
        (WEIGHTS, "80%", status(3), "stays at 80%"),
        (WEIGHTS, "20%", status(3, promoteFull=True), "goes on to 100%"),
        (WEIGHTS, "20%", status(4, stableRS="green"), "stays where it is"),
        (WEIGHTS, "7%", status(3), "invalid"),
        (DYNAMIC, "20%", status(1), "stays at 80%, and stalls"),
        (blue_green(), "preview", status(blueGreen={"activeSelector": "green"}), "stays at 100%"),
    ],
)
def test_what_the_end_of_a_suspension_does(strategy, pin, state, words):
    assert words in after_suspension(observed(rollout(strategy, pin, state, suspend="true")))


def test_ages():
    assert list(map(spell_age, (59, 60, 3660, 2 * 86400))) == ["<1m", "1m", "1h1m", "2d"]
