"""Numbers as people write them: decimal and thousands marks, signs, limits and units."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from weakref import WeakKeyDictionary

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sever._common.types import Floats, Ints, Mask
from sever.columns import LARGEST, as_numbers
from sever.tables import _units
from sever.tables._cells import NO_NUMBER, Parsed, distinct, is_missing, matches, unwrap
from sever.tables._errors import TableError, quote
from sever.tables._table import Table

_CENSORED = r"^(?:[<>]=?|[≤≥])\s*"
_GROUPING = " '\u2019\xa0\u202f\u2009"
_AMOUNT = (
    r"^(?P<sign>[-+]?)(?P<before>[A-Za-z]+\.\s*|\D{0,6}?)"
    rf"(?P<number>[-+(\x{{2212}}\x{{2013}}]?[.,]?\d(?:[\d.,{_GROUPING}]*\d)?[.,]?(?:[eE][-+]?\d+)?\)?)"
    r"(?P<after>.{0,20})$"
)
_DURATION = r"^[-P]*T?\d[\d.,]*(?:\s?[:\pL]|-\d+:)"


def _number_pattern(decimal: str, thousands: str) -> str:
    whole = rf"\d+|[1-9]\d{{0,2}}(?:[{thousands}{_GROUPING}]\d{{3}})+"
    if thousands == ",":
        whole += r"|[1-9]\d?(?:,\d\d)+,\d{3}"  # lakhs and crores
    return rf"^[-+]?(?:(?:{whole})(?:[{decimal}]\d*)?|[{decimal}]\d+)(?:[eE][-+]?\d+)?$"


_NUMBER = {".": _number_pattern(".", ","), ",": _number_pattern(",", ".")}
_MARKS: WeakKeyDictionary[Table, list[str]] = WeakKeyDictionary()  # asked once per column


@dataclass
class _Amounts:
    """Cells as numbers, and which of `units` each one is in. The unit of a plain number is ""."""

    values: Floats
    units: list[str]
    index: Ints

    def where(self, test: Callable[[str], bool]) -> Mask:
        return np.array(list(map(test, self.units)), dtype=bool)[self.index] & ~np.isnan(
            self.values
        )


def is_numeric(table: Table, name: str) -> bool:
    """Whether the file itself stores the column as numbers."""
    kind = table.cells[name].type
    return pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind)


def stores_numbers(table: Table, name: str) -> bool:
    """Whether the column's type is a number or a boolean, which counts as 0 or 1."""
    return is_numeric(table, name) or pa.types.is_boolean(table.cells[name].type)


def _stores_time(table: Table, name: str) -> bool:
    return pa.types.is_duration(table.cells[name].type) or pa.types.is_time(table.cells[name].type)


def parse_numbers(
    table: Table, name: str, decimal: str, unit: str | None, rows: Ints | None = None
) -> Parsed:
    """Read a column as numbers in `unit`. A censored cell such as "<0.01" is taken at its limit.

    A `unit` of None reads as the models that recorded none were fitted.
    """
    cells = table.column(name, rows)
    if _stores_time(table, name):
        if unit is None and pa.types.is_duration(cells.type):
            cells = cells.cast(pa.int64())
        return Parsed(as_numbers(cells) / (_units.seconds_in(unit or "") or 1))
    if stores_numbers(table, name):
        parsed = Parsed(cells.cast(pa.float64(), safe=False).to_numpy())
        missing = np.isnan(parsed.values)
    else:
        text = unwrap(table.text(name, rows))
        missing = is_missing(text, NO_NUMBER)
        parsed = _from_text(text, missing, decimal, unit)
    if table.sheet_rows is not None and decimal == ",":
        # The mark is that of numbers typed as text; the sheet's true numbers need none.
        j = table.names.index(name)
        stored = [table.sheet_rows[i][j] for i in (range(len(table)) if rows is None else rows)]
        pairs = zip(stored, parsed.values, strict=True)
        parsed.values = np.array([s if type(s) is float else v for s, v in pairs])
    readable = np.abs(parsed.values) <= LARGEST
    unreadable = ~readable & ~missing & ~parsed.having("other unit")
    remarks = {"unreadable": unreadable} | parsed.remarks
    return Parsed(np.where(readable, parsed.values, np.nan), remarks)


def _from_text(text: pa.ChunkedArray, missing: Mask, decimal: str, unit: str | None) -> Parsed:
    if not unit and (numbers := _plain_numbers(text, missing, decimal)) is not None:
        return Parsed(numbers)
    amounts = _amounts(text, missing, decimal)
    plain, percent = amounts.where(lambda u: u == ""), amounts.where(lambda u: u == "%")
    values = np.where(percent, amounts.values / 100, amounts.values)
    remarks = {}
    if unit is None:
        fits = plain | percent | amounts.where(_units.is_symbol)
    else:
        fits = amounts.where(lambda u: _units.unit_key(u) == _units.unit_key(unit))
        fits |= plain & (values == 0)
        if unit in ("", "%") and _are_fractions(values[plain], values[percent]):
            fits |= plain | percent
        if unit == "":
            currencies = {_units.unit_key(u) for u in amounts.units if _units.is_currency(u)}
            fits |= amounts.where(_units.is_currency) & (len(currencies) == 1)
        elif unit != "%":
            remarks["no unit"] = plain & ~fits & (not _units.is_currency(unit))
            fits |= plain
    values[~fits] = np.nan
    if length := _units.seconds_in(unit or ""):
        rest = ~fits & ~missing
        values[rest] = _durations(text.filter(rest), decimal, length)
    remarks["other unit"] = np.isfinite(amounts.values) & np.isnan(values)
    remarks["censored"] = matches(text, _CENSORED) & np.isfinite(values)
    return Parsed(values, remarks)


def _are_fractions(plain: Floats, percent: Floats) -> bool:
    """Whether plain numbers are on the scale of the percentages beside them: 0.51, not 51."""
    sizes = [np.abs(side[side != 0]) for side in (plain, percent)]
    # Ten lies halfway, on a log scale, between the two readings.
    return not all(map(len, sizes)) or bool(np.median(sizes[0]) < 10 * np.median(sizes[1]))


def _amounts(text: pa.ChunkedArray, missing: Mask, decimal: str) -> _Amounts:
    if (values := _plain_numbers(text, missing, decimal)) is not None:
        return _Amounts(values, [""], np.zeros(len(text), dtype=np.int8))
    bare, units, index = _split(text)
    bare = pc.if_else(matches(bare, _NUMBER[decimal]), bare, None)
    bare = pc.replace_substring_regex(bare, rf"[^-+\deE{decimal}]", "")
    return _Amounts(
        pc.replace_substring(bare, ",", ".").cast(pa.float64()).to_numpy(), units, index
    )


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


def _split(text: pa.ChunkedArray) -> tuple[pa.ChunkedArray, list[str], Ints]:
    """Return each cell's signed number or null, the units, and each cell's index among those."""
    text = pc.replace_substring_regex(text, _CENSORED, "")
    text = pc.replace_substring_regex(text, "(\\d)[.,][-\u2013]+(\\D*)$", r"\1\2")  # 12,- is 12
    parts = pc.extract_regex(_signed(text), _AMOUNT)
    sign, before, number, after = (
        pc.fill_null(pc.struct_field(parts, key), "")
        for key in ("sign", "before", "number", "after")
    )
    sides, index = distinct(pc.binary_join_element_wise(before, after, "0"))
    units = [_units.unit_label(*side.split("0", 1)) for side in sides.to_pylist()]
    has_unit = np.array([unit is not None for unit in units], dtype=bool)[index]
    bare = pc.binary_join_element_wise(sign, _signed(number), "")
    return pc.if_else(has_unit, bare, None), [unit or "" for unit in units], index


def _signed(text: pa.ChunkedArray) -> pa.ChunkedArray:
    """Rewrite typeset and accountants' minus signs: before the number, around it, or after it."""
    minus = "^[\u2212\u2013](.+)$|^\\((.+)\\)$|^(.+)-(\\pZ*[%\\p{Sc}])?$"
    return pc.replace_substring_regex(text, minus, r"-\1\2\3\4")


def _durations(text: pa.ChunkedArray, decimal: str, unit: float) -> Floats:
    text, index = distinct(pc.replace_substring_regex(text, _CENSORED, ""))
    likely = matches(text, _DURATION) & (pc.binary_length(text).to_numpy() < 80)
    if decimal == ",":
        text = pc.replace_substring_regex(text, r"(\d),(\d)", r"\1.\2")
    else:
        text = pc.replace_substring_regex(text, r"(\d),(\d{3})", r"\1\2")
    values = np.full(len(text), np.nan)
    values[likely] = [_units.duration(cell, unit) for cell in text.filter(likely).to_pylist()]
    return values[index]


def count_units(table: Table, name: str, decimal: str) -> Counter[str]:
    """Count the units among a column's sampled cells, each under its first spelling."""
    text = unwrap(table.text(name, table.sample))
    amounts = _amounts(text, is_missing(text, NO_NUMBER), decimal)
    # Zero needs no unit, so it says nothing about the others.
    counts = np.bincount(amounts.index[np.abs(amounts.values) > 0], minlength=len(amounts.units))
    spellings: dict[str, str] = {}
    found: Counter[str] = Counter()
    for unit, n in zip(amounts.units, counts.tolist(), strict=True):
        if n:
            found[spellings.setdefault(_units.unit_key(unit), unit)] += n
    return found


def find_unit(table: Table, name: str, decimal: str) -> str:
    """Return the unit of most of a column's numbers, or one in which to count its durations."""
    if _stores_time(table, name):
        return "seconds"
    if stores_numbers(table, name):
        return ""
    unit, n = max(count_units(table, name, decimal).items(), key=lambda u: u[1], default=("", 0))
    if _units.seconds_in(unit) or (not unit and 2 * n > len(table.sample)):
        return unit
    text = unwrap(table.text(name, table.sample))
    spans = text.filter(np.isfinite(_durations(text, decimal, 1)))
    if len(spans) > n:
        return "minutes" if matches(spans, r"^-?\d+:\d\d$").all() else "seconds"
    # The words of an answer such as "3 or more" go with one number, and a unit with many.
    amounts = _amounts(text, is_missing(text, NO_NUMBER), decimal)
    values = amounts.values[amounts.where(lambda u: _units.unit_key(u) == _units.unit_key(unit))]
    return unit if unit == "%" or _units.is_currency(unit) or len(set(values)) > 1 else ""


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
    if is_numeric(table, name) or pa.types.is_nested(table.cells[name].type):
        return None, None
    text = table.text(name, table.sample)
    if not matches(text, ",").any():
        # Most columns are settled at a glance, with no need to parse them.
        plain = matches(text, r"^\s*-?[\d.]*\s*$")
        if plain.mean() > 0.8 and matches(text, r"^\s*-?(0\.\d+|\d+\.(\d\d?|\d{4,}))$").any():
            return ".", None
        if not matches(text, r"\.").any():
            return None, None
    text = unwrap(text)
    bare = _split(text)[0]
    point, comma = matches(bare, _NUMBER["."]), matches(bare, _NUMBER[","])
    if 2 * (point | comma).sum() < (~is_missing(text, NO_NUMBER)).sum():
        return None, None
    if point.sum() != comma.sum():
        return "." if point.sum() > comma.sum() else ",", None
    doubtful = table.sample[point & comma & matches(bare, "[.,]")]
    return None, int(doubtful[0]) if len(doubtful) else None
