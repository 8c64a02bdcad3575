"""Today's code decides as the release did, with its scenarios and its policy files."""

import json
from functools import cache
from pathlib import Path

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


@pytest.mark.parametrize("policy", LEARNED)
def test_released_policy_files_give_the_recorded_results(policy):
    """Another CPU sums a network's outputs in another order, which may turn a near tie in a few episodes."""
    pairs = replayed(policy)
    assert sum(now == recorded for recorded, now in pairs) >= 0.75 * len(pairs)
    for recorded, now in pairs:
        assert now["cost"] == pytest.approx(recorded["cost"], rel=0.05)
