"""Builds the service from its parts. Running it as a process is run.py's job."""

import asyncio
from dataclasses import dataclass
from pathlib import Path

from prometheus_client import CollectorRegistry, ProcessCollector

from edgepick.serving.addresses import Address, cannot_listen
from edgepick.serving.file_watch import Watched
from edgepick.serving.security import Security
from edgepick_policy.policy import Policy, load_policy
from edgepick_policy.rules.catalogue import RULES
from edgepick_server.decider import Decider
from edgepick_server.directory import Directory
from edgepick_server.feedback import Feedback
from edgepick_server.rpc.load_shedding import LoadShedder
from edgepick_server.rpc.service import Service
from edgepick_server.rpc.streams import StreamLimit
from edgepick_server.rpc.transport import GrpcTransport
from edgepick_server.state.server_state import State
from edgepick_server.status import Status
from edgepick_server.telemetry.decision_log import DecisionLog
from edgepick_server.telemetry.metrics import Metrics
from edgepick_server.telemetry.monitoring import Monitoring
from edgepick_server.telemetry.site_metrics import MAX_LABEL_SETS
from edgepick_server.warm_up import warm_up

_EXPIRY_PERIOD_SECONDS = 10.0  # short beside the minutes for which idle state is kept


@dataclass(frozen=True)
class Settings:
    policy: str  # a file, a rule's name, or "default"
    policy_poll_seconds: float  # for the credentials' files too
    listen: Address
    metrics_listen: Address
    security: Security
    decision_log: Path | None
    decision_log_max_bytes: int
    max_streams: int
    quiet_seconds: float  # how long a stream or a connection may stay idle
    max_label_sets: int = MAX_LABEL_SETS


class Server:
    """The gRPC service and its /metrics page. Build, start and stop it on one event loop."""

    address: Address  # both are set by `start`, with the ports that were bound
    metrics_address: Address

    def __init__(self, settings: Settings) -> None:
        """Raises UserError for settings that are unsafe, or name a bad file."""
        settings.security.check_listen(settings.listen.host)
        self._settings = settings
        self._policy = _watch_policy(settings.policy)
        folder = settings.decision_log
        self._log = log = DecisionLog(folder, settings.decision_log_max_bytes) if folder else None
        self._state = state = State()
        self._metrics = metrics = Metrics(state, log, settings.security.tls, settings.max_label_sets)
        self._decider = Decider(self._policy.value, state, metrics, log)

        self._registry = CollectorRegistry()
        self._registry.register(metrics)
        ProcessCollector(registry=self._registry)

        feedback = Feedback(state, metrics, log)
        streams = StreamLimit(settings.max_streams, settings.quiet_seconds)
        self._shedder = shedder = LoadShedder(metrics.shed)
        service = Service(
            self._decider,
            feedback,
            Directory(state),
            Status(state, metrics),
            state.sites,
            shedder,
            streams,
            log,
        )
        self._transport = GrpcTransport(service, settings.security, metrics, settings.quiet_seconds)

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
            self.address = self._transport.bind(listen)
        except (OSError, UnicodeError) as error:
            await asyncio.to_thread(self._monitoring.stop)
            raise cannot_listen(listen, "--listen", error) from None
        self.metrics_address = self._monitoring.address

        await self._transport.start()
        self._monitoring.is_serving = True
        period, metrics = self._settings.policy_poll_seconds, self._metrics
        jobs = [
            self._monitoring.beat(),
            self._expire_state(),
            self._shedder.report_strain(self._state),
            self._policy.follow(period, metrics.policy_reloads, self._decider.use),
            *(each.follow(period, metrics.credential_reloads) for each in self._settings.security.watched),
        ]
        self._background_tasks = [asyncio.create_task(job) for job in jobs]

    async def stop(self) -> None:
        """Refuses new calls, lets running ones finish, and ends each stream after its current query."""
        self._monitoring.is_serving = False
        await self._transport.stop()
        for task in self._background_tasks:
            task.cancel()
        if self._log:
            await asyncio.to_thread(self._log.close)
        await asyncio.to_thread(self._monitoring.stop)

    async def _expire_state(self) -> None:
        while True:
            await asyncio.sleep(_EXPIRY_PERIOD_SECONDS)
            self._state.expire(self._state.now())
            self._metrics.sites.expire(self._state.now())


def _watch_policy(source: str) -> Watched[Policy]:
    def load() -> Policy:
        policy = load_policy(source)
        warm_up(policy)
        return policy

    paths = [] if source in ("default", *RULES) else [source]
    return Watched("policy file", paths, load, lambda policy: f"policy {policy.name} ({policy.version})")
