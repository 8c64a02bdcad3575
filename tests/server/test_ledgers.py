"""What the server forgets, and what it keeps."""

import pytest

from benchmarks.harness.asking import decide
from edgepick_policy.ledger.ledger import Ledger
from edgepick_policy.model.discipline import Discipline
from edgepick_policy.policy import load_policy
from edgepick_server.limits import IDLE_SECONDS, MAX_SITES, SITES_BYTES
from edgepick_server.state.ledgers import Ledgers
from policies import edge, forecast_only, query

POLICY = forecast_only()
A, B, C = ((site, "", 0.0) for site in "abc")


def ask(ledgers, key, *queries, now=0.0):
    ledger = ledgers.lend(key)
    answers = decide(POLICY, queries or [query(at=now)], ledger)
    ledgers.note_use(key, ledger, now)
    return answers[-1].expected_delay_seconds


def test_when_full_the_site_asked_longest_ago_is_forgotten():
    ledgers = Ledgers(2, SITES_BYTES)
    for key in (A, B, B, A, C):
        ask(ledgers, key)
    assert [bool(ledgers.find(key)) for key in (A, B, C)] == [True, False, True]


@pytest.mark.parametrize(("capacity", "max_bytes"), [(4, SITES_BYTES), (MAX_SITES, 100_000)])
def test_a_flood_of_new_sites_does_not_evict_a_busy_one(capacity, max_bytes):
    ledgers = Ledgers(capacity, max_bytes)
    ask(ledgers, A)
    ask(ledgers, A)
    for number in range(50):
        ask(ledgers, (str(number), "", 0.0))
        assert len(ledgers) <= capacity
        assert ledgers.size_bytes <= max_bytes
    assert ledgers.find(A).device_count == 1


@pytest.mark.parametrize("flood", [query, lambda n: query(edges=[edge(str(n))])], ids=["devices", "edges"])
def test_a_site_with_ever_new_ids_pays_for_them_itself(flood):
    ledgers = Ledgers(MAX_SITES, 200_000)
    ask(ledgers, A, query(1), query(2))
    ask(ledgers, A, query(3))
    for first in range(0, 3000, 50):
        ask(ledgers, B, *map(flood, range(first, first + 50)))
        assert ledgers.size_bytes <= 200_000
    assert ledgers.find(A).device_count == 3


def test_runs_that_have_just_ended_make_room_for_the_one_in_use():
    ledgers = Ledgers(MAX_SITES, 400_000, keeps_whole=True)
    for episode in range(10):
        run = ("", f"episode-{episode}", 0.0)
        for number in range(40):
            ask(ledgers, run, query(number, edges=[edge(str(number))]))
        assert ledgers.find(run).edge_count == 40
    assert ledgers.evictions == 10 - len(ledgers) > 0


def test_only_idle_ledgers_expire():
    ledgers = Ledgers(MAX_SITES, SITES_BYTES)
    for key, now in [(A, 0), (B, 1), (A, 50)]:
        ask(ledgers, key, now=now)
    ledgers.expire(IDLE_SECONDS + 10)
    assert (len(ledgers), ledgers.size_bytes) == (1, ledgers.find(A).size_bytes)


def test_idle_devices_and_edges_leave_a_busy_ledger_and_the_rest_keep_their_bookings():
    ledgers = Ledgers(MAX_SITES, SITES_BYTES)
    ask(ledgers, A, *(query(n, edges=[edge(str(n))]) for n in range(20)))
    fifo, now = [edge(sharing=Discipline.FIFO)], IDLE_SECONDS + 1
    ask(ledgers, A, query(99, at=now, work=7, edges=fifo), now=now)
    before = ledgers.size_bytes
    ledgers.expire(now)
    assert (ledgers.find(A).device_count, ledgers.find(A).edge_count) == (1, 1)
    assert ledgers.size_bytes < before / 4
    assert ask(ledgers, A, query(100, at=now, edges=fifo), now=now) == pytest.approx(8)


@pytest.mark.parametrize("rule", ["booking", "least-work"])
def test_a_ledger_that_has_forgotten_everything_serves_any_policy(rule):
    ledger = Ledger()
    decide(POLICY, [query(n, edges=[edge(str(n))]) for n in range(3)], ledger)
    ledger.forget_idle(since_seconds=1)
    answers = decide(
        load_policy(rule), [query(n, at=2, edges=[edge(sharing=Discipline.FIFO)]) for n in range(3)], ledger
    )
    assert [answer.expected_delay_seconds for answer in answers] == pytest.approx([1, 2, 3])
