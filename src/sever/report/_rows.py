"""An audit's rows as the cells of a table."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from sever._common.types import Ints
from sever._common.words import number, plain
from sever.audit import Audit
from sever.report._origin import Origin

_MAX_CELL = 1000
_MAX_COLUMNS = 30
_LONG = 30
# About 4 MB of thumbnails.
_MAX_PICTURES = 1000


class Cell(NamedTuple):
    """A cell's text, its CSS classes, what it sorts by if not by its text, and any picture."""

    text: str
    style: str = ""
    order: str = ""
    image: str = ""


@dataclass(frozen=True)
class Grid:
    """Rows as they are shown.

    Attributes
    ----------
    headings : list of Cell
    rows : list of tuple of Cell
    has_odd : bool
        Whether any cell is marked.
    n_hidden : int
        The columns that the model reads and that are not shown.
    """

    headings: list[Cell]
    rows: list[tuple[Cell, ...]]
    has_odd: bool
    n_hidden: int


def lay_out(audit: Audit, table: pd.DataFrame, origin: Origin | None, is_flagged: bool) -> Grid:
    """Set these rows' cells beside what identifies them and what the model makes of them."""
    details, rows = audit._details, table.index.to_numpy()
    if not len(rows):
        return Grid([], [], False, 0)
    labels = origin.labels(rows) if origin and origin.labels else _labels(audit, rows)
    spelled = origin.cells(rows) if origin and origin.cells else pd.DataFrame()
    blame = [details.blame.get(row) for row in rows.tolist()]
    odd = details.odd_cells | {
        (row, name) for row, one in details.blame.items() for name in one.columns
    }

    def given(name: str, values: Any) -> tuple[str, list[Cell]]:
        is_number = np.asarray(values).dtype.kind in "fiu"
        cells = zip(rows.tolist(), spelled.get(name, values), values, strict=True)
        return name, [
            _cell(_text(text), value, is_number, (row, name) in odd) for row, text, value in cells
        ]

    def rounded(name: str, values: np.ndarray) -> tuple[str, list[Cell]]:
        if values.dtype.kind != "f":
            return name, [_cell(_text(value), value, values.dtype.kind in "iu") for value in values]
        return name, [_cell(number(value), value, True) for value in values]

    columns = [(str(name), [_cell(_text(v)) for v in values]) for name, values in labels.items()]
    for images in (origin.pictures(rows[:_MAX_PICTURES]) if origin else {}).values():
        images += [""] * (len(rows) - len(images))
        columns.append(("picture", [Cell("", "picture", image=image) for image in images]))
    if is_flagged:
        columns.append(("group", [_group(audit, row) for row in rows]))
    columns += [
        rounded("score", audit.scores[rows]),
        given(details.target, details.actual[rows]),
    ]
    if not pd.isna(details.predicted).all():
        columns.append(rounded("model expects", details.predicted[rows]))
    if any(blame):
        columns.append(("likely fault", [_cell(one.sentence if one else "") for one in blame]))
    columns += [given(str(name), values) for name, values in table.items()]
    if is_flagged:
        # A column that the model ignores, such as an address, may be just what a reviewer needs.
        others = [name for name in spelled if name not in {*table, *labels, details.target}]
        room = max(_MAX_COLUMNS - table.shape[1], 0)
        columns += [given(name, spelled[name]) for name in others[:room]]

    return Grid(
        [Cell(plain(name), "number" * ("number" in cells[0].style)) for name, cells in columns],
        list(zip(*(cells for _, cells in columns), strict=True)),
        any("odd" in cell.style for _, cells in columns for cell in cells),
        max(details.n_columns - table.shape[1], 0),
    )


def _labels(audit: Audit, rows: Ints) -> pd.DataFrame:
    index = audit._details.index
    labels = {index.name or "row": list(map(str, index[rows]))}
    for one in audit._details.sources:
        labels[one.heading] = one.table["name"].loc[one.codes[rows]].tolist()
    return pd.DataFrame(labels)


def _group(audit: Audit, row: int) -> Cell:
    if audit.groups[row] >= 0:
        return Cell(f"suspect {audit.groups[row]}", "suspect")
    return Cell(f"review {audit.review_groups[row]}", "review")


def _cell(text: str, value: Any = None, is_number: bool = False, is_odd: bool = False) -> Cell:
    style = "number" if is_number else "long" if len(text) > _LONG else ""
    order = _text(value) if is_number or style != "long" else ""
    return Cell(text, f"{style} odd".lstrip() if is_odd else style, order * (order != text))


def _text(value: Any) -> str:
    if isinstance(value, str):
        return plain(value, _MAX_CELL)
    if pd.isna(value):
        return ""
    if isinstance(value, float | np.floating):
        return f"{value:.0f}" if 1e6 <= abs(float(value)) < 1e15 else f"{value:.7g}"
    return plain(value, _MAX_CELL)
