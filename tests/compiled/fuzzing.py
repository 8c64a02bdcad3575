"""Messages made by walking the proto's descriptors, so that a new field is tried with no change here."""

from math import inf, nan, nextafter

from edgepick.v1 import offloading_pb2 as pb
from edgepick_policy.query import EDGE_FIELDS, QUERY_FIELDS, Limit

LIMITS = {field.name: field.limit for field in (*QUERY_FIELDS, *EDGE_FIELDS)}
# Of one to four bytes a character. At 128 bytes, a length takes a second byte.
IDS = [
    "a",
    "b",
    "7",
    "07",
    "\0",
    "٣",
    "9" * 18,
    "9" * 19,
    "x" * 127,
    "x" * 128,
    "€" * 256,
    "\U0001f600" * 256,
]
ODD_IDS = ["", "x" * 257, "\U0001f600" * 257, "x" * 20_000]
ODD_DOUBLES = [0.0, -0.0, -1.0, 0.5, 5e-324, nextafter(1e-30, 0), nextafter(1e30, inf), inf, -inf, nan, -nan]
LENGTHS = [0, 1, 9, 10, 11, 16, 17, 255, 256, 257]
HISTORY_LENGTHS = [*LENGTHS, 10_000, 10_001]


def usual_values(field):
    if field.enum_type:
        return [value.number for value in field.enum_type.values]
    if field.type == field.TYPE_BOOL:
        return [False, False, False, True]
    if field.type == field.TYPE_STRING:
        return IDS
    if field.type in (field.TYPE_UINT32, field.TYPE_UINT64):
        return [0, 0, 1, 2**32 - 1]
    if LIMITS.get(field.name) == Limit.SHARE:
        return [0.0, 1e-30, 0.25, 1.0]
    if LIMITS.get(field.name) == Limit.AHEAD:
        return [0.0, 0.0, 1e-30, 0.25, 60.0]
    return [1.0, 2.0, 1e9, 1e30] + [1e-30, 0.1] * (LIMITS.get(field.name) != Limit.WORKERS)


def odd_values(field):
    """None leaves the field out."""
    if field.enum_type:
        return [None, max(usual_values(field)) + 1, 128, -1, 2**31 - 1, -(2**31)]
    return [None, *{field.TYPE_STRING: ODD_IDS, field.TYPE_DOUBLE: ODD_DOUBLES}.get(field.type, [])]


def any_value(field, dice, oddness):
    if dice.random() < oddness:
        return dice.choice(odd_values(field))
    if field.message_type:
        return arbitrary(field.message_type, dice, oddness)
    if (
        field.type == field.TYPE_DOUBLE
        and LIMITS.get(field.name) not in (Limit.WORKERS, Limit.SHARE, Limit.AHEAD)
        and dice.random() < 0.5
    ):
        return 10 ** dice.uniform(-30, 30)
    return dice.choice(usual_values(field))


def arbitrary(descriptor, dice, oddness):
    """`oddness` is each value's chance of being left out, or of lying at or beyond a limit."""
    fields = {}
    for field in descriptor.fields:
        if field.is_repeated:
            values = (any_value(field, dice, oddness) for _ in range(dice.randrange(4)))
            fields[field.name] = [each for each in values if each is not None]
        elif field.name != "simulation" or dice.random() < 0.3:
            fields[field.name] = any_value(field, dice, oddness)
    if descriptor.name == "Outcome" and dice.random() >= oddness:
        splits = fields["task"].splits if fields["task"] else []
        fields["split"] = dice.choice(["", *(split.name for split in splits)])
    return getattr(pb, descriptor.name)(**fields)


def changed(message, field, value):
    copy = type(message).FromString(message.SerializeToString())
    copy.ClearField(field.name)
    copy.MergeFrom(type(message)(**{field.name: value}))
    return copy


def variants(message):
    """Copies that each differ in one place: every value of every field, and every length of every list."""
    for field in message.DESCRIPTOR.fields:
        now = getattr(message, field.name)
        if field.message_type and field.is_repeated:
            values = [[*now[:-1], last] for last in variants(now[-1])]
            values += [[renamed(now[-1], i) for i in range(length)] for length in LENGTHS]
        elif field.message_type:
            values = [None, *variants(now)]
        elif field.is_repeated:
            values = [range(length) for length in HISTORY_LENGTHS]
            for odd in odd_values(field)[1:]:
                values += [[odd, *range(20)], [*range(20), odd]]
        else:
            values = usual_values(field) + odd_values(field)
        yield from (changed(message, field, value) for value in values)


def renamed(message, number):
    """Its first field is its id."""
    return changed(message, message.DESCRIPTOR.fields[0], f"id-{number}")


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def stray_field(dice):
    """Well formed, but with an unknown number, or a known one and any wire type."""
    number = dice.choice([*range(1, 20), 2047, 2048, 2**29 - 1])
    size = dice.randrange(20)
    group = b"\x08\x01" + varint(number << 3 | 4)
    contents = {0: varint(dice.getrandbits(64)), 1: dice.randbytes(8), 2: varint(size) + dice.randbytes(size)}
    wire_type, content = dice.choice([*contents.items(), (3, group), (5, dice.randbytes(4))])
    return varint(number << 3 | wire_type) + content


def scrambled(message, dice):
    """Its bytes, with the fields at each depth out of order, and some strays among them."""
    pieces = [stray_field(dice) for _ in range(dice.random() < 0.3)]
    for field, value in message.ListFields():
        for item in value if field.is_repeated else [value]:
            if field.message_type:
                inner = scrambled(item, dice)
                pieces.append(varint(field.number << 3 | 2) + varint(len(inner)) + inner)
            else:
                alone = type(message)(**{field.name: [item] if field.is_repeated else item})
                pieces.append(alone.SerializeToString())
    dice.shuffle(pieces)
    return b"".join(pieces)


def damaged(data, dice):
    """With a few bytes changed, put in or taken out, and perhaps cut short."""
    data = bytearray(data)
    for _ in range(dice.randint(1, 3)):
        at = dice.randrange(len(data))
        removed, added = dice.choice([(1, 1), (1, 1), (1, 1), (0, 1), (1, 0)])
        data[at : at + removed] = dice.randbytes(added)
    return bytes(data[: dice.randrange(len(data))] if dice.random() < 0.2 else data)
