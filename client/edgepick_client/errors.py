"""What the SDK raises. A service that is slow, down or overloaded is never among them."""


class EdgepickError(Exception):
    """The base of the errors below."""


class CredentialError(EdgepickError):
    """A token or a certificate is unusable, or one side refused the other's."""


class InvalidQuery(EdgepickError, ValueError):
    """A value is outside its limits. The message starts with its name."""


class NoPlacement(EdgepickError):
    """The task has no local function, and no edge is in reach."""


class DeadlinePassed(EdgepickError):
    """A task with `drop_late` was still waiting for the device at its deadline, and did not run there."""
