"""What AnalysisRuns and Experiments have in common, and how an AnalysisRun is put together."""

from collections.abc import Iterable

from steppin.kube.resources import Json, Resource
from steppin.sandbox.standin import references
from steppin.sandbox.standin.objects import Objects, dig, find
from steppin.sandbox.standin.writes import Patch

PENDING = "Pending"
RUNNING = "Running"
SUCCESSFUL = "Successful"
INCONCLUSIVE = "Inconclusive"
FAILED = "Failed"
ERROR = "Error"

# The worst first.
VERDICTS = (FAILED, ERROR, INCONCLUSIVE, SUCCESSFUL)


def phase_of(run: Json | None) -> str:
    return dig(run, "status", "phase") or ""


def is_over(run: Json) -> bool:
    return phase_of(run) in VERDICTS


def worst_setback(phases: Iterable[str]) -> str | None:
    seen = set(phases) - {SUCCESSFUL}
    return next((verdict for verdict in VERDICTS if verdict in seen), None)


def terminations(resource: Resource, runs: Iterable[Json]) -> list[Patch]:
    return [
        Patch(resource, run["metadata"]["name"], {"spec": {"terminate": True}})
        for run in runs
        if not is_over(run) and not run["spec"].get("terminate")
    ]


def analysis_spec(objects: Objects, templates: Iterable[Json], arguments: Iterable[Json]) -> Json:
    specs = [dig(find(objects, *references.analysis_template(each)), "spec") for each in templates]
    declared = [argument for spec in specs for argument in dig(spec, "args") or ()]
    return {
        "metrics": [metric for spec in specs for metric in dig(spec, "metrics") or ()],
        "args": list({each["name"]: each for each in (*declared, *arguments)}.values()),
    }
