"""Which of Argo's writes may end an abort that is not steppin's own."""

import pytest

from steppin.core import keys
from steppin.core.admission.start import keep_down
from tests.support.states import NOW, WEIGHTS, rollout, status

ABORTED = status(0, abort=True, abortedAt="2030-01-01T00:00:00Z", currentStepHash="a")


@pytest.mark.parametrize(
    ("old", "new", "stays"),
    [
        (ABORTED, status(0, currentStepHash="b"), True),
        (ABORTED, status(0, currentStepHash="a"), True),
        (ABORTED, status(0, currentPodHash="red"), False),
        (ABORTED, status(4), False),
        (ABORTED | {"promoteFull": True}, status(0, promoteFull=True), False),
    ],
    ids=["new steps", "again from a stale cache", "a fix", "the window", "a full promotion"],
)
def test_an_abort_outlasts_an_edit_of_the_steps(old, new, stays):
    stored = keep_down(rollout(WEIGHTS, "1", new), old, new, NOW)
    assert stored == (new | {"abort": True, "abortedAt": old["abortedAt"]} if stays else new)


@pytest.mark.parametrize("revision", ["2", "4"], ids=["from a stale cache", "a new revision"])
def test_an_aborted_version_that_starts_again_is_kept_down(revision):
    old, new = status(4, currentPodHash="blue"), status(0)
    subject = rollout(WEIGHTS, "1", new)
    subject.metadata.annotations.update(
        {
            keys.REVISION: revision,
            keys.CLEARANCE: "hash=green revision=2 approval= digest= aborted=green@2, for=|",
        }
    )
    assert keep_down(subject, old, new, NOW)["abortedAt"] == keys.NEVER
