"""JSON in shorthand. Compiled code notes phrases, numbers and texts as it decides, and they are spelt later.

Building each line from Python objects would cost several times as much as its decision.
"""

from collections.abc import Iterable
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import orjson

from edgepick_policy.jit.compiled import Array, Record, bound_to_types, compiled_inline, entry_point, record
from edgepick_server.codec.wire import DOUBLE_BYTES, write_bytes

NOTHING, NUMBER, INTEGER, TEXT, END_OF_LINE = range(5)  # what follows a phrase
_PHRASE_BYTES, _NUMBER_BYTES, _ESCAPE_BYTES = 48, 24, 6  # at most
_END_OF_TEXT = 0xFF  # which UTF-8 never has
_QUOTE, _BACKSLASH, _COMMA, _SPACE, _U, _ZERO, _A = b'"\\, u0a'
_FULL_MARKS, _FULL_TEXT_BYTES = 1 << 15, 1 << 18

_WORDS = record(letters=(np.uint8, _PHRASE_BYTES))
_PHRASE = record(length=int, then=int)
_COUNTS = record(marks=int, numbers=int, text=int, lines=int, time=float)


class Phrases:
    """The fixed parts of lines. Those that are added together get numbers in a row."""

    def __init__(self) -> None:
        self.table, self.words = np.zeros(0, _PHRASE), np.zeros(0, _WORDS)

    def add(self, words: str, then: int = NOTHING) -> int:
        self.words = np.append(self.words, np.frombuffer(words.encode().ljust(_PHRASE_BYTES), _WORDS))
        self.table = np.append(self.table, np.array([(len(words), then)], _PHRASE))
        return len(self.table) - 1

    def key(self, name: str, then: int = NUMBER) -> int:
        return self.add(f',"{name}":', then)

    def choice(self, before: str, values: Iterable[object]) -> int:
        """Gives the number of the first value's phrase."""
        return min(self.add(before + orjson.dumps(value).decode()) for value in values)

    def flag(self, name: str) -> int:
        return self.choice(f',"{name}":', (False, True))


class Page(NamedTuple):
    counts: Array
    marks: Array  # the numbers of phrases
    numbers: Array
    text: Array


class Notes(NamedTuple):
    """A copy of what was on a page."""

    marks: bytes
    numbers: bytes
    text: bytes


def empty_page(marks: int, text_bytes: int) -> Page:
    """Until it is full, it has room for another line with that many."""
    marks, text_bytes = marks + _FULL_MARKS, text_bytes + _FULL_TEXT_BYTES
    return Page(
        np.zeros(1, _COUNTS), np.empty(marks, np.uint8), np.empty(marks), np.empty(text_bytes, np.uint8)
    )


def tear_off(page: Page) -> tuple[Notes, int]:
    """Empties the page. Gives what it held, and how many lines that is."""
    marks, numbers, text, lines, _ = page.counts.item()
    page.counts[0] = 0, 0, 0, 0, 0.0
    return Notes(
        page.marks[:marks].tobytes(), page.numbers[:numbers].tobytes(), page.text[:text].tobytes()
    ), lines


@compiled_inline
def is_full(counts: Record) -> bool:
    return bool(counts.marks > _FULL_MARKS or counts.text > _FULL_TEXT_BYTES)


@compiled_inline
def note(page: Page, phrase: int) -> None:
    counts = page.counts[0]
    page.marks[counts.marks] = phrase
    counts.marks += 1


@compiled_inline
def note_number(page: Page, phrase: int, number: float) -> None:
    note(page, phrase)
    counts = page.counts[0]
    page.numbers[counts.numbers] = number
    counts.numbers += 1


@compiled_inline
def note_text(page: Page, phrase: int, text: Array) -> None:
    note(page, phrase)
    end = write_bytes(page.text, page.counts[0].text, text)
    page.text[end], page.counts[0].text = _END_OF_TEXT, end + 1


@compiled_inline
def spell_text(out: Array, at: int, text: Array, start: int) -> tuple[int, int]:
    """Gives the places after it, in `out` and in `text`."""
    out[at] = _QUOTE
    at += 1
    while text[start] != _END_OF_TEXT:
        byte = np.int64(text[start])
        if byte < _SPACE:
            low = byte & 15
            out[at], out[at + 1], out[at + 2], out[at + 3] = _BACKSLASH, _U, _ZERO, _ZERO
            out[at + 4], byte = _ZERO + (byte >> 4), low + (_ZERO if low < 10 else _A - 10)
            at += 5
        elif byte in (_QUOTE, _BACKSLASH):
            out[at] = _BACKSLASH
            at += 1
        out[at] = byte
        at, start = at + 1, start + 1
    out[at] = _QUOTE
    return at + 1, start + 1


class _Workspace(NamedTuple):
    phrases: Array
    words: Array
    out: Array
    windows: Array  # the same memory, as a _WORDS that starts at each byte
    ends: Array  # of lines, after a 0


@entry_point
def spell(workspace: _Workspace, marks: bytes, digits: bytes, text: bytes) -> int:
    """`digits` is a JSON array that ends with one number too many. Gives how many lines there are."""
    out, at, digit, letter, lines = workspace.out, 0, 1, 0, 0
    for mark in marks:
        phrase = workspace.phrases[mark]
        workspace.windows[at] = workspace.words[mark]  # in one move, whose excess is overwritten next
        at += phrase.length
        if phrase.then in (NUMBER, INTEGER):
            while digits[np.uint64(digit)] != _COMMA:
                out[np.uint64(at)] = digits[np.uint64(digit)]  # unsigned, which spares a test for the sign
                at, digit = at + 1, digit + 1
            at, digit = at - len(".0") * (phrase.then == INTEGER), digit + 1
        elif phrase.then == TEXT:
            at, letter = spell_text(out, at, text, letter)
        elif phrase.then == END_OF_LINE:
            lines += 1
            workspace.ends[lines] = at
    return lines


class Speller:
    """For the notes of pages like `page`, on one thread. Memory is taken only as it is used."""

    def __init__(self, phrases: Phrases, page: Page) -> None:
        size = len(page.marks) * (_PHRASE_BYTES + _NUMBER_BYTES) + len(page.text) * _ESCAPE_BYTES
        out, ends = np.empty(size + _PHRASE_BYTES, np.uint8), np.zeros(len(page.marks), int)
        windows = np.ndarray(size, _WORDS, out, strides=(1,))
        self._workspace = _Workspace(phrases.table, phrases.words, out, windows, ends)
        self._spell = bound_to_types(spell, self._workspace, b"", b"", b"")

    def lines(self, notes: Notes) -> list[bytes]:
        """NaN and infinity, which JSON lacks, become null."""
        numbers = np.frombuffer(notes.numbers + bytes(DOUBLE_BYTES))
        digits = orjson.dumps(numbers, option=orjson.OPT_SERIALIZE_NUMPY)
        count = self._spell(self._workspace, notes.marks, digits, notes.text)
        out, ends = self._workspace.out.data, self._workspace.ends[: count + 1].tolist()
        return [out[start:end].tobytes() for start, end in pairwise(ends)]
