"""Features for a pandas or Polars frame, whatever its columns hold."""

from collections import Counter
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.pipeline import Pipeline

from sever._common.words import listed, quoted
from sever.columns._cells import as_arrow, as_days, as_numbers, as_text, as_vectors, vector_width
from sever.columns._column import (
    ABSENT,
    MAX_CATEGORIES,
    OTHER,
    Column,
    date_parts,
    embedding_column,
    input_columns,
    input_values,
)
from sever.columns._features import column_features
from sever.columns._kinds import column_kind


def is_frame(X: Any) -> bool:
    """Whether this is a pandas or Polars frame in memory."""
    return isinstance(X, pd.DataFrame) or hasattr(X, "get_columns")


def frame_columns(frame: Any) -> list[tuple[str, Any]]:
    """Return the name and the Series of each column of a pandas or Polars frame."""
    if isinstance(frame, pd.DataFrame):
        return [(str(name), cells) for name, cells in frame.items()]
    return [(cells.name, cells) for cells in frame.get_columns()]


def frame_features(frame: Any, *, dense: bool = False) -> Pipeline:
    """Return an unfitted transformer from frames like this one to a matrix.

    The kinds and categories are settled here, so that every fit on some of the rows reads the
    columns alike. Strings that only tell rows apart give no features. Numbers always do, since a
    running count may be what the caller wants to learn from.

    Parameters
    ----------
    frame : pandas or Polars DataFrame
    dense : bool
        For learners that take no sparse matrix.

    Returns
    -------
    Pipeline
        The steps "columns", a `FrameReader`, and "features", from `column_features`.
    """
    named = frame_columns(frame)
    names = tuple(name for name, _ in named)
    if repeated := [quoted(name) for name, n in Counter(names).items() if n > 1]:
        raise ValueError(f"X has several columns called {listed(repeated[:5])}; rename them.")
    described = (_describe(name, as_arrow(cells)) for name, cells in named)
    columns = tuple(column for column in described if column is not None)
    if not columns:
        raise ValueError(
            "X has no column to learn from, as strings that differ in nearly every row are ids; "
            "give it numbers, dates, text or categories that repeat."
        )
    features = column_features(columns, names, dense=dense)
    return Pipeline([("columns", FrameReader(columns, names)), ("features", features)])


def _describe(name: str, cells: pa.ChunkedArray) -> Column | None:
    kind = column_kind(cells)
    if kind == "date":
        return Column(name, kind, parts=date_parts(as_days(cells)))
    if kind == "embedding":
        width = vector_width(cells)
        return embedding_column(name, as_vectors(cells, width)) if width else None
    if kind != "category":
        return Column(name, kind)
    if column_kind(cells, ids=True) == "id":
        return None
    counts = as_text(cells).to_pandas().value_counts().sort_index()
    filled = counts.drop("", errors="ignore").sort_values(ascending=False, kind="stable")
    extra = [ABSENT] * ("" in counts.index) + [OTHER] * (len(filled) > MAX_CATEGORIES)
    categories = dict.fromkeys(sorted(filled.index[:MAX_CATEGORIES]) + extra)
    return Column(name, kind, tuple(categories))


class FrameReader(TransformerMixin, BaseEstimator):
    """Turn a frame into the floats, categoricals and strings that `column_features` takes.

    Parameters
    ----------
    columns : tuple of Column
        Those that give features. A later frame may have them in another order, and more.
    names : tuple of str
        Every column of the first frame in order, to place those of an array.
    """

    def __init__(self, columns: tuple[Column, ...], names: tuple[str, ...]) -> None:
        self.columns = columns
        self.names = names

    def fit(self, X: Any, y: Any = None) -> Self:
        self.n_features_in_ = len(self.names)
        self.feature_names_in_ = np.array(self.names, dtype=object)
        return self

    def transform(self, X: Any) -> pd.DataFrame:
        found = dict(frame_columns(X if is_frame(X) else pd.DataFrame(X, columns=self.names)))
        if absent := [quoted(c.name) for c in self.columns if c.name not in found]:
            raise ValueError(f"X lacks {listed(absent[:5])}, which the model was fitted on.")
        values = (v for c in self.columns for v in input_values(c, _values(c, found[c.name])))
        return pd.DataFrame(dict(zip(self.get_feature_names_out(), values, strict=True)))

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        names = [i.name for column in self.columns for i in input_columns(column, self.names)]
        return np.array(names, dtype=object)


def _values(column: Column, cells: Any) -> Any:
    cells = as_arrow(cells)
    if column.kind == "text":
        return as_text(cells)
    if column.kind == "category":
        text = as_text(cells)
        codes = pc.fill_null(pc.index_in(text, pa.array(column.categories, pa.string())), -2)
        return np.where(pc.equal(text, "").to_numpy(), -1, codes.to_numpy())
    if column.kind == "embedding":
        values = as_vectors(cells, len(column.center))
    else:
        values = as_numbers(cells) if column.kind == "number" else as_days(cells)
    gaps = np.flatnonzero(np.isnan(values).reshape(len(cells), -1 if len(cells) else 0).all(axis=1))
    if len(gaps) and pa.types.is_floating(cells.type):
        if np.isinf(cells.take(gaps).to_numpy()).any():
            raise ValueError(
                f"The column {quoted(column.name)} of X holds infinity; mend it, or make it a gap."
            )
    elif len(gaps):
        text = pc.utf8_trim_whitespace(as_text(cells.take(gaps)))
        if len(wrong := text.filter(pc.not_equal(text, ""))):
            raise ValueError(
                f"The {column.kind} column {quoted(column.name)} of X holds "
                f"{quoted(wrong[0].as_py())}, unlike its other cells; mend it, or make it a gap."
            )
    return values
