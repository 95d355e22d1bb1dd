"""Rows that are nearly copies of one another: a ball of them, with empty space around it.

A model bends to fit such a group, which leaves its gradients small.
"""

import numpy as np

from sever._common.types import Floats, Ints, Mask
from sever.strategies.adaptive._candidate import MIN_ROWS, Candidate
from sever.strategies.adaptive._errors import Errors
from sever.strategies.adaptive._space import Space, View

_ANCHORS, _PROPOSED = 96, 6
# How many times farther than a ball's own rows the next rows must be: from one of its rows, and
# then from its center.
_ISOLATION_ROUGH, _ISOLATION = 1.43, 2.0
_PURITY = 0.75

# Its isolation, its rows, the rows whose mean is its center, and its radius.
Ball = tuple[float, Ints, Ints, float]


def search(space: Space, errors: Errors) -> list[Candidate]:
    view, size = space.scaled, len(space.sample)
    most = int(space.largest * size)
    if most < MIN_ROWS:
        return []
    forces = np.abs(errors.slopes[space.sample])
    anchors = space.draw(_chances(space, forces), _ANCHORS)
    rough = _balls(view, list(anchors[:, None]), most, _ISOLATION_ROUGH)
    balls = _balls(view, [ball[1] for ball in rough], most, _ISOLATION)
    if not balls:
        return []
    # In a table of mostly discrete columns, near copies are the rule and say nothing.
    crowded = sum(len(ball[1]) for ball in balls)

    found = []
    for isolation, rows, core, radius in balls:
        counts = np.bincount(space.codes[rows])
        blur = max(1 / isolation, (crowded - len(rows)) / size)
        # Copies that disagree are repeated measurements, unless it is their gradients that match.
        least = max(space.has_features * _PURITY * len(rows), MIN_ROWS)
        for code in np.flatnonzero(counts >= least).tolist():

            def rule(core: Ints = core, radius: float = radius, code: int = code) -> Mask:
                distances = _distances(space.whole(view), _centers(view, [core]))[:, 0]
                return (distances <= radius) & (space.problem.codes == code)

            own = rows[space.codes[rows] == code]
            pull = forces[own].sum() * view.lengths[own].mean() / np.sum(space.codes == code)
            found.append((pull, own, rule, blur))
    found.sort(key=lambda group: -group[0])
    shape = "These rows are nearly copies of one another"
    return [
        Candidate(space.members(rows, rule), "copies", shape, blur, True, True)
        for _, rows, rule, blur in found[:_PROPOSED]
    ]


def _chances(space: Space, forces: Floats) -> Floats:
    """Favour rows that pull hard, lie far out, or both, and those of rare classes."""
    lengths, rarity = space.scaled.lengths, 1 / np.bincount(space.codes)[space.codes]
    parts = [rarity * part for part in (forces * lengths, forces, lengths**2)]
    return np.sum([part / part.sum() for part in parts if part.sum() > 0], axis=0)


def _centers(view: View, cores: list[Ints]) -> Floats:
    rows = np.unique(np.concatenate(cores))
    shares = np.zeros((len(rows), len(cores)))
    for j, core in enumerate(cores):
        shares[rows.searchsorted(core), j] = 1 / len(core)
    return view.rows.take(rows).rmatmat(shares)


def _distances(view: View, centers: Floats) -> Floats:
    squares = view.squares[:, None] - 2 * view.rows.matmat(centers) + (centers**2).sum(axis=0)
    return np.sqrt(np.maximum(squares, 0))


def _balls(view: View, cores: list[Ints], most: int, least_isolation: float) -> list[Ball]:
    """The best ball around each core's mean, if it is isolated and meets no better one."""
    n, d = view.rows.shape
    sizes = np.arange(MIN_ROWS, most + 1)
    beyond = np.minimum(sizes + sizes // 8, n - 1)
    step = int(np.clip(2**22 // d, 2, 32))
    balls: list[Ball] = []
    for start in range(0, len(cores), step):
        block = cores[start : start + step]
        for core, distances in zip(block, _distances(view, _centers(view, block)).T, strict=True):
            ranked = np.sort(distances)
            # Exact copies would otherwise be infinitely isolated from rows that barely differ.
            inner = np.maximum(ranked[sizes - 1], 0.03 * ranked[n // 2] + 1e-300)
            isolation = ranked[beyond] / inner
            best = np.argmax(np.minimum(isolation, 4) * sizes**0.05)
            if isolation[best] > least_isolation:
                radius = 1.2 * inner[best]
                balls.append((isolation[best], np.flatnonzero(distances <= radius), core, radius))
    taken, chosen = np.zeros(n, dtype=bool), []
    for ball in sorted(balls, key=lambda ball: -min(ball[0], 4) * len(ball[1]) ** 0.05):
        if not taken[ball[1]].any():
            taken[ball[1]] = True
            chosen.append(ball)
    return chosen
