"""What the controller needs of a cluster, checked before it starts."""

import asyncio
from collections.abc import Iterable

from steppin.cluster.permissions import Permission, ScopedPermission
from steppin.cluster.resources import ROLLOUT_PINS, ROLLOUTS
from steppin.kube.client import Client
from steppin.kube.resources import Json, Resource

_AUTHORIZATION = "authorization.k8s.io", "v1"
_OWN_ACCESS = Resource(
    *_AUTHORIZATION, "selfsubjectaccessreviews", "SelfSubjectAccessReview", namespaced=False
)
_ACCESS = Resource(*_AUTHORIZATION, "subjectaccessreviews", "SubjectAccessReview", namespaced=False)
CRD_REMEDIES = {
    ROLLOUTS: "Install Argo Rollouts first.",
    ROLLOUT_PINS: "Run `kubectl apply -f crds/`, or apply the output of `steppin manifests`.",
}


def crd_name(resource: Resource) -> str:
    return f"{resource.plural}.{resource.group}"


async def missing_crds(client: Client) -> list[Resource]:
    return [resource for resource in CRD_REMEDIES if not await client.serves(resource)]


async def missing_permissions(
    client: Client, needs: Iterable[ScopedPermission], subject: Json | None = None
) -> list[str]:
    """What the caller may not do, or else `subject`: a `user` and its `groups`."""

    async def allowed(permission: Permission, verb: str, namespace: str | None) -> bool:
        attributes = {
            "group": permission.resource.group,
            "resource": permission.resource.plural,
            "subresource": permission.subresource,
            "name": permission.name,
            "verb": verb,
            "namespace": namespace or "",
        }
        body = {"spec": {"resourceAttributes": attributes, **(subject or {})}}
        review = await client.create(_ACCESS if subject else _OWN_ACCESS, None, body)
        return bool(review["status"]["allowed"])

    async def lacks(permission: Permission, namespace: str | None) -> str | None:
        denied = [
            verb for verb in permission.verbs if not await allowed(permission, verb, namespace)
        ]
        what = f"{permission.path} {permission.name}".strip()
        where = f"in namespace {namespace}" if namespace else "cluster-wide"
        return f"{', '.join(denied)} {what} {where}" if denied else None

    found = await asyncio.gather(*(lacks(*need) for need in needs))
    return [problem for problem in found if problem]
