"""Columns that no longer look as they did, each with a guess at what it should have held."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from sever._common.types import Mask
from sever._common.words import number, percent, quoted
from sever.columns import ABSENT, OTHER, Column
from sever.model_file import ColumnProfile, Model
from sever.workflow._gate._fault import critical_z, is_too_many
from sever.workflow._gate._profile import (
    center,
    inputs_by_column,
    is_blank,
    is_code,
    log_sizes,
    usual_column,
)

# Gaps come in runs, as when a form is down for an hour, so chance alone is too low a bar.
_LEAST_BLANK = 0.1
# Where zeros were rarer than this, many of them are an export's way to write gaps.
_RARE_ZEROS = 0.05
# Miles and kilometres are the closest pair of common units.
_LEAST_FACTOR = 1.5
# Fewer cells than this are wrong cells, which screening finds, and not a wrong column.
_LEAST_CELLS = 5


@dataclass(frozen=True, eq=False)
class ColumnChange:
    """A possible fault in one column, yet to be weighed.

    Attributes
    ----------
    kind, column, sentence, figures
        As in `Fault`.
    undone : dict of str to array or None
        Columns of X as they might have been without the change. None if there is no telling.
    is_plain : bool
        Whether the column alone shows it. Otherwise it may be drift, and the targets must agree.
    """

    kind: str
    column: str
    sentence: str
    figures: dict[str, float]
    undone: dict[str, Any] | None
    is_plain: bool = True


def column_changes(model: Model, X: pd.DataFrame) -> list[ColumnChange]:
    """Compare each of the model's columns with its profile."""
    inputs, changes = inputs_by_column(model.schema), []
    for column in model.schema.columns:
        usual = usual_column(model, column)
        change = _gone_blank(model, column, inputs[column.name], usual, X)
        if change is None and column.kind == "number":
            change = _rescaled(model, column.name, usual, X[column.name])
        changes += [change] if change else []
    return changes


def _gone_blank(
    model: Model, column: Column, inputs: list[Column], usual: ColumnProfile, X: pd.DataFrame
) -> ColumnChange | None:
    cells = X[inputs[0].name]
    blank, before = is_blank(column, cells), usual.blank
    kind, what = "blank", "is blank or unreadable"
    if column.kind == "category" and 2 * np.sum(cells == OTHER) > blank.sum():
        kind, what = "unseen", "has categories that the model does not know"
    if (code := is_code(cells, usual.limits)).any():
        if code.sum() > blank.sum():
            what = f"is a placeholder ({number(cells[code].mode()[0], 10)}) or blank"
        blank = blank | code
    if column.kind == "number" and usual.zero < _RARE_ZEROS:
        zero = (cells == 0).to_numpy()
        what = "is zero or blank" if zero.sum() > blank.sum() else what
        blank, before = blank | zero, before + usual.zero
    share, n_tests = float(blank.mean()), len(model.schema.columns)
    if share - before < _LEAST_BLANK - 1e-9 or not is_too_many(
        blank.sum(), len(X), before, n_tests
    ):
        return None
    figures = {"share": share} | ({"usual share": before} if model.profile else {})
    against = f", against {percent(before)} in training" if model.profile else ""
    sentence = f"{quoted(column.name)} {what} in {percent(share)} of the rows{against}."
    rng = np.random.default_rng(0)
    excess = blank & (rng.random(len(X)) < 1 - before / share)
    if column.kind in ("text", "embedding"):
        undone = _borrowed(X[[part.name for part in inputs]], blank, excess, rng)
    else:
        draws = {part.name: _drawn(model, part, usual, len(X), rng) for part in inputs}
        undone = {name: X[name].mask(excess, values) for name, values in draws.items()}
    return ColumnChange(kind, column.name, sentence, figures, undone)


def _drawn(model: Model, part: Column, usual: ColumnProfile, n: int, rng: Any) -> np.ndarray:
    """Values like the training table's. A date's weekdays and the like are taken to be even."""
    if part.kind == "number":
        mean, scale = model.features.moments[part.name]
        return mean + scale * rng.standard_normal(n)
    shares = np.array(usual.shares or [1.0] * len(part.categories)) + 1e-9
    shares[np.isin(part.categories, [ABSENT, OTHER])] = 1e-12
    return rng.choice(np.array(part.categories, dtype=object), n, p=shares / shares.sum())


def _borrowed(cells: pd.DataFrame, blank: Mask, excess: Mask, rng: Any) -> dict[str, Any] | None:
    """A text or a vector cannot be made up from averages, but other rows may have one to lend."""
    if np.sum(~blank) < _LEAST_CELLS:
        return None
    rows = np.where(excess, rng.choice(np.flatnonzero(~blank), len(cells)), np.arange(len(cells)))
    return {str(name): values.array for name, values in cells.iloc[rows].items()}


def _rescaled(model: Model, name: str, usual: ColumnProfile, cells: Any) -> ColumnChange | None:
    logs = log_sizes(cells)
    if usual.log_size is None or usual.log_spread is None or len(logs) < _LEAST_CELLS:
        return None
    shift = center(logs) - usual.log_size
    n_training = model.profile.n_rows if model.profile else np.inf
    error = max(usual.log_spread, logs.std()) * np.sqrt(1 / len(logs) + 1 / n_training)
    sure = abs(shift) - critical_z(len(model.schema.columns)) * error
    # A typical cell of the batch would have been a rare one in training.
    is_plain = bool(sure > 2 * usual.log_spread)
    # Format 1 knows the usual size too roughly to tell anything less.
    if abs(shift) < np.log(_LEAST_FACTOR) or not (is_plain or (sure > 0 and model.profile)):
        return None
    factor = float(np.exp(np.clip(shift, -700, 700)))
    times = number(float(f"{max(factor, 1 / factor):.2g}"))
    sentence = (
        f"{quoted(name)} is about {times} times {'larger' if factor > 1 else 'smaller'} than in "
        "training, as if its unit had changed."
    )
    return ColumnChange(
        "unit", name, sentence, {"factor": factor}, {name: cells / factor}, is_plain
    )
