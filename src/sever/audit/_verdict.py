"""The answer, and where the suspects came from."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import bdtrc
from sklearn.preprocessing import scale

from sever._common.types import Floats, Mask
from sever._common.words import count, listed, number, percent, plain, quoted
from sever.audit._result import Change, Tally
from sever.audit._sample import Sample
from sever.audit._target import Target

_CHANCE = 0.01
_MAX_TALLIES = 1000
_MUCH_OF_CLASS = 0.05
# A model is nearly exact if it misses by less than this share of the target's spread.
_EXACT = 0.002
_MAX_PARTS = 4


def tally(names: Any, suspect: Mask) -> list[Tally]:
    """Count each class's or source's suspects. Those that stand out come first."""
    names = pd.Series(np.asarray(names, dtype=object).ravel())
    codes, levels = pd.factorize(names.mask(names.isna() | (names == ""), "(none)"))
    rows, suspects = np.bincount(codes), np.bincount(codes[suspect], minlength=len(levels))
    elsewhere = (suspect.sum() - suspects + 0.5) / (len(codes) - rows + 1)
    chance = bdtrc(suspects - 1, rows, elsewhere) * len(levels)
    stands_out = (chance < _CHANCE) & (suspects >= np.maximum(2 * elsewhere * rows, 2))
    order = np.lexsort((-rows, -suspects, ~stands_out))[:_MAX_TALLIES]
    return [
        Tally(str(levels[i]), int(rows[i]), int(suspects[i]), bool(stands_out[i])) for i in order
    ]


def verdict(suspect: Mask) -> str:
    n, n_suspects = len(suspect), int(suspect.sum())
    if not n_suspects:
        return f"Nothing suspicious in {count(n, 'row')}."
    verb = "is" if n_suspects == 1 else "are"
    return f"{n_suspects:,} of {count(n, 'row')} ({percent(n_suspects / n)}) {verb} suspect."


def about_sources(sources: list[Tally], n_rows: int, n_suspects: int) -> list[str]:
    if not sources or not n_suspects:
        return []
    if n_suspects == 1:
        return [f"It came from {quoted(sources[0].name)}."]
    odd = [source for source in sources if source.stands_out]
    if not odd:
        return ["No source has clearly more than its share of them."]
    names = [quoted(source.name) for source in odd[:3]]
    if len(odd) > 3:
        names.append(count(len(odd) - 3, "other"))
    theirs = sum(source.n_suspects for source in odd)
    share = percent(sum(source.n_rows for source in odd) / n_rows)
    return [
        f"{'All' if theirs == n_suspects else f'{theirs:,}'} of them came from {listed(names)}, "
        f"which supplied {share} of the rows."
    ]


def about_classes(classes: list[Tally]) -> list[str]:
    """A small share of all rows may be much of a rare class, which the verdict alone would hide."""
    return [
        f"They include {percent(one.n_suspects / one.n_rows)} of the class {quoted(one.name)}, "
        "so check them before you drop them."
        for one in classes[:3]
        if one.stands_out and one.n_suspects >= _MUCH_OF_CLASS * one.n_rows
    ]


def about_change(change: Change, target: Target, kept: Mask) -> str:
    is_one = np.sum(~kept) == 1
    them = "it" if is_one else "them"
    if target.classify:
        share = percent(change.shift) if change.shift else "none"
        return f"Leaving {them} out changes the predicted class of {share} of the kept rows."
    # Beside a near-perfect model's miss any shift looks large, so the target's spread counts too.
    usual = max(change.error_after, _EXACT * 10 * float(np.std(target.actual[kept])))
    if change.shift < 0.1 * usual:
        weight = "It does little harm" if is_one else "They do little harm"
    else:
        weight = "It matters" if is_one else "They matter"
    return (
        f"{weight}: leaving {them} out "
        f"moves the predicted {plain(target.name)} by {number(change.shift)} on average. "
        f"The model usually misses by {number(change.error_after)}."
    )


def about_model(target: Target, sample: Sample, kept: Mask) -> list[str]:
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
    if not 0 < 2 * len(columns) < sample.kept.sum():
        return []
    X = scale(np.column_stack([column.values[sample.kept] for column in columns]))
    y = scale(values[sample.kept])
    weights = np.linalg.lstsq(X, y)[0]
    used = np.flatnonzero(np.abs(weights) > _EXACT)
    if len(used) > min(_MAX_PARTS, len(columns) - 1) or np.std(X @ weights - y) > _EXACT:
        return []
    return [plain(columns[j].name) for j in used]
