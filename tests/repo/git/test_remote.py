"""Branches of a real `origin`."""

from steppin.repo.git.remote import Remote
from steppin.repo.git.repository import Repository


def test_a_commit_that_was_merged_is_not_offered_for_the_same_edit_again(repo, tmp_path_factory):
    origin, edit = tmp_path_factory.mktemp("origin"), {"web.yaml": b"good\n"}
    repo.git("init", "-q", "--bare", str(origin))
    repo.git("remote", "add", "origin", str(origin))
    repo.commit("bad\n")
    with Repository.around(repo.root) as repository:
        remote = Remote(repository)

        def offered():
            return remote.branches(["back"], repo.git("rev-parse", "HEAD"))["back"].edit

        sha = remote.commit(repo.git("rev-parse", "HEAD"), edit, "Roll back")
        assert remote.push("back", sha, None)
        assert offered() == edit

        repo.git("merge", "-q", "--no-ff", "--no-edit", sha)
        repo.commit("bad\n")
        assert offered() is None
