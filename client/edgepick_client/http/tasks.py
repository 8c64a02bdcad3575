"""Describes a request as a Task, by its headers and by the settings for its kind."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from http import HTTPStatus

from edgepick_client.checks import LARGEST, SMALLEST, check_id
from edgepick_client.errors import InvalidQuery
from edgepick_client.http.exchange import Exchange, Refusal
from edgepick_client.http.kinds import Kinds
from edgepick_client.transport.task_context import read_number, stated_in
from edgepick_client.values import Task

_MAX_KINDS = 256  # whose results' sizes are remembered
_GRPC_TIMEOUT = re.compile(r"(\d{1,8})([HMSmun])")
_UNIT_SECONDS = {"H": 3600.0, "M": 60.0, "S": 1.0, "m": 1e-3, "u": 1e-6, "n": 1e-9}
_SETTINGS = "deadline-ms=N, importance=N, local-penalty-ms=N, may-drop, edges-only or once"
_LOCAL_PENALTY = "Edgepick-Local-Penalty-Ms"


@dataclass(frozen=True)
class KindSettings:
    deadline_seconds: float
    importance: float = 1.0
    local_penalty_seconds: float = 0.0
    may_drop: bool = False
    edges_only: bool = False
    once: bool = False  # it must not run twice


def parse_kinds(texts: Iterable[str], usual: KindSettings) -> dict[str, KindSettings]:
    """From texts such as "detect,deadline-ms=200,may-drop". Raises InvalidQuery."""
    kinds: dict[str, KindSettings] = {}
    for text in texts:
        name, *words = (word.strip() for word in text.split(","))
        check_id("--kind", name)
        settings = kinds.get(name, usual)
        for word in filter(None, words):
            key, has_value, value = word.lower().replace("_", "-").partition("=")
            key = key.strip()
            if key == "deadline-ms":
                settings = replace(
                    settings, deadline_seconds=read_number(f"--kind {name}: {key}", value, 1e-3) / 1e3
                )
            elif key == "importance":
                settings = replace(settings, importance=read_number(f"--kind {name}: {key}", value))
            elif key == "local-penalty-ms":
                seconds = read_number(f"--kind {name}: {key}", value, 0) / 1e3
                settings = replace(settings, local_penalty_seconds=seconds)
            elif key in ("may-drop", "edges-only", "once") and not has_value:
                settings = replace(settings, **{key.replace("-", "_"): True})
            else:
                raise InvalidQuery(f"--kind {name}: takes {_SETTINGS}, but has {word!r}")
        if settings is usual:
            raise InvalidQuery(f"--kind {name}: must be a name and then, after commas, some of {_SETTINGS}")
        kinds[name] = settings
    return kinds


class Tasks:
    def __init__(self, kinds: Kinds, settings: Mapping[str, KindSettings], usual: KindSettings) -> None:
        self._kinds, self._settings, self._usual = kinds, settings, usual
        self._result_bits: dict[str, int] = {}

    def describe(self, exchange: Exchange) -> Task | None:
        """None if it is no task. Raises a Refusal for a bad header."""
        headers = dict(exchange.headers())
        try:
            stated, penalty = stated_in(headers), _local_penalty(headers)
        except InvalidQuery as error:
            raise Refusal(HTTPStatus.BAD_REQUEST, "invalid", str(error)) from None
        # A client may send the same headers with every call, its health checks included.
        if (kind := self._kinds.of(exchange, with_name="kind" not in stated)) is None:
            return None
        kind = stated.get("kind", kind)
        settings = self._settings.get(kind, self._usual)
        return Task(
            kind,
            8 * exchange.body.size,
            min(max(_deadline(stated.get("seconds_left"), exchange, headers, settings), SMALLEST), LARGEST),
            work=stated.get("work", 1.0),
            result_bits=self._result_bits.get(kind, 0),
            retry_locally=not settings.once,
            drop_late=stated.get("may_drop", settings.may_drop),
            importance=stated.get("importance", settings.importance),
            local_penalty_seconds=settings.local_penalty_seconds if penalty is None else penalty,
        )

    def runs_locally(self, task: Task) -> bool:
        return not self._settings.get(task.kind, self._usual).edges_only

    def note_result(self, task: Task, size_bytes: int) -> None:
        if len(self._result_bits) >= _MAX_KINDS:
            self._result_bits.clear()
        self._result_bits[task.kind] = 8 * size_bytes


def _local_penalty(headers: dict[str, str]) -> float | None:
    for name, value in headers.items():
        if name.title() == _LOCAL_PENALTY:
            return read_number(_LOCAL_PENALTY, value, 0) / 1e3
    return None


def _deadline(
    stated: float | None, exchange: Exchange, headers: dict[str, str], settings: KindSettings
) -> float:
    """A caller's time-out is often only a backstop, so it never lengthens the deadline of its kind."""
    timeout = exchange.seconds_left
    for name, value in headers.items():
        if name.lower() == "grpc-timeout" and (match := _GRPC_TIMEOUT.fullmatch(value.strip())):
            timeout = int(match[1]) * _UNIT_SECONDS[match[2]]
    seconds = settings.deadline_seconds if stated is None else stated
    return seconds if timeout is None else min(seconds, timeout)
