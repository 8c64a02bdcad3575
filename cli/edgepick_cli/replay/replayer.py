"""Plays episodes against a live server, whose answers drive the queues."""

from contextlib import closing
from time import perf_counter
from typing import Self
from uuid import uuid4

from edgepick_cli.replay.messages import answer_from, request_for
from edgepick_cli.replay.stream import DecisionStream
from edgepick_client.errors import CredentialError
from edgepick_client.transport import make_dialer
from edgepick_client.transport.credentials import Credentials
from edgepick_client.transport.interface import CallError
from edgepick_policy.errors import UserError
from edgepick_policy.policy import rule_policy
from edgepick_policy.query import Answer, Query
from edgepick_policy.rules.catalogue import RULES
from edgepick_simulator.engine.simulation import Outcome, Simulation
from edgepick_simulator.workload.episode import Episode


class Replayer:
    """A connection to the server at `target`, opened by `with`. Any failure of the server is a UserError."""

    def __init__(
        self,
        target: str,
        timeout_seconds: float = 5.0,
        credentials: Credentials | None = None,
        site_id: str = "",
    ) -> None:
        try:
            self._dialer = make_dialer(target, credentials, site_id)
        except CredentialError as error:
            raise UserError(str(error)) from None
        self._site_id = site_id
        self.target = target
        self.latencies_seconds: list[float] = []  # the round trip of every task's query so far
        self.policy_version = ""  # as the latest answer gave it
        self._timeout_seconds = timeout_seconds  # for connecting, and for each answer

    def __enter__(self) -> Self:
        self._channel = self._dialer.dial()
        try:
            self._channel.probe(self._timeout_seconds)  # keeps the cost of connecting out of the latencies
        except CallError as why:
            self._channel.close()
            if why.is_refusal:
                raise UserError(f"the credentials for {self.target} failed ({why})") from None
            raise UserError(f"no edgepick server answers at {self.target} ({why})") from None
        return self

    def __exit__(self, *_: object) -> None:
        self._channel.close()

    def play(self, episode: Episode) -> Outcome:
        run_id = uuid4().hex  # so that the server starts an empty ledger
        simulation = Simulation(episode, self._devices_wait(episode))
        query = simulation.next_query()  # which may compile for longer than a stream may be idle
        with self._stream() as stream:
            while query is not None:
                simulation.place(self._ask(stream, query, run_id))
                query = simulation.next_query()
        return simulation.outcome()

    def _stream(self) -> closing[DecisionStream]:
        return closing(DecisionStream(self._channel, self._timeout_seconds))

    def _devices_wait(self, episode: Episode) -> bool:
        """Whether asking takes time. That depends on the policy, which only an answer names."""
        if not episode.conditions["query_round_trip"][0]:
            return False
        if not self.policy_version and (query := Simulation(episode).next_query()):
            with self._stream() as stream:
                self._ask(stream, query, uuid4().hex)
            self.latencies_seconds.pop()
        return self.policy_version not in RULES or rule_policy(self.policy_version).needs_service

    def _ask(self, stream: DecisionStream, query: Query, run_id: str) -> Answer:
        request = request_for(query, run_id)
        request.site_id = self._site_id
        asked_at = perf_counter()
        try:
            result = stream.ask(request)
        except OSError as error:
            raise UserError(f"lost the server at {self.target} ({error})") from None
        self.latencies_seconds.append(perf_counter() - asked_at)

        if isinstance(result, CallError):
            raise UserError(f"the server at {self.target} refused a query: {result.details}")
        answer = answer_from(result, query)
        if answer is None:
            raise UserError(f"the server at {self.target} chose a place that the query did not offer")
        self.policy_version = result.policy_version
        return answer
