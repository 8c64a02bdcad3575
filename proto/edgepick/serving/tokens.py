"""The token file, and what tokens grant. No message quotes the file, as any word could be a secret."""

import re
from hashlib import sha256
from itertools import takewhile
from typing import NamedTuple

from edgepick.serving.errors import BadSetting
from edgepick.v1.limits import MAX_ID_LENGTH

ROLES = DEVICE, EDGE, VIEWER = "device", "edge", "viewer"  # the last may only ask for the status
MIN_TOKEN_LENGTH = 16  # 64 random bits in hex: too many to guess over a network
_WORD = re.compile(r""""[^"]*"|'[^']*'|\S+""")
_BEARER_TOKEN = re.compile(r"[A-Za-z0-9._~+/=-]+")  # RFC 6750's alphabet


class Grant(NamedTuple):
    """What a caller may do."""

    name: str  # safe to show
    role: str
    site_id: str

    def allows(self, role: str, site_id: str) -> bool:
        return role == self.role and site_id == self.site_id


Grants = dict[bytes, Grant]  # by each token's digest


def digest(token: str) -> bytes:
    """Tokens are looked up by hash, so the time that a lookup takes says nothing about them."""
    return sha256(token.encode(errors="replace")).digest()


def parse_tokens(text: str, source: str) -> Grants:
    """`source` names the file in messages."""
    grants: Grants = {}
    for number, line in enumerate(re.split(r"\r\n?|\n", text), start=1):
        try:
            if not (words := _words(line)):
                continue
            role, site_id, token = _entry(words)
            if earlier := grants.get(digest(token)):
                raise ValueError(f"repeats {earlier.name}: give each line a token of its own")
        except ValueError as error:
            raise BadSetting(f"{source}, line {number}: {error}") from None
        grants[digest(token)] = Grant(f"the token on line {number}", role, site_id)
    return grants


def _words(line: str) -> list[str]:
    """The words before any comment, without their quotes."""
    words = takewhile(lambda word: not word.startswith("#"), _WORD.findall(line))
    return [word[1:-1] if len(word) > 1 and word[0] == word[-1] in "\"'" else word for word in words]


def _entry(words: list[str]) -> tuple[str, str, str]:
    if len(words) != 3:
        raise ValueError(
            f"should be ROLE SITE TOKEN with spaces between, which is 3 words and not {len(words)}. "
            'Put a site that has spaces in quotes, and write "" for the site with no name'
        )
    role, site_id, token = words
    if role.lower() not in ROLES:
        raise ValueError(f"the first word is the role, and should be {DEVICE} or {EDGE}, or else {VIEWER}")
    if site_id.startswith(('"', "'", "“", "‘")):
        raise ValueError("the site should have a straight quote at both ends, or none")
    if len(site_id) > MAX_ID_LENGTH:
        raise ValueError(f"the site has more than {MAX_ID_LENGTH} characters")
    if len(token) < MIN_TOKEN_LENGTH or not _BEARER_TOKEN.fullmatch(token):
        raise ValueError(
            f"the token should have at least {MIN_TOKEN_LENGTH} characters, all of them letters, digits "
            "or . _ ~ + / = -. Make one with: openssl rand -hex 24"
        )
    return role.lower(), site_id, token
