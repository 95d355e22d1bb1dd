"""A column's description as plain data, and the plain columns that a model gets from it."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from sever._common.types import Floats, Ints

MAX_CATEGORIES = 200
OTHER = "(other)"
ABSENT = "(missing)"
CALENDAR = {
    "month": tuple("Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec".split()),  # noqa: SIM905
    "weekday": ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"),
    "hour": tuple(f"{hour:02}:00" for hour in range(24)),
}
# A typical embedding's distance from the centre. Standardising d numbers would make it the root
# of d, where a default penalty is too weak and a linear model learns its rows by heart.
_RADIUS = 1.5


@dataclass(frozen=True)
class Column:
    """A column that the model uses.

    Attributes
    ----------
    name : str
    kind : {"number", "category", "date", "text", "embedding"}
    categories : tuple of str
        The categories with a feature of their own, which may include "(other)" and "(missing)".
    parts : tuple of str
        Those of a date's month, weekday and hour that vary.
    spelling : str or None
        The decimal mark or date order, for a later file that does not show its own.
    unit : str or None
        What a file writes beside the numbers, which may be "". None if that was not recorded.
    center : tuple of float
    scale : float
        An embedding's features are ``(vector - center) / scale``.
    """

    name: str
    kind: str
    categories: tuple[str, ...] = ()
    parts: tuple[str, ...] = ()
    spelling: str | None = None
    unit: str | None = None
    center: tuple[float, ...] = ()
    scale: float = 1.0


def embedding_column(name: str, vectors: Floats) -> Column:
    """Describe a column by these of its vectors, with medians, so that far ones stay far."""
    whole = vectors[np.isfinite(vectors).all(axis=1)]
    if not len(whole):
        return Column(name, "embedding", center=(0.0,) * vectors.shape[1])
    center = np.median(whole, axis=0)
    distances = np.linalg.norm(whole - center, axis=1)
    typical = np.median(distances[distances > 0]) if distances.any() else _RADIUS
    return Column(name, "embedding", center=tuple(center.tolist()), scale=float(typical / _RADIUS))


def date_parts(days: Floats) -> tuple[str, ...]:
    """Return the parts of the calendar in which these dates differ."""
    days = days[np.isfinite(days)]
    return tuple(part for part in CALENDAR if len(np.unique(_calendar_codes(days, part))) > 1)


def input_columns(column: Column, taken: Collection[str]) -> Iterator[Column]:
    """Yield the numbers, categories or text that a column becomes, under names not `taken`.

    A date is a number of days and a category for each of its `parts`, and an embedding a number
    for each dimension.
    """

    def free(name: str) -> str:
        return free(name + "'") if name in taken else name

    if column.kind == "date":
        yield Column(column.name, "number")
        for part in column.parts:
            yield Column(free(f"{column.name} ({part})"), "category", CALENDAR[part])
    elif column.kind == "embedding":
        for j in range(len(column.center)):
            yield Column(free(f"{column.name}[{j}]"), "number")
    else:
        yield column


def input_values(column: Column, values: Any) -> list[Any]:
    """Return the values of each of `input_columns`.

    `values` are numbers, days, vectors or Arrow strings, or else each cell's index among the
    categories, with -1 for a gap and -2 for any other category.
    """
    if column.kind == "date":
        return [values] + [
            pd.Categorical.from_codes(_calendar_codes(values, part), CALENDAR[part])
            for part in column.parts
        ]
    if column.kind == "category":
        labels = list(dict.fromkeys([*column.categories, ABSENT, OTHER]))
        spare = [labels.index(ABSENT), labels.index(OTHER)]
        codes = np.select([values == -1, values == -2], spare, values)
        return [pd.Categorical.from_codes(codes, labels)]
    if column.kind == "text":
        return [values.to_pandas().str.normalize("NFC").array]
    return list(values.T) if column.kind == "embedding" else [values]


def _calendar_codes(days: Floats, part: str) -> Ints:
    """Return each date's index in ``CALENDAR[part]``, or -1 where there is no date."""
    seconds = np.round(np.nan_to_num(days) * 86_400).astype(np.int64)
    if part == "month":
        codes = seconds.astype("datetime64[s]").astype("datetime64[M]").astype(np.int64) % 12
    elif part == "weekday":
        codes = (seconds // 86_400 + 3) % 7  # 1970 began on a Thursday
    else:
        codes = seconds // 3600 % 24
    return np.where(np.isnan(days), -1, codes)
