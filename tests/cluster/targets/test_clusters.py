"""`plan --live`, `plan --state` and `list --live`, on a real API server."""

import json

import pytest

from steppin.sandbox.ports import reserved_port
from steppin.sandbox.waiting import eventually
from tests.support.commands import codes, span, steppin_in_thread
from tests.support.fleet import V1, V2, V3, WATCHED, Fleet
from tests.support.manifests import service
from tests.support.yaml_text import WAITING_BLUE_GREEN

PROD, STAGING = "prod/web.yaml", "staging/web.yaml"


@pytest.fixture
def fleet(sandbox, steppin, repo):
    return Fleet(sandbox, repo)


async def planned(fleet, files, code=0):
    fleet.repo.write(files)
    (change,) = (await fleet.json("plan", "--live", code=code))["changes"]
    fleet.repo.git("checkout", "-q", ".")
    return change


async def test_a_plan_has_the_evidence_and_a_state_file_gives_the_same(fleet, metric, tmp_path):
    await fleet.add("prod")
    await fleet.measure(metric)
    settings = {"strategy": WATCHED, "replicas": None}
    await fleet.commit(fleet.config({"soak": "1h"}) | {PROD: V1("20%", **settings)})
    await fleet.commit({PROD: V2("20%", **settings)})
    status = await eventually(
        lambda: fleet.status("prod"),
        lambda status: status["analyses"] and status["analyses"][0]["successful"],
        what="a measurement",
    )

    change = await planned(fleet, {PROD: V2("60%", **settings)}, code=1)

    live, (soak,) = change["live"], (e for e in change["findings"] if e["code"] == "soak")
    assert (live["reason"], live["heldSince"]) == ("Held", status["heldSince"])
    assert live["pods"] == {"available": 1, "wanted": 1}
    assert [(e["name"], e["value"], e["failureLimit"]) for e in live["analyses"]] == [
        ("answer", '"good"', "1")
    ]
    assert f"held since {status['heldSince']}, by the cluster's clock" in soak["message"]
    assert change["unknowns"] == [
        "how long analyses take, and their verdicts: a failure aborts the release"
    ]

    file = tmp_path / "state.json"
    file.write_text((await fleet.steppin("status", "--context=prod", "-o", "json")).stdout)
    fleet.repo.write({PROD: V2("60%", **settings)})
    result = await steppin_in_thread("plan", "--state", file, "-o", "json", code=1)
    (from_file,) = json.loads(result.stdout)["changes"]
    assert from_file | {"live": None} == change | {"live": None}
    assert "1 of 1 available" in (await fleet.steppin("plan", "--live", code=1)).stdout


async def test_a_raise_needs_a_cluster_that_is_synced_and_held(fleet):
    await fleet.add("prod")
    await fleet.commit(fleet.config() | {PROD: V1("20%")})
    fleet.repo.commit({PROD: V2("20%")})
    unsynced = await planned(fleet, {PROD: V2("60%")}, code=1)
    assert codes(unsynced) == ["not-synced"]
    assert unsynced["live"]["drift"] == "the cluster runs web:1, and Git has web:2."

    await fleet.sync()
    assert codes(await planned(fleet, {PROD: V2("60%")})) == []

    await fleet.commit({PROD: V2("20%", approved="60% web:2")})
    await fleet.abort("prod")
    aborted = await planned(fleet, {PROD: V2("20%", approved="end web:2")}, code=1)
    assert (codes(aborted), span(aborted, "traffic")[0]) == (["not-held"], "0%")
    for text, kind, traffic in (
        (V1("20%"), "roll back", ("100%", "100%")),
        (V3("20%"), "new release", ("0%", "20%")),
        (V2("20%", approved="60% web:2", retry="again"), "retry", ("0%", "60%")),
        (V2("20%"), "no move", ("0%", "0%")),
    ):
        change = await planned(fleet, {PROD: text})
        assert (change["kind"], span(change, "traffic")) == (kind, traffic)


async def test_a_version_that_git_let_finish_and_the_cluster_aborted_is_no_way_back(fleet):
    await fleet.add("staging", "prod")
    rule = {"match": "env=prod", "after": "env=staging"}
    await fleet.commit(fleet.config(rule) | fleet.everywhere(V1("20%")))
    await fleet.commit({STAGING: V2("20%")})
    await fleet.abort("staging")
    await fleet.commit({STAGING: V2("20%", approved="end web:2")})

    (refusal,) = (await planned(fleet, {PROD: V2("20%")}, code=1))["findings"]
    assert "staging is Aborted at 0%" in refusal["message"]

    await fleet.commit({STAGING: V3("20%", approved="end web:3")})
    assert (await planned(fleet, {PROD: V3("20%")}))["rulesMet"] == [
        "after env=staging: these images finished there, by the cluster's record."
    ]
    assert codes(await planned(fleet, {PROD: V2("20%")}, code=1)) == ["after"]
    assert not (await planned(fleet, {STAGING: V2("20%")}))["skipsSteps"]
    assert (await planned(fleet, {STAGING: V1("20%")}))["skipsSteps"]


async def test_a_cluster_that_cannot_be_read_stops_its_own_raises_alone(fleet):
    await fleet.add("staging", "prod")
    await fleet.commit(fleet.config() | fleet.everywhere(V1("20%")))
    await fleet.commit(fleet.everywhere(V2("60%")))
    with reserved_port() as port:
        fleet.cut_off("prod", port)
        fleet.repo.write(fleet.everywhere(V2("60%", approved="end web:2")))
        prod, staging = (await fleet.json("plan", "--live", code=1))["changes"]
        assert (codes(prod), codes(staging)) == (["cluster-unreadable"], [])
        assert "the context prod cannot be read" in prod["findings"][0]["message"]
        fleet.repo.git("checkout", "-q", ".")
        for text, found in ((V2("20%"), []), (V1("60%"), []), (V3("20%"), ["no-evidence"])):
            assert codes(await planned(fleet, {PROD: text})) == found
        rows = (await fleet.steppin("list", "--live", code=1)).stdout.splitlines()
        assert [row.split()[4] for row in rows[1:3]] == ["Unknown", "Held"]

    fleet.reconnect()
    fleet.repo.write({PROD: V2("end")})
    said = (await fleet.steppin("plan", "--live", "-n", "default", code=1)).stdout
    assert 'cannot list resource "rolloutpins"' in said
    assert "The role steppin-reader is enough." in said


async def test_list_says_where_git_and_a_cluster_differ(fleet):
    await fleet.add("staging", "prod")
    await fleet.commit(fleet.config() | fleet.everywhere(V1("20%")))
    await fleet.commit({STAGING: V2("20%")})
    fleet.repo.commit({PROD: V1("60%"), "prod/api.yaml": V1("20%", name="api")})

    items = (await fleet.json("list", "--live"))["items"]

    assert [(e["live"].get("reason"), e["live"]["missing"], e["live"]["drift"]) for e in items] == [
        (None, True, None),
        ("FirstDeploy", False, "the cluster's pin is 20%, and Git's is 60%."),
        ("Held", False, None),
    ]
    said = (await fleet.steppin("list", "--live")).stdout
    assert "prod: the cluster's pin is 20%, and Git's is 60%." in said


async def test_one_live_rollout_never_vouches_for_two_targets(fleet):
    await fleet.add("prod")
    await fleet.commit({PROD: V1("20%"), STAGING: V1("20%")})
    said = (await fleet.steppin("list", "--live", "--context=prod", code=1)).stdout
    assert f"two targets are {fleet.namespaces['prod']}/web" in said


async def test_blue_green_at_promote_is_still_in_flight(fleet):
    await fleet.add("prod")
    await fleet.sandbox.apply(service("active"), namespace=fleet.namespaces["prod"])
    await fleet.commit(fleet.config() | {PROD: V1("promote", strategy=WAITING_BLUE_GREEN)})
    refusal = await fleet.steppin("promote", "prod", "--live", code=1)
    assert "has no release in flight" in refusal.output
    await fleet.commit({PROD: V2("promote", strategy=WAITING_BLUE_GREEN)})

    await fleet.steppin("promote", "-l", "env=prod", "--live", "--context=another")

    (change,) = (await fleet.json("plan", "--live"))["changes"]
    assert (change["kind"], span(change, "step")) == ("finish", (1, 2))
