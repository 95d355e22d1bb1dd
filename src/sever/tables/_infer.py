"""Deciding what each column is, which ones to leave out, and what the task is."""

from collections.abc import Mapping, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sever._common.words import count
from sever.columns import (
    ABSENT,
    KINDS,
    MAX_CATEGORIES,
    OTHER,
    Column,
    as_vectors,
    column_kind,
    date_parts,
    embedding_column,
    is_string,
    vector_width,
)
from sever.tables import _cells, _dates
from sever.tables._errors import TableError, check_shape, quote, some
from sever.tables._schema import TASKS, Schema, Target, class_name
from sever.tables._table import Table

MAX_CLASSES = 1000

_FORMULA_ERROR = r"^#[\p{Lu}/0]+[!?]$"
_REASONS = {"id": "an id", "constant": "constant", "empty": "empty"}


def infer_schema(
    table: Table,
    target: str | int | None,
    *,
    task: str | None = None,
    ignore: Sequence[str | int] = (),
    types: Mapping[str, str] | None = None,
) -> Schema:
    """Decide how to read a table.

    Parameters
    ----------
    table : Table
    target : str, int or None
        A name or a position (``--target``). None stands for the y of an array file.
    task : {"classification", "regression"}, optional
        Overrides the inferred task (``--task``).
    ignore : sequence of str or int
        Columns that are not features: those of ``--ignore``, and the id, source and trusted ones.
    types : mapping of str to {"number", "category", "date", "text", "embedding"}, optional
        Overrides columns' inferred kinds, and keeps them in (``--type COLUMN=KIND``).

    Raises
    ------
    TableError
    """
    if table.format in ("npz", "svmlight") and target is None:
        if "y" not in table.cells:
            raise TableError("The file has no target; save it as the array y.")
        target = "y"
    notes: list[str] = []
    goal = infer_target(table, table.find(target), task, notes)
    skipped = {goal.name} | {table.find(column, "--ignore") for column in ignore}
    forced = {table.find(column, "--type"): kind for column, kind in (types or {}).items()}
    if unknown := set(forced.values()) - set(KINDS):
        raise TableError(f"--type must be one of {', '.join(KINDS)}, not {quote(unknown.pop())}.")

    columns = []
    left_out = {}
    for name in table.names:
        if name in skipped:
            continue
        kind = forced.get(name) or _kind(table, name)
        if name not in forced and (reason := _reason_to_leave_out(table, name, kind)):
            left_out[name] = reason
        else:
            columns.append(_describe(table, name, kind, notes))

    omissions = [
        f"Left out as {_REASONS[why]}: {some([n for n in left_out if left_out[n] == why], 10)}."
        for why in dict.fromkeys(left_out.values())
    ]
    if not columns and table.matrix is None:
        fix = "Keep one with --type COLUMN=KIND." if left_out else "Check --separator and --ignore."
        raise TableError(" ".join(["No column is left to learn from.", *omissions, fix]))
    for kind in KINDS:
        if names := [column.name for column in columns if column.kind == kind]:
            notes.append(f"{count(len(names), kind + ' column')}: {some(names)}.")
    if commas := [column.name for column in columns if column.spelling == ","]:
        notes.append(f"The decimal mark is a comma in {some(commas)}.")
    width = None if table.matrix is None else table.matrix.shape[1]
    return Schema(goal, tuple(columns), tuple(table.names), width, (*notes, *omissions), left_out)


def looks_like_id(table: Table, name: str) -> bool:
    return _reason_to_leave_out(table, name, _kind(table, name)) == "id"


def _kind(table: Table, name: str) -> str:
    if not is_string(table.cells[name].type):
        return column_kind(table.cells[name])
    text = _cells.trim(table.text(name, table.sample))
    if _dates.look_like_dates(text):
        return "date"
    if _holds_numbers(table, name, text):
        return "number"
    return column_kind(text.filter(~_cells.is_missing(text)))


def _holds_numbers(table: Table, name: str, text: pa.ChunkedArray) -> bool:
    parsed = _cells.parse_numbers(table, name, _cells.decimal_mark(table, name), table.sample)
    # However many formulas failed, their errors are no sign of categories.
    unread = parsed.unreadable & ~_cells.matches(text, _FORMULA_ERROR)
    n_read, n_unread = np.isfinite(parsed.values).sum(), unread.sum()
    if n_read == parsed.censored.sum():
        return False
    if n_unread <= 1:
        return bool(n_read > n_unread)
    if len(pc.unique(text)) <= 12:  # a scale such as 1, 2, 3, "4 or more" is no slip of the pen
        return bool(n_unread <= max(2, 0.03 * n_read) and n_read >= 4 * n_unread)
    return bool(n_read >= 3 * n_unread)


def _reason_to_leave_out(table: Table, name: str, kind: str) -> str | None:
    if kind == "number":
        mark = _cells.decimal_mark(table, name)
        values = _cells.parse_numbers(table, name, mark, table.sample).values
        if np.any(values % 1 > 0) and np.nanmin(values) < np.nanmax(values):
            return None
        values = _cells.parse_numbers(table, name, mark).values
        if np.isnan(values).all():
            return "empty"
        if np.ptp(values) == 0:
            return "constant"
        # A header leaves its first cell empty above a frame's index.
        label = "index" if table.header is not None and name == "column 1" else name
        is_id = table.format != "npz" and column_kind(values, ids=True, name=label) == "id"
        return "id" if is_id else None
    if kind == "embedding":
        return None

    text = _cells.trim(table.text(name))
    filled = text.filter(~_cells.is_missing(text))
    n_distinct = len(pc.unique(filled))
    if n_distinct == 0:
        return "empty"
    if n_distinct == 1 and len(filled) == len(table):
        return "constant"
    return "id" if kind == "category" and column_kind(filled, ids=True) == "id" else None


def _describe(table: Table, name: str, kind: str, notes: list[str]) -> Column:
    if kind == "number":
        return Column(name, kind, spelling=_cells.decimal_mark(table, name))
    if kind == "date":
        order = _dates.date_order(table, name)
        days = _dates.parse_dates(table, name, order, table.sample).values
        if order:
            spelled = "/".join({"d": "day", "m": "month", "y": "year"}[part] for part in order)
            notes.append(f"The dates in {quote(name)} are read as {spelled}.")
        return Column(name, kind, parts=date_parts(days), spelling=order)
    if kind == "embedding":
        cells = table.column(name, table.sample)
        if is_string(cells.type):
            cells = cells.filter(~_cells.is_missing(table.text(name, table.sample)))
        if not (width := vector_width(cells)):
            raise TableError(
                f"The column {quote(name)} is no embedding, which needs lists of numbers of one "
                "length; give it another --type, or --ignore it."
            )
        check_shape(len(table), width)
        return embedding_column(name, as_vectors(cells, width))
    if kind == "text":
        if not _cells.matches(table.text(name), r"[\pL\pN]{2}").any():
            raise TableError(f"--type: the column {quote(name)} has no words to read as text.")
        return Column(name, kind)

    categories, n_categories = _categories(table, name, MAX_CATEGORIES, notes)
    extra = [ABSENT] if _cells.is_missing(_cells.trim(table.text(name))).any() else []
    if n_categories > MAX_CATEGORIES:
        extra.append(OTHER)
        notes.append(
            f"{quote(name)} has {n_categories:,} categories; all but the {MAX_CATEGORIES} "
            f"commonest count as {OTHER}."
        )
    return Column(name, kind, tuple(dict.fromkeys(categories + extra)))


def _categories(table: Table, name: str, limit: int, notes: list[str]) -> tuple[list[str], int]:
    """Return the commonest categories in their commonest spelling, and how many there are."""
    text = _cells.trim(table.text(name))
    tally = pc.value_counts(text.filter(~_cells.is_missing(text)))
    if not len(tally):  # PyArrow 17 can ask for gigabytes to group no strings
        return [], 0
    counts = pa.table({"value": tally.field("values"), "n": tally.field("counts")})
    counts = counts.sort_by([("n", "descending"), ("value", "ascending")])
    keys = _cells.category_keys(counts["value"])
    if len(pc.unique(keys)) == 1:  # letter case is all there is to tell AA, Aa and aa apart
        keys = counts["value"]
    merged = (
        counts.append_column("key", keys)
        .group_by("key", use_threads=False)
        .aggregate([("value", "first"), ("n", "sum")])
        .sort_by([("n_sum", "descending"), ("key", "ascending")])
    )
    if len(merged) < len(counts):
        notes.append(f"In {quote(name)}, values that differ only in case or spacing count as one.")
    return sorted(merged["value_first"][:limit].to_pylist()), len(merged)


def infer_target(table: Table, name: str, task: str | None, notes: list[str]) -> Target:
    if task not in (None, *TASKS):
        raise TableError(f"--task must be classification or regression, not {quote(task)}.")
    about = f"The target {quote(name)}"
    kind = _kind(table, name)
    mark = None
    if kind == "number" or task == "regression":
        mark = _cells.decimal_mark(table, name)
        values = _cells.parse_numbers(table, name, mark).values
        values = values[np.isfinite(values)]
        levels = np.unique(values)
        if task == "regression" and 2 * len(values) < len(table) and kind != "number":
            raise TableError(f"{about} does not hold numbers; pass --task classification.")
        few = len(levels) <= min(10, len(values) / 2) and not np.any(levels % 1)
        task = task or ("classification" if few or len(levels) == 2 else "regression")
        n_levels = len(levels)
        classes = list(dict.fromkeys(map(class_name, levels[:MAX_CLASSES])))
    else:
        classes, n_levels = _categories(table, name, MAX_CLASSES, notes)
        if task is None and n_levels > max(20, len(table) / 2):
            raise TableError(
                f"{about} holds {n_levels:,} different values that are not numbers, such as "
                f"{quote(classes[0])}; check --target, or insist with --task classification."
            )
        task = "classification"

    if n_levels < 2:
        content = f"only the value {quote(classes[0])}" if classes else "no values"
        raise TableError(f"{about} has {content}, so there is nothing to learn; check --target.")
    if task == "regression":
        notes.insert(0, f"{about} is a number: regression.")
        return Target(name, task, spelling=mark)
    if n_levels > MAX_CLASSES:
        raise TableError(
            f"{about} has {n_levels:,} classes and the limit is {MAX_CLASSES:,}; "
            "check --target and --task."
        )
    notes.insert(0, f"{about} has {n_levels} classes ({some(classes)}): classification.")
    return Target(name, task, tuple(classes), numeric=mark is not None, spelling=mark)
