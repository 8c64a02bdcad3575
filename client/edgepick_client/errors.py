"""What the SDK raises. A service that is slow, down or overloaded is never among them."""


class EdgepickError(Exception):
    """The base of the errors below."""


class CredentialError(EdgepickError):
    """A token or a TLS file is unusable, or the service refused the token."""


class InvalidQuery(EdgepickError, ValueError):
    """A value is outside its limits. The message starts with its name."""


class NoPlacement(EdgepickError):
    """The task has no local function, and no edge is in reach."""


class DeadlinePassed(EdgepickError):
    """A task was given up, or skipped in a queue. An edge function raises it to say that its edge skipped.

    `reason` is "skipped", or the decision's: the proto's Reason in lower case, such as "too_late".
    """

    def __init__(self, *args: object, reason: str = "skipped") -> None:
        super().__init__(*args)
        self.reason = reason


class InvalidTask(EdgepickError):
    """Your function raises it where the task is at fault. It is not tried again, and no place is blamed."""


class PartlyDelivered(EdgepickError):
    """Your function raises it for a failure after some of the result was used. It is not tried again."""
