"""Builds the service from its parts. Running it as a process is run.py's job."""

import asyncio
from dataclasses import dataclass
from pathlib import Path

import grpc
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection
from prometheus_client import CollectorRegistry, ProcessCollector

from edgepick_policy.policy import Policy
from edgepick_server.auth.credentials import Security
from edgepick_server.decider import Decider
from edgepick_server.feedback import Feedback
from edgepick_server.limits import MAX_CONNECTION_CALLS, MAX_MESSAGE_BYTES, MAX_STREAMS, QUIET_SECONDS
from edgepick_server.policy_watch import PolicyWatch
from edgepick_server.rpc.addresses import Address, cannot_listen, check_bindable
from edgepick_server.rpc.drain import Drain
from edgepick_server.rpc.service import Health, Offloading
from edgepick_server.rpc.streams import Streams
from edgepick_server.state.server_state import State
from edgepick_server.telemetry.decision_log import DecisionLog
from edgepick_server.telemetry.metrics import SERVICE_NAME, Metrics
from edgepick_server.telemetry.monitoring import Monitoring

GRACE_SECONDS = 5.0
_EXPIRY_PERIOD_SECONDS = 10.0
_GRPC_OPTIONS = [
    ("grpc.so_reuseport", 0),  # or a second server would silently take half of the connections
    ("grpc.max_receive_message_length", MAX_MESSAGE_BYTES),
    ("grpc.max_concurrent_streams", MAX_CONNECTION_CALLS),
    ("grpc.http.overload_protection", 0),  # or calls within that limit are refused as UNAVAILABLE
    # Past these, gRPC cancels new calls at random, health checks too. Admission sheds long before.
    ("grpc.server.max_pending_requests", 8 * MAX_CONNECTION_CALLS),
    ("grpc.server.max_pending_requests_hard_limit", 16 * MAX_CONNECTION_CALLS),
]


@dataclass(frozen=True)
class Settings:
    policy: str  # a file, a rule's name, or "default"
    policy_poll_seconds: float
    listen: Address
    metrics_listen: Address
    security: Security
    decision_log: Path | None
    decision_log_max_bytes: int
    max_streams: int = MAX_STREAMS
    quiet_seconds: float = QUIET_SECONDS


class Server:
    """The gRPC service and its /metrics page. Build, start and stop it on one event loop."""

    address: Address  # both are set by `start`, with the ports that were bound
    metrics_address: Address

    def __init__(self, settings: Settings) -> None:
        """Raises UserError for settings that are unsafe, or name a bad file."""
        settings.security.check_listen(settings.listen.host)
        self._settings = settings
        self._watch = PolicyWatch(settings.policy)
        folder = settings.decision_log
        self._log = log = DecisionLog(folder, settings.decision_log_max_bytes) if folder else None
        self._state = state = State()
        self._metrics = metrics = Metrics(state, log)
        self._decider = Decider(self._watch.first_policy, state, metrics, log)
        self._drain = Drain()
        self._health = Health(self._drain)

        self._registry = CollectorRegistry()
        self._registry.register(metrics)
        ProcessCollector(registry=self._registry)

        idle = ("grpc.max_connection_idle_ms", int(1000 * settings.quiet_seconds))
        self._grpc = grpc.aio.server(options=[*_GRPC_OPTIONS, idle])
        feedback = Feedback(state, metrics, log)
        streams = Streams(settings.max_streams, settings.quiet_seconds)
        service = Offloading(self._decider, feedback, settings.security, metrics, self._drain, streams, log)
        service.add_to(self._grpc)
        health_pb2_grpc.add_HealthServicer_to_server(self._health, self._grpc)
        services = (SERVICE_NAME, health.SERVICE_NAME, reflection.SERVICE_NAME)
        reflection.enable_server_reflection(services, self._grpc)

    @property
    def policy(self) -> Policy:
        return self._metrics.policy

    async def start(self) -> None:
        """Raises UserError if either address cannot be had."""
        listen, metrics_listen = self._settings.listen, self._settings.metrics_listen
        try:
            self._monitoring = Monitoring(metrics_listen, self._registry)
        except (OSError, UnicodeError) as error:
            raise cannot_listen(metrics_listen, "--metrics-listen", error) from None
        try:
            check_bindable(listen)
            if credentials := self._settings.security.server_credentials:
                port = self._grpc.add_secure_port(str(listen), credentials)
            else:
                port = self._grpc.add_insecure_port(str(listen))
        except (OSError, UnicodeError, RuntimeError) as error:
            await asyncio.to_thread(self._monitoring.stop)
            raise cannot_listen(listen, "--listen", error) from None
        self.address = listen._replace(port=port)
        self.metrics_address = self._monitoring.address

        await self._health.set(SERVICE_NAME, health_pb2.HealthCheckResponse.SERVING)
        await self._grpc.start()
        self._monitoring.is_serving = True
        watching = self._watch.run(self._settings.policy_poll_seconds, self._decider.use, self._metrics)
        self._chores = [asyncio.create_task(watching), asyncio.create_task(self._expire_state())]

    async def stop(self) -> None:
        """Refuses new calls, lets running ones finish, and ends each stream after its current query."""
        self._monitoring.is_serving = False
        await self._health.enter_graceful_shutdown()
        self._drain.begin()
        await self._grpc.stop(GRACE_SECONDS)
        for chore in self._chores:
            chore.cancel()
        if self._log:
            await asyncio.to_thread(self._log.close)
        await asyncio.to_thread(self._monitoring.stop)

    async def _expire_state(self) -> None:
        while True:
            await asyncio.sleep(_EXPIRY_PERIOD_SECONDS)
            self._state.expire(self._state.now())
