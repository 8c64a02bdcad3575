"""What a task takes with it to its edge, so that the edge can queue it by deadline."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import KW_ONLY, dataclass
from typing import Protocol
from urllib.parse import quote, unquote

from edgepick_client.checks import LARGEST, SMALLEST, check_id, check_number
from edgepick_client.errors import InvalidQuery

_DEADLINE, _KIND, _IMPORTANCE, _WORK, _MAY_DROP = (
    f"Edgepick-{name}" for name in ("Deadline-Ms", "Kind", "Importance", "Work", "May-Drop")
)
_current: ContextVar[Callable[[], "TaskContext"]] = ContextVar("edgepick_task")


class Headers(Protocol):
    """A dict, or the headers of any common HTTP library."""

    def items(self) -> Iterable[tuple[str, str]]: ...


@dataclass(frozen=True, slots=True)
class TaskContext:
    """It holds time left and no clock time, as a device's clock may be far from its edge's."""

    seconds_left: float  # from its arrival at the edge until it must end there
    _: KW_ONLY
    kind: str = ""
    importance: float = 1.0
    work: float = 1.0
    may_drop: bool = False

    def __post_init__(self) -> None:
        check_number("seconds_left", self.seconds_left, 0)
        check_id("kind", self.kind)
        check_number("importance", self.importance)
        check_number("work", self.work)

    @staticmethod
    def current() -> "TaskContext":
        """Inside an edge function: its task's context, if the upload were to start now."""
        if (make := _current.get(None)) is None:
            raise RuntimeError("TaskContext.current() works only in an edge function that `run` has called")
        return make()

    def to_headers(self) -> dict[str, str]:
        return {
            _DEADLINE: f"{self.seconds_left * 1e3:.3f}",
            _KIND: quote(self.kind),
            _IMPORTANCE: str(self.importance),
            _WORK: str(self.work),
            _MAY_DROP: "true" if self.may_drop else "false",
        }

    @staticmethod
    def from_headers(headers: Headers) -> "TaskContext | None":
        """None if they give no deadline. Raises InvalidQuery for a bad value."""
        values = {name.title(): value.strip() for name, value in headers.items()}
        if _DEADLINE not in values:
            return None
        may_drop, kind = values.get(_MAY_DROP, "false").lower(), unquote(values.get(_KIND, ""))
        if may_drop not in ("true", "false"):
            raise InvalidQuery(f"{_MAY_DROP}: must be true or false, but is {may_drop!r:.40}")
        check_id(_KIND, kind)
        return TaskContext(
            _number(_DEADLINE, values[_DEADLINE], 0, LARGEST * 1e3) / 1e3,
            kind=kind,
            importance=_number(_IMPORTANCE, values.get(_IMPORTANCE, "1")),
            work=_number(_WORK, values.get(_WORK, "1")),
            may_drop=may_drop == "true",
        )


@contextmanager
def offering(make: Callable[[], TaskContext]) -> Iterator[None]:
    """Lets the code inside call `TaskContext.current`."""
    token = _current.set(make)
    try:
        yield
    finally:
        _current.reset(token)


def _number(name: str, text: str, least: float = SMALLEST, most: float = LARGEST) -> float:
    try:
        value = float(text)
    except ValueError:
        raise InvalidQuery(f"{name}: must be a number, but is {text!r:.40}") from None
    check_number(name, value, least, most)
    return value
