"""No text of a user's is a command in a log, or more than text in a title."""

import json
import re

import pytest

from steppin.cli.output.text import prose, title
from tests.support.commands import steppin
from tests.support.files import ROOT
from tests.support.yaml_text import rollout

HOSTILE = [
    "::stop-commands::x",
    "\N{VARIATION SELECTOR-16}:\N{VARIATION SELECTOR-16}:error::x",
    "a\n  ::add-mask::x ###[error]x ##vso[task.complete result=Succeeded]",
    "\x1b[0Ksection_start:1:x[collapsed=true]\r\x1b[0K\x1b[8m",
]


def commands_in(log):
    """As the runners read it, which pass over a character that has no place in an alphabet."""
    lines = log.replace("\N{VARIATION SELECTOR-16}", "").split("\n")
    return [each for each in lines if re.search(r"^\s*::|##(vso)?\[|[\r\x1b]", each)]


@pytest.mark.parametrize("text", HOSTILE, ids=range(len(HOSTILE)))
def test_a_name_a_path_or_a_subject_is_no_command_in_any_output(repo, text):
    file, name = f"{text}.yaml", json.dumps(text)
    repo.commit({file: rollout("20%", name=name)}, {file: rollout("20%", "web:2", name=name)})
    repo.git("commit", "-q", "--amend", "-m", text)
    said = [
        steppin(*arguments, code=None).output
        for arguments in (
            *(("plan", "--base=HEAD~1", "-o", each) for each in ("text", "markdown", "json")),
            ("list",),
            ("history", "--only=git"),
            ("rollback", f"./{file}", "--dry-run"),
            ("set", f"./{file}", "9"),
            ("promote", f"./{file}"),
        )
    ]
    assert [
        each for each in said if not re.search("stop-comm|error::x|add-mask|section_", each)
    ] == []
    assert commands_in("".join(said)) == []
    assert json.loads(said[2])["changes"][0]["name"] == text

    repo.write({file: rollout("9", name=name)})
    assert commands_in(steppin("check", ".", code=1).output) == []
    (ours,) = commands_in(steppin("check", ".", "-o", "github", code=1).output)
    assert (ours.startswith("::error file="), commands_in(ours[2:])) == (True, [])


def test_a_renderers_error_is_no_command(repo):
    failing = '{{ fail "no\\n::error::x\\n##[error]x" }}\n' + rollout("20%")
    chart = "apiVersion: v2\nname: web\nversion: 1.0.0\n"
    repo.write({"web/Chart.yaml": chart, "web/templates/web.yaml": failing})
    for arguments in (("check", "web"), ("promote", "web")):
        said = steppin(*arguments, code=1).output
        assert ("error::x" in said, commands_in(said)) == (True, [])


def test_commands_print_through_one_module():
    files = (ROOT / "controller/steppin/cli").rglob("*.py")
    printing = {each.name for each in files if re.search(r"\b(s?echo|print)\(", each.read_text())}
    # The others print only what they make themselves, or what the demo's own commits have.
    assert printing == {"text.py", "completion.py", "manifests.py", "demo.py"}


@pytest.mark.parametrize(
    "text", ["@sre", "#12", "!3", "[skip ci]", "GH-1", "https://a/issues/1", "`a`", ":tada:"]
)
def test_a_title_has_no_mention_reference_or_markup(text):
    assert text not in title(f"Promote fixes {text} to 40%")


def test_an_ordinary_title_is_left_as_it_is():
    text = "Roll back web to shop/web:3f9c1a7b@sha256 in prod (prod-eu), from 40%"
    assert title(text) == text


def test_a_remedy_keeps_its_code_and_no_other_markup():
    said = prose("Run `steppin set a_b` in <b>@sre")
    assert ("Run `steppin set a_b` in " in said, "<b>" in said, "@sre" in said) == (
        True,
        False,
        False,
    )
