"""Dates in their many spellings."""

import re

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from sever._common.types import Ints, Mask
from sever.columns import CALENDAR, as_days
from sever.tables._cells import NO_NUMBER, Parsed, distinct, is_missing, matches, unwrap
from sever.tables._errors import TableError, quote
from sever.tables._table import Table
from sever.tables._zones import find_zones

_TIME = r"((?:(?:[ T,]+|:|,? at )\d\d?:\d\d.{0,24}(?:\(.*\)|\[.*\]|\w/[\w/-]+)?)?)$"
_YEAR_FIRST = r"^(\d{4})[-/.](\d\d?)[-/.](\d\d?)" + _TIME
_YEAR_LAST = r"^(\d\d?)[-/.] ?(\d\d?)[-/.] ?(\d{4}|\d\d)" + _TIME
_MONTH = rf"(?:{'|'.join(CALENDAR['month'])})[a-z]*\.?"
_DAY = r"\d\d?(?:st|nd|rd|th|\.)?"
_DAY_AND_MONTH = rf"(?:[a-z]+,? )?(?:{_DAY}[- /]?{_MONTH}|{_MONTH}(?:-| +){_DAY})"
_WORDED = rf"(?i)^{_DAY_AND_MONTH},?[- /]?\d{{2,4}}{_TIME}"
_YEAR_AFTER_TIME = rf"(?i)^({_DAY_AND_MONTH}) (\d\d?:\d\d.{{0,24}}) (\d{{4}})$"
_BEFORE_TIME = r"^(\d\d?\W?\pL{3}\W?\d{2,4}):(\d\d:\d\d)"  # as web servers and SAS write it
_ZONED = r"(?i)^(?P<clock>.*?\d:\d\d(?:[:.,]\d+)*(?: ?[ap]\.?m\b\.?)?)\s*(?P<zone>.*)$"
_PLAIN = r"^\d{4}-\d\d-\d\d(?:[ T][\d:.]+)?$"  # spares the commonest dates the slower patterns
_REORDER = {"dmy": r"\3-\2-\1\4", "mdy": r"\3-\1-\2\4", "ymd": r"\1-\2-\3\4"}


def look_like_dates(text: pa.ChunkedArray) -> bool:
    if not matches(text, r"\d\D+\d+\D+\d|[A-Za-z]{3}").any():  # spares numbers the long patterns
        return False
    dated = matches(text, _YEAR_FIRST) | matches(text, _YEAR_LAST) | matches(text, _WORDED)
    dated |= matches(text, _YEAR_AFTER_TIME)
    return bool(dated.any() and dated.sum() >= 0.8 * (~is_missing(text, NO_NUMBER)).sum())


def date_order(table: Table, name: str, default: str | None = None) -> str | None:
    """Tell whether a column puts the day or the month first; None if no cell raises the issue."""
    if table.date_order or pa.types.is_temporal(table.cells[name].type):
        return table.date_order
    values, rows = distinct(unwrap(table.text(name)))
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


def has_short_years(text: pa.ChunkedArray) -> bool:
    return bool(
        (matches(text, _YEAR_LAST) | matches(text, _WORDED))[~matches(text, r"\d{4}")].any()
    )


def parse_dates(table: Table, name: str, order: str | None, rows: Ints | None = None) -> Parsed:
    """Read a column as days since 1970. A time with a zone is converted to UTC."""
    kind = table.cells[name].type
    if pa.types.is_timestamp(kind) or pa.types.is_date(kind):
        return Parsed(as_days(table.column(name, rows)))
    stamps, _, is_unclear = parse_moments(table, name, order, rows)
    days = as_days(pa.array(stamps, from_pandas=True))
    unreadable = np.isnan(days) & ~is_missing(unwrap(table.text(name, rows)), NO_NUMBER)
    return Parsed(days, {"unreadable": unreadable, "zone": is_unclear})


def parse_moments(
    table: Table, name: str, order: str | None, rows: Ints | None = None
) -> tuple[np.ndarray, Mask, Mask]:
    """Return a column's datetimes, which of them are in UTC, and which have an unclear zone."""
    text, index = distinct(unwrap(table.text(name, rows)))
    text = _with_full_years(text, order)
    is_iso, is_worded = matches(text, _YEAR_FIRST), matches(text, _WORDED)
    # The parsers see no zone: they would put GMT+2 two hours behind, and drop EST.
    parts = pc.extract_regex(pc.if_else(matches(text, _PLAIN), None, text), _ZONED)
    clock = pc.coalesce(pc.struct_field(parts, "clock"), text)
    labels, zone_of = distinct(pc.fill_null(pc.struct_field(parts, "zone"), ""))

    stamps = np.full(len(text), np.datetime64("NaT", "us"))
    stamps[is_iso] = _stamps(clock.filter(is_iso), "ISO8601")
    # The general parser is slow, and it would swap the day and month of 2024-13-01.
    sound = matches(text, r"^\d{4}.(?:0?\d|1[0-2])\D")
    rest = (is_iso & sound & np.isnat(stamps)) | is_worded
    stamps[rest] = _stamps(clock.filter(rest), "mixed")

    is_zoned, is_unclear = np.zeros((2, len(text)), dtype=bool)
    names = labels.to_pylist()
    zones = find_zones(names)
    for i, group in pd.Series(zone_of).groupby(zone_of).indices.items():
        if zones[i] is not None:
            # An hour that the clocks go through twice is taken the first time.
            local = pd.DatetimeIndex(stamps[group]).tz_localize(
                zones[i], ambiguous=np.ones(len(group), bool), nonexistent="shift_forward"
            )
            stamps[group], is_zoned[group] = local.tz_convert(None).to_numpy(), True
        elif re.fullmatch(r"[\[(]?[A-Za-z][\w/ ]*[\])]?", names[i]):
            is_unclear[group] = ~np.isnat(stamps[group])
        elif names[i]:
            stamps[group] = np.datetime64("NaT", "us")
    return stamps[index], is_zoned[index], is_unclear[index]


def _with_full_years(text: pa.ChunkedArray, order: str | None) -> pa.ChunkedArray:
    """Put numeric dates in ISO's order, and read two-digit years as 1969 to 2068, as POSIX does."""
    if matches(text, _PLAIN + "|^$").all():
        return text
    text = pc.replace_substring_regex(text, _BEFORE_TIME, r"\1 \2")
    text = pc.replace_substring_regex(text, _YEAR_AFTER_TIME, r"\1 \3 \2")
    text = pc.replace_substring_regex(text, _YEAR_LAST, _REORDER[order or "dmy"])
    for century, year in (("19", r"69|[7-9]\d"), ("20", r"\d\d")):
        text = pc.replace_substring_regex(text, rf"^((?:{year})-\d\d?-\d)", rf"{century}\1")
        # Without a mark before the year, "Mar 2024" would be the 20th of March, 2024.
        worded = rf"(?i)^({_DAY}[- /]?{_MONTH}|{_DAY_AND_MONTH},?[- /])({year}){_TIME}"
        text = pc.replace_substring_regex(text, worded, rf"\1{century}\2\3")
    return text


def _stamps(text: pa.ChunkedArray, format: str) -> np.ndarray:
    moments = pd.to_datetime(text.to_pandas(), format=format, errors="coerce", utc=True)
    return moments.dt.tz_localize(None).to_numpy().astype("datetime64[us]")
