"""Many releases, and a seeded walk through everything that can happen to one."""

import random
from functools import partial
from itertools import islice

import pytest

from steppin.kube.errors import ApiError
from steppin.sandbox.pods import STARTUP_SECONDS
from steppin.sandbox.waiting import eventually
from tests.support import mishaps
from tests.support.app import outage
from tests.support.judge import limit_of
from tests.support.manifests import (
    ISTIO,
    NGINX,
    PAUSE,
    PING_PONG,
    SUBSETS,
    TRAEFIK,
    analysis,
    approval,
    canary,
    real_canary,
    timed_pause,
)
from tests.support.pace import FIRST_SEED, killed, times, together

LADDERS = [
    canary(20, 40, 60, 80),
    canary(10, PAUSE, 50, PAUSE),
    canary(25, 50, PAUSE, 75),
    canary(30, timed_pause(1), 70, analysis("good")),
    canary(50),
]
REAL_LADDERS = [real_canary(20, 60), real_canary(10), real_canary(25, 50)]
ROUTERS = [TRAEFIK, PING_PONG, SUBSETS, NGINX, ISTIO]
NEEDS_A_PERSON = {
    "Aborted",
    "AbortedBefore",
    "ImagesNotApproved",
    "InsideRollbackWindow",
    "Unpinned",
}


async def test_releases_in_quick_succession_all_finish(deployed):
    app = await deployed(canary(20, PAUSE, 60, PAUSE))
    for release in range(times(in_ci=8, in_full=100)):
        await app.commit(f"v{release}", "end")
        await app.serves_only(f"v{release}")


class Walker:
    """Knows only what Git and a person did, and from that where the Rollout must end."""

    def __init__(self, app, seed, steppin):
        self.app, self.random, self.steppin = app, random.Random(seed), steppin
        self.colours, self.token = [app.colour], {}
        self.ladders = LADDERS if app.strategy is LADDERS[0] else REAL_LADDERS

    async def move(self):
        commits = [self.release, self.repin, self.edit_steps, self.resize, self.revert, self.revert]
        pins = [self.unpin, self.approve, self.name_images]
        await self.random.choice([*commits, *pins, self.abort, self.abort, self.retry])()
        if self.random.random() < 0.3:
            await self.random.choice(mishaps.ALL)(self.app, self.random)
        if self.random.random() < 0.4:
            await self.app.overwrite(services=False)

    async def release(self):
        self.colours.append(f"v{len(self.colours)}")
        await self.commit(self.colours[-1])

    async def repin(self):
        await self.commit(self.app.colour)

    async def unpin(self):
        await self.app.commit(self.app.colour, **self.token)

    async def approve(self):
        app, pin = self.app, self.any_pin()
        approved = approval(pin, app.colour)
        limit = limit_of(app.strategy, pin)
        await app.commit(app.colour, 0, approved=approved, limit=limit, **self.token)

    async def name_images(self):
        named = self.random.choice(self.colours[-2:])
        await self.commit(self.random.choice(self.colours[-2:]), forImages=[f"web:{named}"])

    async def edit_steps(self):
        steps = self.random.choice(self.ladders)["canary"]["steps"]
        self.app.strategy = {"canary": self.app.strategy["canary"] | {"steps": steps}}
        await self.repin()

    async def resize(self):
        self.app.replicas = mishaps.any_size(self.app, self.random)
        await self.repin()

    async def revert(self):
        await self.commit(self.random.choice(self.colours[-3:]))

    async def abort(self):
        """What follows an abort is most of the point, so it leads on to one of those moves."""
        app, state = self.app, await self.app.state()
        if state["current"] == state["stable"] or state["reason"] != "Held":
            return
        await app.set_status(abort=True)
        if self.steppin.running:
            await app.reaches(reason="Aborted")
        await self.random.choice([self.approve, self.edit_steps, self.come_back])()

    async def come_back(self):
        colour, stable = self.app.colour, (await self.app.state())["stable"]
        await self.commit(stable)
        await self.app.reaches(current=stable)
        await self.commit(colour)

    async def retry(self):
        try:
            await self.app.set_status(abort=False)
        except ApiError as error:
            if "steppin" not in error.message:  # It refuses for a version that is kept down.
                raise

    async def new_token(self):
        self.token = {"retry": f"token-{len(self.app.commits)}"}
        await self.repin()

    def any_pin(self):
        steps = range(len(self.app.strategy["canary"]["steps"]))
        return self.random.choice([*steps, *steps, "end"])

    async def commit(self, colour, **options):
        await self.app.commit(colour, self.any_pin(), **self.token, **options)

    async def arrive(self):
        """Takes the way out that the status names, until it is Ready."""
        app, reason = self.app, None
        await mishaps.recover(app)
        while (state := await self._rests(other_than=reason))["ready"] != "True":
            reason = state["reason"]
            await self._way_out(reason)()
        # Only now is the switch webhook sure to be up, and to know of the pin.
        await app.overwrite(services=app.commits[-1].pinned)
        await app.put_right()
        if state["stable"] == app.colour:
            await app.serves_only(app.colour)
        else:
            assert state["index"] in (limit_of(app.strategy, app.pin), app.commits[-1].limit)

    def _way_out(self, reason):
        if reason == "InsideRollbackWindow":
            return partial(mishaps.delete_the_new_replica_set, self.app, self.random)
        if reason == "Aborted" and self.app.commits[-1].names_it:
            return self.random.choice([self.retry, self.new_token])
        return self.new_token if reason.startswith("Aborted") else self.repin

    async def _rests(self, other_than):
        def rests(state):
            stuck = state["reason"] in NEEDS_A_PERSON - {other_than}
            return state["current"] == self.app.colour and (state["ready"] == "True" or stuck)

        what = f"{self.app.namespace} to rest, after {other_than}"
        return await eventually(self.app.state, rests, what=what, timeout=60, interval=0.1)


@pytest.mark.parametrize("seed", range(FIRST_SEED, FIRST_SEED + times(in_ci=1, in_full=3)))
async def test_a_random_walk_never_passes_a_pin_and_ends_where_git_says(
    deployed, sandbox, steppin, seed
):
    window = {"rollbackWindow": {"revisions": 2}}
    delays = {"scaleDownDelaySeconds": 1, "abortScaleDownDelaySeconds": 1}
    routed = (real_canary(20, 60, trafficRouting=each, **delays) for each in ROUTERS)
    apps = await together(
        deployed(LADDERS[0], "0", **(window if seed % 2 else {})),
        deployed(REAL_LADDERS[0], "0", replicas=3, **({} if seed % 2 else window)),
        *(deployed(each, "0", replicas=2) for each in islice(routed, times(in_ci=3, in_full=5))),
    )
    for app in apps[(seed + 1) % 2 :: 2]:
        app.pod_annotations = {STARTUP_SECONDS: "0.3"}
        await app.commit("slow", "end")
        await app.serves_only("slow")
    walkers = [Walker(app, f"{seed}/{number}", steppin) for number, app in enumerate(apps)]

    async def stroll(walker):
        for _ in range(walker.random.randint(1, 5)):
            await walker.move()

    for turn in range(times(in_ci=6, in_full=24)):
        victim = {2: steppin, 4: sandbox.argo}.get(turn % 6)
        await together(*map(stroll, walkers))
        if victim:
            async with outage(steppin, apps) if victim is steppin else killed(victim):
                await together(*map(stroll, walkers))
        await together(*(walker.arrive() for walker in walkers))
