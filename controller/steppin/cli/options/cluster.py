"""What the commands that read a cluster share."""

import math
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import astuple, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

import click

from steppin.cli.options import all_of, as_one
from steppin.cli.output.text import Failure
from steppin.cluster.installation import NOT_INSTALLED
from steppin.core.duration import EXAMPLES, parse_duration
from steppin.kube.errors import KubeError, NotFound

if TYPE_CHECKING:
    from steppin.cluster.targets.contexts import Clusters
    from steppin.kube.client import Client
    from steppin.repo.config.settings import Config
    from steppin.repo.release.live import Readings
    from steppin.repo.targets.desired import DesiredRollout

T = TypeVar("T")


def _namespace(_: click.Context, __: click.Parameter, given: str | None) -> str | None:
    if given is not None and (given in ("", ".", "..") or "/" in given):
        raise click.BadParameter(f"{given!r} is not a name")
    return given


@dataclass(frozen=True)
class ClusterFlags:
    """Which cluster to read. A target's cluster has its context in steppin.yaml."""

    context: str | None
    kubeconfig: Path | None
    namespace: str | None = None

    def run(self, work: Callable[["Client"], Awaitable[T]]) -> T:
        # Here and below, imported on use: a command that reads only Git needs no client.
        import asyncio

        from steppin.kube.client import connect

        async def connected() -> T:
            async with connect(self.kubeconfig, self.context) as client:
                return await work(client)

        try:
            return asyncio.run(connected())
        except NotFound as error:
            raise Failure(f"{error}. {NOT_INSTALLED}") from None
        except KubeError as error:
            raise Failure(error) from None

    def only_with(self, live: bool) -> None:
        """Refuses these flags in a command that reads no cluster without --live."""
        if not live and any(astuple(self)):
            raise click.UsageError("--namespace, --context and --kubeconfig need --live.")

    def reader(self) -> "Clusters":
        from steppin.cluster.targets.contexts import Clusters

        return Clusters(self.namespace, self.context, self.kubeconfig)

    def read(
        self, config: "Config", chosen: Sequence["DesiredRollout"], *, all_needed: bool = True
    ) -> "Readings":
        readings = self.reader()(config, chosen)
        for each in readings.values():
            if each.problem and (all_needed or not each.is_absent):
                raise Failure(each.problem)
        return readings


context_options = all_of(
    click.option("--context", help="The kubeconfig context to use."),
    click.option(
        "--kubeconfig", type=click.Path(dir_okay=False, path_type=Path), help="As kubectl's."
    ),
)
kubectl_options = as_one(
    "cluster",
    ClusterFlags,
    click.option(
        "-n", "--namespace", callback=_namespace, help="[default: the target's, or the context's]"
    ),
    context_options,
)


def complete_name(context: click.Context, _: click.Parameter, typed: str) -> list[str]:
    from steppin.cluster.views import names_in

    cluster = ClusterFlags(*map(context.params.get, ("context", "kubeconfig", "namespace")))
    try:
        found = cluster.run(lambda client: names_in(client, cluster.namespace or client.namespace))
    except (Failure, TimeoutError):
        return []
    return [name for name in found if name.startswith(typed)]


def duration(_: click.Context, __: click.Parameter, text: str | None) -> float | None:
    if text is None:
        return None
    if (seconds := parse_duration(text)) is None:
        raise click.BadParameter(f"{text!r} is not {EXAMPLES}")
    return seconds


def seconds(_: click.Context, __: click.Parameter, value: float | None) -> float | None:
    if value is not None and not (math.isfinite(value) and value >= 0):
        raise click.BadParameter(f"{value} is not a number of seconds, 0 or more")
    return value
