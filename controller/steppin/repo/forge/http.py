"""JSON over HTTP with a token, which goes to one server and into no message."""

import json
import re
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from time import sleep
from typing import Any
from urllib.parse import quote, unquote, urlencode, urljoin, urlsplit
from urllib.request import getproxies, proxy_bypass

import urllib3
from urllib3.exceptions import ConnectTimeoutError, HTTPError, ProxyError, SSLError

from steppin.repo.forge.interface import ForgeError

CONNECT_SECONDS = 10.0
ANSWER_SECONDS = 60.0
RETRY_PAUSES = (0.5, 2.0)
RATE_LIMIT_SECONDS = 150.0
"""For all the requests of a run together."""
MAX_RESPONSE_BYTES = 32 * 2**20
MAX_PAGES = 500
MAX_REDIRECTS = 3


class Refused(ForgeError):
    """`said` is the server's own reason."""

    def __init__(self, message: str, status: int, said: str) -> None:
        super().__init__(message)
        self.status, self.said = status, said


@dataclass(frozen=True, slots=True)
class Purpose:
    action: str
    right: str


@dataclass(frozen=True, slots=True, repr=False)
class _Answer:
    status: int
    headers: Mapping[str, str]
    content: bytes


class Http:
    """A path starts with a slash, and is relative to the API's URL."""

    def __init__(self, api_url: str, token: str, headers: Mapping[str, str]) -> None:
        self._api_url, self._token = api_url, token
        self._headers = {
            "Accept": "application/json",
            "Authorization": f"Bearer {token}",
            "Content-Type": "application/json",
            "User-Agent": "steppin",
            **headers,
        }
        self._pool = _pool(api_url)
        self._patience = RATE_LIMIT_SECONDS

    def close(self) -> None:
        self._pool.clear()

    def call(self, purpose: Purpose, method: str, path: str, body: object = None) -> Any:
        return self._json(purpose, self._request(purpose, method, path, body))

    def items(self, purpose: Purpose, path: str, query: Mapping[str, str | int]) -> Iterator[Any]:
        """Asks for a page only when its first item is wanted."""
        next_query = urlencode(query)
        for _ in range(MAX_PAGES):
            answer = self._request(purpose, "GET", f"{path}?{next_query}", None)
            page = self._json(purpose, answer)
            if not isinstance(page, list):
                raise self.unexpected(purpose)
            yield from page
            # Only the query is taken. A link has the server's public name, which may not be the
            # one that we were given, and the token must go to no other.
            link = re.search(r'<[^>?]*\?([^>]*)>;\s*rel="next"', answer.headers.get("Link", ""))
            if not link or not page:
                return
            next_query = link[1]
        raise ForgeError(self._cannot(purpose, f"the list has more than {MAX_PAGES} pages."))

    def unexpected(self, purpose: Purpose) -> ForgeError:
        problem = f"{self._api_url} does not answer as this forge's API does."
        return ForgeError(self._cannot(purpose, f"{problem} Check --forge and --api-url."))

    def hide(self, text: str) -> str:
        for spelling in (self._token, quote(self._token, safe=""), json.dumps(self._token)[1:-1]):
            text = text.replace(spelling, "***")
        return text

    def _request(self, purpose: Purpose, method: str, path: str, body: object) -> _Answer:
        url = urljoin(f"{self._api_url}/", f".{path}")
        for _ in range(MAX_REDIRECTS + 1):
            answer = self._persist(purpose, method, url, body)
            if answer.status < 300:
                return answer
            if answer.status >= 400:
                raise self._refusal(purpose, answer)
            # A repository that was renamed redirects. So does a proxy, to its login page.
            target = answer.headers.get("Location", "")
            with suppress(ValueError):
                target = urljoin(url, target)
            keeps_method = method == "GET" or answer.status in (301, 307, 308)
            if not keeps_method or not target.startswith(f"{self._api_url}/"):
                where = self._shown(target.partition("?")[0])
                problem = f"the forge redirects to {where}, where steppin does not take the token."
                raise ForgeError(self._cannot(purpose, f"{problem} Check --api-url."))
            url = target
        raise ForgeError(self._cannot(purpose, "the forge redirects again and again."))

    def _persist(self, purpose: Purpose, method: str, url: str, body: object) -> _Answer:
        """A POST that may have been acted on is not sent again."""
        pauses, repeatable = iter(RETRY_PAUSES), method != "POST"
        while True:
            try:
                answer = self._exchange(purpose, method, url, body)
            except (HTTPError, OSError) as error:
                unsent = isinstance(error, ConnectTimeoutError | ProxyError)
                if (repeatable or unsent) and (pause := next(pauses, None)) is not None:
                    sleep(pause)
                    continue
                raise ForgeError(self._cannot(purpose, self._failure(error))) from None
            if (wait := _rate_limit_wait(answer)) is not None:
                self._wait_out(purpose, wait)
            elif answer.status >= 500 and repeatable and (pause := next(pauses, None)) is not None:
                sleep(pause)
            else:
                return answer

    def _exchange(self, purpose: Purpose, method: str, url: str, body: object) -> _Answer:
        deadline = time.monotonic() + ANSWER_SECONDS
        response = self._pool.request(
            method,
            url,
            body=None if body is None else json.dumps(body).encode(),
            headers=self._headers,
            timeout=urllib3.Timeout(connect=CONNECT_SECONDS, read=ANSWER_SECONDS),
            retries=False,
            redirect=False,
            preload_content=False,
        )
        content = bytearray()
        try:
            while chunk := response.read1(2**16, decode_content=False):
                content += chunk
                if len(content) > MAX_RESPONSE_BYTES:
                    problem = f"the answer is over the limit of {MAX_RESPONSE_BYTES >> 20} MiB."
                    raise ForgeError(self._cannot(purpose, problem))
                if time.monotonic() > deadline:
                    raise TimeoutError("timed out")
        except BaseException:
            response.close()
            raise
        finally:
            response.release_conn()
        return _Answer(response.status, response.headers, bytes(content))

    def _wait_out(self, purpose: Purpose, seconds: float) -> None:
        if seconds > self._patience:
            then = datetime.fromtimestamp(time.time() + seconds, UTC)
            problem = f"the rate limit is used up. Try again at {then:%Y-%m-%d %H:%M:%S} UTC."
            raise ForgeError(self._cannot(purpose, problem))
        self._patience -= seconds
        sleep(seconds)

    def _json(self, purpose: Purpose, answer: _Answer) -> Any:
        try:
            return json.loads(answer.content or b"null")
        except (ValueError, RecursionError):
            raise self.unexpected(purpose) from None

    def _failure(self, error: Exception) -> str:
        cause = error.__cause__ or error
        problem = f"no answer from {self._api_url} ({self._shown(str(cause))})."
        if isinstance(error, SSLError):
            problem += " For a private certificate authority, set SSL_CERT_FILE."
        return problem

    def _refusal(self, purpose: Purpose, answer: _Answer) -> Refused:
        said = self._shown(_reason(answer))
        status = f"{answer.status}: {said}" if said else str(answer.status)
        needs = f"It needs {purpose.right}."
        problem = {
            401: f"the token is wrong, expired or revoked ({status}). {needs}",
            403: f"the token is not allowed to ({status}). {needs}",
            404: f"it is not at {self._api_url}, or the token may not see it ({status}). {needs}",
        }.get(answer.status, f"the forge answered {status}")
        return Refused(self._cannot(purpose, problem), answer.status, said)

    def _cannot(self, purpose: Purpose, problem: str) -> str:
        return self.hide(f"cannot {purpose.action}: {problem}")

    def _shown(self, text: str) -> str:
        """The token is hidden first, since a cut could leave a part of it."""
        printable = "".join(each if each.isprintable() else " " for each in self.hide(text)[:400])
        return " ".join(printable.split())


def _pool(api_url: str) -> urllib3.PoolManager:
    api = urlsplit(api_url)
    proxy = getproxies().get(api.scheme)
    if not proxy or proxy_bypass(api.netloc):
        return urllib3.PoolManager()
    try:
        url = urllib3.util.parse_url(proxy if "://" in proxy else f"http://{proxy}")
        headers = urllib3.make_headers(proxy_basic_auth=unquote(url.auth) if url.auth else None)
        return urllib3.ProxyManager(url._replace(auth=None).url, proxy_headers=headers)
    except (HTTPError, ValueError):
        raise ForgeError(f"{api.scheme.upper()}_PROXY is not an http or https URL.") from None


def _reason(answer: _Answer) -> str:
    """From JSON in any of the three forges' shapes. A page of HTML says nothing of use."""
    try:
        content = json.loads(answer.content)
        keys = ("message", "error", "error_description", "errors")
        return "; ".join(filter(None, (_words(content.get(key)) for key in keys)))
    except (ValueError, AttributeError, RecursionError):
        is_plain = answer.headers.get("Content-Type", "").startswith("text/plain")
        return answer.content.decode(errors="replace") if is_plain else ""


def _words(value: object) -> str:
    if isinstance(value, dict):
        named = (f"{key} {_words(each)}" for key, each in value.items())
        return _words(value.get("message")) or ", ".join(named)
    if isinstance(value, list):
        return "; ".join(map(_words, value))
    return "" if value is None else str(value)


def _rate_limit_wait(answer: _Answer) -> float | None:
    """In seconds, by the server's clock. None if the answer is not a rate limit's."""
    if answer.status not in (403, 429):
        return None
    get = answer.headers.get
    now = _moment(get("Date", "")) or time.time()
    after = get("Retry-After", "")
    until = now + int(after) if re.fullmatch("[0-9]{1,9}", after) else _moment(after)
    for prefix in ("X-RateLimit", "RateLimit"):
        if until is None and get(f"{prefix}-Remaining") == "0":
            until = _moment(get(f"{prefix}-Reset", ""))
    if until is not None:
        return max(until - now, 1.0)
    # GitHub asks for a minute after a secondary limit that names no time.
    return 60.0 if answer.status == 429 or "rate limit" in _reason(answer).lower() else None


def _moment(text: str) -> float | None:
    if re.fullmatch("[0-9]{1,10}", text):
        return float(text)
    with suppress(ValueError, OverflowError):
        return parsedate_to_datetime(text).timestamp()
    return None
