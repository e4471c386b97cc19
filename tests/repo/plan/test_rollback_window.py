"""`rollbackWindow` makes a fast rollback under either strategy."""

from functools import partial

import pytest

from tests.support.commands import codes, span, steppin
from tests.support.yaml_text import WAITING_BLUE_GREEN, canary, rollout


def version(number, pin, strategy=WAITING_BLUE_GREEN, revisions=2, **others):
    window = f"rollbackWindow: {{revisions: {revisions}}}\n"
    return rollout(pin, f"web:{number}", strategy=strategy, spec=window, **others)


def finished(make=version):
    return [make(number, "end") for number in (1, 2, 3)]


@pytest.mark.parametrize(
    ("strategy", "pin", "sure"),
    [
        (canary(), "20%", True),
        (WAITING_BLUE_GREEN, "promote", True),
        (WAITING_BLUE_GREEN, "preview", False),
        (WAITING_BLUE_GREEN, None, False),
    ],
)
def test_inside_it_no_pin_is_relied_on(repo, strategy, pin, sure):
    make = partial(version, strategy=strategy)
    change = repo.plan(*finished(make), make(1, pin))
    assert (change["kind"], change["skipsSteps"]) == ("roll back", True)
    assert span(change, "traffic") == ("0%", "100%")
    assert ("may wait at preview" not in change["summary"]) == sure


def test_outside_it_the_pin_holds(repo):
    make = partial(version, revisions=1)
    change = repo.plan(*finished(make), make(1, "preview"))
    assert (change["skipsSteps"], change["traffic"]["to"]) == (False, "0%")


def test_the_pin_that_ends_such_a_wait_is_not_called_no_move(repo):
    change = repo.plan(*finished(), version(1, "preview"), version(1, "promote"))
    assert (change["kind"], span(change, "traffic")) == ("finish", ("0%", "100%"))
    assert any("already switched" in each for each in change["unknowns"])


@pytest.mark.parametrize(
    ("strategy", "pin"), [(canary(), "20%"), (WAITING_BLUE_GREEN, "preview")], ids=["canary", "bg"]
)
def test_a_version_that_was_only_tried_is_kept_down(repo, strategy, pin):
    make = partial(version, strategy=strategy)
    change = repo.plan(make(1, pin), make(2, pin), make(3, "end"), make(2, pin))
    assert (change["kind"], change["skipsSteps"]) == ("new release", False)
    assert codes(change) == ["inside-rollback-window"]
    assert "gets no pod and no traffic" in change["summary"]
    assert "kept down" in steppin("plan", "-o", "markdown").stdout
    assert repo.plan(make(2, pin, approved="now web:2"))["skipsSteps"]
    later = repo.plan(make(2, pin), make(2, "end"))
    assert any("keeps it down" in each for each in later["unknowns"])
