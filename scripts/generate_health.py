"""Writes Argo CD's health checks, for Kustomize and for Helm, from manifests/argocd/lua.

The wheel has no manifests, so `doctor` gets their digests.
"""

from pathlib import Path
from textwrap import indent

from steppin.cluster.doctor.checks import digest_of

ROOT = Path(__file__).parent.parent
FOLDER = ROOT / "manifests" / "argocd"
DIGESTS = ROOT / "controller/steppin/cluster/doctor/health_digests.py"
# Argo CD takes one script for a kind. Each part uses the locals of those before it.
SCRIPTS = {
    "argoproj.io_Rollout": (
        "text",
        "fields",
        "pin",
        "clearance",
        "canary",
        "pinned",
        "unpinned",
        "rollout",
    ),
    "steppin.dev_RolloutPin": ("rolloutpin",),
}
NOTICE = "# Generated from lua/ by `make generate`. Do not edit.\n"


def scripts() -> dict[str, str]:
    return {
        f"resource.customizations.health.{kind}": "\n".join(
            (FOLDER / "lua" / f"{part}.lua").read_text() for part in parts
        )
        for kind, parts in SCRIPTS.items()
    }


def settings() -> str:
    return "".join(f"{key}: |\n{indent(script, '  ')}" for key, script in scripts().items())


def digests() -> str:
    rows = "".join(f'    "{key}": "{digest_of(script)}",\n' for key, script in scripts().items())
    about = "Generated from manifests/argocd/lua by `make generate`. Do not edit."
    return f'"""{about}"""\n\nDIGESTS = {{\n{rows}}}\n'


def files() -> dict[Path, str]:
    config_map = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: argocd-cm\ndata:\n"
    return {
        FOLDER / "argocd-cm.yaml": NOTICE + config_map + indent(settings(), "  "),
        FOLDER / "values.yaml": NOTICE + "configs:\n  cm:\n" + indent(settings(), "    "),
        DIGESTS: digests(),
    }


if __name__ == "__main__":
    for path, text in files().items():
        path.write_text(text)
