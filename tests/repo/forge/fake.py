"""GitHub or GitLab on loopback. It gives only fields that a client needs, so that
holding its replies against the API's description checks all that a client reads."""

import itertools
import json
import re
import threading
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlencode

import pytest

from steppin.repo.forge.connect import connect
from steppin.repo.forge.location import Location

TOKEN = "s3cret/t0ken+0123456789"
US, SOMEONE = 7, 8
PAGE_SIZE = 2
DATE = "Fri, 01 Jan 2021 00:00:00 GMT"
EPOCH = 1609459200


def only(kind):
    return pytest.mark.parametrize("fake", [kind], indirect=True)


@dataclass
class Request:
    method: str
    path: str
    query: dict
    headers: dict
    body: object


@dataclass
class Reply:
    status: int = 200
    content: object = None
    """JSON, or bytes."""
    headers: dict = field(default_factory=dict)


class Fake:
    """`script` holds the next replies. One that is None is the usual reply, and one that is a
    function gets the socket's file, to answer as badly as it likes."""

    def __init__(self, kind, url):
        self.kind, self.url, self.is_github = kind, url, kind == "github"
        self.api_url = f"{url}/api/v3" if self.is_github else f"{url}/api/v4"
        self.location = Location(kind, self.api_url, "acme/deploy" if self.is_github else "a/b/c")
        self.forge = connect(self.location, TOKEN)
        self.pulls, self.comments, self.script, self.requests, self.replies = [], [], [], [], []
        self.rules, self.protection = [], None
        self.usual = []
        """Each REST request that got the usual reply, with that reply."""
        self.is_app, self.ended = False, threading.Event()
        self.statuses = []
        self.settings, self.queue = {}, None
        self.users, self.teams = {"ann": 11, "bob": 12}, {"sre": ["ann", "bob"]}
        self._ids = itertools.count(100)

    @classmethod
    @contextmanager
    def served(cls, kind, tls=None):
        with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
            if tls:
                server.socket = tls.wrap_socket(server.socket, server_side=True)
            scheme = "https" if tls else "http"
            server.fake = self = cls(kind, f"{scheme}://127.0.0.1:{server.server_port}")
            threading.Thread(target=server.serve_forever, args=(0.002,)).start()
            try:
                with self.forge:
                    yield self
            finally:
                self.ended.set()
                server.shutdown()

    @property
    def changes(self):
        return [each.method for each in self.requests if each.method != "GET"]

    def add_pull(self, branch, *, state="open", day=1, fork=False, title="Promote", body=None):
        number = len(self.pulls) + 1
        pull = {"number": number, "branch": branch, "state": state, "day": day, "fork": fork}
        self.pulls.append({**pull, "title": title, "body": body, "base": "main", "commits": ()})
        return self.pulls[-1]

    def add_comment(self, author, body):
        self.comments.append({"id": next(self._ids), "author": author, "body": body})
        return self.comments[-1]

    def usual_reply(self, request):
        if request.headers["Authorization"] != f"Bearer {TOKEN}":
            return Reply(401, {"message": "Bad credentials"})
        if self.is_github:
            root = "/api/v3/repos/acme/deploy"
            pulls, comments = f"{root}/pulls", rf"{root}/issues/\d+/comments"
            comment, edit = f"{root}/issues/comments", "PATCH"
            of_commit = rf"{root}/commits/\w+/pulls"
        else:
            root = "/api/v4/projects/a%2Fb%2Fc"
            pulls, edit = f"{root}/merge_requests", "PUT"
            of_commit = rf"{root}/repository/commits/\w+/merge_requests"
            comment = comments = rf"{pulls}/\d+/notes"
        for route, action in {
            "GET /api/v[34]/user": self._user,
            "POST /api/graphql": self._graphql,
            rf"GET {root}/rules/branches/[^/]+": lambda it: self._page(it, self.rules),
            f"GET {root}": lambda _: Reply(200, {"id": 1, **self.settings}),
            f"GET {of_commit}": self._of_commit,
            rf"GET {root}(?:/repository)?/commits/\w+/statuses": self._statuses,
            rf"POST {root}/statuses/\w+": self._new_status,
            f"GET {pulls}": self._list,
            f"POST {pulls}": self._open,
            rf"(?:GET|{edit}) {pulls}/(\d+)": self._edit,
            rf"PUT {pulls}/(\d+)/merge": self._merge,
            rf"POST {pulls}/(\d+)/requested_reviewers": self._request_review,
            rf"POST {root}/issues/(\d+)/labels": self._label,
            f"GET {root}/users": lambda it: self._page(it, self._users(it.query["search"].lower())),
            f"GET {root}/groups": lambda it: self._page(it, [{"id": 5, "full_path": "a/sre"}]),
            "GET /api/v4/groups/5/members": lambda it: self._page(it, self._users("")),
            f"GET {comments}": lambda it: self._page(it, list(map(self._comment, self.comments))),
            f"POST {comments}": self._new_comment,
            rf"(?:DELETE|{edit}) {comment}/(\d+)": self._edit_comment,
        }.items():
            if match := re.fullmatch(route, f"{request.method} {request.path}"):
                reply = action(request, *map(int, match.groups()))
                self.usual += [(request, reply)] * (action != self._graphql)
                return reply
        return Reply(404, {"message": "Not Found"})

    def _user(self, _):
        if self.is_app:
            return Reply(403, {"message": "Resource not accessible by integration"})
        return Reply(200, {"id": US, "login" if self.is_github else "username": "deployer"})

    def _users(self, search):
        return [{"id": id_, "username": name} for name, id_ in self.users.items() if search in name]

    def _merge(self, request, number):
        """As for an administrator, whom GitHub lets pass every protection."""
        pull = self.pulls[number - 1]
        if request.body["sha"] != f"{number:040}":
            return Reply(409, {"message": "Head branch was modified."})
        pull["state"], pull["method"] = "merged", request.body.get("merge_method")
        return Reply(200, {"merged": True} if self.is_github else self._pull(pull))

    def _request_review(self, request, number):
        pull = self.pulls[number - 1]
        for key, known in (("reviewers", self.users), ("team_reviewers", self.teams)):
            if not known.keys() >= set(names := request.body.get(key, ())):
                return Reply(422, {"message": "Reviews may only be requested from collaborators."})
            pull[key] = [*pull.get(key, ()), *names]
        return Reply(201, self._pull(pull))

    def _label(self, request, number):
        labels = self.pulls[number - 1].setdefault("labels", [])
        labels += request.body["labels"]
        return Reply(200, [{"name": each} for each in labels])

    def _details(self, pull):
        """What a list does not have."""
        state, names = pull.get("mergeability", "unknown"), pull.get("reviewers", ())
        if self.is_github:
            return {
                "mergeable_state": state,
                "draft": pull.get("draft", False),
                "requested_reviewers": [{"login": each} for each in names],
                "requested_teams": [{"slug": each} for each in pull.get("team_reviewers", ())],
            }
        return {
            "detailed_merge_status": state,
            "reviewers": [{"id": self.users[each]} for each in names],
            "labels": pull.get("labels", []),
        }

    def _graphql(self, request):
        repository = {"ref": {"refUpdateRule": self.protection}, "mergeQueue": self.queue}
        known = {"viewer": {"databaseId": US}, "repository": repository}
        return Reply(200, {"data": {k: v for k, v in known.items() if k in request.body["query"]}})

    def _list(self, request):
        query = request.query
        if self.is_github:
            states = {"open": ["open"], "closed": ["closed", "merged"]}[query["state"]]
            by, direction = query["sort"], query["direction"]
        else:
            states = {"opened": ["open"], "closed": ["closed"]}[query["state"]]
            by, direction = query["order_by"], query["sort"]
        found = [each for each in self.pulls if each["state"] in states]
        key = "day" if by.startswith("updated") else "number"
        found.sort(key=lambda each: each[key], reverse=direction == "desc")
        return self._page(request, list(map(self._pull, found)))

    def _of_commit(self, request):
        found = [each for each in self.pulls if request.path.split("/")[-2] in each["commits"]]
        return self._page(request, list(map(self._pull, found)))

    def _statuses(self, request):
        sha, query = request.path.split("/")[-2], request.query
        found = [
            each
            for each in self.statuses
            if each["sha"] == sha
            if query.get("name", each["context"]) == each["context"]
            if query.get("pipeline_id") in (None, str(each.get("pipeline_id")))
        ]
        return self._page(request, list(map(self._status, reversed(found))))

    def _new_status(self, request):
        status = request.body | {"id": next(self._ids), "sha": request.path.split("/")[-1]}
        text = status["description"]
        if len(text) > 140 or max(text) > "\uffff":
            return Reply(422, {"message": "Validation Failed"})
        last = self.statuses[-1]["state"] if self.statuses else None
        if not self.is_github and last == status["state"] == "pending":
            return Reply(400, {"message": "Cannot transition status via :enqueue from :pending"})
        self.statuses.append(status)
        return Reply(201, self._status(status))

    def _status(self, status):
        keys = ("context", "state") if self.is_github else ("name", "status")
        own = dict(zip(keys, (status["context"], status["state"]), strict=True))
        return own | {"id": status["id"], "description": status["description"]}

    def _page(self, request, items):
        page = int(request.query.get("page", 1))
        links = {"first": 1} | ({"next": page + 1} if len(items) > page * PAGE_SIZE else {})
        link = ", ".join(
            f'<{self.url}/elsewhere?{urlencode({**request.query, "page": to})}>; rel="{name}"'
            for name, to in links.items()
        )
        return Reply(200, items[(page - 1) * PAGE_SIZE :][:PAGE_SIZE], {"Link": link})

    def _open(self, request):
        branch = request.body["head" if self.is_github else "source_branch"]
        if not any((each["branch"], each["state"]) == (branch, "open") for each in self.pulls):
            return Reply(201, self._edit(request, self.add_pull(branch)["number"]).content)
        if self.is_github:
            error = {"code": "custom", "message": f"A pull request already exists for a:{branch}."}
            return Reply(422, {"message": "Validation Failed", "errors": [error]})
        return Reply(409, {"message": ["Another open merge request already exists"]})

    def _edit(self, request, number):
        pull, wanted = self.pulls[number - 1], request.body or {}
        pull["title"] = wanted.get("title", pull["title"])
        pull["body"] = wanted.get("body" if self.is_github else "description", pull["body"])
        key, value = ("state", "closed") if self.is_github else ("state_event", "close")
        if wanted.get(key) == value:
            pull["state"] = "closed"
        if "reviewer_ids" in wanted:
            pull["reviewers"] = [k for k, v in self.users.items() if v in wanted["reviewer_ids"]]
        if "add_labels" in wanted:
            pull["labels"] = [*pull.get("labels", ()), wanted["add_labels"]]
        merger = {"merged_by": pull.get("by") and {"login": pull["by"]}} if self.is_github else {}
        pipeline = {"head_pipeline": pull["pipeline"]} if "pipeline" in pull else {}
        return Reply(200, self._pull(pull) | self._details(pull) | merger | pipeline)

    def _new_comment(self, request):
        return Reply(201, self._comment(self.add_comment(US, request.body["body"])))

    def _edit_comment(self, request, number):
        [comment] = [each for each in self.comments if each["id"] == number]
        if request.method == "DELETE":
            self.comments.remove(comment)
            return Reply(204, b"")
        comment["body"] = request.body["body"]
        return Reply(200, self._comment(comment))

    def _pull(self, pull):
        changed, url = f"2021-01-{pull['day']:02}T00:00:00Z", f"{self.url}/{pull['number']}"
        merged, source = changed if pull["state"] == "merged" else None, 2 if pull["fork"] else 1
        head, changed = f"{pull['number']:040}", pull.get("changed", changed)
        shared = {"title": pull["title"], "updated_at": changed, "merged_at": merged}
        if self.is_github:
            repo = None if pull["fork"] == "deleted" else {"id": source}
            return shared | {
                "number": pull["number"],
                "head": {"ref": pull["branch"], "repo": repo, "sha": head},
                "base": {"ref": pull["base"], "repo": {"id": 1}},
                "body": pull["body"],
                "html_url": url,
            }
        return shared | {
            "iid": pull["number"],
            "source_branch": pull["branch"],
            "source_project_id": source,
            "target_branch": pull["base"],
            "sha": head,
            "merge_user": pull.get("by") and {"username": pull["by"]},
            "target_project_id": 1,
            "description": pull["body"],
            "web_url": url,
        }

    def _comment(self, comment):
        author = comment["author"] and {"id": comment["author"]}
        body = comment["body"] if self.is_github else comment["body"].rstrip()
        return {"id": comment["id"], "body": body, "user" if self.is_github else "author": author}


class _Handler(BaseHTTPRequestHandler):
    def answer(self):
        fake, (path, _, query) = self.server.fake, self.path.partition("?")
        body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "null")
        request = Request(self.command, path, dict(parse_qsl(query)), self.headers, body)
        fake.requests.append(request)
        reply = (fake.script.pop(0) if fake.script else None) or fake.usual_reply(request)
        fake.replies.append(reply)
        # The client may have given up.
        with suppress(ConnectionError):
            if callable(reply):
                reply(self.wfile)
                return
            content = reply.content
            content = content if isinstance(content, bytes) else json.dumps(content).encode()
            self.send_response_only(reply.status)
            for header in {"Date": DATE, "Content-Length": len(content), **reply.headers}.items():
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(content)

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = answer
