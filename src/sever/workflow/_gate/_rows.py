"""Rows that a score does not judge, or judges twice."""

from typing import Any

import pandas as pd

from sever._common.types import Mask
from sever._common.words import count, percent, quoted
from sever.model_file import Model
from sever.tables import on_lines
from sever.workflow._gate._fault import Fault, is_too_many
from sever.workflow._gate._intake import Intake
from sever.workflow._gate._profile import is_beyond

# More cells than this are a column that has changed, as a counter does, and not stray cells.
_STRAY_SHARE, _STRAY_CELLS = 0.1, 5


def beyond_limits(model: Model, X: Any) -> dict[str, Mask]:
    """Mark the numbers far outside their range in training, for each column that has any."""
    if model.profile is None or not isinstance(X, pd.DataFrame):
        return {}
    marks = (
        (name, is_beyond(X[name], usual.limits))
        for name, usual in model.profile.columns.items()
        if usual.limits
    )
    return {name: cells for name, cells in marks if cells.any()}


def absurd_cells(beyond: dict[str, Mask]) -> dict[str, Mask]:
    """Keep the columns in which such numbers are strays."""
    return {
        name: cells
        for name, cells in beyond.items()
        if cells.sum() <= max(_STRAY_SHARE * len(cells), _STRAY_CELLS)
    }


def unjudged_rows(model: Model, intake: Intake, allowance: float) -> list[Fault]:
    """Fail a batch whose share of rows without a target passes training's by the allowance."""
    n, usual = len(intake.unjudged), model.profile.unjudged if model.profile else 0.0
    share, name = n / max(intake.n_rows, 1), model.schema.target.name
    if share - usual <= allowance or not is_too_many(n, intake.n_rows, usual):
        return []
    cause = "a class that the model does not know" if model.schema.target.classes else "unreadable"
    against = f", against {percent(usual)} in training" if model.profile else ""
    sentence = (
        f"{count(n, 'row')} ({percent(share)}{against}) could not be judged, because "
        f"{quoted(name)} is blank or {cause} ({on_lines(intake.unjudged)})."
    )
    figures = {"rows": n, "share": share} | ({"usual share": usual} if model.profile else {})
    return [Fault("unjudged", name, sentence, figures, True)]


def repeated_rows(model: Model, intake: Intake) -> list[Fault]:
    """Mention repeats, unless the training table's rows coincided about as often."""
    n, n_judged = len(intake.repeated), intake.n_rows - len(intake.unjudged)
    if not is_too_many(n, n_judged, model.profile.repeated if model.profile else 0.0):
        return []
    sentence = (
        f"{count(n, 'row')} ({percent(n / n_judged)}) repeat{'s' * (n == 1)} an earlier row of the "
        f"batch in all that the model uses ({on_lines(intake.repeated)})."
    )
    return [Fault("repeated", None, sentence, {"rows": n, "share": n / n_judged}, False)]
