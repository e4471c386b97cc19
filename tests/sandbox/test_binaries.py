"""The first run of a plain install, with the real pip and py-rattler and no network."""

import hashlib
import importlib.metadata
import json
import os
import subprocess
import sys
import sysconfig
import tarfile
import zipfile
from pathlib import Path

import pytest
import rattler

from steppin.sandbox import binaries
from steppin.sandbox.errors import SandboxError
from tests import tools
from tests.support.live.programs import TRAEFIK

ENSURE = """
import sys
from steppin.sandbox import binaries
binaries.CHANNEL = sys.argv[1]
print(binaries.ensure(["greeter"]))
assert "rattler" not in sys.modules, "its threads can crash this process as it ends"
"""


def write_channel(folder):
    """A conda channel with one package, `greeter`, which has the program `greet`."""
    about = {"name": "greeter", "version": "1", "build": "0", "build_number": 0, "depends": []}
    about |= {"subdir": "noarch", "noarch": "generic"}
    files = {"info/index.json": json.dumps(about), "info/files": "bin/greet", "bin/greet": "hello"}
    package = folder / "noarch/greeter-1-0.tar.bz2"
    package.parent.mkdir(parents=True)
    with tarfile.open(package, "w:bz2") as archive:
        for name, text in files.items():
            (folder / "file").write_text(text)
            archive.add(folder / "file", name)
    about["sha256"] = hashlib.sha256(package.read_bytes()).hexdigest()
    package.with_name("repodata.json").write_text(json.dumps({"packages": {package.name: about}}))
    return folder.as_uri()


@pytest.fixture(scope="module")
def wheels(tmp_path_factory):
    """A folder with py-rattler's wheel, packed again from the installed files."""
    folder = tmp_path_factory.mktemp("wheels")
    installed = importlib.metadata.distribution("py-rattler")
    name = f"py_rattler-{installed.version}-py3-none-any.whl"
    with zipfile.ZipFile(folder / name, "w") as wheel:
        for file in installed.files:
            if file.suffix != ".pyc":
                wheel.write(file.locate(), file)
    return folder


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return binaries.cache_folder()


@pytest.fixture
def plain(tmp_path):
    """An environment like ours, but with no py-rattler and, like uv's, no pip."""
    home = tmp_path / "plain"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", home], check=True)
    (packages,) = home.glob("lib/*/site-packages")
    for each in Path(sysconfig.get_path("purelib")).iterdir():
        if not each.name.startswith(("rattler", "py_rattler", "pip")):
            (packages / each.name).symlink_to(each)
    return home


def ensure_in(home, channel, wheels):
    offline = {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": str(wheels), "PIP_CONFIG_FILE": os.devnull}
    command = [home / "bin/python", "-c", ENSURE, channel]
    return subprocess.run(command, env=os.environ | offline, capture_output=True, text=True)


def test_a_plain_install_fetches_rattler_into_the_cache_or_says_why_not(
    plain, cache, wheels, tmp_path
):
    channel, before = write_channel(tmp_path / "channel"), set(plain.rglob("*"))

    refused = ensure_in(plain, channel, wheels=tmp_path / "channel")
    assert f"py-rattler, which could not be put in {cache}" in refused.stderr
    assert "No matching distribution found for py-rattler" in refused.stderr
    assert "with its `demo` extra" in refused.stderr

    # What a killed run leaves, on a Python that has since gone.
    (lock,) = cache.iterdir()
    scratch = lock.with_suffix(".rattler")
    (scratch / "bin").mkdir(parents=True)
    (scratch / "bin/python").symlink_to(tmp_path / "gone")

    done = ensure_in(plain, channel, wheels)
    assert done.returncode == 0, done.stderr
    assert Path(done.stdout.strip(), "greet").read_text() == "hello"
    assert (set(plain.rglob("*")), scratch.exists()) == (before, False)


def test_with_the_extra_nothing_is_fetched_and_rattler_stays_in_a_child(cache, tmp_path):
    done = ensure_in(Path(sys.prefix), write_channel(tmp_path / "channel"), wheels=tmp_path)
    assert done.returncode == 0, done.stderr
    assert Path(done.stdout.strip(), "greet").read_text() == "hello"


def test_an_interrupted_install_is_done_again_and_a_finished_one_is_not(
    cache, tmp_path, monkeypatch
):
    monkeypatch.setattr(binaries, "CHANNEL", write_channel(tmp_path / "channel"))
    (package,) = tmp_path.glob("channel/noarch/*.bz2")
    whole = package.read_bytes()
    package.write_bytes(whole[:40])
    with pytest.raises(SandboxError, match=r"Could not install greeter.*greeter-1-0"):
        binaries.ensure(["greeter"])
    (lock,) = cache.glob("*.lock")
    (lock.with_suffix("") / "bin").mkdir(parents=True, exist_ok=True)
    (lock.with_suffix("") / "bin/half-written").touch()

    package.write_bytes(whole)
    programs = binaries.ensure(["greeter"])
    assert [each.name for each in programs.iterdir()] == ["greet"]

    (programs / "greet").write_text("kept")
    assert (binaries.ensure(["greeter"]) / "greet").read_text() == "kept"


@pytest.mark.parametrize(
    "spec", sorted({*binaries.CONTROL_PLANE, *tools.TOOLS, *tools.GITEA, *tools.NODE, *TRAEFIK})
)
def test_each_program_has_one_version_that_the_installer_can_read(spec):
    """A machine that has the programs never shows the installer their specs again."""
    assert rattler.MatchSpec(spec, strict=True).version.startswith("==")


def test_only_the_extras_bring_rattler():
    declared = [each for each in importlib.metadata.requires("steppin") if "rattler" in each]
    assert declared
    assert [each for each in declared if "extra ==" not in each] == []
