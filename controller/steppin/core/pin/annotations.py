"""A pin as a user wrote it, in annotations or in a RolloutPin."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from difflib import get_close_matches
from functools import lru_cache

from steppin.core import keys
from steppin.core.pin.approval import Approval


@dataclass(frozen=True, slots=True)
class Pin:
    """Reading one never fails. `resolve` says what it means, or what is wrong."""

    pause_at_step: str | None = None
    pause_at: str | None = None
    step_names: tuple[tuple[str, str], ...] = ()
    for_images: tuple[str, ...] | None = None
    retry: str | None = None
    expedite_rollback: str | None = None
    companion: bool = False
    approved: Approval | None = None
    replaces: "Pin | None" = None
    """The standing pin, if this one is made from its approval."""

    @classmethod
    def from_annotations(cls, annotations: Mapping[str, str]) -> "Pin":
        def read(key: str) -> str | None:
            return annotations[key].strip() if key in annotations else None

        images, approved = read(keys.FOR_IMAGES), read(keys.APPROVED)
        names = (entry.partition("=") for entry in _items(read(keys.STEP_NAMES) or ""))
        return cls(
            pause_at_step=read(keys.PAUSE_AT_STEP),
            pause_at=read(keys.PAUSE_AT),
            step_names=tuple((name.strip(), step.strip()) for name, _, step in names),
            for_images=None if images is None else _items(images),
            retry=read(keys.RETRY),
            expedite_rollback=read(keys.EXPEDITE_ROLLBACK),
            approved=None if approved is None else Approval.parse(approved),
        )

    def as_approved(self, *, blue_green: bool) -> "Pin":
        """The pin that its approval stands for."""
        assert self.approved is not None
        value, images = self.approved.pin, self.approved.images
        step, point = (None, value) if blue_green else (value, None)
        return replace(
            self,
            pause_at_step=step,
            pause_at=point,
            for_images=images,
            approved=None,
            replaces=self,
        )

    def source_of(self, key: str) -> str:
        """The annotation that a value was written in."""
        return keys.APPROVED if self.replaces else key

    @property
    def value(self) -> str | None:
        return self.pause_at if self.pause_at_step is None else self.pause_at_step

    @property
    def is_set(self) -> bool:
        """`forImages` alone is a pin too: `end` for these images, the start for any others.

        `approved` alone is an invalid one.
        """
        return (self.value, self.for_images, self.approved) != (None, None, None)

    @property
    def label(self) -> str:
        """The pin in a word, short enough for a column or a message."""
        if self.value is None:
            return "none" if self.for_images is None else "end"
        return self.value[:80]

    @property
    def expedites(self) -> bool:
        return (self.expedite_rollback or "").lower() != "false"

    def approves(self, images: Collection[str]) -> bool:
        return all(image in images for image in self.for_images or ())


def misspelt_keys(annotations: Collection[str]) -> dict[str, str | None]:
    """Each key that looks like ours and is not, with the key that was probably meant."""
    ours = (*keys.USER_ANNOTATIONS, *keys.OWN_ANNOTATIONS)
    guesses = ((key, *_guess(key)) for key in annotations if key not in ours)
    return {key: meant for key, looks_like_ours, meant in guesses if looks_like_ours}


@lru_cache(maxsize=512)  # Every sync brings the same keys, and a guess is most of admitting it.
def _guess(key: str) -> tuple[bool, str | None]:
    known = {each.removeprefix(keys.PREFIX).lower(): each for each in keys.USER_ANNOTATIONS}
    group, _, name = key.lower().rpartition("/")
    near = get_close_matches(name, known, n=1, cutoff=0.7)
    near_group = group.startswith("steppin") or get_close_matches(group, [keys.GROUP], cutoff=0.8)
    return group == keys.GROUP or bool(near and near_group), known[near[0]] if near else None


def _items(text: str) -> tuple[str, ...]:
    return tuple(item for part in text.split(",") if (item := part.strip()))
