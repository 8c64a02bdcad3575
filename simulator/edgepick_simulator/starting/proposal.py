"""A `[tasks.trace]` table in the making, with its comments."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from edgepick_simulator.calibration.toml_text import line, quoted
from edgepick_simulator.traces.spec import TraceSpec
from edgepick_simulator.traces.tasks import TaskTrace, read_tasks

UNKNOWN = "?"  # a unit or a column that the user must fill in
WORK_KEYS = ("cycles", "cycles_per_bit", "run_time")
MAX_LISTED = 8  # columns in one comment

Sample = dict[str, list[str]]  # each column's first values


@dataclass
class Proposal:
    trace: Path
    source: str  # what the file was taken for
    sample: Sample
    is_of_requests: bool = False
    keys: dict[str, Any] = field(default_factory=dict)  # those that are in use
    lines: list[str] = field(default_factory=list)
    todo: list[str] = field(default_factory=list)
    named: set[str] = field(default_factory=set)  # the columns that the lines mention
    mean_mbit: dict[str, float] = field(default_factory=dict)  # of "size" and "result", if no column has them

    def use(self, key: str, value: Any, comment: str = "") -> None:
        self.keys[key] = value
        self._write("", key, value, comment)

    def offer(self, key: str, value: Any, comment: str = "") -> None:
        """A key that the user may turn on."""
        self._write("# ", key, value, comment)

    def note(self, text: str) -> None:
        self.lines.append(f"# {text}")

    def mark(self, doubt: str) -> None:
        self.todo.append(doubt)
        self.note(f"TODO {doubt}")

    def read(self, **changes: Any) -> TaskTrace:
        spec = TraceSpec.model_validate(self.keys | {"path": str(self.trace)} | changes)
        return read_tasks(spec, Path())

    def _write(self, prefix: str, key: str, value: Any, comment: str) -> None:
        if key != "where" and isinstance(value, dict):
            self.named.add(value["column"])
        self.lines.append(prefix + line(key, value, comment))


def listed(names: list[str]) -> str:
    more = f" and {len(names) - MAX_LISTED} more" if len(names) > MAX_LISTED else ""
    return ", ".join(map(quoted, names[:MAX_LISTED])) + more
