"""Says what each figure shows, and writes it as a PNG and a CSV."""

import csv
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from edgepick_policy.files import FileKind, replacing, starts_with
from edgepick_training.paper.design import Design, Point
from edgepick_training.paper.drawing import Panel, draw
from edgepick_training.paper.experiments import (
    Findings,
    deadline_points,
    device_points,
    untuned_learners,
    with_beta,
)
from edgepick_training.paper.tables import Learners, Row, reward_rows, score_rows, summary_rows, tuning_rows

REWARD = "reward for a task, slots"
REWARD_PANELS = (
    Panel("training_reward", "Training episodes, with exploration", REWARD),
    Panel("evaluation_reward", "Evaluation episodes, without", REWARD),
    Panel("evaluation_reward", "The same, close up", REWARD, near_bound=True),
)
SCORE_PANELS = (
    Panel("mean_delay_seconds", "Mean delay of finished tasks", "ms", 1e3),
    Panel("drop_rate", "Dropped", "%", 100),
    Panel("cost_above_bound_seconds", "Mean cost above the bound", "ms", 1e3, without=("local", "edge")),
)
_TABLE = FileKind(
    "a table from reproduce",
    starts_with(rb"(\w+,measure,policy,rule,mean,margin|algorithm,gamma,sigma,epsilon),[^\r\n]*\n"),
)
_PICTURE = FileKind(
    "a figure from reproduce, beside its table",
    lambda path: starts_with(rb"\x89PNG.*Matplotlib")(path) and _TABLE.recognises(path.with_suffix(".csv")),
)


def outputs(design: Design, out: Path) -> Iterator[tuple[Path, FileKind]]:
    """All that `write_figures` will write."""
    for name in ("3", *(["3-untuned"] if untuned_learners(design) else []), "4", "5", "6"):
        yield out / f"figure-{name}.png", _PICTURE
        yield out / f"figure-{name}.csv", _TABLE
    yield out / "summary.csv", _TABLE
    yield out / "tuning.csv", _TABLE


def _write_csv(path: Path, rows: Iterable[Sequence[object]]) -> Path:
    with replacing(path) as draft, draft.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows(
            [f"{cell:.6g}" if isinstance(cell, float) else cell for cell in row] for row in rows
        )
    return path


def write_figures(findings: Findings, out: Path) -> list[Path]:
    design, written, summary = findings.design, [], list[Row]()
    tuned = {str(name): settings for name, settings in findings.tuned.items()}

    def table(name: str, key: str, rows: Sequence[Row]) -> None:
        written.append(_write_csv(out / f"{name}.csv", [(key, *Row._fields[1:]), *rows]))

    def figure(name: str, title: str, key: str, panels: Sequence[Panel], rows: Sequence[Row]) -> None:
        title += f" ({design.name} run, {len(design.seeds)} seeds, 95% bands)"
        written.append(out / f"figure-{name}.png")
        with replacing(written[-1]) as draft:
            draft.write_bytes(draw(title, key.replace("_", ", "), panels, rows))
        table(f"figure-{name}", key, rows)

    def curves(name: str, title: str, learners: Learners) -> None:
        title += f", γ = {next(iter(learners.values())).gamma:g}"
        figure(name, title, "episode", REWARD_PANELS, list(reward_rows(findings, learners)))
        summary.extend(summary_rows(findings, learners, name))

    def scores(name: str, title: str, key: str, points: Sequence[Point]) -> None:
        rows = [row for point in points for row in score_rows(findings, tuned, point, getattr(point, key))]
        figure(name, title, key, SCORE_PANELS, rows)

    curves("3", "Figure 3: reward by episode", tuned)
    if untuned := {str(name): settings for name, settings in untuned_learners(design).items()}:
        curves("3-untuned", "Figure 3 with recipe paper untuned", untuned)
    betas = {f"beta {beta:g}": with_beta(tuned["indexed"], beta) for beta in sorted(design.betas)[::-1]}
    curves("4", "Figure 4: the indexed learner's reward by prior scale β", betas)
    scores("5", "Figure 5: delay by number of devices", "devices", device_points(design))
    scores("6", "Figure 6: delay by deadline", "deadline_seconds", deadline_points(design))
    table("summary", "figure", summary)
    return [*written, _write_csv(out / "tuning.csv", tuning_rows(findings))]
