"""From described columns to a matrix, with stock transformers only."""

import re
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
from sklearn.compose import ColumnTransformer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler

from sever._common.types import Floats
from sever._common.words import WORD
from sever.columns._column import Column, input_columns

MAX_WORDS = 20_000


def column_features(
    columns: Sequence[Column], taken: Collection[str], *, dense: bool = False
) -> ColumnTransformer:
    """Return an unfitted transformer for a frame of these columns' `input_columns`.

    Numbers are standardised, which is linear and so leaves an outlier as far out as it was.
    A missing number becomes the mean, and sets an indicator. Categories are one-hot, and text is
    TF-IDF. An embedding keeps its geometry, and its step learns nothing: the column describes it.
    The output is sparse when mostly zero; `dense` is for learners that cannot take that.
    """
    inputs = [i for c in columns if c.kind != "embedding" for i in input_columns(c, taken)]
    steps: list[tuple[str, Any, Any]] = []
    if numbers := [column.name for column in inputs if column.kind == "number"]:
        fill = SimpleImputer(add_indicator=True, keep_empty_features=True)
        # Scaling first leaves the indicators at 0 and 1, where a rare one is no outlier.
        steps.append(("number", Pipeline([("scale", StandardScaler()), ("fill", fill)]), numbers))
    if categories := [column for column in inputs if column.kind == "category"]:
        levels = [list(column.categories) for column in categories]
        # Bytes, since the indicators are spelled out in full before they join the numbers.
        encoder = OneHotEncoder(categories=levels, handle_unknown="ignore", dtype=np.uint8)
        steps.append(("category", encoder, [column.name for column in categories]))
    for i, column in enumerate((c for c in inputs if c.kind == "text"), 1):
        words = TfidfVectorizer(
            preprocessor=_generalise, token_pattern=WORD, max_features=MAX_WORDS, sublinear_tf=True
        )
        steps.append((f"text{i}", words, column.name))
    for i, column in enumerate((c for c in columns if c.kind == "embedding"), 1):
        place = {"center": np.array(column.center), "scale": column.scale}
        shift = FunctionTransformer(_centered, kw_args=place, feature_names_out="one-to-one")
        steps.append((f"embedding{i}", shift, [c.name for c in input_columns(column, taken)]))
    return ColumnTransformer(steps, sparse_threshold=0.0 if dense else 0.3)


def _generalise(text: str) -> str:
    """A phone or order number never comes again, but its length does, and says what it is."""
    return re.sub(r"\d{5,}", lambda digits: "0" * len(digits[0]), text.lower())


def _centered(vectors: Any, center: Floats, scale: float) -> Floats:
    """A missing vector lies at the centre."""
    return np.nan_to_num((np.asarray(vectors, dtype=np.float64) - center) / scale, copy=False)
