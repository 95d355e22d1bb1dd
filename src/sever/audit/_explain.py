"""From a fitted model and some rows to an :class:`Audit`."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from sever._common.sklearn_private import take_rows
from sever._common.types import Floats, Ints, Mask
from sever._common.words import number, plain, quoted
from sever.audit import _verdict
from sever.audit._batch import Batch, describe_rows
from sever.audit._change import measure_change
from sever.audit._groups import Exhibits
from sever.audit._result import Audit, Details, Geometry
from sever.audit._sample import Sample
from sever.audit._target import Target
from sever.gradients import Centered, top_directions
from sever.learners import Training, unwrap
from sever.strategies import Evidence
from sever.strategies._yardstick import Yardstick

_DIRECTIONS = 8
_MAX_PARAMETERS = 2_000_000
_MAX_CONFUSIONS = 6


def audit_training(model: Any, batch: Batch, params: dict[str, Any] | None = None) -> Audit:
    """Explain what a fitted Sever estimator removed. ``params`` are those of its learner's fit."""
    groups = model.outlier_groups_
    remarks = []
    if model.termination_condition_ == "cap":
        remarks.append("Removal stopped at its limit, so more rows may be bad than are shown.")
    before = None
    if (groups >= 0).any():
        # The suspects may well break this fit, which is no news to anyone.
        with warnings.catch_warnings(action="ignore"):
            try:
                before = batch.fit(model.estimator_, params or {})
            except ValueError:
                remarks.append("With them in, the learner cannot be fitted at all.")
    target = Target.of(model.estimator_, batch, groups)
    found = _Findings(model.outlier_scores_.copy(), groups.copy(), model.evidence_, remarks)
    return _explain(model.estimator_, batch, target, found, before)


def screen_batch(estimator: Any, yardstick: Yardstick, batch: Batch, trusted: Mask) -> Audit:
    """Judge new rows by a fitted learner, and group the suspects by which way they are wrong."""
    target = Target.of(estimator, batch, np.full(len(trusted), -1))
    scores = batch.misfits(estimator, yardstick)
    suspect = ~(scores <= yardstick.limit) & ~trusted
    actual, predicted = target.actual[suspect], target.predicted[suspect]
    if target.classify:
        reasons = [
            f"The label is {quoted(label)}, and the model is confident of {quoted(guess)}."
            for label, guess in zip(actual, predicted, strict=True)
        ]
    else:
        ways = np.where(actual > predicted, "above", "below")
        reasons = [f"The {plain(target.name)} is far {way} the model's prediction." for way in ways]
    commonest = list(pd.Series(reasons, dtype=object).value_counts().index)
    numbers = {reason: min(i, _MAX_CONFUSIONS) for i, reason in enumerate(commonest)}
    if len(commonest) > _MAX_CONFUSIONS + 1:
        commonest[_MAX_CONFUSIONS:] = ["The model is confident of another label."]
    groups = np.full(len(scores), -1)
    groups[suspect] = [numbers[reason] for reason in reasons]
    evidence = [Evidence("lone", reason, {"score limit": yardstick.limit}) for reason in commonest]
    remarks = [
        f"A row is suspect above a score of {number(yardstick.limit)}, which hardly any row that "
        "the model learned from reaches."
    ]
    found = _Findings(scores, groups, evidence, remarks, screened=True)
    return _explain(estimator, batch, target, found, None)


@dataclass(frozen=True, eq=False)
class _Findings:
    scores: Floats
    groups: Ints
    evidence: Sequence[Evidence]
    remarks: list[str]
    screened: bool = False


def _explain(estimator: Any, batch: Batch, target: Target, found: _Findings, before: Any) -> Audit:
    suspect = found.groups >= 0
    exhibits = Exhibits(batch, target, found.scores, found.groups)
    sample, groups = exhibits.sample, exhibits.suspect_groups(found.evidence)
    sources = [] if batch.source is None else _verdict.tally(batch.source, suspect)
    remarks = _verdict.about_sources(sources, len(suspect), int(suspect.sum()))
    classes = _verdict.tally(target.actual, suspect) if target.classify else []
    remarks += _verdict.about_classes(classes)
    change = None
    if before is not None:
        traits = [trait for group in groups for trait in group.traits]
        with warnings.catch_warnings(action="ignore"):
            change = measure_change(before, estimator, sample, target, traits)
        remarks.append(_verdict.about_change(change, target, ~suspect))
    if not found.screened:
        remarks += _verdict.about_model(target, sample, ~suspect)

    # An absurd number would squeeze every other row of a picture into one point.
    absurd = [group.number for group in groups if group.kind == "extreme"]
    drawn = ~np.isin(sample.groups, absurd) & ~pd.isna(target.predicted[sample.rows])
    y = np.asarray(batch.y)[sample.rows]
    index = getattr(batch.X, "index", None)
    # Sources that stand out explain the suspects better than a tail does.
    is_unexplained = not found.screened and not any(source.stands_out for source in sources)
    in_tail = is_unexplained and target.is_upper_tail(suspect)
    audit = Audit(
        _verdict.verdict(suspect), remarks + found.remarks, groups, found.scores, found.groups
    )
    audit._details = Details(
        index=index if isinstance(index, pd.Index) else pd.RangeIndex(len(suspect)),
        target=target.name,
        actual=target.actual,
        predicted=target.predicted,
        close_calls=exhibits.examples(-1),
        odd_cells=exhibits.odd_cells,
        screened=found.screened,
        classes=classes,
        sources=sources,
        change=change,
        geometry=_geometry(estimator, sample, y, np.flatnonzero(drawn)),
        upper_tail=in_tail and _fits_raw_target(estimator, sample, y),
    )
    return audit


def _fits_raw_target(estimator: Any, sample: Sample, y: np.ndarray) -> bool:
    rows = np.flatnonzero(sample.kept)[:100]
    _, seen = unwrap(estimator, Training(estimator, take_rows(sample.X, rows), y[rows]))
    return np.array_equal(seen.y, y[rows])


def _geometry(estimator: Any, sample: Sample, y: np.ndarray, rows: Ints) -> Geometry | None:
    """Gradients at the model of the kept rows, which the suspects have not bent to fit them."""
    if sample.kept[rows].sum() < 3:
        return None
    gradients = describe_rows(estimator, take_rows(sample.X, rows), y[rows])[0].gradients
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

    before, points = top(sample.weights[rows])
    after = before if sample.kept[rows].all() else top(sample.kept[rows].astype(float))[0]
    return Geometry(sample.rows[rows], points, before, after)
