"""What the release workflow does without Docker. The version is that of pyproject.toml."""

import hashlib
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import click
from ruamel.yaml import YAML

from steppin.install.options import VERSION

ROOT = Path(__file__).parents[1]


@click.group()
def main() -> None:
    pass


@main.command()
@click.argument("tag")
def version(tag: str) -> None:
    """Print the version, if TAG is for it."""
    if tag != f"v{VERSION}":
        raise click.ClickException(f"the tag is {tag}, and pyproject.toml has {VERSION}.")
    click.echo(VERSION)


@main.command()
@click.argument("image")
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
def files(image: str, folder: Path) -> None:
    """Make FOLDER, with the wheel, and a chart and an install file that run IMAGE."""
    tag = rf"{re.escape(VERSION)}@sha256:[0-9a-f]{{64}}"
    if not (parts := re.fullmatch(rf"(\S+):({tag})", image)):
        raise click.ClickException(f"{image} is not REPOSITORY:{VERSION}@sha256:DIGEST.")
    if folder.exists():
        raise click.ClickException(f"{folder} exists, and what it has would be published.")
    folder.mkdir(parents=True)
    python = (sys.executable, "-m")
    _output(*python, "build", "--wheel", "--no-isolation", "--outdir", folder, ROOT)
    (folder / "install.yaml").write_bytes(
        _output(*python, "steppin", "manifests", "--image", image)
    )
    with tempfile.TemporaryDirectory() as scratch:
        chart, yaml = shutil.copytree(ROOT / "manifests/chart", Path(scratch, "steppin")), YAML()
        values = yaml.load(chart / "values.yaml")
        values["image"].update(repository=parts[1], tag=parts[2])
        yaml.dump(values, chart / "values.yaml")
        _output("helm", "package", chart, "--destination", folder)
    sums = [f"{hashlib.sha256(e.read_bytes()).hexdigest()}  {e.name}\n" for e in folder.iterdir()]
    (folder / "SHA256SUMS").write_text("".join(sums))


def _output(*command: str | Path) -> bytes:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout


if __name__ == "__main__":
    main()
