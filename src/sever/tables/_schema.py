"""How to read each column, as plain data that a model file can hold."""

import json
import math
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from typing import Any

from sever.columns import CALENDAR, KINDS, Column, input_columns
from sever.tables._errors import TableError

TASKS = ("classification", "regression")


@dataclass(frozen=True)
class Target:
    """The column to predict. Classes are strings; `numeric` says that "1.0" is the class "1".

    `spelling` and `unit` are as in `Column`.
    """

    name: str
    task: str
    classes: tuple[str, ...] = ()
    numeric: bool = True
    spelling: str | None = None
    unit: str | None = None


@dataclass(frozen=True)
class Schema:
    """All that is needed to read tomorrow's file as today's was read.

    Attributes
    ----------
    target : Target
    columns : tuple of Column
    names : tuple of str
        Every column of the first file in order, used or not, to place those of a headerless file.
    sparse_width : int or None
        The number of features, if they came as a sparse matrix and not as `columns`.
    notes : tuple of str
        What was inferred, as sentences for the user. They are not stored.
    left_out : dict of str to {"id", "constant", "empty", "mixed units"}
        The columns that were left out without being asked, each with its reason. Not stored.
    """

    target: Target
    columns: tuple[Column, ...]
    names: tuple[str, ...]
    sparse_width: int | None = None
    notes: tuple[str, ...] = field(default=(), compare=False)
    left_out: dict[str, str] = field(default_factory=dict, compare=False)

    def inputs(self) -> Iterator[tuple[str, Column]]:
        """Yield each column of X, with the name of the file's column that it comes from."""
        taken = set(self.names)
        for column in self.columns:
            for part in input_columns(column, taken):
                yield column.name, part

    def to_dict(self) -> dict[str, Any]:
        """Return the schema as JSON's types."""
        content = asdict(self)
        del content["notes"], content["left_out"]
        return json.loads(json.dumps(content))

    @classmethod
    def from_dict(cls, content: Any) -> "Schema":
        """Rebuild a schema from `to_dict`'s result, or raise TableError."""
        try:
            schema = cls(
                Target(**_tuples(content["target"])),
                tuple(Column(**_tuples(column)) for column in content["columns"]),
                tuple(content["names"]),
                content["sparse_width"],
            )
            sound = schema._is_sound()
        except (KeyError, TypeError, AttributeError, OverflowError):
            sound = False
        if not sound:
            raise TableError("The stored description of the columns is damaged; fit again.")
        return schema

    def _is_sound(self) -> bool:
        lists = [self.names, self.target.classes, *(column.categories for column in self.columns)]
        spellings = {"date": (None, "dmy", "mdy", "ymd")}
        return (
            all(isinstance(item, str) for items in lists for item in items)
            and all(isinstance(items, tuple) and len(set(items)) == len(items) for items in lists)
            and {self.target.name, *(column.name for column in self.columns)} <= set(self.names)
            and self.target.task in TASKS
            and self.target.spelling in (None, ".", ",")
            and isinstance(self.target.unit, str | None)
            and isinstance(self.sparse_width, int | None)
            and all(
                column.kind in KINDS
                and set(column.parts) <= set(CALENDAR)
                and column.spelling in spellings.get(column.kind, (None, ".", ","))
                and isinstance(column.unit, str | None)
                and bool(column.center) == (column.kind == "embedding")
                and all(map(math.isfinite, column.center))
                and 0 < column.scale < math.inf
                for column in self.columns
            )
        )


def _tuples(fields: dict[str, Any]) -> dict[str, Any]:
    return {key: tuple(v) if isinstance(v, list) else v for key, v in fields.items()}


def class_name(value: float) -> str:
    """Spell a numeric class one way, whether the file has 1, 1.0 or +1."""
    return f"{value + 0.0:.15g}"
