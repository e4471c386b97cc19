"""The blue/green strategy, with Argo's two short cuts past its own pause."""

from steppin.sandbox.standin import revisions, scaling, status
from steppin.sandbox.standin.analysis import analyses
from steppin.sandbox.standin.draft import Draft
from steppin.sandbox.standin.objects import after
from steppin.sandbox.standin.rollout import BLUE_GREEN_PAUSE, INCONCLUSIVE_ANALYSIS, Rollout

_CHECKPOINT = "scaleUpPreviewCheckPoint"


def advance(draft: Draft) -> None:
    rollout = draft.rollout
    if not rollout.frozen:
        draft.select(rollout.strategy.get("previewService"), draft.new.hash)
    if draft.template_changed:
        status.begin_release(draft)
    else:
        status.acknowledge_restart(draft)
        scale(draft)
        if not rollout.frozen and draft.new.rests_at(_new_size(draft)):
            _pause_or_resume(draft)
            _switch(draft)
        analyses.tend_promotion_runs(draft)
    _conclude(draft)
    status.report(draft)


def scale(draft: Draft) -> None:
    rollout = draft.rollout
    scaling.reprieve_wanted(draft)
    if draft.stable and draft.stable is not draft.new:
        scaling.resize(draft, draft.stable, rollout.replicas)
    scaling.resize_new(draft, _new_size(draft))
    awaits_verdict = (
        "scaleDownDelaySeconds" not in rollout.strategy
        and analyses.is_due(draft, analyses.POST_PROMOTION)
        and not analyses.has_passed(draft, analyses.POST_PROMOTION)
    )
    if INCONCLUSIVE_ANALYSIS not in rollout.pauses and not awaits_verdict:
        unused = [old for old in draft.old if old.size and not scaling.may_get_traffic(draft, old)]
        scaling.retire_after_delay(draft, unused, follow_scale=True)
    revisions.prune(draft)


def _new_size(draft: Draft) -> int:
    rollout = draft.rollout
    active = draft.with_hash(rollout.status["blueGreen"].get("activeSelector"))
    approved = _at_checkpoint(rollout) and not rollout.paused and not draft.template_changed
    if active in (None, draft.new) or rollout.promote_full or approved:
        return rollout.replicas
    return int(rollout.strategy.get("previewReplicaCount", rollout.replicas))


def _at_checkpoint(rollout: Rollout) -> bool:
    """The second short cut: this approval is not tied to a revision, so the next inherits it."""
    return _CHECKPOINT in rollout.status["blueGreen"]


def _skips_approval(draft: Draft) -> bool:
    """The first short cut: any deadline counts as "was live a moment ago", true or not."""
    active = draft.selected_by(draft.rollout.strategy["activeService"])
    return bool(draft.new.deadline) or draft.rollout.promote_full or active in ("", draft.new.hash)


def _is_approved(draft: Draft) -> bool:
    rollout = draft.rollout
    if draft.wants_pause or not analyses.has_passed(draft, analyses.PRE_PROMOTION):
        return False
    if _at_checkpoint(rollout):
        return True
    if not rollout.strategy.get("autoPromotionEnabled", True):
        return rollout.was_resumed(BLUE_GREEN_PAUSE)
    wait, pause = rollout.strategy.get("autoPromotionSeconds"), rollout.pauses.get(BLUE_GREEN_PAUSE)
    return not wait or (pause is not None and draft.reached(after(pause["startTime"], wait)))


def _pause_or_resume(draft: Draft) -> None:
    rollout = draft.rollout
    if rollout.abort:
        return
    if _skips_approval(draft) or _at_checkpoint(rollout) or _is_approved(draft):
        draft.pauses.pop(BLUE_GREEN_PAUSE, None)
    elif not rollout.controller_pause and analyses.has_passed(draft, analyses.PRE_PROMOTION):
        draft.pause(BLUE_GREEN_PAUSE)


def _switch(draft: Draft) -> None:
    rollout = draft.rollout
    if not draft.new.carries(rollout.replicas):
        return
    if rollout.abort:
        draft.select(rollout.strategy["activeService"], rollout.stable_hash)
    elif _skips_approval(draft) or _is_approved(draft):
        draft.select(rollout.strategy["activeService"], draft.new.hash)


def _conclude(draft: Draft) -> None:
    rollout, section = draft.rollout, draft.status["blueGreen"]
    active = section["activeSelector"] = draft.selected_by(rollout.strategy["activeService"])
    section["previewSelector"] = draft.selected_by(rollout.strategy.get("previewService"))
    hurried = rollout.promote_full or draft.within_rollback_window
    if hurried:
        draft.lift_pauses_and_abort()
    verified = hurried or draft.new.deadline or analyses.has_passed(draft, analyses.POST_PROMOTION)
    is_live = active == draft.new.hash and not draft.aborted
    if draft.stable is None or not active or (is_live and verified):
        status.finish_release(draft)
    elif (preview_size := rollout.strategy.get("previewReplicaCount")) is not None:
        section[_CHECKPOINT] = _at_checkpoint(rollout) or (
            draft.new.available == preview_size and _is_approved(draft)
        )
