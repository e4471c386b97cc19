"""What the commands that read a cluster share."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

import click

from steppin.cli.options.repo import all_of
from steppin.cli.report.output import Failure

if TYPE_CHECKING:
    from steppin.core.decide.observed import Observed
    from steppin.core.pin.rolloutpin import RolloutPinStatus
    from steppin.kube.client import Client
    from steppin.repo.sources.config import Config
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


Records = dict["DesiredRollout", tuple["Observed", "RolloutPinStatus"]]


@dataclass(frozen=True)
class Where:
    """Where --live reads. A target's cluster has its context in steppin.yaml."""

    namespace: str | None
    context: str | None
    kubeconfig: Path | None

    @classmethod
    def given(
        cls, live: bool, namespace: str | None, context: str | None, kubeconfig: Path | None
    ) -> "Where | None":
        if not live and (namespace or context or kubeconfig):
            raise click.UsageError("--namespace, --context and --kubeconfig need --live.")
        return cls(namespace, context, kubeconfig) if live else None

    def read(
        self, config: "Config", chosen: Sequence["DesiredRollout"], *, all_needed: bool = True
    ) -> Records:
        groups: dict[str | None, list[DesiredRollout]] = {}
        for each in chosen:
            cluster = config.cluster(each.source.cluster)
            groups.setdefault(self.context or (cluster.context if cluster else None), []).append(
                each
            )
        records: Records = {}
        for context, group in groups.items():
            if len(clusters := {each.source.cluster for each in group} - {""}) > 1:
                raise Failure(
                    f"these targets are in the clusters {', '.join(sorted(clusters))}, and one "
                    "context cannot stand for them all. Give each its `context` under `clusters` "
                    "in steppin.yaml, or choose one with -l cluster=NAME."
                )
            work = partial(self._releases, chosen=group, all_needed=all_needed)
            records |= in_cluster(work, self.kubeconfig, context)
        return records

    async def _releases(
        self, client: "Client", chosen: Sequence["DesiredRollout"], all_needed: bool
    ) -> Records:
        from steppin.cluster import live
        from steppin.core.decide.observed import Observed

        keys = [
            (self.namespace or e.manifest.namespace or client.namespace, e.name) for e in chosen
        ]
        if len(set(keys)) < len(keys):
            raise Failure(
                "two of these Rollouts have one name and namespace, so they run in different "
                "clusters. Choose one, or give each target its cluster in steppin.yaml."
            )
        records = {}
        for desired, key in zip(chosen, keys, strict=True):
            found = await live.read(client, *key)
            if isinstance(found.scene, Observed):
                records[desired] = found.scene, found.record
            elif found.scene or all_needed:
                problem = (
                    found.scene.problem if found.scene else f"it has no Rollout {'/'.join(key)}"
                )
                raise Failure(f"the context {client.context} cannot tell: {problem}")
        return records
