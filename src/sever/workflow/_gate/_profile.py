"""The figures that describe a column, measured alike in the training table and in a batch."""

import numpy as np
import pandas as pd

from sever._common.types import Floats, Mask
from sever.audit import UsualRange, is_placeholder
from sever.columns import ABSENT, OTHER, Column
from sever.model_file import ColumnProfile, Model, Profile
from sever.tables import Schema
from sever.workflow._gate._intake import Intake

# What a format 1 file must allow of a column that it knows only to have had gaps.
_UNKNOWN_GAPS = 0.9
# A long tail puts the root mean square far above the usual size, but seldom by this much in logs.
_WIDEST_SPREAD = 2.0


def profile_of(schema: Schema, intake: Intake, kept: Mask) -> Profile:
    """Sum up a training table. `kept` has an entry for each row of its `Dataset`.

    Shares are those of the table as it came, like a batch's. Sizes are those of the kept rows.
    """
    inputs, columns = inputs_by_column(schema), {}
    for column in schema.columns:
        cells = intake.X[inputs[column.name][0].name]
        blank, zero, size, spread, shares = is_blank(column, cells).mean(), 0.0, None, None, []
        limits = None
        if column.kind == "category":
            counts = cells.value_counts().reindex(list(column.categories), fill_value=0)
            shares = (counts / len(cells)).tolist()
            # New rows bring new categories about as often as these brought one that came once.
            blank = min(1.0, blank + np.sum(counts == 1) / len(cells))
        elif column.kind == "number":
            sound = cells[kept[intake.positions]]
            zero, limits = np.mean(cells == 0), UsualRange(sound.to_numpy(np.float64)).limits
            blank += is_code(cells, limits).mean()
            if len(logs := log_sizes(sound)):
                size, spread = center(logs), float(logs.std())
        columns[column.name] = ColumnProfile(
            float(blank), float(zero), size, spread, tuple(shares), limits
        )
    n_judged = intake.n_rows - len(intake.unjudged)
    seen = pd.Series(intake.y).value_counts(normalize=True) if schema.target.classes else {}
    return Profile(
        len(intake.y),
        len(intake.unjudged) / intake.n_rows,
        len(intake.repeated) / n_judged,
        {name: float(seen.get(name, 0)) for name in schema.target.classes},
        columns,
    )


def usual_column(model: Model, column: Column) -> ColumnProfile:
    """Return a column's profile, or for format 1 the most lenient that its numbers allow."""
    if model.profile is not None:
        return model.profile.columns[column.name]
    if column.kind == "category":
        had_gaps = not {ABSENT, OTHER}.isdisjoint(column.categories)
        shares = (1 / len(column.categories),) * len(column.categories)
        return ColumnProfile(_UNKNOWN_GAPS if had_gaps else 0.5, shares=shares)
    mean, scale = model.features.moments.get(column.name, (np.nan, np.nan))
    if np.isnan(mean):
        return ColumnProfile(1.0 if column.name in model.features.moments else _UNKNOWN_GAPS)
    blank = _UNKNOWN_GAPS if column.name in model.features.facts["gaps"] else 0.0
    # By Cantelli's inequality, no larger share of the cells can have been zero.
    size = np.hypot(mean, scale)
    spread = scale / max(abs(mean), scale / _WIDEST_SPREAD)
    return ColumnProfile(blank, (scale / size) ** 2, np.log(size), spread)


def inputs_by_column(schema: Schema) -> dict[str, list[Column]]:
    """The columns of X that each of the file's columns gives. The first is blank where it is."""
    inputs: dict[str, list[Column]] = {}
    for name, part in schema.inputs():
        inputs.setdefault(name, []).append(part)
    return inputs


def is_blank(column: Column, cells: pd.Series) -> Mask:
    """Which cells of a column's first input tell the model nothing."""
    if column.kind == "category":
        return cells.isin([ABSENT, OTHER]).to_numpy()
    if column.kind == "text":
        return ~cells.str.contains(r"\S").to_numpy(bool)
    return cells.isna().to_numpy()


def is_beyond(cells: pd.Series, limits: tuple[float, float]) -> Mask:
    return ((cells < limits[0]) | (cells > limits[1])).to_numpy()


def is_code(cells: pd.Series, limits: tuple[float, float] | None) -> Mask:
    """Which cells hold a number such as -9999 for "unknown". Zeros are counted apart."""
    absurd = cells[is_beyond(cells, limits)].unique() if limits else []
    return cells.isin([value for value in absurd if value and is_placeholder(value)]).to_numpy()


def log_sizes(cells: pd.Series) -> Floats:
    """The logarithms of the cells' sizes. A zero is the same in any unit, and is left out."""
    sizes = np.abs(cells.to_numpy(np.float64))
    return np.log(sizes[sizes > 0])


def center(values: Floats) -> float:
    """The mean of the middle three fifths: wild cells do not move it, and ties do not jolt it."""
    cut = len(values) // 5
    return float(np.sort(values)[cut : len(values) - cut].mean())
