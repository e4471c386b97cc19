"""Which forge has the repository, and the token for it. No message shows a remote's URL."""

import base64
import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, get_args

from steppin.repo.errors import ArgumentError
from steppin.repo.forge.interface import ForgeError, NoToken

ForgeKind = Literal["github", "gitlab", "gitea"]
KINDS: tuple[ForgeKind, ...] = get_args(ForgeKind)
Token = str | Path
"""The token, or the file that has it."""

_API_PATHS: dict[ForgeKind, str] = {"github": "/api/v3", "gitlab": "/api/v4", "gitea": "/api/v1"}
_HOSTS: dict[ForgeKind, str] = {
    "github": r"github\..+|.+\.ghe\.com",
    "gitlab": r"gitlab\..+",
    "gitea": r"(gitea|forgejo)\..+|codeberg\.org",
}
_GITHUB_CLOUD = r"github\.com|[^.]+\.ghe\.com"
_TOKEN_VARIABLES: dict[ForgeKind, tuple[str, ...]] = {
    "github": ("GITHUB_TOKEN", "GH_TOKEN"),
    "gitlab": ("GITLAB_TOKEN",),
    "gitea": ("GITEA_TOKEN", "FORGEJO_TOKEN"),
}
# Strict, since a URL in which Git sees another host than we do would take the token there.
_HOST = r"(?P<user>[^/?#\\\s]*@)?(?P<host>[\w.-]+|\[[\da-fA-F:]+\])"
_PATH = r"[^@?#\\\s]*"
_URL = rf"(?P<scheme>[a-zA-Z+]+)://{_HOST}(?::(?P<port>\d{{0,5}}))?(?P<path>/{_PATH})?"
_SCP = rf"{_HOST}:(?!//)(?P<path>{_PATH})"


@dataclass(frozen=True, slots=True)
class Location:
    kind: ForgeKind
    api_url: str
    repository: str
    """OWNER/NAME. On GitLab, groups may be nested."""
    ca_file: str | None = None
    """Has the certificate authority of the forge, if that is a private one."""
    git_url: str | None = None
    """Where Git is to go instead of the remote, whose address only a CI runner vouches for."""


def locate(
    remote_url: str | None,
    environ: Mapping[str, str],
    *,
    kind: ForgeKind | None = None,
    api_url: str | None = None,
    repository: str | None = None,
    folder: Path | None = None,
) -> Location:
    """Finds the forge of the clone in `folder`.

    It goes by the flags, else by CI's variables as far as they are about the remote, else by that.
    """
    remote, job = _parse(remote_url), _job(environ)
    api = _api(api_url, "--api-url") if api_url else None
    by_runner = bool(job and remote and job.has_cloned(remote, folder))
    if job and remote_url and not (by_runner or (remote and job.is_on_server_of(remote))):
        job = None
    found = kind or _kind(api, job, remote)
    if job and job.kind != found:
        job, by_runner = None, False
    api = api or (_api(job.api_url, "CI's API URL") if job else _usual_api(found, remote))
    if not repository and job and (remote is None or by_runner):
        repository = job.repository
    repository = _repository(found, repository, api, remote)
    ca_file = environ.get("STEPPIN_FORGE_CA_FILE") or (job.ca_file if job else None)
    git_url = f"{str(api).removesuffix(_API_PATHS[found])}/{repository}.git" if by_runner else None
    return Location(found, str(api), repository, ca_file, git_url)


def token_for(location: Location, environ: Mapping[str, str]) -> Token:
    if file := environ.get("STEPPIN_FORGE_TOKEN_FILE"):
        read_token(Path(file))
        return Path(file)
    names = ("STEPPIN_FORGE_TOKEN", *_TOKEN_VARIABLES[location.kind])
    for name in names:
        if token := environ.get(name, "").strip():
            return _fit_for_a_header(token, name)
    problem = f"there is no token for {location.api_url}. Set {' or '.join(names[:2])}."
    if location.kind == "gitlab" and environ.get("CI_JOB_TOKEN"):
        problem += " CI_JOB_TOKEN can neither open a merge request nor comment."
    raise NoToken(problem)


def read_token(token: Token) -> str:
    """Its present value. Ask for each request, since a file may be rotated at any time."""
    if isinstance(token, str):
        return token
    # The path is not shown: it may be the token, put in the wrong variable.
    source = "the file that STEPPIN_FORGE_TOKEN_FILE names"
    try:
        text = token.read_text("ascii", "replace").strip()
    except OSError as error:
        raise ForgeError(f"{source} cannot be read: {error.strerror}.") from None
    if not text:
        raise ForgeError(f"{source} is empty.")
    return _fit_for_a_header(text, source)


def _fit_for_a_header(token: str, source: str) -> str:
    if not re.fullmatch(r"[!-~]+", token):
        raise ForgeError(
            f"{source} cannot go in an HTTP header: it has a space, a control character or one "
            "that is not ASCII."
        )
    return token


def git_settings(location: Location, token: Token, remote_url: str) -> list[tuple[str, str]]:
    """What Git needs to reach the forge as we do. Nothing, for a remote on another server."""
    url = location.git_url or re.sub(r"(?<=://)[^/\s]*@", "", remote_url)
    if not (authorization := git_authorization(location, read_token(token), url)):
        return []
    return [
        *([(f"url.{url}.insteadOf", remote_url)] if location.git_url else []),
        # The empty value drops the header that a job's checkout has left, with the job's token.
        (f"http.{url}.extraHeader", ""),
        (f"http.{url}.extraHeader", f"Authorization: {authorization}"),
        *([(f"http.{url}.sslCAInfo", location.ca_file)] if location.ca_file else []),
    ]


def git_authorization(location: Location, token: str, remote_url: str | None) -> str | None:
    """An Authorization header for Git, if the remote is HTTP(S) on the forge's own server."""
    remote, api = _parse(remote_url), _parse(location.api_url)
    if remote is None or api is None or remote.scheme not in ("https", api.scheme):
        return None
    if (remote.host, remote.port) != (_web_host(api), api.port):
        return None
    user = "x-access-token" if location.kind == "github" else "oauth2"
    return "Basic " + base64.b64encode(f"{user}:{token}".encode()).decode()


def pull_request_number(environ: Mapping[str, str], location: Location | None = None) -> int | None:
    """The one that this CI job is for. With a location, only if it is of that repository."""
    job = _job(environ)
    if location and job and not job.is_for(location):
        return None
    if environ.get("GITHUB_EVENT_NAME", "").startswith("pull_request"):
        ref = re.fullmatch(r"refs/pull/(\d+)/\w+", environ.get("GITHUB_REF", ""))
        # In pull_request_target, and after a merge, the ref is the base's.
        number = ref[1] if ref else _number_in_event(environ.get("GITHUB_EVENT_PATH", ""))
    elif environ.get("CI_MERGE_REQUEST_EVENT_TYPE") == "merge_train":
        return None
    else:
        # A branch's pipeline has a list of them, such as group/app!7,group/fork!8.
        only = re.fullmatch(r"([^,]+)!(\d+)", environ.get("CI_OPEN_MERGE_REQUESTS", ""))
        own = only[2] if only and only[1] == environ.get("CI_PROJECT_PATH") else ""
        number = environ.get("CI_MERGE_REQUEST_IID") or own
    return int(number) if re.fullmatch(r"[1-9][0-9]{0,17}", number) else None


def _number_in_event(file: str) -> str:
    try:
        return str(json.loads(Path(file).read_bytes())["pull_request"]["number"])
    except (OSError, ValueError, LookupError, TypeError):
        return ""


@dataclass(frozen=True, slots=True)
class _Address:
    """A URL without its credentials. A port is empty if it is the scheme's own."""

    scheme: str
    host: str
    port: str = ""
    path: str = ""

    def __str__(self) -> str:
        return f"{self.scheme}://{self.host}{self.port and ':'}{self.port}{self.path}"

    @property
    def is_http(self) -> bool:
        return self.scheme in ("http", "https")

    def path_below(self, root: str) -> str:
        """SSH knows nothing of the folder that a server's pages are under."""
        path = self.path.removeprefix(f"{root}/") if self.is_http else self.path
        return path.strip("/").removesuffix(".git")


def _parse(url: str | None) -> _Address | None:
    url = (url or "").strip()
    if not (match := re.fullmatch(_URL, url) or re.fullmatch(_SCP, url)):
        return None
    parts = match.groupdict("")
    scheme, port = parts.get("scheme", "ssh").lower(), parts.get("port", "")
    host = re.sub(
        r"^(ssh|www)\.(?=github\.com$)|^altssh\.(?=gitlab\.com$)", "", parts["host"].lower()
    )
    if (scheme, port) in (("http", "80"), ("https", "443")):
        port = ""
    return _Address(scheme, host, port, re.sub("/+", "/", f"/{parts['path']}").rstrip("/"))


@dataclass(frozen=True, slots=True)
class _Job:
    kind: ForgeKind
    server: _Address
    api_url: str
    repository: str
    clone: tuple[Path, str] | None = None
    """The folder that a GitLab runner has cloned into, and the project."""
    ca_file: str | None = None

    def is_on_server_of(self, remote: _Address) -> bool:
        same_port = remote.port == self.server.port or not remote.is_http
        return remote.host == self.server.host and same_port

    def has_cloned(self, remote: _Address, folder: Path | None) -> bool:
        """A runner's `clone_url` may give the server any name, and no variable shows which."""
        if not (self.clone and folder and folder.resolve() == self.clone[0].resolve()):
            return False
        return remote.path.removesuffix(".git").endswith(f"/{self.clone[1]}")

    def is_for(self, location: Location) -> bool:
        """Servers are not compared, since --api-url may give another name of the same one."""
        return (self.kind, self.repository.lower()) == (location.kind, location.repository.lower())


def _job(environ: Mapping[str, str]) -> _Job | None:
    get = environ.get
    if get("GITLAB_CI") and (server := _parse(get("CI_SERVER_URL"))):
        # A fork's pipeline is for a merge request of the project that it was forked from.
        project = get("CI_MERGE_REQUEST_PROJECT_PATH") or get("CI_PROJECT_PATH", "")
        api_url = get("CI_API_V4_URL") or f"{server}/api/v4"
        clone = Path(get("CI_PROJECT_DIR", "/")), get("CI_PROJECT_PATH", "")
        return _Job("gitlab", server, api_url, project, clone, get("CI_SERVER_TLS_CA_FILE") or None)
    if server := _parse(get("GITHUB_SERVER_URL")):
        api_url, repository = get("GITHUB_API_URL", ""), get("GITHUB_REPOSITORY", "")
        if get("GITEA_ACTIONS") or get("FORGEJO_ACTIONS") or api_url.endswith("/api/v1"):
            return _Job("gitea", server, f"{server}/api/v1", repository)
        return _Job("github", server, api_url or str(_github_api(server)), repository)
    return None


def _kind(api: _Address | None, job: _Job | None, remote: _Address | None) -> ForgeKind:
    clues: list[ForgeKind] = []
    if api:
        clues += [each for each in KINDS if api.path.endswith(_API_PATHS[each])]
        clues += [each for each in KINDS if re.fullmatch(_HOSTS[each], _web_host(api))]
    if job:
        clues.append(job.kind)
    if remote:
        clues += [each for each in KINDS if re.fullmatch(_HOSTS[each], remote.host)]
    if clues:
        return clues[0]
    if known := api or remote:
        raise ArgumentError(f"cannot tell which forge {known.host} is. Give --forge.")
    raise ArgumentError(
        "there is no remote that names a server. Give --forge, --api-url and --repository."
    )


def _api(url: str, source: str) -> _Address:
    api = _parse(url)
    if api is None or not api.is_http or "@" in url:
        raise ArgumentError(
            f"{source} must be an http or https URL with no credentials and no query, such as "
            "https://git.example.com/api/v1."
        )
    return api


def _usual_api(kind: ForgeKind, remote: _Address | None) -> _Address:
    if remote is None:
        raise ArgumentError("there is no remote that names a server. Give --api-url.")
    server = remote if remote.is_http else _Address("https", remote.host)
    if kind == "github":
        return _github_api(server)
    # Gitea has no nested groups, so what comes before OWNER/NAME is where it is served.
    root = "/".join(server.path.split("/")[:-2]) if kind == "gitea" else ""
    return _Address(server.scheme, server.host, server.port, root + _API_PATHS[kind])


def _github_api(server: _Address) -> _Address:
    if re.fullmatch(_GITHUB_CLOUD, server.host):
        return _Address("https", f"api.{server.host}")
    return _Address(server.scheme, server.host, server.port, _API_PATHS["github"])


def _web_host(api: _Address) -> str:
    cloud = re.fullmatch(rf"api\.({_GITHUB_CLOUD})", api.host)
    return cloud[1] if cloud else api.host


def _repository(kind: ForgeKind, given: str | None, api: _Address, remote: _Address | None) -> str:
    path = given or (remote.path_below(api.path.removesuffix(_API_PATHS[kind])) if remote else "")
    names = path.split("/")
    if kind == "gitea" and not given:
        names = names[-2:]
    fits = len(names) == 2 or (kind == "gitlab" and len(names) > 2)
    if fits and all(re.fullmatch(r"(?!\.+$)[\w.+-]+", each, re.ASCII) for each in names):
        return "/".join(names)
    if given:
        raise ArgumentError("--repository must be OWNER/NAME, with no host.")
    raise ArgumentError("no remote names the repository. Give --repository OWNER/NAME.")
