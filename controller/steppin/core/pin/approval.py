"""An approval: a pin for one version, which replaces the standing pin while that is released."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from enum import StrEnum

from steppin.core.argo.template_id import ID_PATTERN, is_same_id
from steppin.core.model import digest, quoted

MAX_LENGTH = 4096
_TEMPLATE = "template="


class ApprovalState(StrEnum):
    IN_FORCE = "InForce"
    USED = "Used"
    """It matches, and an earlier release has had it or an abort has ended it."""
    UNMATCHED = "Unmatched"
    TEMPLATE_NOT_APPROVED = "TemplateNotApproved"
    """The images match, and the id is of no template that the Rollout has had."""
    INVALID = "Invalid"


@dataclass(frozen=True, slots=True)
class Approval:
    pin: str
    images: tuple[str, ...] = ()
    template: str | None = None

    @classmethod
    def parse(cls, text: str) -> "Approval":
        """Never fails: `fault` says what is wrong."""
        if len(text) > MAX_LENGTH:
            return cls(text[: MAX_LENGTH + 1])
        pin, *words = text.replace(",", " ").split() or [""]
        template = next((word for word in words if word.startswith(_TEMPLATE)), None)
        if template is None:
            return cls(pin, tuple(words))
        words.remove(template)
        return cls(pin, tuple(words), template.removeprefix(_TEMPLATE))

    @property
    def text(self) -> str:
        template = () if self.template is None else (f"{_TEMPLATE}{self.template}",)
        return " ".join((self.pin, *self.images, *template))

    @property
    def canonical(self) -> "Approval":
        return Approval(self.pin, tuple(sorted(set(self.images))), self.template)

    @property
    def digest(self) -> str:
        """Stored in the history: a change to it would make every used approval new."""
        return digest(self.canonical.text)

    @property
    def fault(self) -> str | None:
        if len(self.text) > MAX_LENGTH:
            return f"is longer than {MAX_LENGTH} characters"
        if not self.pin:
            return "is empty"
        if re.search("[:/@=]", self.pin):
            return "does not start with a pin"
        if not self.images:
            return "names no image"
        if stray := next((word for word in self.images if re.search("[=%]", word)), None):
            return f"has {quoted(stray)} where an image belongs"
        if self.template is not None and not re.fullmatch(ID_PATTERN, self.template):
            return f"has {quoted(self.template)} where a template's id belongs"
        return None

    def names(self, images: Collection[str]) -> bool:
        return all(image in images for image in self.images)

    def matches(self, images: Collection[str] | None, template_id: str | None) -> bool:
        """What is not known does not count against it."""
        same_template = None in (self.template, template_id) or is_same_id(
            self.template, template_id
        )
        return same_template and (images is None or self.names(images))
