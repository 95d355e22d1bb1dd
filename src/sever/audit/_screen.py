"""New rows, each judged alone by a model of other rows."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from sever._common.types import Floats, Ints, Mask
from sever._common.words import number, plain, quoted
from sever.audit._batch import Batch
from sever.audit._explain import explain
from sever.audit._findings import Findings
from sever.audit._predictions import Predictions
from sever.audit._refits import Refits
from sever.audit._result import Audit
from sever.strategies import Evidence, Yardstick, odd_sources

_MAX_CONFUSIONS = 6


def screen_batch(
    estimator: Any,
    yardstick: Yardstick,
    batch: Batch,
    trusted: Mask,
    *,
    excluded: Mask | None = None,
    absurd: Mapping[str, Mask] | None = None,
    strict: bool = False,
    caveat: str = "",
) -> Audit:
    """Judge new rows by a fitted learner, and group the flagged ones by which way they are wrong.

    ``absurd`` marks the cells, by column, that put a row up for review whatever its score.
    ``strict`` makes the rows for review suspect. ``caveat`` is a sentence to follow the verdict.
    """
    excluded = np.zeros(len(batch), dtype=bool) if excluded is None else excluded
    if (both := np.flatnonzero(trusted & excluded)).size:
        raise ValueError(f"Row {both[0]} is both trusted and excluded. Choose one for it.")
    if excluded.all():
        raise ValueError("Every row is excluded. Leave some rows to screen.")
    target = Predictions.of(estimator, batch, np.where(excluded, 0, -1))
    scores = _scores(estimator, yardstick, batch, excluded)
    limit, lower = yardstick.limit, yardstick.review_limit
    if strict and lower is not None:
        limit, lower = lower, None
    undecided = ~trusted & ~excluded
    suspect = undecided & ~(scores <= limit)
    review = undecided & ~suspect & (scores > (np.inf if lower is None else lower))

    groups, reasons = _by_direction(target, suspect, "is confident of", "far")
    evidence = [Evidence("lone", reason, {"score limit": limit}) for reason in reasons]
    review_groups, reasons = _by_direction(target, review, "prefers", "well")
    doubts = [Evidence("lone", reason, {"score limit": lower or 0.0}) for reason in reasons]
    numbers, whys = (groups, evidence) if strict else (review_groups, doubts)
    for why, inside in _odd_sources(batch, target, scores, ~excluded):
        theirs = inside[(undecided & (groups < 0))[inside]]
        review_groups[theirs] = -1
        numbers[theirs] = len(whys)
        whys.append(why)
    for name, cells in (absurd or {}).items():
        if (rows := cells & undecided & (groups < 0) & (review_groups < 0)).any():
            numbers[rows] = len(whys)
            whys.append(
                Evidence("extreme", f"The {plain(name)} is far outside its range in training.")
            )
    if excluded.any():
        groups[excluded] = len(evidence)
        evidence.append(Evidence("excluded", "These rows were marked as known to be bad."))
    found = Findings(scores, groups, evidence, review_groups, doubts, trusted, screened=True)

    rule = (
        f"A row is suspect above a score of {number(limit)}, which hardly any row that the model "
        "learned from reaches."
    )
    if lower is not None and lower < limit:
        rule += f" Above {number(lower)} it is for review."
    return explain(batch, target, found, Refits(estimator, batch, found, None), [rule], caveat)


def _scores(estimator: Any, yardstick: Yardstick, batch: Batch, excluded: Mask) -> Floats:
    scores = np.zeros(len(batch))
    try:
        scores[~excluded] = batch.misfits(estimator, yardstick)[~excluded]
    except ValueError:
        if not excluded.any():
            raise
        # A row may have been excluded for a label or a cell that the model cannot take.
        rows = np.flatnonzero(~excluded)
        others = Batch(batch.take(rows), np.asarray(batch.y)[rows])
        scores[rows] = others.misfits(estimator, yardstick)
    return scores


def _odd_sources(
    batch: Batch, target: Predictions, scores: Floats, judged: Mask
) -> list[tuple[Evidence, Ints]]:
    """The sources whose rows fit worse than the batch's other sources' do, and their rows."""
    if not batch.sources:
        return []
    rows = np.flatnonzero(judged & ~np.isnan(scores))
    actual, errors, classes = target.actual[rows], scores[rows], np.zeros(len(rows), dtype=int)
    if target.classify:
        classes = pd.factorize(actual)[0]
    else:
        errors = np.copysign(errors, actual - target.predicted[rows])
    columns = [column.take(rows) for column in batch.sources]
    odd = odd_sources(columns, errors, classes, not target.classify) if rows.size else []
    return [(why, rows[inside]) for why, inside, _ in odd]


def _by_direction(target: Predictions, rows: Mask, sure: str, far: str) -> tuple[Ints, list[str]]:
    """Group these rows by how they miss, the commonest way first, and give each group's reason."""
    actual, predicted = target.actual[rows], target.predicted[rows]
    if target.classify:
        codes, pairs = pd.factorize(pd.Series(list(zip(actual, predicted, strict=True))))
        reasons = [
            f"The label is {quoted(label)}, and the model "
            + ("is unsure of it." if label == guess else f"{sure} {quoted(guess)}.")
            for label, guess in pairs
        ]
    else:
        codes, ways = pd.factorize(np.where(actual > predicted, "above", "below"))
        reasons = [
            f"The {plain(target.name)} is {far} {way} the model's prediction." for way in ways
        ]
    order = np.argsort(-np.bincount(codes), kind="stable")
    reasons = [reasons[i] for i in order]
    if len(reasons) > _MAX_CONFUSIONS + 1:
        reasons[_MAX_CONFUSIONS:] = [f"The model {sure} another label."]
    groups = np.full(len(rows), -1)
    groups[rows] = np.minimum(np.argsort(order), _MAX_CONFUSIONS)[codes]
    return groups, reasons
