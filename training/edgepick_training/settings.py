"""How a policy is trained. The manual says where each value came from."""

from dataclasses import dataclass, replace
from typing import Literal

from edgepick_policy.learned.recipes import RecipeName

Algorithm = Literal["indexed", "dqn"]


@dataclass(frozen=True)
class Settings:
    """The defaults are recipe `fleet`'s. Rewards, σ and the priors are in the recipe's unit of value."""

    recipe: RecipeName = "fleet"
    algorithm: Algorithm = "indexed"
    seed: int = 0
    rounds: int = 240  # each plays some episodes, and then learns from the memory
    transitions_per_round: int = 8000
    transitions_per_episode: int = 2000  # more come from a sample of the devices, to keep the memory varied
    updates_per_round: int = 32
    batch_size: int = 512
    memory_size: int = 250_000  # transitions
    width: int = 64  # of both hidden layers
    learning_rate: float = 2e-3
    final_learning_rate: float = 2e-5
    target_period: int = 32  # updates between copies to the target networks
    averaging: float = 0.04  # how far the served weights move to the trained ones with each such copy
    gamma: float = 0.7  # for each of a device's decisions
    mean_prior: float = 0.05  # β1
    uncertainty_prior: float = 0.25  # β2
    sigma: float = 0.12  # σ of eq. 14, which falls to half over the run
    epsilon: float = 0.1  # DQN's chance of a random action at the start
    final_epsilon: float = 0.01  # reached halfway through the run
    harm_weight: float = 1.25  # times the cost that a task adds to others, which it is charged
    priced_harm_weight: float = 1.0  # the same for a task that also pays a price
    displacement_weight: float = 0.25  # times the cost of the detours that others take around it
    calm: float = 0.75  # how strongly calm episodes are favoured in the loss; 0 weighs all alike
    drop_surcharge: float = (
        1.5  # deadlines added to the cost of a drop, in the reward of a task that pays no price
    )
    largest_error: float = (
        4.0  # beyond it the loss grows linearly, so that a rare disaster cannot swamp a batch
    )
    largest_loss: float = 20.0  # no reward is lower than minus this
    steps_over_small_tasks: bool = True  # see rewards.successors
    keeps_ledger: bool = True
    checkpoints: int = 12
    validation_tasks: int = 40_000  # over all scenarios


FLEET = Settings()
PAPER = Settings(
    recipe="paper",
    rounds=400,
    transitions_per_round=1000,
    updates_per_round=100,
    batch_size=64,
    memory_size=50_000,
    learning_rate=1e-4,
    final_learning_rate=1e-4,
    target_period=200,
    averaging=1.0,
    gamma=0.9,
    mean_prior=2.0,
    uncertainty_prior=2.0,
    sigma=2.0,
    epsilon=1.0,
    harm_weight=0.0,
    displacement_weight=0.0,
    drop_surcharge=0.0,
    largest_error=1e9,
    largest_loss=1e9,
    calm=0.0,
    steps_over_small_tasks=False,
    keeps_ledger=False,
    checkpoints=20,
    validation_tasks=20_000,
)
SPECIALISING = replace(FLEET, learning_rate=5e-4)
ACROSS_FLEETS = replace(
    FLEET,
    rounds=1200,
    transitions_per_episode=1500,
    memory_size=500_000,
    checkpoints=5,
    validation_tasks=600_000,
)


def usual_settings(recipe: RecipeName, specialising: bool, across_fleets: bool) -> Settings:
    if recipe == "paper":
        return PAPER
    return ACROSS_FLEETS if across_fleets else SPECIALISING if specialising else FLEET
