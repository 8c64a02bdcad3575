"""The latency, CPU and memory that edgepick-proxy and edgepick-edge take, beside Ray Serve and HAProxy.

It needs Linux and haproxy, and exits with 1 if a target is missed. Use a quiet machine.
"""

import shutil
import sys
from typing import Annotated

from cyclopts import Parameter
from cyclopts.validators import Number

from benchmarks.harness.tables import MISSED, table
from benchmarks.live import ray_serve
from benchmarks.live.added_latency import latency_table
from benchmarks.live.chain import chain
from benchmarks.live.footprint import edge_cpu, floods, proxy_size
from benchmarks.live.runner import Count, run_command

_NOTES = """\
"edgepick" is both proxies and the service's decision. Ray Serve runs the handler in its own replica.
An added figure is a percentile less the direct call's. The targets are half of what Ray Serve adds."""
Many = Annotated[int, Parameter(validator=Number(gte=500))]


def main(
    *, requests: Count = 600, cpu_requests: Many = 20_000, flood_requests: Many = 1_000, ray: bool = True
) -> int:
    """Measure what the two proxies cost, in front of a model server that does nothing.

    Parameters
    ----------
    requests
        How many calls are timed for each row of the latency table.
    cpu_requests
        How many calls the edge's CPU time is measured over.
    flood_requests
        How many large bodies each program is sent.
    ray
        Compare with Ray Serve. It is installed on first use, and all then runs in a network namespace.
    """
    for needed in ("haproxy", "unshare", "ip") if ray else ("haproxy",):
        if not shutil.which(needed):
            sys.exit(f"error: {needed} is not on PATH")
    if ray:
        ray_serve.install()
        ray_serve.isolate()
    with chain() as running:
        latency = latency_table(running, list(ray_serve.MODES) if ray else [], requests)
        print(
            f"One call at a time, interleaved, {requests} for each row.\n{_NOTES}\n\n{latency}\n", flush=True
        )
        rows = [*proxy_size(running), *edge_cpu(running, cpu_requests)]
    print(costs := table(["What", "Figure", "Target"], [*rows, *floods(flood_requests)]))
    return int(MISSED in latency + costs)


if __name__ == "__main__":
    run_command(main, __doc__)
