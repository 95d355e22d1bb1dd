"""What leaving out the suspects does to the kept rows that are most like them.

An average over all rows hides a removal that changes the answer for one small segment.
"""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics.pairwise import cosine_distances, euclidean_distances

from sever._common.sklearn_private import take_rows
from sever._common.types import Floats, Ints
from sever._common.words import count, number, percent, plain, quoted
from sever.audit._predictions import Predictions
from sever.audit._sample import Sample

_MAX_MEMBERS = 50
_MAX_POOL = 5000
_NEIGHBOURS = 5
# The share of the neighbours that must move one way, or go with one label, to be said to.
_MOST = 0.8


def effect_on_neighbours(
    before: Any, after: Any, sample: Sample, target: Predictions, key: int
) -> str:
    """Compare the two models on the unflagged rows nearest to one removed group."""
    rng = np.random.default_rng(0)
    members = rng.permutation(np.flatnonzero(sample.drawn(key)))[:_MAX_MEMBERS]
    pool = rng.permutation(np.flatnonzero(sample.ordinary))[:_MAX_POOL]
    if len(pool) <= _NEIGHBOURS:
        return ""
    nearest = pool[np.argpartition(_distances(sample, members, pool), _NEIGHBOURS)[:, :_NEIGHBOURS]]
    rows = np.unique(nearest)
    old, new = (target.outputs(model, take_rows(sample.X, rows)) for model in (before, after))
    them = "it" if len(members) == 1 else "them"
    start = f"For {count(len(rows), 'kept row')} most like {them}, leaving out the suspects moves"
    if target.classify:
        labels = np.repeat(target.actual[sample.rows[members]], _NEIGHBOURS)
        own, at = labels[:, None] == after.classes_, rows.searchsorted(nearest.ravel())
        chances = [percent(np.sum(outputs[at] * own, axis=1).mean()) for outputs in (old, new)]
        label = quoted(labels[0]) if np.all(labels == labels[0]) else "a suspect's label"
        if chances[0] == chances[1]:
            return f"{start} the chance of {label} hardly at all."
        return f"{start} the chance of {label} from {chances[0]} to {chances[1]}."
    start += f" the predicted {plain(target.name)}"
    ends = number(old.mean()), number(new.mean())
    if max(np.mean(new > old), np.mean(new < old)) < _MOST or ends[0] == ends[1]:
        return f"{start} by {number(np.abs(new - old).mean())} on average."
    actual = number(target.actual[sample.rows[rows]].mean())
    return f"{start} from {ends[0]} to {ends[1]} on average; it is really {actual}."


def _distances(sample: Sample, members: Ints, pool: Ints) -> Floats:
    """Squared distances in which every column counts about alike, numbers by their ranks."""
    distances, ranks = np.zeros((len(members), len(pool))), []
    rows = np.concatenate([members, pool])
    for column in sample.columns:
        if column.kind == "text":
            present = column.words[1]
            distances += cosine_distances(present[members], present[pool])
        elif column.kind == "category":
            codes = pd.factorize(column.values[rows])[0]
            distances += codes[: len(members), None] != codes[len(members) :]
        else:
            # Two random rows then differ by about as much as in a category.
            ranks.append(2 * pd.Series(column.values[rows]).rank(pct=True).fillna(0.5))
    if ranks:
        ours, theirs = np.split(np.column_stack(ranks), [len(members)])
        distances += euclidean_distances(ours, theirs, squared=True)
    return distances
