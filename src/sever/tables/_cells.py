"""What a cell's text means: a missing value, a number or a category."""

from dataclasses import dataclass
from weakref import WeakKeyDictionary

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sever._common.types import Floats, Ints, Mask
from sever.tables._errors import TableError, quote
from sever.tables._table import Table

MISSING = ("", "?", "na", "n/a", "n.a.", "#n/a", "<na>", "nan", "nat", "null", "\\n")
# These are missing among numbers and dates, but may well be the name of a category.
NO_NUMBER = ("-", "--", "\u2013", "\u2014", ".", "none", "missing")

_LARGEST = 1e150  # beyond it, a variance overflows
_CENSORED = r"^(?:[<>]=?|[≤≥])\s*"
_GROUPING = " '\u2019\xa0\u202f\u2009"


def _number_pattern(decimal: str, thousands: str) -> str:
    whole = rf"\d+|[1-9]\d{{0,2}}(?:[{thousands}{_GROUPING}]\d{{3}})+"
    if thousands == ",":
        whole += r"|[1-9]\d?(?:,\d\d)+,\d{3}"  # lakhs and crores
    return rf"^[-+]?(?:(?:{whole})(?:[{decimal}]\d*)?|[{decimal}]\d+)(?:[eE][-+]?\d+)?$"


_NUMBER = {".": _number_pattern(".", ","), ",": _number_pattern(",", ".")}
_MARKS: WeakKeyDictionary[Table, list[str]] = WeakKeyDictionary()  # asked once per column


@dataclass
class Parsed:
    """A column as floats, with NaN where a cell is missing or unreadable."""

    values: Floats
    unreadable: Mask
    censored: Mask


def trim(text: pa.ChunkedArray) -> pa.ChunkedArray:
    """Remove the spaces and single quotes around cells."""
    text = pc.utf8_trim_whitespace(text)
    if pc.any(pc.starts_with(text, "'")).as_py():
        text = pc.replace_substring_regex(text, r"^'(.*)'$", r"\1")
    return text


def is_missing(text: pa.ChunkedArray, also: tuple[str, ...] = ()) -> Mask:
    return pc.is_in(pc.ascii_lower(text), pa.array(MISSING + also, pa.string())).to_numpy()


def matches(text: pa.ChunkedArray, pattern: str) -> Mask:
    return pc.match_substring_regex(text, pattern).to_numpy()


def parse_numbers(table: Table, name: str, decimal: str, rows: Ints | None = None) -> Parsed:
    """Read a column as numbers. A censored cell such as "<0.01" gets the value of its limit."""
    cells = table.cells[name] if rows is None else table.cells[name].take(rows)
    censored = np.zeros(len(cells), dtype=bool)
    if stores_numbers(table, name):
        values = cells.cast(pa.float64(), safe=False).to_numpy()
        missing = np.isnan(values)
    else:
        text = trim(table.text(name, rows))
        missing = is_missing(text, NO_NUMBER)
        values = _plain_numbers(text, missing, decimal)
        if values is None:
            censored = matches(text, _CENSORED)
            values = _spelled_numbers(text, decimal)
    if table.sheet_rows is not None and decimal == ",":
        # The mark is that of numbers typed as text; the sheet's true numbers need none.
        j = table.names.index(name)
        stored = [table.sheet_rows[i][j] for i in (range(len(table)) if rows is None else rows)]
        values = np.array(
            [s if type(s) is float else v for s, v in zip(stored, values, strict=True)]
        )
    readable = np.abs(values) <= _LARGEST
    return Parsed(np.where(readable, values, np.nan), ~readable & ~missing, censored & readable)


def is_numeric(table: Table, name: str) -> bool:
    """Whether the file itself stores the column as numbers."""
    kind = table.cells[name].type
    return pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind)


def stores_numbers(table: Table, name: str) -> bool:
    """Whether the column's type is a number or a boolean, which counts as 0 or 1."""
    return is_numeric(table, name) or pa.types.is_boolean(table.cells[name].type)


def _plain_numbers(text: pa.ChunkedArray, missing: Mask, decimal: str) -> Floats | None:
    """Convert without regular expressions, which is ten times faster, or return None."""
    if decimal == ",":
        if pc.any(pc.match_substring(text, ".")).as_py():
            return None
        text = pc.replace_substring(text, ",", ".")
    try:
        return pc.if_else(missing, None, text).cast(pa.float64()).to_numpy()
    except pa.ArrowInvalid:
        return None


def _spelled_numbers(text: pa.ChunkedArray, decimal: str) -> Floats:
    bare = _undecorate(text)
    bare = pc.if_else(matches(bare, _NUMBER[decimal]), bare, None)
    bare = pc.replace_substring_regex(bare, rf"[^-+\deE{decimal}]", "")
    values = pc.replace_substring(bare, ",", ".").cast(pa.float64()).to_numpy()
    return np.where(pc.ends_with(text, "%").to_numpy(), values / 100, values)


def _undecorate(text: pa.ChunkedArray) -> pa.ChunkedArray:
    text = pc.replace_substring_regex(text, rf"{_CENSORED}|\pZ*\p{{Sc}}\pZ*|\pZ*%$", "")
    # Typeset and accountants' minus signs: before the number, around it, or after it.
    minus = "^[\u2212\u2013](.+)$|^\\((.+)\\)$|^(.+)-$"
    return pc.replace_substring_regex(text, minus, r"-\1\2\3")


def decimal_mark(table: Table, name: str, default: str | None = None) -> str:
    """Tell a column's decimal mark from its cells, or else from the other columns'."""
    if table.decimal or is_numeric(table, name):
        return table.decimal or "."
    mark, doubtful = _evidence(table, name)
    if mark or doubtful is None:
        return mark or default or "."
    marks = _marks_in_use(table)
    if len(marks) == 1:
        return marks[0]
    cell = table.text(name)[doubtful].as_py()
    if default or ("," not in cell and table.separator != ";") or table.separator == ",":
        return default or "."
    raise TableError(
        f"Line {table.lines[doubtful]}, column {quote(name)}: {quote(cell)} could hold a decimal "
        "or a thousands mark; pass --decimal point or --decimal comma."
    )


def _marks_in_use(table: Table) -> list[str]:
    if table not in _MARKS:
        found = {_evidence(table, name)[0] for name in table.names[:100]}
        _MARKS[table] = [mark for mark in found if mark]
    return _MARKS[table]


def _evidence(table: Table, name: str) -> tuple[str | None, int | None]:
    """Return the mark that alone fits the cells, and a row that reads two ways, if any."""
    if is_numeric(table, name):
        return None, None
    text = table.text(name, table.sample)
    if not matches(text, ",").any():
        # Most columns are settled at a glance, with no need to parse them.
        plain = matches(text, r"^\s*-?[\d.]*\s*$")
        if plain.mean() > 0.8 and matches(text, r"^\s*-?(0\.\d+|\d+\.(\d\d?|\d{4,}))$").any():
            return ".", None
        if not matches(text, r"\.").any():
            return None, None
    bare = _undecorate(trim(text))
    point, comma = matches(bare, _NUMBER["."]), matches(bare, _NUMBER[","])
    if 2 * (point | comma).sum() < (~is_missing(bare, NO_NUMBER)).sum():
        return None, None
    if point.sum() != comma.sum():
        return "." if point.sum() > comma.sum() else ",", None
    doubtful = table.sample[point & comma & matches(bare, "[.,]")]
    return None, int(doubtful[0]) if len(doubtful) else None


def distinct(text: pa.ChunkedArray) -> tuple[pa.ChunkedArray, Ints]:
    """Return the different cells, and each row's index among them."""
    values = pc.unique(text)
    return pa.chunked_array([values]), pc.index_in(text, values).to_numpy()


def category_keys(text: pa.ChunkedArray) -> pa.ChunkedArray:
    """Reduce categories to what stays the same when someone types them again."""
    text = pc.utf8_lower(pc.utf8_normalize(text, "NFKC"))
    return pc.replace_substring_regex(text, r"\s+", " ")


def category_codes(text: pa.ChunkedArray, categories: tuple[str, ...]) -> Ints:
    """Return each cell's index in `categories`: -1 if it is missing, -2 if it is none of them."""
    values, rows = distinct(text)
    values = trim(values)
    known = pa.chunked_array([categories], pa.string())
    exact = pc.index_in(values, known)
    close = pc.index_in(category_keys(values), category_keys(known))
    codes = pc.fill_null(pc.coalesce(exact, close), -2).to_numpy()
    return np.where(is_missing(values), -1, codes)[rows]
