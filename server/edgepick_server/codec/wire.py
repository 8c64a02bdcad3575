"""Protobuf's wire format, for compiled code.

Reading a query's fields one by one from Python costs several times as much as deciding it. So protobuf
parses and checks each message and writes it out again, and compiled code reads that copy. It can trust the
copy: every field is a known one, is whole and comes once, and repeated fields lie together, packed.
"""

from collections import namedtuple
from typing import Any

import numpy as np
from google.protobuf.message import Message

from edgepick_policy.jit.compiled import Array, compiled, compiled_inline, entry_point

VARINT, DOUBLE, SIZED = 0, 1, 2
DOUBLE_BYTES = 8


def plain_bytes(message: Message) -> Array:
    message.DiscardUnknownFields()
    return np.frombuffer(message.SerializeToString(), np.uint8)


def field_numbers(message: type[Message]) -> Any:
    """By name, in a form that compiled code takes as constants."""
    numbers = {field.name: field.number for field in message.DESCRIPTOR.fields}
    return namedtuple(message.__name__, numbers)(**numbers)


@compiled_inline
def read_byte(data: Array, at: int) -> Any:
    """In 64 bits, as interpreted code would otherwise shift it within 8."""
    return np.int64(data[at])


@compiled_inline
def read_varint(data: Array, at: int) -> tuple[int, int]:
    """Its value, and where it ends."""
    value = shift = 0
    while data[at] >= 0x80:
        value |= (read_byte(data, at) & 0x7F) << shift
        shift, at = shift + 7, at + 1
    return value | read_byte(data, at) << shift, at + 1


@compiled_inline
def read_double(data: Array, at: int) -> float:
    word, bits = data[at : at + DOUBLE_BYTES], 0
    for i in range(DOUBLE_BYTES):
        bits |= read_byte(word, i) << 8 * i
    return np.int64(bits).view(np.float64)


@compiled_inline
def read_field(data: Array, at: int) -> tuple[int, float, int, int]:
    """Its number, its value if it is a number, and where its content starts and ends."""
    tag, start = read_varint(data, at)
    if tag & 7 == DOUBLE:
        return tag >> 3, read_double(data, start), start, start + DOUBLE_BYTES
    value, end = read_varint(data, start)
    return (tag >> 3, float(value), start, end) if tag & 7 == VARINT else (tag >> 3, 0.0, end, end + value)


@entry_point
def end_of_field(data: Array, at: int) -> int:
    return read_field(data, at)[3]


# Each of these writes at `at`, and gives the place after it. Only a double's number may be over 15.


@compiled_inline
def write_head(out: Array, at: int, number: int, wire_type: int, value: int) -> int:
    """A whole VARINT field, or the start of a SIZED one. `value` is below 16,384."""
    out[at] = number << 3 | wire_type
    if value < 0x80:
        out[at + 1] = value
        return at + 2
    out[at + 1], out[at + 2] = value & 0x7F | 0x80, value >> 7
    return at + 3


@compiled
def size_with_head(size: int) -> int:
    return size + (2 if size < 0x80 else 3)


@compiled_inline
def write_bytes(out: Array, at: int, content: Array) -> int:
    place = out[at : at + len(content)]
    for i in range(len(content)):
        place[i] = content[i]
    return at + len(content)


@compiled_inline
def write_text(out: Array, at: int, number: int, text: Array) -> int:
    return write_bytes(out, write_head(out, at, number, SIZED, len(text)), text)


@compiled_inline
def write_double(out: Array, at: int, number: int, value: float) -> int:
    if number > 15:
        out[at], out[at + 1] = number << 3 & 0x7F | DOUBLE | 0x80, number >> 4
        at += 1
    else:
        out[at] = number << 3 | DOUBLE
    bits = np.float64(value).view(np.int64)
    for i in range(DOUBLE_BYTES):
        out[at + 1 + i] = bits >> 8 * i & 0xFF
    return at + 1 + DOUBLE_BYTES
