"""Rows that sum up other rows: totals, subtotals and averages.

"Average" is also a grade and "Total" a brand, so a word alone is rarely enough. Such a row is
skipped if its numbers are the sums or means of the rows above, or if it cannot be data.
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from sever._common.types import Floats, Ints, Mask
from sever.tables import _numbers
from sever.tables._cells import NO_NUMBER, is_missing, matches, trim
from sever.tables._errors import TableError, on_lines, quote
from sever.tables._table import Table

_CERTAIN = r"(?:sub[- ]?|sous-|grand )totals?|zwischensumme|gesamt(?:summe|ergebnis)"
_WORD = (
    rf"{_CERTAIN}|totals?|totale|totaal|sum|summe|gesamt|ergebnis|итого|合計|合计|"
    r"averages?|avg|mean|median|overall|mittelwert|durchschnitt|moyenne|promedio"
)
_LABEL = rf"(?i)^\s*(?:(?:{_WORD})(?:[ :]+\S+){{0,4}}:?|(?:\S+ ){{1,3}}\(?(?:{_WORD})[:)]?)\s*$"
# These count only beside one of the words above, since Max is also a name.
_STATISTIC = (
    rf"(?i)^(?:{_WORD}|min(?:imum)?|max(?:imum)?|count|n|sd|(?:st\w*\.? ?)dev\w*|std)[.:]?$"
)
_NO_LABEL = "(?i)^(?:all(?: .*)?|\u03a3)?$"
_VALUE = r"^\D{0,4}\d"
_COLUMNS = 30
_CLOSING = 10


def without_totals(table: Table) -> Table:
    """Return the table's other rows, and note the ones that were skipped."""
    if len(table) < 3:
        return table
    rows = _by_label(table)
    last = np.arange(len(table))[::-1][:_CLOSING]
    labels = trim(table.text(table.names[0], last))
    statistics = last[np.logical_and.accumulate(matches(labels, _STATISTIC))]
    if len(statistics) < len(last) and np.isin(statistics, rows).any():
        rows = np.union1d(rows, statistics)
    elif not len(rows) and matches(labels, _NO_LABEL)[0] and _ends_with_sums(table):
        rows = last[:1]
    if len(rows) in (0, len(table)):
        return table
    label = " ".join(table.to_frame(table.names[:3], rows[:1]).iloc[0]).strip()
    table.notes.append(
        f"Skipped {on_lines(table.lines[rows])} as a total or average ({quote(label)}); "
        "to keep such a row, give it another label."
    )
    return table.take(np.delete(np.arange(len(table)), rows))


def _by_label(table: Table) -> Ints:
    rows, labels = _labelled(table)
    if not len(rows):
        return rows
    names = labels["text"].str.lower().str.strip(" :")
    is_word = names.str.fullmatch(_WORD).to_numpy(bool)

    adds_up = _add_up(table, rows)
    # Now and then a true row is near the mean, but not most of those with its label.
    words = names.str.extract(f"({_WORD})")[0].to_numpy(object)
    is_habit = pd.Series(adds_up).groupby(words).transform("mean").to_numpy() >= 0.8

    is_closing = rows == np.arange(len(table) - len(rows), len(table))
    is_no_data = (
        (is_closing & ~names.duplicated(keep=False).to_numpy())
        | names.str.fullmatch(_CERTAIN).to_numpy(bool)
        | labels["among values"].to_numpy(bool)
    )
    is_no_data &= labels["first"].to_numpy(bool) & (_count_words(table, rows) <= 1)

    return rows[(is_habit & (adds_up | is_word)) | (is_word & is_no_data)]


def _labelled(table: Table) -> tuple[Ints, pd.DataFrame]:
    """Find the rows with such a word in their first filled cell, or in one of the first three."""
    found = []
    is_blank = np.ones(len(table), dtype=bool)
    for j, (name, text) in enumerate(table.cells.items()):
        if j >= 3 and not is_blank.any():
            break
        if len(rows := np.flatnonzero(matches(text, _LABEL) & (is_blank | (j < 3)))):
            others = trim(table.text(name, np.setdiff1d(table.sample, rows)))
            is_value = matches(others, r"^\PL*\d")[~is_missing(others)]
            facts = {"first": is_blank[rows], "among values": is_value.sum() > 0.9 * len(is_value)}
            found.append(pd.DataFrame({"text": text.take(rows).to_pylist(), **facts}, rows))
        is_blank &= pc.equal(pc.utf8_trim_whitespace(text), "").to_numpy()
    if not found:
        return np.empty(0, dtype=np.int64), pd.DataFrame()
    labels = pd.concat(found).groupby(level=0).first()
    return labels.index.to_numpy(), labels


def _count_words(table: Table, rows: Ints) -> Ints:
    texts = (trim(table.text(name, rows)) for name in table.names[:_COLUMNS])
    return np.sum([~matches(text, _VALUE) & ~is_missing(text, NO_NUMBER) for text in texts], axis=0)


def _add_up(table: Table, rows: Ints) -> Mask:
    """Whether at least half of each row's numbers sum up the rows above it, or all rows."""
    n_numbers, n_fitting = np.zeros((2, len(rows)), dtype=int)
    for values in _number_columns(table, rows):
        counts = np.abs(values[rows]) > 0
        n_numbers += counts
        n_fitting += counts & _fits(values, rows)
    return (n_fitting > 0) & (2 * n_fitting >= n_numbers)


def _ends_with_sums(table: Table) -> bool:
    """Whether each number of the last row is the sum of its column, which no true row is."""
    fitting = [
        # Among a few values, or zeros and a one, it would happen by chance.
        np.sum(np.abs(values) > 0) > _CLOSING
        and np.isclose(np.nansum(values[:-1]), values[-1], 1e-3)
        for values in _number_columns(table, np.array([len(table) - 1]))
    ]
    return bool(fitting) and all(fitting)


def _number_columns(table: Table, rows: Ints) -> Iterator[Floats]:
    """Yield the whole of each column in which one of these rows has a number."""
    for name in table.names[:_COLUMNS]:
        if not matches(table.text(name, rows), _VALUE).any():
            continue
        try:
            mark = _numbers.decimal_mark(table, name)
        except TableError:  # the column may yet be ignored
            continue
        yield _numbers.parse_numbers(
            table, name, mark, _numbers.find_unit(table, name, mark)
        ).values


def _fits(values: Floats, rows: Ints) -> Mask:
    is_data = np.ones(len(values), dtype=bool)
    is_data[rows] = False
    known = is_data & np.isfinite(values)
    if not known.any():
        return np.zeros(len(rows), dtype=bool)
    sums, sizes = np.r_[0, np.where(known, values, 0).cumsum()], np.r_[0, known.cumsum()]
    # A block starts after the last such row that has data between it and this one.
    above = is_data.cumsum()[rows]
    starts = np.r_[0, rows][np.searchsorted(above, above)]
    block, size = sums[rows] - sums[starts], np.maximum(sizes[rows] - sizes[starts], 1)
    # Wide enough for a rounded mean, and narrow enough that few true values fall inside.
    slack = 0.02 * np.ptp(np.percentile(values[known], [25, 75]))
    options = block, block / size, sums[-1], sums[-1] / sizes[-1]
    return np.any([np.abs(values[rows] - option) < slack for option in options], axis=0)
