"""Judges an install from the facts that `facts` gathers. Pure."""

import hashlib
import re
from collections.abc import Callable
from datetime import datetime

from steppin.cluster.doctor import REINSTALL, Diagnosis, fail, ok, skip, warn
from steppin.cluster.doctor.admission_checks import (
    check_certificate,
    check_gate,
    check_policies,
    check_webhooks,
)
from steppin.cluster.doctor.facts import Facts
from steppin.cluster.doctor.health_digests import DIGESTS
from steppin.cluster.doctor.setup import container_of, identity_of, webhooks_of
from steppin.cluster.installation import OLDEST_ARGO, OLDEST_KUBERNETES
from steppin.cluster.preflight import CRD_REMEDIES, crd_name
from steppin.core import keys
from steppin.core.model import some_of
from steppin.core.pin.crd import rollout_pin_crd
from steppin.kube.resources import Json, key_of

# This machine's clock is compared with the leader's.
_CLOCK_SKEW_SECONDS = 60
_NO_SETUP = skip("No install of this version was found.")
_NO_ARGO = "No Deployment of Argo Rollouts was found"
_RIGHTS = {
    "start": "",
    "applications": " It needs that to end an Argo CD sync that waits for a held Rollout, and "
    "keeps a revert out.",
    "routers": " It needs that to see where the traffic really goes, and to notice a sync that "
    "overwrites a router.",
    "owners": " On OpenShift it needs that to hand a RolloutPin over to Git.",
}


def judge(facts: Facts) -> dict[str, Diagnosis]:
    def run(check: Callable[[Facts], Diagnosis], *needed: str) -> Diagnosis:
        if refusals := [facts.refused[name] for name in needed if name in facts.refused]:
            return warn(f"Not checked: {refusals[0]}", "Run doctor as a cluster administrator.")
        return check(facts)

    setup = "configurations", "deployment"
    found = {
        "kubernetes": _check_version("Kubernetes", facts.kubernetes, OLDEST_KUBERNETES),
        "crds": run(_check_crds, *(() if facts.missing_crds else ("crd",))),
        "argo-version": run(_check_argo_version, "argo"),
        "argo-identity": run(_check_argo_identity, *setup, "argo", "status_writers"),
        "controller": run(_check_controller, *setup, "lease"),
        "rbac": run(_check_rbac, *setup, "missing_rights"),
        "webhooks": run(check_webhooks, *setup),
        "namespaces": run(_check_namespaces, *setup, "pinned"),
        "certificate": run(check_certificate, "configurations"),
        "gate": run(check_gate),
        "policies": run(check_policies, *setup, "policies"),
    }
    if facts.argocd_settings or "argocd_settings" in facts.refused:
        found["argocd-health"] = run(_check_health_checks, "argocd_settings")
    return found


def _minor_version(text: str) -> tuple[int, int] | None:
    found = re.match(r"v?(\d+)\.(\d+)", text)
    return (int(found[1]), int(found[2])) if found else None


def _check_version(product: str, version: str, oldest: tuple[int, int]) -> Diagnosis:
    needed, minor = "{}.{} or later".format(*oldest), _minor_version(version)
    if minor is None:
        return warn(f"Cannot tell the version of {product}.", f"Make sure that it is {needed}.")
    if minor < oldest:
        return fail(f"{product} {version} is too old.", f"Upgrade it to {needed}.")
    return ok(f"{product} {version}")


def _check_argo_version(facts: Facts) -> Diagnosis:
    if not facts.argo:
        return warn(f"{_NO_ARGO}.", "Make sure that its controller is running.")
    images = (container_of(each, "argo-rollouts")["image"] for each in facts.argo)
    tags = (image.partition("@")[0].rpartition("/")[2].partition(":")[2] for image in images)
    oldest = min(tags, key=lambda tag: _minor_version(tag) or OLDEST_ARGO)
    return _check_version("Argo Rollouts", oldest, OLDEST_ARGO)


def _check_crds(facts: Facts) -> Diagnosis:
    if missing := facts.missing_crds:
        remedies = " ".join(CRD_REMEDIES[each] for each in missing)
        return fail(f"Missing: {', '.join(map(crd_name, missing))}.", remedies)
    if facts.crd is None or facts.crd["spec"]["versions"] != rollout_pin_crd()["spec"]["versions"]:
        return fail(
            "The RolloutPin CRD is not this version's, so fields of a pin may be dropped.",
            "Apply this version's CRD, or run the doctor of the version that is installed.",
        )
    return ok("Argo's is present, and the RolloutPin's is this version's.")


def _check_argo_identity(facts: Facts) -> Diagnosis:
    if facts.setup is None:
        return _NO_SETUP
    known = facts.setup.argo_identities
    expected, deployed = " and ".join(known), list(dict.fromkeys(map(identity_of, facts.argo)))
    seen = [user for user in facts.status_writers if user not in known]
    unknown = seen or [user for user in deployed if user not in known]
    if not unknown and deployed:
        return ok(f"Argo Rollouts runs as {' and '.join(deployed)}.")
    if not unknown:
        return skip(f"{_NO_ARGO}, and nobody but {expected} has been seen in its role.")
    evidence = "has been writing Rollouts" if seen else "runs"
    flags = " ".join(f"--argo-identity {user}" for user in dict.fromkeys((*deployed, *unknown)))
    return fail(
        f"Argo Rollouts {evidence} as {' and '.join(unknown)}, and steppin expects {expected}.",
        f"Install or run steppin with {flags} (in Helm, argoIdentity and otherArgoIdentities).",
    )


def _check_controller(facts: Facts) -> Diagnosis:
    deployment, hooks = facts.deployment, webhooks_of(facts.configurations)
    if deployment is None or facts.setup is None:
        if hooks and all("url" in hook["clientConfig"] for hook in hooks):
            return skip("It runs outside the cluster, with --webhook-url.")
        return fail("There is no Deployment of steppin.", REINSTALL)
    namespace, name = key_of(deployment)
    look = f"See why with `kubectl -n {namespace} describe pods` and `logs deployment/{name}`."
    wanted = deployment["spec"]["replicas"]
    ready = deployment.get("status", {}).get("readyReplicas", 0)
    count = f"{ready} of {wanted} replicas are ready"
    if not ready:
        return fail(f"{count}.", look)
    if facts.setup.leader_elect and not _is_held(facts.lease, facts.now):
        return fail(f"{count}, but none holds the Lease.", look)
    if ready < wanted:
        return warn(f"{count}.", look)
    if wanted == 1:
        return warn("Pinned releases wait whenever the one replica restarts.", "Run two.")
    return ok(f"{count}.")


def _is_held(lease: Json | None, now: datetime) -> bool:
    spec = (lease or {}).get("spec", {})
    if not (spec.get("holderIdentity") and spec.get("renewTime")):
        return False
    age = (now - datetime.fromisoformat(spec["renewTime"])).total_seconds()
    return bool(age < spec.get("leaseDurationSeconds", 0) + _CLOCK_SKEW_SECONDS)


def _check_rbac(facts: Facts) -> Diagnosis:
    if facts.setup is None:
        return _NO_SETUP
    identity = facts.setup.identity
    if facts.setup.home is None:
        return skip(f"The groups of {identity} are unknown. `steppin run` checks its own rights.")
    for use, why in _RIGHTS.items():
        if lacking := facts.missing_rights.get(use):
            is_fatal = use == "start" or (use == "applications" and facts.has_applications)
            listed = some_of(lacking) if use == "routers" else "; ".join(lacking)
            return (fail if is_fatal else warn)(f"{identity} may not {listed}.{why}", REINSTALL)
    return ok(f"{identity} has every right that it needs.")


def _check_namespaces(facts: Facts) -> Diagnosis:
    if facts.setup is None:
        return _NO_SETUP
    chosen = facts.setup.namespaces
    if unwatched := ["/".join(key) for key in facts.pinned if chosen and key[0] not in chosen]:
        return fail(
            f"Pinned where steppin does not look, so not held: {some_of(unwatched)}.",
            "Add the namespace with --watch-namespace (in Helm, watchNamespaces).",
        )
    return ok(f"Every pinned Rollout is watched ({len(facts.pinned)}).")


def digest_of(script: str) -> str:
    """White space does not count, since a chart or an operator may lay the text out anew."""
    return hashlib.sha256(" ".join(script.split()).encode()).hexdigest()[:16]


def _check_health_checks(facts: Facts) -> Diagnosis:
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
