"""Why each option is ruled out. Speeds are 1 GHz and 1 Mbit/s unless stated, so work reads as seconds."""

import pytest

from benchmarks.harness.asking import decide
from edgepick_policy.model.discipline import Discipline
from edgepick_policy.model.placement import LOCAL, Place, Reason, on_edge
from edgepick_policy.policy import learned_policy
from policies import edge, query, random_model

POLICY = learned_policy(random_model(), "random")  # no reason depends on the weights


def reasons(asked, policy=POLICY):
    """The reason of each option that was listed, by its edge's id or "local"."""
    decide(policy, [asked])
    workspace, found = policy.shared_workspace, {}
    for option in workspace.options:
        if option["ruled_out"] != Reason.OUT_OF_REACH:
            position = workspace.routes[option["route"]]["position"]
            name = asked.edges[position].edge_id if option["kind"] == Place.EDGE else "local"
            found[name] = Reason(option["ruled_out"])
    return found


def queued(name, seconds, **fields):
    return edge(name, sharing=Discipline.FIFO, load_history=[4], queued_seconds=seconds, **fields)


def test_options_that_are_in_time_and_about_as_good_are_all_allowed():
    asked = query(local_speed=1, edges=[edge("a"), edge("b")])
    assert reasons(asked) == {"local": Reason.NONE, "a": Reason.NONE, "b": Reason.NONE}


@pytest.mark.parametrize("recipe", ["fleet", "paper"])
def test_a_device_that_cannot_run_the_task_is_ruled_out_for_that(recipe):
    policy = learned_policy(random_model(recipe, edges=1), recipe)
    assert reasons(query(local_speed=0), policy) == {"local": Reason.CANNOT_RUN, "a": Reason.NONE}


@pytest.mark.parametrize("recipe", ["fleet", "paper"])
@pytest.mark.parametrize("link", ["uplink_bits_per_second", "downlink_bits_per_second"])
def test_an_edge_that_has_lost_a_link_is_out_of_reach(recipe, link):
    policy = learned_policy(random_model(recipe, edges=2), recipe)
    linked = query(local_speed=1, result_bits=1, edges=[edge("a"), edge("b")])
    assert reasons(linked, policy).keys() == {"local", "a", "b"}
    cut_off = linked._replace(edges=[edge("a"), edge("b", **{link: 0})])
    assert reasons(cut_off, policy) == {"local": Reason.NONE, "a": Reason.NONE}
    assert policy.shared_workspace.options[2]["ruled_out"] == Reason.OUT_OF_REACH


def test_a_task_with_no_option_runs_nowhere_as_no_edge_is_in_reach():
    asked = query(edges=[edge(uplink_bits_per_second=0)])
    assert reasons(asked) == {"local": Reason.CANNOT_RUN}
    (answer,) = decide(POLICY, [asked])
    assert (answer.placement.kind, answer.placement.reason) == (Place.NONE, Reason.OUT_OF_REACH)


def test_options_that_are_late_with_no_other_load_are_sure_misses():
    asked = query(deadline=1.5, local_speed=0.5, edges=[edge("far", round_trip_seconds=1), edge("near")])
    assert reasons(asked) == {"local": Reason.TOO_LATE, "far": Reason.TOO_LATE, "near": Reason.NONE}
    assert decide(POLICY, [asked])[0].placement == on_edge(1)


def test_no_option_is_a_sure_miss_when_none_can_be_in_time():
    assert reasons(query(deadline=0.5, local_speed=1)) == {"local": Reason.NONE, "a": Reason.NONE}


def test_a_task_that_would_be_late_at_a_busy_edge_is_in_the_way_there():
    asked = query(deadline=2, local_speed=1, edges=[queued("busy", 10)])
    assert reasons(asked) == {"local": Reason.NONE, "busy": Reason.IN_THE_WAY}
    assert decide(POLICY, [asked])[0].placement == LOCAL


def test_a_late_task_that_must_go_to_a_busy_edge_and_has_no_price_keeps_one_of_them():
    asked = query(deadline=2, slot_seconds=0.1, edges=[queued("busier", 20), queued("busy", 10)])
    assert reasons(asked) == {"local": Reason.CANNOT_RUN, "busy": Reason.NONE, "busier": Reason.IN_THE_WAY}


# The soonest option takes 1 s, so a unit of value is 2.5 s. The leeway is 7.5 s, or 0.3 s among like edges.
@pytest.mark.parametrize(("wait", "reason"), [(7.4, Reason.NONE), (7.6, Reason.OUTCLASSED)])
def test_a_device_that_is_far_slower_than_an_edge_is_outclassed(wait, reason):
    assert reasons(query(local_speed=1, compute_wait_seconds=wait)) == {"local": reason, "a": Reason.NONE}


@pytest.mark.parametrize(
    ("workers", "slower_by", "reason"),
    [
        (1, 0.29, Reason.NONE),
        (1, 0.31, Reason.OUTCLASSED),
        (2, 7.4, Reason.NONE),
        (2, 7.6, Reason.OUTCLASSED),
    ],
)
def test_an_edge_is_outclassed_sooner_by_one_with_as_many_workers(workers, slower_by, reason):
    asked = query(edges=[edge("far", workers=workers, round_trip_seconds=slower_by), edge("near")])
    assert reasons(asked) == {"local": Reason.CANNOT_RUN, "far": reason, "near": Reason.NONE}
