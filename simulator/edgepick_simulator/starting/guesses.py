"""What the columns of a table from an unknown program seem to hold, by their names and first values."""

import re
from collections import defaultdict
from pathlib import Path

from edgepick_policy.errors import UserError
from edgepick_simulator.calibration.toml_text import line, quoted
from edgepick_simulator.starting.known import USE_REQUESTS
from edgepick_simulator.starting.proposal import UNKNOWN, WORK_KEYS, Proposal, Sample, listed
from edgepick_simulator.starting.values import device_column, time_spelling, typical, unix_unit
from edgepick_simulator.traces.spec import BITS_PER_UNIT, NANOSECONDS_PER_UNIT, RATE_UNITS
from edgepick_simulator.traces.times import is_date_time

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
_UPLOAD = r"\b(request|req|upload|uploaded|uplink|up|ul|input|prompt|context|task|cs)\b"
_RESULT = (
    r"\b(result|response|resp|res|reply|output|out|generated|completion|download(ed)?|downlink|down|dl|sc)\b"
)
_EITHER_WAY = r"\b(sent|send|received|recv|read|written|tx|rx)\b"  # depends on who wrote the log
_HTTP = r"^(http |request |response |sc |cs )?(status( code)?|code|method|url|uri|referr?er|user agent)$"
_DEADLINE = r"\b(deadline|ddl|timeout|slo)\b"
_TIME = r"\b(time|timestamp|datetime|date|ts|arrival|arrived|at)\b|^t( \w+)?$|^seconds$"
_RUN_TIME = r"\b(run|running|exec|execution|processing|compute|inference) ?(time|duration|ms|seconds)\b"
_DURATION = (
    r"\b(duration|latency|delay|elapsed|taken|run|exec|execution|processing|service|response|cpu|wait|queue"
    r"|inter|to)\b"
)
_DATE = r"(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/. ]\w{1,9}[-/. ]\d{4})([ T:,_]|$)"
_ID = r" ?(id|name|ip|addr|address|host)?$"
_DEVICE = rf"\b(device|dev|client|src|source|sender|sensor|camera|robot|vehicle){_ID}"
_LIKELY_DEVICE = r"\b(remote ?(ip|addr|address|host)|group ?id)$|^(c )?ip( address)?$"
_PERHAPS_DEVICE = rf"\b(user|host|node){_ID}"  # as often a person or a server
_NO_DEVICE = r"\b(server|upstream|backend|proxy|dst|dest|destination|target)\b"
_COUNT = r"^(count|rps|qps|requests|requests? (count|s|per \w+)|(num|total) requests|invocations|percentile)$"
_LINK_RATE = r"\b(bitrate|throughput|bandwidth|[kmg]?bps|[kmg]?bits? (s|per second))\b"

Column = dict[str, str]  # as in the scenario
Roles = dict[str, list[Column]]  # the columns that fit each key, or another role


def guess_table(trace: Path, sample: Sample) -> Proposal:
    roles = column_roles(sample, is_http=any(re.search(_HTTP, _words(name)) for name in sample))
    _refuse_other_tables(trace, sample, roles)
    proposal = Proposal(trace, "a table of tasks", sample)
    proposal.note("These columns are guesses, from their names.")
    if "time" not in roles:
        names = listed([name for name in sample if name])
        proposal.mark(f"time: name the column of arrival times, and for numbers its unit: {names}")
        proposal.use("time", {"column": UNKNOWN})
    for key in ("time", "device", "size", "result", "cycles", "cycles_per_bit", "run_time", "deadline"):
        if key in roles and not (key in WORK_KEYS and proposal.keys.keys() & WORK_KEYS):
            _choose(proposal, key, roles[key])
    if "device" not in roles:
        for column in roles.get("perhaps device", []):
            proposal.offer("device", column, "only if it names devices, and not servers or people")
    for column in roles.get("either way", []):
        name = quoted(column["column"])
        proposal.mark(f"size: is {name} the upload or the result? To use it, remove the # and set its key")
        proposal.offer("size", column)
    for column in roles.get("size or rate", []):
        name = quoted(column["column"])
        proposal.mark(f"is {name} a link's rate? Then these rows are no tasks: name the file as uplink_trace")
    for column in roles.get("count", []):
        proposal.mark(f"each row is read as one task, whatever {quoted(column['column'])} counts")
    return proposal


def _choose(proposal: Proposal, key: str, columns: list[Column]) -> None:
    column = min(columns, key=lambda column: column.get("unit") == UNKNOWN)
    name = quoted(column["column"])
    if rivals := [other["column"] for other in columns if other is not column]:
        proposal.mark(f"{key}: is {name} the column? These fit too: {listed(rivals)}")
    # No unit is made up. The time is needed, so its unknown unit stops any run until it is set.
    in_use = key == "time" or column.get("unit") != UNKNOWN
    if column.get("unit") == UNKNOWN:
        units = ", ".join(BITS_PER_UNIT if key in ("size", "result") else NANOSECONDS_PER_UNIT)
        advice = "set its unit" if in_use else "to use it, remove the # and set its unit"
        proposal.mark(f"{key}: the file does not say what {name} counts: {advice} ({units})")
    comment = "taken as measured on an edge, with no queueing" if key == "run_time" else ""
    (proposal.use if in_use else proposal.offer)(key, column, comment)


def _refuse_other_tables(trace: Path, sample: Sample, roles: Roles) -> None:
    header = " ".join(sample)
    if not any(map(str.isalpha, header)) or re.search(r"\d:\d\d:\d", header) or any(map(unix_unit, sample)):
        raise UserError(
            f"{trace}: no header names the columns, and this is no log that init knows: add a header, "
            "or run init with no file and set trace.columns or trace.pattern"
        )
    if roles.keys() & {"device", "size", "result", "deadline", *WORK_KEYS}:
        return
    if "count" in roles:
        raise UserError(
            f"{trace}: its rows are intervals or totals, and not tasks: "
            f"{quoted(roles['count'][0]['column'])} counts them. {USE_REQUESTS}"
        )
    if "link rate" in roles:
        time = roles.get("time", [{"column": UNKNOWN}])[0]
        rate = max(roles["link rate"], key=lambda rate: bool(re.search(_UPLOAD, _words(rate["column"]))))
        uplink = line("uplink_trace", {"path": trace.name, "time": time, "rate": rate})
        raise UserError(
            f"{trace}: these are a link's rates, and not tasks. They go under [[devices]]: {uplink}"
        )


def column_roles(sample: Sample, *, is_http: bool) -> Roles:
    roles: Roles = defaultdict(list)
    for name, values in sample.items():
        if name and (value := typical(values)) and (found := _role(name, value, is_http)):
            role, keys = found
            roles[role].append(device_column(name, values) if "device" in role else {"column": name} | keys)
    if "likely device" in roles:
        roles.setdefault("device", roles["likely device"])
    return dict(roles)


def _role(name: str, value: str, is_http: bool) -> tuple[str, Column] | None:
    words = _words(name)

    def says(pattern: str) -> bool:
        return bool(re.search(pattern, words))

    def unit(units: dict[str, str]) -> Column:
        return {"unit": _named_unit(name, words, units)}

    if says(_DEVICE) and not says(_NO_DEVICE) and not (is_http and words == "source"):
        return "device", {}
    if says(_LIKELY_DEVICE) and not says(_NO_DEVICE):
        return "likely device", {}
    if says(_PERHAPS_DEVICE):
        return "perhaps device", {}
    if re.match(_DATE, value) or (says(_TIME) and not says(_DURATION) and is_date_time(value)):
        return None if says(_DEADLINE) else ("time", time_spelling(value))
    if not value[0].isdigit():
        return None
    if says(_DEADLINE):  # one that is an instant, and not a length of time, is of no use
        return None if unix_unit(value) else ("deadline", unit(_TIME_UNITS))
    if says(r"\bcycles ?per ?bit$"):
        return "cycles_per_bit", {}
    if says(r"^(cpu |task |work )?cycles$"):
        return "cycles", {}
    if says(_RUN_TIME) and not unix_unit(value):
        return "run_time", unit(_TIME_UNITS)
    if says(_TIME) and not says(_DURATION):
        return "time", time_spelling(value) or unit(_TIME_UNITS)
    if says(_COUNT):
        return "count", {}
    if says(r"^(up|down)(load|link)( speed| rate)?$"):
        return "size or rate", {}
    if says(_LINK_RATE):
        return "link rate", unit({unit: unit for unit in RATE_UNITS})
    if not says(_SIZE) or says(r"\b(rate|per|bits? s|bytes s)\b"):
        return None
    size = {"unit": "bytes"} if says(r"content length$|^bytes\b") else unit(_SIZE_UNITS)
    if says(_RESULT):
        return "result", size
    # In a log of HTTP, plain "bytes" or "size" is usually the response's.
    is_unclear = says(_EITHER_WAY) or (is_http and not says(r"\b(payload|tokens)\b"))
    return "either way" if is_unclear and not says(_UPLOAD) else "size", size


def _words(name: str) -> str:
    return " ".join(re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name)).lower()


def _named_unit(name: str, words: str, units: dict[str, str]) -> str:
    """The unit that ends a name: `size (kB)`, `size_bytes` or `sizeBytes`."""
    as_written = re.findall(r"[^\W\d_]+", name)[-1]
    return units.get(as_written) or units.get(words.split()[-1], UNKNOWN)
