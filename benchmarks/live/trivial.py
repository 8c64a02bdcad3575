"""A model server that reads a request and answers at once. It takes its gRPC port, and then its HTTP port."""

import asyncio
import sys

import grpc
import uvloop
from aiohttp import web

from benchmarks.live.wire import HOST

ANSWER = b"ok"
PATH, SLOW_PATH, METHOD = "/v2/models/trivial/infer", "/v2/models/slow/infer", "/trivial.Model/Infer"
_SLOW_SECONDS = 0.05


async def _answer(request: web.BaseRequest) -> web.Response:
    await request.read()
    if request.path == SLOW_PATH:
        await asyncio.sleep(_SLOW_SECONDS)
    return web.Response(body=ANSWER)


async def _answer_grpc(_message: bytes, _context: object) -> bytes:
    return ANSWER


async def _serve(grpc_port: int, port: int) -> None:
    _, service, method = METHOD.split("/")
    methods = {method: grpc.unary_unary_rpc_method_handler(_answer_grpc)}
    server = grpc.aio.server(handlers=[grpc.method_handlers_generic_handler(service, methods)])
    server.add_insecure_port(f"{HOST}:{grpc_port}")
    await server.start()
    app = web.Application(client_max_size=0)
    app.router.add_route("*", "/{path:.*}", _answer)
    await (runner := web.AppRunner(app, access_log=None)).setup()
    await web.TCPSite(runner, HOST, port).start()
    await server.wait_for_termination()


if __name__ == "__main__":
    uvloop.run(_serve(*map(int, sys.argv[1:])))
