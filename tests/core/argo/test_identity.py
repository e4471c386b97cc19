"""Two templates that are one version also have one digest."""

import pytest

from steppin.core.argo.template import Template, identity
from steppin.core.argo.template_id import template_id
from steppin.core.pin.approval import Approval
from tests.support.versions import EDITS


def pod(**spec):
    return {"spec": {"containers": [{"name": "web", "image": "web:1"}], **spec}}


@pytest.mark.parametrize(
    "written",
    [pod(volumes=[]), pod(nodeSelector=None), pod() | {"metadata": {"annotations": {}}}],
)
def test_nulls_and_empty_values_make_no_new_version(written):
    assert identity(written) == identity(pod())
    assert Template.of(written) == Template.of(pod())


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (pod(serviceAccountName="a"), pod(serviceAccountName="b")),
        (pod(securityContext={"runAsUser": 0}), pod()),
    ],
)
def test_what_the_digest_leaves_out_still_makes_one(one, other):
    assert identity(one) != identity(other)


@pytest.mark.parametrize(("before", "after", "releases"), EDITS.values(), ids=EDITS)
def test_it_changes_when_the_real_argo_starts_a_release(before, after, releases):
    assert (identity(before) != identity(after)) is releases


@pytest.mark.parametrize(
    "volume",
    [
        lambda value: {"futureDisk": {"id": value}},
        lambda value: {"emptyDir": {"futureMode": value}},
        lambda value: {"projected": {"sources": [{"secret": {"name": "a", "futureUser": value}}]}},
    ],
)
def test_fields_of_a_volume_that_are_newer_than_steppin_count_in_the_id(volume):
    one, other = (pod(volumes=[{"name": "a"} | volume(each)]) for each in (0, 1))
    stored = template_id(pod(volumes=[{"name": "a"} | volume(None)]))[:11]
    approval = Approval("end", ("web:1",), template_id(one))
    assert approval.fault is None
    assert not approval.matches(None, template_id(other))
    assert approval.matches(None, template_id(one))
    assert approval.matches(None, stored)  # As a Deployment has it, once it is pruned.
    assert Approval("end", ("web:1",), stored).matches(None, template_id(one))
    assert not Approval("end", ("web:1",), stored[:-1]).matches(None, template_id(one))
