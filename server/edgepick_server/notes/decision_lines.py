"""Notes the log's line for the decision that has just been made, from the query as it was completed."""

from collections.abc import Mapping
from typing import Any

from edgepick_policy.jit.compiled import Array, compiled, compiled_inline
from edgepick_policy.model.discipline import Discipline
from edgepick_policy.model.placement import PLACE_LABELS, WHOLE, Place, Reason, is_set_aside
from edgepick_policy.model.records import EDGE, QUERY
from edgepick_policy.query import HISTORY, MAX_EDGES, MAX_SPLITS, fields_of
from edgepick_server.codec.parse_buffer import IN_DEVICE, IN_REQUEST, IN_TASK, ParseBuffer, name_of
from edgepick_server.codec.requests import DEVICE, REQUEST, TASK
from edgepick_server.codec.responses import Stamp
from edgepick_server.codec.wire import DOUBLE_BYTES
from edgepick_server.explaining import MAX_OPTIONS
from edgepick_server.limits import MAX_ID_BYTES
from edgepick_server.notes.shorthand import (
    END_OF_LINE,
    INTEGER,
    NUMBER,
    TEXT,
    Page,
    Phrases,
    empty_page,
    note,
    note_number,
    note_text,
)
from edgepick_server.state.load_reports import OpenReports

FORMAT_VERSION = 1
SHARING_LABELS = {int(discipline): discipline.name.lower() for discipline in Discipline}
_REASON_LABELS = {int(reason): reason.name.lower() for reason in Reason if reason != Reason.NONE}
PHRASES = Phrases()


def _labels(before: str, labels: Mapping[int, str]) -> int:
    return PHRASES.choice(before, map(labels.get, range(max(labels) + 1)))


def _numbers(message: str, layout: Any, prefix: str = "", but: str = "") -> tuple[tuple[int, int], ...]:
    """For each of the message's declared numbers, its phrase and its place among its record's doubles."""
    names = [field.name for field in fields_of(message) if field.type is float and field.name != but]
    return tuple((PHRASES.key(name), layout.fields[prefix + name][1] // DOUBLE_BYTES) for name in names)


_START = PHRASES.add(f'{{"version":{FORMAT_VERSION},"type":"decision","time":', NUMBER)
_SITE, _DEVICE_ID, _TASK_ID, _DECISION, _EDGE_ID, _SPLIT, _POLICY, _MODEL, _ACCESS_POINT = (
    PHRASES.key(name, TEXT)
    for name in (
        "site_id",
        "device_id",
        "task_id",
        "decision_id",
        "edge_id",
        "split",
        "policy_version",
        "model",
        "access_point",
    )
)
_SET_ASIDE, _TRIAL, _LEARNED, _MAY_DROP, _CANNOT_RUN, _UNANSWERED, _FIFO = map(
    PHRASES.flag, ("set_aside", "trial", "learned_times", "may_drop", "cannot_run", "has_unanswered", "fifo")
)
_EXPECTED, _DELAY, _COST_TO_OTHERS, _VALUE, _SURCHARGE = map(
    PHRASES.key,
    ("expected_delay_seconds", "delay_seconds", "cost_to_others_seconds", "value", "surcharge_seconds"),
)
_ATTEMPT = PHRASES.key("attempt", INTEGER)
_PLACEMENT, _OPTION = _labels(',"placement":', PLACE_LABELS), _labels('{"placement":', PLACE_LABELS)
_REASON, _RULED_OUT = _labels(',"reason":', _REASON_LABELS), _labels(',"ruled_out":', _REASON_LABELS)
_SHARING = _labels(',"sharing":', SHARING_LABELS)
_TASK, _DEVICE = PHRASES.add(',"task":{"kind":', TEXT), PHRASES.add('},"device":{"cpu_hz":', NUMBER)
_NAME, _EDGE = PHRASES.add('{"name":', TEXT), PHRASES.add('{"edge_id":', TEXT)
_SPLITS, _EDGES, _HISTORY, _OPTIONS = map(
    PHRASES.add, (',"splits":[', '},"edges":[', ',"load_history":[', '],"options":[')
)
_FIRST_LOAD, _NEXT_LOAD = PHRASES.add("", NUMBER), PHRASES.add(",", NUMBER)
_END_OF_LIST, _END_OF_ITEM, _END_OF_LAST_ITEM = map(PHRASES.add, ("]", "},", "}"))
_END = PHRASES.add(',"simulation":null}\n', END_OF_LINE)
_REQUEST_NUMBERS, _TASK_NUMBERS = _numbers("DecideRequest", QUERY), _numbers("Task", QUERY)
_DEVICE_NUMBERS, _EDGE_NUMBERS = _numbers("Device", QUERY, but="cpu_hz"), _numbers("Edge", EDGE)
_SPLIT_NUMBERS = _numbers("Split", QUERY, "split_")


def decision_page() -> Page:
    items = 1 + MAX_SPLITS + MAX_EDGES + MAX_OPTIONS  # none has more marks than an edge, or over two texts
    return empty_page(items * (len(_EDGE_NUMBERS) + HISTORY + 10), 2 * items * (MAX_ID_BYTES + 1))


@compiled_inline
def note_numbers(page: Page, phrases: tuple[tuple[int, int], ...], numbers: Array) -> None:
    for phrase, column in phrases:
        note_number(page, phrase, numbers[column])


@compiled_inline
def note_field(page: Page, phrase: int, data: Array, field: Any) -> None:
    note_text(page, phrase, data[field.start : field.end])


@compiled_inline
def note_split(page: Page, phrase: int, data: Array, head: Any, split: int) -> None:
    start, end = (0, 0) if split == WHOLE else (head.split_starts[split], head.split_ends[split])
    note_text(page, phrase, data[start:end])


@compiled_inline
def end_item(page: Page, position: int, count: int) -> None:
    note(page, _END_OF_ITEM if position + 1 < count else _END_OF_LAST_ITEM)


@compiled_inline
def note_answer(page: Page, buffer: ParseBuffer, data: Array, stamp: Stamp) -> None:
    head, query, request = buffer.head[0], buffer.queries[0], buffer.fields[IN_REQUEST]
    placement = query.placement
    note_field(page, _SITE, data, request[REQUEST.site_id])
    note_field(page, _DEVICE_ID, data, request[REQUEST.device_id])
    note_field(page, _TASK_ID, data, request[REQUEST.task_id])
    note_text(page, _DECISION, stamp.decision_id)
    note(page, _PLACEMENT + placement.kind)
    note_text(
        page, _EDGE_ID, name_of(buffer, placement.edge) if placement.kind == Place.EDGE else buffer.text[:0]
    )
    note_split(page, _SPLIT, data, head, placement.split)
    note(page, _REASON + placement.reason)
    note(page, _SET_ASIDE + is_set_aside(placement))
    note(page, _TRIAL + head.is_trial)
    note_number(page, _ATTEMPT, head.attempt)
    note(page, _LEARNED + head.is_learned)
    note_number(page, _EXPECTED, query.expected_delay_seconds)
    note_text(page, _POLICY, stamp.policy_version)


@compiled_inline
def note_task_and_device(page: Page, buffer: ParseBuffer, data: Array) -> None:
    head, query, device = buffer.head[0], buffer.queries[0], buffer.fields[IN_DEVICE]
    note_field(page, _TASK, data, buffer.fields[IN_TASK, TASK.kind])
    note_numbers(page, _TASK_NUMBERS, buffer.query_numbers)
    note(page, _MAY_DROP + (query.may_drop != 0))
    note(page, _SPLITS)
    for split in range(query.split_count):
        note_split(page, _NAME, data, head, split)
        note_numbers(page, _SPLIT_NUMBERS, buffer.query_numbers[split:])
        end_item(page, split, query.split_count)
    note(page, _END_OF_LIST)
    note_number(page, _DEVICE, query.cpu_hz if head.is_learned else device[DEVICE.cpu_hz].value)
    note_numbers(page, _DEVICE_NUMBERS, buffer.query_numbers)
    note(page, _CANNOT_RUN + head.cannot_run)
    note(page, _UNANSWERED + (query.has_unanswered != 0))
    note_field(page, _MODEL, data, device[DEVICE.model])
    note_field(page, _ACCESS_POINT, data, device[DEVICE.access_point])


@compiled_inline
def note_edges(page: Page, buffer: ParseBuffer) -> None:
    count = buffer.queries[0].edge_count
    for position, edge in enumerate(buffer.edges[:count]):
        note_text(page, _EDGE, name_of(buffer, position))
        note_numbers(page, _EDGE_NUMBERS, buffer.edge_numbers[position])
        note(page, _SHARING + int(edge.sharing))
        note(page, _FIFO + (edge.sharing != Discipline.EQUAL.value or edge.max_batch > 1))
        note(page, _HISTORY)
        for i in range(edge.load_count):
            note_number(page, _NEXT_LOAD if i else _FIRST_LOAD, buffer.loads[edge.first_load + i])
        note(page, _END_OF_LIST)
        end_item(page, position, count)


@compiled_inline
def note_options(page: Page, buffer: ParseBuffer, data: Array, reports: OpenReports, options: Array) -> None:
    for position, option in enumerate(options):
        note(page, _OPTION + option.placement)
        if option.edge < 0:
            reported = reports.edges[-1 - option.edge]
            note_text(page, _EDGE_ID, reported.edge_id[: reported.id_length])
        else:
            note_text(
                page,
                _EDGE_ID,
                name_of(buffer, option.edge) if option.placement == Place.EDGE else buffer.text[:0],
            )
        note_split(page, _SPLIT, data, buffer.head[0], option.split)
        note(page, _RULED_OUT + option.ruled_out)
        note_number(page, _DELAY, option.delay)
        note_number(page, _COST_TO_OTHERS, option.cost_to_others)
        note_number(page, _VALUE, option.value)
        note_number(page, _SURCHARGE, option.surcharge)
        end_item(page, position, len(options))


@compiled
def note_decision(
    page: Page, buffer: ParseBuffer, data: Array, stamp: Stamp, reports: OpenReports, options: Array
) -> None:
    note_number(page, _START, page.counts[0].time)
    note_answer(page, buffer, data, stamp)
    note_task_and_device(page, buffer, data)
    note(page, _EDGES)
    note_edges(page, buffer)
    note(page, _OPTIONS)
    note_options(page, buffer, data, reports, options)
    note(page, _END_OF_LIST)
    note_numbers(page, _REQUEST_NUMBERS, buffer.query_numbers)
    note(page, _END)
    page.counts[0].lines += 1
