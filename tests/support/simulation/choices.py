"""Strategies and pins, drawn at random."""

from tests.support.manifests import (
    ISTIO,
    NGINX,
    PAUSE,
    PING_PONG,
    SUBSETS,
    TRAEFIK,
    analysis,
    blue_green,
    canary,
    experiment,
    real_canary,
    runs,
    timed_pause,
)

WINDOW = {"rollbackWindow": {"revisions": 3}}
OTHER_STEPS = [
    PAUSE,
    timed_pause(3),
    analysis("good"),
    experiment(),
    {"plugin": {"name": "team/check"}},
    {"aKindFromTheFuture": {}},
]


def any_canary(random):
    steps = random.sample(range(10, 100, 10), random.randint(1, 3))
    for _ in range(random.randint(0, 3)):
        steps.insert(random.randint(0, len(steps)), random.choice(OTHER_STEPS))
    return canary(*steps)


def any_routed_canary(random):
    """Its weights only rise: short of a pod, Argo routes the weight of the step before."""
    steps = any_canary(random)["canary"]["steps"]
    weights = iter(sorted(step["setWeight"] for step in steps if "setWeight" in step))
    rising = (next(weights) if "setWeight" in step else step for step in steps)
    return canary(*rising, trafficRouting=random.choice([NGINX, ISTIO]))


def any_real_canary(random):
    weights = sorted(random.sample(range(10, 100, 10), random.randint(1, 3)))
    routing = random.choice([None, NGINX, ISTIO, SUBSETS, TRAEFIK, PING_PONG])
    return real_canary(*weights, seconds=3, **({"trafficRouting": routing} if routing else {}))


def prepare(world, any_strategy):
    """The first strategy. A real Rollout also has few replicas, and a sync that overwrites."""
    if any_strategy is any_real_canary:
        world.most_replicas, world.sync_chance = 3, 0.4
        world.replicas = world.random.randint(1, 3)
    return any_strategy(world.random)


def any_blue_green(random):
    settings = {
        "previewReplicaCount": 1,
        "prePromotionAnalysis": runs("good"),
        "postPromotionAnalysis": runs("good"),
    }
    chosen = {name: value for name, value in settings.items() if random.random() < 0.4}
    return blue_green(scaleDownDelaySeconds=25, **chosen)


def any_pin(random, strategy):
    if "blueGreen" in strategy:
        return random.choice(["preview", "preview", "promote", "scaleDown"])
    return random.choice([*range(len(strategy["canary"]["steps"])), "end"])
