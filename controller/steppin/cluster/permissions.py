"""Every right that the controller uses, and those of a reader such as `plan --live`.

The install makes roles of these, and `doctor` checks the controller's.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from steppin.cluster.installation import LEASE_NAME, SECRET_NAME
from steppin.cluster.resources import (
    ANALYSIS_RUNS,
    APPLICATIONS,
    ROLLOUT_PINS,
    ROLLOUTS,
    ROUTER_RESOURCES,
)
from steppin.core.admission.webhooks import CONFIGURATION_NAME
from steppin.kube.resources import (
    DEPLOYMENTS,
    EVENTS,
    LEASES,
    MUTATING_WEBHOOKS,
    POD_TEMPLATES,
    REPLICA_SETS,
    SECRETS,
    VALIDATING_WEBHOOKS,
    Resource,
)


@dataclass(frozen=True)
class Permission:
    resource: Resource
    verbs: tuple[str, ...]
    subresource: str = ""
    name: str = ""
    """The one object that it is for, if there is only one."""

    @property
    def path(self) -> str:
        return "/".join(filter(None, (self.resource.plural, self.subresource)))


# A right, and the namespace in which it is needed. None is the whole cluster.
ScopedPermission = tuple[Permission, str | None]

READ = ("get", "list", "watch")
WATCHED_NAMESPACE_PERMISSIONS = (
    Permission(ROLLOUTS, (*READ, "patch")),
    Permission(ROLLOUTS, ("patch",), "status"),
    Permission(ROLLOUT_PINS, (*READ, "create", "patch")),
    Permission(ROLLOUT_PINS, ("patch",), "status"),
    Permission(REPLICA_SETS, (*READ, "patch")),
    Permission(DEPLOYMENTS, READ),
    Permission(POD_TEMPLATES, READ),
    Permission(EVENTS, ("create",)),
)
OWNER_PERMISSIONS = (Permission(ROLLOUT_PINS, ("delete",)),)
"""steppin deletes nothing. OpenShift asks this of whoever changes an object's owners.

Other clusters do not, so a role from before this right does not keep steppin from starting.
"""
ROUTER_PERMISSIONS = tuple(
    Permission(resource, ("list", "watch"))
    for versions in ROUTER_RESOURCES.values()
    for resource in {each.group: each for each in versions}.values()
)
"""Without one, steppin goes by Argo's account of that router, and its status says so."""
WATCHED_NAMESPACE_GRANTS = (*WATCHED_NAMESPACE_PERMISSIONS, *OWNER_PERMISSIONS, *ROUTER_PERMISSIONS)
APPLICATION_PERMISSIONS = (Permission(APPLICATIONS, ("list", "watch", "patch")),)
"""To end a sync, in every namespace: Argo CD's is not known, and may not exist yet.

steppin starts without them, since nothing else depends on Argo CD.
"""
LEASE_PERMISSIONS = (
    Permission(LEASES, ("create",)),  # RBAC cannot confine `create` to a name.
    Permission(LEASES, (*READ, "update"), name=LEASE_NAME),
)
SECRET_PERMISSIONS = (Permission(SECRETS, (*READ, "patch"), name=SECRET_NAME),)
READER_PERMISSIONS = (
    *(
        Permission(resource, ("get", "list"))
        for resource in (ROLLOUTS, ANALYSIS_RUNS, REPLICA_SETS)
    ),
    Permission(ROLLOUT_PINS, READ),
    # For `workloadRef`, which gives the name.
    Permission(DEPLOYMENTS, ("get",)),
    Permission(POD_TEMPLATES, ("get",)),
)


def webhook_permissions(shares_certificate: bool) -> tuple[Permission, ...]:
    """The leader watches the gate's configuration. A shared certificate is published to both."""
    if not shares_certificate:
        return (Permission(MUTATING_WEBHOOKS, READ, name=CONFIGURATION_NAME),)
    return tuple(
        Permission(resource, (*READ, "patch"), name=CONFIGURATION_NAME)
        for resource in (MUTATING_WEBHOOKS, VALIDATING_WEBHOOKS)
    )


def required_permissions(
    namespaces: Sequence[str], own_namespace: str, *, leader_elect: bool, shares_certificate: bool
) -> list[ScopedPermission]:
    scopes: Sequence[str | None] = namespaces or [None]
    own = (
        *(LEASE_PERMISSIONS if leader_elect else ()),
        *(SECRET_PERMISSIONS if shares_certificate else ()),
    )
    return [
        *((permission, scope) for scope in scopes for permission in WATCHED_NAMESPACE_PERMISSIONS),
        *((permission, own_namespace) for permission in own),
        *((permission, None) for permission in webhook_permissions(shares_certificate)),
    ]
