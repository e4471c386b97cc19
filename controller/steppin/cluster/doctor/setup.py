"""Reads how steppin is set up: from its Deployment, or from the webhooks of a lone process."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise

from steppin.core import keys
from steppin.kube.resources import Json

SERVICE_ACCOUNT = "system:serviceaccount:"
_NAMESPACE_LABEL = "kubernetes.io/metadata.name"


@dataclass(frozen=True)
class Setup:
    argo_identities: tuple[str, ...]
    identity: str
    namespaces: tuple[str, ...]
    home: str | None = None
    """The namespace of the Deployment. None for a process that runs with --webhook-url."""
    leader_elect: bool = False
    shares_certificate: bool = False


def webhooks_of(configurations: Iterable[Json | None]) -> list[Json]:
    return [hook for each in configurations if each for hook in each.get("webhooks", ())]


def find_setup(deployment: Json | None, configurations: Iterable[Json | None]) -> Setup | None:
    if deployment is not None:
        return of_deployment(deployment)
    for configuration in filter(None, configurations):
        said = configuration["metadata"].get("annotations", {})
        hooks = webhooks_of([configuration])
        if hooks and said.keys() >= {keys.ARGO_IDENTITIES, keys.OWN_IDENTITY}:
            argos = tuple(json.loads(said[keys.ARGO_IDENTITIES]))
            own, namespaces = said[keys.OWN_IDENTITY], chosen_namespaces(hooks[0])
            return Setup(argos, own, namespaces)
    return None


def identity_of(deployment: Json) -> str:
    account = deployment["spec"]["template"]["spec"].get("serviceAccountName", "default")
    return f"{SERVICE_ACCOUNT}{deployment['metadata']['namespace']}:{account}"


def container_of(deployment: Json, name: str) -> Json:
    """The one of that name, or else the first."""
    containers: list[Json] = deployment["spec"]["template"]["spec"]["containers"]
    return next((each for each in containers if each["name"] == name), containers[0])


def chooses_namespaces(expression: Json) -> bool:
    return (expression["key"], expression["operator"]) == (_NAMESPACE_LABEL, "In")


def chosen_namespaces(hook: Json) -> tuple[str, ...]:
    expressions = hook.get("namespaceSelector", {}).get("matchExpressions", ())
    return tuple(sorted(name for e in expressions if chooses_namespaces(e) for name in e["values"]))


def of_deployment(deployment: Json) -> Setup:
    arguments = container_of(deployment, "steppin").get("args", ())
    words = [word for argument in arguments for word in argument.split("=", 1)]

    def given(*flags: str) -> list[str]:
        return [value for flag, value in pairwise(words) if flag in flags]

    return Setup(
        argo_identities=tuple(given("--argo-identity") or [keys.DEFAULT_ARGO_IDENTITY]),
        identity=identity_of(deployment),
        namespaces=tuple(sorted(set(given("--namespace", "-n")))),
        home=[deployment["metadata"]["namespace"], *given("--own-namespace")][-1],
        leader_elect="--no-leader-elect" not in words,
        shares_certificate=not given("--cert-dir"),
    )
