"""The server's CPU time for each live decision, beside the floor. PYTHONPATH picks the tree to serve."""

from contextlib import ExitStack

import uvloop
from cyclopts import App

from benchmarks.harness import calls, peers, servers
from benchmarks.harness.callers import Case, interleaved, middle
from benchmarks.harness.queries import Queries
from benchmarks.harness.tables import at_most, table

FLOOR = "no work, unary (the floor)"
CALLS = {"unary": calls.unary, "stream": calls.stream, "batch of 64": calls.batch}
TARGETS = {"edgepick, unary": 1.25, "edgepick, stream": 0.55, "edgepick, batch of 64": 0.09}


def figures(rounds: int = 5, seconds: float = 2.0, with_peers: bool = True) -> str:
    with ExitStack() as stack:
        ours, floor = stack.enter_context(servers.edgepick()), stack.enter_context(servers.floor())
        cases = {}
        for name, call in CALLS.items():
            idle_name = FLOOR if name == "unary" else f"no work, {name}"
            cases[idle_name] = Case(floor, call(Queries(), idle=True))
            cases[f"edgepick, {name}"] = Case(ours, call(Queries()))
        others = stack.enter_context(peers.running()) if with_peers else {}
        cases |= {name: Case(peer, peers.infer()) for name, peer in others.items()}
        costs = uvloop.run(interleaved(cases, rounds, seconds))

    rows = []
    peer_costs = [middle(costs[name]).microseconds for name in others]
    for name, each_round in costs.items():
        cost, spread = middle(each_round), sorted(each.microseconds for each in each_round)
        ratio = cost.microseconds / middle(costs[FLOOR]).microseconds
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
    header = ["Server and call", "CPU µs (range)", "A second", "Offloaded", "× floor", "× better peer"]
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
