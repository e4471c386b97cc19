"""What a Rollout's routers and Services do with its traffic, as far as they could be read."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from fractions import Fraction
from typing import TypeVar

from steppin.core.routers.kinds import Route, RouterObject
from steppin.core.routers.table import Address, Part, Plugin, Selector, Split, StepRoutes

P = TypeVar("P", Split, Selector, StepRoutes)


@dataclass(frozen=True, slots=True)
class Weight:
    """What one route gives the canary."""

    address: Address
    share: Fraction
    raw: int | Fraction | None = None
    """Its weight, if the route's add up to 100. Some routers ignore `maxTrafficWeight`."""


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
            if isinstance(each, Plugin) or each.address not in (self.objects or ())
        )
        return list(dict.fromkeys(names))

    def weights(self) -> Iterator[Weight]:
        for split, objects in self._read(Split):
            labelled = (each for each in objects if set(split.labels) <= set(each.labels))
            routes = (_by_backend(route, split) for each in labelled for route in each.routes)
            weighed = [route for route in routes if _is_weighed(route, split)]
            for route in weighed:
                raw = route.weight_of(split.canary) if route.total == 100 else None
                yield Weight(split.address, route.share_of(split.canary), raw)
            if not weighed:
                yield Weight(split.address, Fraction(0))

    def selectors(self) -> Iterator[tuple[Selector, dict[str, str]]]:
        """The labels are empty where nothing selects a version."""
        for selector, objects in self._read(Selector):
            found = (dict(each.selectors).get(selector.subset, ()) for each in objects)
            yield selector, dict(next(found, ()))

    def has_route(self, step: str, name: str) -> bool | None:
        """Whether the route that such a step sets is there. None if no router would show it."""
        places = [objects for part, objects in self._read(StepRoutes) if step in part.steps]
        routes = (route for objects in places for each in objects for route in each.routes)
        return any(_is_called(route, name) for route in routes) if places else None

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
    if not split.chosen:
        return all(sides)
    return any(sides) and any(set(tags) <= set(route.tags) for tags in split.chosen)


def _is_called(route: Route, name: str) -> bool:
    # The Gateway API plugin numbers the copies of a rule, and its older versions name none.
    numbered = (tag.rpartition("-") for tag in route.tags)
    return (
        name in route.tags
        or any(base == name and number.isdecimal() for base, _, number in numbered)
        or (not route.tags and len(route.weights) == 1)
    )
