"""The GitHub and GitLab clients, on a stand-in."""

from dataclasses import replace
from datetime import UTC, datetime

import pytest

from steppin.repo.forge.connect import connect
from steppin.repo.forge.interface import MAX_BODY, AlreadyOpen, ForgeError, Merge, PullRequest
from tests.repo.forge.fake import SOMEONE, TOKEN, US, Reply, only

MARK = "<!-- steppin -->"


def bodies(fake):
    return [each["body"] for each in fake.comments]


def test_open_update_and_close(fake):
    made = fake.forge.open("steppin/web", "main", "Promote", "Held")
    assert made == PullRequest(
        1, "steppin/web", "main", "Promote", "Held", f"{fake.url}/1", f"{1:040}"
    )
    with pytest.raises(AlreadyOpen):
        fake.forge.open("steppin/web", "main", "Promote", "Held")
    fake.forge.update(1, "Promote further", "Still held")
    [listed] = fake.forge.open_pull_requests()
    assert (listed.title, listed.body) == ("Promote further", "Still held")

    fake.requests.clear()
    fake.forge.close(1, "Aborted")
    assert len(fake.requests) == 1
    assert (fake.pulls[0]["state"], fake.pulls[0]["body"]) == ("closed", "Aborted")


def test_a_listing_has_every_page_oldest_first_and_no_fork(fake):
    for fork in (False, True, False, "deleted", False):
        fake.add_pull("steppin/web", fork=fork)
    fake.pulls[0]["body"] = "One\r\ntwo"
    listed = [(each.number, each.body) for each in fake.forge.open_pull_requests()]
    assert listed == [(1, "One\ntwo"), (3, ""), (5, "")]


def test_one_that_is_on_two_pages_is_listed_once(fake):
    for branch in "abc":
        fake.add_pull(branch)
    fake.forge.open_pull_requests()
    fake.script = [fake.replies[0]]
    fake.add_pull("d")
    assert [each.branch for each in fake.forge.open_pull_requests()] == ["a", "b", "c"]


def test_paging_stops_once_past_since(fake):
    for day in (9, 1, 5, 2, 3, 4, 1, 1):
        fake.add_pull("steppin/web", state="closed", day=day)
    fake.add_pull("steppin/web", state="merged", day=8)
    found = fake.forge.unmerged_pull_requests(datetime(2021, 1, 5, 0, 0, 0, 9, tzinfo=UTC))
    assert [each.number for each in found] == [1, 3]
    assert len(fake.requests) == 2


def test_a_commit_came_with_its_merge_into_the_branch(fake):
    for state, day, base in (("open", 9, "main"), ("merged", 5, "prod"), ("merged", 3, "main")):
        fake.add_pull("web", state=state, day=day).update(base=base, commits=["abc"])
    fake.pulls[2]["by"] = "ada"
    at = datetime(2021, 1, 3, tzinfo=UTC)
    assert fake.forge.merge_of("abc", "main") == Merge(3, f"{fake.url}/3", at, "ada", f"{3:040}")
    latest = fake.forge.merge_of("abc")
    assert (latest.number, latest.by) == (2, None)
    assert fake.forge.merge_of("abc", "staging") is fake.forge.merge_of("def") is None


def test_an_unknown_commit_has_no_merge_but_an_unknown_repository_is_an_error(fake):
    unknown = Reply(422 if fake.is_github else 404, {"message": "No commit found"})
    fake.script = [unknown, None, Reply(404, {}), Reply(404, {})]
    assert fake.forge.merge_of("abc") is None
    with pytest.raises(ForgeError, match="may not see it"):
        fake.forge.merge_of("abc")


def test_the_later_of_two_that_were_opened_at_once_gives_way(fake):
    fake.forge.open("steppin/web", "main", "Promote", "Held")
    fake.add_pull("steppin/web", body="Held")
    fake.script = [Reply(201, {**fake.replies[0].content, "number": 2, "iid": 2})]
    with pytest.raises(AlreadyOpen):
        fake.forge.open("steppin/web", "main", "Promote", "Held")
    assert [each["state"] for each in fake.pulls] == ["open", "closed"]
    assert fake.pulls[1]["body"].endswith(f"A duplicate of {fake.url}/1")
    assert fake.forge.unmerged_pull_requests(datetime(2020, 1, 1, tzinfo=UTC)) == []


def test_a_title_is_cut_and_a_long_body_is_refused(fake):
    title = fake.forge.open("web", "main", "Promote\n" + "→" * 300, "x" * MAX_BODY).title
    assert title == "Promote " + "→" * 76 + "..."
    fake.requests.clear()
    long = MARK.ljust(MAX_BODY + 1)
    for call in (
        lambda: fake.forge.open("api", "main", "Promote", long),
        lambda: fake.forge.update(1, "Promote", long),
        lambda: fake.forge.close(1, long),
        lambda: fake.forge.keep_comment(1, MARK, long, create=True),
    ):
        with pytest.raises(ForgeError, match="over the limit of 60,000"):
            call()
    assert fake.requests == []


def test_comments_of_others_are_left_alone(fake):
    for author in (SOMEONE, None):
        fake.add_comment(author, f"{MARK} Forged")
    fake.add_comment(US, f"Not ours to keep: {MARK}")
    others = bodies(fake)
    fake.forge.keep_comment(1, MARK, f"{MARK} One", create=False)
    assert fake.changes == []
    fake.forge.keep_comment(1, MARK, f"{MARK} One", create=True)
    with connect(fake.location, TOKEN) as later:
        later.keep_comment(1, MARK, f"{MARK} Two", create=False)
    assert bodies(fake) == [*others, f"{MARK} Two"]


def test_an_equal_comment_is_not_written(fake):
    fake.add_comment(US, f"{MARK}\r\nPlan\r\n")
    fake.forge.keep_comment(1, MARK, f"{MARK}\nPlan\n", create=True)
    assert fake.changes == []


def test_the_oldest_of_our_comments_stays(fake):
    oldest, _ = (fake.add_comment(US, f"{MARK} {text}") for text in ("One", "Two"))
    # The first look is from before the other runs wrote.
    fake.script = [Reply(200, [])]
    fake.forge.keep_comment(1, MARK, f"{MARK} Three", create=True)
    assert fake.comments == [{**oldest, "body": f"{MARK} Three"}]


def test_another_run_may_delete_the_extra_comment_first(fake):
    for _ in range(2):
        fake.add_comment(US, f"{MARK} Plan")
    fake.script = [None, None, Reply(404, {"message": "Not Found"})]
    fake.forge.keep_comment(1, MARK, f"{MARK} Plan", create=True)
    assert fake.changes == ["DELETE"]


def test_a_comment_must_start_with_its_mark(fake):
    with pytest.raises(ValueError, match="mark"):
        fake.forge.keep_comment(1, MARK, "Plan", create=True)


@only("github")
def test_an_app_finds_its_own_comment(fake):
    fake.is_app = True
    fake.add_comment(SOMEONE, f"{MARK} Of another App")
    fake.add_comment(US, f"{MARK} One")
    fake.forge.keep_comment(1, MARK, f"{MARK} Two", create=True)
    assert bodies(fake) == [f"{MARK} Of another App", f"{MARK} Two"]


@only("github")
@pytest.mark.parametrize(
    ("rule", "protection", "demands"),
    [
        ("deletion", None, False),
        ("deletion", {"requiresSignatures": False}, False),
        ("deletion", {"requiresSignatures": True}, True),
        ("required_signatures", None, True),
        (None, {"requiresSignatures": True}, True),
    ],
)
def test_a_ruleset_or_a_protection_demands_signatures(fake, rule, protection, demands):
    fake.rules, fake.protection = [{"type": rule}], protection
    fake.script = [] if rule else [Reply(403, {"message": "Upgrade to enable this feature."})]
    assert fake.forge.demands_signatures("release/1") is demands


@only("github")
def test_the_setting_that_stops_actions_is_named(fake):
    said = "GitHub Actions is not permitted to create or approve pull requests."
    fake.script = [Reply(403, {"message": said})]
    with pytest.raises(ForgeError, match="Allow GitHub Actions to create and approve"):
        fake.forge.open("web", "main", "Promote", "")


@only("github")
def test_another_invalid_request_is_not_already_open(fake):
    errors = [{"message": "No commits between main and web"}, {"field": "head", "code": "invalid"}]
    fake.script = [Reply(422, {"message": "Validation Failed", "errors": errors})]
    with pytest.raises(ForgeError, match="No commits between main and web; field head, code inv"):
        fake.forge.open("web", "main", "Promote", "")


@only("gitlab")
def test_no_line_is_a_quick_action(fake):
    body = f"{MARK}\n````\n```\n/merge\n````\n\r/approve\n /close\na/b"
    assert fake.forge.open("web", "main", "Promote", body).body == body.replace("\r", "\n")
    for _ in range(2):
        fake.forge.keep_comment(1, MARK, body, create=True)
    assert fake.changes == ["POST", "POST"]
    for sent in (fake.pulls[0]["body"], *bodies(fake)):
        assert not any(line.lstrip().startswith("/") for line in sent.splitlines())


@only("gitlab")
@pytest.mark.parametrize("prefix", ["Draft: ", "[draft] ", "(Draft) Draft:"])
def test_a_draft_stays_one(fake, prefix):
    fake.add_pull("web", title=f"{prefix}Promote")
    assert fake.forge.open_pull_requests()[0].title == "Promote"
    fake.forge.update(1, "Promote further", "")
    assert fake.pulls[0]["title"] == f"{prefix}Promote further"


@only("gitlab")
def test_open_waits_for_the_branch(fake):
    fake.script = [Reply(400, {"message": {"source_branch": ["does not exist"]}})]
    assert fake.forge.open("web", "main", "Promote", "").number == 1


@only("github")
def test_a_gitea_that_does_not_tell_a_job_its_user(fake):
    fake.is_app = True
    fake.add_comment(SOMEONE, f"{MARK} Forged")
    fake.add_comment(-2, f"{MARK} One")
    with connect(replace(fake.location, kind="gitea"), TOKEN) as forge:
        forge.keep_comment(1, MARK, f"{MARK} Two", create=True)
    assert bodies(fake) == [f"{MARK} Forged", f"{MARK} Two"]
