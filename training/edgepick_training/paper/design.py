"""What the experiments run, and at what size. docs/figures/paper.md gives the reasons."""

from dataclasses import dataclass, replace
from typing import NamedTuple

from edgepick_training.settings import PAPER, Algorithm, Settings

ALGORITHMS: tuple[Algorithm, ...] = ("indexed", "dqn")


class Point(NamedTuple):
    """Scenario `paper`, with the two keys that the paper varies."""

    devices: int = 20
    deadline_seconds: float = 1.0


@dataclass(frozen=True)
class Design:
    name: str
    settings: Settings  # before tuning
    untuned: Settings | None  # for a second figure 3, with no setting chosen here
    seeds: tuple[int, ...]  # each has its own training, validation and evaluation episodes
    tuning_seeds: tuple[int, ...]
    episodes: int  # of evaluation, for each seed
    gammas: tuple[float, ...]
    explorations: tuple[float, ...]  # tried with each γ: shares of the recipe's σ, or of DQN's first ε
    betas: tuple[float, ...]
    devices: tuple[int, ...]
    deadlines_seconds: tuple[float, ...]


FULL = Design(
    name="full",
    settings=replace(PAPER, rounds=120, checkpoints=12, validation_tasks=6000),
    untuned=PAPER,
    seeds=(0, 1, 2, 3, 4),
    tuning_seeds=(100, 101),
    episodes=20,
    gammas=(0.25, 0.5, 0.9),
    explorations=(1.0, 0.25),
    betas=(0.5, 1.0, 1.5, 2.0),
    devices=(10, 15, 20, 25, 30),
    deadlines_seconds=(0.4, 0.7, 1.0, 1.5),
)
# At the paper's learning rate, runs this short would learn nothing.
QUICK = replace(
    FULL,
    name="quick",
    settings=replace(
        PAPER,
        rounds=36,
        updates_per_round=50,
        target_period=50,
        learning_rate=1e-3,
        final_learning_rate=1e-3,
        checkpoints=6,
        validation_tasks=2000,
    ),
    untuned=None,
    seeds=(0, 1, 2),
    tuning_seeds=(100,),
    episodes=5,
    gammas=(0.5,),
    devices=(10, 20, 30),
    deadlines_seconds=(0.4, 1.0, 1.5),
)
