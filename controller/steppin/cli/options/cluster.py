"""What the commands that read a cluster share."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

import click

from steppin.cli.options.repo import all_of
from steppin.cli.output.text import Failure
from steppin.core.duration import EXAMPLES, parse_duration

if TYPE_CHECKING:
    from steppin.core.decide.observed import Observed
    from steppin.core.pin.rolloutpin import RolloutPinStatus
    from steppin.kube.client import Client
    from steppin.repo.config.settings import Config
    from steppin.repo.release.live import Reader
    from steppin.repo.targets.desired import DesiredRollout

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

    from steppin.cluster.installation import NOT_INSTALLED
    from steppin.cluster.views import UnreadableRollout
    from steppin.kube.client import connect
    from steppin.kube.errors import KubeError, NotFound

    async def run() -> T:
        async with connect(kubeconfig, context) as client:
            return await work(client)

    try:
        return asyncio.run(run())
    except NotFound as error:
        raise Failure(f"{error}. {NOT_INSTALLED}") from None
    except (KubeError, UnreadableRollout) as error:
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
class ClusterFlags:
    """Where --live reads. A target's cluster has its context in steppin.yaml."""

    namespace: str | None
    context: str | None
    kubeconfig: Path | None

    @classmethod
    def given(
        cls, live: bool, namespace: str | None, context: str | None, kubeconfig: Path | None
    ) -> "ClusterFlags | None":
        if not live and (namespace or context or kubeconfig):
            raise click.UsageError("--namespace, --context and --kubeconfig need --live.")
        return cls(namespace, context, kubeconfig) if live else None

    def reader(self) -> "Reader":
        from steppin.cluster.targets.contexts import Clusters

        return Clusters(self.namespace, self.context, self.kubeconfig)

    def read(
        self, config: "Config", chosen: Sequence["DesiredRollout"], *, all_needed: bool = True
    ) -> Records:
        readings = self.reader()(config, chosen)
        for each in readings.values():
            if each.problem and (all_needed or not each.is_absent):
                raise Failure(each.problem)
        return {desired: each.objects for desired, each in readings.items() if each.objects}


def duration(_: click.Context, __: click.Parameter, text: str | None) -> float | None:
    if text is None:
        return None
    if (seconds := parse_duration(text)) is None:
        raise click.BadParameter(f"{text!r} is not {EXAMPLES}")
    return seconds
