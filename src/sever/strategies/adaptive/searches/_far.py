"""Rows that lie far outside the others, as a wrong unit or a placeholder puts them.

Such rows have so much leverage that the model passes through them, and their residuals look fine.
"""

from dataclasses import replace

import numpy as np

from sever._common.types import Floats
from sever.gradients import Centered
from sever.strategies.adaptive._candidate import Candidate
from sever.strategies.adaptive._errors import Errors
from sever.strategies.adaptive._space import NARROW, Space
from sever.strategies.adaptive._tails import crowded_cut
from sever.strategies.adaptive._thresholds import GROSS, RARE

_ROWS, _COLUMNS = 1000, 6
# In usual deviations: where far rows begin, and by what factor they must be beyond the others.
_FAR, _GAP = 4.0, 2.0


def search(space: Space, errors: Errors) -> list[Candidate]:
    if not space.has_features:
        return []
    variances = space.whole(space.white).rows.base.column_squares(space.among / space.among.sum())
    columns = np.argsort(-variances, kind="stable")[:NARROW]
    values = space.columns(columns, space.sample[space.draw(np.ones(len(space.sample)), _ROWS)])
    centers = np.median(values, axis=0)
    # In a rare column, slight noise in some rows would make the true values look far.
    levels = np.quantile(np.abs(values - centers), 0.8, axis=0)
    varied = np.mean(values != centers, axis=0) > RARE
    levels[~varied] = np.inf
    inflation = np.sqrt(variances[columns]) / levels
    inflated = np.argsort(-inflation, kind="stable")[:_COLUMNS]
    inflated = inflated[inflation[inflated] > 1.25]

    ways = []
    if varied.sum() > _COLUMNS and np.median(inflation[varied]) > 1:
        # Most columns are inflated, if only a little: some rows may be far out in all of them.
        center, weights = np.zeros((2, space.points.shape[1]))
        center[columns], weights[columns] = centers, varied * levels**-2 / varied.sum()
        ways.append(np.sqrt(Centered(space.points, center).row_squares(weights)))
    if inflated.size:
        distances = space.columns(columns[inflated])
        distances -= centers[inflated]
        np.divide(np.abs(distances, out=distances), levels[inflated], out=distances)
        ways += [np.linalg.norm(distances, axis=1), *distances.T]
    found: list[Candidate] = []
    for group in filter(None, (_beyond_gap(space, distances) for distances in ways)):
        if not any(map(group.resembles, found)):
            # A far row whose target is on the line only steadies it, and may stay.
            found.append(replace(group, is_closed=errors.family != "targets"))
    return sorted(found, key=lambda group: group.overlap)


def _beyond_gap(space: Space, distances: Floats) -> Candidate | None:
    outside = space.among & (distances >= crowded_cut(distances[space.among], _FAR, 0.5, 0))
    if not 0 < outside.sum() <= space.largest * space.among.sum():
        return None
    gap = float(np.median(distances[outside]) / max(distances[space.among & ~outside].max(), 1))
    shape = "These rows lie far outside the range of the others"
    rows, leverage = np.flatnonzero(outside), max(gap / GROSS, 1) ** 2
    return Candidate(rows, "far", shape, 1 / gap, leverage=leverage) if gap > _GAP else None
