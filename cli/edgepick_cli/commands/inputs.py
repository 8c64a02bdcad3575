"""Opens the scenario that a command names."""

from edgepick_simulator.scenario.changes import parse_change
from edgepick_simulator.scenario.loading import Scenario, load_scenario


def open_scenario(name: str, changes: list[str] | None) -> Scenario:
    return load_scenario(name, dict(map(parse_change, changes or ())))
