"""Trains the bundled policy's recipe again, briefly, with one part taken away at a time."""

from collections import deque
from concurrent.futures import Executor
from dataclasses import replace
from pathlib import Path

from edgepick_policy.learned.file import write_model

SEEDS = range(1, 6)
BRIEF = {"rounds": 100, "checkpoints": 1, "validation_tasks": 1}  # one episode of each validation fleet
VALIDATION_FLEETS = 20
VARIANTS = {
    "everything": {},
    "without the ledger": {"keeps_ledger": False},
    "without reward shaping": {"harm_weight": 0.0, "displacement_weight": 0.0, "drop_surcharge": 0.0},
    "ε-greedy in place of the index": {"algorithm": "dqn"},
    "no learning": {"algorithm": "dqn", "rounds": 1, "learning_rate": 0.0, "final_learning_rate": 0.0},
}


def _train(variant: str, seed: int, path: Path) -> None:
    from edgepick_training.fleets import random_fleets
    from edgepick_training.settings import ACROSS_FLEETS
    from edgepick_training.trainer import train

    settings = replace(ACROSS_FLEETS, seed=seed, **BRIEF | VARIANTS[variant])
    (last,) = deque(train(random_fleets(seed, VALIDATION_FLEETS), settings), 1)
    write_model(last.best, path)


def ablated_policies(folder: Path, pool: Executor) -> dict[str, list[Path]]:
    """The policy files of each variant. Those already in `folder` are not trained again."""
    folder.mkdir(parents=True, exist_ok=True)
    paths = {name: [folder / f"{n}-{seed}.safetensors" for seed in SEEDS] for n, name in enumerate(VARIANTS)}
    runs = [
        pool.submit(_train, name, seed, path)
        for name in VARIANTS
        for seed, path in zip(SEEDS, paths[name], strict=True)
        if not path.exists()
    ]
    for run in runs:
        run.result()
    return paths
