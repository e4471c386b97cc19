"""The `fake` fixture holds each test's exchanges against the API's description. That can fail."""

from dataclasses import replace

import pytest

from tests.repo.forge.description import descriptions_of
from tests.repo.forge.fake import Reply, only


@only("github")
@pytest.mark.parametrize(
    ("request_has", "reply", "wrong"),
    [
        ({"path": "/api/v3/repos/acme/deploy/pull"}, None, "is not described"),
        ({"query": {"sort": "created"}}, None, "query.sort"),
        ({"body": {"head": "web", "base": "main", "name": "x"}}, None, "request.name"),
        ({"body": {"head": "web"}}, None, "POST"),
        ({}, Reply(200, {}), "POST"),
        ({}, Reply(201, {"iid": 1}), "response.iid"),
        ({}, Reply(201, {"number": "1"}), "response.number"),
        ({}, Reply(201, {"head": None}), "response.head"),
    ],
)
def test_what_github_does_not_describe_is_refused(fake, request_has, reply, wrong):
    fake.forge.open("web", "main", "Promote", "Held")
    request, usual = fake.usual[0]
    for description in descriptions_of("github"):
        with pytest.raises(AssertionError, match=wrong):
            description.check_exchange(replace(request, **request_has), reply or usual)
