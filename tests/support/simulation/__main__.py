"""Plays seeds on every core until there have been so many releases, and lists those that fail."""

import itertools
import sys
from multiprocessing import Pool

from tests.support.manifests import ANNOTATION, COMPANION, WORKLOAD
from tests.support.pace import FIRST_SEED
from tests.support.simulation.choices import WINDOW, any_real_canary
from tests.support.simulation.incidents import play_incidents
from tests.support.simulation.play import DISTURBANCES, STRATEGIES, play
from tests.support.simulation.world import World

_WAYS = ANNOTATION, COMPANION, WORKLOAD
ODD_KINDS = list(itertools.product(_WAYS, STRATEGIES, (DISTURBANCES, ())))
REAL_KINDS = list(itertools.product(_WAYS, [any_real_canary], (DISTURBANCES, ())))
KINDS = ODD_KINDS + 4 * REAL_KINDS
BATCH = 10 * len(KINDS)


def play_seed(seed, kinds=KINDS):
    via, any_strategy, disturbed_by = kinds[seed % len(kinds)]
    try:
        releases = play(World(seed, via), any_strategy, disturbed_by)
        window = WINDOW if disturbed_by else {}
        return releases + play_incidents(World(seed, via, **window), any_strategy), None
    except AssertionError as error:
        return 0, f"seed {seed}, {any_strategy.__name__} by {via}: {str(error)[:300]}"


def main(wanted):
    releases, failures, seed = 0, 0, FIRST_SEED
    with Pool() as pool:
        while releases < wanted:
            for count, failure in pool.imap(play_seed, range(seed, seed + BATCH), chunksize=4):
                releases += count
                failures += bool(failure)
                if failure:
                    print(failure)
            seed += BATCH
            print(f"{releases} releases up to seed {seed - 1}, {failures} seeds failed", flush=True)
    return bool(failures)


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1])))
