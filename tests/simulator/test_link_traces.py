import gzip
from pathlib import Path

import numpy as np
import pytest

from edgepick_policy.errors import UserError
from edgepick_policy.model.placement import LOCAL, on_edge
from edgepick_policy.policy import rule_policy
from edgepick_simulator.engine.simulation import simulate
from edgepick_simulator.scenario import loading as scenario_module
from edgepick_simulator.scoring.bound import bound_seconds
from fleets import delays_of, drawn, episode_of, play, scenario, task

PUBLIC_UPLINKS = Path(__file__).resolve().parents[3] / "shared" / "traces" / "uplink"
RATE_COLUMNS = {"time": {"column": "time", "unit": "s"}, "rate": {"column": "mbps", "unit": "mbps"}}
TABLE = "time,mbps\n10,2\n11,0\n12,0\n13,4\n"  # a lap of 4 s carries 6 Mbit


@pytest.fixture
def group(tmp_path):
    def group(content=TABLE, name="rates.csv", **keys):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        keys = (
            {"path": str(tmp_path / name), "offset_seconds": 0}
            | (RATE_COLUMNS if ".csv" in name else {})
            | keys
        )
        return {"uplink_mbps": None, "uplink_trace": keys}

    return group


def rates_at(times, group, **keys):
    queries, _ = play(episode_of([task(at) for at in times], devices=[group], **keys), LOCAL)
    return [query.edges[0].uplink_bits_per_second / 1e6 for query in queries]


def test_a_rate_holds_until_the_next_row_and_the_trace_repeats(group):
    assert rates_at([0, 0.99, 1, 2.99, 3, 3.99, 4, 4e9 + 3], group()) == [2, 2, 0, 0, 4, 4, 2, 4]


def test_a_slot_that_starts_with_a_row_has_its_rate_despite_rounding(group):
    assert rates_at([2, 3, 6], group("time,mbps\n0,1\n0.9,2\n"), slot_seconds=0.3) == [1, 2, 1]


def test_an_upload_goes_at_the_true_rate_through_outages_and_laps(group):
    uploads = [(0.5, 0.5), (0.5, 1), (0.5, 3), (1.5, 1), (1.5, 0), (3.5, 2 + 6e6 + 1)]
    tasks = [task(at, device, mbit=mbit, work=0, deadline=1e7) for device, (at, mbit) in enumerate(uploads)]
    _, results = play(episode_of(tasks, devices=[group() | {"count": 6}]), on_edge(0))
    assert delays_of(results) == pytest.approx([0.25, 0.5, 3, 1.75, 0, 4e6 + 1], abs=1e-6)


def test_an_upload_that_just_fits_does_not_wait_out_the_next_outage(group):
    tasks = [task(4 * lap + 0.7, mbit=0.6, work=0) for lap in (0, 1, 7, 1000)]
    assert delays_of(play(episode_of(tasks, devices=[group()]), on_edge(0))[1]) == pytest.approx([0.3] * 4)


def test_with_slots_an_upload_takes_whole_ones(group):
    _, results = play(episode_of([task(1, mbit=2, work=0)], devices=[group()], slot_seconds=0.5), on_edge(0))
    assert delays_of(results) == [3.5]  # sent by 3.25 s, and then a slot at the edge


def test_the_uplink_wait_goes_by_the_latest_rate(group):
    tasks = [task(0, mbit=5, deadline=9), task(0.5), task(2), task(3.25)]
    queries, _ = play(episode_of(tasks, devices=[group()]), [on_edge(0), LOCAL, LOCAL, LOCAL])
    assert [query.uplink_wait_seconds for query in queries] == pytest.approx([0, 4 / 2, 9 - 2, 2 / 4])


def test_a_task_that_only_an_edge_can_run_is_dropped_in_an_outage_and_the_bound_allows_for_it(group):
    tasks = [task(2.5, mbit=50, deadline=2), task(3, mbit=1, work=0)]
    episode = episode_of(tasks, devices=[group()], kinds=[{"runs_on": ["edge"]}])
    assert delays_of(simulate(episode, rule_policy("greedy")).tasks) == pytest.approx([None, 0.25])
    assert bound_seconds(episode) == pytest.approx(4 + 0.25)


def test_on_a_traced_link_the_bound_takes_the_quickest_edge(group):
    edges = [{"cpu_ghz": 1}, {"cpu_ghz": 4}, {"cpu_ghz": 8, "round_trip_ms": 500}]
    tasks = [task(0.5, mbit=2, work=1, deadline=9)]
    episode = episode_of(tasks, devices=[group()], edges=edges, kinds=[{"runs_on": ["edge"]}])
    assert bound_seconds(episode) == pytest.approx(0.5 + 2 + 0.25 + 0.25)  # send, stall, send, run


def test_a_gap_is_missing_samples_and_never_an_outage(group):
    table = "time,mbps\n0,1\n1,2\n50,3\n51,0\n100,5\n101,6\n"
    assert rates_at([49, 51.5, 52, 99, 100], group(table)) == [2, 0, 3, 3, 5]
    assert rates_at([49, 51.5, 52, 99, 100], group(table, gap_seconds=60)) == [2, 0, 0, 0, 5]


def test_rows_may_be_out_of_order_and_those_with_one_time_are_averaged(group):
    assert rates_at([0, 1, 2], group("time,mbps\n1,2\n0,7\n1,4\n")) == [7, 3, 7]


def test_one_row_is_a_steady_rate_in_its_unit(group):
    assert rates_at([0, 77.5], group("time,r\n5,250\n", rate={"column": "r", "unit": "kB/s"})) == [2, 2]


def test_mahimahi_packets_are_counted_over_each_step(group):
    lines = "0\n1\n100\n100\n101\n\n420\n"  # the last step has 120 ms, and the packet at 0
    times, rates = [0, 0.1, 0.2, 0.3, 0.41, 0.42], [0.36, 0.12, 0, 0.2, 0.2, 0.36]
    assert rates_at(times, group(lines, "a.up")) == pytest.approx(rates)
    assert rates_at(times, group(gzip.compress(lines.encode()), "a.up.gz")) == pytest.approx(rates)
    assert rates_at([0, 0.001, 0.099], group(lines, "a.up", step_ms=1)) == pytest.approx([12, 0, 24])


def test_a_long_outage_is_one_step(group):
    episode = episode_of(
        [task(mbit=0.024, work=0, deadline=1e10)], devices=[group("1\n1000000000000\n", "a.up")]
    )
    assert len(episode.fleet.rate_steps) == 4
    assert delays_of(play(episode, on_edge(0))[1]) == pytest.approx([1e9], abs=1e-3)


def test_devices_start_at_offsets_drawn_by_the_seed_unless_told(group):
    def offsets(seed):
        devices = [group(offset_seconds=None) | {"count": 50}]
        return drawn(seed, devices=devices).fleet.devices["offset_seconds"].tolist()

    first = offsets(0)
    assert first == offsets(0) != offsets(1)
    assert set(np.floor(first)) == {0, 1, 2, 3}
    assert rates_at([0, 1], group(offset_seconds=7)) == [4, 2]


def test_each_group_follows_its_own_trace_to_the_edges_in_its_reach(group):
    devices = [group(), {}, group("time,mbps\n0,7\n", "other.csv") | {"edges": ["far"]}]
    episode = episode_of(
        [task(3, device) for device in (0, 4, 8)], devices=devices, edges=[{}, {"name": "far"}]
    )
    rates = [[edge.uplink_bits_per_second / 1e6 for edge in query.edges] for query in play(episode, LOCAL)[0]]
    assert rates == [[4, 4], [1, 1], [0, 7]]


@pytest.mark.parametrize(
    ("content", "name", "keys", "message"),
    [
        (
            "time,mbps\n0,1\n1,-2\n",
            "r.csv",
            {},
            r"r.csv, line 3, column 'mbps' \(uplink_trace.rate\): '-2' is neg",
        ),
        ("time;mbps\n0;1,5\n", "r.csv", {}, "line 2.*set uplink_trace.decimal"),
        ("time,mbps\n0,1e300\n", "r.csv", {}, "line 2.*too large"),
        ("time,mbps\n0,0\n1,0\n", "r.csv", {}, "r.csv: every rate is 0"),
        ("time,mbps\n0,1\n1e12,1\n", "r.csv", {}, "r.csv: the trace lasts 2e\\+12 s"),
        (TABLE, "r.csv", {"rate": None}, r"devices\[0\].uplink_trace: give time and rate"),
        (TABLE, "r.csv", {"step_ms": 5}, "step_ms is for Mahimahi"),
        (TABLE, "r.up", {}, "r.up, line 1.*set uplink_trace.time and uplink_trace.rate"),
        ("5\n\n4\n", "r.up", {}, "r.up, line 3.*earlier than the line before"),
        ("0\n", "r.up", {}, "line 1.*must be above 0"),
        ("", "r.up", {}, "has no rows"),
        ("1\n", "r.up", {"path": "absent.up"}, r"absent.up: no such file \(uplink_trace.path"),
    ],
)
def test_a_mistake_names_its_place(group, content, name, keys, message):
    with pytest.raises(UserError, match=message):
        scenario(devices=[group(content, name, **keys)])


def test_too_many_steps_are_refused(group, monkeypatch):
    monkeypatch.setattr(scenario_module, "MAX_RATE_STEPS", 9)
    with pytest.raises(UserError, match=r"devices\[1\].uplink_trace: all such traces may have 9 steps"):
        scenario(devices=[group(), group()])


def public(name, **keys):
    if not (PUBLIC_UPLINKS / name).exists():
        pytest.skip(f"{name} has its own licence, and is not in {PUBLIC_UPLINKS}")
    trace = {"path": str(PUBLIC_UPLINKS / name)} | keys
    return scenario(devices=[{"uplink_mbps": None, "uplink_trace": trace}]).uplinks[0]


@pytest.mark.parametrize(
    ("name", "rows", "span", "gap", "mbps"),
    [
        ("Verizon-LTE-short.up", 69_367, 139.993, 1.718, 5.9457),
        ("ATT-LTE-driving-2016.up", 19_101, 120.002, 4.061, 1.9101),
        ("ATT-LTE-driving.up", 70_336, 1011.641, 78.319, 0.8336),
    ],
)
def test_public_mahimahi_files_have_their_published_figures(name, rows, span, gap, mbps):
    trace = public(name)
    assert (trace.rows, trace.span_seconds, trace.longest_gap_seconds) == pytest.approx((rows, span, gap))
    assert trace.mean_bits_per_second / 1e6 == pytest.approx(mbps, abs=5e-5)


def test_the_public_starlink_table_has_its_published_figures():
    columns = {"time": {"column": "timestamp_start_ul"}, "rate": {"column": "upload", "unit": "Mbit/s"}}
    trace = public("starlink-upload.csv", **columns)
    assert trace.rows == 3000
    assert (trace.span_seconds, trace.longest_gap_seconds) == pytest.approx(
        (3488.000047, 124.999932), abs=1e-6
    )
    assert trace.outage_seconds == pytest.approx(192, abs=1.5)  # a second for each zero, and none for gaps
    # The published mean is of the rows, of which two are the same.
    rows = public("starlink-upload.csv", **columns, gap_seconds=1000).steps["bits_per_second"][:-1]
    assert len(rows) == 2999
    assert (rows.sum() + rows[2324]) / 3000 / 1e6 == pytest.approx(15.4716, abs=5e-5)
