"""From typed columns to a matrix, with stock transformers only."""

import re
from typing import Any

import numpy as np
from sklearn.compose import ColumnTransformer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from sever._common.words import WORD
from sever.tables._schema import Schema

MAX_WORDS = 20_000


def make_features(schema: Schema, *, dense: bool = False) -> ColumnTransformer | StandardScaler:
    """Return an unfitted transformer for the X of `apply_schema`.

    Numbers are standardised, which is linear and so leaves an outlier as far out as it was.
    A missing number becomes the mean, and sets an indicator. Categories are one-hot, and text is
    TF-IDF. The output is sparse when mostly zero; `dense` is for learners that cannot take that,
    and has no effect on a file that was sparse already, which only needs a scaler.
    """
    if schema.sparse_width is not None:
        # A ColumnTransformer would store an entry for each of what may be millions of columns.
        return StandardScaler(with_mean=False)

    columns = [column for _, column in schema.inputs()]
    steps: list[tuple[str, Any, Any]] = []
    if numbers := [column.name for column in columns if column.kind == "number"]:
        fill = SimpleImputer(add_indicator=True, keep_empty_features=True)
        # Scaling first leaves the indicators at 0 and 1, where a rare one is no outlier.
        steps.append(("number", Pipeline([("scale", StandardScaler()), ("fill", fill)]), numbers))
    if categories := [column for column in columns if column.kind == "category"]:
        levels = [list(column.categories) for column in categories]
        # Bytes, since the indicators are spelled out in full before they join the numbers.
        encoder = OneHotEncoder(categories=levels, handle_unknown="ignore", dtype=np.uint8)
        steps.append(("category", encoder, [column.name for column in categories]))
    for i, column in enumerate((c for c in columns if c.kind == "text"), 1):
        words = TfidfVectorizer(
            preprocessor=_generalise, token_pattern=WORD, max_features=MAX_WORDS, sublinear_tf=True
        )
        steps.append((f"text{i}", words, column.name))
    return ColumnTransformer(steps, sparse_threshold=0.0 if dense else 0.3)


def _generalise(text: str) -> str:
    """A phone or order number never comes again, but its length does, and says what it is."""
    return re.sub(r"\d{5,}", lambda digits: "0" * len(digits[0]), text.lower())
