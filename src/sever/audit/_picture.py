"""The gradients at the model of the kept rows, which the suspects have not bent to fit them."""

from typing import Any

import numpy as np
import pandas as pd

from sever._common.sklearn_private import take_rows
from sever._common.types import Floats
from sever.audit._batch import describe_rows
from sever.audit._details import GradientPicture
from sever.audit._findings import Findings
from sever.audit._predictions import Predictions
from sever.audit._sample import Sample
from sever.gradients import Centered, top_directions

_DIRECTIONS = 8
_MAX_PARAMETERS = 2_000_000


def picture_gradients(
    model: Any, sample: Sample, target: Predictions, found: Findings
) -> GradientPicture | None:
    """Project the sample's gradients on their top directions, if there are enough to draw."""
    # An absurd number would squeeze every other row of a picture into one point.
    absurd = [key for key, why in enumerate(found.all_evidence) if why.kind == "extreme"]
    drawn = ~np.isin(sample.groups, absurd) & ~pd.isna(target.predicted[sample.rows])
    rows = np.flatnonzero(drawn & (sample.weights > 0))
    kept, weights = sample.kept[rows], sample.weights[rows]
    if kept.sum() < 3:
        return None
    gradients = describe_rows(model, take_rows(sample.X, rows), sample.y[rows])[0].gradients
    with np.errstate(over="ignore", invalid="ignore"):
        largest = gradients.row_squares().max()
    if not 2 <= gradients.shape[1] <= _MAX_PARAMETERS or not 0 < largest < 1e100:
        return None

    def top(weights: Floats) -> tuple[Floats, Floats]:
        centered = Centered(gradients, gradients.mean(weights))
        variances, directions = top_directions(
            centered, _DIRECTIONS, weights=weights, tol=1e-4, max_passes=6, random_state=0
        )
        return np.sqrt(variances), centered.matmat(directions[:, :2])

    before, points = top(weights)
    after = before if kept.all() else top(weights * kept)[0]
    return GradientPicture(sample.rows[rows], points, before, after)
