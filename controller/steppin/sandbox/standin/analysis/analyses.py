"""Starts a Rollout's AnalysisRuns and Experiments, and acts on their verdicts.

A run is current only while the status names it. Once that name is lost, the run is made again.
"""

import itertools
from typing import NamedTuple

from steppin.kube.resources import Json, Resource
from steppin.sandbox.kinds import ANALYSIS_RUNS, EXPERIMENTS
from steppin.sandbox.standin.analysis import runs
from steppin.sandbox.standin.draft import Draft
from steppin.sandbox.standin.objects import POD_HASH, REVISION, child_of, children, dig, find
from steppin.sandbox.standin.rollout import (
    BLUE_GREEN_PAUSE,
    INCONCLUSIVE_ANALYSIS,
    INCONCLUSIVE_EXPERIMENT,
    STEP_PAUSE,
)
from steppin.sandbox.standin.writes import Create


class Slot(NamedTuple):
    """A place in the status for one current AnalysisRun."""

    label: str
    setting: str
    section: str
    field: str
    name_suffix: str = ""


STEP = Slot("Step", "analysis", "canary", "currentStepAnalysisRunStatus")
BACKGROUND = Slot("Background", "analysis", "canary", "currentBackgroundAnalysisRunStatus")
PRE_PROMOTION = Slot(
    "PrePromotion", "prePromotionAnalysis", "blueGreen", "prePromotionAnalysisRunStatus", "-pre"
)
POST_PROMOTION = Slot(
    "PostPromotion", "postPromotionAnalysis", "blueGreen", "postPromotionAnalysisRunStatus", "-post"
)


def tend_canary_runs(draft: Draft) -> bool:
    """Returns whether the current step's analysis has passed."""
    if _is_called_off(draft):
        current = _call_off(draft, STEP, BACKGROUND)
    else:
        current = _keep_only(draft, {STEP: _step_run(draft), BACKGROUND: _background_run(draft)})
    return "analysis" in draft.rollout.step and runs.phase_of(current[STEP]) == runs.SUCCESSFUL


def tend_promotion_runs(draft: Draft) -> None:
    slots = (PRE_PROMOTION, POST_PROMOTION)
    if _is_called_off(draft):
        _call_off(draft, *slots)
    else:
        _keep_only(draft, {slot: _promotion_run(draft, slot) for slot in slots})


def tend_experiment(draft: Draft) -> bool:
    """Returns whether the current step's experiment has passed."""
    rollout = draft.rollout
    owned = children(draft.objects, EXPERIMENTS, rollout.raw)
    called_off = draft.aborted or rollout.promote_full
    if INCONCLUSIVE_ANALYSIS in rollout.pauses and not called_off:
        return False
    current = None
    if "experiment" in rollout.step and draft.stable and not called_off:
        named = owned.get(rollout.status["canary"].get("currentExperiment", ""))
        current = named or _start_experiment(draft)
        _heed(draft, current, INCONCLUSIVE_EXPERIMENT)
        if not runs.is_over(current):
            draft.status["canary"]["currentExperiment"] = current["metadata"]["name"]
    others = (each for each in owned.values() if each is not current)
    draft.outcome.writes += runs.terminations(EXPERIMENTS, others)
    return runs.phase_of(current) == runs.SUCCESSFUL


def has_passed(draft: Draft, slot: Slot) -> bool:
    return not _settings(draft, slot) or runs.phase_of(_named(draft, slot)) == runs.SUCCESSFUL


def is_due(draft: Draft, slot: Slot) -> bool:
    """Whether a blue/green release is in the stretch where this analysis runs."""
    rollout, new = draft.rollout, draft.new
    active = rollout.status["blueGreen"].get("activeSelector")
    if new is draft.stable or not active or (active == new.hash) != (slot is POST_PROMOTION):
        return False
    preview_size = rollout.strategy.get("previewReplicaCount") if slot is PRE_PROMOTION else None
    has_pods = new.carries(rollout.replicas) if preview_size is None else new.rests_at(preview_size)
    return has_pods or _named(draft, slot) is not None


def _settings(draft: Draft, slot: Slot) -> Json:
    holder = draft.rollout.step if slot is STEP else draft.rollout.strategy
    return holder[slot.setting] if dig(holder, slot.setting, "templates") else {}


def _named(draft: Draft, slot: Slot) -> Json | None:
    name = dig(draft.rollout.status, slot.section, slot.field, "name")
    return find(draft.objects, ANALYSIS_RUNS, name)


def _is_called_off(draft: Draft) -> bool:
    hurried = draft.rollout.promote_full or draft.within_rollback_window or draft.new.deadline
    return bool(hurried) or draft.aborted or not draft.rollout.stable_hash


def _call_off(draft: Draft, *slots: Slot) -> dict[Slot, Json | None]:
    current = {slot: _named(draft, slot) for slot in slots}
    _record(draft, current)
    owned = children(draft.objects, ANALYSIS_RUNS, draft.rollout.raw)
    draft.outcome.writes += runs.terminations(ANALYSIS_RUNS, owned.values())
    return current


def _keep_only(draft: Draft, current: dict[Slot, Json | None]) -> dict[Slot, Json | None]:
    _record(draft, current)
    owned = children(draft.objects, ANALYSIS_RUNS, draft.rollout.raw)
    others = (run for run in owned.values() if run not in current.values())
    draft.outcome.writes += runs.terminations(ANALYSIS_RUNS, others)
    return current


def _record(draft: Draft, current: dict[Slot, Json | None]) -> None:
    for slot, run in current.items():
        if run:
            entry = {"name": run["metadata"]["name"], "status": runs.phase_of(run)}
            if message := dig(run, "status", "message"):
                entry["message"] = message
            draft.status[slot.section][slot.field] = entry


def _step_run(draft: Draft) -> Json | None:
    rollout, run = draft.rollout, _named(draft, STEP)
    # Any pause condition, whoever set it, keeps a step's analysis from starting.
    if rollout.pauses or rollout.abort:
        return run
    other_step = run and dig(run, "metadata", "labels", "step-index") != str(rollout.index)
    return None if other_step or not _settings(draft, STEP) else _ensure_run(draft, STEP)


def _background_run(draft: Draft) -> Json | None:
    rollout, settings = draft.rollout, _settings(draft, BACKGROUND)
    too_early = rollout.steps and rollout.index < settings.get("startingStep", 0)
    if not settings or rollout.finished or too_early:
        return None
    return _ensure_run(draft, BACKGROUND)


def _promotion_run(draft: Draft, slot: Slot) -> Json | None:
    if not _settings(draft, slot):
        return None
    if is_due(draft, slot):
        return _ensure_run(draft, slot)
    run = _named(draft, slot)
    if run:
        draft.outcome.writes += runs.terminations(ANALYSIS_RUNS, [run])
        _heed(draft, run, INCONCLUSIVE_ANALYSIS)
    return run


def _ensure_run(draft: Draft, slot: Slot) -> Json | None:
    rollout, run = draft.rollout, _named(draft, slot)
    if INCONCLUSIVE_ANALYSIS in rollout.pauses:
        return run
    # Clearing an inconclusive pause asks for a second opinion, and a retry for a fresh run.
    if rollout.was_resumed(STEP_PAUSE) and rollout.was_resumed(BLUE_GREEN_PAUSE):
        again = runs.phase_of(run) == runs.INCONCLUSIVE
    else:
        again = "abortedAt" in rollout.status
    if run is None or again:
        return _start_run(draft, slot)
    _heed(draft, run, INCONCLUSIVE_ANALYSIS)
    return run


def _heed(draft: Draft, run: Json, pause_reason: str) -> None:
    phase = runs.phase_of(run)
    if phase == runs.INCONCLUSIVE:
        draft.pause(pause_reason)
    elif phase in (runs.FAILED, runs.ERROR):
        draft.abort_cause = f"{run['metadata']['name']} ended as {phase}"


def _start_run(draft: Draft, slot: Slot) -> Json:
    settings, index = _settings(draft, slot), draft.rollout.index
    spec = runs.analysis_spec(draft.objects, settings["templates"], _arguments(draft, settings))
    labels = {"rollout-type": slot.label} | ({"step-index": str(index)} if slot is STEP else {})
    suffix = f"-{index}" if slot is STEP else slot.name_suffix
    return _start(draft, ANALYSIS_RUNS, suffix, spec, labels)


def _start_experiment(draft: Draft) -> Json:
    rollout, settings = draft.rollout, draft.rollout.step["experiment"]
    sources = {"canary": draft.new, "stable": draft.stable or draft.new}
    spec = {
        "progressDeadlineSeconds": rollout.deadline_seconds,
        "templates": [
            {"name": template["name"], "replicas": template.get("replicas", 1)}
            | {
                key: sources[template["specRef"]].raw["spec"][key]
                for key in ("selector", "template")
            }
            for template in settings.get("templates", ())
        ],
        "analyses": [
            analysis | {"args": _arguments(draft, analysis)}
            for analysis in settings.get("analyses", ())
        ],
    }
    if "duration" in settings:
        spec["duration"] = settings["duration"]
    return _start(draft, EXPERIMENTS, f"-{rollout.index}", spec, {})


def _start(draft: Draft, resource: Resource, suffix: str, spec: Json, labels: Json) -> Json:
    """Takes up an unfinished run of the same name. A finished one makes it number the name."""
    rollout = draft.rollout
    name = base = f"{rollout.name}-{draft.new.hash}-{draft.revision}{suffix}"
    separator = "." if resource is ANALYSIS_RUNS else "-"
    numbers = itertools.count(1)
    while taken := find(draft.objects, resource, name):
        if not runs.is_over(taken) and name in children(draft.objects, resource, rollout.raw):
            return taken
        name = f"{base}{separator}{next(numbers)}"
    labels = labels | {POD_HASH: draft.new.hash}
    annotations = {REVISION: str(draft.revision)}
    body = child_of(rollout.raw, resource, name, spec, labels=labels, annotations=annotations)
    draft.send(Create(resource, body))
    return body


def _arguments(draft: Draft, settings: Json) -> list[Json]:
    hashes = {"Latest": draft.new.hash, "Stable": draft.rollout.stable_hash}
    return [
        {
            "name": each["name"],
            "value": hashes.get(dig(each, "valueFrom", "podTemplateHashValue"), each.get("value")),
        }
        for each in settings.get("args", ())
    ]
