"""A change in words."""

from collections.abc import Iterator
from dataclasses import dataclass

from steppin.core.argo.traffic import describe_step
from steppin.core.pin.limit import PREVIEW, PROMOTE
from steppin.core.pin.positions import NOT_STARTED, Position, end_index
from steppin.core.pin.reasons import Reason
from steppin.repo.release.change import Change, ChangeKind
from steppin.repo.release.knowledge import Knowledge
from steppin.repo.yaml.documents import dig

_WAITING_STEPS = ("pause", "analysis", "experiment", "plugin")
_DOWN = {
    Reason.ABORTED_BEFORE: "it was aborted before. After `steppin retry {}`",
    Reason.INSIDE_ROLLBACK_WINDOW: "it never finished and is inside rollbackWindow. Once its "
    "ReplicaSet is deleted",
}


@dataclass(frozen=True, slots=True)
class Delay:
    label: str
    seconds: int = 0
    """As many as it is known to take."""
    has_verdict: bool = False


def summary(change: Change) -> str:
    """One sentence that a reviewer can approve or refuse."""
    name, start, stop = change.desired.name, change.start, change.stop
    if change.kind is ChangeKind.REMOVED:
        return f"Remove {name}, with its pods if the sync prunes."
    if change.kind is ChangeKind.FIRST_PIN and stop:
        return (
            f"Pin {name} for the first time. No traffic moves if its last release has finished. "
            f"One in flight goes to {_where(change, stop)}."
        )
    if start is None or stop is None:
        rollout = change.desired.rollout
        if rollout.canary and not rollout.steps:
            return f"{name} has no steps for its pin to hold, so any release goes to the end."
        return f"The pin of {name} is invalid, so it advances nothing."
    images, here, there = _images(change), _where(change, start), _where(change, stop)
    hold = _hold(change, stop)
    sentences = {
        ChangeKind.FIRST_DEPLOY: f"Deploy {name} for the first time: {images} skips every step.",
        ChangeKind.NEW_RELEASE: f"Release {images} to {there} of {name}{hold}.",
        ChangeKind.PROMOTION: f"Promote {name} from {here} to {there}{hold}.",
        ChangeKind.STEP_BACK: f"Step back {name} from {here} to {there}{hold}.",
        ChangeKind.FINISH: f"Finish the release of {name}, from {here} to 100%.",
        ChangeKind.RETRY: f"Retry the release of {name} if it was aborted, up to {there}.",
        ChangeKind.NO_MOVE: f"No traffic of {name} moves. The pin applies to its next release.",
    }
    if reason := _why_down(change, stop):
        return f"{images} gets no pod and no traffic on {name}, since {reason}."
    if change.kind is ChangeKind.ROLL_BACK:
        return f"Roll back {name} to {images}{_pace(change, stop)}."
    if change.obstacle:
        return f"Step back {name}: this stalls, and the release stays at {there}."
    if change.kind is ChangeKind.NO_MOVE and change.in_flight:
        return f"The release of {name} stays at {there}{'' if change.desired.binds else hold}."
    pin = change.desired.pin
    if change.kind is ChangeKind.NO_MOVE and (pin.replaces or not pin.is_set):
        return f"No traffic of {name} moves."
    if change.kind is ChangeKind.NEW_RELEASE and change.desired.rollout.blue_green:
        return f"Release {images} on {name}, up to {there}{hold}."
    return sentences[change.kind]


def _why_down(change: Change, stop: Position) -> str | None:
    if change.kept_down:
        why = _DOWN[change.kept_down].format(change.desired.argument)
        return f"{why}, it goes to {_where(change, stop)}{_hold(change, stop)}"
    unnamed = not change.desired.intent.approved and stop.index == NOT_STARTED
    return "forImages does not name it" if unnamed else None


def _pace(change: Change, stop: Position) -> str:
    """Of a rollback."""
    if change.may_stay_at_preview:
        return (
            ", inside rollbackWindow: Argo 1.10 switches traffic at once, whatever the pin, and an "
            "earlier one may wait at preview"
        )
    if change.skips_steps:
        return " at once, whatever the pin"
    slowly = f"step by step to {_where(change, stop)}{_hold(change, stop)}"
    return f", either at once or {slowly}" if change.may_skip_steps else f", {slowly}"


def commit_subject(change: Change) -> str:
    after, stop = change.desired, change.stop
    name, images = after.name, _images(change)
    to = after.pin.label if stop is None or after.rollout.blue_green else stop.traffic
    subjects = {
        ChangeKind.NEW_RELEASE: f"Release {images} on {name} to {to}",
        ChangeKind.PROMOTION: f"Switch {name} to {images}"
        if after.rollout.blue_green and stop and stop.share
        else f"Promote {name} to {to}",
        ChangeKind.STEP_BACK: f"Step {name} back to {after.pin.label if change.obstacle else to}",
        ChangeKind.FINISH: f"Finish the release of {name}",
        ChangeKind.ROLL_BACK: f"Roll back {name} to {images}",
        ChangeKind.RETRY: f"Retry the release of {name}",
    }
    otherwise = f"Pin {name} at {after.pin.label}" if after.pin.is_set else f"Unpin {name}"
    if change.before and change.before.standing_pin.value != after.standing_pin.value:
        otherwise = f"Pin {name} at {after.standing_pin.label}" if after.pin.is_set else otherwise
    elif after.pin.replaces:
        otherwise = f"Approve {images} on {name} up to {after.pin.label}"
    return subjects.get(change.kind, otherwise)


def delays(change: Change) -> list[Delay]:
    """The pauses and analyses on the way."""
    if not change.passes or change.stop is None:
        return []
    rollout, passes = change.desired.rollout, change.passes
    if strategy := rollout.blue_green:
        timer = strategy.auto_promotion_seconds if strategy.auto_promotion_enabled else 0
        # Time held at promote counts towards the delay.
        delay = strategy.scale_down_delay_seconds if PROMOTE.step in passes else 0
        before, after = (
            Delay(f"{when}-promotion analysis", has_verdict=True) for when in ("pre", "post")
        )
        stages = (
            (PREVIEW.step, strategy.pre_promotion_analysis, before),
            (PROMOTE.step, timer, Delay(f"auto-promotion delay {timer}s", timer)),
            (PROMOTE.step, strategy.post_promotion_analysis, after),
            (end_index(rollout), delay, Delay(f"scale-down delay {delay}s", delay)),
        )
        return [each for at, there, each in stages if there and at in passes]
    canary = rollout.canary
    steps = ((index, rollout.steps[index]) for index in passes if index < len(rollout.steps))
    return [
        Delay(
            f"step {index}: {describe_step(canary, step)}" + " (passed)" * step.is_open_pause,
            step.seconds or 0,
            has_verdict=step.kind in ("analysis", "experiment"),
        )
        for index, step in steps
        if canary and step.kind in _WAITING_STEPS
        if not (step.is_open_pause and index == change.stop.index)
    ]


def unknowns(change: Change, known: Knowledge | None) -> Iterator[str]:
    """What cannot be known about this change, from what was read."""
    after = change.after
    if after is None or change.stop is None:
        return
    if known is None:
        yield "whether the cluster already has this Rollout; if so, this is a release under the pin"
        return
    if change.may_stay_at_preview:
        yield "whether this Argo switches by itself; the pin promote makes any version switch"
    if not known.seen:
        yield from _unknown_to_git(change, known)
    if after.as_run and after.pin.replaces and after.version not in known.likely.hashes:
        yield (
            f"whether the cluster edits this template; if not, its id is {after.template_id}, and "
            f"the release stalls at {after.standing_pin.label}"
        )
    if any(each.has_verdict for each in delays(change)) or (
        change.passes and dig(after.manifest.data, "spec", "strategy", "canary", "analysis")
    ):
        yield "how long analyses take, and their verdicts: a failure aborts the release"
    if after.replicas is None:
        yield "the number of pods, since spec.replicas is not set"
    if after.rollout.spec.workload_ref and after.workload is None:
        yield "the images, since the workload that has the template is not in these files"


def _unknown_to_git(change: Change, known: Knowledge) -> Iterator[str]:
    after, wary = change.desired, known.wary
    if change.may_skip_steps:
        yield "whether the last release finished; if not, the rollback is at once"
    if wary.down and change.in_flight and not (change.new_template or change.skips_steps):
        yield "whether its ReplicaSet has been deleted; until then, rollbackWindow keeps it down"
    if wary.at_once and wary.in_flight:
        yield "whether the last rollback, inside rollbackWindow, has already switched traffic"
    if change.kind is ChangeKind.ROLL_BACK and change.skips_steps:
        yield "whether the cluster ran the earlier commits as they read; if not, the pin applies"
    elif change.in_flight and not change.new_template:
        yield "whether the release has reached its last pin, or was aborted"
        if not known.has_releases:
            yield "whether a release is in flight: there is none in the history"
        elif not (known.likely.in_flight or wary.at_once):
            yield "whether it has already finished, by hand or under an earlier pin"
    elif change.kind in (ChangeKind.NO_MOVE, ChangeKind.FIRST_PIN):
        yield "whether the last release has finished; if not, this pin applies to it"
    if after.binds and change.new_template and change.passes and known.was_committed(after):
        retry = f"steppin retry {after.argument}"
        yield f"whether this version was aborted before; if so, it has no pod until `{retry}`"


def _images(change: Change) -> str:
    before, after = change.before, change.desired
    fresh = [each for each in after.images if before is None or each not in before.images]
    images = ", ".join(fresh or after.images) or "its template"
    if fresh or not change.new_template:
        return images
    return (
        f"{'the earlier' if change.kind is ChangeKind.ROLL_BACK else 'new'} settings for {images}"
    )


def _where(change: Change, stop: Position) -> str:
    if change.desired.rollout.blue_green:
        return f"{stop.label} ({stop.traffic})"
    start, end = change.start, change.stop
    same_share = start and end and start.index != end.index and start.share == end.share
    return f"step {stop.index} ({stop.traffic})" if same_share and stop.index >= 0 else stop.traffic


def _hold(change: Change, stop: Position) -> str:
    desired = change.desired
    if stop.index >= end_index(desired.rollout):
        return ", with no hold"
    return " and hold" if desired.binds else ", where Argo waits for someone to promote it"
