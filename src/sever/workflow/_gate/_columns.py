"""Changed columns, weighed by what they do to the model."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from sever._common.words import count
from sever.model_file import Model
from sever.workflow._gate._changes import ColumnChange, column_changes
from sever.workflow._gate._fault import Fault, critical_z
from sever.workflow._gate._forecast import Forecast, outcomes
from sever.workflow._gate._intake import sample_rows

# Predictions that move by this many noise levels have about 6% more squared error.
_LEAST_EFFECT = 0.25
# Each change that is weighed costs a prediction of this many rows.
_MAX_ROWS, _MAX_WEIGHED = 5_000, 20


def column_faults(model: Model, X: Any, y: np.ndarray | None = None) -> list[Fault]:
    """Return a fault for each column that has gone blank or changed its unit.

    It fails if undoing the change moves the predictions. The targets, if given, tell a change of
    unit from a drift: after a drift, the values as they stand fit them better.
    """
    if model.schema.sparse_width is not None or not len(X):
        return []
    rows = sample_rows(len(X), X, _MAX_ROWS)
    X, y = X.iloc[rows], None if y is None else y[rows]
    changes = [change for change in column_changes(model, X) if change.is_plain or y is not None]
    if not changes:
        return []
    changes.sort(key=lambda change: not change.is_plain)
    scales = _Scales(model, X, y)
    units = [change for change in changes if change.kind == "unit"]
    proven, refuted = ([], []) if y is None else scales.ask_targets(units)
    changes = [change for change in changes if change.is_plain or change in proven]
    blamed = [change for change in changes if change not in refuted]
    effects = {change: scales.effect([change]) for change in blamed[:_MAX_WEIGHED]}
    failing = [change for change, effect in effects.items() if effect >= _LEAST_EFFECT]
    # Columns that are each slight may matter together.
    if not failing and len(blamed) > 1 and scales.effect(blamed) >= _LEAST_EFFECT:
        failing = blamed

    faults = []
    for change in sorted(changes, key=lambda change: change not in effects)[:_MAX_WEIGHED]:
        if change in failing:
            verdict = "The model depends on it."
        elif change in refuted:
            verdict = "Undoing that does not fit the targets better."
        else:
            verdict = "That hardly moves the predictions."
        effect = effects.get(change, np.inf)
        figures = change.figures | ({"effect": effect} if np.isfinite(effect) else {})
        sentence = f"{change.sentence} {verdict}"
        faults.append(Fault(change.kind, change.column, sentence, figures, change in failing))
    if rest := changes[_MAX_WEIGHED:]:
        sentence = f"Such changes are in {count(len(rest), 'more column')}."
        faults.append(Fault(rest[0].kind, None, sentence, {"columns": len(rest)}, False))
    return faults


class _Scales:
    """Compares the forecast for a batch with the forecasts for it with some changes undone."""

    def __init__(self, model: Model, X: pd.DataFrame, y: np.ndarray | None) -> None:
        self._model, self._X = model, X
        self._outcomes: Any = None if y is None else outcomes(model, y)
        self._forecasts: dict[tuple[ColumnChange, ...], Forecast] = {}

    def effect(self, changes: Sequence[ColumnChange]) -> float:
        """How far these changes move the predictions, in noise levels; infinite if unknown."""
        if any(change.undone is None for change in changes):
            return np.inf
        given, undone = self._forecast([]), self._forecast(changes)
        with np.errstate(over="ignore"):
            moved = _size((given.means - undone.means) / undone.noise)
            spread = _size((undone.means - undone.means.mean(axis=0)) / undone.noise)
        # A weak model's predictions vary less than its noise, and can be ruined by less.
        return moved / float(np.clip(spread, 0.25, 1))

    def ask_targets(
        self, changes: list[ColumnChange]
    ) -> tuple[list[ColumnChange], list[ColumnChange]]:
        """Return the changes of unit that the targets prove, and those that they speak against."""
        gains = {change: self._gain([], [change]) for change in changes[:_MAX_WEIGHED]}
        enough = critical_z(max(len(changes), 1))
        proven = [change for change, gain in gains.items() if gain > enough]
        # Columns that go together, such as length and width, may only make sense undone together.
        together = self._gain(proven, changes) if len(proven) < len(changes) else 0.0
        if together > enough:
            return changes, []
        return proven, [c for c in changes if together < 0 and gains.get(c, together) < 0]

    def _gain(self, fewer: Sequence[ColumnChange], more: Sequence[ColumnChange]) -> float:
        """How much better the targets are fitted with `more` undone, in standard errors."""
        before, after = self._forecast(fewer), self._forecast(more)
        errors = [(self._outcomes - f.means) / after.noise for f in (before, after)]
        if not (self._model.predictor.classes or any(change.is_plain for change in more)):
            # Else scaling any column that has drifted might make up for a drift in the targets.
            errors = [error - np.median(error) for error in errors]
        # The logarithm keeps a few wild rows from deciding.
        gains = np.subtract(*(np.log(np.hypot(1, error)).sum(axis=1) for error in errors))
        return float(gains.mean() * np.sqrt(len(gains)) / (gains.std() or 1))

    def _forecast(self, changes: Sequence[ColumnChange]) -> Forecast:
        if (key := tuple(changes)) not in self._forecasts:
            X = self._X.copy(deep=False)
            for change in changes:
                for name, values in (change.undone or {}).items():
                    X[name] = values
            self._forecasts[key] = Forecast.of(self._model, X)
        return self._forecasts[key]


def _size(differences: np.ndarray) -> float:
    return float(np.sqrt(np.mean(np.sum(differences**2, axis=1))))
