"""The parts of an image's reference, and which image of one target is which of another. Pure."""

from collections.abc import Sequence
from typing import NamedTuple


class Image(NamedTuple):
    name: str
    tag: str
    digest: str

    @classmethod
    def of(cls, reference: str) -> "Image":
        name, _, digest = reference.partition("@")
        if ":" not in name.rpartition("/")[2]:  # Any other is a registry's port.
            return cls(name, "", digest)
        name, _, tag = name.rpartition(":")
        return cls(name, tag, digest)

    def __str__(self) -> str:
        return self.name + f":{self.tag}" * bool(self.tag) + f"@{self.digest}" * bool(self.digest)

    @property
    def app(self) -> str:
        """Its name with no registry, since each region may have its own."""
        return self.name.rpartition("/")[2]

    @property
    def version(self) -> str:
        return "@".join(filter(None, (self.tag, self.digest)))


def at_versions_of(images: Sequence[str], others: Sequence[str]) -> tuple[str, ...]:
    """The images, each at the version that its namesake among the others has, if it has one."""
    ours, theirs, found = [*map(Image.of, images)], [*map(Image.of, others)], []
    for number, own in enumerate(ours):
        namesakes = [each for each in theirs if each.app == own.app] or [own]
        earlier = sum(each.app == own.app for each in ours[:number])
        found.append(str(namesakes[min(earlier, len(namesakes) - 1)]._replace(name=own.name)))
    return tuple(found)
