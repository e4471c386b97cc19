"""JSON over HTTP with a token, which goes to one server and into no message."""

import json
import re
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any, Self
from urllib.parse import quote, unquote, urljoin, urlsplit
from urllib.request import getproxies, proxy_bypass

import urllib3
from urllib3 import HTTPResponse
from urllib3.exceptions import HTTPError, SSLError

from steppin.repo.forge.interface import ForgeError
from steppin.repo.forge.location import Location, Token, read_token
from steppin.repo.forge.rate_limit import RateLimit

CONNECT_SECONDS = 10.0
ANSWER_SECONDS = 60.0
MAX_RESPONSE_BYTES = 32 * 2**20
MAX_PAGES = 500
MAX_REDIRECTS = 3
_KEPT_ANSWERS = 200
_FULL_PAGE = 100


class Refused(ForgeError):
    """The forge answered with a failure. `said` is its own reason."""

    def __init__(self, status: int, said: str) -> None:
        self.status, self.said, self.answer = status, said, f"{status}: {said}".rstrip(": ")
        super().__init__(f"the forge answered {self.answer}")


class _Retry(urllib3.Retry):
    def increment(self, *arguments: Any, **named: Any) -> Self:
        further = super().increment(*arguments, **named)
        if (response := named.get("response")) is not None:
            response.close()  # Or urllib3 would read it to its end, with no limit.
        return further


# A POST that may have been acted on is not sent again. A rate limit is no failure, and is waited
# out apart from these: GitHub's is a 403 that only other headers tell from a refusal.
_RETRIES = _Retry(
    total=2,
    other=0,
    allowed_methods={"GET", "PUT", "PATCH", "DELETE"},
    status_forcelist=range(500, 600),
    backoff_factor=1,
    raise_on_status=False,
    respect_retry_after_header=False,
)


class Http:
    """Makes the requests to one API, for as long as a process lives. A path is below its URL."""

    def __init__(
        self, location: Location, token: Token, headers: Mapping[str, str], write_seconds: float
    ) -> None:
        self._api_url, self._token, self._pool = location.api_url, token, _pool(location)
        self._headers = {
            "Accept": "application/json",
            "Content-Type": "application/json",
            "User-Agent": "steppin",
            **headers,
        }
        self._limit = RateLimit(write_seconds)
        self._secrets: set[str] = set()
        self._answers: dict[str, HTTPResponse] = {}
        """By URL. To ask whether one has changed costs nothing of GitHub's rate limit."""

    def close(self) -> None:
        self._pool.clear()

    def call(self, method: str, path: str, body: object = None) -> Any:
        return json.loads(self._request(method, path, body).data or b"null")

    def items(self, path: str, query: str) -> Iterator[Any]:
        """Asks for a page only when its first item is wanted."""
        for _ in range(MAX_PAGES):
            answer = self._request("GET", f"{path}?{query}", None)
            page = json.loads(answer.data)
            if not isinstance(page, list):
                raise ValueError("a page is no list")
            yield from page
            # Only the query is taken. A link has the server's public name, which may not be the
            # one that we were given, and the token must go to no other.
            link = re.search(r'<[^>?]*\?([^>]*)>;\s*rel="next"', answer.headers.get("Link", ""))
            if not link and len(page) >= _FULL_PAGE:
                # It could gain a next page, and keep its ETag.
                self._answers = {k: v for k, v in self._answers.items() if v is not answer}
            if not link or not page:
                return
            query = link[1]
        raise ForgeError(f"the list has more than {MAX_PAGES} pages.")

    def hide(self, text: str) -> str:
        for spelling in self._secrets:
            text = text.replace(spelling, "***")
        return text

    def _request(self, method: str, path: str, body: object) -> HTTPResponse:
        url = urljoin(f"{self._api_url}/", f".{path}")
        for _ in range(MAX_REDIRECTS + 1):
            answer = self._within_the_limit(method, url, body)
            if answer.status < 300:
                return answer
            if answer.status >= 400:
                raise Refused(answer.status, self._shown(_reason(answer)))
            # A repository that was renamed redirects. So does a proxy, to its login page.
            target = answer.headers.get("Location", "")
            with suppress(ValueError):
                target = urljoin(url, target)
            keeps_method = method == "GET" or answer.status in (301, 307, 308)
            if not keeps_method or not target.startswith(f"{self._api_url}/"):
                where = self._shown(target.partition("?")[0])
                problem = f"the forge redirects to {where}, where steppin does not take the token."
                raise ForgeError(f"{problem} Check --api-url.")
            url = target
        raise ForgeError("the forge redirects again and again.")

    def _within_the_limit(self, method: str, url: str, body: object) -> HTTPResponse:
        known = self._answers.pop(url, None) if method == "GET" else None
        headers = {"If-None-Match": known.headers["ETag"]} if known else {}
        while True:
            self._limit.wait(is_write=method != "GET")
            answer = self._exchange(method, url, body, headers)
            if not self._limit.is_hit(answer, _reason(answer) if answer.status == 403 else ""):
                break
        answer = known if known and answer.status == 304 else answer
        if method == "GET" and answer.status == 200 and "ETag" in answer.headers:
            self._answers = dict([*self._answers.items(), (url, answer)][-_KEPT_ANSWERS:])
        return answer

    def _exchange(
        self, method: str, url: str, body: object, headers: dict[str, str]
    ) -> HTTPResponse:
        token = read_token(self._token)
        self._secrets |= {token, quote(token, safe=""), json.dumps(token)[1:-1]}
        try:
            with self._pool.request(
                method,
                url,
                body=None if body is None else json.dumps(body).encode(),
                headers=self._headers | headers | {"Authorization": f"Bearer {token}"},
                timeout=urllib3.Timeout(connect=CONNECT_SECONDS, read=ANSWER_SECONDS),
                retries=_RETRIES,
                redirect=False,
                preload_content=False,
            ) as response:
                return HTTPResponse(_content(response), response.headers, response.status)
        except (HTTPError, OSError) as error:
            cause = getattr(error, "reason", None) or error
            problem = f"no answer from {self._api_url} ({self._shown(str(cause))})."
            advice = " For a private certificate authority, set STEPPIN_FORGE_CA_FILE."
            raise ForgeError(problem + advice * isinstance(cause, SSLError)) from None

    def _shown(self, text: str) -> str:
        """The token is hidden first, since a cut could leave a part of it."""
        printable = "".join(each if each.isprintable() else " " for each in self.hide(text)[:400])
        return " ".join(printable.split())


def _content(response: urllib3.BaseHTTPResponse) -> bytes:
    content, deadline = bytearray(), time.monotonic() + ANSWER_SECONDS
    while chunk := response.read1(2**16, decode_content=False):
        content += chunk
        if len(content) > MAX_RESPONSE_BYTES:
            raise ForgeError(f"the answer is over the limit of {MAX_RESPONSE_BYTES >> 20} MiB.")
        if time.monotonic() > deadline:
            raise TimeoutError("timed out")
    return bytes(content)


def _pool(location: Location) -> urllib3.PoolManager:
    api, trust = urlsplit(location.api_url), None
    if location.ca_file:
        trust = urllib3.util.create_urllib3_context()
        trust.load_default_certs()
        try:
            trust.load_verify_locations(location.ca_file)
        except OSError as error:
            problem = f"{location.ca_file} cannot be read as certificates in PEM: {error.strerror}."
            raise ForgeError(problem) from None
    proxy = getproxies().get(api.scheme)
    if not proxy or proxy_bypass(api.netloc):
        return urllib3.PoolManager(ssl_context=trust)
    try:
        url = urllib3.util.parse_url(proxy if "://" in proxy else f"http://{proxy}")
        headers = urllib3.make_headers(proxy_basic_auth=unquote(url.auth) if url.auth else None)
        return urllib3.ProxyManager(
            url._replace(auth=None).url, proxy_headers=headers, ssl_context=trust
        )
    except (HTTPError, ValueError):
        raise ForgeError(f"{api.scheme.upper()}_PROXY is not an http or https URL.") from None


def _reason(answer: HTTPResponse) -> str:
    """From JSON in any of the three forges' shapes. A page of HTML says nothing of use."""
    try:
        content = json.loads(answer.data)
        keys = ("message", "error", "error_description", "errors")
        return "; ".join(filter(None, (_words(content.get(key)) for key in keys)))
    except (ValueError, AttributeError, RecursionError):
        is_plain = answer.headers.get("Content-Type", "").startswith("text/plain")
        return answer.data.decode(errors="replace") if is_plain else ""


def _words(value: object) -> str:
    if isinstance(value, dict):
        named = (f"{key} {_words(each)}" for key, each in value.items())
        return _words(value.get("message")) or ", ".join(named)
    if isinstance(value, list):
        return "; ".join(map(_words, value))
    return "" if value is None else str(value)
