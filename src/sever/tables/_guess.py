"""What one column of a table holds, once its spellings are read as values."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sever._common.types import Floats
from sever.columns import column_kind, is_string
from sever.tables import _cells, _dates, _numbers
from sever.tables._table import Table

_FORMULA_ERROR = r"^#[\p{Lu}/0]+[!?]$"
# As many steps as a rating scale or a list of sizes has.
_SCALE = 12


@dataclass(eq=False)
class Guess:
    """A column's kind and spelling, each worked out once, from a sample of the rows."""

    table: Table
    name: str

    @cached_property
    def kind(self) -> str:
        """As `column_kind`, where text that spells dates or numbers counts as those."""
        if not is_string(self.table.cells[self.name].type):
            return column_kind(self.table.cells[self.name])
        if _dates.look_like_dates(_cells.unwrap(self._text)):
            return "date"
        if self._holds_numbers():
            return "number"
        return column_kind(self._text.filter(~_cells.is_missing(self._text)))

    @cached_property
    def mark(self) -> str:
        return _numbers.decimal_mark(self.table, self.name)

    @cached_property
    def unit(self) -> str:
        return _numbers.find_unit(self.table, self.name, self.mark)

    @cached_property
    def mixed_units(self) -> list[str]:
        """The units of a column that would be numbers but for them, the commonest first."""
        if not is_string(self.table.cells[self.name].type) or len(pc.unique(self._text)) <= _SCALE:
            return []
        units = _numbers.count_units(self.table, self.name, self.mark)
        n_filled = np.sum(~_cells.is_missing(self._text, (*_cells.NO_NUMBER, "0")))
        # House numbers and seats have letters too, but more of them than a quantity has units.
        is_mixed = 2 <= len(units) <= 5 and units.total() >= 0.8 * n_filled
        return [unit or "no unit" for unit, _ in units.most_common()] if is_mixed else []

    def numbers(self) -> Floats:
        """Read the whole column as numbers."""
        if len(self.table.sample) == len(self.table):
            return self._sampled.values
        return _numbers.parse_numbers(self.table, self.name, self.mark, self.unit).values

    def has_words(self) -> bool:
        """Whether any cell of the whole column is filled with something other than a number."""
        text = _cells.trim(self.table.text(self.name, np.flatnonzero(np.isnan(self.numbers()))))
        is_gap = _cells.is_missing(text, _cells.NO_NUMBER) | _cells.matches(text, _FORMULA_ERROR)
        return not is_gap.all()

    def reason_to_leave_out(self) -> str | None:
        """Return one of the reasons in `Schema.left_out`, or None if the column is of use."""
        if self.kind == "embedding":
            return None
        if self.kind == "number":
            values = self._sampled.values
            if np.any(values % 1 > 0) and np.nanmin(values) < np.nanmax(values):
                return None
            values = self.numbers()
            if np.isnan(values).all():
                return "empty"
            if np.ptp(values) == 0:
                return "constant"
            if self.unit or self.table.format == "npz":
                return None
            # A header leaves its first cell empty above a frame's index.
            is_index = self.table.header is not None and self.name == "column 1"
            kind = column_kind(values, ids=True, name="index" if is_index else self.name)
            return "id" if kind == "id" else None

        text = _cells.trim(self.table.text(self.name))
        filled = text.filter(~_cells.is_missing(text))
        if len(filled) == 0:
            return "empty"
        if len(filled) == len(text) and len(pc.unique(filled)) == 1:
            return "constant"
        if self.kind == "category" and column_kind(filled.dictionary_encode(), ids=True) == "id":
            return "mixed units" if self.mixed_units else "id"
        return None

    @cached_property
    def _text(self) -> pa.ChunkedArray:
        return _cells.trim(self.table.text(self.name, self.table.sample))

    @cached_property
    def _sampled(self) -> _cells.Parsed:
        return _numbers.parse_numbers(
            self.table, self.name, self.mark, self.unit, self.table.sample
        )

    def _holds_numbers(self) -> bool:
        if not _cells.matches(self._text, r"^\D{0,12}\d").any():  # spares words the long patterns
            return False
        parsed = self._sampled
        unread = parsed.having("unreadable", "other unit")
        # However many formulas failed, their errors are no sign of categories.
        n_unread = unread.any() and np.sum(unread & ~_cells.matches(self._text, _FORMULA_ERROR))
        n_read = np.isfinite(parsed.values).sum()
        if n_read == parsed.having("censored").sum():
            return False
        if n_unread <= 1:
            return bool(n_read > n_unread)
        if len(pc.unique(self._text)) <= _SCALE:  # 1, 2, 3, "4 or more" is no slip of the pen
            return bool(n_unread <= max(2, 0.03 * n_read) and n_read >= 4 * n_unread)
        return bool(n_read >= 3 * n_unread)
