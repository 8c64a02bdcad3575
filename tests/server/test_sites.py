"""What the server forgets, and what it keeps."""

import pytest

from benchmarks.harness.asking import decide
from edgepick.v1 import offloading_pb2 as pb
from edgepick_policy.ledger.ledger import Ledger
from edgepick_policy.model.discipline import Discipline
from edgepick_policy.policy import load_policy
from edgepick_server.limits import IDLE_SECONDS, MAX_SITES, SITES_BYTES
from edgepick_server.state.sites import Sites
from policies import edge, forecast_only, query
from servers import InProcess, make_edge, make_request, outcome_of, report

POLICY = forecast_only()
A, B, C = ((site, "", 0.0) for site in "abc")


def ask(sites, key, *queries, now=0.0):
    site = sites.lend(key)
    answers = decide(POLICY, queries or [query(at=now)], site.ledger)
    site.make_room(now)  # which counts what the ledger has grown by
    sites.note_use(key, site, now)
    return answers[-1].expected_delay_seconds


def test_when_full_a_newcomer_is_forgotten():
    sites = Sites(2, SITES_BYTES)
    for key in (A, B, B, A, C):
        ask(sites, key)
    assert [bool(sites.find(key)) for key in (A, B, C)] == [True, False, True]


def one_busy_site(number):
    return "flood", 0


def new_sites_used_twice(number):
    return f"flood-{number // 2}", 0


def new_sites_that_come_back(number):
    return f"flood-{number // 8}-{number % 4}", 0.3 * number


def large_new_sites(number):
    return f"flood-{number // 10}", 0


@pytest.mark.parametrize(
    "flood", [one_busy_site, new_sites_used_twice, new_sites_that_come_back, large_new_sites]
)
@pytest.mark.parametrize("asked_at", [[0], [0, 0], [-5, 0]], ids=["once", "twice", "established"])
def test_no_flood_erases_a_quiet_sites_decisions_bookings_or_edges(flood, asked_at):
    server = InProcess(load_policy("booking"))
    sites = server.state.sites = Sites(16, 1_000_000)

    for now in asked_at:
        server.report_load(report("quiet", edge_id="reporting"), 10 + now)
    task = pb.Task(size_bits=0, cycles=1e12, deadline_seconds=500)  # it takes 100 s
    edges = [make_edge(sharing="SHARING_FIFO")]
    request = make_request(site_id="quiet", task=task, device={"cannot_run": True}, edges=edges)
    decision = server.decide(request, 10)
    for number in range(160):
        site_id, now = flood(number)
        count = 64 if flood in (one_busy_site, large_new_sites) else 1
        for _ in range(count):
            server.decide(make_request(site_id=site_id), 10 + now)
        assert len(sites) <= 16
        assert sites.size_bytes <= 1_000_000
    assert sites.evictions
    assert server.decide(request, 60) == decision
    assert [*server.list_edges(60, site_id="quiet")] == ["reporting"]
    request.task_id = "next"
    assert server.decide(request, 60).expected_delay_seconds == pytest.approx(150, rel=0.05)
    server.report_outcomes(outcome_of(decision), now=60, site_id="quiet")
    assert server.metrics.outcomes["service"] == 1


def test_a_site_that_comes_during_a_flood_of_new_names_earns_a_lasting_place():
    sites = Sites(16, SITES_BYTES)
    for number in range(200):
        if 50 <= number < 100:
            ask(sites, A, query(number, at=number / 20), now=number / 20)
        for _ in range(2):
            ask(sites, (str(number), "", 0.0), now=number / 20)
    assert sites.find(A).ledger.device_count == 50


def test_an_idle_site_gives_up_its_place_to_a_busy_one():
    sites = Sites(2, SITES_BYTES)
    for key, now in [(A, 0), (B, 70), (B, 72), (C, 73)]:
        ask(sites, key, now=now)
    assert [bool(sites.find(key)) for key in (A, B, C)] == [False, True, True]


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
