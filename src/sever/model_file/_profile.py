"""What the training table was like, in a few figures, for the gate to hold a batch against."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from sever.tables import Schema


@dataclass(frozen=True)
class ColumnProfile:
    """One of a model's columns.

    Attributes
    ----------
    blank : float
        The share of cells that tell the model nothing: empty, unreadable, of no known category,
        or a placeholder such as -9999.
    zero : float
        The share of cells that are 0.
    log_size, log_spread : float or None
        The centre and standard deviation of ``log(abs(x))`` over a number's other cells. A change
        of unit moves the first and leaves the second.
    shares : tuple of float
        The share of each of the column's categories.
    limits : (float, float) or None
        A number beyond these is absurd.
    """

    blank: float
    zero: float = 0.0
    log_size: float | None = None
    log_spread: float | None = None
    shares: tuple[float, ...] = ()
    limits: tuple[float, float] | None = None


@dataclass(frozen=True)
class Profile:
    """A training table's shares and averages. It holds none of its rows.

    Attributes
    ----------
    n_rows : int
        The rows that had a target.
    unjudged : float
        The share of all rows that had none.
    repeated : float
        The share of rows that repeat an earlier one.
    classes : mapping of str to float
        Each class's share.
    columns : mapping of str to ColumnProfile
    """

    n_rows: int
    unjudged: float
    repeated: float
    classes: Mapping[str, float]
    columns: Mapping[str, ColumnProfile]

    def to_dict(self) -> dict[str, Any]:
        """Return the profile as JSON's types."""
        return asdict(self)

    @classmethod
    def from_dict(cls, content: Any, schema: Schema) -> "Profile":
        """Rebuild the profile of a table with this schema from `to_dict`'s result, or raise."""
        columns = {}
        for column in schema.columns:
            facts = content["columns"][column.name]
            size, spread = facts["log_size"], facts["log_spread"]
            if size is not None or spread is not None:
                size, spread = _within(size, -800, 800), _within(spread, 0, 800)
            if len(shares := tuple(map(_within, facts["shares"]))) != len(column.categories):
                raise ValueError("the profile has other categories")
            blank, zero = _within(facts["blank"]), _within(facts["zero"])
            if (limits := facts["limits"]) is not None:
                if column.kind != "number":
                    raise ValueError("the profile has limits for what is no number")
                low, high = limits
                limits = _within(low, -np.inf, high), float(high)
            columns[column.name] = ColumnProfile(blank, zero, size, spread, shares, limits)
        return cls(
            int(_within(content["n_rows"], 1, np.iinfo(np.int64).max)),
            _within(content["unjudged"]),
            _within(content["repeated"]),
            {name: _within(content["classes"][name]) for name in schema.target.classes},
            columns,
        )


def _within(value: Any, low: float = 0, high: float = 1) -> float:
    if not low <= value <= high:
        raise ValueError(f"the profile holds {value}")
    return float(value)
