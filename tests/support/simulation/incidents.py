"""Seeded incidents: commits, approvals, aborts, undos under self-heal, retries and restarts.

`Team` works out from Git and the aborts alone how far each commit lets its version go.
"""

from steppin.core.argo.template_id import template_id
from tests.support.judge import Commit, limit_of, started_index
from tests.support.manifests import ANNOTATION, approval, template
from tests.support.simulation.choices import any_pin

_MOVES = {"image": 3, "promote": 5, "return": 4, "abort": 3, "undo": 3, "retry": 2, "pin": 1}


class Team:
    def __init__(self, world, strategy):
        self.world, self.random, self.strategy = world, world.random, strategy
        self.colours, self.pin = ["blue"], _start(strategy)
        self.approved = self.token = None
        self.approvals, self.used, self.aborted = [], [], set()
        self._had, self._renewed, self._barred = [], False, False

    @property
    def colour(self):
        return self.colours[-1]

    @property
    def limit(self):
        standing = limit_of(self.strategy, self.pin)
        if self._barred:
            return limit_of(self.strategy, _start(self.strategy))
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
        fields = {"approved": self.approved, "retry": self.token}
        given = {name: value for name, value in fields.items() if value}
        self.world.commit(self.colour, self.strategy, self.pin, limit=self.limit, **given)

    def move(self, name):
        if name == "image":
            self._release(f"v{len(self.colours)}")
        elif name == "return":
            # As by `git revert`, an earlier approval may come back with it.
            self._release(self.random.choice(self.colours[-3:]), self.approvals[-2:])
        elif name == "promote":
            bound = self.random.choice([None, template_id(template(self.colour))])
            self.approved = approval(any_pin(self.random, self.strategy), self.colour, bound)
            self.approvals.append(self.approved)
            self.commit()
        elif name == "pin":
            self.pin = any_pin(self.random, self.strategy)
            self.commit()
        elif name == "retry":
            self._retry()
        elif self._in_flight() and name == "abort":
            self.world.store.overwrite("Rollout", "web", {"status": {"abort": True}})
            self.world.come_to_rest()
            self.aborted.add(self.colour)
        elif self._in_flight():
            self._undo_and_heal()

    def _in_flight(self):
        self.world.come_to_rest()
        return self.world.colour("stableRS") != self.colour

    def _release(self, colour, approvals=()):
        if colour == self.colour:
            return
        # An approval is used once steppin has seen it.
        self.world.come_to_rest()
        if self.world.colour("stableRS") == self.colour:
            self.aborted.discard(self.colour)
        if approvals and self.random.random() < 0.5:
            self.approved = self.random.choice(approvals)
            if self._matches and self.world.via != ANNOTATION:
                # It names the version that it replaces, and may arrive before the image.
                self._had.append(self.approved)
                since = self.world.store.version
                self.world.commits.append(Commit(self.colour, self.strategy, self.limit, since))
        self._begin(colour)

    def _begin(self, colour):
        self.used, self._had = [*self.used, *self._had], []
        self.colours.append(colour)
        self._renewed, self._barred = False, colour in self.aborted
        self.commit()

    def _retry(self):
        if self._in_flight():
            self.token = f"token-{len(self.world.commits)}"
            self._renewed, self._barred = True, False
            self.aborted.discard(self.colour)
            self.commit()
            self.world.come_to_rest()

    def _undo_and_heal(self):
        """steppin may see none of it, or only that the version has come back."""
        world, colour = self.world, self.colour
        if "canary" in self.strategy and self.random.random() < 0.5:
            world.steppin.up = False
        self._begin(world.colour("stableRS"))
        while not (world.colour("currentPodHash") == self.colour and _at_ease(world)):
            world.run(10, seconds=1)
        self._begin(colour)


def _start(strategy):
    return "preview" if "blueGreen" in strategy else 0


def _at_ease(world):
    return not world.argo.unsent and not world.status.get("abort")


def play_incidents(world, any_strategy):
    """Returns the reasons at which it came to rest."""
    random = world.random
    team, reasons = Team(world, any_strategy(random)), set()
    team.commit()
    world.come_to_rest()
    for name in ("image", *random.choices(list(_MOVES), _MOVES.values(), k=9)):
        team.move(name)
        world.run(random.randint(1, 60), seconds=random.choice([1, 5, 30]))
        if random.random() < 0.25:
            world.steppin.start()
        if random.random() < 0.5 or world.via != ANNOTATION:
            world.come_to_rest()
            _assert_arrived(team)
            reasons.add(world.reason)
    world.come_to_rest()
    world.judge()
    return reasons


def _assert_arrived(team):
    world = team.world
    if world.colour("stableRS") == team.colour or world.status.get("abort"):
        return
    assert world.reason == ("AbortedBefore" if team.colour in team.aborted else "Held")
    if "canary" in team.strategy:
        assert started_index(world.status) == team.limit
    else:
        assert team.limit == 0
