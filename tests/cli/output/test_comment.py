"""A plan as Markdown. tests/cli/test_plan_comment.py has it rendered by a forge."""

import json
import re
from dataclasses import replace
from decimal import Decimal
from html import unescape

import pytest

from steppin.cli.options.repo import finder_in
from steppin.cli.output.comment import review_lines
from steppin.cli.output.plan import COMMENT_MARK, NOTHING, UNSURE, as_markdown
from steppin.cli.output.text import fenced, markdown
from steppin.core.pin.positions import Position
from steppin.repo.errors import Place
from steppin.repo.findings import Code, Finding, Strictness
from steppin.repo.forge.interface import MAX_BODY
from steppin.repo.git.repository import Repository
from steppin.repo.plan.planner import Plan, Planner
from tests.support import deployers
from tests.support.commands import steppin
from tests.support.state_file import ago, item, state
from tests.support.yaml_text import HELD, V1, V2, V3, canary, rollout

METRIC = {
    **{"name": "errors", "run": "web-1", "phase": "Running", "failureLimit": "1"},
    **{"successful": 12, "failed": 0, "inconclusive": 0, "errors": 0},
}
FAILED = METRIC | {"phase": "Failed", "failed": 2, "message": "too many 500s"}
ABORTED = {"state": "Stalled", "reason": "Aborted", "heldSince": None, "analyses": [FAILED]}


def comment(*arguments, code=0):
    text = steppin("plan", "-o", "markdown", *arguments, code=code).stdout
    assert text.startswith(f"{COMMENT_MARK}\n")
    return unescape(text).translate({0x200B: "", 0xA0: " ", 0x2011: "-"})


def live(repo, *items, **fields):
    file = repo.root.parent / "state.json"
    file.write_text(json.dumps(state(*items, **fields)))
    return f"--state={file}"


def in_the_open(text):
    return re.sub(r"(?s)<details>.*?</details>", "", text)


def table(text):
    lines = [line for line in in_the_open(text).splitlines() if line.startswith("| ")]
    return [line[2:-2].replace("**", "").replace("`", "").split(" | ") for line in lines[2:]]


def services(make, numbers, pin):
    return {f"prod/s{n}.yaml": make(pin, name=f"s{n}") for n in numbers}


def test_one_rollout_has_its_evidence_in_the_open_and_its_ladder_folded(repo):
    repo.commit(*HELD)
    repo.write(V2("40%"))
    held = item(V2("20%"), heldSince="2020-01-02T03:04:05Z", analyses=[METRIC])

    text = comment(live(repo, held))

    shown = in_the_open(text)
    assert text.splitlines()[1] == "### ✅ No problem found in Git or in the clusters"
    assert "Promote web from 20% to 40%" in shown
    for evidence in ("since 2020-01-02T03:04:05Z", "1 of 1 available", "12 successful"):
        assert evidence in shown
    assert re.findall(r"(?m)^(.)  (\d).*← (\w+)", text) == [("●", "1", "from"), ("▶", "2", "to")]
    assert "←" not in shown
    assert comment(live(repo, held, readAt=ago(minutes=5))) == text


@pytest.mark.parametrize(
    ("after", "cluster", "verdict"),
    [
        (V2("40%"), None, "No problem found in Git alone"),
        (V2("40%"), ABORTED, "⛔ Do not merge: 1 error"),
        (V2("40%"), {"name": "other"}, "⛔ Do not merge: 1 error, no evidence for 1 Rollout"),
        (V3("20%"), {"name": "other"}, "⚠️ Look closely: no evidence for 1 Rollout"),
        (V2("40%"), {"analyses": None}, "⚠️ Look closely: no evidence for 1 Rollout"),
        (V2("40%"), {"analyses": [FAILED]}, "⚠️ Look closely: 1 release not in order"),
        (V3("20%"), {"images": ["web:9"]}, "⚠️ Look closely: 1 release not in order"),
        (V3("80%"), {}, "⚠️ Look closely: 1 new version past the first weight"),
        (V1("20%"), ABORTED, "⏪ Rollback: no error or warning"),
        (V1("20%"), {"name": "other"}, "⏪ Rollback: no evidence for 1 Rollout"),
    ],
    ids=lambda each: "" if "\n" in str(each) else None,
)
def test_the_verdict_is_no_better_than_the_facts_even_with_warnings_off(
    repo, after, cluster, verdict
):
    repo.commit(*HELD)
    repo.write(after)
    flags = [] if cluster is None else [live(repo, item(V2("20%"), **cluster))]

    text = comment(*flags, "--ignore=no-evidence", "--ignore=analysis-failing", code=None)

    assert text.splitlines()[1] == f"### {verdict}"
    assert ("No cluster was asked" in text) is (cluster is None)


def test_no_change_is_claimed_only_if_all_was_read(repo):
    repo.commit(*HELD)
    assert NOTHING in comment().splitlines()

    repo.write({"web.yaml": V2("40%") + "  : [\n"})
    lines = comment(code=1).splitlines()
    assert UNSURE in lines
    assert NOTHING not in lines
    assert lines[1] == "### ⛔ Do not merge: 1 error, not everything was read"


def test_the_riskiest_is_first(repo):
    spiky = canary("- setWeight: 20\n- setWeight: 100\n- setWeight: 10\n- pause: {}\n")
    held, rested = [("20%", 1), ("20%", 2)], [("20%", 1)]
    finished = [*held, ("end", 2)]
    stories = [
        ("⛔ Invalid pin", [*held, ("33%", 2)]),
        ("🔴 Hotfix<br>0% → 100%", [*rested, ("now", 2)]),
        ("🔴 Removal", [*rested, None]),
        ("🔴 New version straight to 100%<br>0% → 100%", [*rested, ("end", 2)]),
        ("🔴 New version straight to 100%<br>0% → 10%", [*rested, ("3", 2, spiky)]),
        ("🔴 New version past the first weight<br>0% → 40%", [*rested, ("40%", 2)]),
        ("First deploy<br>0% → 100%", rested),
        ("⚠️ Finish<br>20% → 100%", finished),
        ("Promotion<br>20% → 80%", [*held, ("80%", 2)]),
        ("Promotion<br>20% → 40%", [*held, ("40%", 2)]),
        ("New version<br>0% → 20%", held),
        ("Looser pin<br>100%", [*finished, ("20%", 2), ("40%", 2)]),
        ("⏪ Rollback<br>at once to 100%", [*held, ("20%", 1)]),
        ("⏪ Step back<br>40% → 20%", [*held, ("40%", 2), ("20%", 2)]),
        ("Change with no move<br>100%", [*finished, ("20%", 2)]),
    ]

    def version(name, pin, tag, strategy=None):
        bound = {"forImages": f"web:{tag}"} if pin == "now" else {}
        return rollout(pin, f"web:{tag}", name=name, strategy=strategy, **bound)

    def files(back):
        return {
            f"{name}.yaml": story[-back] and version(f"web-{name}", *story[-back])
            for name, (_, story) in zip("onmlkjihgfedcba", stories, strict=True)
            if len(story) >= back
        }

    repo.commit(*map(files, (5, 4, 3, 2)))
    repo.write(files(1))
    text = comment(code=1)

    folded = [e for e in stories if e[0].startswith(("Promotion", "New", "Loo", "⏪ S", "Ch"))]
    in_order = [e for e in stories if e not in folded] + folded
    lines = text.partition("Steps and details")[0].replace("**", "").splitlines()
    first_cells = [line[2:].split(" | ")[0] for line in lines if line.startswith("| ")]
    assert [e for e in first_cells if e not in ("Change", "---")] == [e[0] for e in in_order]
    assert len(table(text)) == len(stories) - len(folded)


def test_one_change_in_six_clusters_is_one_line_and_the_odd_one_has_its_own(repo):
    names = ["eu", "us", "ap", "sa", "af", "me", "odd"]
    config = {
        "clusters": {each: {"labels": {"env": "prod"}} for each in names},
        "targets": [{"name": each, "path": each, "cluster": each} for each in names],
    }
    repo.write({"steppin.yaml": json.dumps(config)})
    repo.commit(*({f"{each}/web.yaml": text for each in names} for text in HELD))
    repo.write({f"{each}/web.yaml": V2("40%") for each in names})
    flags = []
    for number, name in enumerate(names):
        own = {"heldSince": f"2020-01-02T03:0{number}:00Z", "analyses": [METRIC]}
        file = repo.root.parent / f"{name}.json"
        file.write_text(json.dumps(state(item(V2("20%"), **(ABORTED if name == "odd" else own)))))
        flags.append(f"--state={name}={file}")

    assert table(comment(*flags, code=1)) == [
        [
            *("⛔ Promotion<br>20% → 40%", "web<br>web:2", "prod: odd"),
            "Aborted<br>Analysis 12 ok, 2 failed",
        ],
        [
            *("Promotion<br>20% → 40%", "web<br>web:2", "prod: af, ap, eu and 3 more"),
            "Held since 2020-01-02 03:05 UTC<br>Pods 6/6 · Analysis 72 ok",
        ],
    ]


def test_twenty_services_are_one_line_and_what_they_share_is_said_once(repo):
    repo.commit(services(V1, range(21), "20%"), services(V2, range(21), "20%"))
    repo.write(services(V2, range(20), "end") | services(V1, [20], "20%"))
    items = [item(V2("20%", name=f"s{n}"), **(ABORTED if n == 20 else {})) for n in range(21)]

    text = comment(live(repo, *items))

    assert [line[:3] for line in table(text)] == [
        ["⚠️ Finish<br>20% → 100%", "s0, s1, s10 and 17 more<br>web:2", "prod: 20 targets"],
        ["⏪ Rollback<br>at once to 100%", "s20<br>web:2 → web:1", "prod"],
    ]
    shown = in_the_open(text)
    assert '2 failed (failureLimit 1): "too many 500s"' in shown
    assert len(shown.splitlines()) < 30
    remedy = "`steppin promote prod/s0.yaml end`. Do the same for the other targets."
    for once in (remedy, "how long analyses take", "step 3: pause 10m"):
        assert text.count(once) == 1
    assert all(f"prod/s{n}.yaml" in text for n in range(21))


def test_no_amount_of_evidence_pushes_out_an_error(repo):
    repo.commit(*HELD)
    repo.write(V2("40%"))
    analyses = [FAILED | {"name": f"metric-{number}"} for number in range(1000)]

    text = comment(live(repo, item(V2("20%"), **ABORTED | {"analyses": analyses})), code=1)

    assert len(text) <= MAX_BODY
    assert "`not-held`" in text
    assert re.search(r"Left out for lack of room: \d+ more", text)


def test_a_registry_is_shown_only_if_it_changes(repo):
    repo.commit(rollout("20%", "a.example/shop/web:1"))
    repo.write(rollout("20%", "a.example/shop/web:2"))
    assert table(comment())[0][1] == "web<br>web:1 → web:2"
    repo.write(rollout("20%", "b.example/shop/web:1"))
    assert table(comment())[0][1] == "web<br>a.example/shop/web:1 → b.example/shop/web:1"


@pytest.fixture
def crowd(repo):
    """Makes a plan of distinct promotions, whose last row is a new version going to 100%."""
    repo.commit(*({"a.yaml": each, "z.yaml": V1("20%", name="zebra")} for each in HELD))
    repo.write({"a.yaml": V2("40%"), "z.yaml": V2("end", name="zebra")})
    with Repository.around(repo.root) as repository:
        base = repository.resolve("HEAD")
        merged = repository.merged(base, None)
        config = finder_in(merged, (), ()).config
        small, risky = Planner(repository, base, merged, config, Strictness()).plan(()).rows

    def row(number, message):
        stop = Position(2, "", 21 + Decimal(number) / 100, None)
        error = Finding(Code.SOAK, Place(f"{number}.yaml", 1), f"E{number} {message} X{number}.")
        change = replace(small.change, stop=stop)
        return replace(small, change=change, findings=(error,) * bool(message))

    return lambda size, message="": Plan((*(row(n, message) for n in range(size)), risky))


def test_130_long_errors_are_shortened_and_none_is_cut(crowd):
    text = "\n".join(as_markdown(crowd(130, "long " * 400)))

    assert len(text) <= MAX_BODY
    assert all(f"E{n} long" in text and f" X{n}." in text for n in range(130))
    assert "🔴 New version straight to 100%<br>0% → 100%" in [line[0] for line in table(text)]
    assert "Left out for lack of room: the middle of long texts" in text


def test_of_5000_rows_the_least_risky_are_left_out_and_counted(crowd):
    text = "\n".join(as_markdown(crowd(5000)))

    assert len(text) <= MAX_BODY
    assert [line[1] for line in table(text)][:2] == ["zebra<br>web:1 → web:2", "web<br>web:2"]
    left_out = int(re.search(r"room: (\d+) Rollouts of no greater risk", text)[1])
    assert 0 < left_out == 5000 - text.count("| Promotion<br>")
    assert "20% → 70.99%" in text


@pytest.mark.parametrize("message", ["", "$" * 300], ids=["no errors", "errors"])
def test_any_room_is_kept_to(crowd, message):
    plan = crowd(40, message)
    for room in (0, 100, 300, 3000, 20_000):
        text = "\n".join(review_lines(plan, room))
        assert len(text) <= room
        assert text.count("<details>") == text.count("</details>")
        assert ("1 new version straight to 100%" in text) is (room > 0)
        assert ("`zebra`" in text) is (room >= 3000)


@pytest.mark.parametrize(
    "special",
    [
        *("!1", "%1", '%"v1"', "~bug", "&1", "$1", "#1", "@all", "GH-1", "*iteration:1"),
        *("[epic:1]", "{+", ":100:", "://", "www.", "0123abc"),
    ],
)
def test_what_github_or_gitlab_would_link_is_broken_up(special):
    """They look in the rendered text, and neither can be run here."""
    rendered = unescape(re.sub("</?span>", "", markdown(f"Closes {special}x")))
    assert special not in rendered
    assert rendered.replace("\u200b", "") == f"Closes {special}x"


def test_code_closes_no_issue_and_text_starts_no_command():
    for closing in ("Closes #1", "fixed: https://git.corp/a/b/-/issues/1", "Resolve issue ABC-1"):
        assert closing not in "".join(fenced([closing]))
    assert not markdown("/merge").startswith("/")


def test_argo_cds_own_cluster_is_not_named_as_a_place(repo):
    repo.git("remote", "add", "origin", deployers.URL)
    app = deployers.text(deployers.application("shop", path="web"))
    repo.commit({"app.yaml": app, "web/web.yaml": V1("20%")})
    repo.write({"web/web.yaml": V2("20%")})
    said = comment()
    assert table(said)[0][2] == "shop"
    assert "in-cluster" not in said
