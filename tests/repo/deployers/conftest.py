import pytest

from tests.support.deployers import URL


@pytest.fixture
def repo(repo):
    repo.git("remote", "add", "origin", f"{URL}.git")
    return repo
