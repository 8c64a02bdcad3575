"""The codec refuses an offloading.proto that it would misread. Each test edits a copy of the real one."""

import pytest
from google.protobuf.descriptor_pb2 import FieldDescriptorProto as Field
from google.protobuf.descriptor_pb2 import FileDescriptorProto
from google.protobuf.descriptor_pool import DescriptorPool
from google.protobuf.internal.enum_type_wrapper import EnumTypeWrapper
from google.protobuf.message_factory import GetMessageClass

from edgepick.v1 import offloading_pb2 as pb
from edgepick_server.codec.proto_check import DOUBLE, check_readable, check_writable

UNUSED_NUMBER = 99


def edited(message, field, /, **changes):
    """A copy of the message's class in which one field is changed, or added if it is new."""
    file = FileDescriptorProto.FromString(pb.DESCRIPTOR.serialized_pb)
    (fields,) = (each.field for each in file.message_type if each.name == message)
    found = next((each for each in fields if each.name == field), None)
    (found or fields.add(name=field, number=UNUSED_NUMBER)).MergeFrom(Field(**changes))
    pool = DescriptorPool()
    pool.Add(file)
    return GetMessageClass(pool.FindMessageTypeByName(f"edgepick.v1.{message}"))


@pytest.mark.parametrize(
    ("message", "field", "changes"),
    [
        ("Task", "cycles", {"type": Field.TYPE_FLOAT}),
        ("Task", "cycles", {"type": Field.TYPE_STRING}),
        ("Task", "result_bits", {"label": Field.LABEL_REPEATED}),
        ("Task", "kind", {"type": Field.TYPE_INT64}),
        ("Device", "cannot_run", {"type": Field.TYPE_DOUBLE}),
        ("Edge", "load_history", {"type": Field.TYPE_FLOAT}),
        ("Edge", "load_history", {"label": Field.LABEL_OPTIONAL}),
    ],
)
def test_a_field_of_another_type_is_refused_by_name(message, field, changes):
    check_readable([edited(message, field)])
    with pytest.raises(TypeError, match=rf"{message}\.{field} .*another type"):
        check_readable([edited(message, field, **changes)])


@pytest.mark.parametrize(
    "declaration",
    [
        {"type": Field.TYPE_DOUBLE},
        {"type": Field.TYPE_BOOL},
        {"type": Field.TYPE_BYTES},
        {"type": Field.TYPE_STRING, "label": Field.LABEL_REPEATED},
    ],
    ids=["double", "bool", "bytes", "repeated string"],
)
def test_a_field_that_the_query_does_not_declare_is_refused_by_name(declaration):
    with pytest.raises(TypeError, match=r"Task\.colour is not declared"):
        check_readable([edited("Task", "colour", **declaration)])


def test_a_new_string_needs_no_declaration():
    check_readable([edited("Task", "colour", type=Field.TYPE_STRING)])


def test_a_declared_field_that_the_proto_lacks_is_refused_by_name():
    with pytest.raises(TypeError, match=r"Task\.cycles, which offloading\.proto lacks"):
        check_readable([edited("Task", "cycles", name="work")])


@pytest.mark.parametrize(
    "changes", [{"type": Field.TYPE_FLOAT}, {"number": 2048}], ids=["type", "three-byte tag"]
)
def test_a_response_field_that_the_codec_cannot_write_is_refused_by_name(changes):
    check_writable(edited("DecideResponse", "expected_delay_seconds"), expected_delay_seconds=DOUBLE)
    with pytest.raises(TypeError, match=r"cannot write .*DecideResponse\.expected_delay_seconds"):
        check_writable(
            edited("DecideResponse", "expected_delay_seconds", **changes), expected_delay_seconds=DOUBLE
        )


@pytest.mark.parametrize(
    ("enum", "check"),
    [
        ("Sharing", lambda: check_readable([pb.Edge])),
        ("Placement", lambda: check_writable(pb.DecideResponse)),
    ],
)
def test_an_enum_with_a_value_that_the_policy_lacks_is_refused(monkeypatch, enum, check):
    file = FileDescriptorProto.FromString(pb.DESCRIPTOR.serialized_pb)
    (values,) = (each.value for each in file.enum_type if each.name == enum)
    values.add(name=f"{enum.upper()}_OTHER", number=UNUSED_NUMBER)
    pool = DescriptorPool()
    pool.Add(file)
    monkeypatch.setattr(pb, enum, EnumTypeWrapper(pool.FindEnumTypeByName(f"edgepick.v1.{enum}")))
    with pytest.raises(TypeError, match=f"differs from offloading.proto's {enum}"):
        check()
