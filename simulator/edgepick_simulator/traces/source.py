"""A file's rows, whatever its format, as DuckDB selects them."""

from collections.abc import Callable
from dataclasses import dataclass
from unicodedata import normalize

# One row for each line, even an empty one. No text has this separator.
LINES = """read_csv(
    $path, columns = {'line': 'VARCHAR'}, delim = chr(31) || chr(30) || chr(29), quote = '', escape = '',
    header = false, auto_detect = false, parallel = false, hive_partitioning = false,
    buffer_size = 4194304)"""
IS_BLANK_LINE = r"line IS NULL OR (line < '!' AND regexp_full_match(line, '\s*'))"
INVISIBLE = "\u00ad\u200b\u200e\u200f\u2060\ufeff"
_WITHOUT_INVISIBLE = dict.fromkeys(map(ord, INVISIBLE))


@dataclass(frozen=True)
class Source:
    """The SQL here is ours alone: whatever a user wrote is among the parameters."""

    names: list[str]
    cells: list[str]  # SQL for each name's value in `rows`
    rows: str
    parameters: dict[str, object]
    place: Callable[[int], str]  # where a user finds the row with this index
    is_blank: str = "false"
    is_unreadable: str = "false"
    why_unreadable: Callable[[int], str] = lambda row: ""
    holds_rows: str = "false"  # a stray quote has taken in the rows below
    second_reading: Callable[[], "Source"] | None = None  # to try if some rows are unreadable
    # Run once DuckDB has failed, to name the line: its own count leaves some lines out.
    raise_fault: Callable[[], object] = lambda: None


def tidy(name: str) -> str:
    """One spelling for names that look the same, whatever their spaces and the encoding of their accents."""
    visible = name.translate(_WITHOUT_INVISIBLE)
    return normalize("NFC", " ".join(visible.split()))


def fold(name: str) -> str:
    return tidy(name).casefold()
