"""Holds each call, and each item in it, to the caller's grant and to the site that its header names."""

from typing import NamedTuple

from edgepick_server.auth.credentials import Grant
from edgepick_server.refusals import BadRequest, Forbidden

DEVICE, EDGE = "device", "edge"
SITE_HEADER = "edgepick-site"


class Caller(NamedTuple):
    grant: Grant | None = None  # None if the server asks for no credentials
    site_id: str | None = None  # None if there is no header


def check_access(caller: Caller, role: str, site_id: str) -> None:
    grant, header = caller
    if grant is not None and not grant.allows(role, site_id):
        raise Forbidden("site_id", f"these credentials are not those of this site's {role}s")
    if header is not None and header != site_id:  # a proxy has routed it by the header
        raise BadRequest("site_id", f"differs from the {SITE_HEADER} header, which must name the same site")
