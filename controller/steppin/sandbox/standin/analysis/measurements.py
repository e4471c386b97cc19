"""Carries out an AnalysisRun whose metrics are `web` requests to loopback."""

import json
import re
from datetime import UTC, datetime
from urllib.parse import urlsplit

import aiohttp

from steppin.kube.resources import Json
from steppin.sandbox.kinds import ANALYSIS_RUNS
from steppin.sandbox.standin.analysis import runs
from steppin.sandbox.standin.objects import after, dig, timestamp
from steppin.sandbox.standin.writes import Effects, Patch

_LOOPBACK_HOSTS = ("127.0.0.1", "localhost", "::1")
_RETRY_SECONDS = 10
_COUNTERS = {
    runs.SUCCESSFUL: "successful",
    runs.FAILED: "failed",
    runs.INCONCLUSIVE: "inconclusive",
    runs.ERROR: "error",
}


async def reconcile(run: Json) -> Effects:
    """Takes each measurement that is due, and judges the run."""
    outcome = Effects()
    if runs.is_over(run):
        return outcome
    before = run.get("status") or {}
    if run["spec"].get("terminate"):
        status = {**before, "phase": runs.SUCCESSFUL, "message": "Terminated"}
    elif not before.get("startedAt"):
        status = {"phase": runs.RUNNING, "startedAt": timestamp(datetime.now(UTC))}
    else:
        results = [await _progress(run, metric, outcome) for metric in _metrics(run)]
        phases = [result["phase"] for result in results]
        otherwise = runs.RUNNING if runs.RUNNING in phases else runs.SUCCESSFUL
        phase = runs.worst_setback(phases) or otherwise
        status = {**before, "metricResults": results, "phase": phase}
    if status != before:
        outcome.writes.append(Patch(ANALYSIS_RUNS, run["metadata"]["name"], {"status": status}))
    return outcome


def _metrics(run: Json) -> list[Json]:
    values = {each["name"]: each.get("value") or "" for each in run["spec"].get("args", ())}
    filled = re.sub(
        r"\{\{\s*args\.([\w.-]+)\s*\}\}",
        lambda match: json.dumps(values.get(match[1], ""))[1:-1],
        json.dumps(run["spec"]["metrics"]),
    )
    return list(json.loads(filled))


async def _progress(run: Json, metric: Json, outcome: Effects) -> Json:
    name = metric["name"]
    earlier = (each for each in run["status"].get("metricResults", ()) if each["name"] == name)
    result: Json = dict(next(earlier, {"name": name, "phase": runs.RUNNING}))
    if taken := result.get("measurements", []):
        due = after(taken[-1]["finishedAt"], metric.get("interval", _RETRY_SECONDS))
    else:
        due = after(run["status"]["startedAt"], metric.get("initialDelay", 0))
    if result["phase"] != runs.RUNNING or not outcome.reached(due, datetime.now(UTC)):
        return result

    measurement = {**await _measure(metric), "finishedAt": timestamp(datetime.now(UTC))}
    phase = measurement["phase"]
    result["measurements"] = [*taken[-9:], measurement]
    result[_COUNTERS[phase]] = result.get(_COUNTERS[phase], 0) + 1
    result["count"] = result.get("count", 0) + (phase != runs.ERROR)
    result["consecutiveError"] = result.get("consecutiveError", 0) + 1 if phase == runs.ERROR else 0
    return result | {"phase": _verdict(metric, result)}


def _verdict(metric: Json, result: Json) -> str:
    for counter, limit, default, verdict in (
        ("failed", "failureLimit", 0, runs.FAILED),
        ("inconclusive", "inconclusiveLimit", 0, runs.INCONCLUSIVE),
        ("consecutiveError", "consecutiveErrorLimit", 4, runs.ERROR),
    ):
        if result.get(counter, 0) > int(metric.get(limit, default)):
            return verdict
    wanted = metric.get("count") or (None if "interval" in metric else 1)
    return runs.SUCCESSFUL if wanted and result["count"] >= int(wanted) else runs.RUNNING


async def _measure(metric: Json) -> Json:
    try:
        value = await _fetch(dig(metric, "provider", "web") or {})
        return {"phase": _classify(metric, value), "value": json.dumps(value)}
    except (aiohttp.ClientError, TimeoutError, ValueError, AttributeError) as error:
        return {"phase": runs.ERROR, "message": repr(error)}


async def _fetch(web: Json) -> object:
    if urlsplit(web.get("url", "")).hostname not in _LOOPBACK_HOSTS:
        raise ValueError("the stand-in measures only `web` metrics with a loopback URL")
    timeout = aiohttp.ClientTimeout(total=web.get("timeoutSeconds", 10))
    async with (
        aiohttp.ClientSession(timeout=timeout, raise_for_status=True) as session,
        session.get(web["url"], allow_redirects=False) as response,
    ):
        document = await response.json(content_type=None)
    return dig(document, *re.findall(r"\.([\w-]+)", web.get("jsonPath", "")))


def _classify(metric: Json, value: object) -> str:
    success, failure = metric.get("successCondition"), metric.get("failureCondition")
    if failure and _holds(failure, value):
        return runs.FAILED
    if not success or _holds(success, value):
        return runs.SUCCESSFUL
    return runs.INCONCLUSIVE if failure else runs.FAILED


def _holds(condition: str, value: object) -> bool:
    match = re.fullmatch(r"\s*result\s*([=!])=(.+)", condition)
    if match is None:
        raise ValueError(f"the stand-in knows only `result == X` and `!=`, not {condition}")
    return bool(value == json.loads(match[2].replace("'", '"'))) == (match[1] == "=")
