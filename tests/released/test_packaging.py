"""The release workflow, as far as it runs with no Docker and no GitHub."""

import subprocess
import sys
import tomllib
import zipfile

from tests.support.files import ROOT, only, parse, run

VERSION = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
SCRIPT = (sys.executable, ROOT / "scripts/package_release.py")


def test_the_workflow_passes_actionlint():
    run("actionlint", ROOT / ".github/workflows/release.yml")


def test_a_tag_for_another_version_is_refused():
    assert run(*SCRIPT, "version", f"v{VERSION}") == f"{VERSION}\n"
    refused = subprocess.run([*SCRIPT, "version", "v0.0.1"], capture_output=True, check=False)
    assert (refused.returncode, refused.stdout) == (1, b"")


def test_every_file_has_the_one_version_and_the_image_by_its_digest(tmp_path):
    image, folder = (
        f"registry.example.test:5000/steppin:{VERSION}@sha256:{'0' * 64}",
        tmp_path / "d",
    )

    run(*SCRIPT, "files", image, folder)

    chart = f"steppin-{VERSION}.tgz"
    assert sorted(run("sha256sum", "--check", "SHA256SUMS", cwd=folder).splitlines()) == [
        "install.yaml: OK",
        f"steppin-{VERSION}-py3-none-any.whl: OK",
        f"{chart}: OK",
    ]
    with zipfile.ZipFile(folder / f"steppin-{VERSION}-py3-none-any.whl") as wheel:
        shipped = "".join(wheel.namelist())
    assert "sandbox/standin/" in shipped
    assert "traefik" not in shipped
    for text in (run("helm", "template", folder / chart), (folder / "install.yaml").read_text()):
        (container,) = only(parse(text), "Deployment")["spec"]["template"]["spec"]["containers"]
        assert container["image"] == image
