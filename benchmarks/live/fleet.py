"""Runs a scenario's fleet as processes on loopback, behind edgepick or behind HAProxy."""

import json
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from time import monotonic
from typing import Any

from benchmarks.harness.servers import Server
from benchmarks.live.haproxy import batching_haproxy, haproxy
from benchmarks.live.mlserver import mlserver
from benchmarks.live.programs import program
from benchmarks.live.relay import relay
from benchmarks.live.script import SERVICE, Event, Played, Record, Script
from benchmarks.live.wire import HEALTH_PATH, HOST, reserved_port
from edgepick_cli.local_server import child_server

ROOT = Path(__file__).parents[2]


class Child:
    """A module of this package in a process of its own, which reads and writes lines of JSON."""

    def __init__(self, process: subprocess.Popen[str]) -> None:
        self.process = process

    def send(self, message: object) -> None:
        print(json.dumps(message), file=self.process.stdin, flush=True)

    def receive(self) -> Any:
        assert self.process.stdout
        if not (line := self.process.stdout.readline()):
            raise RuntimeError(f"{self.process.args!r} exited with status {self.process.wait()}")
        return json.loads(line)


@contextmanager
def _child(module: str, **settings: object) -> Iterator[Child]:
    command, pipe = [sys.executable, "-m", f"{__package__}.{module}"], subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True, cwd=ROOT) as process:
        try:
            child = Child(process)
            child.send(settings)
            child.receive()  # it is ready
            yield child
        finally:
            process.kill()


class Fleet:
    """Ready to start. Its processes end with `stack`."""

    def __init__(self, stack: ExitStack, script: Script, decision_log: Path | None) -> None:
        self.script, self._stack, self._decision_log = script, stack, decision_log
        self._event_seconds: list[float] = []
        self._target = f"{HOST}:{stack.enter_context(reserved_port())}" if script.policy else None
        if self._target:
            self._start_service()
        self._sdk_target = None if script.proxied else self._target
        self._fronts: dict[str, Server] = {}
        if script.mlserver:
            ports = {edge["name"]: self._start_mlserver(edge) for edge in script.tables["edges"]}
            balancer = batching_haproxy(script.tables, ports, script.mlserver)
        else:
            self._ports = ports = {
                edge["name"]: stack.enter_context(reserved_port()) for edge in script.tables["edges"]
            }
            self._start_edges()
            balancer = haproxy(script.tables, ports, faults=bool(script.events))
        if script.needs_haproxy:
            ports = {"haproxy": stack.enter_context(balancer)}
        target = self._sdk_target
        if target and script.round_trip_seconds:
            target = stack.enter_context(relay(target, script.round_trip_seconds))
        shared = {"kinds": script.tables["tasks"], "arrivals": script.arrivals, "hints": script.hints}
        self._groups = [
            stack.enter_context(
                _child(
                    "devices",
                    group=group,
                    target=target,
                    ports=ports,
                    shadow_until=script.shadow_until,
                    mlserver=bool(script.mlserver),
                    **shared,
                    **self._proxies(group),
                )
            )
            for group in script.tables["devices"]
        ]

    def start(self) -> None:
        # All processes share the monotonic clock.
        self.zero = monotonic() - min([0.0, *(arrival.seconds for arrival in self.script.arrivals)])
        for group in self._groups:
            group.send(self.zero)

    def apply(self, event: Event) -> None:
        if event.action == "kill":
            (self._service if event.edge == SERVICE else self._edges[event.edge].pop().process).kill()
            if event.edge in self._fronts:  # the whole machine dies
                self._fronts.pop(event.edge).process.kill()
            done_at = monotonic()
        elif event.edge == SERVICE:
            self._start_service()
            done_at = monotonic()
        else:
            edge = self._edges[event.edge][-1]
            edge.send(event.action)
            done_at = edge.receive()
            if event.action == "start":
                self._start_front(event.edge)
        self._event_seconds.append(done_at - self.zero)

    def played(self) -> Played:
        """Waits for the end."""
        rows = sorted(row for group in self._groups for row in group.receive())
        records = [Record(self.script.arrivals[number], *fields) for number, *fields in rows]
        return Played(records, self._event_seconds)

    def _start_service(self) -> None:
        assert self.script.policy
        assert self._target
        options = [f"--decision-log={self._decision_log}"] if self._decision_log else []
        server = child_server(self.script.policy, *options, listen=self._target)
        self._service = self._stack.enter_context(server).process

    def _start_edges(self) -> None:
        """A process for each later start waits ready, so that it takes no CPU then."""
        stack, tables, ports = self._stack, self.script.tables, self._ports
        self._edges: dict[str, list[Child]] = {}
        for edge in tables["edges"]:
            name = edge["name"]
            actions = [event.action for event in self.script.events if event.edge == name]
            present = actions[:1] != ["start"]
            settings = {
                "edge": edge,
                "kinds": tables["tasks"],
                "port": ports[name],
                "target": self._sdk_target,
            }
            lives = present + actions.count("start")
            self._edges[name] = [stack.enter_context(_child("edge", **settings)) for _ in range(lives)]
            if present:
                self._edges[name][-1].send("start")
                self._edges[name][-1].receive()
                self._start_front(name)

    def _start_mlserver(self, edge: dict[str, Any]) -> int:
        """Gives its port. Its edgepick-edge is left to learn the increment."""
        assert self.script.mlserver
        server = mlserver(edge, self.script.tables["tasks"], self.script.mlserver.max_batch_ms)
        target = self._stack.enter_context(server).target
        if self._target:
            options = [f"--edge={edge['name']}", f"--upstream=http://{target}"]
            options += [f"--workers={edge['workers']}", f"--max-batch={edge['max_batch']}"]
            self._stack.enter_context(program("edge", self._target, *options))
        return int(target.rpartition(":")[2])

    def _start_front(self, name: str) -> None:
        """Puts edgepick-edge before the edge's model server, if the script asks for that."""
        if not (self._target and self.script.proxied):
            return
        [workers] = (edge.get("workers", 1) for edge in self.script.tables["edges"] if edge["name"] == name)
        options = [f"--edge={name}", f"--workers={workers}", f"--health-path={HEALTH_PATH}"]
        options.append(f"--upstream=http://{HOST}:{self._ports[name]}")
        self._fronts[name] = self._stack.enter_context(program("edge", self._target, *options))

    def _proxies(self, group: dict[str, Any]) -> dict[str, dict[str, int]]:
        """Starts an edgepick-proxy for each device, if the script asks for that. Gives the group's ports."""
        proxies, local_ports, kinds = {}, {}, self.script.tables["tasks"]
        if self._target and self.script.proxied:
            for name in (f"{group['name']}-{number}" for number in range(group["count"])):
                options = [f"--device={name}", f"--model={group['name']}"]
                options += [option for kind in kinds for option in _kind_options(kind)]
                if group["name"] in kinds[0]["run_ms"]:
                    local_ports[name] = self._stack.enter_context(reserved_port())
                    options.append(f"--local=http://{HOST}:{local_ports[name]}")
                proxy = self._stack.enter_context(program("proxy", self._target, *options))
                proxies[name] = int(proxy.target.rpartition(":")[2])
        return {"proxies": proxies, "local_ports": local_ports}


def _kind_options(kind: dict[str, Any]) -> list[str]:
    """So that the application sends its proxy just what it sends HAProxy."""
    name, deadline_ms = kind["name"], 1e3 * kind["deadline_seconds"]
    settings = f"deadline-ms={deadline_ms},importance={kind['importance']}" + ",may-drop" * kind["may_drop"]
    return [f"--route=/{name}={name}", f"--kind={name},{settings}"]
