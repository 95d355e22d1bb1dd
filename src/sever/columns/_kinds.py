"""Telling what kind of values a column holds."""

import re
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sever._common.types import Floats
from sever.columns._cells import PLAIN_NUMBER, as_arrow, as_numbers, as_text, vector_width

KINDS = ("number", "category", "date", "text", "embedding")

_SAMPLE = 20_000
# Counting words and list items is slow, and a few hundred cells settle both.
_GLANCE = 500
_YEARS = (1700, 2100)
_ISO_DATE = r"^\d{4}-\d\d-\d\d(?:[ T]\d\d:\d\d[\d:.]*(?:Z|[-+][\d:]+)?)?$"
_ID_NAME = re.compile(r"(?i:(^|[\W_])(id|key|index|idx|row|no|nr)$|^unnamed|^__index)|[a-z]I[dD]$")


def column_kind(cells: Any, *, ids: bool = False, name: str = "") -> str:
    """Say what kind a column is.

    Parameters
    ----------
    cells : pandas or Polars Series, Arrow array, 1-D array or list
    ids : bool
        Whether "id" may be the answer, for values that only tell rows apart. Otherwise such a
        column is a number or a category.
    name : str
        The column's name, which may show that its numbers are ids.

    Returns
    -------
    {"number", "category", "date", "text", "embedding", "id"}
        Read the values with `as_numbers`, `as_text`, `as_days`, `as_text` or `as_vectors`, in that
        order. They also take the strings that count here as numbers, dates or embeddings.
    """
    cells = as_arrow(cells)
    kind = _by_type(cells.type) or _by_values(_some(cells, _SAMPLE))
    if ids and kind == "number" and _numbers_are_ids(as_numbers(cells), name):
        return "id"
    if ids and kind == "category":
        labels = _filled(cells)
        if (n_distinct := len(pc.unique(labels))) >= 10 and n_distinct > 0.8 * len(labels):
            return "id"
    return kind


def _by_type(kind: pa.DataType) -> str | None:
    if pa.types.is_boolean(kind) or pa.types.is_dictionary(kind):
        return "category"
    if pa.types.is_timestamp(kind) or pa.types.is_date(kind):
        return "date"
    is_amount = pa.types.is_primitive(kind) or pa.types.is_decimal(kind)
    return "number" if is_amount and not pa.types.is_interval(kind) else None


def _by_values(cells: pa.ChunkedArray) -> str:
    if pa.types.is_nested(cells.type) and vector_width(cells) > 1:
        return "embedding"
    text = _filled(cells)
    if not len(text):
        return "category"
    if _all_match(text, PLAIN_NUMBER):
        # Leading zeros mark a code.
        return "category" if pc.any(pc.match_substring_regex(text, r"^0\d")).as_py() else "number"
    if _all_match(text, _ISO_DATE):
        return "date"
    glance = _some(text, _GLANCE)
    if vector_width(glance) > 1:
        return "embedding"

    # The more a column repeats itself, the longer its cells must be to be more than names.
    n_distinct = len(pc.unique(text))
    needed = 3 if 5 * n_distinct > len(text) else 5
    if n_distinct <= min(50, len(text) / 2):
        needed = 15  # above the answers of a questionnaire
    words = pc.count_substring_regex(glance, r"\pL[\pL\pN]\S*").to_numpy()
    return "text" if words.mean() >= needed else "category"


def _numbers_are_ids(values: Floats, name: str) -> bool:
    known = values[np.isfinite(values)]
    if len(known) < max(1, 0.9 * len(values)) or np.any(known % 1):
        return False
    steps = np.diff(known)
    is_count = len(values) >= 10 and np.all(steps > 0) and np.mean(steps == 1) > 0.7
    if is_count and not _YEARS[0] <= known[0] <= known[-1] <= _YEARS[1]:
        return True
    return bool(_ID_NAME.search(name)) and 2 * len(np.unique(known)) > len(values)


def _some(cells: pa.ChunkedArray, size: int) -> pa.ChunkedArray:
    """Draw cells at random, so that no period can hide a kind of them."""
    if len(cells) <= size:
        return cells
    return cells.take(np.sort(np.random.default_rng(0).choice(len(cells), size, replace=False)))


def _filled(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    text = pc.utf8_trim_whitespace(as_text(cells))
    return text.filter(pc.not_equal(text, ""))


def _all_match(text: pa.ChunkedArray, pattern: str) -> bool:
    return bool(pc.all(pc.match_substring_regex(text, pattern)).as_py())
