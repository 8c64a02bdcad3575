"""Shows a training run's progress, and what it wrote however it ends."""

import signal
from typing import TYPE_CHECKING

from edgepick_cli.output.display import messages, note_first_run, progress_bar, seconds_format
from edgepick_training.api import TrainingRun

if TYPE_CHECKING:  # importing it loads torch, which may be missing
    from edgepick_training.trainer import Progress


def _beside_baseline(cost_seconds: float, progress: "Progress") -> str:
    baseline = progress.best_rule
    unit, time = seconds_format(baseline.cost_seconds)
    best = f"best baseline ({baseline.name}) {time(baseline.cost_seconds)} {unit}"
    return f"cost {time(cost_seconds)} {unit}, {best}"


def follow(training: TrainingRun) -> None:
    note_first_run()
    rounds, bar, shown_cost = training.settings.rounds, progress_bar(), None
    line = bar.add_task("Scoring the baselines", total=rounds)

    def show(progress: "Progress") -> None:
        nonlocal shown_cost
        status = _beside_baseline(progress.cost_seconds, progress)
        bar.update(line, completed=progress.round, description=status)
        if bar.disable and shown_cost != progress.cost_seconds:
            messages.print(f"Round {progress.round} of {rounds}: {status}")
        shown_cost = progress.cost_seconds

    signal.signal(signal.SIGTERM, signal.default_int_handler)  # how containers and job queues stop a run
    try:
        with bar:
            training.run(show)
    finally:
        if training.latest:
            messages.print(_what_was_written(training, training.latest))


def _what_was_written(training: TrainingRun, latest: "Progress") -> str:
    if not (path := training.saver.path):
        return "Wrote nothing, as nothing had been learned yet."
    kept = "" if path == training.out else f" The run did not finish, so {training.out} is as it was."
    status = _beside_baseline(latest.best_cost_seconds, latest)
    return f"Wrote {path}, from round {latest.best_round}.{kept} On validation episodes: {status}"
