"""Real servers on loopback, and queries to send them."""

import subprocess
import sys
import time
import urllib.request
from contextlib import contextmanager
from typing import NamedTuple
from uuid import uuid4

import grpc
from prometheus_client.parser import text_string_to_metric_families

from edgepick.v1 import offloading_pb2 as pb
from edgepick.v1.offloading_pb2_grpc import OffloadingServiceStub
from edgepick_cli.local_server import child_server
from edgepick_policy.model.records import RecordReader
from edgepick_policy.policy import load_policy
from edgepick_server.auth.access import Caller
from edgepick_server.codec.parse_buffer import edge_ids_of
from edgepick_server.decider import Decider
from edgepick_server.directory import Directory
from edgepick_server.feedback import Feedback
from edgepick_server.slices import whole
from edgepick_server.state.server_state import State
from edgepick_server.status import Status
from edgepick_server.telemetry.metrics import Metrics

SERVE = [sys.executable, "-m", "edgepick_cli", "serve"]
ANY_PORT = "127.0.0.1:0"
HANG_SECONDS = 60  # only ends a test that hangs, so it is far more than a busy machine needs


class RunningServer(NamedTuple):
    target: str
    metrics_url: str
    process: subprocess.Popen
    channel: grpc.Channel
    stub: OffloadingServiceStub

    def metric(self, sample_name, **labels):
        """The value of the one sample that has this name and these labels."""
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with opener.open(self.metrics_url, timeout=HANG_SECONDS) as page:
            families = text_string_to_metric_families(page.read().decode())
        (value,) = (
            sample.value
            for family in families
            for sample in family.samples
            if sample.name == sample_name and labels.items() <= sample.labels.items()
        )
        return value


@contextmanager
def running_server(policy, *options, listen=ANY_PORT):
    """`edgepick serve` in a process of its own, with a channel to it that has no TLS."""
    with (
        child_server(str(policy), *map(str, options), listen=listen) as child,
        grpc.insecure_channel(child.target, options=[("grpc.enable_http_proxy", 0)]) as channel,
    ):
        yield RunningServer(*child, channel, OffloadingServiceStub(channel))


def wait_until(condition):
    give_up_at = time.monotonic() + HANG_SECONDS
    while not condition():
        assert time.monotonic() < give_up_at, "it never happened"
        time.sleep(0.002)


class InProcess:
    """The server's decider without a network, on a clock that the test sets."""

    def __init__(self, policy=None, log=None):
        self.state = State()
        self.metrics = Metrics(self.state)
        self.decider = Decider(policy or load_policy("greedy"), self.state, self.metrics, log)
        self.feedback = Feedback(self.state, self.metrics, log)

    def report_load(self, report, now=0.0):
        self.state.now = lambda: now
        self.feedback.report_load(report, Caller())

    def report_outcomes(self, *outcomes, now=0.0, site_id=""):
        self.state.now = lambda: now
        report = pb.ReportOutcomesRequest(site_id=site_id, outcomes=outcomes)
        assert not self.feedback.report_outcomes(report, Caller()).errors

    def status(self, caller=None, **fields):
        return whole(
            Status(self.state, self.metrics).get(pb.GetStatusRequest(**fields), caller or Caller())
        ).sites

    def samples(self, name, **labels):
        families = self.metrics.collect()
        return [
            s for f in families for s in f.samples if s.name == name and labels.items() <= s.labels.items()
        ]

    def list_edges(self, now=0.0, **fields):
        self.state.now = lambda: now
        request = pb.ListEdgesRequest(**{"device_id": "device"} | fields)
        return {edge.edge_id: edge for edge in Directory(self.state).list_edges(request, Caller()).edges}

    def decide(self, request, now=0.0):
        self.state.now = lambda: now
        return pb.DecideResponse.FromString(self.decider.decide(request, Caller()))

    def read(self, request, now=0.0):
        """The query's record and edges, as the policy got them."""
        self.decide(request, now)
        buffer = self.decider._buffer
        return buffer.queries[0], RecordReader(buffer.queries, buffer.edges, buffer.loads).edges(
            edge_ids_of(buffer)
        )


def make_edge(edge_id="a", **fields):
    """An idle edge on which `make_request`'s task takes 0.1 s to upload and 0.1 s to run."""
    return pb.Edge(**{"edge_id": edge_id, "cpu_hz": 1e10, "uplink_bits_per_second": 1e7} | fields)


def make_request(**fields):
    """A valid live query, whose task takes 1 s on the device and has 2 s. It is no retry."""
    defaults = {
        "device_id": "device",
        "task_id": uuid4().hex,
        "task": pb.Task(size_bits=1e6, cycles=1e9, deadline_seconds=2),
        "device": pb.Device(cpu_hz=1e9),
        "edges": [make_edge()],
    }
    return pb.DecideRequest(**defaults | fields)


def report(site="", **fields):
    defaults = {"site_id": site, "edge_id": "a", "load": 0, "cpu_hz": 1e10, "period_seconds": 60}
    return pb.ReportLoadRequest(**defaults | fields)


def outcome_of(decision, **fields):
    names = ("decision_id", "task_id", "placement", "edge_id")
    defaults = {name: getattr(decision, name) for name in names} | {"device_id": "device", "delay_seconds": 1}
    return pb.Outcome(**defaults | fields)
