"""`plan` merges as Git does, on real repositories."""

import os
import shutil
import tempfile

import pytest

from steppin.repo.git.repository import Repository
from steppin.repo.git.tree import Link
from tests.support.commands import changes, span, steppin
from tests.support.files import run
from tests.support.yaml_text import rollout

HELD = rollout("20%", "web:1"), rollout("20%", "web:2")
PROMOTED = rollout("40%", "web:2")
SCALED = rollout("20%", "web:2", replicas=10)
MOVED = {"web.yaml": None, "apps/web.yaml": SCALED}
EACH_HEAD = pytest.mark.parametrize("head", [(), ("--head", "promote")], ids=["disk", "ref"])


def diverge(repo, main, *branch):
    """Ends on the branch `promote`, which parted from main before main's last commit."""
    repo.commit(*HELD)
    repo.git("branch", "promote")
    repo.commit(main)
    repo.git("switch", "-q", "promote")
    repo.commit(*branch)


def assert_promotes(source, *head):
    (change,) = changes("--base", "main", *head)
    assert (change["source"], span(change, "pin")) == (source, ("20%", "40%"))
    assert change["pods"]["to"] == {"new": 4, "old": 6}


def merged(repo, head=None):
    with Repository.around(repo.root) as repository:
        base = repository.resolve("main")
        return dict(repository.merged(base, head and repository.resolve(head)).edits)


def crlf(text):
    return text.replace("\n", "\r\n")


def script(path, body):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)
    return str(path)


@EACH_HEAD
def test_an_edit_follows_the_file_that_main_has_moved(repo, head):
    diverge(repo, MOVED, PROMOTED)
    assert_promotes("apps/web.yaml", *head)


def test_so_do_uncommitted_changes_of_every_kind(repo):
    repo.commit({"gone.txt": "1", "file": "2", "folder/a": "3", "linked/a": "4", ".gitignore": "x"})
    diverge(repo, MOVED)
    repo.write({"staged.txt": "old", "gone.txt": None, "file": None})
    repo.git("add", "staged.txt")
    shutil.rmtree(repo.root / "folder")
    shutil.rmtree(repo.root / "linked")
    (repo.root / "linked").symlink_to("file")
    repo.git("init", "-q", "nested")
    written = {"staged.txt": b"new", "-odd\tnäme": b"5", "file/a": b"6", "folder": b"7"}
    repo.write({"web.yaml": PROMOTED, "x": "ignored", "nested/a": "8", **written})

    assert merged(repo) == {
        "apps/web.yaml": rollout("40%", "web:2", replicas=10).encode(),
        **dict.fromkeys(["gone.txt", "file", "folder/a", "linked/a"]),
        "linked": Link(b"file"),
        **written,
    }


@EACH_HEAD
def test_a_move_keeps_the_edit_that_main_has_made(repo, head):
    diverge(repo, SCALED, {"web.yaml": None, "apps/web.yaml": PROMOTED})
    assert_promotes("apps/web.yaml", *head)


@EACH_HEAD
def test_a_path_need_not_be_ascii(repo, head):
    diverge(repo, {"web.yaml": None, "zürich/web.yaml": SCALED}, PROMOTED)
    assert_promotes("zürich/web.yaml", *head)


def test_a_file_added_to_a_folder_that_main_has_moved_stays_there(repo):
    repo.commit({"old/a.yaml": "a: 1\n"})
    diverge(repo, {"old/a.yaml": None, "new/a.yaml": "a: 1\n"}, {"old/b.yaml": "b: 2\n"})
    assert merged(repo, "promote") == {"old/b.yaml": b"b: 2\n"}


@pytest.mark.parametrize("committed", [False, True])
@pytest.mark.parametrize("by", ["autocrlf", "attributes"])
def test_crlf_in_the_working_tree_is_lf_in_the_commit(repo, by, committed):
    if by == "autocrlf":
        repo.git("config", "core.autocrlf", "true")
    else:
        repo.commit({".gitattributes": "*.yaml text eol=crlf\n"})
    diverge(repo, SCALED)
    (repo.commit if committed else repo.write)(crlf(PROMOTED))
    assert_promotes("web.yaml")


@pytest.mark.parametrize("committed", [str, crlf], ids=["lf", "crlf"])
def test_a_file_gets_the_line_endings_that_git_add_would_give_it(repo, committed):
    repo.commit({"app.conf": committed("a\n")})
    repo.git("config", "core.autocrlf", "true")
    repo.git("config", "core.safecrlf", "true")
    repo.write({"app.conf": crlf("a\nb\n"), "mixed.conf": "a\r\nb\n"})
    assert merged(repo) == {"app.conf": committed("a\nb\n").encode(), "mixed.conf": b"a\nb\n"}


@EACH_HEAD
@pytest.mark.parametrize(
    ("main", "path"),
    [
        ({"web.yaml": None, "apps/web.yaml": rollout("80%", "web:2")}, "apps/web.yaml"),
        ({"web.yaml": None}, "web.yaml"),
        ({"web.yaml": None, "web.yaml/other.txt": "a"}, "web.yaml"),
    ],
    ids=["moved and edited", "deleted", "now a folder"],
)
def test_a_true_conflict_in_a_manifest_is_an_error(repo, head, main, path):
    diverge(repo, main, PROMOTED)
    output = steppin("plan", "--base", "main", *head, code=1).output
    assert f" {path} has a merge conflict" in output


@pytest.mark.parametrize("head", [None, "promote"])
def test_any_other_file_with_a_conflict_is_taken_from_the_head(repo, head):
    shared = "".join(f"line {number}\n" for number in range(20))
    repo.commit({"a.tpl": shared + "fork\n", "b.md": "b\n", "c.md": "c\n"})
    main = {"a.tpl": None, "moved.tpl": shared + "main\n", "b.md": None, "c.md": "main\n"}
    diverge(repo, main, {"a.tpl": shared + "head\n", "b.md": "head\n", "c.md": None})
    assert merged(repo, head) == {
        "moved.tpl": f"{shared}head\n".encode(),
        "b.md": b"head\n",
        "c.md": None,
    }


def test_a_read_only_repository_is_merged_and_left_as_it_was(repo):
    def everything():
        return {path: path.is_file() and path.read_bytes() for path in repo.root.rglob("*")}

    repo.git("config", "core.splitIndex", "true")
    diverge(repo, MOVED)
    repo.write({"web.yaml": PROMOTED, "new.txt": "new"})
    before = everything()
    assert_promotes("apps/web.yaml")
    assert everything() == before

    run("chmod", "-R", "a-w", str(repo.root))
    try:
        assert_promotes("apps/web.yaml")
    finally:
        run("chmod", "-R", "u+w", str(repo.root))


@pytest.mark.parametrize("option", ["--depth=2", "--filter=blob:none"])
def test_a_shallow_or_partial_clone_is_merged(repo, tmp_path, monkeypatch, option):
    diverge(repo, MOVED, PROMOTED)
    repo.git("config", "uploadpack.allowFilter", "true")
    clone = tmp_path / "a:clone"
    repo.git("clone", "-q", "--no-single-branch", option, repo.root.as_uri(), str(clone))
    monkeypatch.chdir(clone)
    run("git", "branch", "main", "origin/main")
    (clone / "new.txt").write_text("new")
    assert_promotes("apps/web.yaml")


def test_a_linked_worktree_is_merged_with_no_identity_and_no_key(repo, tmp_path, monkeypatch):
    diverge(repo, MOVED)
    repo.git("worktree", "add", "-q", "--detach", str(tmp_path / "linked"))
    repo.git("config", "user.useConfigOnly", "true")
    repo.git("config", "commit.gpgSign", "true")
    for role in ("AUTHOR", "COMMITTER"):
        monkeypatch.delenv(f"GIT_{role}_EMAIL")
    monkeypatch.chdir(tmp_path / "linked")
    (tmp_path / "linked/web.yaml").write_text(PROMOTED)
    assert_promotes("apps/web.yaml")


@EACH_HEAD
def test_the_branch_cannot_choose_a_driver_a_filter_or_a_hook(repo, tmp_path, head):
    attributes = "* merge=mine\nnew.txt filter=mine\n"
    diverge(repo, MOVED, {"web.yaml": PROMOTED, ".gitattributes": attributes})
    ran = tmp_path / "ran"
    program = script(repo.root / "hooks/post-index-change", f"touch {ran}")
    repo.write({"new.txt": "new"})
    for key in ("merge.mine.driver", "filter.mine.clean", "filter.mine.process"):
        repo.git("config", key, program)
    repo.git("config", "filter.mine.required", "true")
    repo.git("config", "core.hooksPath", "hooks")

    assert_promotes("apps/web.yaml", *head)
    assert not ran.exists()


@EACH_HEAD
def test_older_git_merges_file_by_file(repo, tmp_path, monkeypatch, head):
    repo.commit({"notes.md": "fork\n"})
    main = {"web.yaml": SCALED, "notes.md": "main\n"}
    diverge(repo, main, {"web.yaml": PROMOTED, "notes.md": "head\n"})
    answers = "version) echo git version 2.37.7;; merge-tree) exit 129;;"
    script(tmp_path / "bin/git", f'case $1 in {answers} *) exec {shutil.which("git")} "$@";; esac')
    monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}{os.pathsep}{os.environ['PATH']}")

    assert_promotes("web.yaml", *head)
    repo.commit(rollout("40%", "web:2", replicas=7))
    assert "merge conflict" in steppin("plan", "--base", "main", *head, code=1).output


def test_other_files_are_merged_where_nothing_can_be_written(repo, monkeypatch):
    def nowhere():
        raise FileNotFoundError("No usable temporary directory found")

    diverge(repo, {"notes.md": "main\n"}, PROMOTED)
    monkeypatch.setattr(tempfile, "gettempdir", nowhere)
    assert merged(repo) == {"web.yaml": PROMOTED.encode()}
