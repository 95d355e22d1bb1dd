"""Choose the rows to remove for an absurd number, before any fit sees them."""

import numpy as np
from sklearn.base import is_classifier

from sever._common.types import Mask
from sever.estimators._extremes import extreme_rows, extreme_targets
from sever.learners import Training
from sever.strategies._base import Contamination, class_floor, removal_cap


def screen(training: Training, trusted: Mask, contamination: Contamination) -> Mask:
    """The extreme rows that can go without passing the cap or a class's floor."""
    classify = is_classifier(training.estimator)
    extreme = np.zeros(len(trusted), dtype=bool)
    marks = [extreme_rows(training.X)]
    if not classify:
        shape: tuple[int, ...] = getattr(training.X, "shape", ())
        marks.append(extreme_targets(np.asarray(training.y), shape[1] if len(shape) > 1 else 0))
    for found in marks:
        if found is not None:
            extreme |= found & ~trusted
    if classify and extreme.any():
        y = np.ravel(training.y)
        for label in np.unique(y[extreme]):
            rows = y == label
            extreme[np.flatnonzero(rows & extreme)[rows.sum() - class_floor(rows.sum()) :]] = False
    extreme[np.flatnonzero(extreme)[removal_cap(contamination, len(extreme)) :]] = False
    return extreme
