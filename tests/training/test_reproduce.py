import csv
import json
import shutil
from dataclasses import replace
from pathlib import Path

import pytest

from edgepick_cli.commands import reproduce as command
from edgepick_policy.errors import UserError
from edgepick_policy.learned.file import read_model, write_model
from edgepick_simulator.studies import jobs
from edgepick_training.paper import design, experiments
from edgepick_training.paper.experiments import candidates, choose
from edgepick_training.paper.figures import outputs
from edgepick_training.paper.tables import compare

TINY = replace(
    design.QUICK,
    settings=replace(design.QUICK.settings, rounds=6, updates_per_round=2, checkpoints=2, validation_tasks=1),
    untuned=replace(design.QUICK.settings, rounds=2, updates_per_round=2, checkpoints=1, validation_tasks=1),
    seeds=(0, 1),
    episodes=3,
    betas=(1.0, 2.0),
    devices=(10, 20),
    deadlines_seconds=(0.4, 1.0),
)


class InThisProcess:
    """Stands in for the worker processes, each of which would take seconds to import torch."""

    def __init__(self):
        self.jobs = []

    def run(self, function, numbered):
        for number, job in numbered.items():
            self.jobs.append(json.dumps(job))
            yield number, function(json.loads(self.jobs[-1]))

    def close(self):
        pass


@pytest.fixture(scope="module")
def reproduced(tmp_path_factory):
    """The folder that a tiny run wrote, the jobs that it ran, and those run again for a new `default`."""
    folder, workers = tmp_path_factory.mktemp("paper"), InThisProcess()
    with pytest.MonkeyPatch.context() as patch:
        bundled = Path(shutil.copy(experiments.DEFAULT_POLICY_FILE, folder))
        patch.setattr(experiments, "DEFAULT_POLICY_FILE", bundled)
        patch.setattr(design, "QUICK", TINY)
        patch.setattr(jobs, "Cores", lambda: workers)
        patch.setattr("edgepick_cli.commands.study_run.usual_store", lambda: folder / "store")
        command.reproduce(out=folder / "new" / "figures", quick=True)
        patch.setattr("edgepick_training.paper.figures.draw", lambda *_: b"")
        shutil.copytree(folder / "new" / "figures", folder / "again")  # which it may replace
        command.reproduce(out=folder / "again", quick=True)
        ran, workers.jobs = workers.jobs, []
        write_model(replace(read_model(bundled), training={"retrained": True}), bundled)
        command.reproduce(out=folder / "retrained", quick=True)
    return folder, ran, workers.jobs


def rows(reproduced, name):
    with open(reproduced[0] / "new" / "figures" / f"{name}.csv", newline="") as file:
        return list(csv.DictReader(file))


def means(table, **wanted):
    return {row["policy"]: float(row["mean"]) for row in table if wanted.items() <= row.items()}


@pytest.mark.parametrize("figure", ["3", "3-untuned", "4", "5", "6"])
def test_each_figure_has_a_picture_and_a_table_with_the_baselines(reproduced, figure):
    assert (reproduced[0] / "new" / "figures" / f"figure-{figure}.png").read_bytes().startswith(b"\x89PNG")
    learners = {"beta 1", "beta 2"} if figure == "4" else {"indexed", "dqn"}
    policies = {row["policy"] for row in rows(reproduced, f"figure-{figure}")}
    assert policies == learners | {"local", "edge", "default", "best rule", "bound"}


def test_no_run_is_made_twice_for_two_figures_or_on_resuming(reproduced):
    folder, ran, _ = reproduced
    tuning, baselines, untuned, other_beta, tuned = 2 * 2, 3 * 2 * 2, 2 * 2, 2, 3 * 2 * 2
    assert len(ran) == len(set(ran)) == tuning + baselines + untuned + other_beta + tuned
    for table in (folder / "new" / "figures").glob("*.csv"):
        assert table.read_text() == (folder / "again" / table.name).read_text()


def test_a_new_bundled_policy_is_scored_again_and_nothing_is_trained(reproduced):
    again = list(map(json.loads, reproduced[2]))
    assert len(again) == 3 * 2
    assert all("files" in job and "settings" not in job for job in again)


def test_the_baselines_agree_with_an_independent_implementation(reproduced):
    costs = means(rows(reproduced, "figure-5"), devices="20", measure="mean_cost_seconds")
    for policy, cost in {"local": 0.469, "edge": 0.853, "best rule": 0.317, "bound": 0.296}.items():
        assert costs[policy] == pytest.approx(cost, rel=0.08)
    assert min(costs, key=costs.get) == "bound"


def test_a_reward_is_the_deadline_less_the_cost_in_slots(reproduced):
    costs = means(rows(reproduced, "figure-6"), deadline_seconds="1", measure="mean_cost_seconds")
    rewards = means(rows(reproduced, "figure-3"), episode="0", measure="evaluation_reward")
    assert rewards["local"] == pytest.approx(10 - costs["local"] / 0.1, abs=1e-4)


def test_a_shorter_deadline_drops_more_and_the_bound_has_no_drops(reproduced):
    table = rows(reproduced, "figure-6")
    short, long = (means(table, deadline_seconds=at, measure="drop_rate") for at in ("0.4", "1"))
    assert short["local"] > 5 * long["local"]
    assert "bound" not in short


@pytest.mark.parametrize("size", [design.FULL, design.QUICK])
def test_both_learners_are_tuned_alike_on_seeds_that_no_figure_uses(size):
    assert len(set(candidates(size, "indexed"))) == len(set(candidates(size, "dqn"))) > 1
    assert not set(size.seeds) & set(size.tuning_seeds)


def test_tuning_keeps_one_gamma_and_each_learners_own_best_exploration():
    size = replace(design.FULL, gammas=(0.5, 0.9), explorations=(1.0, 0.25))
    tried = [*candidates(size, "indexed"), *candidates(size, "dqn")]
    tuned = choose(dict(zip(tried, [1, 9, 4, 2, 7, 8, 3, 5], strict=True)))
    assert (tuned["indexed"].gamma, tuned["indexed"].sigma) == (0.9, 0.5)
    assert (tuned["dqn"].gamma, tuned["dqn"].epsilon) == (0.9, 1.0)


def test_differences_are_paired_by_seed():
    _, row = compare(0, "cost", {"first": [10, 20, 30], "second": [11, 22, 33]})
    assert (row.mean, row.difference) == (22, 2)
    assert (row.margin, row.difference_margin) == pytest.approx((27.33, 2.484), rel=1e-3)  # t = 4.303


def test_every_file_that_is_written_was_checked_first(reproduced):
    out = reproduced[0] / "again"
    assert set(out.iterdir()) == {path for path, _ in outputs(TINY, out)}


def test_a_file_in_place_of_the_folder_is_refused_before_any_work(tmp_path):
    (tmp_path / "taken").touch()
    with pytest.raises(UserError, match="cannot make the folder"):
        command.reproduce(out=tmp_path / "taken")


def test_a_missing_extra_names_the_install_line(tmp_path, monkeypatch):
    monkeypatch.setattr(command, "find_spec", lambda name: name != "matplotlib")
    with pytest.raises(UserError, match=r"pip install 'edgepick\[train\]'"):
        command.reproduce(out=tmp_path)
