"""Works out the edits of `init`: a standing pin for each Rollout, and no move of its traffic."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from steppin.core.argo.rollout import Rollout
from steppin.core.argo.traffic import ALL_TRAFFIC
from steppin.core.decide.observed import Observed
from steppin.core.pin.annotations import Pin
from steppin.core.pin.approval import Approval
from steppin.core.pin.errors import PinError
from steppin.core.pin.limit import Limit
from steppin.core.pin.positions import current_index, end_index, held_index, position_at
from steppin.core.pin.resolve import resolve, spell
from steppin.repo.check.routing_rules import check_routing
from steppin.repo.config.settings import Config
from steppin.repo.edit.editor import Goal, PinEdit, files_of, try_all
from steppin.repo.edit.pauses import Pauses, add_pauses
from steppin.repo.edit.promote import live_version
from steppin.repo.errors import RepoError
from steppin.repo.findings import Finding
from steppin.repo.git.repository import Repository
from steppin.repo.git.tree import Edited, Files
from steppin.repo.history.timeline import histories
from steppin.repo.release.knowledge import Knowledge
from steppin.repo.targets.desired import DesiredRollout, pin_error
from steppin.repo.targets.discovery import Finder
from steppin.repo.targets.tracking import find_again, source_of

_HOLDS_NOTHING = "This pin holds nothing back: every new version gets all the traffic. "
_ADD_A_STEP = "Put a step with a lower weight first, and `steppin set` the pin to it."


@dataclass
class Adoption:
    """The edits of `init`, and what to say of them."""

    files: Files = field(default_factory=dict)
    edits: list[PinEdit] = field(default_factory=list)
    paused: list[DesiredRollout] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    left: list[str] = field(default_factory=list)
    """Why each Rollout that still has no pin has none."""
    faults: list[Finding] = field(default_factory=list)
    """Why traffic would not follow a pin, where no edit says so already."""


def adopt(
    finder: Finder,
    chosen: Sequence[DesiredRollout],
    pin: str | None,
    live: Mapping[DesiredRollout, Observed],
    at_rest: Sequence[DesiredRollout] | None = None,
) -> Adoption:
    """Gives each Rollout a standing pin. Those `at_rest` that have a router get pauses too."""
    pauses = Pauses() if at_rest is None else add_pauses(finder, chosen, at_rest)
    result = Adoption(pauses.files, notes=pauses.notes)
    result.paused = [each for each in chosen if each.identity in pauses.added]
    tree = Edited(finder.tree, pauses.files) if pauses.files else finder.tree
    goals, refused = [], dict[DesiredRollout, str]()
    for before in chosen:
        desired = find_again(tree, source_of(before), before) if pauses.files else before
        try:
            if desired and (
                goal := _goal(desired, pin, live.get(before), pauses.added.get(before.identity, ()))
            ):
                goals.append(goal)
        except (RepoError, PinError) as error:
            refused[before] = str(error)
    # One that drops out may no longer be changed along with the others.
    while True:
        results = try_all(replace(finder, tree=tree), goals)
        failed = {
            g.desired: str(r)
            for g, r in zip(goals, results, strict=True)
            if isinstance(r, RepoError)
        }
        if not failed:
            break
        for desired in (
            each for each in failed if pauses.added.get(each.identity) and each.pin.is_set
        ):
            raise RepoError(f"the pin of {desired.title} cannot follow its step: {failed[desired]}")
        refused |= failed
        goals = [each for each in goals if each.desired not in failed]
    result.edits = [each for each in results if isinstance(each, PinEdit)]
    result.files = result.files | files_of(result.edits)
    result.left = [
        f"{each.title} in {each.where(tree)} is left as it is: {why}"
        for each, why in refused.items()
    ]
    said = {finding.message for each in result.edits for finding in each.findings}
    faults = (fault for each in chosen if not pin_error(each) for fault in check_routing(each))
    result.faults = [each for each in faults if each.message not in said]
    return result


def those_at_rest(
    repository: Repository | None,
    config: Config,
    chosen: Sequence[DesiredRollout],
    live: Mapping[DesiredRollout, Observed] | None,
) -> list[DesiredRollout]:
    """Those with no release in flight: by the cluster if it was asked, and else by the commits."""
    if live is not None:
        return [e for e in chosen if not (e in live and live[e].rollout.status.in_flight)]
    earlier = histories(repository, config, [each for each in chosen if not pin_error(each)])
    return [e for e, past in earlier.items() if not Knowledge.of([*past, e]).likely.in_flight]


def _goal(
    desired: DesiredRollout, pin: str | None, live: Observed | None, added: Sequence[int]
) -> Goal | None:
    present = desired.chosen_pin()
    if present.is_set:
        wanted = _following(present, added)
        if wanted == present:
            return None
    else:
        if error := pin_error(desired):
            raise RepoError(error.message)
        value, blue_green = pin or _first_stop(desired), bool(desired.rollout.blue_green)
        wanted = replace(
            present,
            pause_at_step=None if blue_green else value,
            pause_at=value if blue_green else None,
        )
        if live and (stands := _where_it_stands(desired, wanted, live)):
            version = live_version(desired, live.template.images, live.template.id)
            wanted = replace(wanted, approved=replace(version, pin=stands))

    def describe(edit: PinEdit) -> None:
        rollout = (edit.result or desired).rollout
        if not present.is_set and _lets_all_through(rollout, resolve(rollout, wanted)):
            edit.notes.append(_HOLDS_NOTHING + ("Give an earlier --pin." if pin else _ADD_A_STEP))
        if wanted.approved and not present.is_set:
            edit.notes.append(
                f"Its release is in flight, and is approved where it stands: {wanted.approved.text}"
            )

    return Goal(desired, wanted, describe=describe, adopts=True)


def _following(pin: Pin, added: Sequence[int]) -> Pin:
    """The same steps, once a pause has been put after each of these."""

    def moved(value: str) -> str:
        return (
            str(int(value) + sum(each < int(value) for each in added))
            if value.isdecimal()
            else value
        )

    approved: Approval | None = pin.approved and replace(pin.approved, pin=moved(pin.approved.pin))
    return replace(
        pin,
        pause_at_step=pin.pause_at_step and moved(pin.pause_at_step),
        step_names=tuple((name, moved(step)) for name, step in pin.step_names),
        approved=approved,
    )


def _first_stop(desired: DesiredRollout) -> str:
    rollout = desired.rollout
    if rollout.blue_green:
        return "preview"
    if not rollout.steps:
        raise RepoError("it has no steps for a pin to hold.")
    first = next((index for index, step in enumerate(rollout.steps) if step.weight), 0)
    if first and _lets_all_through(rollout, Limit(step=first)):
        first -= 1
    return spell(rollout, Limit(step=first))


def _lets_all_through(rollout: Rollout, limit: Limit) -> bool:
    return position_at(rollout, held_index(rollout, limit), None).share >= ALL_TRAFFIC


def _where_it_stands(desired: DesiredRollout, standing: Pin, live: Observed) -> str | None:
    """The pin that leaves a release in flight where it is.

    It is approved even at the standing pin, since that is how Git knows it was in flight.
    """
    rollout, status = live.rollout, live.rollout.status
    if status.abort or status.kept_down or not status.in_flight:
        return None
    if rollout.steps != desired.rollout.steps:
        raise RepoError("the cluster has other steps than these files. Wait for the sync.")
    index = current_index(rollout, old_pods_kept=False)
    if rollout.blue_green:
        return position_at(rollout, index, None).label
    if index >= end_index(rollout):
        return "end"
    if held_index(rollout, resolve(rollout, standing)) == index:
        return standing.value
    resting = (Limit(step=step) for step in range(index + 1))
    return spell(
        rollout,
        next((each for each in resting if held_index(rollout, each) == index), Limit(step=index)),
    )
