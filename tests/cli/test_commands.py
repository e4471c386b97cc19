"""What needs no cluster: history from Git, completion, and the files that teams copy."""

import os
import re
import shlex
import sys
from pathlib import Path

import pytest

from steppin.cli.main import command_named
from steppin.repo.yaml.documents import parse_first
from tests.support.commands import steppin
from tests.support.files import ROOT, run
from tests.support.yaml_text import TARGETS, rollout

BIN = Path(sys.executable).parent
COMMANDS = ("plan", "check", "set", "unset", "rollback", "status", "wait", "history")


def test_history_says_who_moved_each_pin_even_with_no_cluster(repo, monkeypatch):
    repo.commit(rollout("20%"), rollout("20%", "web:2"), rollout("20%", "web:2", replicas=9))
    monkeypatch.setenv("GIT_AUTHOR_NAME", "promotion-bot")
    monkeypatch.setenv("GIT_COMMITTER_DATE", "2026-03-01T12:00:00+00:00")
    steppin("set", "web.yaml", "40%", "--commit", "-m", "Go \x1b[2Jon")

    result = steppin("history", "web.yaml")

    promotion, release, _ = (re.split(r"  +", line) for line in result.stdout.splitlines()[2:])
    assert promotion[0].startswith("2026-03-01T12:00:00")
    assert promotion[1:] == [
        "promotion-bot",
        repo.git("rev-parse", "--short=7", "HEAD"),
        "20% → 40%",
        "web:2",
        r"Go \x1b[2Jon",
    ]
    assert release[3:5] == ["20%", "web:1 → web:2"]
    assert "Left out" in result.stderr
    assert 'no file, folder or target "api"' in steppin("history", "api", code=1).output


@pytest.mark.parametrize(
    ("arguments", "code", "says"),
    [
        (("wait", "web", "--timeout", "soon"), 2, "not a duration"),
        (("wait", "a b"), 2, "no file, folder or target"),
        (("status", "web", "-A"), 2, "leave out -A"),
        (("status", "--kubeconfig", "absent"), 1, "absent"),
    ],
)
def test_bad_input_for_a_cluster_is_named(repo, arguments, code, says):
    assert says in steppin(*arguments, code=code).output


def test_kubectl_and_bash_complete_commands_and_targets(repo, tmp_path, monkeypatch):
    repo.write({"steppin.yaml": TARGETS})
    helper = tmp_path / "kubectl_complete-steppin"
    helper.write_text(steppin("completion", "kubectl").stdout)
    helper.chmod(0o755)
    monkeypatch.setenv("PATH", os.pathsep.join((str(tmp_path), str(BIN), os.environ["PATH"])))
    press_tab = "COMP_WORDS=(steppin set x pre); COMP_CWORD=3; _steppin_completion steppin"

    assert run("kubectl", "__complete", "steppin", "check", "pr").split()[0] == "prod"
    script = f"{steppin('completion', 'bash').stdout}\n{press_tab}; echo $COMPREPLY"
    assert run("bash", "-c", script) == "preview\n"


def test_the_hook_stops_a_wrong_pin(repo):
    (hook,) = parse_first("", (ROOT / ".pre-commit-hooks.yaml").read_text()).data
    program, *arguments = [*shlex.split(hook["entry"]), "web.yaml"]
    repo.write(rollout("9"))
    assert (program, bool(re.search(hook["files"], "web.yaml"))) == ("steppin", True)
    assert "[invalid-pin]" in steppin(*arguments, code=1).output


def test_the_manual_has_every_option():
    manual = "".join((ROOT / "docs" / page).read_text() for page in ("commands.md", "install.md"))
    commands = map(command_named, COMMANDS)
    flags = {flag for each in commands for option in each.params for flag in option.opts}
    assert [flag for flag in flags if flag.startswith("--") and f"{flag}" not in manual] == []


def test_the_plan_in_the_guide_is_real(repo):
    guide = (ROOT / "docs/ci.md").read_text()
    shown = re.search(r"(?s)\$ steppin plan --base main\n(.*?)```", guide)[1]
    repo.commit(rollout("20%", "shop/web:1.4"), rollout("20%", "shop/web:1.5"))
    steppin("promote", "web.yaml", "80%")
    assert steppin("plan", "--base", "main").output == shown
