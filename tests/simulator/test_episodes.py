"""What is drawn for an episode: arrivals, quantities, and tasks from traces."""

import numpy as np
import pytest

from edgepick_policy.errors import UserError
from edgepick_policy.model.placement import LOCAL, on_edge
from edgepick_simulator.workload.episode import Purpose, draw_episode
from fleets import delays_of, drawn, play, scenario


def tasks_of(kind, devices=50, seconds=200, **keys):
    return drawn(devices=[{"count": devices}], kinds=[kind], duration_seconds=seconds, **keys).tasks


def times_of(tasks, device):
    return tasks["time"][tasks["device"] == device]


@pytest.mark.parametrize("rate", [2, [1, 3]])
@pytest.mark.parametrize("arrivals", ["poisson", "bernoulli", "periodic", "bursts"])
def test_tasks_arrive_in_order_at_the_stated_rate_for_the_stated_time(arrivals, rate):
    slots = tasks_of({"arrivals": arrivals, "rate_per_second": rate}, 2000, 20, slot_seconds=0.1)["time"]
    assert len(slots) == pytest.approx(2 * 2000 * 20, rel=0.03)
    assert (np.diff(slots) >= 0).all()
    assert np.unique(slots).tolist() == list(range(200))


def test_poisson_gaps_are_exponential():
    gaps = np.diff(tasks_of({"rate_per_second": 100}, devices=1)["time"])
    assert [(gaps > level / 100).mean() for level in (1, 3)] == pytest.approx(np.exp([-1, -3]), abs=0.01)


def test_bernoulli_at_full_rate_fills_every_slot_once():
    tasks = tasks_of({"arrivals": "bernoulli", "rate_per_second": 10}, 2, 0.7, slot_seconds=0.1)
    assert tasks[["time", "device"]].tolist() == [(slot, device) for slot in range(7) for device in range(2)]


def test_periodic_devices_each_keep_their_own_phase():
    tasks = tasks_of({"arrivals": "periodic", "rate_per_second": 4}, seconds=5)
    assert np.diff(times_of(tasks, 7)) == pytest.approx([0.25] * 19)
    assert len(set(tasks["time"])) == 50 * 20


def test_periodic_devices_in_step_start_together():
    tasks = tasks_of({"arrivals": "periodic", "rate_per_second": 2, "in_step": True}, 2, 1)
    assert tasks["time"].tolist() == [0, 0, 0.5, 0.5]


def test_jitter_delays_each_task_by_up_to_that_long():
    late = tasks_of({"arrivals": "periodic", "in_step": True, "jitter_seconds": 0.2})["time"] % 1
    assert np.percentile(late, [0, 50, 100]) == pytest.approx([0, 0.1, 0.2], abs=0.005)


def test_a_burst_brings_its_tasks_at_one_instant():
    _, counts = np.unique(tasks_of({"arrivals": "bursts", "burst_size": 7})["time"], return_counts=True)
    assert set(counts) == {7}


def test_a_burst_can_be_spread_over_a_time():
    kind = {"arrivals": "bursts", "burst_size": 50, "burst_seconds": 2, "rate_per_second": 0.001}
    bursts = tasks_of(kind, devices=1, seconds=1e6)["time"].reshape(-1, 50)
    assert np.ptp(bursts, axis=1) == pytest.approx(1.85, abs=0.15)


def test_bursts_in_step_come_from_all_devices_at_once():
    tasks = tasks_of({"arrivals": "bursts", "burst_size": 3, "in_step": True})
    assert set(np.unique(tasks["time"], return_counts=True)[1]) == {3 * 50}


def test_each_kind_comes_from_its_own_groups():
    devices = [{"name": "a", "count": 2}, {"name": "b", "count": 1}]
    tasks = drawn(devices=devices, kinds=[{"devices": "b"}, {"devices": ["a"]}], duration_seconds=50).tasks
    assert set(tasks[["kind", "device"]].tolist()) == {(0, 2), (1, 0), (1, 1)}


def test_a_range_is_drawn_uniformly_for_each_task():
    tasks = tasks_of({"size_mbit": [2, 6], "cycles": None, "cycles_per_bit": 300})
    assert np.percentile(tasks["size_bits"], [0, 25, 100]) == pytest.approx([2e6, 3e6, 6e6], rel=0.02)
    assert np.allclose(tasks["cycles"], 300 * tasks["size_bits"])


def test_stated_work_is_off_by_the_bias_and_by_up_to_the_noise_either_way():
    tasks = tasks_of({"work_noise": 2, "work_bias": 3})
    assert set(tasks["true_cycles"]) == {1e9}
    assert np.percentile(tasks["cycles"], [0, 50, 100]) == pytest.approx([1.5e9, 3e9, 6e9], rel=0.02)


def test_episodes_repeat_for_a_seed_and_differ_by_seed_index_and_purpose():
    plain = scenario(duration_seconds=10)
    ways = [(0, 0), (0, 0), (1, 0), (0, 1), (0, 0, Purpose.TRAINING), (0, 0, Purpose.VALIDATION)]
    times = [tuple(draw_episode(plain, *way).tasks["time"]) for way in ways]
    assert times[0] == times[1]
    assert len(set(times)) == 5


def test_a_change_to_the_edges_leaves_the_tasks_as_they_were():
    assert tasks_of({}).tolist() == tasks_of({}, edges=[{"count": 7, "cpu_ghz": [1, 9]}]).tolist()


def test_groups_of_one_name_are_numbered_on():
    assert drawn(edges=[{"count": 2}, {"name": "gpu"}, {}]).edge_ids == [
        "edge-0",
        "edge-1",
        "gpu-0",
        "edge-2",
    ]


@pytest.fixture
def traced(tmp_path):
    def traced(*rows, header="time", **keys):
        path = tmp_path / f"{len(list(tmp_path.iterdir()))}.csv"
        path.write_text("\n".join(map(str, [header, *rows])) + "\n")
        units = {"time": "s", "deadline": "s", "size": "mbit", "result": "mbit"}
        columns = {
            name: {"column": name} | ({"unit": units[name]} if name in units else {})
            for name in header.split(",")
        }
        return {"rate_per_second": None, "trace": {"path": str(path)} | columns | keys}

    return traced


def test_a_trace_replaces_what_it_has_columns_for(traced):
    kind = traced("7,2,5,0.5", "5,3,6,0", header="time,size,deadline,result")
    tasks = drawn(kinds=[kind | {"cycles": None, "cycles_per_bit": 10}], duration_seconds=None).tasks
    found = tasks[["time", "size_bits", "cycles", "deadline_seconds", "result_bits"]].tolist()
    assert found == [(0, 3e6, 3e7, 6, 0), (2, 2e6, 2e7, 5, 5e5)]


@pytest.mark.parametrize(("column", "cycles"), [("cycles", 40), ("cycles_per_bit", 40e6)])
def test_a_column_of_work_outranks_the_kinds_own(traced, column, cycles):
    assert drawn(kinds=[traced("0,40", header=f"time,{column}")]).tasks["cycles"].tolist() == [cycles]


def test_a_window_starts_at_zero_and_the_duration_cuts_it_short(traced):
    kind = traced(100, 102, 104, 106, 108, from_seconds=1, speedup=2)
    assert drawn(kinds=[kind], duration_seconds=2.5).tasks["time"].tolist() == [0.5, 1.5]


def test_a_row_falls_in_the_slot_that_holds_its_time(traced):
    tasks = drawn(kinds=[traced(0, 0.29, 0.3, 0.7)], slot_seconds=0.1).tasks
    assert tasks["time"].tolist() == [0, 2, 3, 7]


def test_rows_with_no_device_are_dealt_to_the_kinds_devices_by_the_seed(traced):
    keys = {"devices": [{}, {"name": "b"}], "kinds": [traced(*[0] * 100) | {"devices": "b"}]}
    first, again, other = (drawn(seed, **keys).tasks["device"].tolist() for seed in (1, 1, 2))
    assert first == again != other
    assert set(first) == {4, 5, 6, 7}


@pytest.mark.parametrize(("slot", "expected"), [(None, [0, 0]), (0.1, [0.1, 0.2])])
def test_an_empty_task_takes_no_time_or_one_slot_in_each_queue(traced, slot, expected):
    kind = traced("0,0,0", "0,0,0", header="time,size,cycles")
    _, results = play(drawn(kinds=[kind], slot_seconds=slot), [LOCAL, on_edge(0)])
    assert delays_of(results) == pytest.approx(expected)


@pytest.fixture
def labelled(traced):
    return lambda *labels: traced(*(f"0,{label}" for label in labels), header="time,device", spread=False)


def senders_in(episode):
    return [query.device_id for query in play(episode, LOCAL)[0]]


def test_devices_take_their_labels_in_the_trace_as_ids(labelled):
    episode = drawn(kinds=[labelled("dev_16", "dev_2", "dev_16")])
    assert senders_in(episode) == ["dev_16", "dev_2", "dev_16"]
    assert episode.device_ids == ["dev_2", "dev_16", "device-2", "device-3"]


def test_a_label_is_the_same_device_in_every_trace(labelled):
    episode = drawn(kinds=[labelled("a", "c"), labelled("b", "c")])
    assert senders_in(episode) == ["a", "c", "b", "c"]
    assert episode.tasks["device"].tolist() == [0, 1, 2, 1]


def test_a_label_that_is_taken_or_too_long_to_serve_is_not_used(labelled):
    devices = [{"name": "one", "count": 1}, {"name": "two", "count": 3}]
    kinds = [labelled("a") | {"devices": "one"}, labelled("a", "two-2", "x" * 257) | {"devices": "two"}]
    assert drawn(devices=devices, kinds=kinds).device_ids == ["a", "two-0", "two-1", "two-2"]


def test_more_labels_than_devices_are_refused(labelled):
    with pytest.raises(
        UserError, match=r"tasks\[0\].trace.device: the trace has 5 devices, and the scenario 4"
    ):
        scenario(kinds=[labelled(*"abcde")])
    with pytest.raises(UserError, match=r"tasks\[1\].trace.device: the traces have 5 devices"):
        scenario(kinds=[labelled(*"abc"), labelled(*"cde")])


def test_a_deadline_of_zero_in_a_trace_is_refused(traced):
    with pytest.raises(UserError, match=r"tasks\[0\].trace.deadline: should be above 0"):
        scenario(kinds=[traced("0,1", "1,0", header="time,deadline")])
