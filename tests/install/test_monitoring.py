"""The alert rules fire when they should, and every expression is about metrics that exist."""

import json
import re
from collections import Counter

import pytest

from steppin.core.pin.rolloutpin import RolloutPin
from steppin.install.alerts import alert_rules
from steppin.install.dashboard import dashboard
from steppin.runtime.metrics import Metrics, PinCollector
from steppin.runtime.watch import Outcome, WatchMetrics
from tests.install.promtool import promtool
from tests.support.files import CHART, ROOT, parse, run

CASES = ROOT / "tests/install/alert_cases.yaml"
ALERTS = alert_rules()["groups"][0]["rules"]
QUERIES = [panel["targets"][0]["expr"] for panel in json.loads(dashboard())["panels"]]


@pytest.fixture(scope="module")
def samples():
    held = {
        "type": "Ready",
        "status": "True",
        "reason": "Held",
        "lastTransitionTime": "2020-01-01T00:00:00Z",
    }
    pin = RolloutPin.model_validate({"status": {"conditions": [held]}})
    metrics = Metrics()
    metrics.registry.register(PinCollector(lambda: [(("shop", "web"), pin)]))
    return [sample for family in metrics.registry.collect() for sample in family.samples]


def test_every_alert_fires_and_stays_quiet_as_its_cases_say():
    run(promtool(), "check", "rules", CHART / "generated/alerts.yaml")
    run(promtool(), "test", "rules", CASES)
    cases = [
        case for test in parse(CASES.read_text())[0]["tests"] for case in test["alert_rule_test"]
    ]
    for fires in (True, False):
        tested = {case["alertname"] for case in cases if ("exp_alerts" in case) == fires}
        assert tested == {alert["alert"] for alert in ALERTS}


def test_the_dashboards_queries_parse(tmp_path):
    rules = [{"record": f"query{n}", "expr": query} for n, query in enumerate(QUERIES)]
    (tmp_path / "rules.yaml").write_text(json.dumps({"groups": [{"name": "a", "rules": rules}]}))
    assert f"{len(QUERIES)} rules" in run(promtool(), "check", "rules", tmp_path / "rules.yaml")


def test_expressions_use_only_metrics_and_labels_that_exist(samples):
    for expression in (*QUERIES, *(alert["expr"] for alert in ALERTS)):
        name = re.search(r"steppin_\w+", expression)[0]
        series = [sample.labels for sample in samples if sample.name == name]
        assert series, expression
        grouped = re.findall(r"\w+", " ".join(re.findall(r"by \((.*?)\)", expression)))
        matched = re.findall(r'(\w+)[=!]~?=?"', expression)
        assert {*grouped, *matched} <= series[0].keys(), expression
        for label, value in re.findall(r'\b(webhook|result)="(\w+)"', expression):
            assert any(labels[label] == value for labels in series), expression


def test_the_manual_lists_every_metric_with_its_labels(samples):
    proposing = WatchMetrics()
    proposing.record(Outcome(False, targets=Counter(wait=1), statuses=Counter(success=1)), 1)
    samples = [*samples, *(e for family in proposing.registry.collect() for e in family.samples)]
    rows = re.findall(
        r"^\| `(steppin_\w+)` \|(.*?)\|", (ROOT / "docs/monitoring.md").read_text(), re.MULTILINE
    )
    assert {name: set(re.findall(r"`(\w+)`", labels)) for name, labels in rows} == {
        re.sub("_(bucket|count|sum)$", "", sample.name): sample.labels.keys() - {"le"}
        for sample in samples
        if sample.name.startswith("steppin_")
    }
