"""The server's CPU time for each decision as the site and the settings change, and that of `replay`."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from secrets import token_hex
from tempfile import TemporaryDirectory
from time import process_time

import grpc
import trustme
import uvloop
from cyclopts import App

from benchmarks.harness import calls, servers
from benchmarks.harness.callers import CHANNEL_OPTIONS, Case, interleaved, middle
from benchmarks.harness.queries import Queries
from benchmarks.harness.servers import Server
from benchmarks.harness.tables import at_most, table
from edgepick_cli.replay.replayer import Replayer
from edgepick_client import Credentials
from edgepick_simulator.scenario.loading import load_scenario
from edgepick_simulator.workload.episode import draw_episode

PLAIN, LOGGED, LOG_TARGET = "5 edges, 1,000 devices", "the decision log", 1.5
SITES = {
    PLAIN: {},
    "1 edge": {"edges": 1},
    "32 edges": {"edges": 32},
    "256 edges": {"edges": 256},
    "10 devices": {"devices": 10},
    "100,000 devices": {"devices": 100_000},
    "a ledger 10 times as busy": {"busyness": 10},
    "batching, surcharges, an access point and 16 splits": {"featured": True},
}
REPLAYED = [(10, 1), (50, 5), (1000, 32), (100_000, 256)]  # devices and edges
REPLAYED_TASKS = 2000


@contextmanager
def secured(folder: Path, site_id: str) -> Iterator[Server]:
    authority, token = trustme.CA(), token_hex(24)
    leaf = authority.issue_cert("127.0.0.1")
    authority.cert_pem.write_to_path(folder / "ca")
    leaf.cert_chain_pems[0].write_to_path(folder / "tls-cert")
    leaf.private_key_pem.write_to_path(folder / "tls-key")
    (folder / "token-file").write_text(f"device {site_id} {token}\n")
    options = [f"--{name}={folder / name}" for name in ("tls-cert", "tls-key", "token-file")]
    with servers.edgepick(*options, credentials=Credentials(ca_file=folder / "ca", token=token)) as server:
        yield server


def introduce(server: Server, queries: Queries, devices: int) -> None:
    """Has every device ask once, so that the ledger holds them all."""
    batch = calls.batch(queries, 500)
    with grpc.insecure_channel(server.target, CHANNEL_OPTIONS) as channel:
        for _ in range(0, devices, 500):
            channel.unary_unary(batch.method)(batch.message())


def microseconds(server: Server, queries: Queries, rounds: int, seconds: float) -> list[float]:
    cases = [
        Case(server, calls.unary(queries)),
        Case(server, calls.stream(queries)),
        Case(server, calls.batch(queries), callers=1),  # 32 of the widest would be shed
    ]
    # One after another, as they share a site, whose pace is set for each.
    costs = [uvloop.run(interleaved({"": case}, rounds, seconds))[""] for case in cases]
    return [middle(each).microseconds for each in costs]


def replay_row(server: Server, devices: int, edges: int, folder: Path) -> list[str]:
    path = folder / "site.toml"
    path.write_text(
        f"duration_seconds = {REPLAYED_TASKS / (30 * edges)}\n"
        f"[[devices]]\ncount = {devices}\ncpu_ghz = 2.5\nuplink_mbps = 14\n"
        f"[[edges]]\ncount = {edges}\ncpu_ghz = 41.8\n"
        f"[[tasks]]\nrate_per_second = {30 * edges / devices}\n"
        "size_mbit = [2, 5]\ncycles_per_bit = 297\ndeadline_seconds = 1\n"
    )
    episode = draw_episode(load_scenario(str(path)), 0, 0)
    with Replayer(server.target) as replayer:
        client_before, server_before = process_time(), server.cpu_seconds()
        replayer.play(episode)
        cpu = process_time() - client_before, server.cpu_seconds() - server_before
    return [
        f"{devices:,} × {edges}",
        *(f"{1e6 * each / len(replayer.latencies_seconds):,.0f}" for each in cpu),
    ]


def figures(rounds: int = 3, seconds: float = 0.5) -> str:
    costs = {}
    with TemporaryDirectory() as name:
        folder = Path(name)
        with servers.edgepick() as server:
            for site, shape in SITES.items():
                queries = Queries(**shape)
                introduce(server, queries, shape.get("devices", 0))
                costs[site] = microseconds(server, queries, rounds, seconds)
            replay_row(server, *REPLAYED[0], folder)  # loads the compiled code
            replays = [replay_row(server, *size, folder) for size in REPLAYED]
        queries = Queries()
        with secured(folder, queries.site_id) as server:
            costs["TLS and a token"] = microseconds(server, queries, rounds, seconds)
        with servers.edgepick(f"--decision-log={folder / 'log'}") as server:
            costs[LOGGED] = microseconds(server, Queries(), rounds, seconds)
    verdicts = {LOGGED: at_most(costs[LOGGED][-1] / costs[PLAIN][-1], LOG_TARGET, " × the first row")}
    rows = [[name, *(f"{each:,.0f}" for each in row), verdicts.get(name, "")] for name, row in costs.items()]
    return "\n\n".join(
        [
            table(
                ["Server CPU µs for a decision", "Unary", "Stream", "Batch of 64", "Target, batched"], rows
            ),
            table(["`replay`: devices × edges", "Client CPU µs for a task", "Server CPU µs"], replays),
        ]
    )


if __name__ == "__main__":
    App(default_command=figures, help=__doc__, result_action=print)()
