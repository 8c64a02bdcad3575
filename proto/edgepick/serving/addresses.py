"""The addresses that the server listens on."""

import errno
import re
import socket
from typing import NamedTuple

from edgepick.serving.errors import BadSetting

_MAX_PORT = 65535
_HOST_AND_PORT = re.compile(r"(?:\[(?P<ipv6>[^\[\]]+)\]|(?P<host>[^\[\]:]+)):(?P<port>[0-9]{1,5})")


class Address(NamedTuple):
    host: str
    port: int  # 0: any free port

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


def parse_address(text: str, option: str) -> Address:
    match = _HOST_AND_PORT.fullmatch(text)
    if match is None or int(match["port"]) > _MAX_PORT:
        raise BadSetting(f"{option} must be HOST:PORT, such as 127.0.0.1:8000 or [::1]:8000, but is {text!r}")
    return Address(match["ipv6"] or match["host"], int(match["port"]))


def check_bindable(address: Address) -> None:
    """Raises the OSError that listening would.

    gRPC only logs why a bind failed, and is content with one of a host name's addresses, even where
    another server has the rest.
    """
    candidates = socket.getaddrinfo(address.host, address.port, type=socket.SOCK_STREAM)
    failures = []
    for family, kind, _, _, socket_address in candidates:
        try:
            with socket.socket(family, kind) as probe:
                probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)  # as gRPC does
                probe.bind(socket_address)
        except OSError as error:
            if error.errno == errno.EADDRINUSE:
                raise
            failures.append(error)  # such as localhost's ::1 on a machine without IPv6
    if len(failures) == len(candidates):
        raise failures[0]


def cannot_listen(address: Address, option: str, error: Exception) -> BadSetting:
    reason = error.strerror if isinstance(error, OSError) else str(error)
    return BadSetting(f"cannot listen on {address}: {reason}. Choose another address with {option}.")
