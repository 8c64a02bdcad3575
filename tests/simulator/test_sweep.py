import shutil

import pytest

from edgepick_policy.errors import UserError
from edgepick_policy.policy import DEFAULT_POLICY_FILE
from edgepick_simulator.scoring.evaluation import result_of
from edgepick_simulator.scoring.scores import Score
from edgepick_simulator.studies.grid import grid, parse_axis
from edgepick_simulator.studies.store import Store
from edgepick_simulator.studies.sweep import paired, score_trial, sweep_jobs


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("1,2, 4", [1, 2, 4]),
        ("7", [7]),
        ("1..3", [1, 2, 3]),
        ("10..35:10", [10, 20, 30]),
        ("0.1..0.3:0.1", [0.1, 0.2, 0.3]),
        ("-90..-80:5", [-90, -85, -80]),
        ("1e-3,2e-3", [0.001, 0.002]),
        ("fifo, equal", ["fifo", "equal"]),
        ("true,false", [True, False]),
        ("[1, 2],[3, 4]", [[1, 2], [3, 4]]),
        ('"a,b.csv","c.csv"', ["a,b.csv", "c.csv"]),
    ],
)
def test_values_are_a_list_or_a_range(text, values):
    assert repr(parse_axis(f"key={text}")) == repr(("key", values))  # a count must stay whole


@pytest.mark.parametrize(
    ("texts", "message"),
    [
        ([], "say what to vary"),
        (["a"], "FIRST..LAST:STEP"),
        (["a=1:5"], "FIRST..LAST:STEP"),
        (["a=1-5"], "FIRST..LAST:STEP"),
        (["a=,"], "FIRST..LAST:STEP"),
        (["a=5..1"], "upwards"),
        (["a=1..5:0"], "above 0"),
        (["a=0.1..0.5"], "longer than the range"),
        (["a=1..1e50"], "limit is 1,000"),
        (["a=1..40", "b=1..40"], "1,600 points"),
        (["a=1", "a=2"], "varied twice"),
    ],
)
def test_a_wrong_grid_is_refused(texts, message):
    with pytest.raises(UserError, match=message):
        grid(texts)


def test_the_last_key_varies_fastest():
    assert [tuple(point.values()) for point in grid(["a=1,2", "b=x,y"])] == [
        (1, "x"),
        (1, "y"),
        (2, "x"),
        (2, "y"),
    ]


def test_a_mistake_at_the_last_point_is_found_before_any_is_played():
    with pytest.raises(UserError, match=r"256.*at edges.count=300"):
        sweep_jobs("standard", {}, grid(["edges.count=1,300"]), ["local"], 1, 0)


def test_policies_and_numbers_of_edges_meet_the_same_tasks():
    jobs = sweep_jobs("paper", {}, grid(["edges.count=1,3"]), ["local", "greedy"], 3, 0)
    results = list(map(score_trial, jobs))
    assert len({tuple(result["episode_weights"]) for result in results}) == 1
    assert results[0]["episode_costs"] == results[2]["episode_costs"]


def test_a_steady_difference_has_no_margin_however_the_episodes_vary():
    results = [
        result_of(Score("a", [10, 10, 10], [10, 50, 90])),
        result_of(Score("b", [10, 10, 10], [15, 55, 95])),
    ]
    assert paired(results)[1]["cost_difference_seconds"] == pytest.approx(0.5)
    assert paired(results)[1]["cost_difference_margin_seconds"] == 0


@pytest.mark.parametrize("edited", ["site.toml", "log.csv", "mine.safetensors"])
def test_a_kept_result_depends_on_the_scenario_its_trace_and_the_weights(tmp_path, edited):
    shutil.copy(DEFAULT_POLICY_FILE, tmp_path / "mine.safetensors")
    (tmp_path / "log.csv").write_text("t\n0\n1\n")
    (tmp_path / "site.toml").write_text(
        "[[devices]]\ncpu_ghz = 1\n[[tasks]]\nsize_mbit = 1\ncycles = 1\ndeadline_seconds = 1\n"
        "trace = { path = 'log.csv', time = { column = 't', unit = 's' } }\n"
    )
    (job,) = sweep_jobs(str(tmp_path / "site.toml"), {}, [{}], [str(tmp_path / "mine.safetensors")], 1, 0)
    store = Store(tmp_path / "store")
    before = store.key(score_trial, job)
    with (tmp_path / edited).open("a") as file:
        file.write("\n")
    assert store.key(score_trial, job) != before
