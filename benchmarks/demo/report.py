"""Counts the deadlines met in each second, and shows them as a table and a picture."""

from collections.abc import Sequence
from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from benchmarks.demo.plan import KINDS, PHASES, Arrival

Row = dict[str, int | str]  # a second and a kind, its tasks, and how many of those each balancer met
COLOURS = {"edgepick": "#0b6bcb", "HAProxy": "#d9730d"}
EMULATED = (
    "Each request runs all-MiniLM-L6-v2 in KServe, then sleeps to emulate its machine's speed. "
    "All run on one computer."
)
RIVAL = (
    "HAProxy has health checks and a retry, and serves short tasks first. An idle device runs a task itself."
)
_STEP_SECONDS = 2  # of the picture; one second holds too few tasks


def count(arrivals: Sequence[Arrival], met: dict[str, list[bool]]) -> list[Row]:
    """A task counts in the second in which it arrived."""
    rows: list[Row] = []
    for second in range(PHASES[-1].end):
        for kind in KINDS:
            tasks = [
                i for i, each in enumerate(arrivals) if each.seconds // 1 == second and each.kind == kind
            ]
            counts = {name: sum(results[i] for i in tasks) for name, results in met.items()}
            rows.append({"second": second, "kind": kind, "tasks": len(tasks), **counts})
    return rows


def _total(rows: list[Row], column: str, start: int, end: int) -> int:
    return sum(int(row[column]) for row in rows if start <= int(row["second"]) < end)


def _share(rows: list[Row], name: str, start: int, end: int) -> float:
    return _total(rows, name, start, end) / _total(rows, "tasks", start, end)


def table(rows: list[Row]) -> str:
    def line(label: str, some: list[Row], start: int, end: int) -> str:
        shares = "".join(f"{_share(some, name, start, end):10.1%}" for name in COLOURS)
        return f"{label:34}{_total(some, 'tasks', start, end):6}{shares}"

    lines = [f"{'Deadlines met':34}{'tasks':>6}" + "".join(f"{name:>10}" for name in COLOURS)]
    lines += [line(f"{each.name}, {each.demand:.0%} demand", rows, each.start, each.end) for each in PHASES]
    lines.append(line("the whole run", rows, 0, PHASES[-1].end))
    for kind in KINDS:
        lines.append(line(f"  {kind}s", [row for row in rows if row["kind"] == kind], 0, PHASES[-1].end))
    return "\n".join(lines)


def draw(rows: list[Row], path: Path) -> None:
    figure = Figure(figsize=(9, 4.2), dpi=150, layout="constrained")
    axes = figure.subplots()
    # No step spans two phases.
    starts = [second for each in PHASES for second in range(each.start, each.end - 1, _STEP_SECONDS)]
    steps = list(zip(starts, [*starts[1:], PHASES[-1].end], strict=True))
    for (name, colour), width in zip(COLOURS.items(), (3, 1.8), strict=True):
        shares = [_share(rows, name, *step) for step in steps]
        axes.stairs(shares, [*starts, PHASES[-1].end], baseline=None, color=colour, lw=width, label=name)
    for phase in PHASES:
        middle, text = (phase.start + phase.end) / 2, {"ha": "center", "size": 10}
        if phase.frozen or phase.demand > 1:
            axes.axvspan(phase.start, phase.end, color="0.93", zorder=0)
        axes.text(middle, 1.06, f"{phase.name}\n{phase.demand:.0%} demand", **text)
        for (name, colour), height in zip(COLOURS.items(), (0.13, 0.04), strict=True):
            share = _share(rows, name, phase.start, phase.end)
            axes.text(middle, height, f"{share:.1%}", color=colour, weight="bold", ha="center", size=12)
    axes.set(xlim=(0, PHASES[-1].end), ylim=(0, 1.03))
    axes.set_xlabel("Seconds", size=11)
    axes.set_ylabel("Deadlines met", size=12)
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(loc="lower left", bbox_to_anchor=(0, 0.22), frameon=False, fontsize=11, handlelength=1)
    figure.supxlabel(f"{EMULATED}\n{RIVAL}", size=9.5, color="0.3")
    figure.savefig(path, format="png")
