"""One pass over one Experiment, as a pure function."""

from datetime import datetime

from steppin.kube.resources import REPLICA_SETS, Json
from steppin.sandbox.kinds import ANALYSIS_RUNS, EXPERIMENTS
from steppin.sandbox.standin import references, revisions
from steppin.sandbox.standin.analysis import runs
from steppin.sandbox.standin.objects import Objects, after, child_of, children, dig, find, timestamp
from steppin.sandbox.standin.writes import Create, Effects, Patch, difference


def reconcile(experiment: Json, objects: Objects, now: datetime) -> Effects:
    """Pods first, then the analyses and the clock. `objects` is as for a Rollout's pass."""
    outcome = Effects()
    if runs.is_over(experiment):
        _wind_down(experiment, objects, outcome)
        return outcome

    before = experiment.get("status") or {}
    status = dict(before)
    if _start_pods(experiment, objects, outcome):
        status.setdefault("availableAt", timestamp(now))
    if any(find(objects, *each) is None for each in references.of_experiment(experiment)):
        status["phase"] = runs.ERROR
    elif experiment["spec"].get("terminate"):
        status["phase"] = runs.SUCCESSFUL
    elif "availableAt" in status:
        phases = _start_analyses(experiment, objects, outcome)
        status["phase"] = _judge(experiment["spec"], status["availableAt"], phases, outcome, now)
    else:
        patience = experiment["spec"].get("progressDeadlineSeconds", 600)
        overdue = outcome.reached(after(experiment["metadata"]["creationTimestamp"], patience), now)
        status["phase"] = runs.FAILED if overdue else runs.PENDING
    if patch := difference(before, status):
        outcome.writes.append(Patch(EXPERIMENTS, experiment["metadata"]["name"], {"status": patch}))
    return outcome


def _start_pods(experiment: Json, objects: Objects, outcome: Effects) -> bool:
    """Returns whether all are available."""
    experiment_name = experiment["metadata"]["name"]
    all_available = True
    for entry in experiment["spec"]["templates"]:
        name, replicas = f"{experiment_name}-{entry['name']}", entry.get("replicas", 1)
        existing = find(objects, REPLICA_SETS, name)
        all_available &= (dig(existing, "status", "availableReplicas") or 0) >= replicas
        if existing is None:
            pod_hash = revisions.pod_hash(entry["template"])
            spec = revisions.labelled_spec(entry["template"], entry["selector"], pod_hash, replicas)
            body = child_of(
                experiment,
                REPLICA_SETS,
                name,
                spec,
                labels=spec["template"]["metadata"]["labels"],
                annotations={"experiment.argoproj.io/name": experiment_name},
            )
            outcome.writes.append(Create(REPLICA_SETS, body))
    return all_available


def _start_analyses(experiment: Json, objects: Objects, outcome: Effects) -> dict[str, str]:
    """Returns the phase of each."""
    phases = {}
    for analysis in experiment["spec"].get("analyses", ()):
        name = f"{experiment['metadata']['name']}-{analysis['name']}"
        run = find(objects, ANALYSIS_RUNS, name)
        phases[analysis["name"]] = runs.phase_of(run)
        if run is None:
            spec = runs.analysis_spec(objects, [analysis], analysis.get("args", ()))
            body = child_of(experiment, ANALYSIS_RUNS, name, spec)
            outcome.writes.append(Create(ANALYSIS_RUNS, body))
    return phases


def _judge(spec: Json, began: str, phases: dict[str, str], outcome: Effects, now: datetime) -> str:
    if setback := runs.worst_setback(phases.values()):
        return setback
    analyses = spec.get("analyses", ())
    # Required analyses set the length by themselves, be it shorter or longer than the duration.
    if required := [each["name"] for each in analyses if each.get("requiredForCompletion")]:
        done = all(phases[name] == runs.SUCCESSFUL for name in required)
    else:
        done = "duration" in spec and outcome.reached(after(began, spec["duration"]), now)
    return runs.SUCCESSFUL if done else runs.RUNNING


def _wind_down(experiment: Json, objects: Objects, outcome: Effects) -> None:
    analyses = children(objects, ANALYSIS_RUNS, experiment).values()
    outcome.writes += runs.terminations(ANALYSIS_RUNS, analyses)
    for name, replica_set in children(objects, REPLICA_SETS, experiment).items():
        if replica_set["spec"]["replicas"]:
            outcome.writes.append(Patch(REPLICA_SETS, name, {"spec": {"replicas": 0}}))
