"""`plan --state`, with states that a cluster is slow to give, and files that are no good."""

import json

import pytest

from steppin.core.pin.approval import Approval
from tests.support.commands import changes, codes, span, steppin
from tests.support.state_file import ago, item, state
from tests.support.yaml_text import HELD, V1, V2, V3


@pytest.fixture
def plan(repo, tmp_path):
    def run(text, content, code=0):
        file = tmp_path / "state.json"
        file.write_bytes(content if isinstance(content, bytes) else json.dumps(content).encode())
        repo.write(text)
        (change,) = changes("--state", file, code=code)
        return change

    repo.commit(*HELD)
    return run


@pytest.mark.parametrize(
    ("fields", "code", "cause"),
    [
        ({"state": "Stalled", "reason": "Suspended"}, "not-held", "is suspended"),
        ({"state": "Stalled", "reason": "Inconclusive"}, "not-held", "is stalled"),
        ({"state": "Stalled", "reason": "AbortedBefore"}, "not-held", "aborted before"),
        ({"state": "Reconciling", "reason": "Travelling"}, "not-held", "not at its pin yet"),
        ({"state": "Reconciling", "reason": "StatusStale"}, "not-held", "StatusStale"),
        ({"state": "Stalled", "reason": "InvalidRollout"}, "not-held", "InvalidRollout"),
        ({"state": "Stalled", "reason": "InvalidPin", "images": ["web:1"]}, "not-synced", "web:1"),
        ({"pin": "80%"}, "not-synced", "the cluster's pin is 80%"),
        ({"retry": "by-hand"}, "not-synced", "retry token is by-hand"),
        ({"templateId": "t1-00000000"}, "not-synced", "something overwrites them"),
        ({"name": "api"}, "cluster-unreadable", "has no Rollout shop/web"),
    ],
)
def test_a_raise_is_refused_and_the_way_out_is_not(plan, fields, code, cause):
    content = state(item(V2("20%"), **fields))
    (finding,) = plan(V2("40%"), content, code=1)["findings"]
    assert (finding["code"], cause in finding["message"]) == (code, True)
    assert codes(plan(V1("20%"), content)) == []
    assert plan(V3("20%"), content)["kind"] == "new release"
    assert "waived" in codes(plan(V2("now", forImages="web:2"), content))


def test_the_commit_that_mends_a_stall_passes(repo, plan):
    repo.commit(before := V2("20%", approved="40% web:2 template=t1-11111111"))
    stalled = item(before, state="Stalled", reason="TemplateNotApproved")
    mended = f"web:2 template={stalled['templateId']}"
    assert plan(V2("20%", approved=f"40% {mended}"), state(stalled))["kind"] == "promotion"
    assert codes(plan(V2("20%", approved=f"80% {mended}"), state(stalled), code=1)) == ["not-held"]


def test_an_approval_from_the_cluster_vouches_for_a_template_that_it_edits(plan):
    edited = state(item(V2("20%"), templateId="t1-00000000"))
    change = plan(V2("20%", approved="40% web:2 template=t1-00000000"), edited)
    assert (change["kind"], codes(change), change["unknowns"]) == ("promotion", [], [])


def test_a_field_of_a_volume_that_argo_has_dropped_is_no_drift(repo, plan):
    def with_volume(pin, more):
        volumes = f"      volumes: [{{name: a, secret: {{secretName: a{more}}}}}]\n"
        return V2(pin).replace("      containers:", f"{volumes}      containers:")

    repo.commit(with_volume("20%", ", mode: 1"))
    change = plan(with_volume("40%", ", mode: 1"), state(item(with_volume("20%", ""))))
    assert "mode: 1" in repo.read("web.yaml")
    assert (change["kind"], codes(change)) == ("promotion", [])


def test_a_pull_request_cannot_waive_the_check_of_the_template_for_itself(repo, plan):
    repo.commit({"steppin.yaml": "bind: template\n"})
    files = {"steppin.yaml": "bind: images\n", "web.yaml": V2("40%")}
    edited = state(item(V2("20%"), templateId="t1-00000000"))
    assert codes(plan(files, edited, code=1)) == ["not-synced"]


def test_a_rollout_that_is_new_to_git_alone_keeps_to_the_first_weight(repo, plan):
    repo.commit({"web.yaml": None, "steppin.yaml": "policy: [{firstWeight: 20%}]\n"})
    assert "first-weight" in codes(plan(V3("80%"), state(item(V2("20%"))), code=1))
    assert codes(plan(V3("80%"), state(item(V3("80%"))))) == []


def test_the_plan_starts_from_where_the_release_is(plan):
    by_hand = item(V2("20%"), reason="PinOverridden", inFlight=False, stableImages=["web:2"])
    change = plan(V2("40%"), state(by_hand))
    assert (change["kind"], span(change, "traffic")) == ("no move", ("100%", "100%"))
    travelling = item(V2("20%"), state="Reconciling", reason="Travelling", currentStep=0)
    assert plan(V2("20%", replicas=9), state(travelling))["kind"] == "no move"


def test_analyses_that_fail_or_cannot_be_read_are_warned_of(plan):
    counts = {"successful": 3, "failed": 2, "inconclusive": 0, "errors": 0, "failureLimit": "5"}
    metric = {"name": "errors", "run": "web-1", "phase": "Running", **counts}
    assert codes(plan(V2("40%"), state(item(V2("20%"), analyses=[metric])))) == ["analysis-failing"]
    assert codes(plan(V2("40%"), state(item(V2("20%"), analyses=None)))) == ["no-evidence"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (lambda: state(item(V2("20%")), readAt=ago(minutes=16)), "is too old"),
        (lambda: state(item(V2("20%")), readAt=ago(hours=-1)), "is from the future"),
        (lambda: {"items": [], "unreadable": []}, "readAt: is missing"),
        (lambda: [], "is not a whole list"),
        (lambda: b"", "is not JSON"),
        (lambda: b"\xff\xff\xff\xff", "is not JSON"),
        (lambda: b"[" * 100_000, "is not JSON"),
    ],
)
def test_a_file_that_is_no_good_stops_a_raise_and_no_rollback(plan, content, cause):
    (finding,) = plan(V2("40%"), content(), code=1)["findings"]
    assert (finding["code"], cause in finding["message"]) == ("cluster-unreadable", True)
    assert cause in plan(V1("20%"), content())["live"]["problem"]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_as_windows_saves_it_is_read(plan, encoding):
    text = json.dumps(state(item(V2("20%"))), indent=2).replace("\n", "\r\n")
    assert plan(V2("40%"), text.encode(encoding))["live"]["reason"] == "Held"


def test_each_cluster_has_its_own_file(repo, tmp_path):
    config = """\
clusters: {eu: {context: eu-admin}, us: {context: us-admin}}
targets: [{name: eu, path: eu, cluster: eu}, {name: us, path: us, cluster: us}]
"""
    repo.commit({"steppin.yaml": config}, *({"eu/w.yaml": e, "us/w.yaml": e} for e in HELD))
    repo.write({"eu/w.yaml": V2("40%"), "us/w.yaml": V2("40%")})
    eu, us = tmp_path / "eu.json", tmp_path / "us.json"
    eu.write_text(json.dumps(state(item(V2("20%")), context="eu-admin")))
    us.write_text(json.dumps(state(item(V2("20%")), context="in-cluster")))

    assert list(map(codes, changes("--state", eu, "--state", f"us={us}"))) == [[], []]
    assert list(map(codes, changes("--state", eu, code=1))) == [[], ["cluster-unreadable"]]
    assert "--state us=FILE" in steppin("plan", "--state", eu, "--state", us, code=1).stdout
    assert "cannot be opened" in steppin("plan", "--state", "absent.json", code=1).stdout
    steppin("plan", "--state", eu, "--live", code=2)


def test_after_an_abort_an_approval_counts_only_with_a_new_token(repo, plan):
    repo.commit({"steppin.yaml": "policy: [{soak: 30m}]\n"}, V2("20%", approved="40% web:2"))
    repo.commit(before := V2("20%", approved="end web:2"))
    ended = [Approval.parse(f"{pin} web:2").digest for pin in ("40%", "end")]
    release = {"podTemplateHash": "a", "revision": 2, "endedApprovals": ended}
    fields = {"approval": "Used", "releases": [release]}
    renewed = V2("20%", approved="end web:2", retry="again")

    down = {"state": "Stalled", "reason": "Aborted", "heldSince": None, "currentStep": None}
    change = plan(renewed, state(item(before, **fields, **down)))
    assert (change["kind"], span(change, "traffic")) == ("retry", ("0%", "100%"))

    retried_by_hand = state(item(before, **fields))
    assert span(plan(renewed, retried_by_hand), "traffic") == ("20%", "100%")
    assert span(plan(V2("20%", approved="80% web:2"), retried_by_hand), "traffic") == ("20%", "80%")
    change = plan(V2("20%", approved="40% web:2"), retried_by_hand)
    assert (change["kind"], codes(change)) == ("no move", ["approval-not-applied"])
