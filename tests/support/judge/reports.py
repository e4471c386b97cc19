"""Judges what the RolloutPin reports. Ready needs a recent moment that bears it out."""

from tests.support.judge.arithmetic import allowance_at, steps_of
from tests.support.judge.commits import limit_of, started_index
from tests.support.manifests import POD_HASH

# Caches lag, so the evidence may be from this many writes before the last status.
_LAG = 60
_KEPT_DOWN = ("AbortedBefore", "ImagesNotApproved", "InsideRollbackWindow")


class ReportJudge:
    def __init__(self, ledger):
        self._ledger = ledger
        self._recent = []

    def judge(self, within_approval):
        moment = self._ledger.moment
        self._recent.append((moment, within_approval))
        if not _status_changed(moment):
            return
        _judge_conditions(moment.written)
        self._judge_kept_down(moment.written["status"])
        if says_ready(moment):
            status = moment.written["status"]
            evidence = list(self._evidence(status))
            assert evidence, f"Ready came early, at {moment.version}: {status}"
            # Its caches of two kinds may lag unequally, and show what no one moment did.
            # And the next commit may have ended the approval that this status is about.
            generation = moment.rollout and moment.rollout["metadata"]["generation"]
            overtaken = status["rolloutGeneration"] != generation
            within = any(evidence) or within_approval or overtaken
            assert within, f"Ready with too much traffic, at {moment.version}: {status}"
        self._recent = self._recent[-_LAG:]

    def _judge_kept_down(self, status):
        """A version that started while steppin was down must be taken down before that is said."""
        if status["conditions"][-1]["reason"] not in _KEPT_DOWN:
            return
        version = status["podTemplateHash"]
        assert any(_is_down(moment, version) for moment, _ in self._recent), (
            f"left running: {self._ledger.where(version)}: {status}"
        )

    def _evidence(self, status):
        """Pods that were all up still count, since news of an eviction can come after the rest.

        So can news of a deleted ReplicaSet, or of pods that a stale pass added for a later step.
        """
        up = replica_set = None
        for moment, within_approval in self._recent:
            replica_set = moment.replica_sets.get(
                status["images"][0].removeprefix("web:"), replica_set
            )
            if replica_set is None:
                continue
            wanted = replica_set["spec"]["replicas"]
            if replica_set.get("status", {}).get("availableReplicas", 0) == wanted:
                up = wanted
            if _shows(moment, replica_set, status) and up in (wanted, _pods_held(moment, status)):
                yield within_approval


def reported(moment):
    """The status that steppin stored in this write, if it did."""
    return moment.written["status"] if _status_changed(moment) else None


def says_ready(moment):
    return _status_changed(moment) and moment.pin["status"]["conditions"][-1]["status"] == "True"


def _status_changed(moment):
    status = moment.written.get("status", {}) if moment.written is moment.pin else {}
    return "conditions" in status and status != (moment.replaced or {}).get("status")


def _judge_conditions(pin):
    conditions = {each["type"]: each["status"] for each in pin["status"]["conditions"]}
    assert conditions in (
        {"Ready": "True"},
        {"Ready": "Unknown", "Reconciling": "True"},
        {"Ready": "False", "Stalled": "True"},
    )
    assert pin["status"]["observedGeneration"] == pin["metadata"]["generation"]


def _is_down(moment, version):
    """Or past taking down: finished, or with blue/green's traffic."""
    status = (moment.rollout or {}).get("status", {})
    serving = status.get("stableRS"), status.get("blueGreen", {}).get("activeSelector")
    return version in serving or (status.get("currentPodHash") == version and status.get("abort"))


def _pods_held(moment, reported):
    spec = moment.rollout["spec"]
    if reported["conditions"][-1]["reason"] != "Held" or "step" not in reported:
        return -1
    return allowance_at(spec["strategy"], reported["step"]).new_pods(spec.get("replicas", 1))


def _shows(moment, replica_set, reported):
    status = (moment.rollout or {}).get("status", {})
    pod_hash = replica_set["metadata"]["labels"][POD_HASH]
    if not pod_hash == status.get("currentPodHash") == reported["podTemplateHash"]:
        return False
    if (
        reported["conditions"][-1]["reason"] != "Held"
        or reported.get("pinInForce", reported["pin"]) == "promote"
    ):
        return status.get("stableRS") == pod_hash
    if "step" not in reported:
        return status.get("blueGreen", {}).get("activeSelector") != pod_hash
    strategy = moment.rollout["spec"]["strategy"]
    return (
        reported["step"] < len(steps_of(strategy))
        and started_index(status) == limit_of(strategy, reported["step"])
        and bool(status.get("pauseConditions"))
    )
