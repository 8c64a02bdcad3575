"""Today's code decides as the release did, with its scenarios and its policy files."""

import json
from functools import cache
from pathlib import Path
from statistics import geometric_mean

import pytest

from edgepick_simulator.scoring import bound_plans
from released.recording import record, scenarios

RELEASE = Path(__file__).with_name("0.1.0")
RECORDED = [json.loads(line) for line in (RELEASE / "decisions.jsonl").read_text().splitlines()]
LEARNED = ("fleet", "paper")


@cache
def released_scenarios():
    """0.1.0 stopped every task at its deadline."""
    return scenarios(RELEASE, {"late_tasks": "stop"})


def replayed(policy):
    """Pairs of what was recorded, and what the policy does now."""
    source = RELEASE / f"{policy}.safetensors" if policy in LEARNED else policy
    rows = [row for row in RECORDED if row["policy"] == policy]
    return [(row, row | record(released_scenarios()[row["scenario"]], source)) for row in rows]


@pytest.mark.parametrize("policy", sorted({row["policy"] for row in RECORDED} - {*LEARNED, "bound"}))
def test_rules_give_the_recorded_results_bit_for_bit(policy):
    for recorded, now in replayed(policy):
        assert now == recorded


def test_the_bound_is_at_least_the_recorded_one(monkeypatch):
    """0.1.0 had no central queue to allow for, which reaches any edge over a device's best link."""
    monkeypatch.setattr(bound_plans, "_allows_a_central_queue", lambda episode: False)
    for recorded, now in replayed("bound"):
        assert now["cost"] >= recorded["cost"] * (1 - 1e-12), recorded["scenario"]


def is_as_recorded(pairs):
    """Another CPU sums a network's outputs in another order, which may turn a near tie in a few episodes."""
    is_close = all(now["cost"] == pytest.approx(recorded["cost"], rel=0.05) for recorded, now in pairs)
    return is_close and sum(now == recorded for recorded, now in pairs) >= 0.75 * len(pairs)


def test_the_released_paper_policy_gives_the_recorded_results():
    assert is_as_recorded(replayed("paper"))


def test_the_released_fleet_policy_decides_as_recorded_in_the_papers_model_and_as_well_elsewhere():
    """In continuous time its forecast now has prices, and takes late tasks to run on."""
    pairs = replayed("fleet")
    assert is_as_recorded(
        [pair for pair in pairs if released_scenarios()[pair[0]["scenario"]].spec.slot_seconds]
    )
    ratios = [now["cost"] / recorded["cost"] for recorded, now in pairs]
    assert geometric_mean(ratios) < 1.01
    assert max(ratios) < 1.1
