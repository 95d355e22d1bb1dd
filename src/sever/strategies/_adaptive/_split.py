"""Groups that split off from their class, found by position alone.

A model that has bent to such a group, or walled it off as a network does with a backdoor, feels
little pull from it. Its gradients then hide it.
"""

import numpy as np

from sever._common.types import Floats, Mask
from sever.gradients import Centered, Outer, top_directions
from sever.strategies._adaptive._geometry import Geometry, Suspects, View, overlap
from sever.strategies._adaptive._reading import Reading

_DIRECTIONS = 3
_STEPS = 4
_TRIED = 4
_LEAST_ROWS = 8
# Larger parts, of all the rows or of their class, are taken to be a kind of their own.
_MOST_OF_ALL, _MOST_OF_CLASS = 0.1, 0.4
_MAX_OVERLAP = 0.3
# Where fits are dear, a part takes in the rows that come this far towards it from the others.
_REACH = 0.3


def split_groups(geometry: Geometry, reading: Reading, largest: float) -> list[Suspects]:
    """Cut each class in two along its principal axes; return the clearest cuts' small sides."""
    if not reading.saturates:
        return []
    share = min(_MOST_OF_ALL, largest)
    dear = geometry.problem.max_fits is not None
    # With few trials to spend, the search must be thorough. Whitening brings out a direction that
    # the other classes do not use.
    found = [
        group
        for view in ([geometry.scaled, geometry.white] if dear else [geometry.scaled])
        for code in np.unique(geometry.codes)
        for group in _splits(geometry, view, code, share, dear)
    ]
    if not dear:
        return sorted(found, key=lambda group: -_clarity(len(group.rows), group.overlap))[:_TRIED]
    # Size is no merit where it crowds other groups out of a trial.
    clearest: list[Suspects] = []
    for group in sorted(found, key=lambda group: group.overlap):
        if not any(map(group.resembles, clearest)):
            clearest.append(group)
    return clearest[: 2 * _TRIED]


def _clarity(size: int, blur: float) -> float:
    return float(size * np.exp(-10 * blur))


def _splits(
    geometry: Geometry, view: View, code: int, largest: float, dear: bool
) -> list[Suspects]:
    rows = np.flatnonzero(geometry.codes == code)
    most = int(min(largest * len(geometry.sample), _MOST_OF_CLASS * len(rows)))
    if most <= _LEAST_ROWS:
        return []
    weights = geometry.weights[rows]
    # Without a limit on length, the axes would point at the few farthest rows.
    limit = np.quantile(view.lengths[rows], 0.99)
    short = Outer(1 / np.maximum(view.lengths[rows, None], limit), view.rows.take(rows))
    points = Centered(short, short.mean(weights))
    count = 2 * _DIRECTIONS if dear else _DIRECTIONS
    _, axes = top_directions(
        points, count, weights=weights, max_passes=4, random_state=geometry.rng
    )
    axes = np.hstack([axes, -axes])
    # Starting from the tip of an axis keeps a small part from being merged into a large one.
    tips = [max(most // 4, _LEAST_ROWS)] * 3 if dear else []
    for size in tips + [most] * _STEPS:
        axes = points.rmatmat(_upper_part(points.matmat(axes), size) * weights[:, None])
    along = points.matmat(axes)
    inside = _upper_part(along, most)
    sizes = inside.sum(axis=0)
    along_others = along - inside * (weights * points.row_squares())[:, None]
    blurs = [overlap(*columns) for columns in zip(along_others.T, inside.T, strict=True)]

    found, taken = [], np.zeros(len(rows), dtype=bool)
    ranks = blurs if dear else [-_clarity(*pair) for pair in zip(sizes, blurs, strict=True)]
    for j in np.argsort(ranks, kind="stable"):
        if not 0 < sizes[j] < most or blurs[j] > _MAX_OVERLAP or taken[inside[:, j]].any():
            continue
        taken |= inside[:, j]
        part, others = along[inside[:, j], j], along[~inside[:, j], j]
        cut = (part.min() + others.max()) / 2
        if dear:
            # A few members left in would vouch for the rest. The trial clears any bystanders.
            cut = min(cut, _REACH * part.mean() + (1 - _REACH) * others.mean())

        def rule(axis: Floats = axes[:, j], cut: float = cut) -> Mask:
            whole = geometry.whole(view)
            places = whole.rows.matmat(axis[:, None])[:, 0] / np.maximum(whole.lengths, limit)
            return (places - points.center @ axis > cut) & (geometry.problem.codes == code)

        found.append(Suspects(geometry.members(rows[along[:, j] > cut], rule), "split", blurs[j]))
    return found


def _upper_part(along: Floats, most: int) -> Mask:
    """Two-means on each centered column, with an upper part of at most ``most`` rows."""
    ranked, n = -np.sort(-along, axis=0), len(along)
    sizes = np.arange(_LEAST_ROWS, most + 1)
    between = np.cumsum(ranked, axis=0)[sizes - 1] ** 2 / (sizes * (n - sizes))[:, None]
    return along > ranked[sizes[between.argmax(axis=0)], np.arange(along.shape[1])]
