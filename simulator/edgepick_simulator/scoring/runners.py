"""From a policy's name to its runner."""

from functools import partial
from pathlib import Path

from edgepick_policy.errors import UserError
from edgepick_policy.policy import load_policy
from edgepick_simulator.scoring.evaluation import BOUND, Runner, in_process
from edgepick_simulator.scoring.own_rules import OwnRule, load_rule, play_rule


def rule_runner(rule: OwnRule, name: str) -> Runner:
    return partial(play_rule, rule=rule, name=name)


def names_own_rule(name: str) -> bool:
    """Whether `name` reads `my_module:my_rule` or `file.py:my_rule`."""
    source, _, attribute = name.rpartition(":")
    return bool(source) and attribute.isidentifier() and not Path(name).is_file()


def runner_named(name: str) -> Runner | None:
    """A rule, `default`, a policy file, or `my_module:my_rule`. None stands for `bound`."""
    if name == BOUND:
        return None
    if names_own_rule(name):
        return rule_runner(load_rule(*name.rsplit(":", 1)), name)
    if name.endswith(".py"):
        raise UserError(f"say which function in {name} is the policy, as in {name}:my_rule")
    return in_process(load_policy(name))
