"""Limits, failures and the token's secrecy."""

import base64
import subprocess
import sys
import traceback
from dataclasses import replace
from urllib.parse import quote

import pytest

from steppin.repo.forge import http
from steppin.repo.forge.connect import connect
from steppin.repo.forge.interface import ForgeError
from steppin.sandbox.ports import LOOPBACK, reserved_port
from tests.repo.forge.fake import EPOCH, TOKEN, Fake, Reply, only

pytestmark = only("github")
HEAD = b"HTTP/1.0 200 OK\r\n\r\n"


def open_one(forge):
    return forge.open("web", "main", "Promote", "")


def hang_up(_):
    pass


@pytest.mark.parametrize(
    ("status", "headers", "message", "seconds"),
    [
        (429, {"Retry-After": "7"}, "", 7),
        (429, {"Retry-After": "Fri, 01 Jan 2021 00:00:09 GMT"}, "", 9),
        (429, {"Retry-After": "0"}, "", 1),
        (429, {"Retry-After": "soon"}, "", 60),
        (429, {"RateLimit-Remaining": "0", "RateLimit-Reset": EPOCH + 20}, "", 20),
        (403, {"retry-after": "5"}, "", 5),
        (403, {"x-ratelimit-remaining": "0", "x-ratelimit-reset": EPOCH + 30}, "", 30),
        (403, {"x-ratelimit-remaining": "9"}, "You have exceeded a secondary rate limit", 60),
    ],
)
def test_a_rate_limit_is_waited_out(fake, pauses, status, headers, message, seconds):
    fake.script = [Reply(status, {"message": message}, headers)]
    assert open_one(fake.forge).number == 1
    assert pauses == [seconds]


def test_the_waits_of_ten_minutes_are_bounded_together(fake, pauses, monkeypatch):
    limited = Reply(429, {}, {"Retry-After": "100"})
    fake.script = [limited, None, limited]
    fake.forge.open_pull_requests()
    monkeypatch.setattr(http.time, "time", lambda: EPOCH)
    with pytest.raises(ForgeError, match=r"rate limit.*Try again at 2021-01-01 00:01:40 UTC"):
        fake.forge.open_pull_requests()
    # GitHub may ban a client that goes on asking.
    with pytest.raises(ForgeError, match="rate limit"):
        open_one(fake.forge)
    assert (pauses, len(fake.requests)) == ([100], 3)

    pauses.append(600)
    fake.script = [limited]
    assert fake.forge.open_pull_requests() == []


def test_many_writes_to_github_go_one_a_second(fake, pauses):
    fake.add_pull("web")
    for _ in range(12):
        fake.forge.update(1, "Promote", "")
    assert pauses == [1, 1]


@pytest.mark.parametrize(("count", "etag"), [(1, '"a"'), (100, None)])
def test_a_list_is_fetched_again_only_if_it_may_have_changed(fake, count, etag):
    fake.add_pull("web")
    listed = fake.forge.open_pull_requests()
    page = Reply(200, fake.replies[0].content * count, {"ETag": '"a"'})
    fake.script = [page, Reply(304, b"") if etag else page]
    assert fake.forge.open_pull_requests() == fake.forge.open_pull_requests() == listed
    assert fake.requests[-1].headers["If-None-Match"] == etag


@pytest.mark.parametrize(
    ("status", "cause"), [(401, "expired"), (403, "not allowed"), (404, "may not see it")]
)
def test_a_refusal_names_the_cause_and_the_right(fake, status, cause):
    limits = {"x-ratelimit-remaining": "4999", "x-ratelimit-reset": EPOCH + 30}
    fake.script = [Reply(status, {"message": "No\x1b[2J\nway"}, limits)]
    with pytest.raises(ForgeError, match=rf"{cause}.*No \[2J way.*pull-requests: write"):
        open_one(fake.forge)
    assert len(fake.requests) == 1


@pytest.mark.parametrize("failure", [Reply(502, b"<html>"), hang_up])
def test_only_what_is_safe_is_sent_again(fake, failure):
    fake.add_pull("api")
    fake.script = [failure, failure, None, failure]
    fake.forge.close(1, "Aborted")
    with pytest.raises(ForgeError, match=r"answered 502$|no answer"):
        open_one(fake.forge)
    assert fake.changes == ["PATCH", "PATCH", "PATCH", "POST"]

    fake.script = [failure] * 3
    with pytest.raises(ForgeError, match=r"answered 502$|no answer"):
        fake.forge.open_pull_requests()


def test_a_post_that_never_left_is_sent_again(fake, pauses):
    with reserved_port() as port:
        closed = replace(fake.location, api_url=f"http://{LOOPBACK}:{port}")
        with connect(closed, TOKEN) as forge, pytest.raises(ForgeError, match="refused"):
            open_one(forge)
    assert pauses == [0, 2]


@pytest.mark.parametrize("drips", [False, True])
def test_an_answer_that_never_ends_times_out(fake, monkeypatch, drips):
    def stall(file):
        file.write(HEAD if drips else b"")
        while not fake.ended.wait(0.01):
            file.write(b" " if drips else b"")

    monkeypatch.setattr(http, "ANSWER_SECONDS", 0.1)
    fake.script = [stall]
    with pytest.raises(ForgeError, match="timed out"):
        open_one(fake.forge)


def test_an_answer_has_a_largest_size(fake):
    def flood(file):
        file.write(HEAD)
        while not fake.ended.is_set():
            file.write(b" " * 2**20)

    fake.script = [flood]
    with pytest.raises(ForgeError, match="over the limit of 32 MiB"):
        fake.forge.open_pull_requests()


def test_a_failure_that_never_ends_is_not_read_before_the_next_try(fake):
    def drip(file):
        file.write(HEAD.replace(b"200 OK", b"502 Bad Gateway"))
        while not fake.ended.wait(0.01):
            file.write(b" ")

    fake.script = [drip, Reply(200, [])]
    assert fake.forge.open_pull_requests() == []


def test_a_list_has_a_last_page(fake, monkeypatch):
    monkeypatch.setattr(http, "MAX_PAGES", 2)
    for branch in "abcde":
        fake.add_pull(branch)
    with pytest.raises(ForgeError, match="more than 2 pages"):
        fake.forge.open_pull_requests()


@pytest.mark.parametrize(
    "content", [b"<html>", b"", {"a": 1}, [None], [{"head": 1}], b"[" * 10**5], ids=range(6)
)
def test_an_answer_of_another_shape_is_an_error(fake, content):
    fake.script = [Reply(200, content)]
    with pytest.raises(ForgeError, match="Check --forge and --api-url"):
        fake.forge.open_pull_requests()


def test_the_token_goes_to_no_other_server(fake):
    fake.add_pull("web")
    with Fake.served("github") as other:
        fake.forge.open_pull_requests()
        link = {"Link": f'<{other.api_url}/pulls?page=2>; rel="next"'}
        fake.script = [Reply(200, fake.replies[0].content, link), Reply(200, [])]
        assert len(fake.forge.open_pull_requests()) == 1
        assert fake.requests[-1].query == {"page": "2"}

        fake.script = [Reply(307, {}, {"Location": f"{other.api_url}/pulls"})]
        with pytest.raises(ForgeError, match=f"redirects to {other.api_url}"):
            fake.forge.open_pull_requests()
        assert other.requests == []


def test_a_redirect_within_the_api_is_followed_a_few_times(fake):
    moved = Reply(307, {}, {"Location": "/api/v3/repos/acme/deploy/pulls"})
    fake.script = [moved]
    assert open_one(fake.forge).number == 1
    fake.script = [moved] * 9
    with pytest.raises(ForgeError, match="again and again"):
        open_one(fake.forge)


@pytest.mark.parametrize(
    "echo",
    [
        Reply(401, {"message": f"Bearer {TOKEN} is bad"}),
        Reply(400, {"errors": [{"value": TOKEN}]}),
        Reply(400, {"message": "x" * 390 + TOKEN}),
        Reply(500, TOKEN.encode(), {"Content-Type": "text/plain"}),
        Reply(302, {}, {"Location": f"/login/{quote(TOKEN, safe='')}"}),
        lambda file: file.write(f"{TOKEN}\r\n".encode()),
    ],
)
def test_an_echo_of_the_token_is_hidden(fake, echo):
    fake.script = [echo]
    with pytest.raises(ForgeError, match=r"\*\*\*") as caught:
        open_one(fake.forge)
    shown = [*traceback.format_exception(caught.value), repr(vars(caught.value))]
    assert TOKEN[:6] not in "".join([*shown, repr(vars(fake.forge))])


def test_a_pull_request_that_quotes_the_token_is_given_without_it(fake):
    fake.add_pull("web", title=TOKEN, body=TOKEN)
    [listed] = fake.forge.open_pull_requests()
    assert (listed.title, listed.body) == ("***", "***")


def test_the_proxy_variables_apply(fake, monkeypatch):
    with Fake.served("github") as proxy:
        proxy.script = [Reply(200, [])]
        monkeypatch.setenv("HTTP_PROXY", proxy.url.replace("//", "//me:p%40ss@"))
        for no_proxy in ("", "127.0.0.1"):
            monkeypatch.setenv("NO_PROXY", no_proxy)
            with connect(fake.location, TOKEN) as forge:
                forge.open_pull_requests()
    assert (len(proxy.requests), len(fake.requests)) == (1, 1)
    expected = f"Basic {base64.b64encode(b'me:p@ss').decode()}"
    assert proxy.requests[0].headers["Proxy-Authorization"] == expected


def test_a_plan_alone_loads_no_http_library(fake):
    code = "import sys, steppin.cli.commands.plan; sys.exit('urllib3' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
