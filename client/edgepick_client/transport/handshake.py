"""Finds out whether a server that hung up did so over TLS.

A gRPC server sends no alert when it rejects a handshake, so to gRPC's client that looks like an outage. In
TLS 1.2, unlike 1.3, a server judges the client's certificate before it finishes the handshake. So how far one
gets tells a rejection from a server that is down, and from a proxy with nothing behind it.
"""

import socket
import ssl
from typing import Literal

_TIMEOUT_SECONDS = 1.0  # for each step; the server hung up a moment ago, so it is within reach
_READ_BYTES = 1 << 16  # room for a whole certificate chain

Progress = Literal["unknown", "rejected", "finished"]


def shake_hands(target: str, cert_file: str | None, key_file: str | None, ca_file: str | None) -> Progress:
    """Sends nothing but the handshake. "rejected": the server spoke TLS, and hung up on our reply."""
    host, _, port = target.removeprefix("dns:///").rpartition(":")
    if not port.isdecimal() or host.startswith(("unix", "ipv4:", "ipv6:", "xds:", "dns:")):
        return "unknown"
    host = host.strip("[]")
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.maximum_version = ssl.TLSVersion.TLSv1_2
    context.set_alpn_protocols(["h2"])
    try:
        if ca_file:
            context.load_verify_locations(ca_file)
        else:  # Python's authorities are not gRPC's, and nothing here is trusted with data
            context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
        if cert_file:
            context.load_cert_chain(cert_file, key_file, password="")
        with socket.create_connection((host, int(port)), _TIMEOUT_SECONDS) as peer:
            return _converse(context, host, peer)
    except (OSError, ValueError, OverflowError):
        return "unknown"


def _converse(context: ssl.SSLContext, host: str, peer: socket.socket) -> Progress:
    incoming, outgoing = ssl.MemoryBIO(), ssl.MemoryBIO()
    tls = context.wrap_bio(incoming, outgoing, server_hostname=host)
    flights = 0  # ours: the hello, and then the certificate
    try:
        while not _advance(tls):
            if flight := outgoing.read():
                peer.sendall(flight)
                flights += 1
            if not (received := peer.recv(_READ_BYTES)):
                raise ConnectionResetError
            incoming.write(received)
    except (ssl.SSLError, ConnectionError):
        return "rejected" if flights > 1 else "unknown"
    return "finished"


def _advance(tls: ssl.SSLObject) -> bool:
    try:
        tls.do_handshake()
    except ssl.SSLWantReadError:
        return False
    return True
