"""A rule's parameters: the keyword arguments of its function, or of its class."""

import json
from collections.abc import Callable, Mapping
from inspect import Parameter, signature
from numbers import Real
from typing import Any

from edgepick_policy.errors import UserError

RULE_TABLE = "rule"  # `--set` and `--vary` take a parameter as a key of this table
GENERATOR = "rng"


def split_changes(changes: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """The changes to the scenario, and the rules' parameters."""
    of_scenario, parameters = {}, {}
    for key, value in changes.items():
        table, _, name = key.partition(".")
        if table != RULE_TABLE:
            of_scenario[key] = value
            continue
        if not name.isidentifier():
            raise UserError(f"{key:.60}: a rule's parameter is written as {RULE_TABLE}.NAME")
        try:
            json.dumps(value)  # as it travels in a job
        except TypeError:
            raise UserError(f"{key:.60}: put a date or a time in quotes") from None
        parameters[name] = value
    return of_scenario, parameters


class Parameters:
    """Those that a rule declares."""

    def __init__(self, rule: Callable[..., Any], is_class: bool) -> None:
        try:
            declared = list(signature(rule).parameters.values())
        except (TypeError, ValueError):  # compiled code may have no signature
            declared = []
        declared = declared if is_class else declared[1:]  # the first is the query
        named = [p for p in declared if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY)]
        self.defaults = {p.name: p.default for p in named}
        # A default is the rule's own choice of generator, and may be of another type than ours.
        self.wants_generator = self.defaults.get(GENERATOR) is Parameter.empty
        self.defaults.pop(GENERATOR, None)
        self._takes_any = any(p.kind == p.VAR_KEYWORD for p in declared)
        self._is_decorated = hasattr(rule, "__wrapped__")  # the decorator may supply what looks missing

    def __contains__(self, name: str) -> bool:
        return name in self.defaults or (self._takes_any and name != GENERATOR)

    def check(self, values: Mapping[str, Any], policy: str) -> None:
        for name, default in self.defaults.items():
            if name not in values:
                if default is Parameter.empty and not self._is_decorated:
                    raise UserError(f"policy {policy} needs a value for its parameter {name!r}")
            elif isinstance(default, Real) and isinstance(values[name], str):
                wanted = "true or false" if isinstance(default, bool) else "a number"
                raise UserError(
                    f"parameter {name!r} of policy {policy} is {wanted}, not {values[name]!r:.60}"
                )
