"""The manual covers every reason, alert, flag and value, and nothing that is gone."""

import re

import pytest

from steppin.cli.main import command_named
from steppin.core.pin.reasons import Reason, State
from steppin.install.alerts import alert_rules
from tests.support.files import CHART, ROOT, parse


def sections(page):
    _, *parts = re.split(r"^#{2,3} (.*)\n", (ROOT / "docs" / page).read_text(), flags=re.MULTILINE)
    return dict(zip(parts[::2], parts[1::2], strict=True))


def rows(text):
    return dict(re.findall(r"^\| (`.*?`) \| (.*) \|$", text, re.MULTILINE))


def test_the_runbook_starts_with_a_bad_release():
    assert next(iter(sections("runbook.md"))) == "The release is bad"


@pytest.mark.parametrize("state", State)
def test_the_runbook_has_a_remedy_for_every_reason(state):
    found = rows(sections("runbook.md")[state.value])
    assert found.keys() == {f"`{reason}`" for reason in Reason if reason.state is state}
    for cells in found.values():
        meaning, remedy = cells.split(" | ")
        assert meaning.strip()
        assert remedy.strip()


def test_the_runbook_has_every_alert():
    names = {f"`{rule['alert']}`" for rule in alert_rules()["groups"][0]["rules"]}
    assert rows(sections("runbook.md")["Alerts"]).keys() == names


@pytest.mark.parametrize("name", ["run", "manifests", "doctor"])
def test_every_flag_is_in_the_reference(name):
    command = command_named(name)
    flags = {flag for each in command.params for flag in (*each.opts, *each.secondary_opts)}
    listed = " ".join(rows(sections("install.md")[f"`steppin {name}`"]))
    assert set(re.findall(r"`(-[-\w]+)", listed)) == flags


def test_every_value_of_the_chart_is_in_the_manual():
    (values,) = parse((CHART / "values.yaml").read_text())
    assert values.keys() <= set(re.findall(r"`(\w+)", sections("install.md")["Options"]))
