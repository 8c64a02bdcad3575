"""Columns of names: of devices, and of kinds of task."""

import re

import numpy as np
from numpy.typing import NDArray

from edgepick_policy.errors import UserError
from edgepick_simulator.traces.source import tidy
from edgepick_simulator.traces.table import Table


def read_names(
    table: Table, key: str, pattern: str | None, limit: int
) -> tuple[NDArray[np.int32], list[str]]:
    """Each row's index among the names, and the names in natural order."""
    rows = "cells"
    if pattern:
        rows = f"{key}_names"
        table.database.execute(
            f"CREATE TABLE {rows} AS SELECT regexp_extract({key}, ?, 1) AS {key} FROM cells", [pattern]
        )
        if (row := table.first(f"{key} = ''", rows)) is not None:
            raise table.mistake(key, row, f"does not match {table.key}.{key}.pattern")
    (count,) = table.array(f"SELECT count(DISTINCT {key}) FROM {rows}")
    if count > limit:
        raise UserError(
            f"{table.path}: column {table.columns[key]!r} ({table.key}.{key}) names {count:,} {key}s, "
            f"and the limit is {limit:,}: choose another column, shorten the names with {key}.pattern, "
            "or keep fewer rows with where"
        )
    table.database.execute(f"CREATE TYPE {key}_name AS ENUM (SELECT DISTINCT {key} FROM {rows})")
    spellings = [tidy(name) for name in table.array(f"SELECT unnest(enum_range(NULL::{key}_name))")]
    index_of = {name: index for index, name in enumerate(sorted(set(spellings), key=_natural))}
    codes = table.array(f"SELECT enum_code({key}::{key}_name) FROM {rows}")
    indices = np.array([index_of[name] for name in spellings], np.int32)[codes]
    if "" in index_of:
        raise table.mistake(key, int(indices.argmin()), "is not a name")
    return indices, list(index_of)


def _natural(name: str) -> tuple[str, str]:
    """Sorts dev_2 before dev_10."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), name.casefold()), name
