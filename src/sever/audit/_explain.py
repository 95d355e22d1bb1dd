"""From a fitted model and some rows to an :class:`Audit`."""

import warnings
from typing import Any

import numpy as np

from sever.audit import _verdict
from sever.audit._batch import Batch
from sever.audit._change import measure_change
from sever.audit._details import Details
from sever.audit._findings import Findings
from sever.audit._groups import Exhibits
from sever.audit._log_target import weigh_logarithm
from sever.audit._picture import picture_gradients
from sever.audit._predictions import Predictions
from sever.audit._refits import Refits
from sever.audit._result import Audit, Group
from sever.audit._sources import about_sources, compare_sources
from sever.audit._tally import tally_classes


def audit_training(
    model: Any, batch: Batch, params: dict[str, Any] | None = None, *, caveat: str = ""
) -> Audit:
    """Explain what a fitted Sever estimator removed and put up for review.

    ``params`` are those of its learner's fit. ``caveat`` is a sentence to follow the verdict, such
    as which columns were not read.
    """
    trusted = np.zeros(len(batch), dtype=bool)
    # Version 0.1 did not record them.
    trusted[getattr(model, "_trusted_rows", [])] = True
    found = Findings(
        model.outlier_scores_.copy(),
        model.outlier_groups_.copy(),
        model.evidence_,
        model.review_groups_.copy(),
        model.review_evidence_,
        trusted,
    )
    refits = Refits(model.estimator_, batch, found, params or {})
    remarks = []
    if model.termination_condition_ == "cap":
        remarks.append("Removal stopped at its limit, so more rows may be bad than are shown.")
    if found.suspect.any() and refits.with_suspects is None:
        remarks.append("With the suspects in, the learner cannot be fitted at all.")
    target = Predictions.of(model.estimator_, batch, found.groups)
    return explain(batch, target, found, refits, remarks, caveat)


def explain(
    batch: Batch,
    target: Predictions,
    found: Findings,
    refits: Refits,
    last_remarks: list[str],
    caveat: str,
) -> Audit:
    """Put findings into words, whether they come from a fit or from screening."""
    classes = tally_classes(target.actual, found) if target.classify else []
    # The models are asked about rows that were made up to test them, and may well complain.
    with warnings.catch_warnings(action="ignore"):
        unseen = refits.held_out(target) if batch.sources else target
        sources = [compare_sources(column, unseen, found) for column in batch.sources]
        exhibits = Exhibits(batch, target, found, refits)
        sample, groups, change = exhibits.sample, exhibits.groups(), None
        suspect_groups = [group for group in groups if not group.for_review]
        if refits.with_suspects is not None:
            traits = [trait for group in suspect_groups for trait in group.traits]
            change = measure_change(refits.with_suspects, refits.model, sample, target, traits)
        upper_tail, log_gain = weigh_logarithm(refits.model, sample, target, found)

    remarks = about_sources(sources, found) + _verdict.about_classes(classes)
    if change:
        remarks.append(_verdict.about_change(change, target, found))
    remarks += _verdict.about_answers(found)
    if not found.screened:
        remarks += _verdict.about_model(target, sample, found.kept)
    audit = audit_of(found, groups, remarks + last_remarks, caveat)
    audit._details = Details(
        index=batch.index,
        target=target.name,
        actual=target.actual,
        predicted=target.predicted,
        trusted=found.trusted,
        listed=exhibits.listed(groups),
        n_columns=exhibits.n_columns,
        close_calls=exhibits.examples(-1),
        odd_cells=exhibits.odd_cells,
        blame=exhibits.blame,
        screened=found.screened,
        classes=classes,
        sources=sources,
        change=change,
        picture=picture_gradients(refits.model, sample, target, found),
        # Sources that stand out explain the flagged rows better than a tail does.
        upper_tail=upper_tail and not any(one.table["stands_out"].any() for one in sources),
        log_gain=log_gain,
    )
    return audit


def audit_of(found: Findings, groups: list[Group], remarks: list[str], caveat: str = "") -> Audit:
    """Give the findings their verdict, and part the removed groups from those for review."""
    return Audit(
        f"{_verdict.verdict(found)} {caveat}".rstrip(),
        remarks,
        [group for group in groups if not group.for_review],
        found.scores,
        found.groups,
        groups_for_review=[group for group in groups if group.for_review],
        review_groups=found.review_groups,
        excluded=found.excluded,
    )
