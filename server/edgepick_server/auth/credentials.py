"""The bearer token that a call comes with."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from edgepick.serving.file_watch import Watched
from edgepick.serving.security import Security
from edgepick.serving.tokens import Grant, Grants, digest
from edgepick_server.refusals import Unidentified

Headers = Iterable[tuple[str, Any]]  # a call's, with keys in lower case; read more than once


@dataclass(frozen=True)
class Token:
    """One that a call came with."""

    digest: bytes = field(repr=False)
    grants: Watched[Grants]

    def grant(self) -> Grant:
        """By the file as it is now, since a stream may outlive its token. Raises Unidentified."""
        if grant := self.grants.value.get(self.digest):
            return grant
        raise Unidentified("", "the token is not in the server's token file")


def authenticate(security: Security, headers: Headers) -> Token | None:
    """None if no token is needed. Raises Unidentified if there is none.

    A client certificate has already been checked, in the handshake, and limits neither role nor site.
    """
    if security.grants is None:
        return None
    for key, value in headers:
        if key == "authorization":
            scheme, _, token = str(value).partition(" ")
            if scheme.lower() != "bearer":
                break
            return Token(digest(token.strip()), security.grants)
    raise Unidentified("", "this server needs a token: send the metadata 'authorization: Bearer TOKEN'")
