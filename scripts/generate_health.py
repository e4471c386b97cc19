"""Writes Argo CD's health checks, for Kustomize and for Helm, from manifests/argocd/lua."""

from pathlib import Path
from textwrap import indent

FOLDER = Path(__file__).parent.parent / "manifests" / "argocd"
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


def settings() -> str:
    entries = []
    for kind, parts in SCRIPTS.items():
        script = "\n".join((FOLDER / "lua" / f"{part}.lua").read_text() for part in parts)
        entries.append(f"resource.customizations.health.{kind}: |\n{indent(script, '  ')}")
    return "".join(entries)


def files() -> dict[Path, str]:
    config_map = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: argocd-cm\ndata:\n"
    return {
        FOLDER / "argocd-cm.yaml": NOTICE + config_map + indent(settings(), "  "),
        FOLDER / "values.yaml": NOTICE + "configs:\n  cm:\n" + indent(settings(), "    "),
    }


if __name__ == "__main__":
    for path, text in files().items():
        path.write_text(text)
