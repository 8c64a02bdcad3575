"""Builds the service from its parts. Running it as a process is run.py's job."""

import asyncio
from time import monotonic

import grpc
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection
from prometheus_client import CollectorRegistry, ProcessCollector, start_http_server

from edgepick_policy.policy import Policy
from edgepick_server.addresses import Address, cannot_listen, check_bindable
from edgepick_server.decider import Decider, warm_up
from edgepick_server.drain import Drain
from edgepick_server.ledgers import Ledgers
from edgepick_server.limits import MAX_MESSAGE_BYTES
from edgepick_server.metrics import SERVICE_NAME, Metrics
from edgepick_server.service import Health, add_offloading

GRACE_SECONDS = 5.0
_EXPIRY_PERIOD_SECONDS = 10.0
_GRPC_OPTIONS = [
    ("grpc.so_reuseport", 0),  # or a second server would silently take half of the connections
    ("grpc.max_receive_message_length", MAX_MESSAGE_BYTES),
]


class Server:
    """The gRPC service and its /metrics page. Build, start and stop it on one event loop."""

    address: Address  # both are set by `start`, with the ports that were bound
    metrics_address: Address

    def __init__(self, policy: Policy) -> None:
        warm_up(policy)
        self._ledgers = Ledgers()
        self._drain = Drain()
        self._health = Health(self._drain)

        metrics = Metrics(policy, self._ledgers)
        self._registry = CollectorRegistry()
        self._registry.register(metrics)
        ProcessCollector(registry=self._registry)

        self._grpc = grpc.aio.server(options=_GRPC_OPTIONS)
        add_offloading(self._grpc, Decider(policy, self._ledgers, metrics), metrics, self._drain)
        health_pb2_grpc.add_HealthServicer_to_server(self._health, self._grpc)
        services = (SERVICE_NAME, health.SERVICE_NAME, reflection.SERVICE_NAME)
        reflection.enable_server_reflection(services, self._grpc)

    async def start(self, listen: Address, metrics_listen: Address) -> None:
        """Raises UserError if either address cannot be had."""
        try:
            self._http, _ = start_http_server(metrics_listen.port, metrics_listen.host, self._registry)
        except (OSError, UnicodeError) as error:
            raise cannot_listen(metrics_listen, "--metrics-listen", error) from None
        try:
            check_bindable(listen)
            port = self._grpc.add_insecure_port(str(listen))
        except (OSError, UnicodeError, RuntimeError) as error:
            await self._stop_metrics()
            raise cannot_listen(listen, "--listen", error) from None
        self.address = listen._replace(port=port)
        self.metrics_address = metrics_listen._replace(port=self._http.server_port)

        await self._health.set(SERVICE_NAME, health_pb2.HealthCheckResponse.SERVING)
        await self._grpc.start()
        self._expiry = asyncio.create_task(self._expire_ledgers())

    async def stop(self) -> None:
        """Refuses new calls, lets running ones finish, and ends each stream after its current query."""
        await self._health.enter_graceful_shutdown()
        self._drain.begin()
        await self._grpc.stop(GRACE_SECONDS)
        self._expiry.cancel()
        await self._stop_metrics()

    async def _stop_metrics(self) -> None:
        await asyncio.to_thread(self._http.shutdown)
        self._http.server_close()

    async def _expire_ledgers(self) -> None:
        while True:
            await asyncio.sleep(_EXPIRY_PERIOD_SECONDS)
            self._ledgers.expire(monotonic())
