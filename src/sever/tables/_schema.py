"""How to read each column, as plain data that a model file can hold."""

import json
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from typing import Any

from sever.tables._dates import CALENDAR
from sever.tables._errors import TableError

KINDS = ("number", "category", "date", "text")
TASKS = ("classification", "regression")
OTHER = "(other)"
ABSENT = "(missing)"


@dataclass(frozen=True)
class Column:
    """A column that the model uses.

    Attributes
    ----------
    name : str
    kind : {"number", "category", "date", "text"}
    categories : tuple of str
        The categories with a feature of their own, which may include "(other)" and "(missing)".
    parts : tuple of str
        Those of a date's month, weekday and hour that vary.
    spelling : str or None
        The decimal mark or date order, for a later file that does not show its own.
    """

    name: str
    kind: str
    categories: tuple[str, ...] = ()
    parts: tuple[str, ...] = ()
    spelling: str | None = None


@dataclass(frozen=True)
class Target:
    """The column to predict. Classes are strings; `numeric` says that "1.0" is the class "1"."""

    name: str
    task: str
    classes: tuple[str, ...] = ()
    numeric: bool = True
    spelling: str | None = None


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
    """

    target: Target
    columns: tuple[Column, ...]
    names: tuple[str, ...]
    sparse_width: int | None = None
    notes: tuple[str, ...] = field(default=(), compare=False)

    def inputs(self) -> Iterator[tuple[str, Column]]:
        """Yield each column of X, with the name of the file's column that it comes from.

        A date becomes a number of days and a category for each of its `parts`.
        """
        for column in self.columns:
            if column.kind != "date":
                yield column.name, column
                continue
            yield column.name, Column(column.name, "number")
            for part in column.parts:
                name = f"{column.name} ({part})"
                while name in self.names:
                    name += "'"
                yield column.name, Column(name, "category", CALENDAR[part])

    def to_dict(self) -> dict[str, Any]:
        """Return the schema as JSON's types."""
        content = asdict(self)
        del content["notes"]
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
        except (KeyError, TypeError, AttributeError):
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
            and isinstance(self.sparse_width, int | None)
            and all(
                column.kind in KINDS
                and set(column.parts) <= set(CALENDAR)
                and column.spelling in spellings.get(column.kind, (None, ".", ","))
                for column in self.columns
            )
        )


def _tuples(fields: dict[str, Any]) -> dict[str, Any]:
    return {key: tuple(v) if isinstance(v, list) else v for key, v in fields.items()}


def class_name(value: float) -> str:
    """Spell a numeric class one way, whether the file has 1, 1.0 or +1."""
    return f"{value + 0.0:.15g}"
