"""Prometheus alert rules. Each has a row in docs/runbook.md."""

from steppin.core.pin.reasons import Reason
from steppin.install.options import RUNBOOK_URL
from steppin.kube.resources import Json

GATE_LATENCY = (
    "histogram_quantile(0.99, "
    'sum by (le) (rate(steppin_webhook_duration_seconds_bucket{webhook="gate"}[5m])))'
)
_TAKE_THEIR_TIME = "|".join(
    (Reason.TIMED_PAUSE, Reason.ANALYSING, Reason.SCALING_DOWN, Reason.UNPINNED)
)
_ROLLOUT = "{{ $labels.rollout_namespace }}/{{ $labels.rollout }}"


def _alert(name: str, severity: str, lasting: str, expression: str, summary: str) -> Json:
    return {
        "alert": f"Steppin{name}",
        "expr": expression,
        "for": lasting,
        "labels": {"severity": severity},
        "annotations": {"summary": summary},
    }


def alert_rules(runbook_url: str = RUNBOOK_URL) -> Json:
    # Series of pins move with the leader. Dropping the pod's labels keeps an alert's clock going.
    rules = [
        _alert(
            "Down",
            "critical",
            "2m",
            "absent(steppin_leader)",
            "No steppin replica answers. Pinned releases hold, and cannot advance.",
        ),
        _alert(
            "NoLeader",
            "critical",
            "2m",
            "max(steppin_leader) == 0",
            "No steppin replica is reconciling. A change of pin has no effect.",
        ),
        _alert(
            "GateUnavailable",
            "critical",
            "1m",
            "min(steppin_gate_available) == 0",
            "The gate is missing, or the API server cannot reach it.",
        ),
        _alert(
            "GateSlow",
            "warning",
            "10m",
            f"{GATE_LATENCY} > 0.5",
            "The gate takes over half a second to answer.",
        ),
        _alert(
            "CertificateExpiring",
            "warning",
            "15m",
            "min(steppin_certificate_expiry_timestamp_seconds > 0) - time() < 7 * 86400",
            "The webhook certificate expires within a week, and has not been renewed.",
        ),
        _alert(
            "ApiErrors",
            "warning",
            "10m",
            'sum(rate(steppin_api_errors_total{code=~"401|403|429|5..|unreachable"}[5m])) > 0.1',
            "steppin's calls to the API server keep failing.",
        ),
        _alert(
            "ReconcileErrors",
            "warning",
            "15m",
            'sum(rate(steppin_reconciles_total{result="error"}[5m])) > 0',
            "steppin keeps failing to reconcile a Rollout.",
        ),
        _alert(
            "Backlog",
            "warning",
            "10m",
            "max(steppin_queue_depth) > 100",
            "Over 100 Rollouts are waiting to be reconciled.",
        ),
        _alert(
            "PinStalled",
            "warning",
            "15m",
            "max by (rollout_namespace, rollout, reason) "
            '(steppin_pin_state{state="Stalled", reason!="GateUnavailable"})',
            f"{_ROLLOUT} needs a person: {{{{ $labels.reason }}}}.",
        ),
        _alert(
            "SuspendedForLong",
            "critical",
            "1d",
            'max by (rollout_namespace, rollout) (steppin_pin_state{reason="Suspended"})',
            f"{_ROLLOUT} has been suspended for a day. No pin holds its releases.",
        ),
        _alert(
            "ReconcilingForLong",
            "warning",
            "30m",
            "max by (rollout_namespace, rollout) "
            f'(steppin_pin_state{{state="Reconciling", reason!~"{_TAKE_THEIR_TIME}"}})',
            f"{_ROLLOUT} has been on its way to its pin for half an hour.",
        ),
        _alert(
            "HeldForLong",
            "info",
            "5m",
            "max by (rollout_namespace, rollout) (steppin_pin_held_seconds) > 7 * 86400",
            f"{_ROLLOUT} has rested on its pin for over a week.",
        ),
    ]
    for rule in rules:
        rule["annotations"]["runbook_url"] = f"{runbook_url}#alerts"
    return {"groups": [{"name": "steppin", "rules": rules}]}
