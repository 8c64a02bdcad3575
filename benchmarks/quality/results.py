"""Measures the bundled policy, and writes docs/figures/results.md. `make results` runs it."""

import argparse
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Executor, ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from string import Template

import numpy as np

from benchmarks.harness.asking import decide
from benchmarks.harness.tables import table, without_targets
from benchmarks.quality.ablations import BRIEF, SEEDS, ablated_policies
from benchmarks.quality.baselines import SEED, Match, geometric_mean, matches, resampled, with_interval
from benchmarks.quality.features import FLEETS as FEATURE_FLEETS
from benchmarks.quality.features import feature_tables
from benchmarks.quality.production import production_tables
from benchmarks.quality.unseen_fleets import (
    background_load_fleets,
    basic_fleet,
    hardware_fleet,
    with_wrong_work,
)
from edgepick_policy.files import replacing
from edgepick_policy.model.discipline import Discipline
from edgepick_policy.model.placement import on_edge
from edgepick_policy.policy import load_policy
from edgepick_policy.query import Edge, Query
from edgepick_simulator.scenario.loading import Scenario, load_scenario

ROOT = Path(__file__).parents[2]
SLOTTED = ("paper", "standard", "crowded", "uneven", "busy")
HARDWARE = ("warehouse", "headsets", "cellular")
FLEETS, FLEET_EPISODES = 200, 4
ABLATION_FLEETS = 40
WORST_SHOWN = 8
ABLATION_HEADING = "\n## What each part is worth"  # of the page's last section


def guessed(name: str) -> Scenario:
    return with_wrong_work(load_scenario(name))


def undated(name: str) -> Scenario:
    return load_scenario(name, {"load_age_known": False})


def crowd_table() -> str:
    def row(policy: str, sharing: str, devices: int) -> list[object]:
        speeds, discipline = (8, 4, 2, 1, 1), Discipline[sharing.upper()]
        edges = [
            Edge(f"edge-{e}", ghz * 1e9, 1e7, 0, [0] * 10, sharing=discipline) for e, ghz in enumerate(speeds)
        ]
        crowd = [Query(f"device-{n}", "task", 0.0, 1e6, 1e9, devices / 4, 1e6, edges) for n in range(devices)]
        placements = [answer.placement for answer in decide(load_policy(policy), crowd)]
        shares = [placements.count(on_edge(e)) / devices for e in range(len(edges))]
        return [f"`{policy}`", sharing, devices, *(f"{share:.1%}" for share in shares)]

    rows = [row("default", sharing, devices) for sharing in ("equal", "fifo") for devices in (32, 160, 800)]
    return table(
        ["Policy", "Sharing", "Devices", "8", "4", "2", "1", "1"], [*rows, row("greedy", "equal", 160)]
    )


def among_background_load(number: int) -> Scenario:
    return background_load_fleets()[number]


def _measure(make: Callable, episodes: int, policies: Sequence[str], key: object) -> list[Match]:
    return matches(make(key), episodes, [load_policy(policy) for policy in policies])


def measure(pool: Executor, make: Callable, keys: Iterable, episodes: int) -> list[Match]:
    return [found[0] for found in pool.map(partial(_measure, make, episodes, ["default"]), keys)]


def time_unit(seconds: float) -> tuple[str, float]:
    return ("ms", 1e-3) if seconds < 1 else ("s", 1.0)


def scenario_table(found: Sequence[Match]) -> str:
    def row(match: Match) -> list[str]:
        policy, best = match.policy, match.best
        name, unit = time_unit(best.mean_cost_seconds)
        saved = best.mean_cost_seconds - policy.mean_cost_seconds
        gain = f"{saved / unit:.3g} ± {policy.cost_margin(best) / unit:.2g} {name}"
        costs = (f"{score.mean_cost_seconds / unit:.4g} {name}" for score in (policy, best, match.bound))
        drops = f"{policy.drop_rate:.2%}", f"{best.drop_rate:.2%}"
        return [
            match.name.partition(",")[0],  # without the fleet's description
            f"`{best.policy}`",
            *costs,
            gain,
            "" if match.excess is None else f"{match.excess:.2f}",
            *drops,
        ]

    headings = [
        "Scenario",
        "Best baseline",
        "Cost",
        "Baseline's",
        "Bound",
        "Gain",
        "Excess",
        "Drops",
        "Baseline's",
    ]
    return table(headings, map(row, found))


def together(found: Sequence[Match]) -> str:
    rng = np.random.default_rng(0)
    samples = [[resampled(match, rng) for match in found] for _ in range(300)]

    def figure(name: str) -> str:
        means = [geometric_mean([getattr(match, name) for match in sample]) for sample in (found, *samples)]
        return "{:.3f} ({:.3f} to {:.3f})".format(means[0], *np.percentile(means[1:], [2.5, 97.5]))

    return f"the excess is {figure('excess')}, and the drops are {figure('drop_ratio')} of the best rule's"


def without_least_work(match: Match) -> Match:
    others = {name: score for name, score in match.baselines.items() if name != "least-work"}
    return Match(match.name, match.policy, others, match.bound)


def fleet_table(families: dict[str, Sequence[Match]]) -> str:
    def row(name: str, found: Sequence[Match]) -> list[object]:
        figures = (
            with_interval([getattr(match, key) for match in found])
            for key in ("cost_ratio", "excess", "drop_ratio")
        )
        ratios = np.array([match.cost_ratio for match in found])
        return [
            name,
            len(found),
            *figures,
            (ratios < 1).sum(),
            (ratios > 1.02).sum(),
            f"{ratios.max() - 1:+.1%}",
        ]

    headings = [
        "Fleets",
        "Count",
        "Cost / baseline's",
        "Excess",
        "Drops / baseline's",
        "Won",
        "Over 2% worse",
        "Worst",
    ]
    return table(headings, (row(*family) for family in families.items()))


def losses(found: Sequence[Match]) -> str:
    lost = sorted((match for match in found if match.cost_ratio > 1.02), key=lambda match: -match.cost_ratio)
    rows = (
        [
            m.name,
            f"`{m.best.policy}`",
            f"{m.cost_ratio - 1:+.1%}",
            f"{m.policy.drop_rate:.1%}",
            f"{m.best.drop_rate:.1%}",
        ]
        for m in lost[:WORST_SHOWN]
    )
    return (
        table(["Fleet", "Best baseline", "Cost", "Drops", "Baseline's"], rows) if lost else "There are none."
    )


def estimate_table(groups: dict[str, Sequence[Match]]) -> str:
    def row(name: str, found: Sequence[Match]) -> list[str]:
        def share(key: str) -> str:
            summaries = [match.summary for match in found if match.summary["mean_delay_seconds"]]
            return f"{np.median([s[key] / s['mean_delay_seconds'] for s in summaries]):.1%}"

        return [name, share("estimate_error_seconds"), share("estimate_bias_seconds")]

    return table(["Where", "Mean error", "Bias"], (row(*group) for group in groups.items()))


def ablation_table(pool: Executor) -> str:
    variants = ablated_policies(ROOT / "build" / "ablations", pool)
    policies = [str(path) for paths in variants.values() for path in paths]
    plans = (
        (load_scenario, 10, SLOTTED),
        (basic_fleet, 1, range(ABLATION_FLEETS)),
        (hardware_fleet, 1, range(ABLATION_FLEETS)),
    )
    measured = [
        list(pool.map(partial(_measure, make, episodes, policies), keys)) for make, episodes, keys in plans
    ]

    def cell(found: list[list[Match]], paths: list[Path], key: str) -> str:
        columns = [policies.index(str(path)) for path in paths]
        return with_interval(
            [geometric_mean([getattr(fleet[column], key) for fleet in found]) for column in columns]
        )

    rows = (
        [
            name,
            *(cell(found, paths, "cost_ratio") for found in measured),
            cell(measured[1] + measured[2], paths, "drop_ratio"),
        ]
        for name, paths in variants.items()
    )
    return table(
        ["Trained with", "Five scenarios", "Basic fleets", "Hardware fleets", "Drops, all fleets"], rows
    )


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.quality", description=__doc__)
    parser.add_argument(
        "--skip-ablations", action="store_true", help="train nothing, and leave that section out"
    )
    skips_ablations = parser.parse_args().skip_ablations
    with ProcessPoolExecutor(mp_context=get_context("spawn")) as pool:
        production = production_tables("default", FLEETS, pool.map)
        features = feature_tables("default", FEATURE_FLEETS, pool.map)
        print(*production.values(), *features.values(), sep="\n\n", flush=True)
        ablations = "" if skips_ablations else ablation_table(pool)
        slotted, hardware = (
            measure(pool, load_scenario, SLOTTED, 200),
            measure(pool, load_scenario, HARDWARE, 50),
        )
        basic_fleets = measure(pool, basic_fleet, range(FLEETS), FLEET_EPISODES)
        hardware_fleets = measure(pool, hardware_fleet, range(FLEETS), FLEET_EPISODES)
        background = measure(pool, among_background_load, range(len(background_load_fleets())), 20)
        unknown_age = measure(pool, undated, HARDWARE, 30)
        guesses = measure(pool, guessed, SLOTTED + HARDWARE, 30)
    families = {
        "basic": basic_fleets,
        "basic, slotted": basic_fleets[0::2],
        "basic, continuous": basic_fleets[1::2],
        "basic, of kinds that training never draws": basic_fleets[8::10] + basic_fleets[9::10],
        "hardware": hardware_fleets,
        "hardware, where the best baseline drops 0.1% to 10%": [
            m for m in hardware_fleets if 0.001 <= m.best.drop_rate <= 0.1
        ],
    }
    estimates = {match.name: [match] for match in slotted + hardware}
    estimates |= {"basic fleets, median": basic_fleets, "hardware fleets, median": hardware_fleets}
    page = Template(Path(__file__).with_name("results.template.md").read_text()).substitute(
        production | features,
        feature_fleets=FEATURE_FLEETS,
        production_fleets=FLEETS,
        version=load_policy("default").version,
        seed=SEED,
        slotted=scenario_table(slotted),
        slotted_together=together(slotted),
        slotted_together_eight=together([without_least_work(match) for match in slotted]),
        hardware=scenario_table(hardware),
        fleet_episodes=FLEET_EPISODES,
        fleets=fleet_table(families),
        losses=losses(basic_fleets + hardware_fleets),
        background=scenario_table(background),
        crowds=crowd_table(),
        undated=scenario_table(unknown_age),
        guesses=scenario_table(guesses),
        estimates=estimate_table(estimates),
        ablation_rounds=BRIEF["rounds"],
        ablation_seeds=len(SEEDS),
        ablation_fleets=ABLATION_FLEETS,
        ablations=ablations,
    )
    with replacing(ROOT / "docs" / "figures" / "results.md") as draft:
        draft.write_text(without_targets(page.partition(ABLATION_HEADING)[0] if skips_ablations else page))
