"""Patterns for JMeter's rows that count a request again. Each is None if the values show no such rows."""

import re
from itertools import pairwise

_TRANSACTION = "^Number of samples in transaction"
_NUMBERED = r"-\d+$"


def transactions(messages: list[str]) -> str | None:
    """Where there are only transactions, they are the tasks."""
    found = {bool(re.search(_TRANSACTION, message)) for message in messages}
    return _TRANSACTION if found == {True, False} else None


def sub_results(labels: list[str]) -> str | None:
    """The redirects and resources of the request `home` follow it, as `home-0`, `home-1` and so on."""
    if not any(below == f"{label}-0" for label, below in pairwise(labels)):
        return None
    known = set(labels)
    numbered = {label for label in known if re.search(_NUMBERED, label)}
    requests = known - {label for label in numbered if re.sub(_NUMBERED, "", label) in known}
    if not requests & numbered:
        return _NUMBERED
    # JMeter's recorder numbers the requests themselves, as in `/login-12`.
    parents = sorted(label for label in requests - numbered if f"{label}-0" in known)
    return "(" + "|".join([r"-\d+", *(f"^{re.escape(label)}" for label in parents)]) + f"){_NUMBERED}"
