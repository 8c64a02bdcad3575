"""The `train` command."""

from pathlib import Path
from typing import Literal

from edgepick_cli.commands.options import Changes, Count, Seed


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
        The policy file to write. Only a run that finishes replaces an earlier policy.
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
    from edgepick_cli.commands.inputs import open_scenario
    from edgepick_cli.commands.training_run import follow
    from edgepick_training.api import TrainingRun

    scenarios = [open_scenario(name, changes) for name in scenario]
    training = TrainingRun(
        scenarios,
        out,
        algorithm=algorithm,
        recipe=recipe,
        from_scratch=from_scratch,
        random_fleets=random_fleets,
        rounds=rounds,
        seed=seed,
    )
    follow(training)
