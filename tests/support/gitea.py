"""A real Gitea on loopback."""

import asyncio
import base64
import itertools
import json
import os
import secrets
import time
from contextlib import asynccontextmanager
from functools import cached_property
from urllib.error import HTTPError
from urllib.request import ProxyHandler, Request, build_opener

from steppin.sandbox.ports import LOOPBACK, reserved_port
from steppin.sandbox.process import Process, private_folder
from tests import tools
from tests.support.files import run

PAGE_SIZE = 3
"""So that a few pull requests fill a page."""
BOT_SCOPES = ("write:repository", "write:issue", "read:user")
"""Those that docs/ci.md asks for."""

_PASSWORD = "only-for-tests"
_SETTINGS = """\
; Containers run tests as root.
I_AM_BEING_UNSAFE_RUNNING_AS_ROOT = true
WORK_PATH = {folder}
[server]
HTTP_ADDR = {host}
HTTP_PORT = {port}
ROOT_URL = http://{host}:{port}/
DISABLE_SSH = true
OFFLINE_MODE = true
[database]
DB_TYPE = sqlite3
SQLITE_JOURNAL_MODE = WAL
[security]
INSTALL_LOCK = true
PASSWORD_HASH_ALGO = pbkdf2$1$32
[api]
MAX_RESPONSE_ITEMS = {page_size}
[queue]
TYPE = channel
[indexer]
ISSUE_INDEXER_TYPE = db
[cron.update_checker]
ENABLED = false
[log]
LEVEL = Warn
"""
_opener = build_opener(ProxyHandler({}))


class Gitea:
    """`token` is of the user "bot", and `reviewer_token` of "reviewer", the administrator."""

    def __init__(self, url):
        self.url, self.api_url = url, f"{url}/api/v1"
        self.token = self.reviewer_token = None
        self._numbers = itertools.count(1)

    @classmethod
    @asynccontextmanager
    async def served(cls, page_size=PAGE_SIZE):
        with private_folder() as folder, reserved_port() as port:
            settings = folder / "app.ini"
            settings.write_text(
                _SETTINGS.format(folder=folder, host=LOOPBACK, port=port, page_size=page_size)
            )
            program, self = (tools.gitea(), "--config", settings), cls(f"http://{LOOPBACK}:{port}")
            # Gitea must see neither the Git settings nor the home of whoever runs the tests.
            clean = ("env", "-i", f"PATH={os.environ['PATH']}", f"HOME={folder}", "USER=gitea")
            command = (*clean, *program, "web")
            async with Process(command, folder / "gitea.log", is_ready=self._is_ready) as process:
                self.process, self.folder = process, folder
                run(
                    *(*clean, *program, "admin", "user", "create", "--admin"),
                    *("--username=reviewer", f"--password={_PASSWORD}"),
                    *("--email=reviewer@example.com", "--must-change-password=false"),
                )
                self.reviewer_token = self.new_token("reviewer", "all")
                bot = {"username": "bot", "email": "bot@example.com", "password": _PASSWORD}
                self.call("POST", "admin/users", {**bot, "must_change_password": False})
                self.token = self.new_token("bot", *BOT_SCOPES)
                yield self

    def call(self, method, path, body=None, *, authorization=None):
        """As the reviewer. A refusal is a `Refused`."""
        request = Request(
            f"{self.api_url}/{path}",
            None if body is None else json.dumps(body).encode(),
            {
                "Authorization": authorization or f"token {self.reviewer_token}",
                "Content-Type": "application/json",
            },
            method=method,
        )
        try:
            with _opener.open(request, timeout=60) as response:
                return json.loads(response.read() or "null")
        except HTTPError as error:
            with error:
                raise Refused(error.code, f"{method} {path}: {error.read().decode()}") from None

    def new_token(self, user, *scopes):
        basic = base64.b64encode(f"{user}:{_PASSWORD}".encode()).decode()
        wanted = {"name": secrets.token_hex(4), "scopes": scopes}
        made = self.call("POST", f"users/{user}/tokens", wanted, authorization=f"Basic {basic}")
        return made["sha1"]

    def repository(self, *, empty=True):
        """A new private one, to which the bot may write. Unless empty, `main` has a README."""
        name = f"deploy-{next(self._numbers)}"
        wanted = {"name": name, "private": True, "default_branch": "main", "auto_init": not empty}
        made = Repository(self, self.call("POST", "user/repos", wanted)["full_name"])
        made.call("PUT", "collaborators/bot", {"permission": "write"})
        return made

    async def _is_ready(self):
        try:
            response = await asyncio.to_thread(_opener.open, f"{self.api_url}/version", timeout=5)
        except OSError:
            return False
        response.close()
        return True


class Refused(Exception):
    def __init__(self, status, text):
        super().__init__(f"{status} for {text}")
        self.status = status


class Repository:
    """Its methods act as the reviewer, and return Gitea's JSON."""

    def __init__(self, gitea, full_name):
        self.full_name, self.api_url, self.token = full_name, gitea.api_url, gitea.token
        self.clone_url = f"{gitea.url}/{full_name}.git"
        self.reviewer_url = self.clone_url.replace("//", f"//reviewer:{gitea.reviewer_token}@")
        self._gitea = gitea

    def call(self, method, path, body=None, token=None):
        path = f"repos/{self.full_name}/{path}".rstrip("/")
        return self._gitea.call(method, path, body, authorization=token and f"token {token}")

    def publish(self):
        """Lets anyone clone it."""
        self._gitea.call("PATCH", f"repos/{self.full_name}", {"private": False})

    def pull_requests(self, state="open"):
        """Oldest first. The state is open, closed or all."""
        found = []
        for page in itertools.count(1):
            more = self.call("GET", f"pulls?state={state}&page={page}&limit={PAGE_SIZE}")
            found += more
            if len(more) < PAGE_SIZE:
                return sorted(found, key=lambda each: each["number"])
        raise AssertionError

    def pull_request(self, number):
        return self.call("GET", f"pulls/{number}")

    def open(self, branch, base="main", title="Change"):
        wanted = {"head": branch, "base": base, "title": title}
        return self._once_known(404, "POST", "pulls", wanted)

    def merge(self, number, style="merge", *, delete_branch=False, token=None):
        """The style is merge, squash or rebase."""
        wanted = {"Do": style, "delete_branch_after_merge": delete_branch}
        self._once_known(405, "POST", f"pulls/{number}/merge", wanted, token)

    def merge_unrecorded(self, number, style):
        """As when the bot is killed in its request: the commit lands, and no hook tells Gitea."""
        (hook,) = self._gitea.folder.glob(f"data/*/{self.full_name}.git/hooks/post-receive")
        aside = hook.rename(hook.with_suffix(".aside"))
        self.merge(number, style, token=self.token)
        aside.rename(hook)

    def status(self, number, name="steppin/live"):
        """The state and the description that a pull request's head has. Both may be None."""
        head = self.pull_request(number)["head"]["sha"]
        found = self.call("GET", f"commits/{head}/status")["statuses"] or ()
        own = ((e["status"], e["description"]) for e in found if e["context"] == name)
        return next(own, (None, None))

    @cached_property
    def fork(self):
        """The reviewer's, in an organization."""
        owner = self._gitea.call("POST", "orgs", {"username": f"org-{secrets.token_hex(4)}"})
        made = self.call("POST", "forks", {"organization": owner["username"]})
        return Repository(self._gitea, made["full_name"])

    def update_branch(self, number, style):
        self.call("POST", f"/pulls/{number}/update?style={style}")

    def close(self, number):
        self.call("PATCH", f"pulls/{number}", {"state": "closed"})

    def reopen(self, number):
        self.call("PATCH", f"pulls/{number}", {"state": "open"})

    def delete_branch(self, branch):
        self.call("DELETE", f"branches/{branch}")

    def comments(self, number):
        return self.call("GET", f"issues/{number}/comments")

    def comment(self, number, body):
        return self.call("POST", f"issues/{number}/comments", {"body": body})

    def _once_known(self, not_yet, *request):
        """Gitea takes in a push, and checks for conflicts, in the background."""
        deadline = time.monotonic() + 30
        while True:
            try:
                return self.call(*request)
            except Refused as refused:
                if refused.status != not_yet or time.monotonic() > deadline:
                    raise
            time.sleep(0.05)
