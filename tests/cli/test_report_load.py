import socket
import subprocess
from contextlib import contextmanager

import pytest
from prometheus_client import CollectorRegistry, Gauge, start_http_server

from commands import EDGEPICK, edgepick
from edgepick.v1 import offloading_pb2 as pb
from edgepick_cli.gauges import GaugeError, Gauges
from scripted_service import eventually, scripted_service


@contextmanager
def metrics_page(port=0):
    registry = CollectorRegistry()
    running = Gauge("running", "Tasks.", ["model"], registry=registry)
    running.labels("detect").set(2)
    running.labels("decoy").set(40)
    Gauge("running_total_ever", "A decoy.", registry=registry).set(500)
    Gauge("waiting", "Tasks.", ["model"], registry=registry).labels("detect").set(3)
    Gauge("broken", "Not a number.", registry=registry).set(float("nan"))
    server, _ = start_http_server(port, "127.0.0.1", registry)
    try:
        yield f"http://127.0.0.1:{server.server_port}/metrics", server
    finally:
        server.shutdown()
        server.server_close()


def hang_up_on_readings(port, count):
    with socket.create_server(("127.0.0.1", port)) as listener:
        listener.settimeout(60)
        for _ in range(count):
            listener.accept()[0].close()


@pytest.fixture(scope="module")
def url():
    with metrics_page() as (url, _):
        yield url


def test_it_reports_the_gauges_is_silent_while_they_cannot_be_read_and_drains_on_sigterm():
    with scripted_service() as service, metrics_page() as (url, page):
        options = ["--edge=gpu", "--gauge=running", "--gauge=waiting", "--label=model=detect", "--workers=2"]
        command = [
            *EDGEPICK,
            "report-load",
            url,
            *options,
            "--target",
            service.target,
            "--period-seconds=0.05",
            "--sharing=deadline",
        ]
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
            try:
                report = eventually(lambda: service.reports)[0]
                assert (report.edge_id, report.load, report.workers) == ("gpu", 5, 2)
                assert report.sharing == pb.SHARING_DEADLINE

                page.shutdown()
                page.server_close()
                assert "not reporting" in process.stderr.readline()
                count = len(service.reports)
                hang_up_on_readings(page.server_port, 3)
                assert len(service.reports) == count

                with metrics_page(page.server_port):
                    eventually(lambda: len(service.reports) > count)
            finally:
                process.terminate()
        assert process.returncode == 0
        assert service.reports[-1].draining


def test_a_missing_gauge_is_one_clear_message(url):
    with scripted_service() as service:
        done = edgepick(
            "report-load", url, "--edge=gpu", "--gauge=runing", "--target", service.target, status=2
        )
    assert done.stderr == f"error: {url} has no gauge named 'runing': did you mean 'running'?\n"


def test_series_are_added_up_unless_a_label_picks_among_them(url):
    assert Gauges(url, ["running"], "waiting", []).read() == (42, 3)


@pytest.mark.parametrize(
    ("gauge", "labels", "problem"),
    [("running", ["model=x"], "no series"), ("running", ["model"], "NAME=VALUE"), ("broken", [], "is nan")],
)
def test_what_cannot_be_a_load_is_refused(url, gauge, labels, problem):
    with pytest.raises(GaugeError, match=problem):
        Gauges(url, [gauge], None, labels).read()
