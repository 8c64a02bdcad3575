"""Tells what kind of file a log is, from its first lines."""

import re
import zlib
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from edgepick_policy.errors import UserError
from edgepick_simulator.starting.guesses import guess_table
from edgepick_simulator.starting.known import OTHER_FILES, TASK_LOGS
from edgepick_simulator.starting.proposal import Proposal, Sample
from edgepick_simulator.starting.requests import columns_among, propose_requests
from edgepick_simulator.traces.formats import detect_format
from edgepick_simulator.traces.spec import FileSpec
from edgepick_simulator.traces.table import first_rows
from edgepick_simulator.traces.text import first_lines

SAMPLE_ROWS = 1000
SIGN_LINES, SIGN_WIDTH = 200, 300  # bound the time that the search for a sign can take


def propose(trace: Path) -> Proposal:
    """How to read the file's tasks. Refuses a file that has none."""
    head = _head(trace)
    table = _sample(trace) or _sample(trace, skip_unreadable=True)
    # Start-up messages may hide that a log is JSON. Columns come from the first rows, so the fullest lead.
    objects = sorted((line for line in head if re.match(r'\{\s*".*\}\s*$', line)), key=len, reverse=True)
    json_rows = _sample_lines(objects, format="jsonl")
    for log in TASK_LOGS:
        sample = _sample_lines(head, pattern=log.pattern) if log.pattern else json_rows or table
        if sample and all(columns_among(names, sample) for names in log.marks):
            is_hidden = sample is json_rows and detect_format(trace) is None
            layout = {"pattern": log.pattern} if log.pattern else {"format": "jsonl"} if is_hidden else {}
            if proposal := propose_requests(trace, log, sample, layout):
                return proposal
    start = "".join(line[:SIGN_WIDTH] for line in head[:SIGN_LINES])
    for other in OTHER_FILES:
        if re.search(other.sign, start):
            raise UserError(f"{trace}: this is {other.name}, and not a log of tasks. {other.advice}")
    return guess_table(trace, table or dict(first_rows(trace, SAMPLE_ROWS)))  # which names the fault


def _head(trace: Path) -> list[str]:
    """No lines of a file that is not text, or cannot be read."""
    with suppress(OSError, EOFError, UnicodeError, zlib.error):
        if trace.is_file():
            return first_lines(trace, SAMPLE_ROWS)
    return []


def _sample(path: Path, **layout: object) -> Sample:
    """No columns if the file cannot be read in this way."""
    with suppress(UserError):
        return dict(first_rows(path, SAMPLE_ROWS, FileSpec.model_validate({"path": str(path), **layout})))
    return {}


def _sample_lines(lines: list[str], **layout: object) -> Sample:
    if not lines:
        return {}
    with TemporaryDirectory(prefix="edgepick-") as scratch:
        path = Path(scratch, "head")
        path.write_text("\n".join(line.rstrip("\n") for line in lines), encoding="utf-8")
        return _sample(path, skip_unreadable=True, **layout)
