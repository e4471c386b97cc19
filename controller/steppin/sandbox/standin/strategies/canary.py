"""The canary strategy. A finished step is left at once: only a pause step waits."""

from steppin.sandbox.standin import pod_counts, revisions, scaling, status, traffic
from steppin.sandbox.standin.analysis import analyses
from steppin.sandbox.standin.draft import Draft
from steppin.sandbox.standin.objects import after, short_hash
from steppin.sandbox.standin.rollout import STEP_PAUSE


def advance(draft: Draft) -> None:
    rollout = draft.rollout
    step_hash = draft.status["currentStepHash"] = short_hash(rollout.steps)
    if draft.template_changed or step_hash != rollout.status.get("currentStepHash"):
        status.begin_release(draft)
        is_rollback = draft.new is draft.stable or (draft.within_rollback_window and draft.new.size)
        index = len(rollout.steps) if is_rollback else 0
    else:
        status.acknowledge_restart(draft)
        revisions.prune(draft)
        if not traffic.steer(draft):
            return
        experiment_passed = analyses.tend_experiment(draft)
        analysis_passed = analyses.tend_canary_runs(draft)
        if not draft.wants_pause and not scale(draft):
            _enter_pause(draft)
        index = _next_index(draft, verdict_passed=experiment_passed or analysis_passed)
    draft.status["currentStepIndex"] = index if rollout.steps else None
    status.report(draft)


def scale(draft: Draft) -> bool:
    """Resizes the stable ReplicaSet, or else the new, or else the old. True if it resized any."""
    rollout, stable = draft.rollout, draft.stable
    if rollout.frozen:
        return False
    scaling.reprieve_wanted(draft)
    # The stable side shrinks only for a weight that an earlier pass has recorded.
    recorded = pod_counts.next_sizes(draft, rollout.status["canary"].get("weights"))
    if stable and stable is not draft.new and scaling.resize(draft, stable, recorded.stable):
        return True
    sizes = pod_counts.next_sizes(draft, draft.status["canary"]["weights"])
    return scaling.resize_new(draft, sizes.new) or _shrink_old(draft)


def _shrink_old(draft: Draft) -> bool:
    rollout = draft.rollout
    running = [old for old in draft.old if old.size]
    if ailing := [old for old in running if old.available < old.size]:
        for old in ailing:
            scaling.resize(draft, old, old.available)
        return True

    fewest, _ = pod_counts.limits(rollout)
    spare = sum(each.available for each in draft.replica_sets) - fewest
    resized, lingering = False, []
    for old in running:
        if spare <= 0 or (rollout.routing and scaling.may_get_traffic(draft, old)):
            continue
        was_stable = rollout.finished or old.deadline
        if rollout.routing and was_stable and not rollout.dynamic_stable_scale:
            lingering.append(old)
        else:
            cut = old.size if rollout.routing else min(old.size, spare)
            resized |= scaling.resize(draft, old, old.size - cut)
            spare -= cut
    return scaling.retire_after_delay(draft, lingering, follow_scale=False) or resized


def _enter_pause(draft: Draft) -> None:
    rollout = draft.rollout
    skipped = rollout.paused_by_person or rollout.promote_full or rollout.controller_pause
    if "pause" in rollout.step and not skipped and STEP_PAUSE not in rollout.pauses:
        draft.pause(STEP_PAUSE)


def _next_index(draft: Draft, *, verdict_passed: bool) -> int:
    rollout, last = draft.rollout, len(draft.rollout.steps)
    hurried = rollout.promote_full or draft.within_rollback_window
    if hurried:
        draft.lift_pauses_and_abort()
    has_all_pods = draft.new.available >= rollout.replicas
    may_finish = has_all_pods and not draft.aborted and (hurried or rollout.index == last)
    if draft.stable is None or may_finish:
        status.finish_release(draft)
        return last
    if draft.aborted:
        return last if draft.new is draft.stable else 0
    index = last if hurried else rollout.index
    if not _step_is_done(draft, verdict_passed=verdict_passed):
        return index
    draft.status["canary"].pop(analyses.STEP.field, None)
    draft.pauses.pop(STEP_PAUSE, None)
    return min(index + 1, last)


def _step_is_done(draft: Draft, *, verdict_passed: bool) -> bool:
    """Pause conditions do not stop a step that is not a pause, whoever set them."""
    rollout, step = draft.rollout, draft.rollout.step
    if rollout.paused_by_person or rollout.index >= len(rollout.steps):
        return False
    if "pause" in step:
        duration, pause = (step["pause"] or {}).get("duration"), rollout.pauses.get(STEP_PAUSE)
        if pause and duration is not None:
            return draft.reached(after(pause["startTime"], duration))
        return rollout.was_resumed(STEP_PAUSE)
    if "setWeight" in step or "setCanaryScale" in step:
        return pod_counts.step_has_its_pods(draft, draft.status["canary"]["weights"])
    if "analysis" in step or "experiment" in step:
        return verdict_passed
    return "plugin" not in step or rollout.status.get("phase") == "Progressing"
