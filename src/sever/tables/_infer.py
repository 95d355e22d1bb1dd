"""Deciding what each column is, which ones to leave out, and what the task is."""

from collections.abc import Mapping, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sever._common.types import Floats
from sever._common.words import count
from sever.columns import (
    ABSENT,
    KINDS,
    MAX_CATEGORIES,
    OTHER,
    Column,
    as_vectors,
    date_parts,
    embedding_column,
    is_string,
    vector_width,
)
from sever.tables import _cells, _dates
from sever.tables._errors import TableError, check_shape, quote, some
from sever.tables._guess import Guess
from sever.tables._schema import TASKS, Schema, Target, class_name
from sever.tables._table import Table

MAX_CLASSES = 1000

_REASONS = {"id": "an id", "mixed units": "being in mixed units"}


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
        guess = Guess(table, name)
        if name not in forced and (reason := guess.reason_to_leave_out()):
            left_out[name] = reason
        else:
            columns.append(_describe(guess, forced.get(name) or guess.kind, notes))
        if name not in forced and guess.kind == "category" and guess.mixed_units:
            notes.append(_about_mixed_units(guess))

    omissions = []
    for why in dict.fromkeys(left_out.values()):
        names = [name for name in left_out if left_out[name] == why]
        omissions.append(f"Left out as {_REASONS.get(why, why)}: {some(names, 10)}.")
    if not columns and table.matrix is None:
        mixed = [Guess(table, name) for name, why in left_out.items() if why == "mixed units"]
        omissions += map(_about_mixed_units, mixed[:1])
        fix = "Keep one with --type COLUMN=KIND." if left_out else "Check --separator and --ignore."
        raise TableError(" ".join(["No column is left to learn from.", *omissions, fix]))
    for kind in KINDS:
        if names := [column.name for column in columns if column.kind == kind]:
            notes.append(f"{count(len(names), kind + ' column')}: {some(names)}.")
    if commas := [column.name for column in columns if column.spelling == ","]:
        notes.append(f"The decimal mark is a comma in {some(commas)}.")
    width = None if table.matrix is None else table.matrix.shape[1]
    return Schema(goal, tuple(columns), tuple(table.names), width, (*notes, *omissions), left_out)


def _describe(guess: Guess, kind: str, notes: list[str]) -> Column:
    table, name = guess.table, guess.name
    if kind == "number":
        notes += _about_unit(guess)
        return Column(name, kind, spelling=guess.mark, unit=guess.unit)
    if kind == "date":
        order = _dates.date_order(table, name)
        days = _dates.parse_dates(table, name, order, table.sample).values
        if order:
            spelled = "/".join({"d": "day", "m": "month", "y": "year"}[part] for part in order)
            notes.append(f"The dates in {quote(name)} are read as {spelled}.")
        if _dates.has_short_years(_cells.unwrap(table.text(name, table.sample))):
            notes.append(f"The two-digit years in {quote(name)} are read as 1969 to 2068.")
        return Column(name, kind, parts=date_parts(days), spelling=order)
    if kind == "embedding":
        cells = table.column(name, table.sample)
        if is_string(cells.type):
            cells = cells.filter(~_cells.is_missing(_cells.trim(cells)))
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

    categories, n_categories = _categories(table, name, MAX_CATEGORIES, notes, classes=False)
    extra = [ABSENT] if _cells.is_missing(_cells.trim(table.text(name))).any() else []
    if n_categories > MAX_CATEGORIES:
        extra.append(OTHER)
        notes.append(
            f"{quote(name)} has {n_categories:,} categories; all but the {MAX_CATEGORIES} "
            f"commonest count as {OTHER}."
        )
    return Column(name, kind, tuple(dict.fromkeys(categories + extra)))


def _about_unit(guess: Guess) -> list[str]:
    if guess.unit == "minutes" and _cells.matches(guess.table.text(guess.name), ":").any():
        return [f"The times in {quote(guess.name)} are read as hours:minutes, counted in minutes."]
    if guess.unit == "%":
        return [f"The percentages in {quote(guess.name)} are read as fractions."]
    return [f"The numbers in {quote(guess.name)} are in {quote(guess.unit)}."] * bool(guess.unit)


def _about_mixed_units(guess: Guess) -> str:
    return (
        f"{quote(guess.name)} mixes units ({some(guess.mixed_units)}), so it is not read as "
        "numbers; write all of them in one unit."
    )


def _categories(
    table: Table, name: str, limit: int, notes: list[str], *, classes: bool
) -> tuple[list[str], int]:
    """Return the commonest categories in their commonest spelling, and how many there are."""
    text = _cells.trim(table.text(name))
    tally = pc.value_counts(text.filter(~_cells.is_missing(text)))
    if not len(tally):  # PyArrow 17 can ask for gigabytes to group no strings
        return [], 0
    counts = pa.table({"value": tally.field("values"), "n": tally.field("counts")})
    counts = counts.sort_by([("n", "descending"), ("value", "ascending")])
    keys = _cells.category_keys(counts["value"], classes=classes)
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
    guess = Guess(table, name)
    if guess.kind == "category" and task != "classification" and guess.mixed_units:
        raise TableError(
            f"{about} mixes units ({some(guess.mixed_units)}); write all of it in one unit, or "
            "pass --task classification."
        )
    is_numeric = guess.kind == "number" or task == "regression"
    if is_numeric:
        values = guess.numbers()
        is_read = np.isfinite(values)
        levels = np.unique(values[is_read])
        if task == "regression" and 2 * is_read.sum() < len(table) and guess.kind != "number":
            raise TableError(f"{about} does not hold numbers; pass --task classification.")
        few = len(levels) <= min(10, is_read.sum() / 2) and not np.any(levels % 1)
        # A user who asks for classes means "V27" to be one, however many of the others are numbers.
        has_words = task == "classification" and guess.has_words()
        task = task or ("classification" if few or len(levels) <= 2 else "regression")
        n_levels = len(levels)
        classes = list(dict.fromkeys(map(class_name, levels[:MAX_CLASSES])))
        is_numeric = task == "regression" or (not has_words and _spells_plainly(guess, values))
    if not is_numeric:
        classes, n_levels = _categories(table, name, MAX_CLASSES, notes, classes=True)
        if task is None and n_levels > max(20, len(table) / 2):
            raise TableError(
                f"{about} holds {n_levels:,} different values that are not numbers, such as "
                f"{quote(classes[0])}; check --target, or insist with --task classification."
            )

    if n_levels < 2:
        content = f"only the value {quote(classes[0])}" if classes else "no values"
        raise TableError(f"{about} has {content}, so there is nothing to learn; check --target.")
    if task == "regression":
        notes[:0] = [f"{about} is a number: regression.", *_about_unit(guess)]
        return Target(name, task, spelling=guess.mark, unit=guess.unit)
    if n_levels > MAX_CLASSES:
        raise TableError(
            f"{about} has {n_levels:,} classes and the limit is {MAX_CLASSES:,}; "
            "check --target and --task."
        )
    notes.insert(0, f"{about} has {n_levels} classes ({some(classes)}): classification.")
    spelling, unit = (guess.mark, "") if is_numeric else (None, None)
    return Target(name, "classification", tuple(classes), is_numeric, spelling, unit)


def _spells_plainly(guess: Guess, values: Floats) -> bool:
    """Whether `class_name` would keep every label, but for the 1.0 and +1 that programs write.

    It would not keep 007, 1.10, 1,5 or a code of 17 digits, so those are classes as text.
    """
    text = _cells.trim(guess.table.text(guess.name, np.flatnonzero(np.isfinite(values))))
    labels, index = _cells.distinct(text)
    if len(labels) > 10 * MAX_CLASSES:
        return False
    numbers = values[np.isfinite(values)][np.unique(index, return_index=True)[1]]
    if not np.any(numbers % 1):
        whole = r"^[-+]?(?:(?:0|[1-9]\d{0,14})(?:\.0*)?|\d\.\d+[eE]\+0?\d)$"
        return bool(_cells.matches(pc.replace_substring(labels, guess.mark, "."), whole).all())
    return labels.to_pylist() == list(map(class_name, numbers))
