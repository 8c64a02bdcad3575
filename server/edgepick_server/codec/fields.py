"""What a single field may hold. Compiled code and Python share the one definition."""

from collections.abc import Sequence, Sized

from edgepick_policy.jit.compiled import compiled
from edgepick_policy.model.discipline import Discipline
from edgepick_policy.query import Limit
from edgepick_server.limits import LARGEST, MAX_AHEAD_SECONDS, MAX_ID_LENGTH, SMALLEST_DIVISOR
from edgepick_server.refusals import BadRequest

_LAST_DISCIPLINE = int(max(Discipline))
_DISCIPLINES = [f"SHARING_{discipline.name}" for discipline in Discipline]
_WANTED: dict[int, str] = {
    Limit.AMOUNT: f"must be from 0 to {LARGEST}, but is {{}}",
    Limit.POSITIVE: f"must be above 0 (from {SMALLEST_DIVISOR} to {LARGEST}), but is {{}}",
    Limit.RATE: f"must be 0, or from {SMALLEST_DIVISOR} to {LARGEST}, but is {{}}",
    Limit.WORKERS: f"must be a whole number from 1 to {LARGEST}, but is {{}}",
    Limit.SHARING: f"must be {', '.join(_DISCIPLINES[:-1])} or {_DISCIPLINES[-1]}, but is {{:.0f}}",
    Limit.SHARE: "must be from 0 to 1, but is {}",
    Limit.AHEAD: f"must be from 0 to {MAX_AHEAD_SECONDS:g}, but is {{}}",
    Limit.ID: f"takes at most {MAX_ID_LENGTH} characters, but has {{:.0f}}",
}


def _fits(limit: int, value: float) -> bool:
    """An id's value is its length. NaN fails every comparison, and so is refused too."""
    if limit == Limit.AMOUNT:
        return 0.0 <= value <= LARGEST
    if limit == Limit.POSITIVE or limit == Limit.RATE:
        return SMALLEST_DIVISOR <= value <= LARGEST or (limit == Limit.RATE and value == 0)
    if limit == Limit.WORKERS:
        return 1.0 <= value <= LARGEST and value % 1 == 0
    if limit == Limit.SHARE:
        return 0.0 <= value <= 1.0
    if limit == Limit.AHEAD:
        return 0.0 <= value <= MAX_AHEAD_SECONDS
    if limit == Limit.SHARING:
        return 0 <= value <= _LAST_DISCIPLINE
    return limit == Limit.ANY or value <= MAX_ID_LENGTH


fits = compiled(_fits)


def misfit(limit: int, value: float, field: str) -> BadRequest:
    return BadRequest(field, _WANTED[limit].format(value))


def check(limit: int, value: float, field: str) -> float:
    if _fits(limit, value):
        return value
    raise misfit(limit, value, field)


def any_id(value: str, field: str) -> str:
    if len(value) > MAX_ID_LENGTH:
        raise misfit(Limit.ID, len(value), field)
    return value


def any_amount(value: float, field: str) -> None:
    """As `check`, in a third of the time."""
    if not 0.0 <= value <= LARGEST:
        raise misfit(Limit.AMOUNT, value, field)


def required_id(value: str, field: str) -> str:
    if not value:
        raise BadRequest(field, "is required")
    return any_id(value, field)


def check_length(items: Sized, field: str, most: int) -> None:
    if len(items) > most:
        raise BadRequest(field, f"takes at most {most}, but has {len(items)}")


def check_ids(ids: Sequence[str], field: str, most: int) -> None:
    check_length(ids, field, most)
    for position, one in enumerate(ids):
        if len(one) > MAX_ID_LENGTH:
            any_id(one, f"{field}[{position}]")
