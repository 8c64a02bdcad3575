"""Why a call, or one item of it, is refused."""

from enum import IntEnum

from edgepick.v1 import offloading_pb2 as pb
from edgepick_server.limits import MAX_ID_LENGTH


class StatusCode(IntEnum):
    """How a call can end, by gRPC's names and numbers."""

    OK = 0
    CANCELLED = 1
    UNKNOWN = 2
    INVALID_ARGUMENT = 3
    DEADLINE_EXCEEDED = 4
    PERMISSION_DENIED = 7
    RESOURCE_EXHAUSTED = 8
    UNAVAILABLE = 14
    UNAUTHENTICATED = 16


class Refusal(Exception):
    """`field` is a path such as "edges[2].cpu_hz", or empty."""

    code: StatusCode

    def __init__(self, field: str, problem: str) -> None:
        super().__init__(f"{field}: {problem}" if field else problem)
        self.field = field
        self.problem = problem

    def within(self, path: str) -> "Refusal":
        return type(self)(f"{path}.{self.field}", self.problem)

    def as_error(self, task_id: str = "") -> pb.Error:
        """As an item of a batch or a stream."""
        return pb.Error(code=self.code, message=str(self), field=self.field, task_id=task_id[:MAX_ID_LENGTH])


class BadRequest(Refusal):
    code = StatusCode.INVALID_ARGUMENT


class Unidentified(Refusal):
    code = StatusCode.UNAUTHENTICATED


class Forbidden(Refusal):
    code = StatusCode.PERMISSION_DENIED


class Exhausted(Refusal):
    code = StatusCode.RESOURCE_EXHAUSTED


class Quiet(Refusal):
    code = StatusCode.UNAVAILABLE


class Abandoned(Refusal):
    code = StatusCode.DEADLINE_EXCEEDED
