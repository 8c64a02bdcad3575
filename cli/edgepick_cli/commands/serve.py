"""The `serve` command."""

import sys
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from edgepick_policy.errors import UserError

_BYTES_PER_MB = 1e6


def serve(
    *,
    policy: Annotated[str, Parameter(env_var="EDGEPICK_POLICY")] = "default",
    listen: Annotated[str, Parameter(env_var="EDGEPICK_LISTEN")] = "127.0.0.1:50051",
    metrics_listen: Annotated[str, Parameter(env_var="EDGEPICK_METRICS_LISTEN")] = "127.0.0.1:9464",
    metrics_names: Annotated[
        bool, Parameter(env_var="EDGEPICK_METRICS_NAMES", negative="--no-metrics-names")
    ] = True,
    tls_cert: Annotated[Path | None, Parameter(env_var="EDGEPICK_TLS_CERT")] = None,
    tls_key: Annotated[Path | None, Parameter(env_var="EDGEPICK_TLS_KEY")] = None,
    tls_client_ca: Annotated[Path | None, Parameter(env_var="EDGEPICK_TLS_CLIENT_CA")] = None,
    token_file: Annotated[Path | None, Parameter(env_var="EDGEPICK_TOKEN_FILE")] = None,
    allow_unauthenticated: Annotated[bool, Parameter(env_var="EDGEPICK_ALLOW_UNAUTHENTICATED")] = False,
    decision_log: Annotated[Path | None, Parameter(env_var="EDGEPICK_DECISION_LOG")] = None,
    decision_log_max_mb: Annotated[float, Parameter(env_var="EDGEPICK_DECISION_LOG_MAX_MB")] = 1024,
    policy_poll_seconds: Annotated[float, Parameter(show=False)] = 1.0,
    max_streams: Annotated[int | None, Parameter(show=False)] = None,
    quiet_seconds: Annotated[float | None, Parameter(show=False)] = None,
    stop_with_stdin: Annotated[bool, Parameter(show=False)] = False,
) -> None:
    """Answer offloading queries over gRPC, until SIGTERM or Ctrl-C.

    Parameters
    ----------
    policy
        A policy file, a rule's name, or `default` for the bundled policy. A replaced file is reloaded.
    listen
        HOST:PORT for gRPC. Port 0 takes any free port.
    metrics_listen
        HOST:PORT for Prometheus metrics. Port 0 takes any free port.
    metrics_names
        Whether the metrics name sites, edges and kinds. Their port has no credentials.
    tls_cert
        The server's certificate chain, as PEM. Turns TLS on. Renewed files are reloaded.
    tls_key
        That certificate's private key, as PEM.
    tls_client_ca
        Require client certificates signed by one of these authorities, as PEM.
    token_file
        Require bearer tokens from this file, each tied to a site and a role. A changed file is reloaded.
    allow_unauthenticated
        Listen beyond loopback even without TLS and either client certificates or tokens.
    decision_log
        A folder in which to log queries, answers, refusals and outcomes.
    decision_log_max_mb
        The most that the log's files may take together. The oldest are deleted.
    policy_poll_seconds
        How often to look at the policy, TLS and token files.
    max_streams
        How many streams may be open at once.
    quiet_seconds
        How long a stream or a connection may stay unused.
    stop_with_stdin
        Also stop when standard input closes, so that a child server cannot outlive a killed parent.
    """
    if sys.platform == "win32":
        raise UserError("the server does not run on Windows: use WSL or a container, and give its --target")

    from edgepick.serving.addresses import parse_address
    from edgepick.serving.errors import BadSetting
    from edgepick.serving.security import Security
    from edgepick_server.limits import MAX_STREAMS, QUIET_SECONDS
    from edgepick_server.run import run
    from edgepick_server.server import Settings
    from edgepick_server.telemetry.site_metrics import MAX_LABEL_SETS

    if not 0 < decision_log_max_mb < float("inf"):
        raise UserError(f"--decision-log-max-mb must be a number above 0, but is {decision_log_max_mb:g}")
    _refuse_a_rival(policy)
    try:
        settings = Settings(
            policy=policy,
            policy_poll_seconds=policy_poll_seconds,
            listen=parse_address(listen, "--listen"),
            metrics_listen=parse_address(metrics_listen, "--metrics-listen"),
            security=Security.from_options(
                tls_cert, tls_key, tls_client_ca, token_file, allow_unauthenticated
            ),
            decision_log=decision_log,
            decision_log_max_bytes=int(decision_log_max_mb * _BYTES_PER_MB),
            max_streams=max_streams or MAX_STREAMS,
            quiet_seconds=quiet_seconds or QUIET_SECONDS,
            max_label_sets=MAX_LABEL_SETS if metrics_names else 0,
        )
        run(settings, stop_with_stdin)
    except BadSetting as error:
        raise UserError(str(error)) from None


def _refuse_a_rival(policy: str) -> None:
    from edgepick_policy.rules.catalogue import RULES

    if policy in ("default", *RULES) or Path(policy).is_file():
        return  # so that a server that will start never loads the simulator

    from edgepick_simulator.rivals.catalogue import RIVALS

    if policy in RIVALS:
        raise UserError(f"{policy} is a rival, which only the simulator plays: edgepick evaluate scores it")
