"""Reads credentials from files, and refuses what gRPC cannot use. The server and the SDK share it.

gRPC takes any bytes, and then fails each handshake without saying why. No message quotes a file.
"""

import os
import re
import ssl
from base64 import b64decode
from codecs import BOM_UTF8
from contextlib import suppress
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
_UNUSABLE_SIGNERS = {"2b6571", "2a864886f70d01010a"}  # an authority may have the other two
_CERTIFICATE = re.compile(r"-----BEGIN (?:X509 )?CERTIFICATE-----([^-]*)")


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


class _Certificate(NamedTuple):
    expires_at: datetime
    algorithm: str
    curve: str


def fingerprint(path: str | Path) -> tuple[int, ...] | None:
    """Changes whenever the file does. None if it is missing, or like a pipe can be read only once."""
    try:
        status = os.stat(path)
    except OSError:
        return None
    marks = status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
    return marks if S_ISREG(status.st_mode) else None


def read_authorities(file: File) -> bytes:
    pem, certificates = _read_certificates(file)
    if all(each.algorithm in _UNUSABLE_SIGNERS for each in certificates):
        raise _unusable(file, certificates[0])
    return pem


def read_identity(cert: File, key: File) -> Identity:
    (chain, (own, *signers)), private_key = _read_certificates(cert), key.read()
    if (own.algorithm, own.curve) not in _USABLE_KEYS:
        raise _unusable(cert, own)
    for signer in signers:
        if signer.algorithm in _UNUSABLE_SIGNERS:
            raise _unusable(cert, signer)

    def refuse_passphrase() -> NoReturn:
        raise BadSetting(f"{key} has a passphrase: remove it with `openssl pkey`")

    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(cert.path, key.path, refuse_passphrase)
    except OSError as error:
        if getattr(error, "reason", None) == "EE_KEY_TOO_SMALL":
            raise BadSetting(f"{cert} has a key that is too short to be safe") from None
        raise BadSetting(f"{key} is not the PEM private key of {cert}") from None
    return Identity(chain, private_key.removeprefix(BOM_UTF8), own.expires_at)


def _unusable(file: File, certificate: _Certificate) -> BadSetting:
    kind = _KEY_NAMES.get(certificate.algorithm) or _KEY_NAMES.get(certificate.curve, "a kind of key")
    return BadSetting(f"{file} has {kind}, which gRPC cannot use: use P-256, P-384 or RSA")


def _read_certificates(file: File) -> tuple[bytes, list[_Certificate]]:
    pem = file.read().decode("ascii", errors="ignore")  # bundles have comments in any language
    with suppress(ssl.SSLError, ValueError, IndexError):
        ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_verify_locations(cadata=pem)
        if certificates := [_parse(b64decode(text)) for text in _CERTIFICATE.findall(pem)]:
            return pem.encode(), certificates
    raise BadSetting(f"{file} is not a PEM certificate")


def _parse(der: bytes) -> _Certificate:
    """Finds what `ssl` does not tell, by the layout in RFC 5280."""
    signed = _values(_values(der)[0])[0]
    has_version = signed[0] == 0xA0
    _serial, _signature, _issuer, validity, _subject, public_key, *_ = _values(signed)[has_version:]
    algorithm, *parameters = _values(_values(public_key)[0])
    end = _values(validity)[1].decode()
    if len(end) == len("YYMMDDHHMMSSZ"):
        end = ("19" if end >= "50" else "20") + end
    return _Certificate(datetime.strptime(end, "%Y%m%d%H%M%S%z"), algorithm.hex(), b"".join(parameters).hex())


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
