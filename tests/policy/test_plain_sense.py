"""What holds by construction is tested on random weights too. The rest is tested on the bundled policy."""

import math
import random
from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.harness.asking import decide
from edgepick_policy.ledger.ledger import Ledger
from edgepick_policy.model.discipline import Discipline
from edgepick_policy.model.placement import LOCAL, NO_EDGE, NOWHERE, Place, on_edge
from edgepick_policy.policy import learned_policy, load_policy
from edgepick_policy.query import Edge, Query, Split
from policies import ask, edge, query, random_model

DEFAULT = load_policy("default")
any_weights = pytest.mark.parametrize(
    "policy", [DEFAULT, learned_policy(random_model(), "random")], ids=lambda policy: policy.name
)


def random_queries(seed, count=40, loaded=True):
    rng = random.Random(seed)
    hardware = [
        {
            "cpu_hz": 10 ** rng.uniform(9, 11),
            "workers": rng.choice([1, 1, 3]),
            "sharing": Discipline.FIFO if rng.random() < 0.4 else Discipline.EQUAL,
        }
        for _ in range(rng.choice([1, 2, 5, 9, 40]))
    ]
    now = 0.0
    for number in range(count):
        now += rng.expovariate(20)
        edges = [
            edge(
                f"edge-{e}",
                uplink_bits_per_second=rng.choice([0, 1, 1, 1]) * 10 ** rng.uniform(5.7, 8),
                load_history=[rng.randint(0, 4) for _ in range(rng.choice([0, 3, 10]) * loaded)],
                round_trip_seconds=rng.choice([0, 0.1]),
                **fixed,
            )
            for e, fixed in enumerate(hardware)
        ]
        waits = {"compute_wait_seconds": rng.choice([0, 0.4]), "uplink_wait_seconds": rng.choice([0, 0.3])}
        task = {"work": rng.uniform(0.1, 3), "mbit": rng.uniform(0.1, 5), "deadline": rng.uniform(0.2, 2)}
        yield query(number % 7, now, **task, local_speed=rng.choice([0, 1, 3]), edges=edges, **waits)


def idle_delays(asked):
    delays = {LOCAL: asked.compute_wait_seconds + asked.cycles / asked.cpu_hz} if asked.cpu_hz else {}
    for position, e in enumerate(asked.edges):
        if e.uplink_bits_per_second:
            upload = asked.uplink_wait_seconds + asked.size_bits / e.uplink_bits_per_second
            delays[on_edge(position)] = upload + asked.cycles / e.cpu_hz + e.round_trip_seconds
    return delays


@any_weights
@pytest.mark.parametrize("seed", range(20))
def test_a_task_goes_only_where_it_can_run(policy, seed):
    queries = list(random_queries(seed))
    for asked, answer in zip(queries, decide(policy, queries), strict=True):
        assert answer.placement in (idle_delays(asked) or [NOWHERE])


@any_weights
def test_no_sure_miss_is_picked_while_another_placement_can_make_it(policy):
    tested = 0
    for asked in (asked for seed in range(40) for asked in random_queries(seed, loaded=False)):
        in_time = {
            placement for placement, delay in idle_delays(asked).items() if delay <= asked.deadline_seconds
        }
        if in_time:
            tested += len(in_time) < len(idle_delays(asked))
            assert ask(policy, asked).placement in in_time
    assert tested > 500


def places(policy, queries):
    answers = decide(policy, queries)
    return [
        q.edges[a.placement.edge].edge_id if a.placement.kind == Place.EDGE else a.placement
        for q, a in zip(queries, answers, strict=True)
    ]


@any_weights
@pytest.mark.parametrize("seed", range(20))
def test_the_order_of_the_edges_does_not_matter(policy, seed):
    queries, rng = list(random_queries(seed)), random.Random(seed)
    shuffled = [asked._replace(edges=rng.sample(asked.edges, len(asked.edges))) for asked in queries]
    assert places(policy, shuffled) == places(policy, queries)


def slower(asked, factor):
    times = ("now", "deadline", "compute_wait", "uplink_wait", "load_period")
    edges = [
        e._replace(
            cpu_hz=e.cpu_hz / factor,
            uplink_bits_per_second=e.uplink_bits_per_second / factor,
            round_trip_seconds=e.round_trip_seconds * factor,
        )
        for e in asked.edges
    ]
    scaled = {f"{name}_seconds": getattr(asked, f"{name}_seconds") * factor for name in times}
    return asked._replace(**scaled, cpu_hz=asked.cpu_hz / factor, edges=edges)


@any_weights
@pytest.mark.parametrize("factor", [1e-4, 0.37, 3600])
def test_scaling_all_times_does_not_change_the_answers(policy, factor):
    for seed in range(10):
        queries = list(random_queries(seed))
        assert places(policy, [slower(asked, factor) for asked in queries]) == places(policy, queries)


@pytest.mark.parametrize("deadline", [1e-3, 1, 1e4, 1e9])
@pytest.mark.parametrize("gain", [2, 30, 1e6])
def test_far_from_its_training_the_policy_takes_the_far_quicker_placement(deadline, gain):
    work = min(deadline, 100) * 0.6
    assert ask(
        DEFAULT, query(work=work, deadline=deadline, local_speed=1, edges=[edge(cpu_hz=gain * 1e9)])
    ).placement == on_edge(0)
    assert ask(DEFAULT, query(work=work, deadline=deadline, local_speed=gain)).placement == LOCAL


@pytest.mark.parametrize("load", [5, 1e3, 1e12])
def test_an_idle_edge_is_taken_before_a_loaded_one(load):
    edges = [edge("loaded", load_history=[load] * 10), edge("idle", load_history=[0] * 10)]
    assert ask(DEFAULT, query(work=0.1, deadline=1, edges=edges)).placement == on_edge(1)


def test_one_long_job_ahead_turns_the_next_short_task_away():
    fast, slow = edge("fast", cpu_hz=4e9, sharing=Discipline.FIFO), edge("slow", sharing=Discipline.FIFO)
    short = {"work": 0.02, "deadline": 0.2}
    assert ask(DEFAULT, query(1, **short, edges=[fast, slow])).placement == on_edge(0)
    assert ask(
        DEFAULT, query(0, work=8, edges=[fast]), query(1, at=0.01, **short, edges=[fast, slow])
    ).placement == on_edge(1)
    reported = [
        fast._replace(load_history=[1], queued_seconds=2.0),
        slow._replace(load_history=[3], queued_seconds=0.01),
    ]
    assert ask(DEFAULT, query(1, **short, edges=reported)).placement == on_edge(1)


@pytest.mark.parametrize("sharing", Discipline, ids=lambda sharing: sharing.name)
@pytest.mark.parametrize("devices", [32, 160, 800])
def test_a_crowd_with_the_same_stale_loads_spreads_in_line_with_capacity(devices, sharing):
    speeds = [8, 4, 2, 1, 1]
    edges = [
        edge(f"edge-{e}", cpu_hz=speed * 1e9, load_history=[0] * 10, sharing=sharing)
        for e, speed in enumerate(speeds)
    ]
    crowd = [query(device, mbit=0.1, deadline=devices / 4, edges=edges) for device in range(devices)]
    taken = Counter(answer.placement for answer in decide(DEFAULT, crowd))
    assert sum(abs(taken[on_edge(e)] / devices - speed / 16) for e, speed in enumerate(speeds)) / 2 < 0.1


amounts = st.sampled_from([0, 1e-30, 1e-9, 0.1, 1, 7, 1e9, 1e30])
positives = amounts.filter(bool)
maybe = amounts | st.just(math.nan)
wild_edges = st.builds(
    Edge, st.sampled_from("abc"), positives, amounts, amounts, st.lists(amounts, max_size=3),
    st.sampled_from([1, 2, 1e30]), st.sampled_from(Discipline), maybe, amounts, amounts, maybe,
    amounts, amounts, st.sampled_from([1, 1, 2, 1e30]), st.sampled_from([0, 1e-30, 0.25, 1]),
)  # fmt: skip
wild_splits = st.lists(st.builds(Split, st.just("cut"), amounts, amounts, amounts), max_size=3)
wild_queries = st.builds(
    Query, st.sampled_from("xy"), st.just(""), amounts, amounts, amounts, positives, amounts,
    st.lists(wild_edges, unique_by=lambda e: e.edge_id), amounts, amounts, amounts, positives, st.just(0.0),
    positives, st.booleans(), st.sampled_from("kl"), amounts, amounts, amounts, amounts,
    st.sampled_from(["", "hall"]), wild_splits,
    st.sampled_from([0, 0.1, 60]), st.booleans(), st.sampled_from([1, 1e30]),
)  # fmt: skip


@settings(max_examples=200, derandomize=True, deadline=None, database=None)
@given(st.lists(wild_queries, min_size=1, max_size=12))
def test_any_valid_numbers_get_a_finite_answer_and_leave_the_ledger_usable(queries):
    ledger = Ledger()
    for asked, answer in zip(queries, decide(DEFAULT, queries, ledger), strict=True):
        given_up = [(Place.DROP, NO_EDGE)] * asked.may_drop
        places = [NOWHERE, LOCAL, *map(on_edge, range(len(asked.edges)))]
        assert answer.placement[:2] in [*given_up, *(place[:2] for place in places)]
        assert 0 <= answer.expected_delay_seconds < math.inf
    (answer,) = decide(
        DEFAULT, [query("new", work=0.1, deadline=1, local_speed=0.01, edges=[edge("new")])], ledger
    )
    assert answer.placement == on_edge(0)
