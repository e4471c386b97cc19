"""Two templates that are one version also have one digest."""

import pytest

from steppin.core.argo.template import Template, identity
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
