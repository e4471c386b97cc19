"""Once in `cli`."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from steppin.cli.options import repo as options
from steppin.core.decide.observed import Observed
from steppin.core.decide.readiness import Readiness
from steppin.core.pin.positions import (
    current_index,
)
from steppin.core.pin.reasons import Reason
from steppin.repo.git.repository import Repository
from steppin.repo.sources.discovery import Finder


@contextmanager
def checkout(
    path: str, values: Sequence[str], *, needs_git: bool
) -> Iterator[tuple[Finder, Repository | None]]:
    with options.checkout([path], values, needs_git=needs_git) as opened:
        yield opened


def position(scene: Observed, standing: Readiness) -> int:
    kept = standing.reason in (Reason.HELD, Reason.SCALING_DOWN, Reason.CANNOT_STEP_BACK)
    return current_index(scene.rollout, old_pods_kept=kept)
