"""Shows a training run's progress, and writes its best checkpoint however it ends."""

from collections.abc import Iterator
from pathlib import Path

from edgepick_cli.display import messages, note_first_run, progress_bar, seconds_format
from edgepick_policy.policy_file import write_model
from edgepick_training.trainer import Progress


def _beside_rule(cost_seconds: float, progress: Progress) -> str:
    rule = progress.best_rule
    unit, time = seconds_format(rule.cost_seconds)
    return f"cost {time(cost_seconds)} {unit}, best rule ({rule.name}) {time(rule.cost_seconds)} {unit}"


def follow(run: Iterator[Progress], rounds: int, out: Path) -> None:
    note_first_run()
    latest = None
    try:
        with progress_bar() as bar:
            line = bar.add_task("Scoring the rules", total=rounds)
            for progress in run:
                previous, latest = latest, progress
                status = _beside_rule(progress.cost_seconds, progress)
                bar.update(line, completed=progress.round, description=status)
                if bar.disable and (previous is None or previous.cost_seconds != progress.cost_seconds):
                    messages.print(f"Round {progress.round} of {rounds}: {status}")
    finally:
        if latest:
            write_model(latest.best, out)
            status = _beside_rule(latest.best_cost_seconds, latest)
            messages.print(f"Wrote {out}, from round {latest.best_round}. On validation episodes: {status}")
