"""The `serve` command."""

from typing import Annotated

from cyclopts import Parameter


def serve(
    *,
    policy: Annotated[str, Parameter(env_var="EDGEPICK_POLICY")] = "default",
    listen: Annotated[str, Parameter(env_var="EDGEPICK_LISTEN")] = "127.0.0.1:50051",
    metrics_listen: Annotated[str, Parameter(env_var="EDGEPICK_METRICS_LISTEN")] = "127.0.0.1:9464",
    stop_with_stdin: Annotated[bool, Parameter(show=False)] = False,
) -> None:
    """Answer offloading queries over gRPC, until SIGTERM or Ctrl-C.

    Parameters
    ----------
    policy
        A policy file, a rule's name, or `default` for the bundled policy.
    listen
        HOST:PORT for gRPC. Port 0 takes any free port.
    metrics_listen
        HOST:PORT for Prometheus metrics. Port 0 takes any free port.
    stop_with_stdin
        Also stop when standard input closes, so that a child server cannot outlive a killed parent.
    """
    from edgepick_server.run import run

    run(policy, listen, metrics_listen, stop_with_stdin)
