"""Removing a pin lifts steppin's own hold, and gives the release back to Argo."""

from tests.support.manifests import (
    ANNOTATION,
    COMPANION,
    PAUSE,
    WORKLOAD,
    blue_green,
    canary,
    timed_pause,
)
from tests.support.pace import together

AT_ARGOS_PAUSE = {"pauses": ["CanaryPauseStep"], "stable": "blue"}
# The strategy, the pin that holds, and where Argo alone comes to rest.
HOLDS = [
    (canary(20, PAUSE, 60, PAUSE), "20%", {"index": 1, **AT_ARGOS_PAUSE}),
    (canary(20, 40, PAUSE, 60), "20%", {"index": 2, **AT_ARGOS_PAUSE}),
    (canary(20, timed_pause(1), 60, PAUSE), "20%", {"index": 3, **AT_ARGOS_PAUSE}),
    (blue_green(), "preview", {"active": "blue", "pauses": ["BlueGreenPause"]}),
]


async def test_the_release_stops_at_argos_own_pause_until_end_passes_it(deployed):
    async def story(via, strategy, pin, rest):
        app = await deployed(strategy, pin, via=via)
        await app.commit("green", pin)
        await app.holds()
        await app.commit("green")
        await app.reaches(reason="Unpinned", marked=False, **rest)
        await app.commit("green", "end")
        await app.serves_only("green", reason="Finished")

    await together(*(story(via, *e) for via in (ANNOTATION, COMPANION, WORKLOAD) for e in HOLDS))


async def test_with_no_such_pause_it_finishes_and_otherwise_a_person_may_promote_it(deployed):
    async def story(via, steps):
        app = await deployed(canary(*steps), "20%", via=via)
        await app.commit("green", "20%")
        await app.holds()
        await app.commit("green")
        if PAUSE in steps:
            await app.reaches(reason="Unpinned", marked=False, **AT_ARGOS_PAUSE)
            await app.promote()
        await app.serves_only("green", reason="Finished")

    ladders = (20, 60), (20, PAUSE, 60)
    await together(*(story(via, steps) for via in (ANNOTATION, COMPANION) for steps in ladders))
