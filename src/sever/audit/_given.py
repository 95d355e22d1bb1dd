"""An :class:`Audit` of a strategy's result, where there is no estimator to question."""

from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd

from sever._common.types import Floats, Ints, Mask
from sever.audit import _verdict
from sever.audit._details import Details, GradientPicture
from sever.audit._explain import audit_of
from sever.audit._findings import Findings
from sever.audit._predictions import Predictions
from sever.audit._result import Audit, Group, Trait
from sever.audit._sources import about_sources, compare_sources
from sever.audit._tally import tally_classes
from sever.clues import SourceColumn
from sever.gradients import Centered, Gradients, top_directions
from sever.strategies import Evidence, Result, highest

_EXAMPLES = 8
_EXAMPLE_COLUMNS = 6
_LISTED_ROWS = 5000
_LISTED_COLUMNS = 30
_DRAWN_ROWS = 5000
_DIRECTIONS = 8
_MAX_PARAMETERS = 2_000_000


def audit_result(
    result: Result,
    table: pd.DataFrame,
    target: Predictions,
    *,
    trusted: Mask,
    sources: Sequence[SourceColumn] = (),
    picture: GradientPicture | None = None,
    remarks: Sequence[str] = (),
    describe: Callable[[Evidence, Ints], tuple[str, str, list[Trait]]] | None = None,
) -> Audit:
    """Put a result into words.

    Parameters
    ----------
    result : Result
    table : DataFrame
        What to show of each row. It may have no columns.
    target : Predictions
        With every prediction None, if the model makes none that could be shown.
    trusted, sources, picture
    remarks : sequence of str
        To follow the usual ones.
    describe : callable, optional
        Given a group's evidence and rows, returns its `Group.trigger`, `pull` and `traits`.
    """
    found = Findings(
        result.outlier_scores.copy(),
        result.outlier_groups.copy(),
        result.evidence,
        result.review_groups.copy(),
        result.review_evidence,
        trusted,
    )
    predicts = not pd.isna(target.predicted).all()

    def worst(among: Mask, n_rows: int, n_columns: int) -> pd.DataFrame:
        rows = highest(found.ranks, among, n_rows)
        return table.iloc[rows, :n_columns].set_axis(rows)

    groups = []
    for key, rows in found.members.items():
        why, for_review = found.all_evidence[key], key >= len(found.evidence)
        if describe is None:
            trigger, pull, traits = "", target.pull(rows) if predicts else "", list[Trait]()
        else:
            trigger, pull, traits = describe(why, rows)
        examples = worst(found.all_groups == key, _EXAMPLES, _EXAMPLE_COLUMNS)
        about = key - for_review * len(found.evidence), len(rows), why.kind, why.reason, why.figures
        groups.append(Group(*about, pull, traits, examples, for_review=for_review, trigger=trigger))

    compared = [compare_sources(column, target, found) for column in sources]
    classes = tally_classes(target.actual, found) if target.classify and predicts else []
    said = about_sources(compared, found) + _verdict.about_classes(classes)
    said += _verdict.about_answers(found)
    if result.termination_condition == "cap":
        said.append("Removal stopped at its limit, so more rows may be bad than are suspect.")
    audit = audit_of(found, groups, [*said, *remarks])
    audit._details = Details(
        index=table.index,
        target=target.name,
        actual=target.actual,
        predicted=target.predicted,
        trusted=trusted,
        listed=worst(found.flagged, _LISTED_ROWS, _LISTED_COLUMNS),
        n_columns=table.shape[1],
        close_calls=worst(found.ordinary & ~trusted, _EXAMPLES, _EXAMPLE_COLUMNS),
        odd_cells=set(),
        blame={},
        screened=False,
        classes=classes,
        sources=compared,
        change=None,
        picture=picture,
        upper_tail=False,
        log_gain=None,
    )
    return audit


def picture_rows(gradients: Gradients, kept: Mask) -> GradientPicture | None:
    """Project some rows' gradients on their top directions, if there are enough to draw."""
    rows = np.arange(len(kept))[:: -(-len(kept) // _DRAWN_ROWS)]
    gradients, kept = gradients.take(rows), kept[rows]
    if kept.sum() < 3 or not 2 <= gradients.shape[1] <= _MAX_PARAMETERS:
        return None
    if not np.ptp(gradients.row_squares()[kept]):
        return None

    def top(weights: Floats) -> tuple[Floats, Floats]:
        centered = Centered(gradients, gradients.mean(weights))
        variances, directions = top_directions(
            centered, _DIRECTIONS, weights=weights, tol=1e-4, max_passes=6, random_state=0
        )
        return np.sqrt(variances), centered.matmat(directions[:, :2])

    before, points = top(np.ones(len(rows)))
    return GradientPicture(rows, points, before, before if kept.all() else top(1.0 * kept)[0])
