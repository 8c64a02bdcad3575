"""The error that every package raises for a user's mistake."""

from collections.abc import Iterable
from difflib import get_close_matches


class UserError(Exception):
    """A mistake in what a user gave us. The message stands alone: it is shown without a traceback."""


def suggestion(word: str, known: Iterable[str]) -> str:
    """A clause to end a message with: the known word nearest to `word`, or else all of them."""
    by_lower_case = {name.lower(): name for name in known}
    nearest = get_close_matches(word.lower(), by_lower_case, n=1)
    if nearest:
        return f"did you mean {by_lower_case[nearest[0]]!r}?"
    return f"choose from {', '.join(by_lower_case.values())}" if by_lower_case else "there are none"
