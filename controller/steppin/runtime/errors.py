"""Why the controller cannot start, or cannot make a write."""

from steppin.kube.errors import KubeError


class NotStored(KubeError):
    """The API server accepted a write, and the object is as it was."""


class StartupError(Exception):
    """The message says what is wrong, and what to do about it."""
