"""What leaving out the suspects changed, found by asking both models the same questions.

Coefficients would say little to most readers, and most learners have none. So kept rows are edited
in one column at a time, and each model's answer to the edit is reported in the target's own units.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from sever._common.sklearn_private import take_rows
from sever._common.words import plain, quoted
from sever.audit._details import Change, Effect
from sever.audit._predictions import Predictions
from sever.audit._result import Trait
from sever.audit._sample import Edit, Sample, SampleColumn, adding

_MAX_EFFECTS = 6
_MAX_QUESTIONS = 150
_MAX_ROWS = 100
_CELLS = 5_000_000

Question = tuple[str, Edit, Edit]


def measure_change(
    before: Any, after: Any, sample: Sample, target: Predictions, traits: Sequence[Trait]
) -> Change:
    """Compare the model of all rows with that of the kept rows, on the sample's kept rows."""
    kept = np.flatnonzero(sample.kept & (sample.weights > 0))
    X, y = take_rows(sample.X, kept), target.actual[sample.rows[kept]]
    old, new = target.predict(before, X), target.predict(after, X)
    shift, *errors = (
        target.distance(a, b, sample.weights[kept]) for a, b in [(old, new), (old, y), (new, y)]
    )
    return Change(shift, errors[0], errors[1], _effects(before, after, sample, target, traits))


def _effects(
    before: Any, after: Any, sample: Sample, target: Predictions, traits: Sequence[Trait]
) -> list[Effect]:
    named = {trait.column for trait in traits}
    columns = [column for column in sample.columns if column.name not in sample.embedded]
    columns.sort(key=lambda column: column.name not in named)
    questions = [q for column in columns for q in _questions(sample, column, traits)]
    questions = questions[:_MAX_QUESTIONS]
    if not questions or not sample.ordinary.any():
        return []
    edits = [edit for _, *pair in questions for edit in pair]
    kept = np.flatnonzero(sample.ordinary)
    size = min(np.clip(_CELLS // (len(edits) * sample.width), 3, _MAX_ROWS), len(kept))
    rows = np.random.default_rng(0).choice(kept, size, replace=False)
    X = sample.edited(np.tile(rows, len(edits)), [[edit] for edit in edits for _ in rows])
    shape = (len(questions), 2, size, -1)
    answers = (target.outputs(model, X).reshape(shape).mean(axis=2) for model in (before, after))
    old, new = (answer[:, 1] - answer[:, 0] for answer in answers)
    gaps = np.nan_to_num(np.abs(new - old))
    if gaps.shape[1] == 2:
        # Two classes' chances move alike, and the rarer one is usually what people look for.
        gaps[:, int(np.mean(target.actual == after.classes_[1]) > 0.5)] = 0
    effects = []
    for i in np.argsort(-gaps.max(axis=1), kind="stable")[:_MAX_EFFECTS]:
        j = gaps[i].argmax()
        outcome = str(after.classes_[j]) if target.classify else target.name
        if gaps[i, j] > 0:
            effects.append(Effect(questions[i][0], outcome, float(old[i, j]), float(new[i, j])))
    return effects


def _questions(sample: Sample, column: SampleColumn, traits: Sequence[Trait]) -> Iterator[Question]:
    """Edits worth comparing. Values come from kept rows, so that both models can take them."""
    name = plain(column.name)
    if column.kind == "text":
        for word in dict.fromkeys(t.word for t in traits if t.word and t.column == column.name):
            edits = (column.place, adding("")), (column.place, adding(word))
            yield f"{quoted(word)} is added to {name}", *edits
        return
    rows = np.flatnonzero(sample.ordinary & ~pd.isna(column.values))
    values = column.values[rows]
    if len(pd.unique(values)) < 2:
        return
    if column.kind == "category":
        usual, *others = pd.Series(values).value_counts().index[:6]
        pairs = [(usual, other) for other in others]
    else:
        low, high = np.quantile(values, [0.1, 0.9], method="nearest")
        if low == high:
            low, high = sorted([low, np.quantile(values[values != low], 0.5, method="nearest")])
        pairs = [(low, high)]
    for pair in pairs:
        start, end = ((column.place, sample.cell(rows[values == v][0], column.place)) for v in pair)
        yield f"{name} goes from {column.spell(pair[0])} to {column.spell(pair[1])}", start, end
