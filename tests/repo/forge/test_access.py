"""The API and Git both get a rotated token, a private authority and a reachable address."""

import base64
import ssl
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from functools import partial

import pytest

from steppin.repo.errors import RepoError
from steppin.repo.forge.connect import connect
from steppin.repo.forge.location import git_settings, locate, token_for
from steppin.repo.git.remote import Remote
from steppin.repo.git.repository import Repository
from steppin.runtime.certs.pair import issue
from tests.repo.forge.fake import TOKEN, Fake, Reply, only

pytestmark = only("gitlab")


def git_sends(fake, remote):
    """The path and the token with which Git lists the branches, of which there are none."""
    fake.requests.clear()
    fake.script = [Reply(200, b""), Reply(200, b"")]
    assert remote.branches([], "HEAD") == {}
    fake.script, request = [], fake.requests[0]
    (header,) = request.headers.get_all("Authorization")
    return request.path, base64.b64decode(header.split()[1]).decode().partition(":")[2]


def test_a_token_file_is_read_for_each_request(fake, repo, tmp_path):
    file = tmp_path / "token"
    file.write_text("t0ken-1\n")
    token = token_for(fake.location, {"STEPPIN_FORGE_TOKEN_FILE": str(file), "GITLAB_TOKEN": "no"})
    repo.git("remote", "add", "origin", f"{fake.url}/a/b/c.git")
    with connect(fake.location, token) as forge, Repository.around(repo.root) as repository:
        remote = Remote(repository, partial(git_settings, fake.location, token))
        assert git_sends(fake, remote)[1] == "t0ken-1"
        with pytest.raises(RepoError, match="expired or revoked"):
            forge.open_pull_requests()

        file.write_text(f"{TOKEN}\n")
        assert git_sends(fake, remote)[1] == TOKEN
        fake.add_pull("web", title=f"t0ken-1 {TOKEN}")
        assert [each.title for each in forge.open_pull_requests()] == ["*** ***"]

        for spoil, cause in ((partial(file.write_text, ""), "is empty"), (file.unlink, "No such")):
            spoil()
            with pytest.raises(RepoError, match=f"STEPPIN_FORGE_TOKEN_FILE.*{cause}"):
                forge.open_pull_requests()


def test_a_private_authority_is_trusted_once_it_is_named(fake, repo, tmp_path, monkeypatch):
    monkeypatch.delenv("GIT_SSL_CAINFO", raising=False)
    pair = issue(["127.0.0.1"], datetime.now(UTC), timedelta(days=1))
    authority, key = tmp_path / "ca.crt", tmp_path / "tls.key"
    authority.write_bytes(pair.certificate_pem)
    key.write_bytes(pair.key_pem)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(authority, key)
    with Fake.served("gitlab", tls) as secure, Repository.around(repo.root) as repository:
        repo.git("remote", "add", "origin", url := f"{secure.url}/a/b/c.git")
        with pytest.raises(RepoError, match="set STEPPIN_FORGE_CA_FILE"):
            secure.forge.open_pull_requests()
        with pytest.raises(RepoError, match="certificate"):
            Remote(repository).branches([], "HEAD")

        job = {"GITLAB_CI": "true", "CI_SERVER_URL": secure.url}
        for variable in ("STEPPIN_FORGE_CA_FILE", "CI_SERVER_TLS_CA_FILE"):
            location = locate(url, job | {variable: str(authority)})
            with connect(location, TOKEN) as forge:
                assert forge.open_pull_requests() == []
            remote = Remote(repository, partial(git_settings, location, TOKEN))
            assert git_sends(secure, remote)[1] == TOKEN
    with pytest.raises(RepoError, match=r"tls\.key cannot be read as certificates"):
        connect(replace(location, ca_file=str(key)), TOKEN)


def test_a_runners_clone_url_gets_no_token_and_git_goes_to_the_server(fake, repo):
    job = {"GITLAB_CI": "true", "CI_SERVER_URL": fake.url, "CI_PROJECT_PATH": "a/b/c"}
    with Fake.served("gitlab") as inner, Repository.around(repo.root) as repository:
        url = f"{inner.url}/lab/a/b/c.git".replace("//", "//gitlab-ci-token:job@")
        repo.git("remote", "add", "origin", url)
        location = locate(url, job | {"CI_PROJECT_DIR": str(repo.root)}, folder=repo.root)
        assert (location.api_url, location.repository) == (fake.api_url, "a/b/c")
        remote = Remote(repository, partial(git_settings, location, TOKEN))
        assert git_sends(fake, remote) == ("/a/b/c.git/info/refs", TOKEN)
        assert inner.requests == []
