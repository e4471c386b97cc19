"""What Git says of a change, for its reviewer. Pure."""

from collections.abc import Callable, Iterator
from typing import TypeVar

from steppin.cli.output.ladder import of_the_pods, spell_pods
from steppin.core.argo.traffic import spell_duration, spell_percent
from steppin.core.model import some_of
from steppin.core.pin.approval import ApprovalState
from steppin.core.pin.positions import pod_share
from steppin.repo.release.change import Change, ChangeKind
from steppin.repo.release.wording import delays
from steppin.repo.targets.desired import DesiredRollout, pin_error

T = TypeVar("T")


def facts(change: Change) -> Iterator[tuple[str, str]]:
    images = sides(change, lambda each: ", ".join(each.images))
    if any(images):
        yield "images", arrow(*images)
    yield "pin", arrow(*sides(change, _spell_pin))
    if settings := change.settings:
        yield "settings", some_of(settings, 5)
    start, stop = change.start, change.stop
    if start is None or stop is None or (change.kind is ChangeKind.NO_MOVE and start == stop):
        return
    going_back = change.kind is ChangeKind.ROLL_BACK
    whose = "the version that returns" if going_back else "the new version"
    share = pod_share(change.desired.rollout, stop)
    yield (
        "traffic",
        f"{arrow(start.traffic, stop.traffic)} on {whose}{of_the_pods(share, stop.share)}",
    )
    if change.peak > stop.share:
        yield "at most", f"{spell_percent(change.peak)}, at an earlier step"
    if start.pods and stop.pods:
        names = ("returning", "other") if going_back else ()
        yield "pods", arrow(spell_pods(start.pods, *names), spell_pods(stop.pods, *names))
    if on_the_way := delays(change):
        yield "on the way", "; ".join(each.label for each in on_the_way)
    if change.passes or change.skips_steps:
        seconds = least_seconds(change)
        yield "time", f"at least {spell_duration(seconds)}" if seconds else "no timed wait"


def least_seconds(change: Change) -> int:
    return sum(each.seconds for each in delays(change))


def sides(change: Change, read: Callable[[DesiredRollout], T]) -> tuple[T | None, T | None]:
    before, after = change.before, change.after
    return read(before) if before else None, read(after) if after else None


def _spell_pin(desired: DesiredRollout) -> str:
    if pin_error(desired):
        return "invalid"
    pin, remark = (
        desired.pin,
        " (its approval is used)" * (desired.intent.approval is ApprovalState.USED),
    )
    if pin.replaces:
        return f"{pin.label} by approval"
    return pin.label + (f" for {', '.join(pin.for_images)}" if pin.for_images else remark)


def arrow(before: str | None, after: str | None) -> str:
    return str(after) if before == after else f"{before or 'none'} → {after or 'none'}"
