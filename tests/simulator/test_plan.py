"""Plans whose answers follow from arithmetic, or from queueing theory."""

import numpy as np
import pytest

from edgepick_policy.errors import UserError
from edgepick_simulator.scenario.loading import load_scenario
from edgepick_simulator.studies.counts import counts_to_search
from edgepick_simulator.studies.goals import Goal, measure, measure_budget, parse_goals, tasks_needed, verdict
from edgepick_simulator.studies.plan import Planner
from edgepick_simulator.studies.search import Search

# Ten cameras send a frame at the same moment. An edge takes 10 ms for each, so it ends three in time.
CAMERAS = """
duration_seconds = 20
[[devices]]
name = "camera"
count = 10
uplink_mbps = 1000
[[edges]]
name = "gpu"
count = 2
sharing = "fifo"
[[tasks]]
arrivals = "periodic"
in_step = true
rate_per_second = 10
size_mbit = 0.1
deadline_seconds = 0.035
run_ms = { gpu = 10 }
"""


@pytest.fixture
def plan(tmp_path):
    def find(goal="dropped=1%", find="edges", policy="home", changes=None, text=CAMERAS, up_to=32):
        (tmp_path / "site.toml").write_text(text)
        scenario = load_scenario(tmp_path / "site.toml", changes)
        counts = counts_to_search(scenario, find, up_to)
        planner = Planner(scenario, changes or {}, counts, parse_goals([goal]), [policy], 5, 0)
        return planner.run(lambda function, jobs: list(map(function, jobs)))[0]

    return find


@pytest.mark.parametrize(
    ("goal", "edges"),
    [
        ("dropped=1%", 4),
        ("dropped=15%", 3),
        ("p95=25ms", 5),
        ("dropped=15%,p75=15ms", 8),
        ("p95=1s", 4),  # with one edge, every task that finishes is within this
    ],
)
def test_the_fewest_edges_are_those_that_arithmetic_gives(plan, goal, edges):
    found = plan(goal)
    assert (found["count"], found["first_miss"], found["bottleneck"]) == (edges, edges - 1, "edges")


def test_the_most_devices_are_three_for_each_edge(plan):
    found = plan(find="devices")
    assert (found["count"], found["first_miss"], found["bottleneck"]) == (6, 7, "edges")


def test_the_share_that_waits_at_a_random_edge_is_its_utilisation(plan):
    """Each edge is M/D/1. For half not to wait, 1.7 erlangs need 4 edges."""
    text = CAMERAS.replace('arrivals = "periodic"\nin_step = true\n', "")
    changes = {"devices.count": 17, "tasks.deadline_seconds": 10, "tasks.size_mbit": 0}
    found = plan("p50=10.001ms", policy="edge", changes=changes, text=text)
    late = {point["count"]: point["goals"][0]["late_rate"] for point in found["points"]}
    assert found["count"] == 4
    assert (late[3], late[4]) == pytest.approx((1.7 / 3, 1.7 / 4), abs=0.02)


def test_devices_that_cope_alone_need_no_edge_and_have_no_limit(plan):
    quick = {"policy": "local", "changes": {"tasks.run_ms": {"camera": 5, "gpu": 10}}}
    assert plan(**quick)["count"] == 0
    found = plan(find="devices", **quick)
    assert (found["count"], found["first_miss"], found["bottleneck"]) == (32, None, None)


@pytest.mark.parametrize(
    ("changes", "bottleneck"),
    [
        ({"devices.uplink_mbps": 2}, "uplinks"),
        ({"edges.round_trip_ms": 50}, "way back"),
        ({"tasks.result_mbit": 1, "devices.downlink_mbps": 20}, "way back"),
        ({"tasks.run_ms": {"gpu": 50}}, "running time"),
        ({"tasks.run_ms": {"gpu": 10, "camera": 50}, "devices.uplink_mbps": 0}, "device CPUs"),
        # Every task stays on its device and is dropped there, yet it is the uplink that keeps it there.
        ({"tasks.run_ms": {"gpu": 10, "camera": 50}, "devices.uplink_mbps": 2}, "uplinks"),
        ({"devices.uplink_mbps": 2, "edges.round_trip_ms": 50}, "several"),
        ({"devices.count": 30}, "edges"),
    ],
)
def test_when_no_number_of_edges_will_do_the_bottleneck_is_named(plan, changes, bottleneck):
    found = plan(changes={"duration_seconds": 2, **changes}, up_to=8)
    assert (found["count"], found["bottleneck"]) == (None, bottleneck)


def test_where_one_goal_is_hopeless_the_closest_count_is_the_fewest_that_meets_the_other(plan):
    found = plan("dropped=1%,p95=1ms", changes={"duration_seconds": 2}, up_to=16)
    assert (found["count"], found["closest"]) == (None, 4)


def test_a_slow_answer_is_named_as_the_bottleneck(plan):
    # Too short for cameras to ask ahead, and even with one edge they must ask whether to give up.
    changes = {"duration_seconds": 0.4, "query_round_trip_ms": 30, "tasks.may_drop": True}
    found = plan(policy="booking", changes=changes, up_to=8)
    assert (found["count"], found["bottleneck"]) == (None, "query round trip")


# Each camera's alarm comes with every 20th frame and waits behind it, so an edge ends it 10 ms later.
ALARMS = CAMERAS + CAMERAS[CAMERAS.index("[[tasks]]") :].replace("= 10\n", "= 0.5\n") + 'name = "Alarm"\n'


@pytest.mark.parametrize(
    ("goal", "edges", "kind"),
    [
        ("dropped=5%", 10, "Alarm"),
        ("dropped=5%,Alarm.dropped=60%", 5, "Alarm"),
        ("0.dropped=15%", 3, "tasks[0]"),
    ],
)
def test_a_goal_holds_for_every_kind_that_has_none_of_its_own(plan, goal, edges, kind):
    # With two cameras to an edge both frames are in time, and one alarm. With three or more, no alarm is.
    found = plan(goal, text=ALARMS, changes={"duration_seconds": 10})
    assert (found["count"], found["limiting_kind"]) == (edges, kind)


def test_a_kind_that_never_comes_holds_no_plan_back_and_cannot_have_a_goal(plan):
    never = {"text": ALARMS, "changes": {"tasks.1.rate_per_second": 0}}
    assert plan(**never)["count"] == 4
    with pytest.raises(UserError, match="none is scored"):
        plan("Alarm.dropped=1%", **never)


def test_a_goal_for_an_unknown_kind_gets_a_suggestion(plan):
    with pytest.raises(UserError, match="did you mean 'Alarm'"):
        plan("alarms.p99.9=20ms", text=ALARMS)


@pytest.mark.parametrize("allowed", [0.1, 0.01, 0.001])
def test_the_tasks_that_a_goal_needs_are_the_fewest_that_can_meet_it(allowed):
    goal, needed = Goal("dropped", allowed), tasks_needed(allowed)
    verdicts = [measure(goal, episodes(0, tasks=tasks))["verdict"] for tasks in (needed - 1, needed)]
    assert verdicts == ["unsure", "met"]


def test_one_group_can_be_sized_beside_the_others(plan):
    text = CAMERAS.replace("gpu = 10", "gpu = 10, old = 10") + '[[edges]]\nname = "old"\nsharing = "fifo"\n'
    assert plan(find="edges.gpu", text=text)["changes"] == {"edges.0.count": 3}
    assert plan(find="edges.old", text=text)["changes"] == {"edges.1.count": 2}


def test_the_search_for_devices_ends_where_the_access_points_are_full():
    changes = {"devices.count": 300, "devices.access_points": "ap", "access_points": [{"count": 2}]}
    assert counts_to_search(load_scenario("phones", changes), "devices", None).highest == 2 * 2007


def test_several_groups_keep_their_proportions():
    counts = counts_to_search(load_scenario("warehouse"), "devices", None)  # 24 robots and 16 cameras
    assert [list(counts.changes(total).values()) for total in (2, 40, 100)] == [[1, 1], [24, 16], [60, 40]]


def test_the_devices_of_a_trace_cannot_be_multiplied(plan, tmp_path):
    (tmp_path / "log.csv").write_text("t\n0\n1\n")
    text = CAMERAS.replace('arrivals = "periodic"\nin_step = true\nrate_per_second = 10\n', "")
    with pytest.raises(UserError, match="speedup"):
        plan(find="devices", text=text + "trace = { path = 'log.csv', time = { column = 't', unit = 's' } }")


def episodes(*drops, tasks=1000):
    return [np.where(np.arange(tasks) < dropped, np.inf, 0.1) for dropped in drops]


@pytest.mark.parametrize(
    ("delays", "expected"),
    [
        (episodes(1, 2, 1, 2), "met"),
        (episodes(30, 32, 31, 33), "missed"),
        (episodes(0, 0, 0, 24), "unsure"),  # 0.6%, but all from one bad episode
        (episodes(0, 0, tasks=50), "unsure"),  # too few tasks to show 1%
        (episodes(0, 0, tasks=0), "unsure"),
    ],
)
def test_a_goal_is_met_or_missed_only_beyond_the_noise(delays, expected):
    assert measure(Goal("dropped", 0.01), delays)["verdict"] == expected


def test_a_percentile_that_falls_on_a_drop_has_no_delay():
    (goal,) = parse_goals(["P95 < 0.2 s"])
    assert measure(goal, episodes(40, 40))["delay_seconds"] == 0.1
    assert measure(goal, episodes(60, 60))["delay_seconds"] is None


@pytest.mark.parametrize("text", ["dropped=0.01", "p95=200", "p0=1s", "dropped=0%", "fast", "p95=1s,p95=2s"])
def test_a_goal_that_is_unclear_or_cannot_be_shown_is_refused(text):
    with pytest.raises(UserError):
        parse_goals([text])


def searched(drops_at, fewest=True):
    search = Search(fewest, lowest=0 if fewest else 1, highest=256, stated=10)
    while counts := search.next_counts():
        for count in counts:
            measures = [measure(Goal("dropped", 0.01), episodes(*[drops_at(count)] * 4))]
            search.tried[count] = {"verdict": verdict(measures), "goals": measures}
    return search


@pytest.mark.parametrize("answer", [1, 2, 3, 37, 128, 255, 256])
def test_a_threshold_is_found_in_few_tries(answer):
    fewest = searched(lambda count: 0 if count >= answer else 100)
    most = searched(lambda count: 0 if count <= answer else 100, fewest=False)
    assert fewest.answer == most.answer == answer
    assert max(len(fewest.tried), len(most.tried)) <= 20


def test_a_miss_among_easier_counts_is_reported():
    search = searched(lambda count: 0 if count == 5 or count >= 7 else 100)
    assert (search.answer, search.exceptions(5)) == (5, [6])


def test_an_answer_is_found_where_too_many_edges_do_harm():
    search = searched(lambda count: min(1000, 20 * abs(count - 11)))
    assert search.answer == 11


def test_counts_too_close_to_call_are_not_the_answer_and_their_range_is_found():
    search = searched(lambda count: 0 if count >= 30 else 10 if count >= 20 else 100)
    assert (search.answer, search.first_miss(30)) == (30, 19)


def test_a_budget_is_parsed_with_its_kind():
    assert parse_goals(["joules=0.5", "alarm.money < 2e-4"]) == [
        Goal("joules", 1, budget=0.5),
        Goal("money", 1, kind="alarm", budget=2e-4),
    ]
    with pytest.raises(UserError, match="a budget above 0"):
        parse_goals(["money=0"])


@pytest.mark.parametrize(("budget", "expected"), [(0.8, "missed"), (1.1, "unsure"), (1.2, "met")])
def test_a_budget_is_met_only_beyond_its_margin(budget, expected):
    """Of 100 tasks, half use 2 J and half none, so the mean is 1 ± 0.196."""
    assert measure_budget("joules", budget, np.array([[100, 100, 200]]))["verdict"] == expected
