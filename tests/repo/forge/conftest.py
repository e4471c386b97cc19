import os

import pytest

from steppin.repo.forge import client, http
from tests.repo.forge.fake import Fake


@pytest.fixture(autouse=True)
def no_proxy(monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)


@pytest.fixture
def pauses(monkeypatch):
    """The seconds that a client would have slept."""
    slept = []
    for module in (client, http):
        monkeypatch.setattr(module, "sleep", slept.append)
    return slept


@pytest.fixture(params=["github", "gitlab"])
def fake(request, pauses):
    with Fake.served(request.param) as served:
        yield served
