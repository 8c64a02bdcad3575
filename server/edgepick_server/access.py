"""Holds each call, and each item in it, to the caller's grant."""

from edgepick_server.credentials import Grant
from edgepick_server.refusals import Forbidden

DEVICE, EDGE = "device", "edge"


def check_access(grant: Grant | None, role: str, site_id: str) -> None:
    """A server that asks for no credentials has no grants."""
    if grant is not None and not grant.allows(role, site_id):
        raise Forbidden("site_id", f"these credentials are not those of this site's {role}s")
