"""Scattered targets that hide one another by bending a regression together.

Least trimmed squares finds the linear correction to the fit that suits most rows best. The
candidates are the rows that it leaves far off, if that is news.
"""

import numpy as np

from sever._common.types import Floats
from sever.strategies._yardstick import noise_level
from sever.strategies.adaptive._candidate import Candidate, overlap
from sever.strategies.adaptive._errors import Errors
from sever.strategies.adaptive._space import Space

_STEPS, _STARTS = 4, 40
_FAR = 2.5


def search(space: Space, errors: Errors) -> list[Candidate]:
    n, d = len(space.sample), space.points.shape[1]
    # With many columns, every row that is left out moves far.
    if errors.family != "targets" or not space.has_features or not space.is_narrow or 5 * d > n:
        return []
    white = space.white.rows
    A = np.c_[(space.table - white.base.center) * white.scales, np.full(n, n**-0.5)]
    misses, most = errors.values[space.sample], int((1 - space.largest) * n)
    starts = [np.argsort(np.abs(misses))[:most]]
    # A few rows can pull a small table's fit anywhere, so it also gets fresh starts.
    for _ in range(_STARTS * 20 // n if n < 200 else 0):
        starts.append(space.order[space.rng.permutation(n)[: d + 2]])

    def trim(rows: np.ndarray) -> tuple[float, Floats]:
        for _ in range(_STEPS):
            part = A[rows]
            w = np.linalg.solve(part.T @ part + 1e-6 * np.eye(d + 1), part.T @ misses[rows])
            rows = np.argsort(np.abs(misses - A @ w))[:most]
        return float(np.square(misses - A @ w)[rows].sum()), w

    w = min(map(trim, starts), key=lambda found: found[0])[1]
    slopes = w[:-1] * white.scales
    shift = (
        space.points.matmat(slopes[:, None])[:, 0] - white.base.center @ slopes + w[-1] * n**-0.5
    )
    sizes = np.abs(errors.values - shift)
    sizes /= noise_level(sizes[space.sample]) * (1 + d / n)
    far = space.among & (sizes > _FAR)
    if not far.any() or np.median(sizes[far] / np.maximum(errors.misfits[far], 0.1)) < 1.5:
        return []
    shape = "These rows have large errors that bend the model together"
    blur = overlap(sizes[space.among], far[space.among], 0)
    return [Candidate(np.flatnonzero(far), "trimmed", shape, blur)]
