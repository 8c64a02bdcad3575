import socket
import subprocess
import time
from contextlib import contextmanager
from http.client import IncompleteRead
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Event, Thread
from types import SimpleNamespace

import pytest
from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, generate_latest, start_http_server

from commands import EDGEPICK, edgepick
from edgepick.v1 import offloading_pb2 as pb
from edgepick_cli.gauges.page import MAX_PAGE_BYTES, GaugeError
from edgepick_cli.gauges.presets import PRESETS, LoadMetrics
from edgepick_cli.gauges.reader import Reader
from edgepick_cli.gauges.running import RunningTasks
from scripted_service import eventually, scripted_service
from servers import running_server

TYPED = Path(__file__).with_name("typed-gauges.prom").read_bytes()


def busy_registry():
    registry = CollectorRegistry()
    running = Gauge("running", "Tasks.", ["model"], registry=registry)
    running.labels("detect").set(2)
    running.labels("decoy").set(40)
    Gauge("running_total_ever", "A decoy.", registry=registry).set(500)
    Counter("running_total_started", "A decoy.", registry=registry).inc(700)
    Gauge("waiting", "Tasks.", ["model"], registry=registry).labels("detect").set(3)
    Gauge("broken", "Not a number.", registry=registry).set(float("nan"))
    Counter("done", "Tasks.", registry=registry).inc(9000)
    Histogram("delay", "Seconds.", registry=registry).observe(1)
    return registry


@contextmanager
def metrics_page(registry=None, port=0):
    server, _ = start_http_server(port, "127.0.0.1", registry or busy_registry())
    try:
        yield f"http://127.0.0.1:{server.server_port}/metrics", server
    finally:
        server.shutdown()
        server.server_close()


@contextmanager
def written_page(body):
    """For what prometheus_client would not serve."""
    page = SimpleNamespace(body=body, missing_bytes=0)

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("Content-Length", str(len(page.body) + page.missing_bytes))
            self.end_headers()
            self.wfile.write(page.body)

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        page.url = f"http://127.0.0.1:{server.server_port}/metrics"
        try:
            yield page
        finally:
            server.shutdown()


@contextmanager
def reporting(url, target, *options):
    command = [*EDGEPICK, "report-load", url, "--edge=gpu", "--target", target, "--period-seconds=0.05"]
    pipe = subprocess.PIPE
    with subprocess.Popen([*command, *options], stdout=pipe, stderr=pipe, text=True) as process:
        try:
            yield process
        finally:
            process.terminate()
    assert process.returncode == 0


def reader(url, *gauges, labels=(), queued=None):
    return Reader(url, LoadMetrics(gauges), queued, list(labels), workers=1)


def hang_up_on_readings(port, count):
    with socket.create_server(("127.0.0.1", port)) as listener:
        listener.settimeout(60)
        for _ in range(count):
            listener.accept()[0].close()


@pytest.fixture(scope="module")
def url():
    with metrics_page() as (url, _):
        yield url


@pytest.fixture
def fresh():
    """An edge that has just started, whose gauge has no series."""
    registry = CollectorRegistry()
    gauge = Gauge("tasks", "Tasks.", ["model"], registry=registry)
    with metrics_page(registry) as (url, _):
        yield url, gauge


def test_it_reports_the_gauges_is_silent_while_they_cannot_be_read_and_drains_on_sigterm():
    options = ["--gauge=running", "--gauge=waiting", "--label=model=detect", "--workers=2"]
    options += ["--sharing=deadline", "--address=http://gpu:8000", "--kind=detect", "--kind=plan"]
    options += ["--max-batch=8", "--batch-increment=0.1", "--price-per-hour=2.5"]
    with scripted_service() as service, metrics_page() as (url, page):
        with reporting(url, service.target, *options) as process:
            report = eventually(lambda: service.reports)[0]
            assert (report.edge_id, report.load, report.workers) == ("gpu", 5, 2)
            assert report.sharing == pb.SHARING_DEADLINE
            assert (report.max_batch, report.batch_increment, report.price_per_hour) == (8, 0.1, 2.5)
            assert (report.address, report.kinds) == ("http://gpu:8000", ["detect", "plan"])
            assert process.stdout.readline() == "Adding to the load: running{model='detect'}\n"
            assert process.stdout.readline() == "Adding to the load: waiting{model='detect'}\n"

            page.shutdown()
            page.server_close()
            assert "not reporting" in process.stderr.readline()
            count = len(service.reports)
            hang_up_on_readings(page.server_port, 3)
            assert len(service.reports) == count

            with metrics_page(port=page.server_port):
                eventually(lambda: len(service.reports) > count)
        assert service.reports[-1].draining


def test_an_edge_whose_page_turns_slow_is_read_and_never_silent(fresh):
    url, gauge = fresh
    gauge.labels("detect").set(1)
    readings = []

    def slowly():
        time.sleep(1.5)
        readings.append(7)
        return 7

    with running_server("greedy") as server, reporting(url, server.target, "--gauge=tasks"):
        eventually(lambda: server.metric("edgepick_edges", state="reporting"))
        gauge.labels("detect").set_function(slowly)
        eventually(lambda: not server.metric("edgepick_edges", state="reporting") or len(readings) == 2)
        assert len(readings) == 2


def test_an_old_reading_is_not_kept_fresh_and_a_slow_page_that_fails_stops_the_tasks(fresh):
    url, gauge = fresh
    gauge.labels("detect").set(1)
    is_asked, may_answer, values = Event(), Event(), [7]

    def blocking():
        is_asked.set()
        may_answer.wait(60)
        return values.pop() if values else -1

    with scripted_service() as service, reporting(url, service.target, "--gauge=tasks"):
        eventually(lambda: service.reports)
        gauge.labels("detect").set_function(blocking)
        assert is_asked.wait(60)
        eventually(lambda: 5 * service.reports[-1].period_seconds > 10)
        count = len(service.reports)
        time.sleep(1.2)
        assert len(service.reports) == count

        may_answer.set()
        eventually(lambda: service.reports[-1].draining)
        late, last = service.reports[count:]
        assert (late.load, late.draining, last.period_seconds) == (7, False, 0.05)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--gauge=runing"], "{url} has no gauge named 'runing': did you mean 'running'?"),
        (["--gauge=running", "--address", 257 * "a"], "address: takes at most 256 characters, but has 257"),
        ([], "give either --preset or --gauge"),
    ],
)
def test_a_mistake_is_one_clear_message(url, options, message):
    with scripted_service() as service:
        done = edgepick("report-load", url, "--edge=gpu", *options, "--target", service.target, status=2)
    assert done.stderr == f"error: {message.format(url=url)}\n"


def test_series_are_added_up_once_unless_a_label_picks_among_them(url):
    assert reader(url, "running", "running", queued="waiting").read()[:2] == (42, 3)
    assert reader(url, "running", "waiting", labels=["model=decoy"]).read().load == 40


def test_a_repeated_label_allows_each_of_its_values():
    with written_page(TYPED) as page:
        assert reader(page.url, "srv_requests", labels=["kind=waiting", "kind=active"]).read().load == 5
        with pytest.raises(GaugeError, match="is a counter"):
            reader(page.url, "srv_done_total").read()


@pytest.mark.parametrize(
    ("gauge", "labels", "problem"),
    [
        ("running", ["modle=detect"], "has no label 'modle'"),
        ("running", ["model"], "NAME=VALUE"),
        ("broken", [], "is nan"),
        ("done", [], "is a counter"),
        ("done_total", [], "is a counter"),
        ("delay_count", [], "is a histogram"),
    ],
)
def test_what_cannot_be_a_load_is_refused(url, gauge, labels, problem):
    with pytest.raises(GaugeError, match=problem):
        reader(url, gauge, labels=labels).read()


def test_a_series_that_has_yet_to_be_used_is_a_load_of_0(fresh):
    url, gauge = fresh
    edge = reader(url, "tasks", labels=["model=resnet50"])
    assert edge.read().load == 0
    gauge.labels("resnet52").set(40)
    assert edge.read().load == 0
    assert "No series has model=resnet50 yet, so it counts as 0: model is 'resnet52'" in edge.read().notes
    gauge.labels("resnet50").set(2)
    assert edge.read().load == 2
    gauge.clear()
    gauge.labels("resnet-50").set(40)
    assert edge.read().load == 0


@pytest.mark.parametrize("starts_first", [True, False])
def test_a_model_of_a_like_name_that_is_used_first_gets_only_a_note(fresh, starts_first):
    url, gauge = fresh
    edge = reader(url, "tasks", labels=["model=bert-base-cased"])
    if starts_first:
        edge.read()
    gauge.labels("bert-base-uncased").set(40)
    load, _, notes = edge.read()
    assert load == 0
    assert notes[0].endswith("counts as 0: did you mean 'bert-base-uncased'?")
    gauge.labels("bert-base-cased").set(2)
    assert edge.read().load == 2


@pytest.mark.parametrize(
    ("metrics", "labels"), [(PRESETS["vllm"], []), (LoadMetrics(("vllm:num_requests_running",)), ["m=a"])]
)
def test_a_gauge_that_is_left_out_until_its_first_use_is_0_from_the_start(metrics, labels):
    with written_page(b"# TYPE up gauge\nup 1\n") as page:
        edge = Reader(page.url, metrics, None, labels, workers=1)
        load, _, notes = edge.read()
        assert load == 0
        assert "has no gauge named 'vllm:num_requests_running'" in notes[0]
        page.body += b'vllm:num_requests_running{m="a"} 3\n'
        assert edge.read().load == 3


def test_a_misspelt_label_name_is_noticed_once_there_are_series(fresh):
    url, gauge = fresh
    with pytest.raises(GaugeError, match="did you mean 'tasks'"):
        reader(url, "taks").read()
    with (
        scripted_service() as service,
        reporting(url, service.target, "--gauge=tasks", "--label=modle=detect") as run,
    ):
        assert eventually(lambda: service.reports)[0].load == 0
        gauge.labels("detect").set(2)
        assert "no label" in run.stderr.readline()


def test_a_labelled_gauge_that_a_restart_leaves_undeclared_is_0_but_not_on_an_empty_page():
    with written_page(TYPED) as page:
        edge = reader(page.url, "srv_requests")
        assert edge.read().load == 69
        page.body = b"# TYPE up gauge\nup 1\n"
        assert edge.read().load == 0
        page.body = b""
        with pytest.raises(GaugeError, match="no gauge"):
            edge.read()


def test_tabs_indents_and_quoted_names_are_read():
    registry = CollectorRegistry()
    Gauge("srv.tasks", "Tasks.", ["the.model"], registry=registry).labels("a\u2028b").set(4)
    with written_page(generate_latest(registry, "allow-utf-8") + b"tabbed\t2\r\n  indented 1\n") as page:
        assert b'{"srv.tasks",' in page.body
        assert reader(page.url, "srv.tasks", "tabbed", "indented").read().load == 7


@pytest.mark.parametrize(
    ("body", "gauge", "problem"),
    [
        (b"tasks 1\n".ljust(MAX_PAGE_BYTES + 1), "tasks", "longer than 16 MiB"),
        (b"<p>tasks</p>", "tasks", "as Prometheus metrics"),
        (b'tasks{a="1"} 0.5\ntasks{a="2"} ' + 400 * b"9", "tasks", "cannot be a load"),
        (b"done_total 9000\n", "done_total", "is a counter"),
    ],
    ids=["too long", "HTML", "a huge number", "an untyped counter"],
)
def test_a_bad_page_is_refused(body, gauge, problem):
    with written_page(body) as page, pytest.raises(GaugeError, match=problem):
        reader(page.url, gauge).read()


def test_a_page_that_is_cut_short_is_not_read():
    with written_page(b"tasks 1") as page:
        page.missing_bytes = 2
        with pytest.raises(IncompleteRead):
            reader(page.url, "tasks").read()


@pytest.mark.parametrize(
    ("preset", "values"),
    [
        ("vllm", {"vllm:num_requests_running": 2, "vllm:num_requests_waiting": 3}),
        ("llama.cpp", {"llamacpp:requests_processing": 2, "llamacpp:requests_deferred": 3}),
    ],
)
def test_a_preset_counts_running_and_waiting_tasks(preset, values):
    registry = CollectorRegistry()
    for name, value in (values | {"vllm:num_requests_waiting_by_reason": 3}).items():
        Gauge(name, "Requests.", registry=registry).set(value)
    with metrics_page(registry) as (url, _):
        assert Reader(url, PRESETS[preset], None, [], workers=2).read().load == 5


def triton_page(waiting, microseconds):
    metrics = [
        (f"compute_{stage}_duration_us", "counter", microseconds) for stage in ("input", "infer", "output")
    ]
    return "".join(
        f'# TYPE nv_inference_{name} {kind}\nnv_inference_{name}{{model="detect",version="1"}} {value}\n'
        for name, kind, value in [*metrics, ("pending_request_count", "gauge", waiting)]
    ).encode()


def test_tritons_running_tasks_are_estimated(monkeypatch):
    monkeypatch.setattr("edgepick_cli.gauges.reader.monotonic", iter([0, 1, 2]).__next__)
    with written_page(triton_page(0, 9_000_000)) as page:
        edge = Reader(page.url, PRESETS["triton"], None, ["model=detect"], workers=4)
        assert edge.read().load == 0
        page.body = triton_page(0, 9_500_000)
        assert edge.read().load == pytest.approx(1.5)
        page.body = triton_page(3, 9_500_000)
        assert edge.read().load == 7


def test_the_estimate_of_running_tasks_is_recent_within_the_workers_and_survives_a_restart():
    running = RunningTasks(workers=2)
    run_seconds = [100, 101, 150, 150, 0, 0.5]
    assert [running.estimate(total, 0, now) for now, total in enumerate(run_seconds)] == [0, 1, 2, 0, 0, 0.5]
