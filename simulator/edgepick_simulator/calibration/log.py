"""Reads and checks the lines of a decision log. Only the fields that calibration needs are named here."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal, TypeAlias

import orjson
from pydantic import BaseModel, FailFast, Field, ValidationError

from edgepick_policy.errors import UserError
from edgepick_policy.model.placement import PLACE_LABELS
from edgepick_policy.query import MAX_EDGES, MAX_SPLITS, USUAL_BATCH_INCREMENT
from edgepick_simulator.calibration.skimming import Skimmer
from edgepick_simulator.scenario.settings import shown

FORMAT_VERSION = 1
MAX_LINE_BYTES = 16 << 20  # the largest query, spelt out as JSON
_BUFFER_BYTES = 1 << 20  # several of the longest lines that are usual

# The service's own limits, which keep every product and ratio finite.
Amount = Annotated[float, Field(ge=0, le=1e30)]
Share = Annotated[float, Field(ge=0, le=1)]
Time = Annotated[float, Field(ge=0, le=1e10)]
Sharing = Literal["equal", "fifo", "deadline"]
Positive = Annotated[float, Field(ge=1e-30, le=1e30)]
Placement: TypeAlias = Literal[*PLACE_LABELS.values()]  # type: ignore[valid-type]


class Split(BaseModel):
    name: str
    device_cycles: Amount
    size_bits: Amount
    edge_cycles: Amount


class Task(BaseModel):
    kind: str
    size_bits: Amount
    cycles: Amount
    deadline_seconds: Positive
    result_bits: Amount
    importance: Positive = 1.0  # fields with defaults are those that 0.1.0 did not write
    may_drop: bool = False
    splits: Annotated[tuple[Split, ...], Field(max_length=MAX_SPLITS, fail_fast=True)] = ()


class Device(BaseModel):
    cpu_hz: Amount | None
    compute_wait_seconds: Amount
    uplink_wait_seconds: Amount
    cannot_run: bool
    surcharge_seconds: Amount = 0.0
    surcharge_per_compute_second: Amount = 0.0
    surcharge_per_upload_second: Amount = 0.0
    seconds_per_money: Amount = 0.0
    access_point: str = ""


class Edge(BaseModel):
    edge_id: str
    cpu_hz: Amount
    uplink_bits_per_second: Amount
    downlink_bits_per_second: Amount | None
    round_trip_seconds: Amount
    workers: Positive
    fifo: bool
    sharing: Sharing | None = None
    load_history: Annotated[list[float], FailFast()]
    queued_seconds: float | None
    load_age_seconds: float | None
    surcharge_seconds: Amount = 0.0
    price_per_hour: Amount = 0.0
    max_batch: Positive = 1.0
    batch_increment: Share = USUAL_BATCH_INCREMENT


class Option(BaseModel):
    placement: Placement
    edge_id: str
    ruled_out: str | None
    delay_seconds: float | None
    cost_to_others_seconds: float | None
    value: float | None
    split: str = ""
    surcharge_seconds: float | None = None


class Decision(BaseModel):
    time: Time
    site_id: str
    device_id: str
    task_id: str
    decision_id: str
    placement: Placement
    edge_id: str
    split: str = ""
    expected_delay_seconds: float | None = None
    reason: str | None = None
    set_aside: bool = False
    trial: bool = False
    options: list[Option] | None = None
    policy_version: str
    task: Task
    device: Device
    edges: Annotated[list[Edge], Field(max_length=MAX_EDGES, fail_fast=True)]
    load_period_seconds: Positive
    ahead_seconds: Annotated[float, Field(ge=0, le=1e4)] = 0.0
    attempt: int = 0

    @property
    def arrival(self) -> float:
        return self.time + self.ahead_seconds


class UndecidedTask(Task):
    deadline_seconds: Amount  # 0 if its outcome stated none


class ReportedEdge(BaseModel):
    workers: Positive
    sharing: Sharing
    max_batch: Positive = 1.0
    batch_increment: Share | None = None
    price_per_hour: Amount | None = None


class Outcome(BaseModel):
    site_id: str
    time: Time
    device_id: str
    task_id: str
    decision_id: str
    placement: Placement
    edge_id: str
    delay_seconds: Amount
    failed: bool
    skipped: bool = False
    cancelled: bool = False
    invalid: bool = False
    released: bool = False
    unasked: bool = False
    retried: bool = False
    attempt: int = 0
    run_seconds: Amount | None
    network_seconds: Amount | None
    split: str = ""
    device_run_seconds: Amount | None = None
    earlier_seconds: Amount = 0.0
    age_seconds: Amount = 0.0
    # Of a task with no decision: one that the user's own balancer placed, or the device by itself.
    shadow: bool = False
    task: UndecidedTask | None = None
    device_model: str = ""
    edge: ReportedEdge | None = None


def log_files(folder: Path) -> list[Path]:
    """Oldest first."""
    try:
        paths = sorted(path for path in folder.iterdir() if path.match("decisions-*.jsonl"))
    except OSError as error:
        raise UserError(f"cannot read the decision log's folder {folder}: {error.strerror}") from None
    if not paths:
        raise UserError(f"{folder} has no decisions-*.jsonl files: give the folder of `serve --decision-log`")
    return paths


def read_log(
    paths: Iterable[Path], note: Callable[[str], None], containing: bytes = b""
) -> Iterator[Decision | Outcome]:
    """Live decisions, and outcomes. With `containing`, only such lines are read, and none is skimmed."""
    parse = orjson.loads if containing else Skimmer().fields
    for path in paths:
        try:
            with path.open("rb", _BUFFER_BYTES) as file:
                for number, line in enumerate(iter(partial(file.readline, MAX_LINE_BYTES + 1), b""), start=1):
                    try:
                        if containing in line and (record := _record(line, parse)):
                            yield record
                    except orjson.JSONDecodeError:
                        if line.endswith(b"\n"):
                            raise UserError(
                                f"{path}, line {number} is damaged: it is not JSON. Delete the line."
                            ) from None
                        note(f"{path}: left out the last line, which is cut short.")
                    except ValueError as error:
                        raise UserError(f"{path}, line {number} {error}") from None
        except FileNotFoundError:
            note(f"{path} was rotated away before it could be read.")
        except OSError as error:
            raise UserError(f"cannot read {path}: {error.strerror}") from None


def _record(line: bytes, parse: Callable[[bytes], Any]) -> Decision | Outcome | None:
    if len(line) > MAX_LINE_BYTES:
        raise ValueError(f"is damaged: it is longer than {MAX_LINE_BYTES >> 20} MiB. Delete the line.")
    if line.isspace():
        return None
    fields = parse(line)
    if not (isinstance(fields, dict) and "version" in fields and "type" in fields):
        raise ValueError("is damaged: it has no version and type. Delete the line.")
    if fields["version"] != FORMAT_VERSION:
        raise ValueError(
            f"has format version {shown(fields['version'])}, and this edgepick reads {FORMAT_VERSION}: "
            "calibrate with the release that wrote the log"
        )
    try:
        if fields["type"] == "decision" and fields.get("simulation") is None:
            return Decision.model_validate(fields)
        return Outcome.model_validate(fields) if fields["type"] == "outcome" else None
    except ValidationError as error:
        mistake = error.errors()[0]
        field = ".".join(map(str, mistake["loc"]))
        raise ValueError(f"is damaged: {field}: {mistake['msg']}. Delete the line.") from None
