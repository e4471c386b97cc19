"""The fields of an AnalysisRun that `steppin status` shows."""

from dataclasses import dataclass

from steppin.core import keys
from steppin.core.model import Json


@dataclass(frozen=True, slots=True)
class Metric:
    name: str
    run: str
    phase: str
    successful: int
    failed: int
    inconclusive: int
    errors: int
    failure_limit: str
    """The run fails with one failure more than this."""
    value: str | None = None
    """The last that was measured."""
    message: str | None = None
    last_phase: str | None = None


def metrics_of(runs: list[Json], rollout_uid: str, revision: int) -> list[Metric]:
    """Those of one release's runs, oldest first."""

    def belongs(metadata: Json) -> bool:
        owned = any(each["uid"] == rollout_uid for each in metadata.get("ownerReferences", ()))
        return owned and metadata.get("annotations", {}).get(keys.REVISION) == str(revision)

    own = (run for run in runs if belongs(run["metadata"]))
    in_order = sorted(own, key=lambda run: run["metadata"]["creationTimestamp"])
    return [_metric(run, each) for run in in_order for each in run["spec"].get("metrics", ())]


def _metric(run: Json, spec: Json) -> Metric:
    results = run.get("status", {}).get("metricResults") or ()
    result: Json = next((each for each in results if each["name"] == spec["name"]), {})
    taken = (each for each in reversed(result.get("measurements") or ()) if "finishedAt" in each)
    last: Json = next(taken, {})
    return Metric(
        name=spec["name"],
        run=run["metadata"]["name"],
        phase=result.get("phase", "Pending"),
        successful=result.get("successful", 0),
        failed=result.get("failed", 0),
        inconclusive=result.get("inconclusive", 0),
        errors=result.get("error", 0),
        failure_limit=str(spec.get("failureLimit", 0)),
        value=last.get("value"),
        message=last.get("message") or result.get("message"),
        last_phase=last.get("phase"),
    )
