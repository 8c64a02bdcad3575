"""Trains a policy and saves it, for `edgepick train` and for a script."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, get_args

from edgepick_policy.errors import UserError, suggestion
from edgepick_policy.extras import install_line
from edgepick_policy.files import check_outputs, is_vacant
from edgepick_policy.learned.file import read_model
from edgepick_policy.learned.recipes import RecipeName
from edgepick_policy.policy import DEFAULT_POLICY_FILE
from edgepick_simulator.api import AnyScenario, as_scenario, whole_number
from edgepick_training.saving import POLICY_FILE, Saver
from edgepick_training.settings import Algorithm, usual_settings

if TYPE_CHECKING:
    from edgepick_training.trainer import Progress


class TrainingRun:
    """Checks what was asked for when it is made, and learns when it is run."""

    def __init__(
        self,
        scenarios: Sequence[AnyScenario],
        out: Path,
        *,
        algorithm: Algorithm,
        recipe: RecipeName,
        from_scratch: bool,
        random_fleets: bool,
        rounds: int | None,
        seed: int,
    ) -> None:
        for name, value, known in (("algorithm", algorithm, Algorithm), ("recipe", recipe, RecipeName)):
            if value not in get_args(known):
                raise UserError(
                    f"there is no {name} named {value!r}: {suggestion(str(value), get_args(known))}"
                )
        if bool(scenarios) == random_fleets:
            raise UserError("name at least one scenario to train on, or else give --random-fleets")
        if random_fleets and recipe == "paper":
            raise UserError("recipe paper learns one fixed fleet, so it cannot take --random-fleets")
        if find_spec("torch") is None:
            raise UserError(f"training needs torch: {install_line('train')}")
        self._scenarios = [as_scenario(scenario) for scenario in scenarios]
        self._start = None if from_scratch or recipe == "paper" else read_model(DEFAULT_POLICY_FILE)
        inputs = [file for scenario in self._scenarios for file in scenario.files]
        check_outputs([(out, POLICY_FILE)], [*inputs, DEFAULT_POLICY_FILE if self._start else None])
        usual = usual_settings(recipe, specialising=self._start is not None, across_fleets=random_fleets)
        self.settings = replace(
            usual,
            algorithm=algorithm,
            seed=whole_number("seed", seed, 0),
            rounds=usual.rounds if rounds is None else whole_number("rounds", rounds, 1),
        )
        self.out, self.saver = out, Saver(out)
        self.latest: Progress | None = None

    def run(self, on_progress: "Callable[[Progress], object] | None") -> "Progress":
        """Keeps the best checkpoint however it ends, but replaces an earlier policy only if it finishes."""
        from edgepick_training import fleets, trainer  # torch takes seconds to load, and may be missing

        seed, scenarios = self.settings.seed, self._scenarios
        syllabus = trainer.Syllabus.of(scenarios) if scenarios else fleets.random_fleets(seed)
        rounds = trainer.train(syllabus, self.settings, self._start)
        latest = self._keep(next(rounds))
        try:
            if on_progress:
                on_progress(latest)
            for latest in map(self._keep, rounds):
                if on_progress:
                    on_progress(latest)
        except BaseException as stop:
            if isinstance(stop, KeyboardInterrupt):
                with suppress(KeyboardInterrupt):  # unless the trainer has heard it already
                    latest = self._keep(rounds.throw(stop))
            if is_vacant(self.out) and (latest.best_round or self._start):
                self.saver.finish(latest.best)
            raise
        self.saver.finish(latest.best)
        return latest

    def _keep(self, progress: "Progress") -> "Progress":
        if progress.best_round:
            self.saver.keep(progress.best)
        self.latest = progress
        return progress


def train(
    *scenarios: AnyScenario,
    out: str | Path,
    algorithm: Algorithm = "indexed",
    recipe: RecipeName = "fleet",
    from_scratch: bool = False,
    random_fleets: bool = False,
    rounds: int | None = None,
    seed: int = 0,
    on_progress: "Callable[[Progress], object] | None" = None,
) -> "Progress":
    """Learns a policy as `edgepick train` does, and writes it to `out`.

    `on_progress` is called before the first round and after each. The last progress is returned.
    """
    return TrainingRun(
        scenarios,
        Path(out),
        algorithm=algorithm,
        recipe=recipe,
        from_scratch=from_scratch,
        random_fleets=random_fleets,
        rounds=rounds,
        seed=seed,
    ).run(on_progress)
