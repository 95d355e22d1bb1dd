"""What a group looks like beside the other rows, whatever a model makes of it."""

from dataclasses import dataclass

import numpy as np

from sever._common.types import Floats, Ints
from sever.strategies.adaptive._space import Space, View
from sever.strategies.adaptive._thresholds import PURITY

_GLANCE, _TELLING = 1000, 3
# The variety below which a group is tight, and the logarithm of the reach at which it is far.
_TIGHT, _FAR = 0.7, 1.5


@dataclass(frozen=True)
class Shape:
    """A group beside the other rows.

    Attributes
    ----------
    tight : float
        From 1 for copies of one row, to 0 for rows that are nearly as varied as their class.
    far : float
        From 0 for rows at the usual distance from the table's center, to 1 and more.
    novelty : float
        How much more of their values than usual occur in no other row.
    alike : float
        How much more often than other rows they have one and the same target.
    repeats : float
        Near 1 if it is made of repeated rows, and so is the rest of the table.
    """

    tight: float
    far: float
    novelty: float
    alike: float
    repeats: float

    @classmethod
    def of(cls, space: Space, rows: Ints, targets: Floats | None) -> "Shape":
        some = space.points.take(rows[:: len(rows) // _GLANCE + 1])
        scaled, white = (View(v.rows.of(some), v.floor) for v in (space.scaled, space.white))
        center = scaled.rows.mean(np.ones(some.shape[0]))
        variance = max(scaled.squares.mean() - center @ center, 0)
        inside, novelty, repeats, intruders = np.isin(space.sample, rows), 0.0, 0.0, 0.0
        peers = ~inside & (space.codes == space.problem.codes[rows[0]])

        def distances(point: Floats) -> Floats:
            """The squared distances of the rest of their class from a point."""
            products = space.scaled.rows.matmat(point[:, None])[:, 0]
            squares = np.maximum(space.scaled.squares - 2 * products + point @ point, 0)
            return squares[peers] if peers.any() else squares

        if inside.any():
            intruders = np.sum(distances(center) <= variance) / inside.sum()
            if space.has_inputs:
                novelty = max(space.familiar[~inside].mean() - space.familiar[inside].mean(), 0)
            repeats = space.repeated[inside].mean() * space.repeated[~inside].mean()
        alike = 0.0
        if targets is not None:
            same = (targets == np.median(targets[rows], axis=0)).all(axis=1)
            alike = max(same[rows].mean() - np.delete(same, rows).mean() - 1 / len(rows), 0)
        # Beside the whole table, any one of many distinct classes would look tight.
        middle = space.scaled.rows.mean(1.0 * peers) if peers.any() else 0 * center
        variety = np.sqrt(variance / (np.median(distances(middle)) + space.scaled.floor))
        reach = np.median(white.lengths) / np.median(space.white.lengths)
        # Rows that were picked out of a crowd are no tighter than that crowd.
        tight = max(1 - variety / _TIGHT, 0) * max(1 - 2 * intruders, 0) * (len(rows) > 2)
        far = max(np.log(reach) / _FAR, 0)
        return cls(*map(float, (tight, far, novelty, alike, repeats)))


def has_own_column(space: Space, rows: Ints) -> bool:
    """Whether these rows are nearly all that their class has of a category, or of some gap."""
    inside = np.isin(space.sample, rows)
    if not space.has_features or not inside.any():
        return False
    telling = np.argsort(-np.abs(space.scaled.rows.mean(1.0 * inside)), kind="stable")[:_TELLING]
    columns = space.columns(telling, space.sample)
    unusual = columns != np.median(columns[~inside], axis=0)
    unusual &= (space.codes == space.problem.codes[rows[0]])[:, None]
    theirs = unusual[inside].sum(axis=0) * [len(np.unique(column)) == 2 for column in columns.T]
    return bool(np.any(theirs > PURITY * np.maximum(unusual.sum(axis=0), inside.sum())))
