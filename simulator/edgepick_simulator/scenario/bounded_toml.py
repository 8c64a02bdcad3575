"""Parses TOML within limits. Alone, `tomllib` takes gigabytes for one long dotted key."""

import re
import tomllib
from itertools import islice
from typing import Any

MAX_DEPTH = 8  # parts of a key, and brackets within brackets
MAX_WORD = 100  # characters of a number, or of a key without quotes
MAX_STRING = 4096
MAX_TABLES = 500_000  # with lists
MAX_VALUES = 2_000_000

# A closing quote is optional, so that no text is scanned twice.
_COMMENT_OR_STRING = re.compile(
    r"#[^\n]*"
    r'|"""(?:[^"\\]|\\.|"(?!""))*+(?:"{3,5})?'
    r"|'''(?:[^']|'(?!''))*+(?:'{3,5})?"
    r'|"(?:[^"\\\n]|\\.)*+"?'
    r"|'[^'\n]*'?",
    re.DOTALL,
)
_LONG_WORD = re.compile(rf"(?<![\w+-])[\w+-]{{{MAX_WORD + 1}}}")
_DEEP_KEY = re.compile(rf"(?:\.[ \t]*+[\w-]++[ \t]*+){{{MAX_DEPTH}}}")
_OPENS_TABLE = re.compile(r"\[\[?|\{|\.(?!\d[\w+-]*+[ \t]*+(?![.=]))")  # any dot but a decimal point
_BRACKET = re.compile(r"[\[\]{}]")


def parse_toml(text: str) -> dict[str, Any]:
    """Raises ValueError, of which `tomllib.TOMLDecodeError` is one kind."""
    bare = _COMMENT_OR_STRING.sub(_blank, text)
    if found := _LONG_WORD.search(bare):
        raise _excess(found, f"a number or a key may have at most {MAX_WORD} characters")
    if found := _DEEP_KEY.search(bare):
        raise _excess(found, f"a key may have at most {MAX_DEPTH} parts")
    if found := next(islice(_OPENS_TABLE.finditer(bare), MAX_TABLES, None), None):
        raise _excess(found, f"a scenario may have at most {MAX_TABLES:,} tables and lists")
    if bare.count("=") + bare.count(",") > MAX_VALUES:
        raise ValueError(f"a scenario may have at most {MAX_VALUES:,} values")
    depth = 0
    for bracket in _BRACKET.finditer(bare):
        depth += 1 if bracket[0] in "[{" else -1
        if depth > MAX_DEPTH:
            raise _excess(bracket, f"tables and lists may be nested at most {MAX_DEPTH} deep")
        if depth < 0:
            break  # the parser stops here too
    return tomllib.loads(text)


def _blank(found: re.Match[str]) -> str:
    """Nothing for a comment, and a short word for a string, on as many lines."""
    if found[0][0] == "#":
        return ""
    if len(found[0]) > MAX_STRING:
        raise _excess(found, f"a string may have at most {MAX_STRING:,} characters")
    return "s" + "\n" * found[0].count("\n")


def _excess(found: re.Match[str], limit: str) -> ValueError:
    line = found.string.count("\n", 0, found.start()) + 1
    return ValueError(f"line {line}: {limit}")
