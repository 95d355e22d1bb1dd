"""Dates in their many spellings."""

import warnings

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from sever._common.types import Floats, Ints
from sever.columns import CALENDAR
from sever.tables._cells import NO_NUMBER, Parsed, distinct, is_missing, matches, trim
from sever.tables._errors import TableError, quote
from sever.tables._table import Table

_TIME = r"((?:[ T,]+\d\d?:\d\d.{0,24})?)$"
_YEAR_FIRST = r"^(\d{4})[-/.](\d\d?)[-/.](\d\d?)" + _TIME
_YEAR_LAST = r"^(\d\d?)[-/.] ?(\d\d?)[-/.] ?(\d{4}|\d\d)" + _TIME
_MONTH = rf"(?:{'|'.join(CALENDAR['month'])})[a-z]*\.?"
_DAY = r"\d\d?(?:st|nd|rd|th|\.)?"
_WORDED = rf"(?i)^(?:[a-z]+,? )?(?:{_DAY}[- /]?{_MONTH}|{_MONTH}[- ]{_DAY}),?[- /]?\d{{2,4}}{_TIME}"
_REORDER = {"dmy": r"\3-\2-\1\4", "mdy": r"\3-\1-\2\4", "ymd": r"\1-\2-\3\4"}


def look_like_dates(text: pa.ChunkedArray) -> bool:
    if not matches(text, r"\d\D+\d+\D+\d|[A-Za-z]{3}").any():  # spares numbers the long patterns
        return False
    dated = matches(text, _YEAR_FIRST) | matches(text, _YEAR_LAST) | matches(text, _WORDED)
    return bool(dated.any() and dated.sum() >= 0.8 * (~is_missing(text, NO_NUMBER)).sum())


def date_order(table: Table, name: str, default: str | None = None) -> str | None:
    """Tell whether a column puts the day or the month first; None if no cell raises the issue."""
    if table.date_order:
        return table.date_order
    values, rows = distinct(trim(table.text(name)))
    parts = pc.extract_regex(values, r"^(?P<a>\d\d?)(?P<mark>[-/.]) ?(?P<b>\d\d?)[-/.] ?\d\d")
    if parts.null_count == len(parts):
        return default
    a, b = (pc.struct_field(parts, key).cast(pa.float64()).to_numpy() for key in "ab")
    day_first, month_first = np.sum(a > 12), np.sum(b > 12)
    if day_first != month_first:
        return "dmy" if day_first > month_first else "mdy"
    doubtful = np.flatnonzero((np.abs(a - b) > 0)[rows])
    if default or not len(doubtful):
        return default or "dmy"
    cell = values[int(rows[doubtful[0]])].as_py()
    if "." in cell[:3]:  # no country writes month.day.year
        return "dmy"
    raise TableError(
        f"Line {table.lines[doubtful[0]]}, column {quote(name)}: {quote(cell)} could have the day "
        "or the month first; pass --date-order dmy or --date-order mdy."
    )


def parse_dates(table: Table, name: str, order: str | None, rows: Ints | None = None) -> Parsed:
    """Read a column as days since 1970. A time with a zone is converted to UTC."""
    text, index = distinct(trim(table.text(name, rows)))
    missing = is_missing(text, NO_NUMBER)
    text = pc.replace_substring_regex(text, _YEAR_LAST, _REORDER[order or "dmy"])
    text = pc.replace_substring_regex(text, r"^((?:69|[7-9]\d)-\d\d?-\d)", r"19\1")
    text = pc.replace_substring_regex(text, r"^(\d\d-\d\d?-\d)", r"20\1")

    days = np.full(len(text), np.nan)
    dated = matches(text, _YEAR_FIRST)
    days[dated] = _days(text.filter(dated), "ISO8601")
    # The general parser is slow, and it would swap the day and month of 2024-13-01.
    sound = matches(text, r"^\d{4}.(?:0?\d|1[0-2])\D")
    rest = (dated & sound & np.isnan(days)) | matches(text, _WORDED)
    days[rest] = _days(text.filter(rest), "mixed")
    return Parsed(days[index], (np.isnan(days) & ~missing)[index], np.zeros(len(index), bool))


def _days(text: pa.ChunkedArray, format: str) -> Floats:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # unknown time zone names
        moments = pd.to_datetime(text.to_pandas(), format=format, errors="coerce", utc=True)
    stamps = moments.dt.tz_localize(None).to_numpy().astype("datetime64[s]")
    return np.where(np.isnat(stamps), np.nan, stamps.astype(np.int64) / 86_400)
