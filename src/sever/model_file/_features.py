"""What `make_features` learned, as plain numbers, and the same features made from those."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import TransformerMixin
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.preprocessing import normalize

from sever._common.types import Floats, Ints
from sever.model_file._fixed import Arrays, Fixed, finite
from sever.tables import Schema, make_features


class StoredFeatures(TransformerMixin, Fixed):
    """Turns the X of `apply_schema` into a matrix. Parts that do not fit the schema raise.

    Parameters
    ----------
    schema : Schema
    facts : mapping
        "gaps" lists the numbers that have an indicator, "words" holds each text step's vocabulary,
        and "sparse" says which kind of matrix comes out. A sparse file has none.
    arrays : mapping of str to ndarray
        "mean", "scale" and "fill" for the numbers, and "text1-idf" and so on for the texts.

    Attributes
    ----------
    moments : dict of str to (float, float)
        Each number's mean and standard deviation in the rows that were learned from.
    """

    def __init__(self, schema: Schema, facts: Mapping[str, Any], arrays: Arrays) -> None:
        self.schema, self.facts, self.arrays = schema, facts, arrays
        self.moments: dict[str, tuple[float, float]] = {}
        self._steps: list[tuple[Callable[[Any], Any], Any]] = []
        if schema.sparse_width is not None:
            self._factors = finite(1 / arrays["scale"].reshape(schema.sparse_width))
            return
        for name, step, columns in make_features(schema).transformers:
            self._steps.append((self._step(name, step, columns), columns))

    @classmethod
    def of(cls, schema: Schema, fitted: Any) -> "StoredFeatures":
        """Read the documented attributes of a fitted `make_features`."""
        if schema.sparse_width is not None:
            return cls(schema, {}, {"scale": fitted.scale_})
        facts: dict[str, Any] = {"gaps": [], "words": {}, "sparse": bool(fitted.sparse_output_)}
        arrays: dict[str, Floats] = {}
        for name, step, columns in fitted.transformers_:
            if name == "number":
                scale, fill = step["scale"], step["fill"]
                facts["gaps"] = [columns[j] for j in fill.indicator_.features_]
                arrays |= {"mean": scale.mean_, "scale": scale.scale_, "fill": fill.statistics_}
            elif name.startswith("text"):
                facts["words"][name] = step.get_feature_names_out().tolist()
                arrays[f"{name}-idf"] = step.idf_
        return cls(schema, facts, arrays)

    def transform(self, X: Any) -> Any:
        """Return the features of these rows."""
        if self.schema.sparse_width is not None:
            X = sparse.csr_matrix(X, dtype=np.result_type(X.dtype, np.float32), copy=True)
            X.data *= self._factors[X.indices]
            return X
        blocks = [step(X[columns]) for step, columns in self._steps]
        if self.facts["sparse"]:
            return sparse.hstack(list(map(sparse.csr_matrix, blocks)), "csr", dtype=np.float64)
        dense = [block.toarray() if sparse.issparse(block) else block for block in blocks]
        return np.hstack(dense, dtype=np.float64)

    def _step(self, name: str, unfitted: Any, columns: Any) -> Callable[[Any], Any]:
        if name == "number":
            keys = ("mean", "scale", "fill")
            mean, scale, fill = (self.arrays[key].reshape(len(columns)) for key in keys)
            # A column that is empty in all the kept rows has NaN for both, and is always filled.
            if np.isinf([mean, scale]).any() or (scale <= 0).any():
                raise ValueError("a column has no scale")
            self.moments = dict(zip(columns, zip(mean, scale, strict=True), strict=True))
            gaps = np.flatnonzero(pd.Index(columns).isin(self.facts["gaps"]))
            return partial(_numbers, mean=mean, scale=scale, fill=finite(fill), gaps=gaps)
        if name == "category":
            return partial(_indicators, levels=list(map(pd.Index, unfitted.categories)))
        if name.startswith("text"):
            words = list(map(str, self.facts["words"][name]))
            idf = finite(self.arrays[f"{name}-idf"].reshape(len(words)))
            counter = CountVectorizer(analyzer=unfitted.build_analyzer(), vocabulary=words)
            return partial(_tf_idf, counter=counter, idf=idf)
        if name.startswith("embedding"):
            # It learns nothing, as the schema holds the centre and the scale.
            return partial(unfitted.func, **unfitted.kw_args)
        raise NotImplementedError(f"A model file cannot hold the features {name!r}.")


def _numbers(cells: pd.DataFrame, mean: Floats, scale: Floats, fill: Floats, gaps: Ints) -> Floats:
    values = cells.to_numpy(np.float64) - mean
    values /= scale
    missing = np.isnan(values)
    np.copyto(values, fill, where=missing)
    return np.hstack([values, missing[:, gaps]]) if len(gaps) else values


def _indicators(cells: pd.DataFrame, levels: list[pd.Index]) -> Any:
    blocks = []
    for (_, values), known in zip(cells.items(), levels, strict=True):
        # An unknown category has the code -1, and so takes the last row, which is empty.
        table = sparse.eye(len(known) + 1, len(known), dtype=np.uint8, format="csr")
        blocks.append(table[known.get_indexer(values)])
    return sparse.hstack(blocks, "csr")


def _tf_idf(texts: pd.Series, counter: CountVectorizer, idf: Floats) -> Any:
    weights = counter.transform(texts).astype(np.float64)
    weights.data = (np.log(weights.data) + 1) * idf[weights.indices]
    return normalize(weights, copy=False)


def stand_in(schema: Schema) -> Any:
    """One row in the form of `apply_schema`'s X."""
    if schema.sparse_width is not None:
        return sparse.eye(1, schema.sparse_width, format="csr")
    return pd.DataFrame(
        {c.name: [""] if c.kind in ("category", "text") else [0.0] for _, c in schema.inputs()}
    )
