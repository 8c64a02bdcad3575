"""Saves a calibrated scenario and its traces, with checksums that show later whether anyone edited them."""

import hashlib
import os
import shlex
from contextlib import ExitStack
from io import BufferedReader, BytesIO
from pathlib import Path

from edgepick_policy.errors import UserError
from edgepick_policy.files import FileKind, check_outputs, check_writable, replacing, starts_with
from edgepick_simulator.calibration.draft import Draft
from edgepick_simulator.scenario.schema import MAX_KINDS

_HEADING = b"# Calibrated from a decision log. Once you edit it, calibrate will not replace it. Checksums: "
_DIGITS = 8
_lacks_checksums = starts_with(rb"# Calibrated from a decision log\.\r?\n")


def check_destination(out: Path, log: list[Path]) -> list[Path]:
    """Gives the traces of an earlier run. Those of a scenario that was moved may be in use, and are kept."""
    check_writable(out)
    earlier = [path for path in _trace_paths(out, MAX_KINDS) if os.path.lexists(path)]
    if os.access(out, os.R_OK) and _lacks_checksums(out):
        removal = shlex.join(["rm", *map(str, [out, *earlier])])
        raise UserError(
            f"will not write {out}: it has no checksums to show whether you edited it, as 0.1.0 wrote none. "
            f"To keep it, give --out another name. To replace it, first run: {removal}"
        )
    scenario = FileKind("an unedited scenario from calibrate", lambda path: bool(_checksums(path)))
    trace = FileKind("an unedited trace of one", lambda path: _file_checksum(path) in _checksums(out))
    if not os.path.lexists(out):
        trace = trace._replace(name=f"known to be unused, as {out.name} is gone")
    check_outputs([(out, scenario), *((path, trace) for path in earlier)], log)
    return earlier


def save(draft: Draft, out: Path, log: list[Path]) -> list[Path]:
    """Gives the traces' paths. No file is replaced until all are written, and the scenario goes last.

    All are private, as whoever runs this is the one person who is known to have access to the log.
    """
    earlier, traces = check_destination(out, log), _trace_paths(out, draft.kinds)
    text = ("\n".join(draft.scenario(traces)) + "\n").encode()
    checksums = [_checksum(BytesIO(text))]
    with ExitStack() as files:
        scenario = files.enter_context(replacing(out, private=True))
        for kind, path in enumerate(traces):
            trace = files.enter_context(replacing(path, private=True))
            with trace.open("w", encoding="utf-8") as file:
                file.writelines(draft.trace(kind))
            checksums.append(_file_checksum(trace))
        scenario.write_bytes(_HEADING + b" ".join(checksums) + b"\n" + text)
    for path in set(earlier) - set(traces):
        path.unlink(missing_ok=True)
    return traces


def _trace_paths(out: Path, kinds: int) -> list[Path]:
    return [out.with_name(f"{out.stem}.tasks-{kind}.csv") for kind in range(kinds)]


def _checksums(scenario: Path) -> list[bytes]:
    """Those on its first line, or none unless the first of them fits the rest of the file."""
    with scenario.open("rb") as file:
        if file.read(len(_HEADING)) != _HEADING:
            return []
        listed = file.readline((_DIGITS + 1) * (MAX_KINDS + 1)).split()
        return listed if listed[:1] == [_checksum(file)] else []


def _file_checksum(path: Path) -> bytes:
    with path.open("rb") as file:
        return _checksum(file)


def _checksum(file: BufferedReader | BytesIO) -> bytes:
    return hashlib.file_digest(file, "sha256").hexdigest()[:_DIGITS].encode()
