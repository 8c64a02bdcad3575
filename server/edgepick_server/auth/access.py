"""Holds each call, and each item in it, to the caller's grant and to the site that its header names."""

from typing import NamedTuple
from urllib.parse import unquote

from edgepick.serving.security import Security
from edgepick.serving.tokens import Grant
from edgepick_server.auth.credentials import Headers, Token, authenticate
from edgepick_server.refusals import BadRequest, Forbidden

SITE_HEADER = "edgepick-site"


class Caller(NamedTuple):
    grant: Grant | None = None  # None if the server asks for no token: any role, at any site
    site_id: str | None = None  # None if there is no header
    token: Token | None = None  # which gave `grant` when the call began


def identify(headers: Headers, security: Security) -> Caller:
    """Raises a Refusal, which ends the whole call."""
    site_id = None
    for key, value in headers:
        if key == SITE_HEADER:
            if site_id is not None:  # a proxy might have routed by either
                raise BadRequest("site_id", f"the {SITE_HEADER} header is given twice")
            site_id = unquote(value)
    token = authenticate(security, headers)
    return Caller(token.grant() if token else None, site_id, token)


def check_access(caller: Caller, role: str, site_id: str) -> None:
    _, header, token = caller
    if token is not None and not token.grant().allows(role, site_id):
        raise Forbidden("site_id", f"these credentials are not those of this site's {role}s")
    if header is not None and header != site_id:  # a proxy has routed it by the header
        raise BadRequest("site_id", f"differs from the {SITE_HEADER} header, which must name the same site")
