"""The state of releases, as text."""

import shlex
from collections.abc import Iterator

from steppin.cli.output.ladder import (
    COLOURS,
    in_one_line,
    measurements,
    of_the_pods,
    release_ladder,
)
from steppin.cli.output.text import fitted_table, plain, spell_age, styled, wrapped, wrapped_facts
from steppin.cluster.status import (
    RETRY,
    Listing,
    View,
    after_suspension,
    earlier_failure,
    seconds_since,
    spell_share,
)
from steppin.core.pin.approval import ApprovalState
from steppin.core.pin.positions import current_pod_share, current_share
from steppin.core.pin.reasons import Reason

_APPROVALS = {
    ApprovalState.IN_FORCE: "in force",
    ApprovalState.USED: "used by an earlier release, or ended by an abort",
    ApprovalState.UNMATCHED: "for another version",
    ApprovalState.TEMPLATE_NOT_APPROVED: "for an unknown template",
    ApprovalState.INVALID: "invalid",
}


def in_detail(view: View, width: int | None) -> list[str]:
    observed, readiness = view.observed, view.readiness
    metadata = observed.rollout.metadata
    name, state = f"{metadata.namespace}/{metadata.name}", f"{readiness.state} ({readiness.reason})"
    return [
        styled(f"{name}: ", state, colour=COLOURS[readiness.state]),
        *wrapped(f"  {plain(readiness.message)}", width, 2),
        *wrapped_facts(_facts(view), width),
        "",
        *(f"  {line}" for line in release_ladder(view, width)),
        *_hints(view),
    ]


def _hints(view: View) -> Iterator[str]:
    """Each has a line of its own and is never wrapped, so that it can be pasted."""
    if view.next:
        yield from ("", f"  Next: {view.next}")
    if view.observed.rollout.status.abort and view.observed.rollout.status.aborted_at:
        yield f"  To try it again: {view.naming.command(RETRY, view.observed)}"


def _facts(view: View) -> Iterator[tuple[str, str]]:
    observed = view.observed
    rollout, pin = observed.rollout, observed.intent.written
    if view.naming.target:
        yield "target", shlex.join(view.naming.target)
    yield "images", ", ".join(observed.template.images)
    if pin.approved:
        yield "template", observed.template.id
    if view.stable_images and (rollout.status.in_flight or observed.new is not observed.stable):
        yield "stable", ", ".join(view.stable_images)
    place = "its RolloutPin" if pin.companion else "its annotation"
    bound = f", for {', '.join(pin.for_images)}" if pin.for_images else ""
    yield "pin", f"{pin.label} in {place}{bound}" if pin.is_set else "none"
    if pin.approved and observed.intent.approval:
        yield "approval", f"{pin.approved.text} ({_APPROVALS[observed.intent.approval]})"
    shares = current_pod_share(rollout), current_share(rollout)
    witness = "" if view.is_current else ", by Argo's status"
    yield "traffic", f"{view.traffic} on this version{of_the_pods(*shares)}{witness}"
    yield from _pods_and_failures(view)
    if since := view.held_since:
        yield "held", f"for {spell_age(seconds_since(since))}, since {since}"
    if view.metrics is None:
        yield "analysis", "cannot tell: that takes the right to list analysisruns"
    yield from (("analysis", measurements(each)) for each in view.metrics or ())
    if rollout.suspended:
        yield "suspend", f"once it is removed, {after_suspension(observed)}"
    if liveness := view.liveness:
        answer = "does not answer" if liveness.problem else "answers"
        doubt = liveness.doubt
        yield "steppin", f"cannot tell whether it runs: {doubt}" if doubt else answer


def _pods_and_failures(view: View) -> Iterator[tuple[str, str]]:
    observed, rollout = view.observed, view.observed.rollout
    if observed.new and observed.new.wanted:
        yield "pods", f"{observed.new.available} of {observed.new.wanted} available"
    elif stable := observed.stable:
        yield "pods", f"none, and {stable.available} of {stable.wanted} stable ones available"
    if rollout.status.abort and (at := rollout.status.aborted_at):
        ago = spell_age(seconds_since(at))
        yield "aborted", f"{ago} ago, at {at}"
    if failure := earlier_failure(observed, view.record):
        began = f", which began at {failure.started_at}," if failure.started_at else ""
        yield "before", f"this version's last release{began} was {failure.outcome.lower()}"


def in_rows(listing: Listing, namespace: str | None, width: int | None) -> list[str]:
    views, problems = listing.views, listing.unreadable
    if not views:
        where = f"the namespace {namespace}" if namespace else "any namespace"
        return [f"No {'matching ' * listing.is_narrowed}Rollouts in {where}.", *problems]
    rows = [("NAMESPACE", "NAME", "PIN", "TRAFFIC", "STEPS", "STATE", "REASON", "IMAGE", "AGE")]
    for view in views:
        observed, metadata = view.observed, view.observed.rollout.metadata
        state = (
            "-" if (reason := view.readiness.reason) == Reason.UNPINNED else view.readiness.state
        )
        image = next(iter(observed.template.images), "")
        identity = (metadata.namespace, metadata.name, observed.intent.pin.label)
        share = spell_share(current_pod_share(observed.rollout))
        traffic = view.traffic + f" (pods {share})" * (share not in (None, view.traffic))
        age = spell_age(seconds_since(view.since)) if view.since else "-"
        rows.append((*identity, traffic, in_one_line(view), state, reason, image, age))
    shown = [row[0 if namespace is None else 1 :] for row in rows]
    doubts = dict.fromkeys(each.liveness.doubt for each in views if each.liveness)
    notes = (f"Cannot tell whether steppin runs: {each}." for each in doubts if each)
    return [
        *fitted_table(shown, width, cut=["IMAGE"], drop=["STEPS", "STATE", "IMAGE"]),
        *notes,
        *problems,
    ]
