"""From a policy's name to its runner."""

from functools import partial
from os.path import isfile
from pathlib import Path

from edgepick_policy.errors import UserError, suggestion
from edgepick_policy.policy import DEFAULT_POLICY_FILE, load_policy
from edgepick_simulator.rivals.catalogue import RIVALS
from edgepick_simulator.scoring.evaluation import BASELINES, BOUND, Runner, in_process, rival_runner
from edgepick_simulator.scoring.own_rules import OwnRule, load_rule, play_rule, rule_file


def rule_runner(rule: OwnRule, name: str) -> Runner:
    return partial(play_rule, rule=rule, name=name)


def names_own_rule(name: str) -> bool:
    """Whether `name` reads `my_module:my_rule` or `file.py:my_rule`."""
    source, _, attribute = name.rpartition(":")
    return bool(source) and attribute.isidentifier() and not isfile(name)


def policy_file(name: str) -> Path | None:
    """The file that a policy is read from, if there is one."""
    if names_own_rule(name):
        return rule_file(name.rpartition(":")[0])
    if name in (BOUND, *BASELINES):
        return None
    return DEFAULT_POLICY_FILE if name == "default" else Path(name)


def runner_named(name: str) -> Runner | None:
    """A rule, a rival, `default`, a policy file, or `my_module:my_rule`. None stands for `bound`."""
    if name == BOUND:
        return None
    if name in RIVALS:
        return rival_runner(name)
    if names_own_rule(name):
        return rule_runner(load_rule(*name.rsplit(":", 1)), name)
    if name.endswith(".py"):
        raise UserError(f"say which function in {name} is the policy, as in {name}:my_rule")
    path, known = Path(name), ("default", *BASELINES, BOUND)
    if name not in known and path.name == name and not path.suffix and not isfile(name):
        raise UserError(f"there is no policy file, rule or rival named {name!r}: {suggestion(name, known)}")
    return in_process(load_policy(name))
