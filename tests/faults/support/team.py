"""One team that ships release after release, and keeps its own account of them."""

import pickle
import random
import time
from collections import Counter
from itertools import cycle
from typing import NamedTuple

from steppin.sandbox.pods import STARTUP_SECONDS
from steppin.sandbox.waiting import eventually
from tests.faults.support.steadfast import GaplessRecording
from tests.support import mishaps
from tests.support.app import App
from tests.support.judge import UNLIMITED, judge, left_overwritten, limit_of
from tests.support.manifests import (
    ANNOTATION,
    CLEARANCE,
    COMPANION,
    NGINX,
    PAUSE,
    SUBSETS,
    TRAEFIK,
    approval,
    blue_green,
    canary,
    real_canary,
)
from tests.support.pace import times

# Longer than any run of faults.
STUCK_SECONDS = 240
HISTORY_LENGTH = 12
_RELEASES_PER_INCIDENT = times(in_ci=2, in_full=4)

_PAUSES = canary(20, PAUSE, 60)
_PINS = ("20%", "60%")
# Old pods go if a whole delay passes at the switch with no leader, so this one outlasts any fault.
_BLUE_GREEN = blue_green(scaleDownDelaySeconds=300, abortScaleDownDelaySeconds=1)
_DELAYS = {"scaleDownDelaySeconds": 1, "abortScaleDownDelaySeconds": 1}
_WINDOWED = "canary with a rollbackWindow"
KINDS = {
    "canary behind Traefik": (real_canary(20, 60, trafficRouting=TRAEFIK, **_DELAYS), ANNOTATION),
    "blue/green": (_BLUE_GREEN, ANNOTATION),
    "companion canary": (real_canary(20, 60), COMPANION),
    "canary by subsets": (real_canary(20, 60, trafficRouting=SUBSETS, **_DELAYS), ANNOTATION),
    "companion blue/green": (_BLUE_GREEN, COMPANION),
    "canary behind nginx": (real_canary(20, 60, trafficRouting=NGINX, **_DELAYS), ANNOTATION),
    _WINDOWED: (_PAUSES, ANNOTATION),
}


class Wait(NamedTuple):
    seconds: float
    began: float
    reports: list
    """What the RolloutPin said, and from which second on."""


class Team:
    def __init__(self, sandbox, number, seed):
        self.kind = list(KINDS)[number % len(KINDS)]
        strategy, via = KINDS[self.kind]
        self.app = App(sandbox, f"team-{number}", strategy, via=via, replicas=3)
        self.app.recording = GaplessRecording(sandbox.client, self.app.namespace)
        if number // len(KINDS) % 2:
            self.app.pod_annotations = {STARTUP_SECONDS: "0.5"}
        self.blue_green = "blueGreen" in strategy
        self.start = "preview" if self.blue_green else "20%"
        incidents = [self.comes_back, self.retried_by_hand, self.goes_unnamed]
        if self.blue_green or strategy is _PAUSES:
            incidents.append(self.loses_its_pin)
        turn = number % len(incidents)
        incidents = incidents[turn:] + incidents[:turn]
        if self.kind == _WINDOWED:
            self.app.spec = {"rollbackWindow": {"revisions": 2}}
            incidents.insert(0, self.comes_back_inside_the_window)
        self._coming = cycle(incidents)
        self.dice = random.Random(f"{seed}/{number}")
        self.stable = "blue"
        self.releases, self.incidents = Counter(), Counter()
        self.longest_wait = Wait(0, 0, [])
        self._history = [["blue", "Completed"]]

    async def begin(self, metric):
        await self.app.sandbox.create_namespace(self.app.namespace)
        await self.app.apply(*metric.templates(self.app))
        await self.app.recording.start()
        await self.app.deploy(self.start)

    async def release(self):
        colour = f"v{self.releases.total()}"
        ending = self.dice.choices(["finished", "reverted", "rolled back"], [7, 2, 1])[0]
        count = self.dice.choice([1, 1, 2])
        if self.blue_green:
            pins = ["preview"] if ending == "reverted" else ["preview", "promote"][-count:]
        else:
            pins = self.dice.sample(_PINS, count)  # Up, or back down.
        if self.releases.total() % _RELEASES_PER_INCIDENT == 0:
            incident = next(self._coming)
            await self._commit(colour, self.start)
            await self._holds(colour, self.start)
            await incident(colour)
            await self._holds(colour, self.start)
            self.incidents[incident.__name__] += 1
        for pin in pins:
            await self._commit(colour, pin)
            await self.dice.choice(mishaps.ALL)(self.app, self.dice)
            await mishaps.recover(self.app)
            await self._holds(colour, pin)
            await self.app.overwrite()
            await self._is_put_right()

        if ending == "reverted":
            await self._commit(self.stable, pins[0])
            await self._serves(self.stable)
            self._history.append([colour, "Reverted"])
        else:
            await self._commit(colour, "end")
            await self._serves(colour)
            self._history.append([colour, "Completed"])
        if ending == "rolled back":
            await self._commit(self.stable, pins[0])
            await self._serves(self.stable)
            self._history[-1][1] = "Reverted"
            self._history.append([self.stable, "Completed"])
        elif ending == "finished":
            self.stable = colour
        await self._check_history(colour, pins)
        self.releases[ending] += 1

    async def comes_back(self, colour):
        """Each incident begins and ends with the version held at its first pin."""
        await self._abort(colour)
        await self._commit(self.stable, self.start)
        await self._serves(self.stable)
        self._history.append([colour, "Aborted"])
        await self._commit(colour, self.dice.choice([self.start, "end"]))
        await self._stays_down(colour, "AbortedBefore")
        await self._commit(colour, self.start)
        await self._stays_down(colour, "AbortedBefore")
        await self._commit(colour, self.start, retry=colour)

    async def retried_by_hand(self, colour):
        await self._abort(colour)
        await self.app.commit(colour, self.start, approved=approval("end", colour), limit=UNLIMITED)
        await self.app.reaches(timeout=STUCK_SECONDS, reason="Aborted")
        async with self.app.as_a_person():
            await self.app.set_status(abort=False)

    async def loses_its_pin(self, colour):
        # A setting is left, or the companion would be pruned and a fault could cost its history.
        await self.app.commit(colour, expediteRollback=True)
        await self.app.reaches(timeout=STUCK_SECONDS, reason="Unpinned", stable=self.stable)
        await self._commit(colour, self.start)

    async def goes_unnamed(self, colour):
        await self.app.commit(colour, self.start, forImages=[f"web:{self.stable}"])
        await self._stays_down(colour, "ImagesNotApproved")
        await self._commit(colour, self.start)

    async def comes_back_inside_the_window(self, colour):
        app, self.stable = self.app, f"{colour}-fix"
        await app.next_second()
        await self._commit(self.stable, "end")
        await self._serves(self.stable)
        self._history += [[colour, "Superseded"], [self.stable, "Completed"]]
        await self._commit(colour, self.start)
        await self._stays_down(colour, "InsideRollbackWindow")
        await mishaps.delete_the_new_replica_set(app, self.dice)

    async def judged(self, outages, folder):
        """The number of writes that were judged. What the judge rejects is kept in the folder."""
        moments = await self.app.put_right(STUCK_SECONDS)
        evidence = moments, self.app.commits, outages, self.app.by_hand, self.app.overwrites
        try:
            judge(*evidence)
        except AssertionError as error:
            (folder / f"{self.app.namespace}.pickle").write_bytes(pickle.dumps(evidence))
            error.add_note(f"It is {self.app.namespace} ({self.kind}). The outages were {outages}.")
            raise
        return len(moments)

    async def _commit(self, colour, pin, **options):
        # A fault can part a commit's two writes by more than the settling time. forImages is
        # the remedy for that, and lets them come in either order.
        bound = {"forImages": [f"web:{colour}"]} if self.app.via == COMPANION else {}
        writes = await self.app.prepare(colour, pin, **bound, **options)
        for write in self.dice.sample(writes, len(writes)):
            await write()

    async def _is_put_right(self):
        app = self.app

        async def wrong():
            return left_overwritten([await app.recording.present()], app.overwrites)

        what = f"the routers of {app.namespace} ({self.kind}) to be put right"
        await eventually(
            wrong, lambda left: not left, what=what, timeout=STUCK_SECONDS, interval=0.5
        )

    async def _abort(self, colour):
        await self.app.set_status(abort=True)
        await self._stays_down(colour, "Aborted")
        await eventually(
            self.app.rollout,
            lambda rollout: (
                rollout["status"]["currentPodHash"] + "@"
                in rollout["metadata"]["annotations"].get(CLEARANCE, "")
            ),
            timeout=STUCK_SECONDS,
        )

    async def _stays_down(self, colour, reason):
        await self._arrives({reason}, current=colour, aborted=True)
        what = f"{self.app.namespace} ({self.kind}) to take the pods of {colour} away"
        await eventually(
            self.app.pods, lambda pods: colour not in pods, what=what, timeout=STUCK_SECONDS
        )

    async def _holds(self, colour, pin):
        if self.blue_green:
            place = {"active": colour if pin == "promote" else self.stable}
        else:
            place = {"index": limit_of(self.app.strategy, pin), "stable": self.stable}
        await self._arrives({"Held"}, current=colour, **place)

    async def _serves(self, colour):
        place = {"active": colour} if self.blue_green else {"pods": {colour: self.app.replicas}}
        await self._arrives({"Finished", "RolledBack", "ScalingDown"}, stable=colour, **place)

    async def _arrives(self, reasons, **place):
        app, started, reports = self.app, time.monotonic(), []

        def reported():
            # From the recording: dozens of teams polling would be most of the API server's load.
            status = app.recording.latest("RolloutPin")["status"]
            ready = status["conditions"][-1]
            said = (
                f"{status['images']} at {status.get('pin')}, {ready['reason']}: {ready['message']}"
            )
            if not reports or reports[-1][1] != said:
                reports.append((round(time.monotonic() - started), said))
            return status.get("pin"), status["images"], ready

        await eventually(
            reported,
            lambda seen: (
                seen[:2] == (app.pin, [f"web:{app.colour}"]) and seen[2]["reason"] in reasons
            ),
            what=f"{app.namespace} ({self.kind}) to bring {app.colour} to {app.pin}",
            timeout=STUCK_SECONDS,
            interval=0.2,
        )
        await app.reaches(timeout=STUCK_SECONDS, **place)
        wait = Wait(time.monotonic() - started, started, reports)
        self.longest_wait = max(self.longest_wait, wait)

    async def _check_history(self, colour, pins):
        def kept(reported):
            entries = [
                (each["images"][0].removeprefix("web:"), each) for each in reported["history"]
            ]
            # A full history keeps the stable versions, at the cost of the two oldest others.
            recent = self._history[-(HISTORY_LENGTH - 2) :]
            assert len(entries) == min(len(self._history), HISTORY_LENGTH)
            assert [[name, each["outcome"]] for name, each in entries[-len(recent) :]] == recent
            moves = iter(move["pin"] for move in dict(entries)[colour]["pins"])
            return all(pin in moves for pin in pins)

        what = f"the history of {self.app.namespace} to be {self._history}"
        await eventually(self.app.pin_status, kept, what=what, timeout=STUCK_SECONDS, interval=0.5)
