"""The `edgepick-health` command, which a container runs every few seconds. So it imports next to nothing."""

import os
import sys
from argparse import ArgumentParser
from contextlib import closing
from http import HTTPStatus
from http.client import HTTPConnection, HTTPException

_TIMEOUT_SECONDS = 2.0


def main() -> None:
    parser = ArgumentParser(description="Exit with 0 if an edgepick server is serving, and with 1 if not.")
    parser.add_argument(
        "address",
        nargs="?",
        default=os.environ.get("EDGEPICK_METRICS_LISTEN", "127.0.0.1:9464"),
        help="HOST:PORT of its metrics, by default $EDGEPICK_METRICS_LISTEN or else 127.0.0.1:9464",
    )
    address = parser.parse_args().address
    try:
        # The metrics port needs no certificate, whatever the gRPC port asks for.
        with closing(HTTPConnection(address, timeout=_TIMEOUT_SECONDS)) as connection:
            connection.request("GET", "/healthz")
            status = connection.getresponse().status
    except (OSError, HTTPException, UnicodeError) as error:
        sys.exit(f"no server answers at {address} ({error})")
    if status != HTTPStatus.OK:
        sys.exit(f"the server at {address} is not serving (HTTP {status})")
