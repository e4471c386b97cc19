from datetime import UTC, datetime

import pytest

from steppin.repo.forge.interface import ForgeError, Status, StatusState
from tests.repo.forge.fake import Reply, only

NAME = "steppin/live"
GREEN, RED = Status(StatusState.SUCCESS, "Allowed"), Status(StatusState.FAILURE, "Aborted")
WAITING = Status(StatusState.PENDING, "Soaking")


def opened(fake, **fields):
    fake.add_pull("web").update(fields)
    return fake.forge.open_pull_requests(forks=True)[-1]


def test_a_status_is_written_only_when_it_changes(fake):
    pull = opened(fake)
    assert fake.forge.set_status(pull, "another", GREEN)
    wanted = (GREEN, GREEN, WAITING, WAITING, RED, Status(RED.state, "Stalled"), GREEN, GREEN)
    written = [fake.forge.set_status(pull, NAME, each) for each in wanted]
    assert written == [True, False, True, False, True, True, True, False]
    assert {each["sha"] for each in fake.statuses} == {pull.head}
    assert fake.statuses[3]["state"] == ("failure" if fake.is_github else "failed")


def test_any_text_fits_and_is_known_again(fake):
    pull, status = opened(fake), Status(RED.state, "a\n\0 \N{FIRE} " * 100)
    assert [fake.forge.set_status(pull, NAME, status) for _ in range(2)] == [True, False]


def test_a_fork_is_listed_only_when_asked_for(fake):
    assert opened(fake, fork=True).is_from_fork
    assert fake.forge.open_pull_requests() == []


def test_a_token_that_may_not_is_told_which_right_it_lacks(fake):
    pull = opened(fake)
    fake.script = [None] * (1 if fake.is_github else 2) + [Reply(403, {"message": "No"})]
    right = "statuses: write" if fake.is_github else "Developer"
    with pytest.raises(ForgeError, match=f"cannot set the status of pull request 1.*{right}"):
        fake.forge.set_status(pull, NAME, GREEN)


@only("gitlab")
def test_gitlab_keeps_the_first_reason_for_waiting(fake):
    pull = opened(fake)
    assert fake.forge.set_status(pull, NAME, WAITING)
    assert fake.forge.set_status(pull, NAME, Status(WAITING.state, "Syncing")) is False


@only("gitlab")
def test_on_gitlab_it_joins_the_latest_pipeline_and_does_not_stand_in_for_one(fake):
    pull = opened(fake, changed=datetime.now(UTC).isoformat())
    assert fake.forge.set_status(pull, NAME, GREEN) is None
    older = {"id": 4, "project_id": 1, "sha": "e" * 40, "ref": "web"}
    fake.pulls[0]["pipeline"] = older
    assert fake.forge.set_status(pull, NAME, GREEN) is None

    merged_results = older | {"ref": "refs/merge-requests/1/merge"}
    for number in (5, 6):
        fake.pulls[0]["pipeline"] = merged_results | {"id": number}
        assert fake.forge.set_status(pull, NAME, RED)
    places = [(each["pipeline_id"], each["sha"], each["ref"]) for each in fake.statuses]
    assert places == [(number, older["sha"], merged_results["ref"]) for number in (5, 6)]
