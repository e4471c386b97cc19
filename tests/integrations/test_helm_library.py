import shutil
import subprocess

import pytest

from tests.support.commands import steppin
from tests.support.files import EXAMPLES, parse, run, write

RENDER = ("helm", "template", "web", EXAMPLES / "helm-library")


def pin_of(*flags):
    (rollout,) = parse(run(*RENDER, *flags))
    annotations = rollout["metadata"]["annotations"] or {}
    return {key.removeprefix("steppin.dev/"): value for key, value in annotations.items()}


@pytest.mark.parametrize("flags", [(), ("--set", "pin.pauseAtStep=0")])
def test_a_pin_of_zero_is_kept(flags):
    assert pin_of(*flags) == {"pauseAtStep": "0"}


@pytest.mark.parametrize("value", ["pin=null", "pin.pauseAtStep=null", "pin.pauseAtStep="])
def test_null_and_empty_mean_no_pin(value):
    assert pin_of("--set", value) == {}


def test_every_field_becomes_its_annotation(tmp_path):
    pin = {
        "pauseAtStep": "half",
        "stepNames": {"smoke": 0, "half": "50%"},
        "forImages": ["web:1.2.0", "proxy:2.0.0"],
        "retry": 1,
        "expediteRollback": False,
    }
    assert pin_of("--values", write(tmp_path / "values.yaml", {"pin": pin})) == {
        "pauseAtStep": "half",
        "stepNames": "half=50%,smoke=0",
        "forImages": "web:1.2.0,proxy:2.0.0",
        "retry": "1",
        "expediteRollback": "false",
    }


@pytest.mark.parametrize(
    ("approved", "text"),
    [
        ("50% web:1.2.0", "50% web:1.2.0"),
        ({"pin": 0, "images": ["a:1", "b:2"]}, "0 a:1 b:2"),
        (
            {"pin": "end", "images": ["a:1"], "template": "t1-00000000"},
            "end a:1 template=t1-00000000",
        ),
        ({}, None),
    ],
)
def test_an_approval_is_text_or_a_map(tmp_path, approved, text):
    values = write(tmp_path / "values.yaml", {"pin": {"approved": approved}})
    assert pin_of("--values", values).get("approved") == text


def test_promote_and_retry_write_beside_the_pin(repo):
    shutil.copytree(EXAMPLES / "helm-library", repo.root / "chart")
    for command in ("promote", "retry"):
        steppin(command, "chart", "--key", "pin.pauseAtStep")
    assert parse(repo.read("chart/values.yaml"))[0]["pin"].keys() == {
        "pauseAtStep",
        "approved",
        "retry",
    }


def test_a_misspelt_field_fails_the_render():
    command = [*RENDER, "--set", "pin.pauseAtStpe=1"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 1
    assert "pauseAtStpe is not a field of a pin" in done.stderr
