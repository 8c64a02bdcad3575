"""Draws docs/figures/why.png: the bundled policy beside the best rule or rival and the bound, by scenario."""

from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from benchmarks.quality.baselines import Match, matches
from edgepick_policy.policy import load_policy
from edgepick_simulator.scenario.loading import load_scenario

PICTURE = Path(__file__).parents[2] / "docs" / "figures" / "why.png"
SCENARIOS = ("paper", "standard", "busy", "crowded", "uneven", "warehouse", "headsets", "cellular")
EPISODES = 20
BLUE, GREY, INK = "#0b6bcb", "#b4bcc6", "#1c2128"
BAR = 0.38
BEST_LABEL = "the best rule or rival for each scenario"


def draw_costs(axes: Axes, found: list[Match]) -> None:
    for row, match in enumerate(found):
        best = match.best.mean_cost_seconds
        margin = (match.policy.cost_margin(match.best) or 0) / best
        axes.barh(row - BAR / 2, 1, BAR, color=GREY, label=BEST_LABEL)
        axes.barh(row + BAR / 2, match.cost_ratio, BAR, xerr=margin, color=BLUE, ecolor=INK, label="edgepick")
        bound = match.bound.mean_cost_seconds / best
        label = "bound: no policy can cost less"
        axes.plot([bound] * 2, [row - BAR, row + BAR], color="#e66100", linewidth=2.5, label=label)
        axes.text(0.01, row - BAR / 2, f"{best * 1e3:.3g} ms, {match.best.policy}", va="center", size=8.5)
        cost = f"{match.policy.mean_cost_seconds * 1e3:.3g} ms"
        axes.text(0.01, row + BAR / 2, cost, va="center", size=8.5, color="white")
        change = f"{match.cost_ratio - 1:+.1%}".replace("-", "−")
        axes.text(max(1, match.cost_ratio + margin) + 0.015, row + BAR / 2, change, va="center", color=BLUE)
    axes.set_xlim(0, max(1, *(match.cost_ratio for match in found)) + 0.15)  # with room for the labels
    axes.set_title("Mean cost, as a share of the best baseline's", loc="left", size=11)
    axes.xaxis.set_major_formatter(PercentFormatter(1))


def draw_drops(axes: Axes, found: list[Match]) -> None:
    for side, colour, scores in ((-1, GREY, [m.best for m in found]), (1, BLUE, [m.policy for m in found])):
        rates = [score.drop_rate for score in scores]
        bars = axes.barh([row + side * BAR / 2 for row in range(len(found))], rates, BAR, color=colour)
        axes.bar_label(bars, [f"{rate:.2%}" for rate in rates], padding=3, size=8.5)
    axes.margins(x=0.25)
    axes.set_title("Tasks that miss their deadline", loc="left", size=11)
    axes.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))


def main() -> None:
    policy = load_policy("default")
    found = [matches(load_scenario(name), EPISODES, [policy])[0] for name in SCENARIOS]

    figure = Figure((9.5, 5.4), layout="constrained")
    costs, drops = figure.subplots(1, 2, sharey=True, width_ratios=(2, 1))
    draw_costs(costs, found)
    draw_drops(drops, found)
    costs.set_yticks(range(len(found)), SCENARIOS)
    costs.set_ylim(len(found) - 0.5, -0.5)
    for axes in (costs, drops):
        axes.spines[["top", "right"]].set_visible(False)
        axes.tick_params(left=False)
    handles, labels = costs.get_legend_handles_labels()
    legend = dict(zip(labels, handles, strict=True))
    figure.legend(
        [*legend.values()][::-1], [*legend][::-1], loc="outside upper center", ncols=3, frameon=False
    )
    note = f"Simulated, {EPISODES} episodes each. Cost is the delay, or twice the deadline for a miss."
    figure.supxlabel(f"{note} Whiskers: paired 95% confidence intervals.", size=9, color="#636c76")
    figure.savefig(PICTURE, dpi=150)
    print(f"Drew {PICTURE} for policy {policy.version}")


if __name__ == "__main__":
    main()
