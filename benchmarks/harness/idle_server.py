"""The floor: an ordinary generated servicer, on asyncio and uvloop, that answers with no work."""

import sys

import grpc
import uvloop

from edgepick.v1 import offloading_pb2 as pb
from edgepick.v1 import offloading_pb2_grpc as pb_grpc

DECISION = pb.DecideResponse(placement=pb.PLACEMENT_LOCAL)
RESULT = pb.DecideResult(decision=DECISION)


class Idle(pb_grpc.OffloadingServiceServicer):
    async def Decide(self, request, context):
        return DECISION

    async def BatchDecide(self, request, context):
        return pb.BatchDecideResponse(results=[RESULT] * len(request.requests))

    async def StreamDecide(self, requests, context):
        async for _ in requests:
            yield RESULT


async def serve(port: int) -> None:
    server = grpc.aio.server()
    pb_grpc.add_OffloadingServiceServicer_to_server(Idle(), server)
    server.add_insecure_port(f"127.0.0.1:{port}")
    await server.start()
    await server.wait_for_termination()


if __name__ == "__main__":
    uvloop.run(serve(int(sys.argv[1])))
