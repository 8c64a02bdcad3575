"""What a task takes with it to its edge, so that the edge can queue it by deadline."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import KW_ONLY, dataclass
from typing import Any, Protocol
from urllib.parse import quote, unquote

from edgepick_client.checks import LARGEST, SMALLEST, check_id, check_number
from edgepick_client.errors import InvalidQuery

_DEADLINE, _KIND, _IMPORTANCE, _WORK, _MAY_DROP, _SPLIT = (
    f"Edgepick-{name}" for name in ("Deadline-Ms", "Kind", "Importance", "Work", "May-Drop", "Split")
)
_NAMES = {name.lower(): name for name in (_DEADLINE, _KIND, _IMPORTANCE, _WORK, _MAY_DROP, _SPLIT)}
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
    split: str = ""  # where the device cut the task, and so where the edge resumes. Empty: it is whole.

    def __post_init__(self) -> None:
        check_number("seconds_left", self.seconds_left, 0)
        check_id("kind", self.kind)
        check_id("split", self.split)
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
        } | self.split_header()

    def split_header(self) -> dict[str, str]:
        """All that a model server needs of the context. Empty for a whole task."""
        return {_SPLIT: quote(self.split)} if self.split else {}

    @staticmethod
    def from_headers(headers: Headers) -> "TaskContext | None":
        """None if they give no deadline. Raises InvalidQuery for a bad value."""
        stated = stated_in(headers)
        return TaskContext(**stated) if "seconds_left" in stated else None


def stated_in(headers: Headers) -> dict[str, Any]:
    """The fields of a TaskContext that they give. Raises InvalidQuery for a bad value."""
    stated: dict[str, Any] = {}
    for spelling, text in headers.items():
        if (name := _NAMES.get(spelling.lower())) is None:
            continue
        value = text.strip()
        if name == _DEADLINE:
            stated["seconds_left"] = read_number(name, value, 0, LARGEST * 1e3) / 1e3
        elif name in (_KIND, _SPLIT):
            check_id(name, value := unquote(value.encode(errors="replace")))
            stated["kind" if name == _KIND else "split"] = value
        elif name == _MAY_DROP:
            if value.lower() not in ("true", "false"):
                raise InvalidQuery(f"{name}: must be true or false, but is {value!r:.40}")
            stated["may_drop"] = value.lower() == "true"
        else:
            stated["work" if name == _WORK else "importance"] = read_number(name, value)
    return stated


@contextmanager
def offering(make: Callable[[], TaskContext]) -> Iterator[None]:
    """Lets the code inside call `TaskContext.current`."""
    token = _current.set(make)
    try:
        yield
    finally:
        _current.reset(token)


def read_number(name: str, text: str, least: float = SMALLEST, most: float = LARGEST) -> float:
    try:
        value = float(text)
    except ValueError:
        raise InvalidQuery(f"{name}: must be a number, but is {text!r:.40}") from None
    check_number(name, value, least, most)
    return value
