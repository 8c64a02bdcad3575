"""The HTTP port: /metrics, and /healthz for probes that cannot speak gRPC over TLS."""

import asyncio
from collections.abc import Iterable
from socket import getaddrinfo
from threading import Thread
from time import monotonic
from wsgiref.simple_server import WSGIRequestHandler, make_server
from wsgiref.types import StartResponse, WSGIEnvironment

from prometheus_client import CollectorRegistry, make_wsgi_app
from prometheus_client.exposition import ThreadingWSGIServer

from edgepick.serving.addresses import Address

STALL_SECONDS = 5.0  # far longer than a turn of an overloaded loop takes
_BEATS_PER_STALL = 10


class _Handler(WSGIRequestHandler):
    timeout = 10  # or a client that sends nothing would hold a thread for ever

    def log_message(self, *_: object) -> None:
        pass


class Monitoring:
    def __init__(self, listen: Address, registry: CollectorRegistry) -> None:
        """Raises OSError if the address cannot be had."""
        self.is_serving = False
        self._beat_at = monotonic()
        self._metrics = make_wsgi_app(registry)

        class Server(ThreadingWSGIServer):
            address_family = getaddrinfo(*listen)[0][0]

        self._http = make_server(*listen, self._answer, Server, _Handler)
        self.address = listen._replace(port=self._http.server_port)
        Thread(target=self._http.serve_forever, name="monitoring", daemon=True).start()

    async def beat(self) -> None:
        """Run it on the loop that decides. /healthz has its own thread, and would miss a stall."""
        while True:
            self._beat_at = monotonic()
            await asyncio.sleep(STALL_SECONDS / _BEATS_PER_STALL)

    def stop(self) -> None:
        self._http.shutdown()
        self._http.server_close()

    def _answer(self, environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        if environ["PATH_INFO"] != "/healthz":
            return self._metrics(environ, start_response)
        is_healthy = self.is_serving and monotonic() - self._beat_at < STALL_SECONDS
        status = "200 OK" if is_healthy else "503 Service Unavailable"
        start_response(status, [("Content-Type", "text/plain")])
        return [f"{status}\n".encode()]
