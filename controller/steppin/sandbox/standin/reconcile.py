"""One pass over one Rollout, as a pure function."""

from datetime import datetime

from steppin.kube.resources import DEPLOYMENTS, SERVICES, Json
from steppin.sandbox.kinds import ROLLOUTS
from steppin.sandbox.standin import references, revisions, status
from steppin.sandbox.standin.draft import MANAGED_BY, Draft
from steppin.sandbox.standin.objects import POD_HASH, Objects, dig, find
from steppin.sandbox.standin.rollout import Rollout
from steppin.sandbox.standin.strategies import bluegreen, canary
from steppin.sandbox.standin.writes import Effects, Patch

WORKLOAD_GENERATION = "rollout.argoproj.io/workload-generation"


def reconcile(rollout: Json, objects: Objects, now: datetime) -> Effects:
    """What Argo would write if its caches held these objects, which may be stale.

    `rollout` needs a name, a uid and a generation. `objects` holds its ReplicaSets (each with a
    creationTimestamp), AnalysisRuns and Experiments, and whatever it names: Services, Ingresses,
    AnalysisTemplates, a Deployment. No argument is changed, but the writes share parts with them.

    Run it again after any of these changes, after a write fails, and at `requeue_at`. Pods and
    verdicts are the caller's: set `status` on ReplicaSets, and `status.phase` on runs.
    """
    workload = find(objects, DEPLOYMENTS, dig(rollout, "spec", "workloadRef", "name"))
    draft = Draft(Rollout(rollout, workload), objects, now)
    if problem := next(references.problems(draft.rollout, objects), None):
        status.report_invalid(draft, problem)
    elif not _complete_spec(draft) and revisions.find_or_create_new(draft):
        _release(draft)
    return draft.outcome


def clean_up(deleted: Json, objects: Objects) -> Effects:
    """Gives the Services of a deleted Rollout their own selectors back."""
    rollout = Rollout(deleted)
    patch = {
        "metadata": {"annotations": {MANAGED_BY: None}},
        "spec": {"selector": {POD_HASH: None}},
    }
    return Effects(
        [
            Patch(SERVICES, name, patch)
            for name in rollout.service_names()
            if dig(find(objects, SERVICES, name), "metadata", "annotations", MANAGED_BY)
            == rollout.name
        ]
    )


def _complete_spec(draft: Draft) -> bool:
    """Writes what a pass needs first. That write brings the next pass."""
    rollout = draft.rollout
    if "replicas" not in rollout.spec:
        draft.update(ROLLOUTS, rollout.raw, {"spec": {"replicas": rollout.replicas}})
    elif rollout.workload:
        generation = str(rollout.workload["metadata"]["generation"])
        if rollout.annotations.get(WORKLOAD_GENERATION) != generation:
            patch = {"metadata": {"annotations": {WORKLOAD_GENERATION: generation}}}
            draft.send(Patch(ROLLOUTS, rollout.name, patch))
    return bool(draft.outcome.writes)


def _release(draft: Draft) -> None:
    rollout = draft.rollout
    strategy = bluegreen if rollout.is_blue_green else canary
    status.report_pause_change(draft)
    revisions.mark_newest(draft)
    serving = (each for each in (draft.new, draft.stable) if each and each.size)
    if all(each.was_sized_for(rollout.replicas) for each in serving):
        strategy.advance(draft)
    else:
        # Scaling comes before all else, even before noticing a new template.
        strategy.scale(draft)
        status.report_scaling(draft)
