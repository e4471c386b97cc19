import base64
import json
from pathlib import Path

import pytest

from steppin.repo.errors import ArgumentError
from steppin.repo.forge.interface import ForgeError
from steppin.repo.forge.location import (
    Location,
    git_authorization,
    locate,
    pull_request_number,
    token_for,
)

GITHUB = Location("github", "https://api.github.com", "a/b")
ACTIONS = {
    "GITHUB_SERVER_URL": "https://git.corp",
    "GITHUB_API_URL": "https://git.corp/api/v3",
    "GITHUB_REPOSITORY": "ci/app",
}
GITEA_ACTIONS = {**ACTIONS, "GITEA_ACTIONS": "true"}
GITLAB_CI = {
    "GITLAB_CI": "true",
    "CI_SERVER_URL": "https://git.corp/lab",
    "CI_API_V4_URL": "https://git.corp/lab/api/v4",
    "CI_PROJECT_PATH": "ci/app",
    "CI_PROJECT_DIR": "/builds/ci/app",
}


@pytest.mark.parametrize(
    ("remote", "expected"),
    [
        ("https://github.com/a/b", "github https://api.github.com a/b"),
        ("https://me:s3cret@GitHub.com:443/A/b.git/", "github https://api.github.com A/b"),
        ("git@github.com:a/b.git", "github https://api.github.com a/b"),
        ("ssh://git@ssh.github.com:443/a/b.git", "github https://api.github.com a/b"),
        ("https://github.corp/a/b", "github https://github.corp/api/v3 a/b"),
        ("corp@corp.ghe.com:a/b", "github https://api.corp.ghe.com a/b"),
        ("git@gitlab.com:a/b/c/d.git", "gitlab https://gitlab.com/api/v4 a/b/c/d"),
        ("ssh://git@altssh.gitlab.com:443/a/b", "gitlab https://gitlab.com/api/v4 a/b"),
        ("https://gitlab.corp:8443/a/b", "gitlab https://gitlab.corp:8443/api/v4 a/b"),
        ("ssh://git@codeberg.org:2222/a/b.git", "gitea https://codeberg.org/api/v1 a/b"),
        ("http://gitea.corp:3000/x/y/a/b.git", "gitea http://gitea.corp:3000/x/y/api/v1 a/b"),
    ],
)
def test_by_the_remote(remote, expected):
    assert locate(remote, {}) == Location(*expected.split())


@pytest.mark.parametrize(
    ("remote", "environ", "expected"),
    [
        ("https://git.corp/ci/app", ACTIONS, "github https://git.corp/api/v3 ci/app"),
        (None, ACTIONS, "github https://git.corp/api/v3 ci/app"),
        ("git@git.corp:a/deploy", ACTIONS, "github https://git.corp/api/v3 a/deploy"),
        ("https://gitlab.com/a/b", ACTIONS, "gitlab https://gitlab.com/api/v4 a/b"),
        ("https://github.com/a/b", ACTIONS, "github https://api.github.com a/b"),
        ("https://git.corp/ci/app", GITEA_ACTIONS, "gitea https://git.corp/api/v1 ci/app"),
        ("https://git.corp/lab/a/b/c", GITLAB_CI, "gitlab https://git.corp/lab/api/v4 a/b/c"),
        ("git@git.corp:lab/b.git", GITLAB_CI, "gitlab https://git.corp/lab/api/v4 lab/b"),
        ("https://github.com/ci/app", GITLAB_CI, "github https://api.github.com ci/app"),
    ],
)
def test_by_ci_as_far_as_it_is_about_the_remote(remote, environ, expected):
    assert locate(remote, environ) == Location(*expected.split())


@pytest.mark.parametrize("remote", ["http://inner:8080/ci/app.git", "git@inner:ci/app.git"])
@pytest.mark.parametrize("parent", ["", "upstream/app"])
def test_a_runners_own_clone_is_of_the_jobs_server_by_any_name(remote, parent):
    environ = GITLAB_CI | {"CI_MERGE_REQUEST_PROJECT_PATH": parent}
    found, project = locate(remote, environ, folder=Path("/builds/ci/app")), parent or "ci/app"
    assert (found.api_url, found.repository) == ("https://git.corp/lab/api/v4", project)
    assert found.git_url == f"https://git.corp/lab/{project}.git"


@pytest.mark.parametrize(
    ("remote", "flags", "expected"),
    [
        ("https://git.corp/a/b", {"kind": "gitea"}, "gitea https://git.corp/api/v1 a/b"),
        ("http://[::1]:30/a/b", {"kind": "gitea"}, "gitea http://[::1]:30/api/v1 a/b"),
        ("https://git.corp/a/b", {"repository": "c/d"}, "github https://git.corp/api/v3 c/d"),
        ("git@git.corp:a/b", {"api_url": "http://in/api/v4/"}, "gitlab http://in/api/v4 a/b"),
        ("work:a/b", {"api_url": "https://api.github.com"}, "github https://api.github.com a/b"),
        (
            "/srv/b",
            {"api_url": "http://in/api/v1", "repository": "a/b"},
            "gitea http://in/api/v1 a/b",
        ),
    ],
)
def test_flags_come_first(remote, flags, expected):
    assert locate(remote, ACTIONS, **flags) == Location(*expected.split())


@pytest.mark.parametrize(
    ("remote", "flags", "advice"),
    [
        ("https://me:s3cret@other.corp/a/b", {}, "other.corp is. Give --forge"),
        ("https://git.corp:8443/a/b", {}, "Give --forge"),
        ("https://s3cret/x@github.com/a/b", {}, "Give --forge, --api-url and --repository"),
        ("/srv/deploy.git", {}, "Give --forge, --api-url and --repository"),
        ("/srv/deploy.git", {"kind": "gitea"}, "Give --api-url"),
        ("file:///srv/a/b", {"api_url": "http://in/api/v1"}, "Give --repository"),
        ("https://s3cret@github.com/a/b/c", {}, "Give --repository"),
        (None, {"api_url": "https://s3cret@in/api/v1"}, "--api-url must"),
        (None, {"api_url": "https://in/api/v1?token=s3cret"}, "--api-url must"),
        (None, {"api_url": "in/api/v1"}, "--api-url must"),
        (None, {"repository": "https://s3cret@github.com/a/b"}, "--repository must"),
        (None, {"repository": "../user"}, "--repository must"),
    ],
)
def test_what_cannot_be_told_names_the_flag(remote, flags, advice):
    with pytest.raises(ArgumentError, match=advice) as caught:
        locate(remote, ACTIONS, **flags)
    assert "s3cret" not in str(caught.value)


@pytest.mark.parametrize(
    ("kind", "environ"),
    [
        ("github", {"STEPPIN_FORGE_TOKEN": "right\n", "GITHUB_TOKEN": "wrong"}),
        ("github", {"STEPPIN_FORGE_TOKEN": "", "GITHUB_TOKEN": "right", "GH_TOKEN": "wrong"}),
        ("github", {"GH_TOKEN": "right\r\n"}),
        ("gitlab", {"GITHUB_TOKEN": "wrong", "GITLAB_TOKEN": "right"}),
        ("gitea", {"GITHUB_TOKEN": "wrong", "GITEA_TOKEN": "right"}),
    ],
)
def test_the_token(kind, environ):
    assert token_for(Location(kind, "https://in", "a/b"), environ) == "right"


@pytest.mark.parametrize(
    ("environ", "cause"),
    [
        ({"GITHUB_TOKEN": "s3cret"}, r"Set STEPPIN_FORGE_TOKEN or GITLAB_TOKEN\.$"),
        ({"CI_JOB_TOKEN": "s3cret"}, "CI_JOB_TOKEN can neither"),
        ({"GITLAB_TOKEN": "s3cret\nX: y"}, "GITLAB_TOKEN cannot go in an HTTP header"),
        ({"GITLAB_TOKEN": "s3cret→"}, "GITLAB_TOKEN cannot go in an HTTP header"),
    ],
)
def test_no_token_of_use(environ, cause):
    with pytest.raises(ForgeError, match=cause) as caught:
        token_for(Location("gitlab", "https://in", "a/b"), environ)
    assert "s3cret" not in str(caught.value)


def test_git_gets_the_token_as_a_password():
    header = git_authorization(GITHUB, "s3cret", "https://github.com:443/a/b.git")
    assert base64.b64decode(header.removeprefix("Basic ")) == b"x-access-token:s3cret"


@pytest.mark.parametrize(
    "remote",
    [
        "git@github.com:a/b",
        "http://github.com/a/b",
        "https://github.com:8443/a/b",
        "https://github.com.example/a/b",
        "https://github.com@other.example/a/b",
        "https://other.example/@github.com/a/b",
        "https://other.example#@github.com/a/b",
        "https://other.example\\@github.com/a/b",
        "https://altssh.github.com/a/b",
        "/srv/deploy.git",
    ],
)
def test_git_gets_no_token_for_another_server(remote):
    assert git_authorization(GITHUB, "s3cret", remote) is None


@pytest.mark.parametrize(
    ("environ", "number"),
    [
        ({"GITHUB_EVENT_NAME": "pull_request", "GITHUB_REF": "refs/pull/5/merge"}, 5),
        ({"GITHUB_EVENT_NAME": "pull_request", "GITHUB_REF": "refs/pull/5/head"}, 5),
        ({"GITHUB_EVENT_NAME": "pull_request_target", "GITHUB_REF": "refs/heads/main"}, 6),
        ({"GITHUB_EVENT_NAME": "pull_request_target", "GITHUB_EVENT_PATH": ""}, None),
        ({"GITHUB_EVENT_NAME": "merge_group"}, None),
        ({"GITHUB_EVENT_NAME": "push"}, None),
        ({"CI_MERGE_REQUEST_IID": "7"}, 7),
        ({"CI_MERGE_REQUEST_IID": "7", "CI_MERGE_REQUEST_EVENT_TYPE": "merge_train"}, None),
        ({"CI_MERGE_REQUEST_IID": "x"}, None),
        ({"CI_OPEN_MERGE_REQUESTS": "a/b!7", "CI_PROJECT_PATH": "a/b"}, 7),
        ({"CI_OPEN_MERGE_REQUESTS": "a/b!7,a/b!8", "CI_PROJECT_PATH": "a/b"}, None),
        ({"CI_OPEN_MERGE_REQUESTS": "upstream/b!7", "CI_PROJECT_PATH": "a/b"}, None),
        ({}, None),
    ],
)
def test_the_pull_request_of_a_job(tmp_path, environ, number):
    event = tmp_path / "event.json"
    event.write_text(json.dumps({"pull_request": {"number": 6}}))
    assert pull_request_number({"GITHUB_EVENT_PATH": str(event), **environ}) == number


def test_a_job_of_another_repository_has_no_pull_request_here():
    environ = {**ACTIONS, "GITHUB_EVENT_NAME": "pull_request", "GITHUB_REF": "refs/pull/5/merge"}
    for remote, number in (
        ("https://git.corp/CI/app", 5),
        ("https://git.corp/ci/deploy", None),
        ("https://gitlab.com/ci/app", None),
    ):
        assert pull_request_number(environ, locate(remote, environ)) == number
