"""`plan --comment`, on a real Gitea."""

import json
import os
import re
from html import unescape
from urllib.request import ProxyHandler, build_opener

import pytest

from steppin.cli.output.plan import COMMENT_MARK, NOTHING
from steppin.cli.output.text import markdown
from steppin.repo.plan.planner import Planner
from tests.support.commands import steppin
from tests.support.state_file import item, state
from tests.support.yaml_text import HELD, V1, V2, canary, rollout


class Review:
    """A pull request, which is planned from the working tree."""

    def __init__(self, gitea, remote):
        self.gitea, self.remote = gitea, remote
        self.opened = remote.open("change")

    def plan(self, *arguments, code=0):
        where = (f"--api-url={self.remote.api_url}", f"--repository={self.remote.full_name}")
        number = f"--pull-request={self.opened['number']}"
        return steppin("plan", "--comment", "--forge=gitea", *where, number, *arguments, code=code)

    def comments(self):
        return [(each["id"], each["body"]) for each in self.remote.comments(self.opened["number"])]

    def rendered(self):
        """Each comment, as a visitor's browser gets it."""
        self.gitea.call("PATCH", f"repos/{self.remote.full_name}", {"private": False})
        with build_opener(ProxyHandler({})).open(self.opened["html_url"], timeout=60) as response:
            page = response.read().decode()
        found = re.findall(r'(?s)<div class="render-content markup"[^>]*>(.*?)<div id="issue', page)
        return found[1:]


@pytest.fixture
def review(gitea, repo, monkeypatch):
    for name in [name for name in os.environ if re.match("CI$|CI_|GITHUB_|GITEA_|GITLAB_", name)]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("STEPPIN_FORGE_TOKEN", gitea.token)
    remote = gitea.repository()
    repo.commit(*HELD)
    repo.git("push", "-q", remote.reviewer_url, "HEAD~:refs/heads/main", "HEAD:refs/heads/change")
    return Review(gitea, remote)


def test_one_comment_follows_the_pull_request(review, repo, monkeypatch):
    review.plan()
    assert review.comments() == []

    repo.write(V2("40%"))
    printed = review.plan("-o", "markdown").stdout
    ((number, body),) = review.comments()
    assert body.strip() == printed.strip()

    def the_comment():
        ((same, body),) = review.comments()
        assert (same, body.splitlines()[0]) == (number, COMMENT_MARK)
        return body

    repo.write(V2("80%"))
    review.plan()
    assert "Promote web from 20% to 80%" in the_comment()

    review.plan("--base=nowhere", code=2)
    assert re.search(r'(?s)could not plan this.*unknown ref "nowhere"', the_comment())

    repo.write(V2("20%"))
    review.plan()
    assert NOTHING in the_comment()

    monkeypatch.setattr(Planner, "plan", lambda *_: {}["a secret"])
    with pytest.raises(KeyError):
        review.plan()
    assert "could not plan this" in the_comment()
    assert "a secret" not in the_comment()


def test_a_refused_token_fails_all_but_a_way_out(review, repo, monkeypatch):
    monkeypatch.setenv("STEPPIN_FORGE_TOKEN", "not-the-token")
    repo.write(V2("40%"))
    refused = review.plan(code=1)
    assert "Promote web" in refused.stdout
    assert "token" in refused.stderr
    assert "not-the-token" not in refused.output

    repo.write(V1("20%"))
    assert "warning: the comment was not posted" in review.plan().stderr

    repo.write({"other.yaml": V1("20%", name="other")})
    review.plan(code=1)
    assert review.comments() == []


def test_hostile_text_stays_text(review, repo):
    sha = repo.git("rev-parse", "HEAD")
    pieces = [
        *("@reviewer", "#1", "!1", f"{review.remote.full_name}#1", ":100:", sha, sha[:7]),
        *("https://example.com", "a@example.com", "[a](b)", "![a](b)", "[[a]]"),
        *("<img src=x>", "$x$", "$$x$$", "*a*", "_a_", "~~a~~", "`a`"),
    ]
    hostile = " ".join(["so", *pieces, r"| \| \(x\) &amp; </details> </td> <!-- it"])

    def plan(text):
        """It has the text in every place that a user or a cluster can fill."""
        steps = (
            f"- setWeight: 20\n- analysis: {{templates: [{{templateName: {json.dumps(text)}}}]}}"
        )
        strategy = canary(f"{steps}\n- pause: {{}}\n")
        metric = {"name": text, "run": "r", "phase": "Failed", "failureLimit": text, "value": text}
        metric |= {"successful": 0, "failed": 1, "inconclusive": 0, "errors": 0, "message": text}
        news = {"state": "Stalled", "reason": text, "message": text, "analyses": [metric]}

        def version(folder, pin, tag):
            return rollout(
                pin, json.dumps(tag), name=json.dumps(text + folder[0]), strategy=strategy
            )

        repo.git("rm", "-rqf", ".")
        folders = [f"{n} {text[-60:].replace('/', '')}" for n in (1, 2)]
        config = {"targets": [{"path": e, "name": e, "labels": {"env": text}} for e in folders]}
        repo.write({"steppin.yaml": json.dumps(config)})
        repo.commit(
            *({f"{e}/w.yaml": version(e, "20%", tag) for e in folders} for tag in ("a", text))
        )
        repo.write({f"{e}/w.yaml": version(e, "end", text) for e in folders})
        file = repo.root.parent / "state.json"
        file.write_text(
            json.dumps(state(*(item(version(e, "20%", text), **news) for e in folders)))
        )
        review.plan(f"--state={file}", code=1)
        (page,) = review.rendered()
        return page

    harmless, page = plan("so it is"), plan(hostile)

    assert "table" in elements(page)
    assert elements(page) == elements(harmless)
    assert f"The analysis {hostile}: Failed" in text_of(page)

    places = ("- {}", "| a |\n| - |\n| {} |", "<details><summary>{}</summary></details>")
    texts = [*pieces, "1. a", "- a", "    a", "# a"]
    for blocks in (
        [f"so {each} it" for each in pieces],
        [place.format("a") for _ in texts for place in places],
        [place.format(markdown(each)) for each in texts for place in places],
    ):
        review.remote.comment(review.opened["number"], "\n\n---\n\n".join(blocks))
    unescaped, harmless, escaped = review.rendered()[1:]

    blocks = zip(pieces, re.split("<hr ?/?>", unescaped), strict=True)
    assert [each for each, block in blocks if elements(block) == ["p"]] == []
    assert elements(escaped) == elements(harmless)
    assert [each for each in texts if text_of(escaped).count(each) < len(places)] == []


def elements(html):
    """With no attribute, a span is only there to keep a dollar apart."""
    return [name for name, rest in re.findall(r"<(\w+)([^>]*)", html) if name != "span" or rest]


def text_of(html):
    return unescape(re.sub("<[^>]*>", "", html)).replace("\u200b", "")
