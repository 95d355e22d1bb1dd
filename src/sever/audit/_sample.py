"""A sample of the rows, seen as named columns whatever kind of container they came in."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp
from sklearn.feature_extraction.text import CountVectorizer

from sever._common import words as _words
from sever._common.types import Floats, Ints, Mask
from sever.audit._batch import Batch
from sever.audit._findings import Findings
from sever.columns import as_days, as_numbers, column_kind
from sever.gradients import Matrix

_KEPT_ROWS = 20_000
_GROUP_ROWS = 2_000
_CELLS = 20_000_000
# Of more numeric columns than this, only those in which a group differs most are looked at.
_MAX_NUMBERS = 200
_MAX_GROUPS = 20


@dataclass(frozen=True, eq=False)
class SampleColumn:
    """One column of the sample.

    Attributes
    ----------
    name : str
    kind : {"number", "date", "category", "text"}
    values : ndarray
        Floats with NaN, a date's being days since 1970, or else strings with None.
    place : int
        Its position in ``X``, or -1 for the target.
    """

    name: str
    kind: str
    values: np.ndarray
    place: int = -1

    def spell(self, value: Any, digits: int = 3) -> str:
        """Show one of the values in a sentence."""
        if self.kind == "number":
            return _words.number(value, digits)
        return _words.date(value) if self.kind == "date" else _words.quoted(value)

    @cached_property
    def words(self) -> tuple[np.ndarray, Any]:
        """A text column's vocabulary, and a sparse matrix that says which rows have each word."""
        counter = CountVectorizer(token_pattern=_words.WORD, binary=True)
        present = counter.fit_transform([text or "" for text in self.values])
        return counter.get_feature_names_out(), present.tocsr()


# Put this value in the column at this position; a function makes the new text from the old.
Edit = tuple[int, Any]


def adding(words: str) -> Callable[[str], str]:
    """The edit that puts these words at the end of a text."""
    return lambda text: f"{text} {words}"


def _width(X: Any) -> int:
    shape = getattr(X, "shape", (1,))
    return max(X.nnz // shape[0] if sp.issparse(X) else int(np.prod(shape[1:])), 1)


def share_of_budget(X: Any) -> float:
    """The share of the usual number of rows that can be held, if they are this wide."""
    return float(np.clip(_CELLS / (_KEPT_ROWS * _width(X)), 0.05, 1))


class Sample:
    """Some unflagged rows and some of each group: enough for shares, at a cost that has a bound.

    Parameters
    ----------
    batch : Batch
        All of the rows.
    found : Findings
    include : ndarray of int
        Rows that must be in the sample. Unless they are also drawn, they count in no share.

    Attributes
    ----------
    rows : ndarray of int
        The sample's positions in ``X``, increasing.
    groups : ndarray of int
        As in `Findings.all_groups`.
    weights : ndarray
        How many rows each one stands for.
    kept, ordinary : ndarray of bool
        Whether a row was not removed; and whether it was drawn from the unflagged rows.
    """

    def __init__(self, batch: Batch, found: Findings, include: Ints) -> None:
        X, shrink = batch.X, share_of_budget(batch.X)
        self.width = _width(X)
        per_group = min(_GROUP_ROWS, _KEPT_ROWS / max(len(found.members), 1))
        strata: list[tuple[Ints, float]] = [(np.flatnonzero(found.ordinary), _KEPT_ROWS)]
        strata += [(rows, per_group) for rows in found.members.values()]
        rng, weights = np.random.default_rng(0), np.zeros(len(batch))
        for rows, size in strata:
            drawn = rng.choice(rows, min(int(np.ceil(shrink * size)), len(rows)), replace=False)
            weights[drawn] = len(rows) / max(len(drawn), 1)
        self.rows = np.union1d(include, np.flatnonzero(weights))
        self.groups, self.weights = found.all_groups[self.rows], weights[self.rows]
        self.kept, self.ordinary = found.kept[self.rows], self.drawn(-1)
        self.X, self.y = batch.take(self.rows), np.asarray(batch.y)[self.rows]
        self._frame = None if sp.issparse(X) else _as_frame(self.X)
        self.n_columns: int = (self.X if self._frame is None else self._frame).shape[1]
        self.is_whole, self._kinds = True, batch.kinds
        self.embedded = batch.embedded
        self.columns = self._columns()

    def drawn(self, group: int) -> Mask:
        """Mark the rows that were drawn at random from a group."""
        return (self.groups == group) & (self.weights > 0)

    def column(self, name: str | int | None) -> SampleColumn | None:
        """Return a column by its name or position, or else the only one or the only text."""
        if name is None:
            texts = [c for c in self.columns if c.kind == "text" or self.n_columns == 1]
            return texts[0] if len(texts) == 1 else None
        if isinstance(name, str):
            names = [] if self._frame is None else list(map(str, self._frame.columns))
            return self.column(names.index(name)) if name in names else None
        if not 0 <= name < self.n_columns:
            return None
        if self._frame is None:
            return SampleColumn(f"x{name}", "number", self.X[:, [name]].toarray().ravel(), name)
        return _read_column(self._frame.iloc[:, name], name, self._kinds)

    def _columns(self) -> list[SampleColumn]:
        if self._frame is None:
            places = self._telling(self.X)
            block = self.X[:, places].toarray().astype(np.float64)
            return [SampleColumn(f"x{j}", "number", block[:, i], j) for i, j in enumerate(places)]
        is_number = np.array([dtype.kind in "fiu" for dtype in self._frame.dtypes])
        # One dimension of an embedding means nothing to a reader.
        dimensions = [name for names in self.embedded.values() for name in names]
        self.is_whole = all(name in self._frame for name in self.embedded)
        places = np.flatnonzero(is_number & ~self._frame.columns.isin(dimensions))
        numbers = self._frame.iloc[:, places].to_numpy(np.float64, na_value=np.nan)
        places = np.union1d(places[self._telling(numbers)], np.flatnonzero(~is_number))
        columns = [_read_column(self._frame.iloc[:, j], int(j), self._kinds) for j in places]
        self.is_whole &= all(columns)
        return list(filter(None, columns))

    def _telling(self, numbers: Any) -> Ints:
        """The columns in which the groups' means are furthest from the unflagged rows'."""
        if numbers.shape[1] <= _MAX_NUMBERS:
            return np.arange(numbers.shape[1])
        self.is_whole = False
        matrix = Matrix(numbers if sp.issparse(numbers) else np.nan_to_num(numbers))
        gaps = np.zeros(numbers.shape[1])
        with np.errstate(all="ignore"):
            usual = matrix.mean(self.ordinary.astype(float))
            squares = matrix.column_squares(np.full(len(self.rows), 1 / len(self.rows)))
            spread = np.sqrt(squares - matrix.mean(np.ones(len(self.rows))) ** 2)
            for number in (
                pd.Series(self.groups[self.groups >= 0]).value_counts().index[:_MAX_GROUPS]
            ):
                members = self.groups == number
                gap = np.abs(matrix.mean(members.astype(float)) - usual) / spread
                gaps = np.fmax(gaps, np.where(spread > 0, gap, 0) * min(members.sum(), 10) ** 0.5)
        return np.sort(np.argsort(-gaps, kind="stable")[:_MAX_NUMBERS])

    def cell(self, row: int, place: int) -> Any:
        """Return a value in the type that the model takes."""
        return self.X[row, place] if self._frame is None else self._frame.iloc[row, place]

    def edited(self, rows: Ints, edits: Sequence[Sequence[Edit]]) -> Any:
        """Return a copy of these rows, each with its own edits, in the original container."""
        cells = [(i, place, value) for i, some in enumerate(edits) for place, value in some]
        if self._frame is None:
            X = sp.csr_array(self.X[rows], dtype=np.float64)
            if cells:
                at, places, values = map(np.array, zip(*cells, strict=True))
                where = at.astype(np.int32), places.astype(np.int32)
                X = X + sp.csr_array((values - X[where], where), shape=X.shape)
            return type(self.X)(X)
        by_place: dict[int, dict[int, Any]] = defaultdict(dict)
        for i, place, value in cells:
            by_place[place][i] = value
        frame = self._frame.iloc[rows].reset_index(drop=True)
        for place, new in by_place.items():
            column = frame.iloc[:, place].tolist()
            for i, value in new.items():
                old = column[i]
                column[i] = value(old if isinstance(old, str) else "") if callable(value) else value
            frame.isetitem(place, pd.Series(column, dtype=object).astype(frame.dtypes.iloc[place]))
        return _like(self.X, frame)


def _as_frame(X: Any) -> pd.DataFrame:
    X = X.to_pandas() if hasattr(X, "to_pandas") else X
    if isinstance(X, pd.DataFrame):
        return X
    if isinstance(X, pd.Series):
        return X.to_frame("text" if X.name is None else X.name)
    if isinstance(X[0], str | bytes):
        return pd.DataFrame({"text": list(X)})
    if isinstance(X[0], dict):
        return pd.DataFrame(list(X))
    cells = X if isinstance(X, np.ndarray) else np.array(X, dtype=object)
    return pd.DataFrame(cells.reshape(len(X), -1)).infer_objects().add_prefix("x")


def _like(X: Any, frame: pd.DataFrame) -> Any:
    """Undo `_as_frame`."""
    if isinstance(X, pd.DataFrame):
        return frame
    if hasattr(X, "to_pandas") or isinstance(X, pd.Series):
        return type(X)(frame if hasattr(X, "columns") else frame.iloc[:, 0])
    if isinstance(X[0], dict):
        rows = frame.to_dict("records")
        return [{key: cell for key, cell in row.items() if cell == cell} for row in rows]
    cells = frame.to_numpy().reshape(-1, *np.shape(X[0]))
    return cells if isinstance(X, np.ndarray) else cells.tolist()


def _read_column(cells: pd.Series, place: int, kinds: Mapping[str, str]) -> SampleColumn | None:
    """Return None for a kind that words cannot describe, such as an embedding."""
    name = str(cells.name)
    kind = kinds.get(name) or column_kind(cells)
    if kind in ("category", "text"):
        strings = cells.astype(object).map(str).to_numpy(dtype=object, copy=True)
        strings[cells.isna().to_numpy()] = None
        return SampleColumn(name, kind, strings, place)
    if kind not in ("number", "date"):
        return None
    if cells.dtype.kind not in "fiu":
        return SampleColumn(name, kind, (as_days if kind == "date" else as_numbers)(cells), place)
    # A number too large to learn from is still one to show.
    numbers: Floats = cells.to_numpy(np.float64, na_value=np.nan)
    return SampleColumn(name, kind, np.where(np.isfinite(numbers), numbers, np.nan), place)
