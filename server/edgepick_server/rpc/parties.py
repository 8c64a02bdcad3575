"""Says whose share a call is charged to, before its message is parsed."""

from edgepick_server.auth.access import Caller
from edgepick_server.limits import MAX_ID_BYTES
from edgepick_server.state.sites import Sites, live_key

# A site, or NEWCOMERS. Without tokens a name costs nothing, so a new one earns no share of its own.
Party = str | None
NEWCOMERS = None

_FIRST_FIELD = b"\x0a"  # the tag of each request's `site_id`, and of a batch's `requests`
_MAX_VARINT_BYTES = 5


def party_of(sites: Sites, caller: Caller, message: bytes, *, is_batch: bool = False) -> Party:
    """By the token, else by the header, else by the message. A batch goes by its first query."""
    if caller.grant:
        return caller.grant.site_id
    site_id = caller.site_id
    if site_id is None:
        start, end = _first_field(message, _first_field(message, 0)[0] if is_batch else 0)
        site_id = message[start : min(end, start + MAX_ID_BYTES)].decode(errors="replace")
    return site_id if sites.is_established(live_key(site_id)) else NEWCOMERS


def _first_field(message: bytes, at: int) -> tuple[int, int]:
    """Where the content of field 1 lies, if it is at `at`. Protobuf's libraries write it first."""
    if message.startswith(_FIRST_FIELD, at):
        size = 0
        for place, byte in enumerate(message[at + 1 : at + 1 + _MAX_VARINT_BYTES]):
            size |= (byte & 0x7F) << 7 * place
            if byte < 0x80:
                return at + place + 2, at + place + 2 + size
    return at, at
