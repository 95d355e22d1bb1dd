"""Where the rows lie, in coordinates without units, on a sample that is cheap to search."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np

from sever._common.types import Floats, Ints, Mask
from sever.gradients import Gradients, Outer, Whitened, whiten
from sever.problem import Fit, Problem

# Groups are looked for among about this many rows, and their members then among all.
_SAMPLE = 8000
_LEAST_PER_CLASS = 200
MIN_ROWS = 4


@dataclass(frozen=True, eq=False)
class Suspects:
    """Rows that may be acting together.

    Attributes
    ----------
    rows : ndarray of int
    shape : str
        The search that proposed them: ``"tight"``, ``"far"``, ``"split"``, ``"aligned"`` or
        ``"broad"``.
    overlap : float
        From 0 for a group that stands clear of the other rows, to 1 for one that fades into them.
    """

    rows: Ints
    shape: str
    overlap: float

    def resembles(self, other: "Suspects") -> bool:
        """Whether both have the same shape, and nearly the same rows."""
        shared = np.isin(self.rows, other.rows).sum()
        return self.shape == other.shape and shared > 0.8 * max(len(self.rows), len(other.rows))


def overlap(along: Floats, inside: Mask, base: float | None = None) -> float:
    """How far the nearest outsiders come towards a group, from ``base`` or the outsiders' mean."""
    others = along[~inside]
    if not others.size or not inside.any():
        return 1.0
    base = others.mean() if base is None else base
    rank = max(len(others) - 1 - inside.sum() // 2, 0)
    near, level = np.partition(others, rank)[rank] - base, along[inside].mean() - base
    return float(max(near, 0) / level) if level > max(near, 0) else 1.0


class View:
    """Rows in one system of coordinates, with their lengths."""

    def __init__(self, rows: Whitened, floor: float) -> None:
        self.rows = rows
        self.floor = floor

    @cached_property
    def squares(self) -> Floats:
        return self.rows.row_squares()

    @property
    def lengths(self) -> Floats:
        """Each row's length, counting the constant column of an intercept."""
        return np.sqrt(self.squares + self.floor)


class Geometry:
    """The kept rows as the model's last linear map sees them.

    Attributes
    ----------
    points : Gradients of shape (n, d)
        All rows' features or, where there are none, the directions of their gradients.
    sample : ndarray of int
        The positions of the rows that are searched.
    order : ndarray of int
        A shuffle of the sample that depends on the rows' values and not on their positions.
    codes, weights : ndarray
        The sample's classes and weights.
    scaled, white : View
        The sample with columns of equal variance, and with correlations removed too.
    """

    def __init__(self, fit: Fit, problem: Problem, kept: Mask, rng: np.random.Generator) -> None:
        self.problem, self.kept, self.rng = problem, kept, rng
        self.points = _directions(fit.gradients) if fit.features is None else fit.features
        keys = self.points.matmat(rng.standard_normal((self.points.shape[1], 1)))[:, 0]
        self.sample = _sample(problem, kept, keys)
        self.codes, self.weights = problem.codes[self.sample], problem.weights[self.sample]
        self.order = np.lexsort((keys[self.sample], self.codes))

        penalty = 0.0 if fit.features is None else fit.penalty * len(self.sample) / kept.sum()
        white = whiten(self.points.take(self.sample), self.weights, penalty, rng)
        scaled = Whitened(white.base, white.scales, white.axes[:, :0], white.cuts[:0])
        floor = 1 / self.weights.sum()
        self.white, self.scaled = View(white, floor), View(scaled, floor)
        self._whole: dict[View, View] = {}

    def whole(self, view: View) -> View:
        """Return all the rows, kept or not, in the coordinates of a view of the sample."""
        if view not in self._whole:
            self._whole[view] = View(view.rows.of(self.points), view.floor)
        return self._whole[view]

    def members(self, in_sample: Ints, rule: Callable[[], Mask]) -> Ints:
        """Return a group's positions among all rows, by its rule if only a sample was seen."""
        if len(self.sample) == self.kept.sum():
            return self.sample[in_sample]
        return np.flatnonzero(rule() & self.kept)

    def alike(self, groups: list[Ints]) -> list[tuple[Ints, Ints]]:
        """Return the pairs of groups that have the same class and lie in the same direction."""
        rows, codes = self.whole(self.scaled).rows, self.problem.codes
        centers = [rows.take(group).mean(np.ones(len(group))) for group in groups]
        return [
            (groups[i], groups[j])
            for i, j in combinations(range(len(groups)), 2)
            if codes[groups[i][0]] == codes[groups[j][0]]
            and np.linalg.norm(centers[i] - centers[j]) < np.linalg.norm(centers[i]) / 2
        ]

    def draw(self, chances: Floats, count: int) -> Ints:
        """Pick up to ``count`` rows of the sample, evenly spaced in cumulative chance."""
        total = np.cumsum(chances[self.order])
        marks = (np.arange(count) + 0.5) * total[-1] / count
        return np.unique(self.order[np.searchsorted(total, marks)])


def _directions(gradients: Gradients) -> Gradients:
    """Gradients at unit length, which hides how far the model has already bent to fit a row."""
    lengths = np.sqrt(gradients.row_squares())
    factors = np.divide(1, lengths, out=np.zeros_like(lengths), where=lengths > 0)
    return Outer(factors[:, None], gradients)


def _sample(problem: Problem, kept: Mask, keys: Floats) -> Ints:
    share = _SAMPLE / kept.sum()
    if share >= 1:
        return np.flatnonzero(kept)
    parts = []
    for rows in problem.class_rows():
        rows = rows[kept[rows]]
        count = min(len(rows), max(int(share * len(rows)), _LEAST_PER_CLASS))
        picks = ((np.arange(count) + 0.5) * len(rows) / count).astype(np.intp)
        parts.append(rows[np.argsort(keys[rows])[picks]])
    return np.sort(np.concatenate(parts))
