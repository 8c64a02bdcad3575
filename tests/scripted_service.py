"""A service in this process that answers as a test tells it to, and keeps what it is sent."""

import socket
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import grpc

from edgepick.v1 import offloading_pb2 as pb
from edgepick.v1 import offloading_pb2_grpc as pb_grpc


class ScriptedService(pb_grpc.OffloadingServiceServicer):
    def __init__(self):
        self.target = ""
        self.queries, self.outcomes, self.reports, self.list_requests = [], [], [], []
        self.place = None  # an edge's id or "" for the device; None, or a place that is ruled out: the first
        self.site_edges = []  # each a SiteEdge, for ListEdges and for queries that ask for the site's
        self.answer = {}  # fields that replace those of each response
        self.error = None  # a status to refuse queries with
        self.outcome_errors = []  # a status for each of the next reports of outcomes
        self.delay_seconds = 0
        self.metadata = {}

    def Decide(self, query, context):
        result = self._answer(query, context)
        if result.HasField("error"):
            context.abort(self.error or grpc.StatusCode.UNAVAILABLE, result.error.message)
        return result.decision

    def StreamDecide(self, requests, context):
        return (self._answer(query, context) for query in requests)

    def _answer(self, query, context):
        self.metadata = dict(context.invocation_metadata())
        self.queries.append(query)
        time.sleep(self.delay_seconds)
        if error := self.error:
            return pb.DecideResult(error=pb.Error(code=error.value[0], message="as scripted"))
        places = self._places(query)
        place = self.place if self.place in places else next(iter(places), None)
        placement = {"": pb.PLACEMENT_LOCAL, None: pb.PLACEMENT_NONE}.get(place, pb.PLACEMENT_EDGE)
        decision = pb.DecideResponse(
            placement=placement, edge_id=place, decision_id=str(len(self.queries)), expected_delay_seconds=60
        )
        for field, value in self.answer.items():
            setattr(decision, field, value)
        return pb.DecideResult(decision=decision)

    def _places(self, query):
        """The edges in reach, and then the device."""
        edges = [*query.edges, *(self.site_edges if query.site_edges else [])]
        places = [edge.edge_id for edge in edges if edge.edge_id not in ruled_out(query)]
        return places if query.device.cannot_run else [*places, ""]

    def ListEdges(self, request, context):
        self.list_requests.append(request)
        return pb.ListEdgesResponse(edges=self.site_edges)

    def BatchDecide(self, request, context):
        time.sleep(self.delay_seconds)
        return pb.BatchDecideResponse()

    def ReportOutcomes(self, request, context):
        if self.outcome_errors:
            context.abort(self.outcome_errors.pop(), "as scripted")
        self.outcomes += request.outcomes
        return pb.ReportOutcomesResponse()

    def ReportLoad(self, request, context):
        if self.error:
            context.abort(self.error, "as scripted")
        self.reports.append(request)
        return pb.ReportLoadResponse()


def ruled_out(query):
    stated = (edge for edge in query.edges if edge.HasField("uplink_bits_per_second"))
    return [edge.edge_id for edge in stated if not edge.uplink_bits_per_second]


@contextmanager
def scripted_service():
    service, server = ScriptedService(), grpc.server(ThreadPoolExecutor(16))
    pb_grpc.add_OffloadingServiceServicer_to_server(service, server)
    service.target = f"127.0.0.1:{server.add_insecure_port('127.0.0.1:0')}"
    server.start()
    try:
        yield service
    finally:
        server.stop(0)


@contextmanager
def refusing_target():
    """A loopback port that is ours, and on which nothing listens."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{held.getsockname()[1]}"


def eventually(condition, seconds=60):
    """The limit only guards against a hang."""
    give_up_at = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < give_up_at, "it never happened"
        time.sleep(0.01)
    return found
