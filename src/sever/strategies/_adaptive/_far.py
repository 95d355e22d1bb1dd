"""Groups of rows that lie far outside the others, as a wrong unit or a placeholder puts them.

Such rows have so much leverage that the model passes through them, and their residuals look fine.
"""

import numpy as np

from sever._common.types import Floats, Mask
from sever.gradients import Centered, Gradients
from sever.strategies._adaptive._geometry import Geometry, Suspects
from sever.strategies._adaptive._lone import tail_cut
from sever.strategies._adaptive._reading import Reading

_COLUMNS = 256
_ROWS = 1000
_TRIED = 6


def far_groups(geometry: Geometry, reading: Reading, largest: float) -> list[Suspects]:
    """Find rows beyond a clear gap in one column, or in many columns at once."""
    if reading.fit.features is None:
        return []
    points, kept = geometry.points, geometry.kept
    variances = geometry.whole(geometry.white).rows.base.column_squares(kept / kept.sum())
    columns = np.argsort(-variances, kind="stable")[:_COLUMNS]
    few = geometry.sample[geometry.draw(np.ones(len(geometry.sample)), _ROWS)]
    values = _columns(points.take(few), columns)
    centers = np.median(values, axis=0)
    levels = np.array([_level(column) for column in np.abs(values - centers).T])
    inflation = np.sqrt(variances[columns]) / levels
    inflated = np.argsort(-inflation, kind="stable")[:_TRIED]
    inflated = inflated[inflation[inflated] > 2]

    found = []
    if inflated.size:
        distances = np.abs(_columns(points, columns[inflated]) - centers[inflated])
        distances /= levels[inflated]
        apart = [_beyond_gap(column, kept, largest) for column in distances.T]
        found.append(_beyond_gap(np.linalg.norm(distances, axis=1), kept, largest))
        found += sorted(apart, key=lambda group: group.overlap if group else 1)
    # In a column that is mostly one value, slight noise would make every other value look far.
    varied = np.mean(values == centers, axis=0) < 0.5
    if varied.sum() > _TRIED and np.median(inflation[varied]) > 1:
        # Most columns are inflated, if only a little: some rows may be far out in all of them.
        center, weights = np.zeros((2, points.shape[1]))
        center[columns], weights[columns] = centers, varied * levels**-2 / varied.sum()
        squares = np.maximum(Centered(points, center).row_squares(weights), 0)
        found.insert(0, _beyond_gap(np.sqrt(squares), kept, largest))
    return [group for group in found if group]


def _columns(points: Gradients, columns: np.ndarray) -> Floats:
    width = points.shape[1]
    step = max(2**22 // width, 1)
    parts = []
    for start in range(0, len(columns), step):
        chosen = columns[start : start + step]
        parts.append(points.matmat((np.arange(width)[:, None] == chosen).astype(np.float64)))
    return np.hstack(parts)


def _level(deviations: Floats) -> float:
    """A column's ordinary distance from its median, also where most values are the median."""
    nonzero = deviations[deviations > 0]
    if not nonzero.size:
        return np.inf
    usual = max(float(np.quantile(deviations, 0.8)), float(np.quantile(nonzero, 0.1)))
    if len(nonzero) >= len(deviations) / 2:
        return usual
    # An indicator's value is ordinary, however small the other deviations are.
    values, counts = np.unique(nonzero, return_counts=True)
    # Counts and amounts repeat several values, of which the commonest may be a placeholder.
    stands_alone = np.count_nonzero(counts > 1) == 1
    is_indicator = stands_alone or counts.max() > len(nonzero) / 5
    return max(usual, float(values[counts.argmax()] / 3)) if is_indicator else usual


def _beyond_gap(distances: Floats, kept: Mask, largest: float) -> Suspects | None:
    outside = kept & (distances >= tail_cut(distances[kept], 4.0))
    share = outside.sum() / kept.sum()
    if not 0 < share <= largest:
        return None
    edge = distances[kept & ~outside].max()
    gap = float(np.median(distances[outside]) / max(edge, 1))
    # A column with a long tail has a few far rows by nature, and the model is better for them.
    if gap > 100 or (gap > 10 and share >= 0.005) or (gap > 3 and edge < 6):
        return Suspects(np.flatnonzero(outside), "far", 1 / gap)
    return None
