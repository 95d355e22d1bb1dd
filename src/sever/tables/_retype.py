"""The types that a column of text takes in a format which has types, where nothing is lost."""

import datetime
import decimal
import math
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sever._common.types import Ints, Mask
from sever.columns import as_days, is_string
from sever.tables import _dates, _numbers
from sever.tables._cells import NO_NUMBER, is_missing, matches, unwrap
from sever.tables._errors import TableError
from sever.tables._guess import Guess
from sever.tables._table import Table

_SHEET_DIGITS = 15
_FLAGS = pa.array(["false", "true"])
_CODE = r"^-?0\d|^\+\d{7}"  # a postal code, a phone number


def typed_column(
    table: Table, name: str, rows: Ints, *, is_label: bool, dates: bool = True
) -> pa.ChunkedArray:
    """Return these rows of a column under one type: text, unless every cell has the same other."""
    cells = table.column(name, rows)
    if not is_string(cells.type):
        return cells if dates or _fits_python(cells) else table.text(name, rows)
    if (found := _convert(table, name, is_label, dates)) is not None and not found[1][rows].any():
        return pa.chunked_array([found[0].take(rows)])
    return pc.if_else(pc.equal(cells, ""), None, cells) if _is_untyped(table) else cells


def sheet_column(table: Table, name: str, rows: Ints, *, is_label: bool) -> list[Any]:
    """Return these rows of a column for a sheet, where each cell has a type of its own."""
    cells, spelled = table.column(name, rows), table.text(name, rows).to_pylist()
    if not _fits_python(cells):
        return [text or None for text in spelled]
    unread = np.zeros(len(rows), dtype=bool)
    if is_string(cells.type) and (found := _convert(table, name, is_label, True)) is not None:
        cells, unread = found[0].take(rows), found[1][rows]
    if pa.types.is_float32(cells.type):  # 0.1 should not turn into 0.100000001
        cells = cells.cast(pa.string()).cast(pa.float64())
    return [
        None if text == "" else text if is_unread or not _fits_a_sheet(value) else value
        for value, text, is_unread in zip(cells.to_pylist(), spelled, unread, strict=True)
    ]


def _fits_python(cells: pa.ChunkedArray) -> bool:
    """Arrow's dates may lie outside the years 1 to 9999, as a database's "infinity" does."""
    if not (pa.types.is_date(cells.type) or pa.types.is_timestamp(cells.type)):
        return True
    days, (first, last) = as_days(cells), as_days([datetime.date.min, datetime.date.max])
    return not np.any((days < first) | (days >= last + 1))


def _fits_a_sheet(value: Any) -> bool:
    if isinstance(value, datetime.date):
        is_exact = getattr(value, "microsecond", 0) % 1000 == 0
        return is_exact and value.year >= 1900 and getattr(value, "tzinfo", None) is None
    if isinstance(value, int | decimal.Decimal):
        return len(decimal.Decimal(value).as_tuple().digits) <= _SHEET_DIGITS
    if isinstance(value, float):
        return math.isfinite(value)
    return value is None or isinstance(value, datetime.time | datetime.timedelta)


def _is_untyped(table: Table) -> bool:
    return table.format in ("text", "workbook")


def _convert(table: Table, name: str, is_label: bool, dates: bool) -> tuple[pa.Array, Mask] | None:
    """Return a column of text with its type, and which cells have none; or None if it is text.

    Where the file has types, a string was meant as one. JSON only lacks a type for dates.
    """
    if not _is_untyped(table) and table.records is None:
        return None
    text = unwrap(table.text(name))
    missing = is_missing(text, NO_NUMBER)
    try:
        guess = Guess(table, name)
        if guess.kind == "date":
            cells = _moments(table, name, text) if dates and not is_label else None
        elif not _is_untyped(table):
            cells = None
        elif guess.kind == "number":
            cells = None if is_label else _amounts(guess, text)
        else:
            missing, flags = is_missing(text), pc.index_in(pc.ascii_lower(text), _FLAGS)
            is_flag = flags.null_count == missing.sum() < len(text)
            cells = flags.cast(pa.bool_()).combine_chunks() if is_flag else None
    except TableError:  # it reads two ways, and was ignored
        return None
    if cells is None:
        return None
    return cells, cells.is_null().to_numpy(zero_copy_only=False) & ~missing


def _amounts(guess: Guess, text: pa.ChunkedArray) -> pa.Array | None:
    if guess.unit or matches(text, _CODE).any():
        return None
    parsed = _numbers.parse_numbers(guess.table, guess.name, guess.mark, "")
    absent = (
        np.isnan(parsed.values) | parsed.having("censored") | matches(text, r"[%\p{Sc}]|\pL\pL")
    )
    values = np.where(absent, 0, parsed.values)
    is_whole = not (values % 1).any() and not matches(text, f"[{guess.mark}eE]")[~absent].any()
    is_rounded = (np.abs(values) >= 2**53) & ~matches(text, "[eE]")
    if not is_whole:
        return pa.array(values, mask=absent | is_rounded)
    if not is_rounded.any():
        return pa.array(values.astype(np.int64), mask=absent)
    try:
        return pc.if_else(absent, None, text).cast(pa.int64()).combine_chunks()
    except pa.ArrowInvalid:
        return None


def _moments(table: Table, name: str, text: pa.ChunkedArray) -> pa.Array | None:
    stamps, is_zoned, is_unclear = _dates.parse_moments(table, name, _dates.date_order(table, name))
    absent = np.isnat(stamps) | is_unclear | matches(text, r"\.\d{6}0*[1-9]")
    if is_zoned.any():
        return pa.array(stamps, pa.timestamp("us", "UTC"), mask=absent | ~is_zoned)
    if matches(text, ":").any():
        return pa.array(stamps, mask=absent)
    return pa.array(stamps.astype("datetime64[D]"), mask=absent)
