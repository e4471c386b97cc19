"""What can go wrong with files, renderers and Git, and where."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True, order=True)
class Place:
    file: str
    line: int = 1

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"


class RepoError(Exception):
    """The message names the cause. Nothing has been changed."""

    def __init__(self, message: str, place: Place | None = None) -> None:
        super().__init__(f"{place}: {message}" if place else message)
        self.message = message
        self.place = place
        self.advice: str | None = None


class RenderError(RepoError):
    """kustomize or helm is missing, or failed."""


class ProgramFailed(RenderError):
    """A renderer's failure. `stderr` is all that it said, which the message may cut short."""

    def __init__(self, program: str, stderr: str, place: Place) -> None:
        super().__init__(f"{program} failed: {' '.join(stderr.split())[:1000]}", place)
        self.stderr = stderr


class ArgumentError(RepoError):
    """The command line names something that is not there, or is not specific enough."""


class MissingObject(RepoError):
    """Git cannot give a file that a commit has. No answer may be built on its absence."""
