"""The training loop: Algorithm 1 of the paper, shared by the indexed learner and DQN."""

from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, replace
from importlib.metadata import version
from itertools import count
from pathlib import PurePath
from typing import NamedTuple

import numpy as np
import torch

from edgepick_policy.errors import UserError
from edgepick_policy.learned.file import Model
from edgepick_policy.learned.network import Networks
from edgepick_policy.learned.recipes import layout_of
from edgepick_policy.policy import Policy, learned_policy
from edgepick_simulator.scenario.loading import Scenario
from edgepick_simulator.workload.episode import Episode, Purpose, draw_episode
from edgepick_training.learner import Learner
from edgepick_training.memory import Memory, Transitions
from edgepick_training.rollouts import roll_out, stretch_of
from edgepick_training.scaling import typical_features
from edgepick_training.settings import Settings
from edgepick_training.validation import Baseline, Validation

LONGEST_STRETCH = 4000  # tasks of a long episode that are played at a time
MAX_EPISODES_PER_ROUND = 32
MAX_MEMORY_BYTES = 1 << 30


class Syllabus(NamedTuple):
    """What a policy is trained on."""

    name: str
    scenario_for: Callable[[int], Scenario]  # for each training episode
    validation: Sequence[Scenario]

    @classmethod
    def of(cls, scenarios: Sequence[Scenario]) -> "Syllabus":
        names = ", ".join(PurePath(scenario.name).name for scenario in scenarios)
        return cls(names, lambda episode: scenarios[episode % len(scenarios)], scenarios)


class Progress(NamedTuple):
    round: int
    cost_seconds: float  # at the latest checkpoint
    best_cost_seconds: float
    best_round: int
    best_rule: Baseline
    best: Model
    latest: Model  # the latest checkpoint, whose cost is `cost_seconds`
    rewards: Sequence[float] = ()  # the mean in each episode of this round, which was played with exploration


def _play_round(
    policy: Policy, episodes: Iterator[Episode], settings: Settings, rng: np.random.Generator
) -> list[Transitions]:
    played: list[Transitions] = []
    while (
        sum(len(new.reward) for new in played) < settings.transitions_per_round
        and len(played) < MAX_EPISODES_PER_ROUND
    ):
        played.append(roll_out(stretch_of(next(episodes), LONGEST_STRETCH, rng), policy, settings, rng))
    return played


def train(
    syllabus: Syllabus, settings: Settings, start: Model | None = None
) -> Generator[Progress, None, None]:
    """Yields after every round, with the best checkpoint so far. `start` counts as the first checkpoint.

    After Ctrl-C it yields once more, so that the rounds since the last checkpoint count too.
    """
    torch.set_num_threads(1)  # more are slower on networks this small, and would change the sums' order
    seeds = np.random.SeedSequence(settings.seed)
    generator, rng = (
        torch.Generator().manual_seed(int(seeds.generate_state(1)[0])),
        np.random.default_rng(seeds),
    )
    validation = Validation(syllabus.validation, settings.seed, settings.validation_tasks)
    samples = [episode for episodes in validation.episodes for episode in episodes]
    if not any(len(episode.tasks) for episode in samples):
        raise UserError(f"{syllabus.name} has no tasks to learn from")
    layout = layout_of(settings.recipe, len(samples[0].edge_ids))
    scaling = (
        typical_features(samples) if layout.scales_features else np.ones(len(layout.features), np.float32)
    )
    learner = Learner(settings, layout, generator, start.with_current_features().networks if start else None)
    memory = Memory(min(settings.memory_size, MAX_MEMORY_BYTES // (8 * len(scaling))), generator)
    episodes = (draw_episode(syllabus.scenario_for(i), settings.seed, i, Purpose.TRAINING) for i in count())

    def model_of(networks: Networks) -> Model:
        return Model(settings.recipe, layout.features, networks, scaling, settings.keeps_ledger)

    def checkpoint(number: int, last: Progress | None) -> Progress:
        model = model_of(learner.served())
        cost = validation.cost_seconds(learned_policy(model, "checkpoint"))
        if last and not cost < last.best_cost_seconds:
            return last._replace(cost_seconds=cost, latest=model)
        training = {
            "edgepick": version("edgepick"),
            "scenarios": syllabus.name,
            "started_from": start.version if start else None,
            "settings": asdict(settings),
            "chosen_round": number,
            "validation_cost_seconds": cost,
            "best_rule": validation.best_rule._asdict(),
        }
        model = replace(model, training=training)
        return Progress(number, cost, cost, number, validation.best_rule, best=model, latest=model)

    def learn_from_round(number: int, pool: ThreadPoolExecutor) -> list[float]:
        """Episodes are played in a thread, with a copy of the weights, while the memory is learned from."""
        learner.set_progress(number / settings.rounds)
        policy = learned_policy(model_of(learner.exploring()), "exploring", learner.epsilon)
        played = pool.submit(_play_round, policy, episodes, settings, rng)
        for _ in range(settings.updates_per_round if len(memory) else 0):
            learner.update(memory.sample(settings.batch_size))
        for transitions in played.result():
            memory.add(transitions)
        if not len(memory):
            raise UserError(f"{syllabus.name} is too short to learn from: no device places two tasks")
        return [float(new.reward.mean()) for new in played.result() if len(new.reward)]

    progress, done, scored = checkpoint(0, None), 0, 0
    yield progress
    try:
        with ThreadPoolExecutor(1) as pool:
            for number in range(1, settings.rounds + 1):
                rewards, done = learn_from_round(number, pool), number
                if number * settings.checkpoints % settings.rounds < settings.checkpoints:
                    progress, scored = checkpoint(number, progress), number
                yield progress._replace(round=number, rewards=rewards)
    except KeyboardInterrupt:
        if done > scored:
            yield checkpoint(done, progress)._replace(round=done)
        raise
