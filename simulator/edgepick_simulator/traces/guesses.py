"""What a trace's columns seem to hold, by their names and first values."""

import re
from dataclasses import dataclass
from pathlib import Path

from edgepick_policy.errors import UserError
from edgepick_simulator.traces.spec import BITS_PER_UNIT, NANOSECONDS_PER_UNIT
from edgepick_simulator.traces.table import first_rows
from edgepick_simulator.traces.times import is_date_time

SAMPLE_ROWS = 1000
UNKNOWN = "?"
UNIX_SECONDS = (1e9, 4e9)  # the years 2001 to 2096

_TIME_UNITS = {unit: unit for unit in NANOSECONDS_PER_UNIT} | {
    spelling: unit
    for unit, spellings in {
        "ns": "nanos nanoseconds",
        "us": "micros microseconds",
        "ms": "msec millis milliseconds",
        "s": "sec secs seconds",
        "min": "minutes",
        "h": "hours",
    }.items()
    for spelling in spellings.split()
}
_SIZE_UNITS = {unit: unit for unit in BITS_PER_UNIT}
_SIZE = r"\b(size|length|len|bytes|[kmg]?bits?|payload|tokens)\b"
_RESULT = r"\b(result|response|resp|reply|output|out|generated|completion)\b"
_DEADLINE = r"\b(deadline|ddl|timeout|slo)\b"
_TIME = r"\b(time|timestamp|datetime|date|ts|arrival|arrived|at)\b|^t( \w+)?$"
_DURATION = r"\b(duration|latency|delay|run|exec|execution|processing|service|response|cpu|wait|inter|to)\b"
_DATE = r"(\d{4}[-/]\d\d?[-/]\d\d?|\d\d?[-/. ]\w{1,9}[-/. ]\d{4})([ T:,]|$)"
_DEVICE = r"\b(device|dev|client|user|src|source|host|node|sender) ?(id|name|ip)?$"


@dataclass(frozen=True)
class Guess:
    column: str
    unit: str | None  # None where the key takes none, and UNKNOWN where the file does not say
    rivals: list[str]  # other columns that would fit the key


def guess_columns(path: Path) -> tuple[dict[str, Guess], list[str]]:
    """A guess for each key of `[tasks.trace]` that some column fits, and the names of all columns."""
    columns = first_rows(path, SAMPLE_ROWS)
    if not any(character.isalpha() for name, _ in columns for character in name):
        raise UserError(
            f"{path}: no header names the columns: add one. (A Mahimahi file goes under [[devices]], "
            "as uplink_trace)"
        )
    fitting: dict[str, list[tuple[str, str | None]]] = {}
    for name, values in columns:
        # A column is not passed over for a stray "n/a" at its top: reading it will name that line.
        value = next((value for value in values if value[:1].isdigit()), max(values))
        if name and value and (found := _key_and_unit(name, value)):
            fitting.setdefault(found[0], []).append((name, found[1]))
    guesses = {}
    for key, candidates in fitting.items():
        name, unit = min(candidates, key=lambda candidate: candidate[1] == UNKNOWN)
        guesses[key] = Guess(name, unit, [other for other, _ in candidates if other != name])
    if "cycles" in guesses:
        guesses.pop("cycles_per_bit", None)
    return guesses, [name for name, _ in columns if name]


def _key_and_unit(name: str, value: str) -> tuple[str, str | None] | None:
    words = " ".join(re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name)).lower()

    def says(pattern: str) -> bool:
        return bool(re.search(pattern, words))

    if says(_DEVICE):
        return "device", None
    if re.match(_DATE, value) or (says(_TIME) and not says(_DURATION) and is_date_time(value)):
        return None if says(_DEADLINE) else ("time", None)
    if not value[0].isdigit():
        return None
    if says(_DEADLINE):  # one that is an instant, and not a length of time, is of no use
        return None if _unix_unit(value) else ("deadline", _named_unit(name, words, _TIME_UNITS))
    if says(r"\bcycles ?per ?bit$"):
        return "cycles_per_bit", None
    if says(r"^(cpu |task |work )?cycles$"):
        return "cycles", None
    if says(_TIME) and not says(_DURATION):
        return "time", _unix_unit(value) or _named_unit(name, words, _TIME_UNITS)
    if says(_SIZE) and not says(r"\b(rate|per|bits? s|bytes s)\b"):
        unit = "bytes" if says(r"content length$") else _named_unit(name, words, _SIZE_UNITS)
        return "result" if says(_RESULT) else "size", unit
    return None


def _named_unit(name: str, words: str, units: dict[str, str]) -> str:
    """The unit that ends a name: `size (kB)`, `size_bytes` or `sizeBytes`."""
    as_written = re.findall(r"[^\W\d_]+", name)[-1]
    return units.get(as_written) or units.get(words.split()[-1], UNKNOWN)


def _unix_unit(value: str) -> str | None:
    whole = re.split(r"[.,]", value)[0]
    for unit in ("s", "ms", "us", "ns") if whole.isdecimal() else ():
        if UNIX_SECONDS[0] <= float(whole) * NANOSECONDS_PER_UNIT[unit] / 1e9 < UNIX_SECONDS[1]:
            return unit
    return None
