"""What `plan` reads from Git, and that it only reads."""

import pytest

from steppin.repo.git.repository import Repository
from steppin.repo.git.snapshot import Snapshot
from tests.support.commands import changes, span, steppin
from tests.support.files import run
from tests.support.repo import Repo
from tests.support.yaml_text import (
    FINISHED,
    HELD,
    V1,
    V2,
    V3,
    rollout,
)


def test_what_the_base_gained_since_the_fork_is_not_taken_for_a_revert(repo):
    repo.commit({"api.yaml": V1("20%", name="api")}, *HELD)
    repo.git("branch", "promote")
    repo.commit({"api.yaml": V2("20%", name="api"), "web.yaml": V3("20%")})
    repo.git("switch", "-q", "promote")
    repo.commit(V2("40%"))

    for head in ((), ("--head", "promote")):
        (change,) = changes("--base", "main", *head, code=1)
        assert (change["kind"], span(change, "images")) == ("promotion", (["web:3"], ["web:3"]))
        assert [each["code"] for each in change["findings"]] == ["stale-promotion"]

    repo.write(rollout("40%", "web:4"))
    assert "merge conflict" in steppin("plan", "--base", "main", code=1).output


@pytest.mark.parametrize("update", [("rebase", "main"), ("merge", "-m", "Update", "main")])
def test_a_stale_promotion_stays_stale_however_its_branch_is_updated(repo, monkeypatch, update):
    repo.commit(*HELD)
    repo.git("switch", "-qc", "promote")
    with monkeypatch.context() as earlier:
        earlier.setenv("GIT_AUTHOR_DATE", "2020-01-01T00:00:00Z")
        repo.commit(V2("40%"))
    repo.git("switch", "-q", "main")
    repo.commit(V3("20%"))
    repo.git("switch", "-q", "promote")
    repo.git(*update)
    (change,) = changes("--base", "main", code=1)
    assert [each["code"] for each in change["findings"]] == ["stale-promotion"]

    repo.git("switch", "-qc", "again", "main")
    repo.commit(V3("40%"))
    assert changes("--base", "main")[0]["findings"] == []


def test_it_touches_neither_the_working_tree_nor_the_index(repo):
    def everything():
        files = (path for path in repo.root.rglob("*") if path.is_file())
        return {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in files}

    repo.commit({"other.yaml": "a: 1"}, *HELD)
    repo.write({"web.yaml": V2("40%"), "other.yaml": "a: 1", "new.yaml": V1(name="new")})
    before = everything()
    assert len(changes()) == 2
    assert everything() == before


def test_an_unknown_ref_and_a_shallow_clone_are_named(repo, tmp_path, monkeypatch):
    repo.commit(*FINISHED)
    assert 'unknown ref "mian"' in steppin("plan", "--base", "mian", code=2).output
    assert "unknown ref" in steppin("plan", "--base=--all", code=2).output
    repo.git("clone", "-q", "--depth=1", repo.root.as_uri(), str(tmp_path / "shallow"))
    monkeypatch.chdir(tmp_path / "shallow")

    assert "shallow clone" in steppin("plan", "--base", "HEAD~1", code=2).output
    assert "shallow clone" in steppin("rollback", "web.yaml", code=1).output
    (tmp_path / "shallow/web.yaml").write_text(V1("20%"))
    assert "[shallow-clone]" in steppin("plan").output
    monkeypatch.chdir(tmp_path)
    assert "not in a Git repository" in steppin("plan", code=2).output


def test_a_manifest_that_was_a_link_is_read_through_it(repo):
    repo.write({"shared/web.txt": V1("20%")})
    (repo.root / "web.yaml").symlink_to("shared/web.txt")
    repo.commit({})
    (repo.root / "web.yaml").unlink()
    assert repo.plan(V2("20%"))["kind"] == "new release"


def test_a_commit_lists_its_links_at_any_depth_and_in_submodules(repo, tmp_path):
    inner = Repo(tmp_path / "inner")
    run("git", "init", "-q", str(inner.root))
    (inner.root / "link").symlink_to("web.yaml")
    inner.commit(V1("20%"))
    repo.git("-c", "protocol.file.allow=always", "submodule", "add", "-q", str(inner.root), "sub")
    repo.write({"apps/größe/web.yaml": V1("20%")})
    (repo.root / "apps/größe/a\tb").symlink_to("web.yaml")
    (repo.root / "dangling").symlink_to("nowhere")
    repo.commit({})

    with Repository.around(repo.root / "apps") as repository:
        snapshot = Snapshot.of(repository, repository.find("HEAD"))
        assert snapshot.links("") == ["apps/größe/a\tb", "dangling", "sub/link"]
        assert snapshot.links("apps") == ["apps/größe/a\tb"]
