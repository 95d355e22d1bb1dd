"""What the rows of a slice have in common, in a form that can be named and put on other rows."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Mark:
    """One thing that every row of a group has.

    Attributes
    ----------
    kind : {"source", "phrase", "value", "run"}
    column : str, int or None
        A column of ``X`` by name or, if it has no names, by position; or a column of ``source``.
        None if there is only the one, as in a list of texts, and for a run of consecutive rows.
    value : str, float or tuple of float
        The source's name, the words, or the cell's value. For a run, its first and last position,
        or its first and last date in days since 1970 if ``column`` is set.
    """

    kind: Literal["source", "phrase", "value", "run"]
    column: str | int | None
    value: str | float | tuple[float, float]
