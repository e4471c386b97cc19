"""An edit is saved and committed whole, or not at all."""

import json
import os
import resource
import shlex
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from steppin.repo.edit.commit_message import inert
from steppin.repo.errors import RepoError
from steppin.repo.git import saving
from steppin.repo.git.tree import Disk
from tests.support.commands import steppin
from tests.support.files import run
from tests.support.pace import LONG
from tests.support.yaml_text import base, rollout

STEPPIN = (sys.executable, "-m", "steppin")
OVERLAY = "resources: [../base]\nimages: [{name: web, newTag: '%s'}]\n"
COMMANDS = [
    ("set", "prod", "40%"),
    ("unset", "base/rollout.yaml"),
    ("promote", "prod"),
    ("retry", "prod"),
    ("rollback", "prod"),
    ("init", "api.yaml"),
]


@pytest.fixture
def release(repo):
    """A release in flight, whose edits need a new file, beside work that is staged and not."""
    repo.commit(base(pin="20%") | {"api.yaml": rollout(name="api"), "notes": "a"})
    repo.commit(*({"prod/kustomization.yaml": OVERLAY % tag} for tag in "12"))
    repo.write({"staged": "b"})
    repo.git("add", "staged")
    repo.write({"notes": "c"})
    return repo


def state(repo):
    paths = (each for each in repo.root.rglob("*") if ".git" not in each.parts)
    files = {each: (each.is_file() and each.read_bytes(), each.lstat().st_mode) for each in paths}
    locks = list(repo.root.glob(".git/*.lock"))
    return files, locks, repo.git("ls-files", "--stage"), repo.git("rev-parse", "HEAD")


def hook(name, body):
    path = Path(".git/hooks", name)
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)
    return path


def stopped_in(name, send, number, *arguments):
    """Runs a command, and signals it while the hook of that name runs."""
    waiting = hook(name, "touch .git/waiting\nwhile kill -0 $PPID; do sleep 0.02; done")
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "start_new_session": True}
    with subprocess.Popen([*STEPPIN, *arguments], text=True, **options) as process:
        while not Path(".git/waiting").exists():
            assert process.poll() is None
            time.sleep(0.01)
        send(process.pid, number)
        said = process.communicate()[0]
    waiting.unlink()
    return process.returncode, said


def test_it_keeps_a_files_mode_and_a_link_and_works_outside_git(tmp_path):
    real, link = tmp_path / "real.yaml", tmp_path / "link.yaml"
    real.write_text(rollout("1"))
    real.chmod(0o640)
    link.symlink_to(real)
    steppin("set", link, "2")
    assert (real.read_text(), real.stat().st_mode & 0o777) == (rollout("2"), 0o640)
    assert link.is_symlink()
    assert sorted(os.listdir(tmp_path)) == ["link.yaml", "real.yaml"]  # noqa: PTH208


def test_commit_takes_only_that_file_and_says_what_it_does(repo):
    repo.commit(rollout("20%"))
    repo.write({"staged": "", "web.yaml": rollout("20%", "web:2")})
    repo.git("add", "staged")
    for pin in ("0", "40%", "20%", "end", "20%"):
        steppin("set", "web.yaml", pin, "--commit")

    assert repo.git("log", "--format=%s", "--reverse", "HEAD~5..").splitlines() == [
        "Release web:2 on web to 20%",
        "Promote web to 40%",
        "Step web back to 20%",
        "Finish the release of web",
        "Pin web at 20%",
    ]
    assert repo.git("status", "--porcelain") == "A  staged"


def test_a_file_keeps_its_owner_and_its_other_names(repo):
    repo.write(rollout("1"))
    file, other = repo.root / "web.yaml", repo.root / "other"
    other.hardlink_to(file)
    owner = (os.getuid(), os.getgid()) if os.getuid() else (1234, 5678)
    os.chown(file, *owner)
    steppin("set", file, "2")
    assert ((file.stat().st_uid, file.stat().st_gid), other.read_text()) == (owner, rollout("2"))


@pytest.mark.parametrize("command", COMMANDS, ids=lambda each: each[0])
def test_a_commit_that_a_hook_refuses_changes_nothing(release, command):
    before = state(release)
    formats = "for each in $(git diff --cached --name-only); do echo >>$each; done"
    hook("pre-commit", f"{formats}\necho not today >&2\nexit 1")
    assert "not today" in steppin(*command, "--commit", code=1).output
    assert state(release) == before


@pytest.mark.parametrize(
    ("send", "number"),
    [(os.killpg, signal.SIGINT), (os.kill, signal.SIGTERM), (os.killpg, signal.SIGHUP)],
    ids=["Ctrl-C", "SIGTERM", "hang-up"],
)
def test_after_a_signal_in_a_hook_the_command_promotes_one_step(release, send, number):
    before = state(release)
    code, said = stopped_in("pre-commit", send, number, "promote", "prod", "--commit")
    assert (code, state(release)) == (1, before)
    assert "interrupted.\nNothing was changed." in said
    assert "20% → 40%" in steppin("promote", "prod", "--commit").output


def test_a_signal_after_the_commit_leaves_it_whole(release):
    code, said = stopped_in("post-commit", os.killpg, signal.SIGINT, "promote", "prod", "--commit")
    assert (code, "Committed" in said) == (0, True)
    assert release.git("status", "--porcelain") == "M notes\nA  staged"


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_between_two_files_takes_back_every_kind_of_write(repo, monkeypatch, number):
    repo.commit({"edited": "a", "removed": "b"})
    (repo.root / "removed").chmod(0o750)
    (repo.root / "link").symlink_to("edited")
    before, handler, sync = state(repo), signal.getsignal(number), os.fsync
    monkeypatch.setattr(os, "fsync", lambda file: (sync(file), signal.raise_signal(number)))
    files = {"link": None, "edited": b"longer", "removed": None, "new/folder/file": b"c"}
    with pytest.raises(RepoError, match="interrupted"):
        saving.save(Disk(repo.root), files)
    assert (state(repo), signal.getsignal(number)) == (before, handler)


def test_a_failed_write_leaves_every_file_as_it_was(repo):
    repo.commit(rollout("1"))
    before, limits = state(repo), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (2**26, limits[1]))
    try:
        with pytest.raises(RepoError, match=r"new\.yaml:1: cannot write it"):
            saving.save(Disk(repo.root), {"web.yaml": b"edited", "new.yaml": bytes(2**26 + 1)})
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert state(repo) == before


@pytest.mark.skipif(not LONG, reason="it mounts a small disk, which not every machine allows")
def test_a_disk_that_fills_during_the_commit_has_room_to_undo_it(release, tmp_path):
    hook("pre-commit", "cat /dev/zero >.git/filler 2>/dev/null\nexit 0")
    (small := tmp_path / "small").mkdir()
    script = (
        f"mount -t tmpfs -o size=1m none {small} && cp -a . {small} && cd {small} || exit\n"
        f"{shlex.join(STEPPIN)} promote prod --commit 2>&1\n"
        "git status --porcelain"
    )
    said = run("unshare", "--map-root-user", "--mount", "sh", "-c", script)
    assert "No space left" in said
    assert said.endswith("Nothing was changed.\n M notes\nA  staged\n")


ARGS = rollout("20%", "web:2").replace("  image:", "  args: [--unsaved]\n          image:")


@pytest.mark.parametrize("to", ["HEAD~1", "HEAD"])
@pytest.mark.parametrize("work", [ARGS, rollout("20%", "web:3")], ids=["added", "changed"])
def test_a_rollback_undoes_no_uncommitted_line(repo, to, work):
    repo.commit(rollout("20%"), rollout("20%", "web:2"))
    repo.write(work)
    assert "uncommitted changes" in steppin("rollback", "web.yaml", "--to", to, code=1).output
    assert repo.read() == work


def test_nor_does_it_remove_an_untracked_file(release):
    release.write({"prod/kustomization.yaml": OVERLAY % "2" + "patches: [{path: args.yaml}]\n"})
    release.write({"prod/args.yaml": ARGS})
    before = state(release)
    steppin("rollback", "prod", "--to", "HEAD~1", code=1)
    assert state(release) == before


def test_it_goes_round_uncommitted_lines_that_are_not_in_its_way(repo):
    repo.commit(rollout("20%"), rollout("20%", "web:2"))
    repo.write("# Mine.\n" + rollout("20%", "web:2"))
    steppin("rollback", "web.yaml", "--to", "HEAD~1")
    assert repo.read() == "# Mine.\n" + rollout("20%")


ORDERS = [
    "[skip ci]",
    "[CI SKIP]",
    "***NO_CI***",
    "fixes #12",
    "closes !3",
    "Resolves: GH-12",
    "fixed https://git.example.test/shop/deploy/issues/12",
    "@sre",
    "\n\nskip-checks: true",
]


@pytest.mark.parametrize("order", ORDERS)
def test_no_order_to_a_forge_is_copied_into_a_message(repo, order):
    target = {"name": "web", "path": "web.yaml", "labels": {"env": f"a {order}"}}
    repo.commit({"steppin.yaml": json.dumps({"targets": [target]}), "web.yaml": rollout()})
    steppin("init", "--commit")
    repo.commit(rollout("20%", "web:2"), message=f"Update {order}")
    for command in ("promote", "rollback"):
        steppin(command, "web", "--commit")
    for commit in ("HEAD", "HEAD~1", "HEAD~3"):
        message = repo.git("log", "-1", "--format=%B", commit)
        assert " in a " in message
        assert order not in message


def test_an_ordinary_message_and_the_users_own_stay_as_they_are(repo):
    subject = "Roll back fixer, web-2 to reg.example.test:5000/web@sha256:ab in prod@eu (a/b) 40%"
    assert inert(subject) == subject
    repo.commit(rollout("20%"))
    steppin("set", "web.yaml", "40%", "--commit", "-m", "Fixes #12 [skip ci]")
    assert repo.git("log", "-1", "--format=%s") == "Fixes #12 [skip ci]"
