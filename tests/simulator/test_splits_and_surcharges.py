import pytest

from edgepick_policy.errors import UserError
from edgepick_policy.model.placement import LOCAL, Place, Placement, on_edge
from edgepick_policy.query import Split
from edgepick_simulator.rivals.catalogue import RIVALS, best_play
from fleets import delays_of, episode_of, play, scenario, task

CUT = {"splits": [{"name": "half", "device_share": 0.5, "size_mbit": 1}]}
FAST = [{"cpu_ghz": 4, "sharing": "fifo"}]


def test_each_stage_of_a_split_waits_in_its_own_queue():
    tasks = [task(0, work=4, mbit=9), task(0, work=4, mbit=9), task(1, work=4, mbit=2)]
    queries, results = play(
        episode_of(tasks, edges=FAST, kinds=[CUT]), [on_edge(0, 0), on_edge(0, 0), on_edge(0)]
    )
    assert queries[0].splits == [Split("half", 2e9, 1e6, 2e9)]
    # The whole task takes the uplink from 1 to 3, while the first is computing, and then the edge until 4.
    assert results["left_cpu"].tolist() == [2, 4, 1]
    assert results["left_device"].tolist() == [4, 5, 3]
    assert delays_of(results) == [4.5, 5.5, 3]


def test_a_split_may_go_through_shared_air():
    tasks = [task(0, 0, work=4), task(2, 1, work=0, mbit=2)]
    episode = episode_of(
        tasks, devices=[{"access_points": "ap"}], edges=FAST, kinds=[CUT], access_points=[{}]
    )
    assert delays_of(play(episode, [on_edge(0, 0), on_edge(0)])[1]) == [4.5, 3]


def test_playing_a_split_leaves_the_episode_as_it_was():
    episode = episode_of([task(0, work=4, mbit=9)], kinds=[CUT])
    play(episode, on_edge(0, 0))
    assert episode.tasks[["size_bits", "cycles"]].tolist() == [(9e6, 4e9)]


def test_a_device_that_cannot_run_a_task_cannot_run_its_first_part():
    _, results = play(episode_of([task()], kinds=[CUT | {"runs_on": "edge"}]), on_edge(0, 0))
    assert results["placement"]["kind"].tolist() == [Place.NONE]


@pytest.mark.parametrize("rival", RIVALS)
def test_a_rival_gets_its_best_split(rival):
    assert delays_of(
        best_play(episode_of([task(0, work=4, mbit=9)], edges=FAST, kinds=[CUT]), rival).tasks
    ) == [3.5]


def test_two_splits_cannot_share_a_name():
    with pytest.raises(UserError, match=r"tasks\[0\]: two splits are named 'half'"):
        scenario(kinds=[{"splits": 2 * CUT["splits"]}])


PHONE = {"compute_watts": 2, "upload_watts": 3}
RATES = {"seconds_per_joule": 0.5, "seconds_per_money": 10}


def test_energy_money_and_a_penalty_add_to_the_cost_and_move_no_finish():
    kind = CUT | {"importance": 2, "local_penalty_seconds": 7, "may_drop": True}
    edges = [FAST[0] | {"price_per_hour": 360}]
    episode = episode_of(
        [task(0, n, work=4, mbit=2) for n in range(4)], devices=[PHONE], edges=edges, kinds=[kind], **RATES
    )
    _, results = play(episode, [LOCAL, on_edge(0), on_edge(0, 0), Placement(Place.DROP)])
    assert delays_of(results) == [4, 3, 3.5, None]
    assert results["joules"].tolist() == [8, 6, 4 + 3, 0]
    assert results["money"] == pytest.approx([0, 0.1, 0.05, 0])
    assert results["cost_seconds"] == pytest.approx(
        [2 * (4 + 4 + 7), 2 * (3 + 3 + 1), 2 * (3.5 + 3.5 + 0.5), 400]
    )


def test_a_task_that_is_stopped_has_still_used_its_energy():
    episode = episode_of([task(work=4, deadline=1)], devices=[PHONE], late_tasks="stop", **RATES)
    assert play(episode, LOCAL)[1][["joules", "cost_seconds"]].tolist() == [(2, 2 + 1)]


def test_a_joule_is_worth_more_as_the_battery_runs_down():
    episode = episode_of(
        [task(n, work=1) for n in range(4)], devices=[PHONE | {"battery_joules": 4}], **RATES
    )
    assert [query.surcharge_per_compute_second for query in play(episode, LOCAL)[0]] == [1, 2, 10, 10]


@pytest.mark.parametrize("rival", RIVALS)
@pytest.mark.parametrize(("watts", "place"), [(0, Place.LOCAL), (50, Place.EDGE)])
def test_a_rival_offloads_to_save_energy(rival, watts, place):
    episode = episode_of([task(mbit=2)], devices=[{"compute_watts": watts}], edges=FAST, **RATES)
    assert best_play(episode, rival).tasks["placement"]["kind"].tolist() == [place]
