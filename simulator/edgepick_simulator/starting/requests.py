"""Applies what is known of a program's log of requests to one file."""

import re
from contextlib import suppress
from pathlib import Path

from edgepick_policy.errors import UserError
from edgepick_simulator.starting.guesses import Column, Roles, column_roles
from edgepick_simulator.starting.known import TaskLog
from edgepick_simulator.starting.proposal import UNKNOWN, Proposal, Sample
from edgepick_simulator.starting.values import device_column, is_filled, is_instant, time_spelling, typical

_NEXT_HOP = r"(?i)upstream|backend|server|headers"
_FIRST_ADDRESS = r"^([^,\s]+)"


def columns_among(names: str, sample: Sample) -> list[str]:
    """The file's spellings of these names, such as `remoteAddr` for `remote_addr`."""
    spellings = {_letters(column): column for column in reversed(sample)}
    # Log shippers wrap a row, as in `nginx.remote_addr`. One word alone would say too little.
    for column in sample:
        parents, _, leaf = column.rpartition(".")
        if "_" in leaf and not re.search(_NEXT_HOP, parents):
            spellings.setdefault(_letters(leaf), column)
    return [spellings[_letters(name)] for name in names.split() if _letters(name) in spellings]


def _letters(name: str) -> str:
    return re.sub(r"[\W_]", "", name).casefold()


def propose_requests(trace: Path, log: TaskLog, sample: Sample, layout: dict[str, str]) -> Proposal | None:
    """None if the file has no times, and so is not such a log after all."""
    proposal = Proposal(trace, log.name, sample, is_of_requests=True)
    filled = {name: values for name, values in sample.items() if any(map(is_filled, values))}
    roles = column_roles(filled, is_http=True)  # users choose the names in their JSON logs
    if not (time := _time_column(log, filled, roles)):
        return None
    for key, value in layout.items():
        proposal.use(key, value)
    proposal.use("skip_unreadable", True, "such as start-up messages; `edgepick check` counts them")
    proposal.use("skip_empty", True, "rows with no time or client, which it counts too")
    _choose_rows(proposal, log, sample)
    if log.stamps_end:
        proposal.note(
            f"{log.stamps_end} stamps a request when it ends, so each task arrives late by its duration."
        )
    proposal.use("time", time)
    _choose_device(proposal, log, filled)
    _choose_sizes(proposal, log, filled)
    for key in ("device", "size", "result", "deadline"):
        usable = [column for column in roles.get(key, []) if column.get("unit") != UNKNOWN]
        if usable and key not in proposal.keys:
            proposal.use(key, usable[0], "a guess, from its name")
    for name, unit in log.durations.items():
        if found := columns_among(name, filled):
            proposal.note(
                "This duration includes queueing, so it is the work only if the server was never busy:"
            )
            proposal.offer(
                "run_time", {"column": found[0], "unit": unit}, "on an edge; run_ms then only compares speeds"
            )
            break
    return proposal


def _time_column(log: TaskLog, sample: Sample, roles: Roles) -> Column | None:
    known = columns_among(log.time, sample)
    for name in known + [column["column"] for column in roles.get("time", [])]:
        if is_instant(value := typical(sample[name])):
            return {"column": name} | time_spelling(value)
    return {"column": known[0], "unit": log.time_unit} if known and log.time_unit else None


def _choose_rows(proposal: Proposal, log: TaskLog, sample: Sample) -> None:
    where = {column: value for name, value in log.where.items() for column in columns_among(name, sample)}
    for name, find_repeats in log.repeats.items():
        for column in columns_among(name, sample):
            if pattern := find_repeats(sample[column]):
                where[column] = {"not": {"matches": pattern}}
    if where:
        proposal.use("where", where, "one row for each request")


def _choose_device(proposal: Proposal, log: TaskLog, sample: Sample) -> None:
    client = next(iter(columns_among(log.device, sample)), None)
    clients = _clients(device_column(client, sample[client]), sample) if client else set()
    for name in columns_among(log.forwarded, sample)[:1]:
        forwarded = {"column": name, "pattern": _FIRST_ADDRESS}
        if (
            all(map(is_filled, sample[name]))
            and len(clients) <= 1
            and len(_clients(forwarded, sample)) > len(clients)
        ):
            proposal.use("device", forwarded, "a guess: the requests came through another proxy")
            return
        proposal.offer("device", forwarded, "if the requests came through another proxy")
    if client:
        proposal.use("device", device_column(client, sample[client]), "a guess: each is one device")


def _clients(device: Column, sample: Sample) -> set[str]:
    found = (re.search(device.get("pattern", "(.*)"), value) for value in sample[device["column"]])
    return {match[1] for match in found if match and is_filled(match[1])}


def _choose_sizes(proposal: Proposal, log: TaskLog, sample: Sample) -> None:
    for key, names in (("size", log.size), ("result", log.result)):
        for column in columns_among(names, sample)[:1]:
            proposal.use(key, {"column": column, "unit": "bytes", "empty": 0})
    for key, rows in log.bytes_rows.items():
        with suppress(UserError):  # with no such rows, the placeholder stays
            bits = proposal.read(where=rows, device=None, size={"column": log.bytes_column, "unit": "bytes"})
            assert bits.size_bits is not None
            proposal.mean_mbit[key] = float(bits.size_bits.sum()) / len(proposal.read().seconds) / 1e6
