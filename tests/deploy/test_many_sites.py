"""The chart's own HAProxy configuration, in two proxies, before three real servers."""

from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from itertools import cycle
from signal import SIGKILL, SIGTERM
from threading import Event
from urllib.parse import quote
from uuid import uuid4

import grpc
import numpy as np
import psutil
import pytest

from deployments import Cluster, wait_until
from edgepick.v1 import offloading_pb2 as pb
from edgepick.v1.offloading_pb2_grpc import OffloadingServiceStub
from edgepick_cli.replay.messages import answer_from, request_for
from edgepick_cli.replay.replayer import Replayer
from edgepick_cli.replay.stream import DecisionStream
from edgepick_client import Device, Reporter, Task
from edgepick_client.transport.grpc_dialer import GrpcDialer
from edgepick_client.transport.interface import CallError
from edgepick_simulator.engine.simulation import Simulation
from edgepick_simulator.scenario.loading import load_scenario
from edgepick_simulator.workload.episode import draw_episode
from servers import make_request, running_server

SITES = ["", "main hall", "Zürich, Süd", "a+b/c?100%", *(f"site-{i}" for i in range(8))]
PINNED = {'dock "1" # }\n$HOME': 2, "dock 2": 1, "dock 3": 1, "dock 4": 1}
TASK = Task("detect", 1e5, deadline_seconds=10, local_seconds=0.1, edge_seconds=0.01, budget_seconds=5)


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    values = {"allowUnauthenticated": True, "pinnedSites": PINNED}
    with Cluster(tmp_path_factory.mktemp("pods"), values) as cluster:
        yield cluster


def counts(cluster, method):
    return np.array([pod.metric("grpc_server_started_total", grpc_method=method) for pod in cluster.replicas])


def ask(pod, request, *headers):
    with GrpcDialer(pod.target).open() as channel:
        return OffloadingServiceStub(channel).Decide(request, 10, [("edgepick-site", h) for h in headers])


def replica_of(cluster, site, proxy=0, header=None):
    """A retry gets the same decision only from the replica that made it."""
    request = make_request(site_id=site)
    decision = ask(cluster.proxies[proxy], request, header or quote(site, safe=""))
    alive = ((i, pod) for i, pod in enumerate(cluster.replicas) if pod.process.poll() is None)
    return next(i for i, pod in alive if ask(pod, request) == decision)


def routes(cluster):
    """Each site's replica, on which the two proxies must agree."""
    first, second = ({site: replica_of(cluster, site, proxy) for site in SITES} for proxy in (0, 1))
    assert first == second
    return first


@contextmanager
def replica_away(cluster, index, stop_signal):
    pod = cluster.replicas[index]
    pod.process.send_signal(stop_signal)
    pod.process.wait()
    try:
        cluster.wait_until_seen(index, "DOWN")
        yield
    finally:
        pod.start()
        cluster.wait_until_seen(index, "UP")


def play_by_turns(targets, site, episode):
    """Each query is a call to the next target, as from devices that are behind different proxies."""
    simulation, run_id = Simulation(episode), uuid4().hex
    with ExitStack() as stack:
        dialers = [GrpcDialer(target, site_id=site) for target in targets]
        stubs = cycle([OffloadingServiceStub(stack.enter_context(dialer.open())) for dialer in dialers])
        while (query := simulation.next_query()) is not None:
            request = request_for(query, run_id)
            request.site_id = site
            simulation.place(answer_from(next(stubs).Decide(request, 30, dialers[0].metadata), query))
    return simulation.outcome().tasks


def test_twelve_sites_get_the_same_results_as_from_one_server(cluster):
    scenario = load_scenario("crowded", {"duration_seconds": 1})
    episodes = {site: draw_episode(scenario, seed, 0) for seed, site in enumerate(SITES)}

    def replay(target, site):
        with Replayer(target, 30, site_id=site) as replayer:
            return replayer.play(episodes[site]).tasks

    proxies, before = [proxy.target for proxy in cluster.proxies], counts(cluster, "StreamDecide")
    with running_server("default") as alone, ThreadPoolExecutor(len(SITES)) as pool:
        expected = list(pool.map(lambda site: replay(alone.target, site), SITES))
        proxied = list(pool.map(lambda site: replay(proxies[0], site), SITES))
        by_turns = list(pool.map(lambda site: play_by_turns(proxies, site, episodes[site]), SITES))
    assert all(counts(cluster, "StreamDecide") > before)
    for field in ("placement", "delay_seconds", "dropped", "expected_delay_seconds"):
        for one, *others in zip(expected, proxied, by_turns, strict=True):
            for other in others:
                np.testing.assert_array_equal(other[field], one[field], err_msg=field)

    # The comparison can fail: a site that is split does decide differently.
    split = play_by_turns([pod.target for pod in cluster.replicas], SITES[0], episodes[SITES[0]])
    assert not np.array_equal(split["placement"], expected[0]["placement"])


def test_a_killed_replica_moves_only_its_sites_and_gets_them_back_with_no_task_lost(cluster):
    homes = routes(cluster)
    victim = Counter(homes.values()).most_common(1)[0][0]
    moved = {site for site in SITES if homes[site] == victim}
    results, stop = {site: [] for site in SITES}, Event()

    def keep_busy(site, proxy):
        with Device(proxy.target, "robot", ["gpu"], site_id=site) as device:
            while not stop.wait(0.05):
                n = len(results[site])
                results[site].append(device.run(TASK, local=lambda n=n: n, remote=lambda _, n=n: n))

    def wait_until_all_are_served():
        seen = {site: len(done) for site, done in results.items()}

        def served(site):
            return sum(result.decision.fallback is None for result in results[site][seen[site] :]) >= 5

        wait_until(lambda: all(map(served, SITES)), "the service decides for every site")

    with ThreadPoolExecutor(len(SITES)) as pool:
        devices = [pool.submit(keep_busy, site, cluster.proxies[i % 2]) for i, site in enumerate(SITES)]
        try:
            wait_until_all_are_served()
            with replica_away(cluster, victim, SIGKILL):
                wait_until_all_are_served()
                away = routes(cluster)
            wait_until_all_are_served()
        finally:
            stop.set()

    for device in devices:
        device.result()  # raises whatever a task raised
    for site, done in results.items():
        assert [result.value for result in done] == list(range(len(done)))
        assert any(result.decision.fallback for result in done) == (site in moved)
    assert {site for site in SITES if away[site] != homes[site]} == moved
    assert len({away[site] for site in moved}) == 2
    assert routes(cluster) == homes


def open_streams(cluster, stack):
    streams = {}
    for i, site in enumerate(SITES):
        dialer = GrpcDialer(cluster.proxies[i % 2].target, site_id=site)
        stream = DecisionStream(stack.enter_context(closing(dialer.dial())), 10)
        streams[site] = stack.enter_context(closing(stream))
    assert still_open(streams) == set(SITES)
    return streams


def still_open(streams):
    def answers(site):
        try:
            return not isinstance(streams[site].ask(make_request(site_id=site)), CallError)
        except ConnectionError:
            return False

    return set(filter(answers, streams))


def test_a_returning_replica_ends_its_sites_streams_on_stand_ins_and_no_others(cluster):
    homes = routes(cluster)
    victim = homes[SITES[0]]
    with ExitStack() as stack:
        with replica_away(cluster, victim, SIGTERM):
            streams = open_streams(cluster, stack)
        assert still_open(streams) == {site for site in SITES if homes[site] != victim}


def test_no_site_is_split_when_one_of_two_lost_replicas_returns(cluster):
    homes = routes(cluster)
    victim = Counter(homes.values()).most_common(1)[0][0]
    with ExitStack() as stack, replica_away(cluster, victim, SIGTERM):
        with replica_away(cluster, (victim + 1) % 3, SIGTERM):
            streams, before = open_streams(cluster, stack), routes(cluster)
        after, kept = routes(cluster), still_open(streams)
    moved = {site for site in SITES if after[site] != before[site]}
    assert any(homes[site] == victim for site in moved)
    assert not moved & kept
    assert kept >= {site for site in SITES if homes[site] == before[site]}


@pytest.mark.parametrize("site", ["", "Zürich, Süd", "site-1", "site-2"])
def test_a_sites_queries_load_reports_and_outcomes_all_reach_its_replica(cluster, site):
    home = replica_of(cluster, site)
    before = {method: counts(cluster, method) for method in ("Decide", "ReportLoad", "ReportOutcomes")}
    with (
        Reporter(cluster.proxies[0].target, "gpu", workers=1, site_id=site) as reporter,
        Device(cluster.proxies[1].target, "robot", ["gpu"], site_id=site) as device,
    ):
        device.run(TASK, local=lambda: None, remote=lambda _: None)
    assert (reporter.error, device.lost_outcomes) == (None, 0)
    for method, old in before.items():
        assert list(np.flatnonzero(counts(cluster, method) - old)) == [home], method


def test_a_site_has_one_home_however_it_is_encoded(cluster):
    for site in SITES[1:]:
        every_byte = "".join(f"%{byte:02x}" for byte in site.encode())
        assert replica_of(cluster, site, header=every_byte) == replica_of(cluster, site)


def test_pinned_sites_go_where_they_are_told(cluster):
    assert {site: replica_of(cluster, site) for site in PINNED} == PINNED


def test_the_site_with_no_name_needs_no_header(cluster):
    assert ask(cluster.proxies[0], make_request()).placement == pb.PLACEMENT_EDGE


@pytest.mark.parametrize(
    ("site", "headers", "field"),
    [
        ("site-1", [], "site_id"),
        ("site-1", ["site-2"], "site_id"),
        ("site-1", ["site-1", "site-2"], "site_id"),
        ("100%", ["100%"], "edgepick-site"),
    ],
)
def test_a_query_that_could_split_its_site_is_refused(cluster, site, headers, field):
    with pytest.raises(grpc.RpcError) as raised:
        ask(cluster.proxies[0], make_request(site_id=site), *headers)
    assert raised.value.code() == grpc.StatusCode.INVALID_ARGUMENT
    assert raised.value.details().startswith(f"{field}:")


@pytest.mark.parametrize("shared", [False, True])
def test_each_client_has_its_own_connection_to_a_replica_unless_they_are_shared(tmp_path, shared):
    proxy = {"count": 1, "threads": 1, "shareConnections": shared}
    values = {"allowUnauthenticated": True, "replicas": {"count": 1}, "proxy": proxy}
    with Cluster(tmp_path, values) as cluster, ExitStack() as stack:
        (replica,), dialer = cluster.replicas, GrpcDialer(cluster.proxies[0].target)
        for _ in range(10):
            channel = stack.enter_context(closing(dialer.dial()))
            for _ in range(60):  # in all, more than one connection may carry
                stack.enter_context(closing(DecisionStream(channel, 10))).ask(make_request())
        connections = [
            each
            for each in psutil.Process(replica.process.pid).net_connections()
            if each.status == psutil.CONN_ESTABLISHED and replica.target.endswith(f":{each.laddr.port}")
        ]
        assert len(connections) == (2 if shared else 10)


def test_another_replica_takes_a_fair_share_of_sites_and_moves_no_others(cluster, tmp_path):
    with Cluster(tmp_path, {"allowUnauthenticated": True, "replicas": {"count": 4}}) as larger:
        sites = [f"shop-{i}" for i in range(300)]
        before, after = ({site: replica_of(each, site) for site in sites} for each in (cluster, larger))
    assert {after[site] for site in before if after[site] != before[site]} == {3}
    assert all(53 <= list(after.values()).count(replica) <= 97 for replica in range(4))  # 75, within 3 sigma
