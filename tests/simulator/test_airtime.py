from dataclasses import replace

import numpy as np
import pytest

from edgepick_policy.errors import UserError
from edgepick_policy.model.placement import on_edge
from edgepick_policy.policy import rule_policy
from edgepick_simulator.engine.simulation import simulate
from edgepick_simulator.rivals.catalogue import RIVALS, play_rival
from edgepick_simulator.workload.visits import VISIT
from fleets import delays_of, drawn, episode_of, play, scenario, task

ON_WIFI = {"access_points": "ap"}
UNSHARED = [{"sharing": "none"}]


def uploads(tasks, devices=(ON_WIFI,), points=({},)):
    episode = episode_of(tasks, devices=devices, edges=UNSHARED, access_points=list(points))
    queries, results = play(episode, on_edge(0))
    return queries, results["left_device"].tolist()


def test_a_slow_device_holds_a_fast_one_to_its_own_pace():
    devices = [ON_WIFI | {"count": 1, "uplink_mbps": rate} for rate in (1, 4)]
    # Each gets 1 / (1 + 1/4) = 0.8 Mbit/s until the slow one is done, and the other then has 4 Mbit left.
    assert uploads([task(0, 0, mbit=4), task(0, 1, mbit=8)], devices)[1] == pytest.approx([5, 6])


def test_a_device_sends_one_task_at_a_time_and_expects_the_air_to_itself():
    queries, ends = uploads([task(0, 0, mbit=1), task(0, 1, mbit=3), task(1, 0, mbit=1)])
    assert ends == pytest.approx([2, 5, 4])
    assert (queries[2].uplink_wait_seconds, queries[2].access_point) == (0.5, "ap-0")


@pytest.mark.parametrize("points", [{"count": 2}, {"shared_airtime": False}])
def test_devices_that_share_no_air_do_not_slow_each_other(points):
    assert uploads([task(0, 0, mbit=1), task(0, 1, mbit=1)], points=[points])[1] == [1, 1]


def test_equal_devices_share_the_air_as_a_processor_sharing_queue():
    kind = {"rate_per_second": 0.6 / 500, "cycles": 0, "deadline_seconds": 1e4}
    devices = [ON_WIFI | {"count": 500}]
    episode = drawn(devices=devices, kinds=[kind], access_points=[{}], duration_seconds=100_000)
    assert simulate(episode, rule_policy("edge")).tasks["delay_seconds"].mean() == pytest.approx(
        1 / 0.4, rel=0.03
    )


def moving(tasks, reach):
    """One device, which is handed over at 1 s, with a gap of a half, from 1 Mbit/s to 2."""
    points = [{"name": "a"}, {"name": "b", "edges": reach}]
    edges = [{"name": name, "sharing": "none"} for name in ("near", "far")]
    episode = episode_of(
        tasks, devices=[{"count": 1, "access_points": ["a", "b"]}], edges=edges, access_points=points
    )
    episode.fleet.devices["visit_count"] = 2
    visits = np.array([(0, 0, 1, 0, 1e6), (1, 1.5, np.inf, 1, 2e6)], VISIT)
    return replace(episode, fleet=episode.fleet._replace(visits=visits))


def test_an_upload_pauses_for_a_handover_and_goes_on_at_the_new_rate():
    queries, results = play(
        moving([task(0, mbit=3, work=0), task(1.25, mbit=2, work=0)], ["near"]), on_edge(0)
    )
    assert delays_of(results) == [2.5, 2.25]
    assert (queries[1].access_point, queries[1].uplink_wait_seconds) == ("b-0", 1.25)
    assert [edge.uplink_bits_per_second for edge in queries[1].edges] == [2e6, 0]


def test_an_upload_is_lost_when_a_handover_takes_its_edge_out_of_reach():
    _, results = play(moving([task(0, mbit=3), task(0.5, mbit=2, work=0)], ["far"]), [on_edge(0), on_edge(1)])
    assert delays_of(results) == [None, 2]


def test_devices_move_as_often_as_stated_and_never_to_where_they_are():
    devices = [ON_WIFI | {"count": 50, "roaming": {"stay_seconds": 10, "gap_ms": 200}}]
    points = [{"count": 3, "uplink_mbps": [5, 50]}]
    visits = drawn(devices=devices, access_points=points, duration_seconds=1000).fleet.visits
    moved = np.flatnonzero(visits["starts"])
    assert len(moved) == pytest.approx(50 * 100, rel=0.05)
    assert (visits["access_point"][moved] != visits["access_point"][moved - 1]).all()
    assert (visits["starts"][moved] == visits["ends"][moved - 1]).all()
    assert (visits["connected"] - visits["starts"])[moved] == pytest.approx(0.2)
    assert visits["bits_per_second"].mean() == pytest.approx(27.5e6, rel=0.03)


@pytest.mark.parametrize("rival", RIVALS)
def test_rivals_share_the_air_too(rival):
    tasks = [task(0, 0, mbit=1), task(0, 1, mbit=1)]
    episode = episode_of(tasks, devices=[ON_WIFI], edges=[{"sharing": "fifo"}], access_points=[{}])
    assert sorted(delays_of(play_rival(episode, rival, 0).tasks)) == [3, 4]


@pytest.mark.parametrize(
    ("devices", "keys", "message"),
    [
        ({"access_points": "app"}, {}, r"devices\[0\].access_points: no group is named 'app'"),
        ({}, {}, r"access_points\[0\]: no group of devices names 'ap'"),
        ({"roaming": {"stay_seconds": 1}}, {}, "roaming needs access_points"),
        (ON_WIFI | {"uplink_mbps": None}, {}, "uplink_mbps: should be above 0, as 'ap' gives no rate"),
        (ON_WIFI | {"count": 3000}, {}, "3,000 devices, and the limit is 2,007"),
        (ON_WIFI | {"roaming": {"stay_seconds": 1e-9}}, {}, "moves, and the limit is 20,000,000"),
        (ON_WIFI, {"slot_seconds": 0.1}, "need continuous time"),
    ],
)
def test_mistakes_with_access_points_are_named(devices, keys, message):
    with pytest.raises(UserError, match=message):
        scenario(devices=[devices], access_points=[{}], **keys)
