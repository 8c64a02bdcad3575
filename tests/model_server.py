"""A model server on loopback, for HTTP and gRPC, whose requests say how it is to behave."""

import asyncio
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from threading import Thread
from typing import NamedTuple

import grpc
from aiohttp import web


class Seen(NamedTuple):
    method: str
    target: str
    headers: list
    body: bytes


class ModelServer(grpc.GenericRpcHandler):
    """It echoes. The headers `x-sleep`, `x-status` and `x-pieces` change that, as does `fault`."""

    def __init__(self, name):
        self.name, self.seen, self.fault, self.health = name, [], None, 200
        self.running = self.most_running = self.cancelled = 0
        self.next_piece = None  # an Event that a streamed answer waits for after its first piece

    async def answer(self, request):
        if self.fault == "hang":
            await asyncio.sleep(3600)
        if self.fault == "block" and request.method == "POST":
            time.sleep(1.5)  # as a server does that runs its model on its event loop
        if request.path == "/v2/health/ready":
            return web.Response(status=self.health)
        body = await request.content.read()
        self.seen.append(Seen(request.method, request.raw_path, [*request.headers.items()], body))
        self.running += 1
        self.most_running = max(self.most_running, self.running)
        try:
            await asyncio.sleep(float(request.headers.get("x-sleep", 0)))
            return await self._respond(request, body)
        except asyncio.CancelledError:
            self.cancelled += 1
            raise
        finally:
            self.running -= 1

    async def _respond(self, request, body):
        status = {"error": 500, "absent": 404}.get(self.fault) or int(request.headers.get("x-status", 200))
        headers = [
            ("X-Server", self.name),
            ("Set-Cookie", "a=1"),
            ("Set-Cookie", "b=2"),
            ("Location", "/moved"),
        ]
        headers += [(name, value) for name, value in request.headers.items() if name == "Content-Encoding"]
        if not (pieces := int(request.headers.get("x-pieces", 0))):
            return web.Response(status=status, body=body, headers=headers)
        response = web.StreamResponse(status=status, headers=headers)
        await response.prepare(request)
        for _ in range(pieces):
            await response.write(body)
            if self.next_piece:
                await asyncio.to_thread(self.next_piece.wait, 20)
            if self.fault == "break":
                request.transport.abort()
        return response

    def service(self, details):
        def answer(body, context):
            if details.method.endswith("/ServerReady"):
                return b"\x08\x01" if self.health == 200 else b""
            metadata = dict(context.invocation_metadata())
            self.seen.append(Seen("gRPC", details.method, [*metadata.items()], body))
            time.sleep(float(metadata.get("x-sleep", 0)))
            context.send_initial_metadata([("x-first", "1")])
            context.set_trailing_metadata([("x-server", self.name), ("x-last-bin", b"\0\xff")])
            if code := "INTERNAL" if self.fault == "error" else metadata.get("x-status"):
                context.abort(grpc.StatusCode[code], "as asked")
            return body

        return grpc.unary_unary_rpc_method_handler(answer)


@contextmanager
def model_server(name):
    server, loop = ModelServer(name), asyncio.new_event_loop()

    async def start():
        protocol = web.Server(server.answer, handler_cancellation=True, auto_decompress=False)
        return protocol, await loop.create_server(protocol, "127.0.0.1", 0)

    async def stop():
        listener.close()
        await protocol.shutdown(0.01)

    protocol, listener = loop.run_until_complete(start())
    server.url = f"http://127.0.0.1:{listener.sockets[0].getsockname()[1]}"
    rpc = grpc.server(ThreadPoolExecutor(8), [server], options=[("grpc.max_receive_message_length", -1)])
    server.grpc_url = f"grpc://127.0.0.1:{rpc.add_insecure_port('127.0.0.1:0')}"
    rpc.start()
    thread = Thread(target=loop.run_forever, daemon=True)
    thread.start()
    try:
        yield server
    finally:
        rpc.stop(0)
        asyncio.run_coroutine_threadsafe(stop(), loop).result()
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()
