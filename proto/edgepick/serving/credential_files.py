"""Reads credentials from files, and refuses what gRPC cannot use. The server and the SDK share it.

gRPC takes any bytes, and then fails each handshake without saying why. No message quotes a file.
"""

import os
import re
import ssl
from base64 import b64decode
from codecs import BOM_UTF8
from datetime import datetime
from pathlib import Path
from stat import S_ISREG
from typing import NamedTuple, NoReturn

from edgepick.serving.errors import BadSetting

MAX_FILE_BYTES = 16 << 20

# The object identifiers of a public key's algorithm and curve, in DER.
_EC = "2a8648ce3d0201"
_USABLE_KEYS = {("2a864886f70d010101", ""), (_EC, "2a8648ce3d030107"), (_EC, "2b81040022")}
_KEY_NAMES = {
    "2b6570": "an Ed25519 key",
    "2b6571": "an Ed448 key",
    "2b81040023": "a P-521 key",
    "2a864886f70d01010a": "an RSA-PSS key",
}
_CERTIFICATE = re.compile(rb"-----BEGIN (?:X509 )?CERTIFICATE-----([^-]*)")


class File(NamedTuple):
    role: str  # as the user knows it, such as "--tls-key"
    path: str | Path
    may_be_secret: bool = False  # the path, if a program gave a token or key in its place

    def __str__(self) -> str:
        return f"{self.role} {self.path}"

    def read(self) -> bytes:
        try:
            with open(self.path, "rb") as file:
                data = file.read(MAX_FILE_BYTES + 1)
        except OSError as error:
            raise BadSetting(
                f"cannot read {self.role if self.may_be_secret else self}: {error.strerror}"
            ) from None
        if len(data) > MAX_FILE_BYTES:
            raise BadSetting(f"{self} is larger than {MAX_FILE_BYTES >> 20} MiB")
        return data


class Identity(NamedTuple):
    chain: bytes
    private_key: bytes
    expires_at: datetime


def fingerprint(path: str | Path) -> tuple[int, ...] | None:
    """Changes whenever the file does. None if it is missing, or like a pipe can be read only once."""
    try:
        status = os.stat(path)
    except OSError:
        return None
    marks = status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
    return marks if S_ISREG(status.st_mode) else None


def read_certificates(file: File) -> bytes:
    pem = file.read().decode("ascii", errors="ignore")  # bundles have comments in any language
    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_verify_locations(cadata=pem)
    except (ssl.SSLError, ValueError):
        raise BadSetting(f"{file} is not a PEM certificate") from None
    return pem.encode()


def read_identity(cert: File, key: File) -> Identity:
    chain, private_key = read_certificates(cert), key.read()
    try:
        expires_at, algorithm, curve = _describe(chain)
    except (IndexError, ValueError):
        raise BadSetting(f"{cert} is not a well-formed certificate") from None
    if (algorithm, curve) not in _USABLE_KEYS:
        kind = _KEY_NAMES.get(algorithm) or _KEY_NAMES.get(curve, "a kind of key")
        raise BadSetting(f"{cert} has {kind}, which gRPC cannot use: use P-256, P-384 or RSA")

    def refuse_passphrase() -> NoReturn:
        raise BadSetting(f"{key} has a passphrase: remove it with `openssl pkey`")

    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(cert.path, key.path, refuse_passphrase)
    except OSError as error:
        if getattr(error, "reason", None) == "EE_KEY_TOO_SMALL":
            raise BadSetting(f"{cert} has a key that is too short to be safe") from None
        raise BadSetting(f"{key} is not the PEM private key of {cert}") from None
    return Identity(chain, private_key.removeprefix(BOM_UTF8), expires_at)


def _describe(chain: bytes) -> tuple[datetime, str, str]:
    """The first certificate's end of validity, algorithm and curve, which `ssl` does not tell (RFC 5280)."""
    signed = _values(_values(b64decode(_CERTIFICATE.findall(chain)[0]))[0])[0]
    has_version = signed[0] == 0xA0
    _serial, _signature, _issuer, validity, _subject, public_key, *_ = _values(signed)[has_version:]
    algorithm, *parameters = _values(_values(public_key)[0])
    end = _values(validity)[1].decode()
    if len(end) == len("YYMMDDHHMMSSZ"):
        end = ("19" if end >= "50" else "20") + end
    return datetime.strptime(end, "%Y%m%d%H%M%S%z"), algorithm.hex(), b"".join(parameters).hex()


def _values(der: bytes) -> list[bytes]:
    """The contents of the DER values that lie end to end in `der`."""
    values, at = [], 0
    while at + 1 < len(der):
        length, at = der[at + 1], at + 2
        if length > 0x7F:  # it counts the bytes of the real length
            width = length & 0x7F
            length, at = int.from_bytes(der[at : at + width], "big"), at + width
        values.append(der[at : at + length])
        at += length
    return values
