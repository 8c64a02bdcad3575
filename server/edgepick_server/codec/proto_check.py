"""Checks at import that offloading.proto is what the hand-written codec takes it for.

Compiled code would read a field of another type as garbage, or read past the end of the message.
"""

from collections.abc import Iterable
from enum import IntEnum
from typing import Any

from google.protobuf.descriptor import FieldDescriptor

from edgepick.v1 import offloading_pb2 as pb
from edgepick_policy.model.discipline import Discipline
from edgepick_policy.model.placement import Place, Reason
from edgepick_policy.query import fields_of

DOUBLE, BOOL, ENUM = FieldDescriptor.TYPE_DOUBLE, FieldDescriptor.TYPE_BOOL, FieldDescriptor.TYPE_ENUM
STRING, MESSAGE = FieldDescriptor.TYPE_STRING, FieldDescriptor.TYPE_MESSAGE
_DECLARED_TYPES: dict[type, int] = {float: DOUBLE, bool: BOOL, Discipline: ENUM}
_READ_BY_HAND = {
    **dict.fromkeys(("cannot_run", "learned_times", "site_edges", "no_outcome", "explain"), (BOOL, False)),
    "attempt": (FieldDescriptor.TYPE_UINT32, False),
    "load_history": (DOUBLE, True),
    **dict.fromkeys(("edges", "splits"), (MESSAGE, True)),
}
_LAST_ONE_BYTE_NUMBER, _LAST_TWO_BYTE_NUMBER = 15, 2047


def check_readable(messages: Iterable[Any]) -> None:
    for message in messages:
        declared = {field.name: (_DECLARED_TYPES[field.type], False) for field in fields_of(message.__name__)}
        for name in declared.keys() - message.DESCRIPTOR.fields_by_name.keys():
            raise TypeError(f"query.py declares {message.__name__}.{name}, which offloading.proto lacks")
        for field in message.DESCRIPTOR.fields:
            wanted = (_READ_BY_HAND | declared).get(field.name)
            if (field.type, field.is_repeated) not in (
                [wanted] if wanted else [(STRING, False), (MESSAGE, False)]
            ):
                raise TypeError(f"{field.full_name} is not declared in query.py, or has another type there")
    _check_enum(Discipline, pb.Sharing, "SHARING")


def check_writable(message: Any, **types: int) -> None:
    for name, wanted in types.items():
        field = message.DESCRIPTOR.fields_by_name[name]
        last = _LAST_TWO_BYTE_NUMBER if wanted == DOUBLE else _LAST_ONE_BYTE_NUMBER
        if field.type != wanted or field.number > last:
            raise TypeError(f"the codec cannot write {field.full_name} with its present type and number")
    _check_enum(Place, pb.Placement, "PLACEMENT")
    _check_enum(Reason, pb.Reason, "REASON")


def _check_enum(ours: type[IntEnum], theirs: Any, prefix: str) -> None:
    if dict(theirs.items()) != {f"{prefix}_UNSPECIFIED": 0} | {
        f"{prefix}_{one.name}": one for one in ours if one
    }:
        raise TypeError(f"{ours.__name__} differs from offloading.proto's {theirs.DESCRIPTOR.name}")
