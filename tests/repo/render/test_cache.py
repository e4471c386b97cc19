"""The render cache saves renders, and changes no answer."""

import errno
import io
import json
import os
import random
import shutil
import subprocess
import sys
import tarfile
import zlib
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path
from threading import Thread

import pytest

from steppin.repo.render import cache
from tests.support.commands import images, steppin
from tests.support.histories import Fleet, Renders
from tests.support.pace import FIRST_SEED, times
from tests.support.yaml_text import rollout

SEEDS = range(FIRST_SEED, FIRST_SEED + times(in_ci=1, in_full=12))
CHART = {"app/Chart.yaml": "apiVersion: v2\nname: app\nversion: 1.0.0\n"}
WEB = {"app/templates/web.yaml": rollout("20%")}


@pytest.fixture
def kept(tmp_path, monkeypatch, repo):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return tmp_path / "cache/steppin/renders"


def entries(kept):
    return sorted(kept.glob("*/*"))


def any_edit(dice, fleet):
    """Of a chart, values, a base, a deployer or steppin.yaml. Some of them break the render."""
    number, weight = dice.randrange(3), dice.choice([20, 30, 40])
    choices = [
        ("chart/values.yaml", r"replicas: \d+", f"replicas: {number + 2}"),
        ("chart/templates/web.yaml", r"setWeight: [234]0", f"setWeight: {weight}"),
        (
            "chart/templates/web.yaml",
            r"\.Values\.tag\S*",
            dice.choice([".Values.tag", ".Values.tag.x"]),
        ),
        ("values/prod/app0.yaml", r"tag: \S+", f"tag: v{number}"),
        ("apps/app0/base/web.yaml", r"setWeight: [234]0", f"setWeight: {weight}"),
        ("apps/app0/base/web.yaml", r"name: main\w*", f"name: main{number}"),
        ("apps/app0/prod/kustomization.yaml", r"newTag: \S+", f"newTag: v{number}"),
        ("argocd/all.yaml", r"namespace: .*", f"namespace: n{number}-{{{{.env}}}}"),
        ("argocd/all.yaml", r"releaseName: .*", f"releaseName: r{number}"),
        ("argocd/all.yaml", r"tag: v\d+", f"tag: v{number}"),
        ("steppin.yaml", r"bind: \w+", f"bind: {dice.choice(['images', 'template'])}"),
        ("steppin.yaml", r"name: .*\{env\}", f"name: t{number}-{{app}}-{{env}}"),
    ]
    any(fleet.substitute(*each) for each in dice.sample(choices, len(choices)))


@pytest.mark.parametrize("shape", ["helm", "elements", "kustomize"])
@pytest.mark.parametrize("seed", SEEDS)
def test_an_answer_is_the_same_with_the_cache_as_without(repo, kept, monkeypatch, shape, seed):
    fleet, dice = Fleet(repo.root, shape, 1, ["prod"]).made(1), random.Random(f"{shape}{seed}")
    for _ in range(times(in_ci=3, in_full=20)):
        any_edit(dice, fleet)
        for command in (("list", "--show-labels"), ("plan", "-o", "json")):
            with monkeypatch.context() as patch:
                patch.setenv("XDG_CACHE_HOME", os.devnull)
                without = steppin(*command, code=None)
            found = steppin(*command, code=None)
            assert (found.output, found.exit_code) == (without.output, without.exit_code)
        if dice.random() < 0.4:
            repo.git("commit", "-qam", "Edit", "--allow-empty")
    assert entries(kept)


def swap(kept, _):
    one, other = entries(kept)
    one.write_bytes(other.read_bytes())


def open_to_others(kept, _):
    kept.chmod(0o777)
    for each in entries(kept):
        each.write_bytes(zlib.compress(zlib.decompress(each.read_bytes()).replace(b"v2", b"v9")))


def fill(kept, monkeypatch):
    def full(**_):
        raise OSError("No space left on device")

    shutil.rmtree(kept)
    monkeypatch.setattr(cache.tempfile, "NamedTemporaryFile", full)


HARMS = {
    "cut short": lambda kept, _: [e.write_bytes(e.read_bytes()[:-9]) for e in entries(kept)],
    "another shape": lambda kept, _: [e.write_bytes(zlib.compress(b"[1]")) for e in entries(kept)],
    "swapped": swap,
    "open to others": open_to_others,
    "full": fill,
    "no folder can be made": lambda kept, _: (shutil.rmtree(kept), kept.write_text("")),
    "missing": lambda kept, _: shutil.rmtree(kept.parent),
}


@pytest.mark.parametrize("harm", HARMS.values(), ids=HARMS)
def test_a_cache_that_is_no_good_is_a_miss(repo, kept, monkeypatch, harm):
    Fleet(repo.root, "helm", 1, ["dev", "prod"]).made(0)
    expected = images()
    harm(kept, monkeypatch)
    assert images() == expected == {"app0-dev": "app0:v2", "app0-prod": "app0:v2"}


def test_commands_share_it_at_once(repo, kept, tmp_path, monkeypatch):
    Fleet(repo.root, "helm", 1).made(0)
    command = [sys.executable, "-m", "steppin", "list"]
    running = [subprocess.Popen(command, stdout=subprocess.PIPE, text=True) for _ in range(2)]
    outputs = {each.communicate()[0] for each in running}
    renders = Renders(tmp_path, monkeypatch.setenv)
    assert outputs == {steppin("list").stdout}
    assert renders.taken() == 3  # These programs are other ones, by their size.
    steppin("list")
    assert renders.taken() == 0
    assert kept.stat().st_mode & 0o777 == 0o700


def test_a_read_only_cache_gives_what_it_has_and_takes_nothing(repo, kept, tmp_path, monkeypatch):
    def refuse(*_, **__):  # The modes of files would not stop root.
        raise OSError(errno.EROFS, "Read-only file system")

    def outside_it(function):
        def guarded(*paths, **options):
            inside = Path(options.get("dir") or paths[0]).is_relative_to(kept)
            return (refuse if inside else function)(*paths, **options)

        return guarded

    renders = Renders(tmp_path, monkeypatch.setenv)
    repo.write(CHART | WEB)
    images()
    before = entries(kept)
    for module, name in ((os, "mkdir"), (os, "utime"), (cache.tempfile, "NamedTemporaryFile")):
        monkeypatch.setattr(module, name, outside_it(getattr(module, name)))
    assert (renders.taken(), images(), renders.taken()) == (1, {"app": "web:1"}, 0)
    repo.write({"app/templates/web.yaml": rollout("20%", "web:2")})
    assert (images(), entries(kept)) == ({"app": "web:2"}, before)


def test_it_is_bounded_and_drops_what_was_used_longest_ago(kept, monkeypatch):
    monkeypatch.setattr(cache, "MAX_BYTES", 256 * 3 * 4200)

    def ask(name):
        return cache.cached(None, f"00{name}", lambda: cache.Rendered([name], (), True))

    for age, name in enumerate("abc"):
        ask(name)
        os.utime(kept / "00" / name, (age, age))
    ask("a")
    ask("d")
    assert [each.name for each in entries(kept)] == ["a", "c", "d"]


SECRET = {
    "apiVersion": "v1",
    "kind": "Secret",
    "metadata": {"name": "s"},
    "data": {"k": "aHVudGVy"},
}


@pytest.mark.parametrize(
    ("text", "is_kept"),
    [
        ("apiVersion: v1\ndata:\n  k: aHVudGVy\nkind: Secret\nmetadata: {name: s}\n", True),
        ("apiVersion: v1\nkind: ConfigMap\nmetadata: {name: s}\ndata: {k: aHVudGVy}\n", True),
        (json.dumps(SECRET), False),
        (f"apiVersion: v1\nkind: List\nitems: [{json.dumps(SECRET)}]\n", False),
    ],
)
def test_it_never_has_a_secret(repo, kept, text, is_kept):
    repo.write(CHART | WEB | {"app/templates/secret.yaml": text})
    assert images() == {"app": "web:1"}
    stored = [zlib.decompress(each.read_bytes()) for each in entries(kept)]
    assert [b"aHVudGVy" in each for each in stored] == [False] * is_kept


@pytest.mark.parametrize("action", ['now | date "2006"', "randInt 0 1", "keys .Values | len"])
def test_a_chart_that_may_render_differently_is_not_kept(repo, kept, action):
    repo.write(CHART | WEB | {"app/templates/_chance.tpl": f"{{{{ $_ := {action} }}}}"})
    assert images() == {"app": "web:1"}
    assert not entries(kept)


def test_a_remote_base_is_read_each_time(repo, kept, tmp_path):
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as web:
        Thread(target=web.serve_forever, args=[0.01]).start()
        try:
            url = f"http://127.0.0.1:{web.server_port}/web.yaml"
            repo.write({"app/kustomization.yaml": f"resources: [{url}]\n"})
            for image in ("web:1", "web:2"):
                (tmp_path / "web.yaml").write_text(rollout("20%", image))
                assert images() == {"app": image}
        finally:
            web.shutdown()


def test_a_values_file_that_only_argo_cds_overrides_name_is_an_input(repo, kept):
    overrides = {"app/.argocd-source.yaml": "helm: {valueFiles: [../tag.yaml]}\n"}
    repo.write(
        CHART | overrides | {"app/templates/web.yaml": rollout("20%", "web:{{ .Values.tag }}")}
    )
    for tag in "12":
        repo.write({"tag.yaml": f"tag: {tag}\n"})
        assert list(images("app").values()) == [f"web:{tag}"]


def dependency(tag, version):
    """What `helm dependency update` leaves behind."""
    packed, lock = io.BytesIO(), f"dependencies: [{{name: dep, version: {version}}}]\n"
    with tarfile.open(fileobj=packed, mode="w:gz") as archive:
        for name, text in {
            "dep/Chart.yaml": f"apiVersion: v2\nname: dep\nversion: {version}\n",
            "dep/templates/web.yaml": rollout("20%", f"web:{tag}"),
        }.items():
            member = tarfile.TarInfo(name)
            member.size = len(text)
            archive.addfile(member, io.BytesIO(text.encode()))
    needs = "dependencies: [{name: dep, version: ^1.0.0, repository: 'https://charts.invalid'}]\n"
    return {
        ".gitignore": "Chart.lock\n*.tgz\n",
        "app/Chart.yaml": CHART["app/Chart.yaml"] + needs,
        "app/Chart.lock": lock,
        f"app/charts/dep-{version}.tgz": packed.getvalue(),
    }


NEW_IMAGE = "- {op: replace, path: /spec/template/spec/containers/0/image, value: 'web:%s'}\n"
PATCHES = "patches: [{path: ../base/tag.yaml, target: {kind: Rollout}}]"
NOT_COPIED = {
    "an ignored lock": lambda tag: dependency(tag, f"1.0.{tag}"),
    "an ignored archive": lambda tag: dependency(tag, "1.0.0"),
    "an ignored kustomization": lambda tag: {
        ".gitignore": "kustomization.yaml\n",
        "app/web.yaml": rollout("20%"),
        "app/kustomization.yaml": "resources: [web.yaml]\n"
        f"images: [{{name: web, newTag: '{tag}'}}]\n",
    },
    "an ignored patch in a base": lambda tag: {
        ".gitignore": "tag.yaml\n",
        "base/web.yaml": rollout("20%"),
        "base/kustomization.yaml": "resources: [web.yaml]\n",
        "base/tag.yaml": NEW_IMAGE % tag,
        "app/kustomization.yaml": f"resources: [../base]\n{PATCHES}\n",
    },
    "a patch that only Argo CD's overrides name": lambda tag: {
        "app/web.yaml": rollout("20%"),
        "app/kustomization.yaml": "resources: [web.yaml]\n",
        "app/.argocd-source.yaml": f"kustomize: {{{PATCHES}}}\n",
        "base/tag.yaml": NEW_IMAGE % tag,
    },
}


@pytest.mark.parametrize("files", NOT_COPIED.values(), ids=NOT_COPIED)
def test_a_file_that_is_read_from_the_tree_itself_is_an_input(repo, kept, files):
    for tag in "12":
        repo.write(files(tag))
        assert list(images("app").values()) == [f"web:{tag}"]
    assert len(entries(kept)) == 2
