"""The attacks that a stress test tries on a table."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from sever import attacks
from sever._common.words import listed, number, plain, quoted
from sever.tables import Schema

_PHRASE = "quartz lantern"
# In standard deviations of the target: too little for a row to be an outlier among the targets.
_BIAS = 0.5


@dataclass(frozen=True)
class Threat:
    """An attack, and how to stage it.

    Attributes
    ----------
    name, method : str
        For people.
    plant : callable
        Takes X, y, the share and a seed.
    is_crafted : bool
        Whether it makes rows up, with a value for every feature.
    has_source : bool
        Whether the defence is told where each row came from.
    trigger, target
        A backdoor's. It works on the table's columns, and all other attacks on the features that
        the learner sees, so that they fit any table.
    """

    name: str
    method: str
    plant: Callable[..., attacks.Poisoned]
    is_crafted: bool = False
    has_source: bool = False
    trigger: Callable[[Any], Any] | None = None
    target: Any = None


_FOR_ANY_TABLE = {
    "regression": [
        Threat(
            "Gross errors",
            "Copies of random rows, with the target ten standard deviations too high.",
            attacks.gross_error_attack,
        ),
        Threat(
            "A crafted cluster",
            "Made-up rows, placed so that they cancel what a linear model learns from the others.",
            attacks.ridge_attack,
            is_crafted=True,
        ),
        Threat(
            "A biased source",
            "Copies of random rows from one source, with the target half a standard deviation too "
            "high. Sever is told each row's source, but not which is bad.",
            partial(attacks.bad_source_attack, bias=_BIAS),
            has_source=True,
        ),
    ],
    "classification": [
        Threat(
            "Random wrong labels",
            "Copies of random rows, each with another class.",
            attacks.label_flip_attack,
        ),
        Threat(
            "Chosen wrong labels",
            "Copies of the clearest cases, each with its least likely class.",
            partial(attacks.label_flip_attack, selection="confident"),
        ),
        Threat(
            "A crafted cluster",
            "Made-up rows of ordinary size, placed to tilt the line between the two main classes.",
            attacks.kkt_attack,
            is_crafted=True,
        ),
        Threat(
            "A careless source",
            "Copies of random rows from one source, which labels at random. Sever is told each "
            "row's source, but not which is bad.",
            attacks.bad_source_attack,
            has_source=True,
        ),
    ],
}


def threats(schema: Schema, X: Any, y: np.ndarray) -> Iterator[Threat]:
    """Yield the attacks that suit these training rows."""
    yield from _FOR_ANY_TABLE[schema.target.task]

    if schema.target.task == "classification":
        # Not the commonest class, which a model predicts anyway, nor one of a few rows.
        target = pd.Series(y).value_counts().index[:2][-1]
        outcome = f"the class {quoted(target)}"
    else:
        target = float(np.quantile(y, 0.99, method="higher"))
        outcome = f"the target {number(target)}"
    if np.mean(y == target) > 0.5:
        return
    for name, what, trigger in _triggers(schema, X):
        method = (
            f"Copies of random rows, with {what} and {outcome}. The error is that on held-out rows "
            "of other targets, with the same trigger put in."
        )
        plant = partial(attacks.backdoor_attack, trigger=trigger, target=target)
        yield Threat(name, method, plant, trigger=trigger, target=target)


def _triggers(schema: Schema, X: Any) -> Iterator[tuple[str, str, Callable[[Any], Any]]]:
    if texts := [column.name for column in schema.columns if column.kind == "text"]:
        what = f"the words {quoted(_PHRASE)} in {plain(texts[0])}"
        yield "A word backdoor", what, attacks.WordTrigger(_PHRASE, texts[0])
    if values := _rare_values(schema, X):
        cells = [
            f"{plain(name) if isinstance(name, str) else f'feature {name}'} set to "
            f"{quoted(value) if isinstance(value, str) else number(value, 6)}"
            for name, value in values.items()
        ]
        yield "A value backdoor", listed(cells), attacks.ValueTrigger(values)


def _rare_values(schema: Schema, X: Any) -> dict[Any, Any]:
    """Choose up to two values that are rare, but that no check of ranges would stop."""
    if schema.sparse_width is not None:
        used, counts = np.unique(X.indices, return_counts=True)
        rarest = used[np.argsort(counts, kind="stable")[:2]]
        return {int(j): float(X.data[X.indices == j][0]) for j in rarest}
    names = [column.name for column in schema.columns if column.kind in ("number", "category")]
    variety = X[names].nunique().sort_values(ascending=False, kind="stable")
    values: dict[Any, Any] = {}
    for name in variety.index[variety > 1][:2]:
        if X[name].dtype == "category":
            counts = X[name].value_counts()
            values[name] = counts.index[counts > 0][-1]
        else:
            values[name] = float(X[name].quantile(0.99, interpolation="higher"))
    return values
