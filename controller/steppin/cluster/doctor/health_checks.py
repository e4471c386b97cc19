"""Judges the health checks that Argo CD was given. Pure."""

import hashlib

from steppin.cluster.doctor.diagnosis import Diagnosis, ok, skip, warn
from steppin.cluster.doctor.facts import Facts
from steppin.cluster.doctor.health_digests import DIGESTS
from steppin.core import keys
from steppin.core.model import some_of


def digest_of(script: str) -> str:
    """White space does not count, since a chart or an operator may lay the text out anew."""
    return hashlib.sha256(" ".join(script.split()).encode()).hexdigest()[:16]


def check_health_checks(facts: Facts) -> Diagnosis:
    current: list[str] = []
    stale: list[str] = []
    for settings in facts.argocd_settings:
        scripts = {key: (settings.get("data") or {}).get(key, "") for key in DIGESTS}
        # A team's own check for Rollouts, from before steppin, is not an old one of ours.
        if any(keys.GROUP in key + script for key, script in scripts.items() if script):
            same = {key: digest_of(script) for key, script in scripts.items()} == DIGESTS
            (current if same else stale).append(settings["metadata"]["namespace"])
    if stale:
        return warn(
            f"The health checks in the argocd-cm of {some_of(stale)} are not this version's. Older "
            "ones can take a held release for one that is still on its way.",
            "Apply manifests/argocd of this version to Argo CD.",
        )
    if not current:
        return skip("Argo CD has none of steppin's health checks. They are in manifests/argocd.")
    return ok(f"Those in the argocd-cm of {some_of(current)} are this version's.")
