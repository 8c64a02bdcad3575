"""From a policy's name to its runner."""

from collections.abc import Mapping
from os.path import isfile
from pathlib import Path
from typing import Any

from edgepick_policy.errors import UserError, suggestion
from edgepick_policy.policy import DEFAULT_POLICY_FILE, load_policy
from edgepick_simulator.rivals.catalogue import RIVALS
from edgepick_simulator.scoring.evaluation import BASELINES, BOUND, Runner, in_process, rival_runner
from edgepick_simulator.scoring.own_rules.loading import load_rule, rule_file
from edgepick_simulator.scoring.own_rules.playing import RuleRunner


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
        return RuleRunner(load_rule(*name.rsplit(":", 1)), name)
    if name.endswith(".py"):
        raise UserError(f"say which function in {name} is the policy, as in {name}:my_rule")
    path, known = Path(name), ("default", *BASELINES, BOUND)
    if name not in known and path.name == name and not path.suffix and not isfile(name):
        raise UserError(f"there is no policy file, rule or rival named {name!r}: {suggestion(name, known)}")
    return in_process(load_policy(name))


def with_parameters(
    runners: Mapping[str, Runner | None], values: Mapping[str, Any]
) -> dict[str, Runner | None]:
    """Gives each of the user's own rules the parameters that it takes. One that none takes is refused."""
    own = {name: runner for name, runner in runners.items() if isinstance(runner, RuleRunner)}
    for key in values:
        if not own:
            raise UserError(f"{key!r:.60} is a parameter for a rule of your own, and no policy here is one")
        if not any(key in runner.parameters for runner in own.values()):
            known = (name for runner in own.values() for name in runner.parameters.defaults)
            raise UserError(
                f"there is no parameter {key!r:.60} in {' or '.join(own)}: {suggestion(key, known)}"
            )
    return {**runners, **{name: runner.given(values) for name, runner in own.items()}}
