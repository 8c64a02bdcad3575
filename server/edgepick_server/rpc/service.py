"""The RPC handlers, which any transport can carry.

They take bytes and parse them here: where grpcio does the parsing, a malformed message fails with UNKNOWN,
goes uncounted, and takes its whole stream with it.
"""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from typing import TypeVar

from google.protobuf.message import DecodeError, Message

from edgepick.v1 import offloading_pb2 as pb
from edgepick_server.auth.access import Caller
from edgepick_server.decider import Decider
from edgepick_server.directory import Directory
from edgepick_server.feedback import Feedback
from edgepick_server.refusals import BadRequest, Exhausted, Refusal
from edgepick_server.rpc.call import Call
from edgepick_server.rpc.drain import Drain
from edgepick_server.rpc.load_shedding import LoadShedder
from edgepick_server.rpc.parties import NEWCOMERS, party_of
from edgepick_server.rpc.streams import StreamLimit
from edgepick_server.slices import Sliced
from edgepick_server.state.sites import Sites
from edgepick_server.status import Status
from edgepick_server.telemetry.decision_log import DecisionLog

Request = TypeVar("Request", bound=Message)
# From a request's bytes to its response's, or a Refusal. A stream's handler reads and writes on the call.
Handler = Callable[[bytes, Call, Caller], Awaitable[bytes | None]]


class Service:
    def __init__(
        self,
        decider: Decider,
        feedback: Feedback,
        directory: Directory,
        status: Status,
        sites: Sites,
        shedder: LoadShedder,
        streams: StreamLimit,
        log: DecisionLog | None,
    ) -> None:
        self._decider = decider
        self._feedback = feedback
        self._directory = directory
        self._status = status
        self._sites = sites
        self._shedder = shedder
        self._streams = streams
        self._log = log
        self.drain = Drain()
        self.unary_methods: dict[str, Handler] = {
            "Decide": partial(self._answer_or_shed, pb.DecideRequest, decider.decide),
            "BatchDecide": partial(self._answer_or_shed, pb.BatchDecideRequest, decider.decide_in_slices),
            "ReportLoad": self._report_load,
            "ReportOutcomes": partial(self._answer_or_shed, pb.ReportOutcomesRequest, self._report_outcomes),
            "ListEdges": partial(self._answer_or_shed, pb.ListEdgesRequest, self._list_edges),
            "GetStatus": partial(self._answer_or_shed, pb.GetStatusRequest, self._get_status),
        }
        self.stream_methods: dict[str, Handler] = {"StreamDecide": self._stream}

    async def _answer_or_shed(
        self,
        request_type: type[Request],
        answer: Callable[[Request, Caller], bytes | Sliced[bytes]],
        data: bytes,
        call: Call,
        caller: Caller,
    ) -> bytes:
        work, is_batch = self._work(request_type, answer, data, caller), request_type is pb.BatchDecideRequest
        try:
            return await self._shedder.run(
                work, call, len(data), lambda: party_of(self._sites, caller, data, is_batch=is_batch)
            )
        except Exhausted as refusal:
            self._log_unread(refusal)
            raise

    def _work(
        self,
        request_type: type[Request],
        answer: Callable[[Request, Caller], bytes | Sliced[bytes]],
        data: bytes,
        caller: Caller,
    ) -> Sliced[bytes]:
        """Not a closure, whose annotations would be worked out on every call."""
        response = answer(self._parse(request_type, data), caller)
        return response if isinstance(response, bytes) else (yield from response)

    async def _report_load(self, data: bytes, _call: Call, caller: Caller) -> bytes:
        """Never waits or is shed, or an overloaded server would take its edges for silent."""
        self._shedder.note_arrival()
        return self._feedback.report_load(self._parse(pb.ReportLoadRequest, data), caller).SerializeToString()

    async def _stream(self, _requests: object, call: Call, caller: Caller) -> None:
        names_site = caller.grant or caller.site_id is not None
        party = party_of(self._sites, caller, b"") if names_site else NEWCOMERS
        async with self._streams.lease(party) as lease:
            # Only the read is interrupted, so a query that has been booked always gets its answer.
            while isinstance(data := await self.drain.interrupt(call.read), bytes):
                lease.renew()
                if lease.party is NEWCOMERS:
                    self._streams.transfer(lease, party_of(self._sites, caller, data))
                try:
                    result = await self._answer_or_shed(
                        pb.DecideRequest, self._decider.decide_streamed, data, call, caller
                    )
                except Refusal as refusal:
                    result = pb.DecideResult(error=refusal.as_error(_task_id(data))).SerializeToString()
                await call.write(result)

    def _report_outcomes(self, report: pb.ReportOutcomesRequest, caller: Caller) -> Sliced[bytes]:
        response = yield from self._feedback.report_in_slices(report, caller)
        return response.SerializeToString()

    def _list_edges(self, request: pb.ListEdgesRequest, caller: Caller) -> bytes:
        return self._directory.list_edges(request, caller).SerializeToString()

    def _get_status(self, request: pb.GetStatusRequest, caller: Caller) -> Sliced[bytes]:
        response = yield from self._status.get(request, caller)
        return response.SerializeToString()

    def _parse(self, request_type: type[Request], data: bytes) -> Request:
        try:
            return request_type.FromString(data)
        except DecodeError:
            refusal = BadRequest("", f"the message is not a valid {request_type.DESCRIPTOR.full_name}")
            self._log_unread(refusal)
            raise refusal from None

    def _log_unread(self, refusal: Refusal) -> None:
        if self._log:
            self._log.refusal(None, refusal.as_error())


def _task_id(data: bytes) -> str:
    with suppress(DecodeError):
        return pb.DecideRequest.FromString(data).task_id
    return ""
