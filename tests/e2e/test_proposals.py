"""A release through two waves, and the rollback of the next, by merging proposals alone."""

from datetime import datetime, timedelta
from functools import partial

from steppin.sandbox.waiting import eventually
from tests.support import fleet as versions
from tests.support.fleet import WATCHED, HostedFleet

V1, V2 = (partial(each, strategy=WATCHED) for each in (versions.V1, versions.V2))
SOAK = timedelta(seconds=4)
RULES = (
    {"firstWeight": "20%"},
    {"match": "env=prod", "soak": f"{SOAK.seconds}s", "after": "env=staging"},
)
PROD = ("prod-eu", "prod-us")


async def test_a_release_and_a_rollback(sandbox, steppin, repo, gitea, metric, monkeypatch):
    fleet = await HostedFleet(sandbox, repo, gitea, monkeypatch).add("staging", *PROD)
    await fleet.measure(metric)

    async def review_and_merge(title, style="merge"):
        """The required check passes on the proposal's branch."""
        assert fleet.titles() == [title], str(fleet.verdicts)
        (pull_request,) = fleet.forge.pull_requests()
        await fleet.steppin("plan", "--live", "--head", pull_request["head"]["sha"])
        await fleet.merge(pull_request, style)
        return pull_request

    async def traffic():
        items = (await fleet.json("list", "--live"))["items"]
        return [(each["live"]["images"][0], each["live"]["traffic"]) for each in items]

    async def soaked():
        """No cluster is proposed for before its soak is over."""
        held = {each: (await fleet.status(each))["heldSince"] for each in PROD}

        async def due():
            await fleet.propose()
            now = await sandbox.client.now()
            for each, since in held.items():
                verdict, over = fleet.verdicts[each], datetime.fromisoformat(since) + SOAK
                if verdict["due"] == "promotion" and now < over:
                    raise RuntimeError(f"{each} was proposed for at {now}, before {over}")
            return [fleet.verdicts[each]["due"] for each in PROD] == ["promotion"] * 2

        await eventually(due, what="the soak", interval=0.5)

    await fleet.commit(fleet.config(*RULES) | fleet.everywhere(V1("20%")))
    assert await fleet.propose() == []

    # An image bot writes to every folder at once, past any check.
    await fleet.commit(fleet.everywhere(V2("20%")))
    assert await fleet.propose() == [("open", "Promote web to 60% in staging (web:2)")]
    assert "staging is Held at 20%" in fleet.verdicts["prod-eu"]["reason"]
    await review_and_merge("Promote web to 60% in staging (web:2)")
    await fleet.propose()
    assert await traffic() == [("web:2", "20%"), ("web:2", "20%"), ("web:2", "60%")]
    await review_and_merge("Finish the release of web in staging (web:2)", "squash")

    await soaked()
    merged = await review_and_merge(
        "Promote web to 60% in prod (web:2 on prod-eu, prod-us)", "rebase"
    )
    assert (await fleet.status("staging"))["reason"] == "Finished"
    assert "answer" in merged["body"]
    assert await traffic() == [("web:2", "60%"), ("web:2", "60%"), ("web:2", "100%")]
    await soaked()
    await review_and_merge("Finish the release of web in prod (web:2 on prod-eu, prod-us)")
    assert await traffic() == [("web:2", "100%")] * 3
    assert await fleet.propose() == []

    await fleet.commit(
        {"staging/web.yaml": repo.read("staging/web.yaml").replace("image: web:2", "image: web:3")}
    )
    assert await fleet.propose() == [("open", "Promote web to 60% in staging (web:3)")]
    metric.answers[fleet.namespaces["staging"], "good"] = "bad"
    await eventually(lambda: fleet.status("staging"), lambda it: it["reason"] == "Aborted")
    assert await fleet.propose() == [
        ("close", "Promote web to 60% in staging (web:3)"),
        ("open", "Roll back web to web:2 in staging"),
    ]
    rollback = await review_and_merge("Roll back web to web:2 in staging")
    assert "Failed" in rollback["body"]
    assert await traffic() == [("web:2", "100%")] * 3
    assert await fleet.propose() == []
    assert len(fleet.titles("all")) == 6
