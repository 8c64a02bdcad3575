"""What the server forgets, and what it keeps."""

import pytest

from benchmarks.harness.asking import decide
from edgepick_policy.ledger.ledger import Ledger
from edgepick_policy.model.discipline import Discipline
from edgepick_policy.policy import load_policy
from edgepick_server.limits import IDLE_SECONDS, MAX_SITES, SITES_BYTES
from edgepick_server.state.sites import Sites
from policies import edge, forecast_only, query

POLICY = forecast_only()
A, B, C = ((site, "", 0.0) for site in "abc")


def ask(sites, key, *queries, now=0.0):
    site = sites.lend(key)
    answers = decide(POLICY, queries or [query(at=now)], site.ledger)
    site.make_room(now)  # which counts what the ledger has grown by
    sites.note_use(key, site, now)
    return answers[-1].expected_delay_seconds


def test_when_full_the_site_asked_longest_ago_is_forgotten():
    sites = Sites(2, SITES_BYTES)
    for key in (A, B, B, A, C):
        ask(sites, key)
    assert [bool(sites.find(key)) for key in (A, B, C)] == [True, False, True]


@pytest.mark.parametrize(("capacity", "max_bytes"), [(4, SITES_BYTES), (MAX_SITES, 100_000)])
def test_a_flood_of_new_sites_does_not_evict_a_busy_one(capacity, max_bytes):
    sites = Sites(capacity, max_bytes)
    ask(sites, A)
    ask(sites, A)
    for number in range(50):
        ask(sites, (str(number), "", 0.0))
        assert len(sites) <= capacity
        assert sites.size_bytes <= max_bytes
    assert sites.find(A).ledger.device_count == 1


@pytest.mark.parametrize("flood", [query, lambda n: query(edges=[edge(str(n))])], ids=["devices", "edges"])
def test_a_site_with_ever_new_ids_pays_for_them_itself(flood):
    sites = Sites(MAX_SITES, 200_000)
    ask(sites, A, query(1), query(2))
    ask(sites, A, query(3))
    for first in range(0, 3000, 50):
        ask(sites, B, *map(flood, range(first, first + 50)))
        assert sites.size_bytes <= 200_000
    assert sites.find(A).ledger.device_count == 3


def test_runs_that_have_just_ended_make_room_for_the_one_in_use():
    sites = Sites(MAX_SITES, 400_000, keeps_whole=True)
    for episode in range(10):
        run = ("", f"episode-{episode}", 0.0)
        for number in range(40):
            ask(sites, run, query(number, edges=[edge(str(number))]))
        assert sites.find(run).ledger.edge_count == 40
    assert sites.evictions == 10 - len(sites) > 0


def test_only_idle_sites_expire():
    sites = Sites(MAX_SITES, SITES_BYTES)
    for key, now in [(A, 0), (B, 1), (A, 50)]:
        ask(sites, key, now=now)
    sites.expire(IDLE_SECONDS + 10)
    assert (len(sites), sites.size_bytes) == (1, sites.find(A).size_bytes)


def test_idle_devices_and_edges_leave_a_busy_ledger_and_the_rest_keep_their_bookings():
    sites = Sites(MAX_SITES, SITES_BYTES)
    ask(sites, A, *(query(n, edges=[edge(str(n))]) for n in range(20)))
    fifo, now = [edge(sharing=Discipline.FIFO)], IDLE_SECONDS + 1
    ask(sites, A, query(99, at=now, work=7, edges=fifo), now=now)
    before = sites.size_bytes
    sites.expire(now)
    assert (sites.find(A).ledger.device_count, sites.find(A).ledger.edge_count) == (1, 1)
    assert sites.size_bytes < before / 4
    assert ask(sites, A, query(100, at=now, edges=fifo), now=now) == pytest.approx(8)


@pytest.mark.parametrize("rule", ["booking", "least-work"])
def test_a_ledger_that_has_forgotten_everything_serves_any_policy(rule):
    ledger = Ledger()
    decide(POLICY, [query(n, edges=[edge(str(n))]) for n in range(3)], ledger)
    ledger.forget_idle(since_seconds=1)
    answers = decide(
        load_policy(rule), [query(n, at=2, edges=[edge(sharing=Discipline.FIFO)]) for n in range(3)], ledger
    )
    assert [answer.expected_delay_seconds for answer in answers] == pytest.approx([1, 2, 3])
