"""The `train` command."""

from importlib.util import find_spec
from pathlib import Path
from typing import Literal

from edgepick_cli.options import Changes, Count, Seed
from edgepick_policy.errors import UserError


def train(
    *scenario: str,
    out: Path,
    algorithm: Literal["indexed", "dqn"] = "indexed",
    recipe: Literal["fleet", "paper"] = "fleet",
    from_scratch: bool = False,
    random_fleets: bool = False,
    rounds: Count = None,
    seed: Seed = 0,
    changes: Changes = None,
) -> None:
    """Learn a policy for one or more scenarios. Ctrl-C keeps the best checkpoint so far.

    Parameters
    ----------
    scenario
        TOML files or built-in names.
    out
        The policy file to write.
    algorithm
        How to explore: by the paper's index, or ε-greedy.
    recipe
        fleet decides best. paper has only the paper's inputs, reward and settings.
    from_scratch
        Start afresh, and not from the bundled policy. Recipe paper always does.
    random_fleets
        Train across random fleets in place of scenarios, as the bundled policy was.
    rounds
        How long to train. Each round plays some episodes and learns from them.
    seed
        The same seed gives the same weights.
    changes
        KEY=VALUE, to change a key of the scenario, such as devices.count=80. Repeat it for several.
    """
    if bool(scenario) == random_fleets:
        raise UserError("name at least one scenario to train on, or else give --random-fleets")
    if random_fleets and recipe == "paper":
        raise UserError("recipe paper learns one fixed fleet, so it cannot take --random-fleets")
    if find_spec("torch") is None:
        raise UserError("training needs torch: pip install 'edgepick[train]'")

    from dataclasses import replace

    from edgepick_cli.inputs import check_output, open_scenario

    scenarios = [open_scenario(name, changes) for name in scenario]
    check_output(out, scenarios)

    from edgepick_cli.training_run import follow
    from edgepick_policy.policy import DEFAULT_POLICY_FILE
    from edgepick_policy.policy_file import read_model
    from edgepick_training import fleets, settings, trainer

    start = None if from_scratch or recipe == "paper" else read_model(DEFAULT_POLICY_FILE)
    usual = settings.usual_settings(recipe, specialising=start is not None, across_fleets=random_fleets)
    chosen = replace(usual, algorithm=algorithm, seed=seed, rounds=rounds or usual.rounds)
    syllabus = fleets.random_fleets(seed) if random_fleets else trainer.Syllabus.of(scenarios)
    follow(trainer.train(syllabus, chosen, start), chosen.rounds, out)
