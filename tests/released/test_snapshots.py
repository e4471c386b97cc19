"""Whatever was written against a release keeps working. A snapshot is never edited."""

import json
import re
from importlib import import_module

import pytest

from steppin.install.options import VERSION
from tests.released.python_api import breaks, describe
from tests.released.snapshot import FOLDER, offered


def read(path):
    """The default image is `steppin:VERSION`, whichever version that is."""
    return json.loads(re.sub(r"\bsteppin:\d+\.\d+\.\d+", f"steppin:{VERSION}", path.read_text()))


SNAPSHOTS = {path.stem: read(path) for path in sorted(FOLDER.glob("*.json"))}
MODULES = [(release, module) for release, each in SNAPSHOTS.items() for module in each["python"]]


@pytest.mark.parametrize(("release", "name"), MODULES)
def test_a_released_module_has_its_names_with_their_parameters_and_members(release, name):
    released, module, starred = SNAPSHOTS[release]["python"][name], import_module(name), {}
    present = {each: describe(getattr(module, each)) for each in released if hasattr(module, each)}
    assert list(breaks(released, present, name)) == []

    exec(f"from {name} import *", starred)
    assert [each for each in released if starred.get(each) is not getattr(module, each)] == []


async def test_commands_json_fields_and_metrics_are_only_added_to(sandbox, steppin, tmp_path):
    present = await offered(sandbox, steppin, tmp_path)
    assert SNAPSHOTS
    for released in SNAPSHOTS.values():
        gone = [each for kind in present for each in released[kind] if each not in present[kind]]
        assert gone == []


@pytest.mark.parametrize(
    ("released", "present", "broken"),
    [
        ("(a; b=1)", "(a; b=1; c=None; keyword d=2)", False),
        ("(a; keyword b)", "(a; c=1; keyword b)", False),
        ("(a; b=1)", "(a; c=1)", True),
        ("(a; b=1)", "(a; b=2)", True),
        ("(a; b)", "(b; a)", True),
        ("(a)", "(a; b)", True),
        ("(a)", "async (a)", True),
        ("(a)", "value", True),
        ({"HELD": "is 'Held'"}, {"HELD": "is 'Holding'"}, True),
        ({"field": "value"}, {"other": "value"}, True),
    ],
)
def test_a_break_is_told_from_an_addition(released, present, broken):
    assert bool(list(breaks(released, present, "name"))) == broken
