"""Results, own rules and offered loads, with energy, money, batches, shared air and splits."""

import pytest

from edgepick_policy.errors import UserError
from edgepick_simulator import evaluate, tabulate_tasks
from edgepick_simulator.workload.overview import overview
from fleets import scenario

ONCE = {"arrivals": "periodic", "in_step": True, "cycles": 4e9, "size_mbit": 2}
CUT = ONCE | {"splits": [{"name": "half", "device_share": 0.5, "size_mbit": 1}], "importance": 3}
SITE = scenario(
    devices=[{"name": name, "count": 1, "compute_watts": 2, "upload_watts": 3} for name in "ab"],
    edges=[{"cpu_ghz": 4, "price_per_hour": 360}],
    kinds=[ONCE | {"devices": "a"}, CUT | {"devices": "b"}],
    seconds_per_joule=0.5,
    seconds_per_money=10,
)


def cut_if_possible(query):
    return (query.edges[0], query.splits[0]) if query.splits else "local"


def test_results_have_joules_and_money_for_each_task_and_a_weighted_surcharge():
    """One runs for 4 s at 2 W. The other runs for 2 s, sends for 1 s at 3 W, and buys half a second."""
    played, bound = evaluate(SITE, [cut_if_possible, "bound"], episodes=2)
    keys = "mean_joules", "mean_money", "mean_surcharge_seconds"
    assert [played[key] for key in keys] == pytest.approx([7.5, 0.025, (4 + 3 * (3.5 + 0.5)) / 4])
    assert [played["kinds"][1][key] for key in keys] == pytest.approx([7, 0.05, 4])
    assert [bound[key] for key in keys] == [None] * 3


def test_a_tasks_row_has_its_split_and_what_it_used():
    tasks = tabulate_tasks(SITE, cut_if_possible, episodes=1)
    rows = zip(*(tasks[key].tolist() for key in ("split", "batch_size", "joules", "money")), strict=True)
    assert sorted(rows) == [("", 0, 8, 0), ("half", 1, 7, 0.05)]


def test_a_rule_hears_its_split_and_what_it_used():
    heard = []

    class Listening:
        def __call__(self, query):
            return ("edge-0", "half") if query.splits else "local"

        def on_outcome(self, outcome):
            heard.append((outcome.placement, outcome.split, outcome.joules, outcome.money))

    evaluate(SITE, Listening, episodes=1)
    assert heard == [("edge-0", "half", 7, 0.05), ("local", "", 8, 0)]


@pytest.mark.parametrize(
    ("answer", "message"),
    [(("local", "half"), "only a task that goes to an edge"), (("edge-0", "halt"), "did you mean 'half'")],
)
def test_a_wrong_split_is_named(answer, message):
    with pytest.raises(UserError, match=message):
        evaluate(SITE, lambda query: answer if query.splits else "local", episodes=1)


def test_the_offered_load_knows_of_batches_the_air_and_splits():
    """Three devices at two access points each send 2 s of upload and 4 s of work in one second."""
    devices, edges = [{"count": 3, "access_points": "ap"}], [{"max_batch": 5, "batch_increment": 0.25}]
    found = overview(scenario(devices=devices, edges=edges, kinds=[CUT], access_points=[{"count": 2}]))
    load = found["offered_load"]
    assert (load["air"], load["busiest_air"], load["edges"]) == pytest.approx((3, 4, 12 * 2 / 5))
    assert found["offered_load_with_splits"] == pytest.approx({"uplinks": 1, "air": 1.5, "edges": 6 * 2 / 5})
