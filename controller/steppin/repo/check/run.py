"""The workflow of `steppin check`."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from steppin.repo.check.deployer_rules import check_shared
from steppin.repo.check.rollout_rules import check_alone, check_rollout, check_strays
from steppin.repo.findings import Finding, Strictness, for_a_way_out
from steppin.repo.policy.validation import check_policy
from steppin.repo.policy.waves import Waves
from steppin.repo.targets.desired import DesiredRollout, assemble
from steppin.repo.targets.discovery import Finder
from steppin.repo.targets.survey import Survey

if TYPE_CHECKING:
    from steppin.repo.git.repository import Repository


def check(
    finder: Finder, repository: "Repository | None", found: Survey, strictness: Strictness
) -> Sequence[Finding]:
    """Applies every rule to what a survey has found."""
    wrong = [*found.findings, *(each for one in found.alone for each in check_alone(one))]
    for desired in found.rollouts:
        own = tuple(check_rollout(desired, strictness.require_pin))
        spared = for_a_way_out(own)
        wrong += spared if spared != own and _is_way_out(finder, repository, desired) else own
    wrong += check_policy(Waves(finder), found.targets) if finder.tree.git else ()
    wrong += check_strays(found.manifests, assemble(found.manifests)[0])
    wrong += check_shared(found.rollouts)
    return strictness.apply(wrong)


def _is_way_out(finder: Finder, repository: "Repository | None", desired: DesiredRollout) -> bool:
    # A plain file is checked without loading what runs Git.
    from steppin.repo.history.timeline import histories
    from steppin.repo.release.direction import came_by_a_way_out

    return came_by_a_way_out(desired, histories(repository, finder.config, [desired])[desired])
