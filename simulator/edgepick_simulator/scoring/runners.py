"""From a policy's name to what plays it."""

from functools import partial
from pathlib import Path

from edgepick_policy.errors import UserError
from edgepick_policy.policy import load_policy
from edgepick_simulator.scoring.evaluation import BOUND, Player, in_process
from edgepick_simulator.scoring.own_rules import OwnRule, load_rule, play_rule


def rule_player(rule: OwnRule, name: str) -> Player:
    return partial(play_rule, rule=rule, name=name)


def names_own_rule(name: str) -> bool:
    """Whether `name` reads `my_module:my_rule` or `file.py:my_rule`."""
    source, _, attribute = name.rpartition(":")
    return bool(source) and attribute.isidentifier() and not Path(name).is_file()


def player_named(name: str) -> Player | None:
    """A rule, `default`, a policy file, or `my_module:my_rule`. None stands for `bound`."""
    if name == BOUND:
        return None
    if names_own_rule(name):
        return rule_player(load_rule(*name.rsplit(":", 1)), name)
    if name.endswith(".py"):
        raise UserError(f"say which function in {name} is the policy, as in {name}:my_rule")
    return in_process(load_policy(name))
