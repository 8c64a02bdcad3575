"""Arrays with a row for each id, which compiled code finds by the id's key."""

import math
import mmap
import secrets
from typing import NamedTuple

import numpy as np

from edgepick_policy.jit.compiled import Array, compiled, entry_point, record
from edgepick_policy.jit.draws import mix

NO_ROW = -1
_MAPPED_BYTES = 256 << 10
_ID = record(key=int, used_at=float)
_STATE = record(
    count=int,  # of the rows in use, which come first
    salt=int,  # so that no client can choose ids that fall on one slot
    is_short=bool,  # a new id has found no row
)


class Index(NamedTuple):
    """A hash table with linear probing. Each slot holds a row's number, or NO_ROW."""

    slots: Array
    ids: Array
    state: Array


@compiled
def slot_of(index: Index, key: int) -> int:
    mask = len(index.slots) - 1
    slot = mix(index.state[0].salt, key) & mask
    while index.slots[slot] != NO_ROW and index.ids[index.slots[slot]].key != key:
        slot = (slot + 1) & mask
    return slot


@entry_point
def find_row(index: Index, key: int) -> int:
    return index.slots[slot_of(index, key)]


@compiled
def add_row(index: Index, key: int, now: float) -> int:
    """Gives the key the next row, even if it has one. NO_ROW if none is left."""
    state = index.state[0]
    if state.count == len(index.ids):
        state.is_short = True
        return NO_ROW
    row = state.count
    state.count += 1
    index.slots[slot_of(index, key)] = row
    index.ids[row].key, index.ids[row].used_at = key, now
    return row


@compiled
def has_room(index: Index, rows: int) -> bool:
    """For that many new ids. If not, the table grows when it next makes room."""
    state = index.state[0]
    if state.count + rows > len(index.ids):
        state.is_short = True
    return state.count + rows <= len(index.ids)


@entry_point
def use_row(index: Index, key: int, now: float) -> int:
    """The key's row, which is all zeros if it is new. NO_ROW if it is new and none is left."""
    row = find_row(index, key)
    if row == NO_ROW:
        return add_row(index, key, now)
    index.ids[row].used_at = now
    return row


@entry_point
def fill_slots(index: Index) -> None:
    index.slots[:] = NO_ROW
    for row in range(index.state[0].count):
        index.slots[slot_of(index, index.ids[row].key)] = row


class Table:
    """Compiled code only adds rows. Growing and forgetting are done here, and move them."""

    def __init__(self, *arrays: Array) -> None:
        self.arrays = arrays
        self._ids = np.zeros(len(arrays[0]), _ID)
        self._state = np.array([(0, secrets.randbits(63), False)], _STATE)
        self._reindex()

    def __len__(self) -> int:
        return self._state.item()[0]

    @property
    def size_bytes(self) -> int:
        return sum(each.nbytes for each in (*self.arrays, *self.index))

    @property
    def capacity(self) -> int:
        return len(self._ids)

    @property
    def is_short(self) -> bool:
        return bool(self._state.item()[2])

    @property
    def keys(self) -> Array:
        return self._ids["key"][: len(self)]

    @property
    def used_at(self) -> Array:
        return self._ids["used_at"][: len(self)]

    def make_room(self, limit: int) -> None:
        """If a new id has found no row: grows, or at the limit forgets the idlest quarter."""
        if self.is_short:
            self._state["is_short"] = False
            if self.capacity < limit:
                self._resize(min(self.capacity + self.capacity // 4 + 4, limit))
            else:
                self.forget(self._idlest(limit // 4))

    def forget_idle(self, since_seconds: float) -> None:
        self.forget(np.flatnonzero(self.used_at < since_seconds))
        self._trim()

    def forget_half(self) -> None:
        """The idler one."""
        self.forget(self._idlest((len(self) + 1) // 2))
        self._trim()

    def keep_from(self, first: int, spare: int) -> None:
        """Forgets the rows before that one, and keeps the others in order."""
        self._ids, self.arrays = self._ids[first:], tuple(each[first:] for each in self.arrays)
        self._state[["count", "is_short"]] = len(self) - first, False
        self._resize(len(self) + spare)

    def forget(self, rows: Array) -> None:
        """The last rows in use take their places."""
        before, after = len(self), len(self) - len(rows)
        self._state["is_short"] = False
        if after == before:
            return
        holes, moved = rows[rows < after], np.setdiff1d(np.arange(after, before), rows, assume_unique=True)
        for each in (self._ids, *self.arrays):
            _bytes_of(each)[holes] = _bytes_of(each)[moved]
            _bytes_of(each)[after:before] = 0
        self._state["count"] = after
        fill_slots(self.index)

    def _idlest(self, count: int) -> Array:
        return np.argsort(self.used_at, kind="stable")[:count]

    def _trim(self) -> None:
        """Gives back the memory of the spare rows, if they are half of all."""
        if 2 * len(self) <= len(self._ids) + 1:
            self._resize(len(self))

    def _resize(self, length: int) -> None:
        self._ids, *arrays = (_resized(each, len(self), length) for each in (self._ids, *self.arrays))
        self.arrays = tuple(arrays)
        self._reindex()

    def _reindex(self) -> None:
        slots = _zeros((1 << (2 * len(self._ids)).bit_length(),), np.dtype(np.int32))
        self.index = Index(slots, self._ids, self._state)
        fill_slots(self.index)


def _bytes_of(rows: Array) -> Array:
    """A row of bytes for each row, which is far quicker to copy than field by field."""
    return (rows if rows.ndim > 1 else rows[:, None]).view(np.uint8)


def _zeros(shape: tuple[int, ...], dtype: np.dtype) -> Array:
    """A large one is mapped by itself, as malloc would keep the memory of each size that a table has had."""
    size = math.prod(shape) * dtype.itemsize
    if size < _MAPPED_BYTES:
        return np.zeros(shape, dtype)
    return np.ndarray(shape, dtype, mmap.mmap(-1, size, access=mmap.ACCESS_COPY))


def _resized(rows: Array, used: int, length: int) -> Array:
    resized = _zeros((length, *rows.shape[1:]), rows.dtype)
    _bytes_of(resized)[:used] = _bytes_of(rows)[:used]
    return resized
