"""Changes to a scenario's keys, given apart from its file."""

import re
from typing import Any

from edgepick_policy.errors import UserError, suggestion
from edgepick_simulator.scenario.bounded_toml import MAX_DEPTH, MAX_STRING, parse_toml


def parse_change(text: str) -> tuple[str, Any]:
    """KEY=VALUE, with the value as in TOML. A bare word needs no quotes."""
    key, equals, value = text.partition("=")
    if not (equals and key.strip() and value.strip()):
        raise UserError(f"a change is KEY=VALUE, such as devices.count=80, and not {text!r}")
    try:
        return key.strip(), parse_toml(f"value = {value}")["value"]
    except ValueError:
        if len(value) > MAX_STRING:
            raise UserError(f"{key:.60}: a value may have at most {MAX_STRING:,} characters") from None
        return key.strip(), value.strip()


def change(tables: dict[str, Any], key: str, value: Any) -> None:
    """Sets a key such as `edges.count`. One of several groups is picked by its name or number."""
    *path, last = re.split(r"[.\[\]]+", key)
    if len(path) >= MAX_DEPTH:
        raise ValueError(f"{key:.60}: a key may have at most {MAX_DEPTH} parts")
    table: Any = tables
    while path:
        name = path.pop(0)
        table = table.setdefault(name, {})
        if isinstance(table, list) and table and all(isinstance(group, dict) for group in table):
            table = _pick_group(key, name, table, path)
        if not isinstance(table, dict):
            raise ValueError(f"{key}: {name} is not a table")
    table[last] = value


def _pick_group(key: str, name: str, groups: list[dict[str, Any]], path: list[str]) -> dict[str, Any]:
    named = {str(number): group for number, group in enumerate(groups)}
    named |= {group["name"]: group for group in reversed(groups) if isinstance(group.get("name"), str)}
    if path and path[0] in named:
        return named[path.pop(0)]
    if len(groups) == 1 and not (path and path[0].isdigit()):
        return groups[0]
    raise ValueError(f"{key}: say which group, as in {name}.0: {suggestion(path[0] if path else '', named)}")
