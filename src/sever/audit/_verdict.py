"""The answer, and what else a reader should know first."""

import numpy as np
from sklearn.preprocessing import scale

from sever._common.types import Floats, Mask
from sever._common.words import count, listed, number, percent, plain, quoted
from sever.audit._details import Change, Tally
from sever.audit._findings import Findings
from sever.audit._predictions import Predictions
from sever.audit._sample import Sample

_MUCH_OF_CLASS = 0.05
# A model is nearly exact if it misses by less than this share of the target's spread.
_EXACT = 0.002
_MAX_PARTS = 4


def verdict(found: Findings) -> str:
    n, suspects, review = (
        int(np.sum(rows)) for rows in (~found.excluded, found.suspect, found.review)
    )
    rows = count(n, "row")
    if suspects:
        more = f", and {review:,} more {_is(review)} for review" if review else ""
        return f"{suspects:,} of {rows} ({percent(suspects / n)}) {_is(suspects)} suspect{more}."
    if review:
        return f"{review:,} of {rows} ({percent(review / n)}) {_is(review)} for review."
    return f"Nothing suspicious in {rows}."


def _is(n: int) -> str:
    return "is" if n == 1 else "are"


def about_answers(found: Findings) -> list[str]:
    remarks = []
    if found.review.any():
        fate = "passes" if found.screened else "stays in the model"
        remarks.append(f"A row for review deserves a look, but it may be true, so it {fate}.")
    if n := int(found.excluded.sum()):
        remarks.append(
            f"{count(n, 'other row')} {'was' if n == 1 else 'were'} dropped by decision."
        )
    return remarks


def about_classes(classes: list[Tally]) -> list[str]:
    """A small share of all rows may be much of a rare class, which the verdict alone would hide."""
    return [
        f"The suspects include {percent(one.n_suspects / one.n_rows)} of the class "
        f"{quoted(one.name)}, so check them before you drop them."
        for one in classes[:3]
        if one.stands_out and one.n_suspects >= _MUCH_OF_CLASS * one.n_rows
    ]


def about_change(change: Change, target: Predictions, found: Findings) -> str:
    is_one, kept = found.suspect.sum() == 1, found.kept
    they, them = ("It", "it") if is_one else ("They", "them")
    if found.review.any():
        they = "The suspect" if is_one else "The suspects"
    if target.classify:
        share = percent(change.shift) if change.shift else "none"
        whom = "the suspect" if is_one else "the suspects"
        return f"Leaving {whom} out changes the predicted class of {share} of the kept rows."
    # Beside a near-perfect model's miss any shift looks large, so the target's spread counts too.
    usual = max(change.error_after, _EXACT * 10 * float(np.std(target.actual[kept])))
    if change.shift < 0.1 * usual:
        weight = "does little harm" if is_one else "do little harm"
    else:
        weight = "matters" if is_one else "matter"
    return (
        f"{they} {weight}: leaving {them} out "
        f"moves the predicted {plain(target.name)} by {number(change.shift)} on average. "
        f"The model usually misses by {number(change.error_after)}."
    )


def about_model(target: Predictions, sample: Sample, kept: Mask) -> list[str]:
    """Warn of a model so good or so poor that its misses say little about the rows."""
    name, miss = plain(target.name), target.relative_miss(kept)
    if miss > 0.98:
        return [f"The other columns say little about {name}, so only gross errors can show."]
    if target.classify or miss > _EXACT:
        return []
    parts = _parts_of(target.actual[sample.rows], sample)
    if not parts:
        return [f"The other columns give {name} almost exactly, so even a slight miss stands out."]
    return [
        f"{name} follows almost exactly from {listed(parts)}, so the other columns go unchecked. "
        f"To check them, leave out {listed(parts)}."
    ]


def _parts_of(values: Floats, sample: Sample) -> list[str]:
    """Name the number columns that add up to these values, if a few of them do."""
    columns = [c for c in sample.columns if c.kind == "number" and not np.isnan(c.values).any()]
    if not 0 < 2 * len(columns) < sample.ordinary.sum():
        return []
    X = scale(np.column_stack([column.values[sample.ordinary] for column in columns]))
    y = scale(values[sample.ordinary])
    weights = np.linalg.lstsq(X, y)[0]
    used = np.flatnonzero(np.abs(weights) > _EXACT)
    if len(used) > min(_MAX_PARTS, len(columns) - 1) or np.std(X @ weights - y) > _EXACT:
        return []
    return [plain(columns[j].name) for j in used]
