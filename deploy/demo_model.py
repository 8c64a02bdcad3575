"""Stands in for a model server: it answers any POST with the body's size. Takes HOST:PORT to listen on."""

import sys

from aiohttp import web


async def infer(request: web.Request) -> web.Response:
    return web.json_response({"received_bytes": len(await request.read())})


async def ready(_: web.Request) -> web.Response:
    return web.Response()


if __name__ == "__main__":
    host, _, port = sys.argv[1].rpartition(":")
    app = web.Application(client_max_size=64 << 20)
    app.add_routes([web.get("/v2/health/ready", ready), web.post("/{path:.*}", infer)])
    web.run_app(app, host=host, port=int(port))
