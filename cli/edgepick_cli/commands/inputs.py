"""Opens what a command reads, and checks where it will write, before it starts its work."""

from collections.abc import Iterable
from pathlib import Path

from edgepick_policy.errors import UserError
from edgepick_policy.files import check_writable
from edgepick_simulator.scenario.changes import parse_change
from edgepick_simulator.scenario.loading import Scenario, load_scenario


def open_scenario(name: str, changes: list[str] | None) -> Scenario:
    return load_scenario(name, dict(map(parse_change, changes or ())))


def check_output(path: Path, scenarios: Iterable[Scenario]) -> None:
    check_writable(path)
    for scenario in scenarios:
        if path.resolve() in map(Path.resolve, (scenario.file, *scenario.trace_files.values())):
            raise UserError(f"will not write {path}: the scenario is read from it")
