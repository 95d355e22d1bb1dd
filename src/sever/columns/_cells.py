"""A column from any library as Arrow cells, and those cells as numbers, days, text or vectors."""

import json
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from sever._common.types import Floats

LARGEST = 1e150  # beyond it, a variance overflows
PLAIN_NUMBER = r"^[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?$"

_TICKS = {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}
_ITEM = r"(?:[-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?|nan)"
# As JSON, NumPy and PostgreSQL print a list.
_LIST = rf"(?i)^\s*[\[{{]\s*{_ITEM}(?:[,\s]+{_ITEM})*\s*[\]}}]\s*$"


def as_arrow(cells: Any) -> pa.ChunkedArray:
    """Return a pandas or Polars column, an array or a list with a type that Arrow can compute on.

    Values of no common type become text, and so do dicts and lists, as JSON. Lists of numbers stay.
    """
    if hasattr(cells, "to_arrow"):  # Polars
        cells = cells.to_list() if cells.dtype.is_object() else cells.to_arrow()
    if isinstance(cells, pd.Series):
        if isinstance(cells.dtype, pd.PeriodDtype):
            cells = cells.dt.to_timestamp()
        elif isinstance(cells.dtype, pd.SparseDtype):
            cells = cells.sparse.to_dense()
        elif (
            isinstance(cells.dtype, pd.CategoricalDtype) and cells.cat.categories.dtype.kind == "O"
        ):
            codes = cells.cat.codes.to_numpy()
            labels = pa.array(list(map(_spell, cells.cat.categories)), pa.large_string())
            cells = pa.DictionaryArray.from_arrays(pa.array(codes, mask=codes < 0), labels)
    if not isinstance(cells, pa.Array | pa.ChunkedArray):
        cells = _from_values(cells)
    if isinstance(cells, pa.Array):
        cells = pa.chunked_array([cells])
    if isinstance(cells.type, pa.BaseExtensionType):
        storage = [chunk.storage for chunk in cells.chunks]
        return as_arrow(pa.chunked_array(storage, cells.type.storage_type))
    if pa.types.is_run_end_encoded(cells.type):
        return as_arrow(pc.run_end_decode(cells))
    if pa.types.is_list_view(cells.type) or pa.types.is_large_list_view(cells.type):
        return as_arrow(cells.to_pylist())
    if pa.types.is_float16(cells.type):
        return cells.cast(pa.float32())
    plain = plain_type(cells.type)
    return cells if plain == cells.type else cells.cast(plain)


def plain_type(kind: pa.DataType) -> pa.DataType:
    """Replace the views of strings and bytes within a type: few of Arrow's functions take them."""

    def plain(field: pa.Field) -> pa.Field:
        return field.with_type(plain_type(field.type))

    if pa.types.is_string_view(kind):
        return pa.large_string()
    if pa.types.is_binary_view(kind):
        return pa.large_binary()
    if pa.types.is_dictionary(kind):
        return pa.dictionary(kind.index_type, plain_type(kind.value_type), kind.ordered)
    if pa.types.is_struct(kind):
        return pa.struct(map(plain, kind))
    if pa.types.is_map(kind):
        return pa.map_(plain(kind.key_field), plain(kind.item_field), kind.keys_sorted)
    if _is_list(kind) and plain(kind.value_field) != kind.value_field:
        return pa.large_list(plain(kind.value_field))
    return kind


def _from_values(values: Any) -> Any:
    if getattr(values, "dtype", np.dtype(object)) == np.dtype(object):
        values = np.fromiter(values, dtype=object, count=len(values))
        values[pd.isna(values)] = None
        types = set(map(type, values)) - {type(None)}
        if types and types <= {list, tuple, np.ndarray} and (lists := _number_lists(values)):
            return pa.array(lists)
        # Arrow would give each dict the keys of all, and take True beside 2.5 for a number.
        if types & {dict, list, tuple, set, np.ndarray} or (len(types) > 1 and types & {bool, str}):
            return _spelled(values)
    try:
        return pa.array(values, from_pandas=True)
    except (pa.ArrowException, TypeError, ValueError, OverflowError):
        return _spelled([None if pd.isna(value) else value for value in values])


def _number_lists(values: np.ndarray) -> list[Any] | None:
    """Return the lists as arrays of one type, or None unless all are flat lists of numbers."""
    arrays = []
    for value in values:
        try:
            array = None if value is None else np.asarray(value)
        except ValueError:
            return None
        if array is not None and (array.ndim != 1 or array.dtype.kind not in "fiu"):
            return None
        arrays.append(array)
    common = np.result_type(*{a.dtype for a in arrays if a is not None and a.size}, np.int8)
    common = np.dtype(np.float32) if common == np.float16 else common
    return [None if array is None else array.astype(common, copy=False) for array in arrays]


def _spelled(values: Any) -> pa.Array:
    # JSON can hold half of a surrogate pair, which UTF-8 cannot.
    spelled = [None if v is None else _spell(v).encode(errors="replace") for v in values]
    return pa.array(spelled, pa.large_string())


def _spell(value: Any) -> str:
    if isinstance(value, bool | dict | list | tuple | np.ndarray):
        return json.dumps(value, ensure_ascii=False, default=_for_json)
    return value.hex() if isinstance(value, bytes) else str(value)


def _for_json(value: Any) -> Any:
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else _spell(value)


def is_string(kind: pa.DataType) -> bool:
    return pa.types.is_string(kind) or pa.types.is_large_string(kind)


def _is_list(kind: pa.DataType) -> bool:
    tests = pa.types.is_list, pa.types.is_large_list, pa.types.is_fixed_size_list
    return any(test(kind) for test in tests)


def as_text(cells: Any) -> pa.ChunkedArray:
    """Return strings, with "" for a gap. Nested values are JSON, and raw bytes hexadecimal."""
    cells = as_arrow(cells)
    if pa.types.is_floating(cells.type):
        cells = pc.if_else(pc.is_nan(cells), None, cells)
    if not pa.types.is_duration(cells.type):  # Arrow would give a count with no unit
        try:
            return pc.fill_null(cells.cast(pa.string()), "")
        except pa.ArrowException:
            pass
    return pa.chunked_array([pc.fill_null(_spelled(cells.to_pylist()).cast(pa.string()), "")])


def as_numbers(cells: Any) -> Floats:
    """Return floats, with NaN for a gap or anything else. Durations and times are in seconds."""
    cells = as_arrow(cells)
    kind = cells.type
    if pa.types.is_duration(kind) or pa.types.is_time(kind):
        ticks = cells.cast(pa.int32() if kind.bit_width == 32 else pa.int64())
        return ticks.cast(pa.float64(), safe=False).to_numpy() / _TICKS[kind.unit]
    if not (pa.types.is_primitive(kind) or pa.types.is_decimal(kind)) or pa.types.is_temporal(kind):
        text = pc.utf8_trim_whitespace(as_text(cells))
        cells = pc.if_else(pc.match_substring_regex(text, PLAIN_NUMBER), text, None)
    values = cells.cast(pa.float64(), safe=False).to_numpy()
    return np.where(np.abs(values) <= LARGEST, values, np.nan)


def as_days(cells: Any) -> Floats:
    """Return dates, or their ISO 8601 text, as days since 1970 in UTC, to the second."""
    cells = as_arrow(cells)
    if pa.types.is_timestamp(cells.type) or pa.types.is_date(cells.type):
        stamps = cells.to_numpy()
    else:
        text = as_text(cells).to_pandas()
        moments = pd.to_datetime(text, format="ISO8601", errors="coerce", utc=True)
        stamps = moments.dt.tz_localize(None).to_numpy()
    stamps = stamps.astype("datetime64[s]")
    return np.where(np.isnat(stamps), np.nan, stamps.astype(np.int64) / 86_400)


def _lists(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """Return each cell as a list whose items are numbers or spell them, or else as null."""
    if _is_list(cells.type):
        item = cells.type.value_type
        if pa.types.is_integer(item) or pa.types.is_floating(item) or pa.types.is_decimal(item):
            return cells
    text = as_text(cells)
    text = pc.if_else(pc.match_substring_regex(text, _LIST), text, None)
    items = pc.ascii_trim(pc.replace_substring(text, ",", " "), "[]{} \t\r\n\f")
    return pc.ascii_split_whitespace(items)


def vector_width(cells: Any) -> int:
    """Return the length that nine in ten of the filled cells have as lists of numbers, or 0."""
    cells = as_arrow(cells).drop_null()
    lengths = pc.fill_null(pc.list_value_length(_lists(cells)), 0).to_numpy()
    widths, counts = np.unique(lengths, return_counts=True)
    return int(widths[counts.argmax()]) if counts.max(initial=0) >= 0.9 * len(cells) > 0 else 0


def as_vectors(cells: Any, width: int) -> Floats:
    """Return a row for each cell, of NaN unless the cell is a list of `width` numbers."""
    lists = _lists(as_arrow(cells))
    fits = pc.fill_null(pc.list_value_length(lists), 0).to_numpy() == width
    vectors = np.full((len(lists), width), np.nan, order="F")
    if fits.any():
        items = pc.list_flatten(lists.filter(fits)).cast(pa.float64(), safe=False)
        vectors[fits] = items.to_numpy().reshape(-1, width)
    vectors[np.abs(vectors) > LARGEST] = np.nan
    return vectors
