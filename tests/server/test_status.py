"""What an operator sees of a site, in its status and in the metrics' labels."""

from statistics import fmean, quantiles

import pytest

from edgepick.v1 import offloading_pb2 as pb
from edgepick_server.auth.access import Caller
from edgepick_server.telemetry.site_metrics import MAX_LABEL_SETS, SiteMetrics
from servers import InProcess, make_request, outcome_of, report
from virtual_site import Machine, VirtualSite


@pytest.fixture(scope="module")
def troubled():
    """A site, and its attempts of each kind. `broken` fails plans, and device-0 has a slow link."""
    edges = {"broken": Machine(0.02, workers=4), "busy": Machine(0.1), "gone": Machine(0.2)}
    site = VirtualSite(edges, noise=0.3)
    site.fails = lambda device, place, task: (place, task.kind) == ("broken", "plan")
    site.network_seconds = lambda device, edge, bits: 0.6 if device == "device-0" else 0.002
    attempts = {"detect": site.play(10, 20), "plan": site.play(15, 5, kind="plan", importance=3)}
    del edges["gone"]
    site.wait_until(site.now + 2)
    return site, attempts


def test_the_status_counts_each_kinds_tasks_and_names_the_worst_device(troubled):
    site, attempts = troubled
    (status,) = site.server.status()
    for kind in status.kinds:
        delays = [each.delay for each in attempts[kind.name] if not each.failed]
        late, counts = sum(delay > 0.5 for delay in delays), kind.tasks
        assert (counts.met, counts.late) == (len(delays) - late, late)
        assert counts.failed == len(attempts[kind.name]) - len(delays)
        assert counts.mean_delay_seconds == pytest.approx(fmean(delays))
        assert counts.p95_delay_seconds == pytest.approx(quantiles(delays, n=20)[-1], rel=0.15)
    assert [kind.name for kind in status.kinds] == ["detect", "plan"]
    assert status.worst_devices[0].name == "device-0"
    assert status.window_seconds == pytest.approx(27, abs=1)


def test_the_status_says_what_is_wrong_with_each_edge(troubled):
    site, attempts = troubled
    broken, busy, gone = site.server.status()[0].edges
    assert (broken.trouble, broken.ejected_kinds, broken.workers) == (pb.REASON_EJECTED, ["plan"], 4)
    assert broken.tasks.failed == sum(each.failed for each in attempts["plan"]) > 0
    assert broken.seconds_per_cycle["detect"] == pytest.approx(0.021, rel=0.25)
    assert (busy.trouble, busy.address) == (pb.REASON_UNSPECIFIED, "http://busy")
    assert (gone.trouble, gone.report_age_seconds) == (pb.REASON_SILENT, pytest.approx(2, abs=0.2))


def test_the_metrics_name_sites_edges_and_kinds_but_no_device(troubled):
    site, attempts = troubled
    server = site.server

    def value(name, **labels):
        return sum(sample.value for sample in server.samples(name, **labels))

    failures = sum(each.failed for each in attempts["plan"])
    assert value("edgepick_tasks_total", site="", edge="broken", kind="plan", result="failed") == failures
    assert value("edgepick_task_seconds_count", kind="detect") == len(attempts["detect"])
    assert [value("edgepick_edge_ejected", edge="broken", kind=kind) for kind in attempts] == [0, 1]
    assert value("edgepick_edge_health", edge="gone", state="silent") == 1
    assert value("edgepick_kind_importance", kind="plan") == 3
    assert value("edgepick_learned_seconds", edge="busy", kind="plan") == pytest.approx(0.105, rel=0.25)
    assert "device-" not in str([family.samples for family in server.metrics.collect()])


def test_the_busy_share_counts_workers_and_not_waiting_tasks():
    server = InProcess()
    for number, load in enumerate([0, 1, 2, 9]):
        server.report_load(report(load=load, workers=2), now=number)
    (edge,) = server.status()[0].edges
    assert (edge.load, edge.busy_share) == (9, 0.625)


def test_a_status_is_of_the_last_minute_only():
    server = InProcess()
    server.report_outcomes(outcome_of(server.decide(make_request())))
    server.report_outcomes(outcome_of(server.decide(make_request(), 45), delay_seconds=9), now=45)
    server.state.now = lambda: 70.0
    assert (server.status()[0].tasks.met, server.status()[0].tasks.late) == (0, 1)


def test_a_batchs_kinds_are_named_though_its_outcomes_name_none():
    server, requests = InProcess(), [make_request() for _ in range(3)]
    for request, kind in zip(requests, "abc", strict=True):
        request.task.kind = kind
    answer = server.decider.decide_batch(pb.BatchDecideRequest(requests=requests), Caller())
    results = pb.BatchDecideResponse.FromString(answer).results
    server.report_outcomes(*(outcome_of(result.decision) for result in results), now=server.state.now())
    assert [kind.name for kind in server.status()[0].kinds] == ["a", "b", "c"]


@pytest.mark.parametrize("flooded", ["site", "edge", "kind"])
def test_ever_new_names_become_other_and_leave_room_for_other_sites(flooded):
    server = InProcess()

    def end(site, edge, kind):
        outcome = pb.Outcome(device_id="d", placement=pb.PLACEMENT_EDGE, edge_id=edge, delay_seconds=1)
        outcome.task.kind = kind
        server.report_outcomes(outcome, site_id=site)

    end("quiet", "a", "first")
    for number in range(1500):
        end(**{"site": "loud", "edge": "a", "kind": "k"} | {flooded: f"id-{number}"})
    end("quiet", "a", "second")
    met = server.samples("edgepick_tasks_total", result="met")
    assert sum(sample.value for sample in met) == 1502
    assert len(met) < MAX_LABEL_SETS / 4
    assert max(met, key=lambda sample: sample.value).labels[flooded] == "other"
    assert {sample.labels["kind"] for sample in met if sample.labels["site"] == "quiet"} == {
        "first",
        "second",
    }


def test_with_no_names_allowed_the_metrics_show_none():
    server = InProcess()
    server.metrics.sites = SiteMetrics(server.state, 0)
    server.report_load(report("secret", edge_id="secret"))
    outcome = pb.Outcome(device_id="d", placement=pb.PLACEMENT_EDGE, edge_id="secret", delay_seconds=1)
    outcome.task.kind = "secret"
    server.report_outcomes(outcome, site_id="secret")
    assert server.samples("edgepick_tasks_total", result="met")[0].value == 1
    assert "secret" not in str([family.samples for family in server.metrics.collect()])
