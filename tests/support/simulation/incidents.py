"""Seeded incidents: approvals, aborts, retries, versions that come back, and pins that go.

`Team` works out from Git and the aborts alone where each release must come to rest.
"""

from contextlib import suppress
from itertools import pairwise

from steppin.core.argo.template_id import template_id
from tests.support.judge import Commit, is_aborted, is_kept_down, limit_of, started_index, traffic
from tests.support.judge.overwrites import argo_only_scales
from tests.support.manifests import ANNOTATION, PAUSE, approval, template
from tests.support.simulation import disturbances
from tests.support.simulation.choices import any_pin, prepare
from tests.support.simulation.store import Refused

_MOVES = {
    "image": 4,
    "promote": 5,
    "come_back": 6,
    "abort": 5,
    "undo_and_heal": 3,
    "new_token": 2,
    "retry_by_hand": 3,
    "repin": 2,
    "unpin": 2,
    "name_images": 2,
    "edit_steps": 1,
    "make_it_again": 2,
    "autoscale": 1,
}


class Team:
    def __init__(self, world, strategy):
        self.world, self.random, self.strategy = world, world.random, strategy
        self.colours, self.pin = ["blue"], _start(strategy)
        self.approved = self.token = self.named = None
        self.approvals, self.used, self.aborted = [], [], set()
        self._had, self._ended, self._renewed, self._barred = [], [], False, False

    @property
    def colour(self):
        return self.colours[-1]

    @property
    def limit(self):
        """What the commit gives. The judge works out for itself what an abort takes from that."""
        standing = limit_of(self.strategy, self.pin)
        if not self._matches:
            return standing
        approved = limit_of(self.strategy, self.approved["pin"])
        spent = self.approved in self.used and not self._renewed
        return min(standing, approved) if spent else approved

    @property
    def _matches(self):
        return self.approved is not None and self.approved["images"] == [f"web:{self.colour}"]

    def commit(self):
        if self._matches:
            self._had.append(self.approved)
        self.world.commit(self.colour, self.strategy, self.pin, limit=self.limit, **self._options())

    def image(self):
        self._release(f"v{len(self.colours)}")

    def come_back(self):
        """As by `git revert`, an earlier approval may come back with the version."""
        colour = self.random.choice(self.colours[-3:])
        # In an outage, pods that are still there give blue/green a short cut past its pause.
        short_cut = "abortScaleDownDelaySeconds" in self.strategy.get("blueGreen", {})
        unguarded = self.random.random() < 0.25 and not short_cut
        self._release(colour, self.approvals[-2:], unguarded)

    def promote(self):
        bound = self.random.choice([None, template_id(template(self.colour))])
        self.approved = approval(any_pin(self.random, self.strategy), self.colour, bound)
        self.approvals.append(self.approved)
        self.named = None
        self.commit()
        self._note_abort()

    def repin(self):
        self.pin = any_pin(self.random, self.strategy)
        self.commit()

    def name_images(self):
        self.approved, self.named = None, self.random.choice([None, *self.colours[-2:]])
        self.commit()

    def edit_steps(self):
        if "canary" in self.strategy:
            self.world.come_to_rest()
            steps = [*self.strategy["canary"]["steps"], PAUSE]
            self.strategy = {"canary": self.strategy["canary"] | {"steps": steps}}
            self.commit()

    def autoscale(self):
        self.world.come_to_rest()
        disturbances.autoscale(self.world)
        self.world.come_to_rest()

    def abort(self):
        if self._in_flight():
            self.world.set_status(abort=True)
            self._note_abort()

    def new_token(self):
        if self._in_flight():
            self.token = f"token-{len(self.world.commits)}"
            self._renewed, self._barred, self._ended = True, False, []
            self.aborted.discard(self.colour)
            self.commit()
            self.world.come_to_rest()

    def retry_by_hand(self):
        world = self.world
        world.come_to_rest()
        kept_down, aborted = is_kept_down(world.status), is_aborted(world.status)
        with suppress(Refused):
            world.set_status(abort=False)
        assert is_kept_down(world.status) == kept_down
        if aborted and not world.status.get("abort"):
            self.aborted.discard(self.colour)
        else:
            assert not aborted or self._is_unnamed, "a person's retry was refused"
        world.come_to_rest()

    def make_it_again(self):
        """The way out of the window."""
        if self._in_flight():
            disturbances.delete_the_new_replica_set(self.world)

    def undo_and_heal(self):
        """steppin may see none of it, or only that the version has come back."""
        if not self._in_flight():
            return
        world, colour = self.world, self.colour
        # In an outage, Argo's short cuts past a blue/green pause and by its window are open.
        guarded = "blueGreen" in self.strategy or "rollbackWindow" in world.spec
        if not guarded and self.random.random() < 0.5:
            world.steppin.stop()
        self._begin(world.colour("stableRS"))
        while not (world.colour("currentPodHash") == self.colour and _at_ease(world)):
            world.run(10, seconds=1)
        self._begin(colour)

    def unpin(self):
        """An accident, which the next commit mends."""
        world = self.world
        if not self._in_flight():
            return
        stays = is_aborted(world.status) or world.reason in _UNTIL_A_TOKEN or self._barred
        self.approved = self.named = None
        world.commit(self.colour, self.strategy, None, **self._options())
        world.come_to_rest()
        if stays or is_kept_down(world.status):
            _assert_is_down(world)
        elif world.colour("stableRS") != self.colour:
            pause = "BlueGreenPause" if "blueGreen" in self.strategy else "CanaryPauseStep"
            pauses = [each["reason"] for each in world.status.get("pauseConditions", ())]
            # Inside its window, Argo leaves blue/green at the preview with no pause.
            stuck = "blueGreen" in self.strategy and "rollbackWindow" in world.spec and not pauses
            assert pauses == [pause] or stuck
            assert world.reason == "Unpinned"
        self.commit()
        world.come_to_rest()

    def assert_arrived(self):
        world = self.world
        if world.colour("stableRS") == self.colour:
            return
        if is_aborted(world.status):
            assert self.colour in self.aborted
        elif world.reason == "InsideRollbackWindow":
            assert "rollbackWindow" in world.spec
            assert self.colour in self.colours[:-1]
        elif self._is_unnamed or self._barred:
            assert world.reason == ("ImagesNotApproved" if self._is_unnamed else "AbortedBefore")
        else:
            self._assert_held()
            return
        _assert_is_down(world)

    def _assert_held(self):
        ended = self._matches and self.approved in self._ended
        limit = min(self.limit, limit_of(self.strategy, self.pin)) if ended else self.limit
        assert self.world.reason == "Held"
        assert limit == (started_index(self.world.status) if "canary" in self.strategy else 0)

    @property
    def _is_unnamed(self):
        return self.named not in (None, self.colour)

    def _options(self):
        images = self.named and [f"web:{self.named}"]
        options = {"approved": self.approved, "retry": self.token, "forImages": images}
        return {name: value for name, value in options.items() if value}

    def _in_flight(self):
        self.world.come_to_rest()
        return self.world.colour("stableRS") != self.colour

    def _note_abort(self):
        if is_aborted(self.world.status):
            self.world.come_to_rest()
        if is_aborted(self.world.status):  # It may have been the abort of the version before.
            self.aborted.add(self.colour)
            self._ended.append(self.approved)

    def _release(self, colour, approvals=(), unguarded=False):
        if colour == self.colour:
            return
        # An approval is used once steppin has seen it.
        self.world.come_to_rest()
        if self.world.colour("stableRS") == self.colour:
            self.aborted.discard(self.colour)
        if self.named and self.random.random() < 0.5:
            self.named = colour
        if approvals and self.random.random() < 0.5:
            self.approved, self.named = self.random.choice(approvals), None
            if self._matches and self.world.via != ANNOTATION:
                # It names the version that it replaces, and may arrive before the image.
                self._had.append(self.approved)
                early = self.colour, self.strategy, self.pin, self.world.store.version, self.limit
                self.world.commits.append(Commit.of(*early, **self._options()))
        if unguarded:
            self.world.steppin.stop()
        self._begin(colour)

    def _begin(self, colour):
        self.used, self._had, self._ended = [*self.used, *self._had], [], []
        self.colours.append(colour)
        self._renewed, self._barred = False, colour in self.aborted
        self.commit()


_UNTIL_A_TOKEN = "AbortedBefore", "InsideRollbackWindow"


def _start(strategy):
    return "preview" if "blueGreen" in strategy else 0


def _at_ease(world):
    return not world.argo.unsent and not world.status.get("abort")


def _assert_is_down(world):
    replica_set = world.store.moments[-1].replica_sets[world.colour("currentPodHash")]
    leaving = traffic.has_deadline(replica_set)
    assert leaving or not replica_set["spec"]["replicas"], f"it has pods, with {world.reason}"
    shares = traffic.read(world.store.moments[-1], world.commits[-1].strategy).amounts
    unmended = world.overwrites and argo_only_scales(world.store.moments[-1])
    assert unmended or not shares[world.status["currentPodHash"]], f"traffic, with {world.reason}"


def play_incidents(world, any_strategy):
    """Returns the number of releases: the commits that changed the template."""
    random = world.random
    strategy = prepare(world, any_strategy)
    if random.random() < 0.3:  # So that an aborted version comes back to pods that it still has.
        strategy = {
            kind: each | {"abortScaleDownDelaySeconds": 600} for kind, each in strategy.items()
        }
    team = Team(world, strategy)
    team.commit()
    world.come_to_rest()
    for move in ("image", *random.choices(list(_MOVES), _MOVES.values(), k=12)):
        getattr(team, move)()
        world.run(random.randint(1, 60), seconds=random.choice([1, 5, 30]))
        world.may_sync()
        if random.random() < 0.25:
            world.steppin.start()
        if random.random() < 0.5 or world.via != ANNOTATION or not world.steppin.up:
            world.come_to_rest()
            team.assert_arrived()
    world.come_to_rest()
    world.judge()
    return sum(before != after for before, after in pairwise(team.colours))
