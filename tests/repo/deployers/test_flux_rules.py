"""The finer rules of Flux. Each case follows its source, kustomize or helm controller."""

import hashlib
import json
import threading
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from steppin.runtime.certs.pair import issue, server_context
from tests.support.commands import changes, codes, findings, images, listed, moves, pins, steppin
from tests.support.deployers import URL, chart, helm_release, kustomization, text, thing
from tests.support.files import run
from tests.support.yaml_text import rollout

PIN = "steppin.dev/pauseAtStep"
SOAK = {"steppin.yaml": "policy: [{soak: 1h}]\n"}


def source(kind, name, **spec):
    return thing("source.toolkit.fluxcd.io/v1", kind, name, spec)


def deployed():
    return sorted(each["name"] for each in listed()["items"] if each["cluster"])


@pytest.mark.parametrize("built", [False, True])
@pytest.mark.parametrize(
    ("files", "ignore", "left"),
    [
        ({}, "", ["a", "b", "dot"]),
        ({".sourceignore": "# a.yaml\n\nsub/\n"}, "", ["a", "ci", "dot"]),
        ({".sourceignore": "a.yaml/\n/b.yaml\napps/.*\n"}, "", ["a", "b"]),
        ({".sourceignore": "/*\n!/apps/sub/\n!/clusters\n"}, "", ["b"]),
        ({".sourceignore": "b.*\n.*\n", "apps/sub/.sourceignore": "!b.yaml\n"}, "", ["a", "b"]),
        ({".sourceignore": "a.yaml\n"}, "!a.yaml\n**/[^a]*.yaml", ["a"]),
    ],
)
def test_ignored_files_are_not_deployed(repo, files, ignore, left, built):
    paths = {"a": "a", "b": "sub/b", "dot": ".dot", "ci": ".github/ci"}
    sync = kustomization("web", "./apps", **{"targetNamespace": "shop"} if built else {})
    repo.write({f"apps/{path}.yaml": rollout(name=name) for name, path in paths.items()} | files)
    own = source("GitRepository", "flux-system", url=URL, ignore=ignore)
    repo.write({"clusters/eu/web.yaml": text(sync, own)})
    assert deployed() == left


def test_a_new_rule_that_hides_a_rollout_is_in_the_plan(repo):
    sync = {"clusters/eu/web.yaml": text(kustomization("web", "./apps"))}
    repo.commit(sync | {f"apps/{name}.yaml": rollout(name=name) for name in "ab"})
    repo.write({".sourceignore": "b.yaml\n"})
    assert [(each["name"], each["kind"]) for each in changes()] == [("b", "removed")]


def test_an_ignored_base_fails_the_build_as_it_does_in_flux(repo):
    files = {"base/web.yaml": rollout(), "base/kustomization.yaml": "resources: [web.yaml]\n"}
    repo.write(
        files | {"prod/kustomization.yaml": "resources: [../base]\n", ".sourceignore": "/base"}
    )
    repo.write({"clusters/eu/web.yaml": text(kustomization("web", "prod"))})
    assert "render-failed" in [code for code, *_ in findings("web")]


@pytest.mark.parametrize(
    ("name", "release"),
    [
        ("a" * 48, f"shop-{'a' * 48}"),
        ("a" * 49, f"shop-{'a' * 35}-{hashlib.sha256(b'shop-' + b'a' * 49).hexdigest()[:12]}"),
    ],
)
def test_a_long_release_name_is_shortened(repo, name, release):
    own = text(helm_release(name, targetNamespace="shop"))
    repo.write(chart(name="{{ .Release.Name }}") | {"web.yaml": own})
    assert [each["name"] for each in listed()["items"]] == [release]


@pytest.mark.parametrize("kind", ["Kustomization", "HelmRelease"])
def test_common_metadata_wins_and_is_no_release(repo, kind):
    def deployer(pin, team):
        common = {"commonMetadata": {"annotations": {PIN: pin}, "labels": {"team": team}}}
        is_release = kind == "HelmRelease"
        made = helm_release("web", **common) if is_release else kustomization("web", "a", **common)
        return {"clusters/eu/web.yaml": text(made)}

    own = f"resources: [web.yaml]\ncommonAnnotations: {{{PIN}: 20%}}\n"
    files = {"a/web.yaml": rollout(), "a/kustomization.yaml": own}
    repo.commit((chart() if kind == "HelmRelease" else files) | deployer("40%", "red"))
    assert pins() == {"web": "40%"}
    repo.write(deployer("40%", "blue"))
    assert "new release" not in [kind for _, kind, _ in moves()]
    steppin("set", "web", "80%")
    assert repo.read("clusters/eu/web.yaml") == deployer("80%", "blue")["clusters/eu/web.yaml"]


def test_common_labels_reach_the_deployers_below(repo):
    root = kustomization("root", "./apps", commonMetadata={"labels": {"env": "prod"}})
    repo.write(chart() | {"root.yaml": text(root), "apps/web.yaml": text(helm_release("web"))})
    assert list(images("-l", "env=prod")) == ["web"]


@pytest.mark.parametrize(
    ("strategy", "edited", "version", "waits"),
    [
        (None, "chart/values.yaml", "1.0.0", True),
        ("ChartVersion", "prod.yaml", "1.0.0", True),
        ("ChartVersion", "chart/values.yaml", "1.0.1", False),
        ("Revision", "chart/values.yaml", "1.0.0", False),
    ],
)
def test_a_chart_that_waits_for_a_new_version_is_reported(repo, strategy, edited, version, waits):
    settings = {"reconcileStrategy": strategy, "valuesFiles": ["chart/values.yaml", "prod.yaml"]}
    repo.commit(
        chart() | {"prod.yaml": "", "web.yaml": text(helm_release("web", settings=settings))}
    )
    repo.write({edited: "tag: new\nsteppin: {pauseAtStep: 20%}\n"})
    repo.write({"chart/Chart.yaml": f"apiVersion: v2\nname: web\nversion: {version}\n"})
    assert codes(*changes()) == ["not-applied"] * waits


@pytest.mark.parametrize(("strategy", "edited"), [(None, "web.yaml"), ("Revision", "prod.yaml")])
def test_a_pin_is_written_where_flux_takes_it_at_once(repo, strategy, edited):
    settings = {"reconcileStrategy": strategy, "valuesFiles": ["chart/values.yaml", "prod.yaml"]}
    own = {"prod.yaml": "steppin:\n  pauseAtStep: 20%\n"}
    repo.commit(chart() | own | {"web.yaml": text(helm_release("web", settings=settings))})
    steppin("set", "web", "40%")
    assert (pins(), repo.git("diff", "--name-only")) == ({"web": "40%"}, edited)


def with_version(files, spelling):
    path = next(each for each in files if each.endswith("rollout.yaml"))
    return files | {path: files[path].replace(".Values.tag", spelling)}


@pytest.mark.parametrize(
    ("settings", "spelling", "said"),
    [
        ({"reconcileStrategy": "Revision"}, ".Chart.Version | sha256sum", "Any commit can start"),
        ({"valuesFiles": ["chart/values.yaml"]}, ".Chart.Version", "adds the generation"),
        ({"reconcileStrategy": "Revision"}, ".Values.tag", "0 warnings"),
        ({}, ".Chart.Version", "0 warnings"),
    ],
)
def test_a_template_with_a_version_that_flux_adds_to_is_reported(repo, settings, spelling, said):
    release = {"web.yaml": text(helm_release("web", settings=settings))}
    repo.write(with_version(chart(), spelling) | release)
    assert said in steppin("check").stdout


@pytest.fixture
def registry(repo, tmp_path, monkeypatch):
    """Serves a chart whose tag is its version. Gives its URL and its manifest's digest."""
    repo.write(with_version(chart("../remote"), '.Chart.Version | replace "+" "_"'))
    run("helm", "package", "../remote", "--destination", tmp_path)
    blobs = {}

    def blob(kind, content):
        blobs[digest := f"sha256:{hashlib.sha256(content).hexdigest()}"] = content
        return {"mediaType": f"application/vnd.{kind}", "digest": digest, "size": len(content)}

    config = blob("cncf.helm.config.v1+json", b'{"name": "web", "version": "1.0.0"}')
    layer = blob("cncf.helm.chart.content.v1.tar+gzip", (tmp_path / "web-1.0.0.tgz").read_bytes())
    listing = json.dumps({"schemaVersion": 2, "config": config, "layers": [layer]}).encode()
    manifest = blob("oci.image.manifest.v1+json", listing)
    blobs |= {"1.0.0": listing, "list": b'{"tags": ["1.0.0"]}'}

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            content = blobs[self.path.rpartition("/")[2]]
            self.send_response(200)
            self.send_header("Content-Type", manifest["mediaType"])
            self.send_header("Content-Length", str(len(content)))
            self.send_header(
                "Docker-Content-Digest", f"sha256:{hashlib.sha256(content).hexdigest()}"
            )
            self.end_headers()
            self.wfile.write(content if self.command == "GET" else b"")

        def do_HEAD(self):
            self.do_GET()

    pair = issue(["127.0.0.1"], datetime.now(UTC), timedelta(days=1))
    (tmp_path / "ca.pem").write_bytes(pair.certificate_pem)
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.socket = server_context(pair).wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield f"oci://127.0.0.1:{server.server_port}/web", manifest["digest"]
        server.shutdown()


@pytest.mark.parametrize("key", ["tag", "semver", "digest"])
def test_an_oci_chart_has_its_digest_in_its_version(repo, registry, key):
    url, digest = registry
    ref = {"tag": "9.9.9"} | {key: {"tag": "1.0.0", "semver": "1.x", "digest": digest}[key]}
    spec = {"chartRef": {"kind": "OCIRepository", "name": "web"}}
    release = thing("helm.toolkit.fluxcd.io/v2", "HelmRelease", "web", spec)
    repo.write({"web.yaml": text(release, source("OCIRepository", "web", url=url, ref=ref))})
    assert images() == images() == {"web": f"web:1.0.0_{digest[7:19]}"}


def test_a_new_version_of_the_chart_names_the_commits_that_waited_for_it(repo, monkeypatch):
    own = {"steppin": {"pauseAtStep": "20%"}}
    release = {"web.yaml": text(helm_release("web", values=own))}
    with monkeypatch.context() as patch:
        patch.setenv("GIT_COMMITTER_DATE", "2020-01-01T00:00:00Z")
        repo.commit(chart() | release | SOAK)
        packaged = repo.git("rev-parse", "--short=7", "HEAD")
        repo.commit({"chart/values.yaml": "tag: new\n"})
    repo.write({"chart/Chart.yaml": "apiVersion: v2\nname: web\nversion: 1.0.1\n"})
    assert f"has changed since {packaged}" in steppin("plan").stdout
    repo.commit({})
    steppin("promote", "web")
    assert codes(*changes(code=1)) == ["soak"]


def test_nothing_soaks_while_flux_is_suspended(repo, monkeypatch):
    def deployer(**spec):
        return {"web.yaml": text(kustomization("web", "./web", **spec))}

    monkeypatch.setenv("GIT_COMMITTER_DATE", "2020-01-01T00:00:00Z")
    repo.commit(SOAK | deployer(suspend=True) | {"web/web.yaml": rollout("20%")})
    repo.write({"web/web.yaml": rollout("20%", "web:2")})
    assert codes(*changes()) == ["not-applied"]
    repo.commit({})
    repo.write(deployer() | {"web/web.yaml": rollout("40%", "web:2")})
    assert codes(*changes(code=1)) == ["soak"]


@pytest.mark.parametrize(
    ("suspended", "held_back"),
    [
        ("Kustomization apps", ["release.yaml"]),
        ("GitRepository flux-system", ["release.yaml", "sync.yaml"]),
    ],
)
def test_a_suspension_holds_back_what_gets_its_commits_from_there(repo, suspended, held_back):
    top = [source("GitRepository", "flux-system", url=URL), kustomization("apps", "./apps")]
    for each in top:
        each["spec"]["suspend"] = suspended.startswith(each["kind"])
    own = {
        "apps/release.yaml": text(helm_release("web", values={"steppin": {"pauseAtStep": "20%"}})),
        "apps/sync.yaml": text(kustomization("api", "./api")),
    }
    repo.write(chart() | own | {"top.yaml": text(*top), "api/api.yaml": rollout("20%", name="api")})
    warned = [each for each in steppin("check").stdout.splitlines() if "[not-applied]" in each]
    assert sorted(each.split(":")[0].removeprefix("apps/") for each in warned) == held_back
    assert all(f"{suspended} is suspended" in each for each in warned)


def test_the_commits_of_a_suspension_are_named_at_its_end_and_not_taken_for_stable(repo):
    def deployer(**spec):
        return {"web.yaml": text(kustomization("web", "./web", **spec))}

    repo.commit(deployer() | {"web/web.yaml": rollout("20%")}, deployer(suspend=True))
    began = repo.git("rev-parse", "--short=7", "HEAD")
    repo.commit(deployer(suspend=True, timeout="1m"))
    repo.write(deployer())
    assert "not-read" not in steppin("plan").stdout
    repo.git("checkout", ".")
    repo.commit(*({"web/web.yaml": rollout(*e)} for e in (("end", "web:2"), ("20%", "web:3"))))
    repo.write(deployer())
    assert f"has changed since {began}" in steppin("plan").stdout
    repo.commit({})
    refusal = steppin("rollback", "web", code=1).output
    assert all(each in refusal for each in ("held back by Flux", "for web:1", "for web:2"))
