"""The server's CPU time for each live decision, beside the floor. PYTHONPATH picks the tree to serve."""

from collections.abc import Iterator
from contextlib import ExitStack

import uvloop
from cyclopts import App

from benchmarks.harness import calls, peers, servers
from benchmarks.harness.callers import Case, interleaved, middle
from benchmarks.harness.queries import Queries
from benchmarks.harness.tables import at_most, table

FLOOR = "no work, unary (the floor)"
UNARY, STREAM, BATCH = "unary", "stream", "batch of 64"
CALLS = {UNARY: calls.unary, STREAM: calls.stream, BATCH: calls.batch}
TARGETS = {f"edgepick, {UNARY}": 1.4, f"edgepick, {STREAM}": 0.55, f"edgepick, {BATCH}": 0.09}


def peer_cases(running: dict[str, servers.Server]) -> Iterator[tuple[str, str, Case]]:
    """Each way to ask a peer: its sort of call, its name and its case."""
    for name, peer in running.items():
        yield UNARY, f"{name}, {UNARY}", Case(peer, peers.infer())
        yield BATCH, f"{name}, {BATCH}", Case(peer, peers.infer(64))
        if name == "MLServer":
            yield UNARY, f"{name}, adaptive batching", Case(peer, peers.infer(model="adaptive"))
            yield STREAM, f"{name}, {STREAM}", Case(peer, peers.infer(streams=True))


def figures(rounds: int, seconds: float, with_peers: bool) -> str:
    with ExitStack() as stack:
        ours, floor = stack.enter_context(servers.edgepick()), stack.enter_context(servers.floor())
        rivals = list(peer_cases(stack.enter_context(peers.running()))) if with_peers else []
        cases, sorts = {}, {}
        for sort, call in CALLS.items():
            alike = {
                FLOOR if sort == UNARY else f"no work, {sort}": Case(floor, call(Queries(), idle=True)),
                f"edgepick, {sort}": Case(ours, call(Queries())),
            } | {name: case for its_sort, name, case in rivals if its_sort == sort}
            cases, sorts = cases | alike, sorts | dict.fromkeys(alike, sort)
        costs = uvloop.run(interleaved(cases, rounds, seconds))

    rows = []
    for name, each_round in costs.items():
        cost, spread = middle(each_round), sorted(each.microseconds for each in each_round)
        ratio = cost.microseconds / middle(costs[FLOOR]).microseconds
        peer_costs = [middle(costs[peer]).microseconds for sort, peer, _ in rivals if sort == sorts[name]]
        rows.append(
            [
                name,
                f"{cost.microseconds:.1f} ({spread[0]:.1f}–{spread[-1]:.1f})",
                f"{cost.per_second:,.0f}",
                f"{cost.offloaded:.0%}" if name in TARGETS else "",
                f"{ratio:.3f}",
                f"{cost.microseconds / min(peer_costs):.3f}" if peer_costs else "",
                at_most(ratio, TARGETS[name]) if name in TARGETS else "",
            ]
        )
    header = ["Server and call", "CPU µs (range)", "A second", "Offloaded", "× floor", "× best peer"]
    return table([*header, "Target, × floor"], rows)


def main(*, rounds: int = 5, seconds: float = 0.4, with_peers: bool = False) -> None:
    """
    Parameters
    ----------
    seconds
        For each call in each round.
    with_peers
        Also run KServe and MLServer, which are installed under build/ the first time.
    """
    print(figures(rounds, seconds, with_peers))


if __name__ == "__main__":
    App(default_command=main, help=__doc__)()
