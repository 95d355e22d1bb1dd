"""Run a strategy on an estimator's training rows, less those that no fit should see."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import is_classifier

from sever._common.types import Floats, Mask
from sever.clues import SourceColumn
from sever.estimators._backend import Backend
from sever.estimators._screen import screen
from sever.learners import Training
from sever.strategies import Contamination, Evidence, Result, Round, run


@dataclass(eq=False)
class Hardened(Result):
    """A strategy's result for an estimator, with the kind of gradients that it worked from."""

    gradient_kind: str = "exact"


def harden(
    backend: Backend,
    training: Training,
    weights: Floats | None,
    trusted: Mask,
    contamination: Contamination,
    *,
    excluded: Mask | None = None,
    sources: Sequence[SourceColumn] = (),
    **settings: Any,
) -> Hardened:
    """Choose the rows to keep and fit the estimator on them.

    Rows of weight zero count as absent: they are never fitted or removed, and score zero.
    ``excluded`` rows are absent too, but form a removed group, which counts towards no limit.
    """
    n = len(training.y)
    excluded = np.zeros(n, dtype=bool) if excluded is None else excluded
    present = ~excluded if weights is None else ~excluded & (weights > 0)
    if not present.any():
        raise ValueError("Every row is excluded or has weight zero. Leave some rows to learn from.")
    if not present.all():
        training = training.take(np.flatnonzero(present))
    if is_classifier(training.estimator):
        _check_classes(training.y)
    extreme = np.zeros(n, dtype=bool)
    marked = backend.extreme_features(training)
    extreme[present] = screen(training, marked, trusted[present], contamination)
    used = present & ~extreme
    if extreme.any():
        training = training.take(np.flatnonzero(used[present]))

    if not is_classifier(training.estimator) and np.all(training.y == training.y[0]):
        # No row contradicts another, and a filter would rank them by their rounding errors.
        trusted = used
    weights = None if weights is None else weights[used]
    problem: Any = backend.problem(training, weights, trusted[used])
    problem.n_screened = int(extreme.sum())
    problem.sources = [column.take(np.flatnonzero(used)) for column in sources]
    found = run(problem, contamination=contamination, **settings)

    result = Hardened(**vars(found), gradient_kind=problem.gradient_kind)
    result.inlier_mask = ~extreme & ~excluded
    result.review_groups = np.full(n, -1)
    result.review_groups[used] = found.review_groups
    result.outlier_scores, result.outlier_groups = np.zeros(n), np.full(n, -1)
    result.inlier_mask[used] = found.inlier_mask
    result.outlier_scores[used] = found.outlier_scores
    result.outlier_groups[used] = found.outlier_groups
    if extreme.any():
        result.outlier_scores[extreme] = 2 * max(found.outlier_scores.max(), 1)
        result.outlier_groups[extreme] = len(result.evidence)
        reason = "Each has a number hundreds of times further out than the rest of its column."
        result.evidence.append(Evidence("extreme", reason))
        result.history.insert(0, Round("screen", int(used.sum()), problem.n_screened))
    if excluded.any():
        result.outlier_groups[excluded] = len(result.evidence)
        result.evidence.append(Evidence("excluded", "These rows were marked as known to be bad."))
    return result


def _check_classes(y: Any) -> None:
    classes = np.unique(np.asarray(y))
    if len(classes) < 2:
        raise ValueError(
            f"y has one class only, {classes.tolist()[0]!r}. A classifier needs rows of at least "
            "two classes, with weights above zero."
        )
