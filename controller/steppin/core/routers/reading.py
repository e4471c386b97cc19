"""What a Rollout's routers and Services do with its traffic, as far as they could be read."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from fractions import Fraction
from typing import TypeVar

from steppin.core.argo.steps import Step
from steppin.core.routers.kinds import Route, RouterObject
from steppin.core.routers.table import Address, Part, Plugin, Selector, Split, StepRoutes

P = TypeVar("P", Split, Selector, StepRoutes)


@dataclass(frozen=True, slots=True)
class Weight:
    """What one route gives the canary."""

    address: Address
    share: Fraction
    raw: int | Fraction | None = None
    """Its weight, where Argo has lowered the stable one. The share may still differ.

    Some routers ignore `maxTrafficWeight`, and some add other backends on top of 100.
    """


@dataclass(frozen=True)
class Routing:
    parts: tuple[Part, ...] = ()
    objects: Mapping[Address, tuple[RouterObject, ...]] | None = None
    """An address that could not be read is left out."""

    @property
    def unread(self) -> list[str]:
        names = (
            f"the plugin {each.name}" if isinstance(each, Plugin) else str(each.address)
            for each in self.parts
            if isinstance(each, Plugin)
            or each.address not in (self.objects or ())
            or (isinstance(each, Split) and each.may_be_elsewhere and not self._weighed(each))
        )
        return list(dict.fromkeys(names))

    def weights(self) -> Iterator[Weight]:
        for split, _ in self._read(Split):
            weighed = self._weighed(split)
            for route in weighed:
                is_argos = route.weight_of(split.stable) < 100
                raw = route.weight_of(split.canary) if is_argos else None
                yield Weight(split.address, route.share_of(split.canary), raw)
            if not weighed and not split.may_be_elsewhere:
                yield Weight(split.address, Fraction(0))

    def selectors(self) -> Iterator[tuple[Selector, dict[str, str]]]:
        """The labels are empty where nothing selects a version."""
        for selector, objects in self._read(Selector):
            found = (dict(each.selectors).get(selector.subset, ()) for each in objects)
            yield selector, dict(next(found, ()))

    def lacks_route(self, step: Step, last: Step) -> bool:
        """Whether a router that should have this step's route does not.

        `last` is the latest step of its kind that the release has reached.
        """
        for part, objects in self._read(StepRoutes):
            witness = last if part.displaces else step
            due = step.kind in part.steps and witness.matches
            if (
                due
                and _lacks(part, objects, step.subject)
                and _lacks(part, objects, witness.subject)
            ):
                return True
        return False

    def _weighed(self, split: Split) -> list[Route]:
        objects = (self.objects or {}).get(split.address, ())
        labelled = (each for each in objects if set(split.labels) <= set(each.labels))
        routes = (_by_backend(route, split) for each in labelled for route in each.routes)
        return [route for route in routes if _is_weighed(route, split)]

    def _read(self, kind: type[P]) -> Iterator[tuple[P, tuple[RouterObject, ...]]]:
        for part in self.parts:
            if isinstance(part, kind) and self.objects and part.address in self.objects:
                yield part, self.objects[part.address]


def _by_backend(route: Route, split: Split) -> Route:
    """An Istio destination is `host/subset`, and the Rollout names one of the two."""

    def backend(name: str) -> str:
        words = reversed(name.split("/"))
        return next((word for word in words if word in (split.stable, split.canary)), name)

    return Route(tuple((backend(name), weight) for name, weight in route.weights), route.tags)


def _is_weighed(route: Route, split: Split) -> bool:
    sides = route.has(split.stable), route.has(split.canary)
    if not set(split.named).isdisjoint(route.tags):
        return any(sides)
    return all(sides) and (split.among is None or not set(split.among).isdisjoint(route.tags))


def _lacks(part: StepRoutes, objects: tuple[RouterObject, ...], name: str) -> bool:
    if part.is_the_route:
        return part.address.name == name and not objects
    return not any(
        name in route.tags if route.tags else [b for b, _ in route.weights] == [part.unnamed_to]
        for each in objects
        for route in each.routes
    )
