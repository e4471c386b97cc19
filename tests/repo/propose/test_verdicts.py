"""What a target is due, in the states that a cluster is slow to give."""

import pytest

from steppin.repo.config.settings import Config
from steppin.repo.git.tree import Disk
from steppin.repo.propose.verdicts import by_the_cluster
from steppin.repo.release.live import LiveState, Reading
from steppin.repo.targets.discovery import Finder
from steppin.repo.targets.selection import rollouts_in
from tests.support.state_file import item
from tests.support.yaml_text import V2, V3

HELD = V2("20%")
ABORTED = {"state": "Stalled", "reason": "Aborted"}
IN_WINDOW = {"state": "Stalled", "reason": "InsideRollbackWindow"}
COUNTS = {"successful": 3, "failed": 1, "inconclusive": 0, "errors": 0, "failureLimit": "5"}


def measured(last):
    metric = {"name": "errors", "run": "web-1", "phase": "Running", "lastPhase": last}
    return {"analyses": [metric | COUNTS]}


@pytest.mark.parametrize(
    ("in_git", "fields", "due", "is_brief"),
    [
        (HELD, {}, "promotion", False),
        (HELD, measured("Successful"), "promotion", False),
        (HELD, measured("Failed"), "wait", True),
        (HELD, {"analyses": None}, "unknown", True),
        (HELD, {"state": "Reconciling", "reason": "WaitingForPods"}, "wait", True),
        (HELD, {"state": "Reconciling", "reason": "Travelling", "heldSince": None}, "wait", False),
        (HELD, {"state": "Stalled", "reason": "Suspended"}, "wait", False),
        (HELD, {"reason": "Finished", "inFlight": False}, "nothing", False),
        (HELD, {"templateId": "t1-00000000"}, "wait", False),
        (V2("40%"), {}, "wait", False),
        (V2("20%", forImages="web:2"), {"forImages": ["web:2"]}, "wait", False),
        (HELD, ABORTED, "rollback", False),
        (HELD, ABORTED | {"reason": "AbortedBefore"}, "rollback", False),
        (HELD, ABORTED | {"templateId": "t1-00000000"}, "rollback", False),
        (V2("40%"), ABORTED, "rollback", False),
        (V2("20%", retry="again"), ABORTED, "wait", False),
        (HELD, IN_WINDOW, "wait", False),
        (
            HELD,
            IN_WINDOW | {"releases": [{"podTemplateHash": "a", "abortedBefore": True}]},
            "rollback",
            False,
        ),
        (V3("20%"), ABORTED, "wait", False),
    ],
)
def test_the_verdict(repo, in_git, fields, due, is_brief):
    repo.write(in_git)
    finder = Finder(Disk(repo.root), Config())
    (desired,) = rollouts_in(finder, finder.named("web.yaml"), None)
    reading = Reading(LiveState.model_validate(item(HELD, **fields)))

    verdict = by_the_cluster(desired, reading, binds_id=True, earlier=list)

    assert (verdict.due, verdict.is_brief) == (due, is_brief)
    assert verdict.pin == ("40%" if due == "promotion" else None)
