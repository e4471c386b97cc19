"""steppin's own rights, those that people get on RolloutPins, and a role for CI."""

from collections.abc import Iterable

from steppin.cluster import permissions
from steppin.cluster.permissions import Permission
from steppin.cluster.resources import ROLLOUT_PINS
from steppin.install.options import NAME, Options, manifest
from steppin.kube.resources import Json

_GROUP = "rbac.authorization.k8s.io"

# The status is left out of `edit`: it says which version a revert may rush to.
FOR_PEOPLE = {
    "view": (Permission(ROLLOUT_PINS, permissions.READ),),
    "edit": (
        Permission(ROLLOUT_PINS, ("create", "update", "patch", "delete", "deletecollection")),
    ),
}


def rbac(options: Options) -> list[Json]:
    home, shares_certificate = options.namespace, not options.cert_manager

    def granted(name: str, namespace: str | None, given: Iterable[Permission]) -> list[Json]:
        role = _role(name, namespace, given)
        return [role, _binding(role, namespace, home)]

    watching = _role(NAME, None, permissions.WATCHED_NAMESPACE_GRANTS)
    scopes: Iterable[str | None] = options.watch_namespaces or [None]
    return [
        manifest("v1", "ServiceAccount", NAME, home),
        watching,
        *(_binding(watching, scope, home) for scope in scopes),
        *granted(f"{NAME}-webhooks", None, permissions.webhook_permissions(shares_certificate)),
        *granted(f"{NAME}-applications", None, permissions.APPLICATION_PERMISSIONS),
        *granted(f"{NAME}-leader-election", home, permissions.LEASE_PERMISSIONS),
        *(
            granted(f"{NAME}-certificate", home, permissions.SECRET_PERMISSIONS)
            if shares_certificate
            else ()
        ),
        *(_aggregated(into) for into in FOR_PEOPLE),
        _role(f"{NAME}-reader", None, permissions.READER_PERMISSIONS),
    ]


def rules(given: Iterable[Permission]) -> list[Json]:
    return [
        {
            "apiGroups": [permission.resource.group],
            "resources": [permission.path],
            **({"resourceNames": [permission.name]} if permission.name else {}),
            "verbs": list(permission.verbs),
        }
        for permission in given
    ]


def _role(name: str, namespace: str | None, given: Iterable[Permission]) -> Json:
    kind = "Role" if namespace else "ClusterRole"
    return manifest(f"{_GROUP}/v1", kind, name, namespace, rules=rules(given))


def _binding(role: Json, namespace: str | None, home: str) -> Json:
    name = role["metadata"]["name"]
    return manifest(
        f"{_GROUP}/v1",
        "RoleBinding" if namespace else "ClusterRoleBinding",
        name,
        namespace,
        roleRef={"apiGroup": _GROUP, "kind": role["kind"], "name": name},
        subjects=[{"kind": "ServiceAccount", "name": NAME, "namespace": home}],
    )


def _aggregated(into: str) -> Json:
    """Kubernetes itself folds `view` into `edit`, and `edit` into `admin`."""
    role = _role(f"{NAME}-{into}", None, FOR_PEOPLE[into])
    role["metadata"]["labels"][f"{_GROUP}/aggregate-to-{into}"] = "true"
    return role
