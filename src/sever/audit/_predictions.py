"""The target against the model's predictions: which way suspects pull, and how to say it."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import is_classifier

from sever._common.types import Floats, Ints, Mask
from sever._common.words import count, listed, number, plain, quoted
from sever.audit._batch import Batch

# The share of a group that must point one way for the group to be said to.
_MOST = 0.8
# Errors grow as a power of the prediction: 0 if they are even, and 1 if they are proportional.
_PROPORTIONAL = 0.5
_MIN_ROWS = 30


@dataclass(frozen=True, eq=False)
class Predictions:
    """Every row's target and prediction. Of several targets, the one that suspects miss most.

    A prediction is NaN or None if the model cannot take the row.
    """

    name: str
    actual: np.ndarray
    predicted: np.ndarray
    classify: bool
    output: int = 0

    @classmethod
    def of(cls, model: Any, batch: Batch, groups: Ints) -> "Predictions":
        """Predict every row."""
        classify, y = is_classifier(model), batch.y
        names = list(getattr(y, "columns", [getattr(y, "name", None) or "target"]))
        actual = np.asarray(y, dtype=None if classify else np.float64).reshape(len(groups), -1)
        predicted = _predict_all(model, batch, groups, actual.shape[1])
        if predicted.shape != actual.shape:
            raise ValueError(
                f"y has {count(actual.shape[1], 'column')} and the model predicts "
                f"{predicted.shape[1]}. Give y the columns that it had in fit."
            )
        output = 0
        if actual.shape[1] > 1 and 0 < np.mean(groups >= 0) < 1:
            misses = np.nan_to_num(np.abs(actual - predicted))
            usual = misses[groups < 0].mean(axis=0) + 1e-300
            output = int(np.argmax(np.median(misses[groups >= 0], axis=0) / usual))
        name = str(names[output]) if len(names) == actual.shape[1] else f"target {output}"
        return cls(name, actual[:, output], predicted[:, output], classify, output)

    def predict(self, model: Any, X: Any) -> np.ndarray:
        """Return a model's predictions of this target."""
        predicted = np.asarray(model.predict(X))
        return predicted.reshape(len(predicted), -1)[:, self.output]

    def outputs(self, model: Any, X: Any) -> Floats:
        """Return a model's predictions of this target, or each class's chance."""
        if not self.classify:
            return self.predict(model, X)
        if hasattr(model, "predict_proba"):
            return np.asarray(model.predict_proba(X))
        return (np.asarray(model.predict(X))[:, None] == model.classes_).astype(float)

    def distance(self, a: np.ndarray, b: np.ndarray, weights: Floats | None = None) -> float:
        """The mean absolute difference, or the share of classes that differ."""
        return float(np.average(a != b if self.classify else np.abs(a - b), weights=weights))

    def relative_miss(self, rows: Mask) -> float:
        """The model's miss on these rows, over that of the best constant guess."""
        actual = self.actual[rows]
        guess = pd.Series(actual).mode()[0] if self.classify else np.median(actual)
        naive = self.distance(actual, guess)
        return self.distance(actual, self.predicted[rows]) / naive if naive else 1.0

    def pull(self, rows: Ints) -> str:
        """Say which way these rows pull the model."""
        rows = rows[~pd.isna(self.predicted[rows])]
        if not len(rows):
            return "A model of the kept rows cannot make a prediction for such values."
        actual, predicted = self.actual[rows], self.predicted[rows]
        if self.classify:
            return _class_pull(actual, predicted)
        name, n, n_up = plain(self.name), len(actual), int(np.sum(actual > predicted))
        if max(n_up, n - n_up) < _MOST * n:
            return (
                f"Their {name} is too high in {count(n_up, 'row')} and too low in {n - n_up:,}, "
                f"typically by {number(np.median(np.abs(actual - predicted)))}. "
                "They pull the model both ways."
            )
        middles = np.median(actual), np.median(predicted)
        # A model that is all but exact would seem to expect the very value that it doubts.
        digits = next((d for d in range(3, 10) if len({number(m, d) for m in middles}) > 1), 3)
        given, expected = (number(middle, digits) for middle in middles)
        way = "up" if 2 * n_up > n else "down"
        if n == 1:
            return (
                f"Its {name} is {given} where {expected} is expected. It pulls predictions {way}."
            )
        return (
            f"Their {name} is typically {given} where {expected} is expected. "
            f"They pull predictions {way} for rows like them."
        )

    def has_proportional_errors(self, rows: Mask) -> bool:
        """Whether these rows' targets are positive, and missed by more where they are higher."""
        actual, predicted = self.actual[rows], self.predicted[rows]
        if len(actual) < _MIN_ROWS or np.mean(actual <= 0) > 0.01:
            return False
        low, high = np.quantile(predicted, [1 / 3, 2 / 3])
        thirds = predicted <= low, predicted >= high
        small, large = (np.median(actual[third]) for third in thirds)
        near, far = (np.median(np.abs(actual - predicted)[third]) for third in thirds)
        # Over a narrow range a ratio and a difference are the same, and chance would choose.
        return bool(large > 1.2 * small and far > near * (large / small) ** _PROPORTIONAL)

    def log_ratios(self) -> Floats:
        """The logarithm of each target over its prediction, where either may be zero or less."""
        floor = self.actual[self.actual > 0].min()
        return np.log(np.maximum(self.actual, floor) / np.maximum(self.predicted, floor))


def _predict_all(model: Any, batch: Batch, groups: Ints, n_targets: int) -> np.ndarray:
    classify = is_classifier(model)
    try:
        predicted = batch.predict(model).reshape(len(groups), -1)
        return predicted if classify else predicted.astype(np.float64, copy=False)
    except ValueError:
        if (groups < 0).all():
            raise
    # A pipeline that was fitted without the suspects may refuse a category that only they have.
    predicted = np.full((len(groups), n_targets), None if classify else np.nan)
    for group in np.unique(groups):
        rows = np.flatnonzero(groups == group)
        try:
            predicted[rows] = np.reshape(model.predict(batch.take(rows)), (len(rows), -1))
        except ValueError:
            if group < 0:
                raise
    return predicted


def _class_pull(actual: np.ndarray, predicted: np.ndarray) -> str:
    pairs = pd.DataFrame({"actual": actual, "predicted": predicted}).value_counts()
    (label, guess), n = pairs.index[0], len(actual)
    if pairs.iloc[0] < _MOST * n:
        cases = [
            f"{size:,} labelled {quoted(label)} "
            + ("that looks " if size == 1 else "that look ")
            + ("it" if label == guess else f"like {quoted(guess)}")
            for (label, guess), size in pairs.iloc[:3].items()
        ]
        if rest := int(pairs.iloc[3:].sum()):
            cases.append(count(rest, "other"))
        verb = "is" if pairs.iloc[0] == 1 else "are"
        return f"There {verb} {listed(cases)}. Each pulls the model towards its own label."
    they, s = ("It is", "s") if n == 1 else ("They are" if len(pairs) == 1 else "Most are", "")
    looks = "" if label == guess else f" but look{s} like {quoted(guess)}"
    return (
        f"{they} labelled {quoted(label)}{looks}. {'It' if n == 1 else 'They'} pull{s} the model "
        f"towards calling such rows {quoted(label)}."
    )
