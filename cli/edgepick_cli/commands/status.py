"""The `status` command."""

import time

from edgepick_cli.commands.credentials import NO_CREDENTIALS, CredentialOptions
from edgepick_policy.errors import UserError

_CALL_SECONDS, _WATCH_SECONDS = 5.0, 1.0


def status(
    *,
    target: str = "127.0.0.1:50051",
    site: str | None = None,
    watch: bool = False,
    json: bool = False,
    credentials: CredentialOptions = NO_CREDENTIALS,
) -> None:
    """Show how each edge, kind and device has fared in the last minute.

    Parameters
    ----------
    target
        HOST:PORT of the service.
    site
        The site to show. Without it: the token's, or else the busiest.
    watch
        Show it anew every second, until Ctrl-C.
    json
        Print JSON, with one line for each update.
    credentials.token_file
        A file that holds a token of the site, of any role.
    """
    from contextlib import closing

    from edgepick.v1 import offloading_pb2 as pb
    from edgepick_cli.output.status_output import status_screen
    from edgepick_client import EdgepickError
    from edgepick_client.transport import make_dialer
    from edgepick_client.transport.interface import CallError

    try:
        dialer = make_dialer(target, credentials.for_sdk(), site or "")
    except EdgepickError as error:
        raise UserError(str(error)) from None

    def ask() -> pb.GetStatusResponse:
        """On a new channel each time, which finds a restarted service at once."""
        try:
            with closing(dialer.dial()) as channel:
                return channel.get_status(pb.GetStatusRequest(site_id=site), _CALL_SECONDS)
        except CallError as error:
            raise UserError(f"cannot get the status from {target} ({error})") from None

    answer = ask()
    with status_screen(as_json=json, in_place=watch) as show:
        show(answer)
        while watch:
            time.sleep(_WATCH_SECONDS)
            try:
                show(ask())
            except UserError as error:  # the service may only be restarting
                show(str(error))
