import os

import pytest
from urllib3 import Retry

from steppin.repo.forge import client, rate_limit
from tests.repo.forge.description import descriptions_of
from tests.repo.forge.fake import Fake


@pytest.fixture(autouse=True)
def no_proxy(monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)


@pytest.fixture
def pauses(monkeypatch):
    """The seconds that a client would have slept. No other time passes for a rate limit."""
    slept = []
    for module in (client, rate_limit):
        monkeypatch.setattr(module, "sleep", slept.append)
    monkeypatch.setattr(rate_limit, "monotonic", lambda: sum(slept))
    monkeypatch.setattr(Retry, "sleep", lambda self, _=None: slept.append(self.get_backoff_time()))
    return slept


@pytest.fixture(params=["github", "gitlab"])
def fake(request, pauses):
    """Whatever a test's client sends to it, and what it usually answers, must be as described."""
    with Fake.served(request.param) as served:
        yield served
    for description in descriptions_of(served.kind):
        for exchange in served.usual:
            description.check_exchange(*exchange)
