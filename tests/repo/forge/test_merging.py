"""Merges, reviewers and labels, on a stand-in for GitHub and GitLab."""

from dataclasses import replace

import pytest

from steppin.repo.forge.interface import Behind, ForgeError, NotYet
from tests.repo.forge.fake import Reply, only

MERGEABLE = {"github": "clean", "gitlab": "mergeable"}


def opened(fake, state=None, **fields):
    fake.add_pull("steppin/web").update(mergeability=state or MERGEABLE[fake.kind], **fields)
    return fake.forge.open_pull_requests()[0]


def test_it_merges_only_the_commit_and_into_the_branch_that_it_is_given(fake):
    pull_request = opened(fake)
    for other in ({"head": "f" * 40}, {"base": "release"}):
        with pytest.raises(NotYet, match="changed since it was judged"):
            fake.forge.merge(replace(pull_request, **other))
    assert fake.changes == []

    fake.forge.merge(pull_request)
    assert (fake.pulls[0]["state"], fake.requests[-1].body["sha"]) == ("merged", pull_request.head)


@pytest.mark.parametrize(
    ("fake", "state", "kind"),
    [
        *(("github", each, NotYet) for each in ("blocked", "unknown", "dirty", "draft", "novel")),
        *(("gitlab", e, NotYet) for e in ("ci_must_pass", "not_approved", "draft_status")),
        ("github", "behind", Behind),
        ("gitlab", "need_rebase", Behind),
    ],
    indirect=["fake"],
)
def test_it_does_not_ask_for_a_merge_that_a_protection_forbids(fake, state, kind):
    with pytest.raises(NotYet) as raised:
        fake.forge.merge(opened(fake, state))
    assert (type(raised.value), fake.changes) == (kind, [])


@only("github")
def test_a_draft_is_not_merged_though_its_checks_pass(fake):
    with pytest.raises(NotYet, match="draft"):
        fake.forge.merge(opened(fake, draft=True))


def test_it_does_not_jump_a_queue(fake):
    fake.queue, fake.settings = (
        {"id": "Q"},
        {} if fake.is_github else {"merge_trains_enabled": True},
    )
    with pytest.raises(ForgeError, match=r"merge (queue|trains)\. Use `merge: manual`"):
        fake.forge.merge(opened(fake))
    assert "PUT" not in fake.changes


@only("github")
def test_a_server_with_no_queues_is_told_from_one_that_will_not_say(fake):
    pull_request = opened(fake)
    fake.script = [None, Reply(200, {"errors": [{"message": "Resource not accessible"}]})]
    with pytest.raises(ForgeError, match="cannot tell whether it has a merge queue"):
        fake.forge.merge(pull_request)
    fake.script = [None, Reply(200, {"errors": [{"extensions": {"code": "undefinedField"}}]})]
    fake.forge.merge(pull_request)
    assert fake.pulls[0]["state"] == "merged"


@only("github")
def test_it_takes_the_first_method_that_the_repository_and_the_branch_allow(fake):
    pull_request, fake.settings = opened(fake, "unstable"), {"allow_squash_merge": False}
    fake.script = [None] * 3 + [Reply(405, {"message": "Merge commits are not allowed."})]
    fake.forge.merge(pull_request)
    assert fake.pulls[0]["method"] == "rebase"


@pytest.mark.parametrize(
    ("fake", "before", "status", "kind", "words"),
    [
        ("github", 3, 403, ForgeError, "not allowed to .* It needs the permission contents: write"),
        ("gitlab", 2, 401, ForgeError, "not allowed to .* a role that is allowed to merge"),
        ("github", 3, 409, NotYet, "GitHub says: No"),
        ("gitlab", 2, 409, NotYet, "GitLab says: No"),
    ],
    indirect=["fake"],
)
def test_a_refusal_names_its_cause(fake, before, status, kind, words):
    pull_request = opened(fake)
    fake.script = [None] * before + [Reply(status, {"message": "No"})]
    with pytest.raises(ForgeError, match=words) as raised:
        fake.forge.merge(pull_request)
    assert type(raised.value) is kind


@pytest.mark.parametrize("team", ["sre", "a/sre"])
def test_reviewers_and_labels_are_added_to_those_that_it_has(fake, team):
    opened(fake, labels=["mine"])
    fake.forge.request_review(1, "Bob")
    fake.forge.request_review(1, team)
    fake.forge.add_label(1, "release")
    (pull,) = fake.pulls
    expected = (["bob"], ["sre"]) if fake.is_github else (["ann", "bob"], None)
    assert (pull["reviewers"], pull.get("team_reviewers")) == expected
    assert pull["labels"] == ["mine", "release"]
    with pytest.raises(ForgeError, match=r"cannot ask an to review .* no user or team"):
        fake.forge.request_review(1, "an")


def test_an_app_has_no_user(fake):
    assert fake.forge.user_name() == "deployer"
    fake.is_app = True
    assert fake.forge.user_name() is None
