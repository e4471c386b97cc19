"""What the commands that read a cluster share."""

from collections.abc import Awaitable, Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

import click

from steppin.cli.options.repo import all_of
from steppin.cli.report.output import Failure

if TYPE_CHECKING:
    from steppin.core.decide.observed import Observed
    from steppin.core.pin.rolloutpin import RolloutPinStatus
    from steppin.kube.client import Client
    from steppin.repo.sources.desired import DesiredRollout

T = TypeVar("T")
_KINDS = ("ro", "rollout", "rollouts", "pin", "pins", "rolloutpin", "rolloutpins")


def object_name(_: click.Context, __: click.Parameter, given: str | None) -> str | None:
    """Also takes kubectl's `rollout/web`."""
    if given is None:
        return None
    kind, _slash, name = given.rpartition("/")
    if name in ("", ".", "..") or (kind and kind.lower().partition(".")[0] not in _KINDS):
        raise click.BadParameter(f"{given!r} is not a name")
    return name


kubectl_options = all_of(
    click.option("-n", "--namespace", callback=object_name, help="[default: the context's]"),
    click.option("--context", help="The kubeconfig context to use."),
    click.option(
        "--kubeconfig", type=click.Path(dir_okay=False, path_type=Path), help="As kubectl's."
    ),
)


def in_cluster(
    work: Callable[["Client"], Awaitable[T]], kubeconfig: Path | None, context: str | None
) -> T:
    import asyncio

    from steppin.kube.client import connect
    from steppin.kube.errors import KubeError, NotFound

    async def run() -> T:
        async with connect(kubeconfig, context) as client:
            return await work(client)

    try:
        return asyncio.run(run())
    except NotFound as error:
        raise Failure(
            f"{error}. Are Argo Rollouts and steppin installed in this cluster?"
        ) from None
    except KubeError as error:
        raise Failure(error) from None


def complete_name(context: click.Context, _: click.Parameter, typed: str) -> list[str]:
    import asyncio

    from steppin.cluster.resources import ROLLOUTS

    given = context.params

    async def names(client: "Client") -> list[str]:
        async with asyncio.timeout(2):
            listed = await client.list(ROLLOUTS, given.get("namespace") or client.namespace)
        return [each["metadata"]["name"] for each in listed]

    try:
        found = in_cluster(names, given.get("kubeconfig"), given.get("context"))
    except (Failure, TimeoutError):
        return []
    return [name for name in found if name.startswith(typed)]


async def releases_of(
    client: "Client", chosen: Sequence["DesiredRollout"], namespace: str | None
) -> dict["DesiredRollout", tuple["Observed", "RolloutPinStatus"]]:
    from steppin.cluster import live
    from steppin.core.decide.observed import Observed

    keys = [
        (namespace or each.manifest.namespace or client.namespace, each.name) for each in chosen
    ]
    if len(set(keys)) < len(keys):
        raise Failure(
            "two of these Rollouts have one name and namespace, so they run in different "
            "clusters, and --live reads one. Leave it out, or give --to REF."
        )
    records = {}
    for desired, key in zip(chosen, keys, strict=True):
        found = await live.read(client, *key)
        if not isinstance(found.scene, Observed):
            problem = found.scene.problem if found.scene else f"it has no Rollout {'/'.join(key)}"
            raise Failure(f"the context {client.context} cannot tell: {problem}")
        records[desired] = found.scene, found.record
    return records
