"""Groups of rows that are nearly copies of one another.

A model bends to fit such a group, which leaves its gradients small. It is found by its shape: a
ball of rows with empty space around it.
"""

import numpy as np

from sever._common.types import Floats, Ints, Mask
from sever.strategies._adaptive._geometry import MIN_ROWS, Geometry, Suspects, View
from sever.strategies._adaptive._reading import Reading

_ANCHORS = 128
# How many times farther than a ball's own rows the next rows must be: from one of its rows, and
# then from its center.
_ISOLATION_ROUGH = 1.43
_ISOLATION = 2.0
_PURITY = 0.75


def tight_groups(geometry: Geometry, reading: Reading, largest: float) -> list[Suspects]:
    """Find isolated balls that hold at most the share ``largest`` of the rows, strongest first."""
    view, size = geometry.scaled, len(geometry.sample)
    most = int(largest * size)
    if most < MIN_ROWS:
        return []
    forces = np.abs(reading.slopes[geometry.sample])
    anchors = geometry.draw(_chances(geometry, forces), _ANCHORS)
    rough = _disjoint(_balls(view, [anchors[i : i + 1] for i in range(len(anchors))], most), size)
    rough = [ball for ball in rough if ball[0] > _ISOLATION_ROUGH]
    balls = _disjoint(_balls(view, [ball[1] for ball in rough], most), size)

    found = []
    for isolation, rows, core, radius in balls:
        counts = np.bincount(geometry.codes[rows])
        # Copies that disagree are repeated measurements, unless it is their gradients that match.
        least = 0 if reading.fit.features is None else _PURITY * len(rows)
        classes = np.flatnonzero((counts >= max(least, MIN_ROWS)) & (isolation > _ISOLATION))
        for code in classes.tolist():

            def rule(core: Ints = core, radius: float = radius, code: int = code) -> Mask:
                distances = _distances(geometry.whole(view), _centers(view, [core]))[:, 0]
                return (distances <= radius) & (geometry.problem.codes == code)

            own = rows[geometry.codes[rows] == code]
            pull = forces[own].sum() * view.lengths[own].mean() / np.sum(geometry.codes == code)
            found.append((pull, own, rule, isolation))
    found.sort(key=lambda group: -group[0])
    return [
        Suspects(geometry.members(rows, rule), "tight", 1 / isolation)
        for _, rows, rule, isolation in found[:16]
    ]


def _chances(geometry: Geometry, forces: Floats) -> Floats:
    """Favour rows that pull hard, lie far out, or both, and those of rare classes."""
    lengths = geometry.scaled.lengths
    rarity = 1 / np.bincount(geometry.codes)[geometry.codes]
    parts = [rarity * part for part in (forces * lengths, forces, lengths**2)]
    return np.sum([part / part.sum() for part in parts if part.sum() > 0], axis=0)


def _centers(view: View, cores: list[Ints]) -> Floats:
    rows = np.unique(np.concatenate(cores))
    shares = np.column_stack([np.isin(rows, core) / len(core) for core in cores])
    return view.rows.take(rows).rmatmat(shares)


def _distances(view: View, centers: Floats) -> Floats:
    squares = view.squares[:, None] - 2 * view.rows.matmat(centers) + (centers**2).sum(axis=0)
    return np.sqrt(np.maximum(squares, 0))


Ball = tuple[float, Ints, Ints, float]


def _balls(view: View, cores: list[Ints], most: int) -> list[Ball]:
    """Around each core's mean, the best ball: its isolation, its rows, the core and its radius."""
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
            radius = 1.2 * inner[best]
            balls.append((isolation[best], np.flatnonzero(distances <= radius), core, radius))
    return balls


def _disjoint(balls: list[Ball], n: int) -> list[Ball]:
    taken = np.zeros(n, dtype=bool)
    chosen = []
    for ball in sorted(balls, key=lambda ball: -min(ball[0], 4) * len(ball[1]) ** 0.05):
        if not taken[ball[1]].any():
            taken[ball[1]] = True
            chosen.append(ball)
    return chosen
