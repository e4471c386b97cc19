"""The status that `steppin propose` sets, with a real Gitea, real Git and a real API server."""

import io
import json
import tarfile
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from steppin.repo.config.settings import Config
from steppin.repo.forge.gitea import Gitea
from steppin.repo.forge.http import Refused
from steppin.repo.git.repository import Repository
from steppin.repo.git.snapshot import Snapshot
from steppin.repo.git.tree import Edited
from steppin.repo.propose.strangers import only_named_addresses
from steppin.repo.targets.discovery import Finder
from steppin.repo.targets.survey import survey
from steppin.sandbox.ports import reserved_port
from tests.support.fleet import V1, V2, V3, HostedFleet

PROD = "prod/web.yaml"


@pytest.fixture
async def fleet(sandbox, steppin, repo, gitea, monkeypatch):
    made = await HostedFleet(sandbox, repo, gitea, monkeypatch).add("prod")
    await made.commit(made.config() | made.everywhere(V1("20%")))
    await made.commit(made.everywhere(V2("20%")))
    return made


@pytest.fixture
def server():
    """Has nothing, and keeps the paths that it was asked for."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.server.asked.append(self.path)
            self.send_error(404)

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as served:
        served.asked, served.url = [], f"http://127.0.0.1:{served.server_port}"
        threading.Thread(target=served.serve_forever, args=(0.01,)).start()
        yield served
        served.shutdown()


def states(fleet, *numbers):
    return [fleet.forge.status(each)[0] for each in numbers]


async def test_each_pull_request_has_the_verdict_of_the_cluster_as_it_is_now(fleet):
    onward = fleet.open("onward", {PROD: V2("end")})
    back = fleet.open("back", {PROD: V1("20%")})
    notes = fleet.open("notes", {"README": "Nothing to do with it."})
    broken = fleet.open("broken", {PROD: V2("33%")})
    own = broken + 1
    await fleet.propose("--dry-run")
    assert states(fleet, onward) == [None]

    await fleet.propose()
    assert states(fleet, onward, back, notes, own, broken) == [*["success"] * 4, "failure"]
    await fleet.propose()
    assert [each["changed"] for each in fleet.statuses] == [False] * 5

    with reserved_port() as port:
        fleet.cut_off("prod", port)
        await fleet.propose(code=1)
    assert states(fleet, onward, own, back, notes) == ["pending", "pending", "success", "success"]
    fleet.reconnect()

    await fleet.abort("prod")
    await fleet.propose()
    assert states(fleet, onward, own, back, own + 1) == ["failure", "failure", "success", "success"]
    assert (
        "web in prod: This raises the pin, but the release was aborted"
        in (fleet.forge.status(onward)[1])
    )

    await fleet.propose("-l", "env=prod")
    assert fleet.forge.status(onward, "steppin/live (env=prod)")[0] == "failure"


async def test_an_abort_elsewhere_in_the_wave_turns_a_promotion_red(fleet):
    await fleet.add("prod-us")
    await fleet.commit(fleet.config() | {"prod-us/web.yaml": V1("20%")})
    await fleet.commit({"prod-us/web.yaml": V2("20%")})
    onward = fleet.open("onward", {PROD: V2("end")})
    meant = fleet.open("meant", {PROD: V2("end", retry="1")})
    await fleet.abort("prod-us")
    await fleet.propose()
    assert states(fleet, onward, meant) == ["failure", "success"]
    assert "aborted in prod-us" in fleet.forge.status(onward)[1]


async def test_a_target_that_one_pull_request_adds_casts_no_doubt_on_another(fleet):
    def application(name):
        source = {"repoURL": fleet.forge.clone_url, "path": name}
        spec = {"source": source, "destination": {"name": "prod"}}
        own = {"apiVersion": "argoproj.io/v1alpha1", "kind": "Application", "spec": spec}
        return {f"apps/{name}.yaml": json.dumps(own | {"metadata": {"name": name}})}

    fleet.push(application("prod"))
    fleet.open("twin", application("twin") | {"twin/web.yaml": V3("20%")})
    onward = fleet.open("onward", {PROD: V2("end")})
    await fleet.propose()
    assert states(fleet, onward) == ["success"]


async def test_a_branch_that_cannot_be_read_leaves_nothing_green_but_its_remedy(fleet):
    onward = fleet.open("onward", {PROD: V2("end")})
    await fleet.propose()
    fleet.push({"steppin.yaml": "targets: ["})
    remedy = fleet.open("remedy", fleet.config())
    await fleet.steppin("propose", "--forge=gitea", code=1)
    assert states(fleet, onward, remedy) == ["failure", "success"]


async def test_a_token_that_may_not_set_it_still_opens_the_rollback(fleet, monkeypatch):
    def refuse(*_):
        raise Refused(403, "forbidden")

    await fleet.abort("prod")
    monkeypatch.setattr(Gitea, "_set_status", refuse)
    assert await fleet.propose(code=1) == [("open", fleet.titles()[0])]
    assert "the token is not allowed to" in fleet.statuses[0]["problem"]


async def test_a_fork_is_not_rendered_and_no_new_address_is_fetched(fleet, server):
    remote = {"new/kustomization.yaml": f"resources: [{server.url}/web.yaml]"}
    numbers = [
        fleet.open("notes", {"README": "Harmless."}, fork=True),
        fleet.open("image", {PROD: V3("20%")}, fork=True),
        fleet.open("beside", {"prod/more.yaml": V3("20%", name="api")}, fork=True),
        fleet.open("rules", {"steppin.yaml": "{}"}, fork=True),
        fleet.open("remote", remote),
    ]
    await fleet.propose()
    assert states(fleet, *numbers) == ["success", *["pending"] * 4]
    assert server.url in fleet.forge.status(numbers[-1])[1]
    assert server.asked == []

    fleet.push({"ADDRESSES": f"{server.url}/web.yaml\n"})
    await fleet.propose()
    assert "/web.yaml" in server.asked


def packed(files):
    content = io.BytesIO()
    with tarfile.open(fileobj=content, mode="w:gz") as archive:
        for name, text in files.items():
            about = tarfile.TarInfo(name)
            about.size = len(text)
            archive.addfile(about, io.BytesIO(text.encode()))
    return content.getvalue()


def ways_to_fetch(url):
    def overlay(**fields):
        kustomization = json.dumps({"resources": ["web.yaml"]} | fields)
        return {"app/web.yaml": V1("20%"), "app/kustomization.yaml": kustomization}

    def chart(**fields):
        about = {"apiVersion": "v2", "name": "app", "version": "1.0.0"} | fields
        return {"app/templates/web.yaml": V1("20%"), "app/Chart.yaml": json.dumps(about)}

    plugin = {"apiVersion": "builtin", "kind": "PatchTransformer", "metadata": {"name": "p"}}
    plugin = json.dumps(plugin | {"path": url}).replace("http", r"\u0068ttp")
    schema = json.dumps({"$ref": url}).replace("/", r"\/")
    source = {"repoURL": url, "chart": "app", "targetRevision": "1.0.0"}
    application = {
        "apiVersion": "argoproj.io/v1alpha1",
        "kind": "Application",
        "metadata": {"name": "app"},
        "spec": {"source": source | {"helm": {"values": "pauseAt: 20%"}}},
    }
    return [
        overlay(resources=["web.yaml", url]),
        overlay(Components=[f"git::{url}"]),
        overlay(patches=[{"path": url}]),
        overlay(configMapGenerator=[{"name": "c", "files": [f"key={url}"]}]),
        overlay(helmCharts=[{"name": "c", "repo": url}]),
        overlay(transformers=[plugin]),
        overlay(transformers=["plugin.yaml"]) | {"app/plugin.yaml": plugin},
        chart(dependencies=[{"name": "c", "version": "1.0.0", "repository": url}]),
        chart(dependencies=[{"name": "c", "version": "^1", "repository": url}]),
        chart() | {"app/values.schema.json": schema},
        chart() | {"app/charts/c-1.0.0.tgz": packed({"c/values.schema.json": schema})},
        {"app.yaml": json.dumps(application)},
    ]


@pytest.mark.parametrize("way", range(len(ways_to_fetch(""))))
def test_no_way_to_fetch_passes_for_an_address_that_only_begins_alike(repo, server, way):
    url = f"{server.url}/charts"
    repo.commit({"README": f"We use {url}-of-ours and {url}/ours."})
    files = {
        k: v if isinstance(v, bytes) else v.encode() for k, v in ways_to_fetch(url)[way].items()
    }
    with Repository.around(repo.root) as repository:
        base = repository.resolve("HEAD")
        with only_named_addresses(repository, base) as refused:
            survey(Finder(Edited(Snapshot.of(repository, base), files), Config()), ())
    assert (server.asked, refused[0].removeprefix("git::")) == ([], url)
