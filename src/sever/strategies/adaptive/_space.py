"""Where the rows lie, in coordinates without units, on a sample that is cheap to search."""

from collections.abc import Callable
from functools import cached_property, partial

import numpy as np

from sever._common.types import Floats, Ints, Mask
from sever.gradients import Gradients, Outer, Whitened, whiten
from sever.problem import Fit, Problem

# Groups are looked for among about this many rows, and their members then among all.
_SAMPLE = 8000
_LEAST_PER_CLASS = 200
# Up to this many columns are read one by one.
NARROW, _SOME_COLUMNS = 256, 64


class View:
    """Rows in one system of coordinates, with their lengths."""

    def __init__(self, rows: Whitened, floor: float) -> None:
        self.rows, self.floor = rows, floor

    @cached_property
    def squares(self) -> Floats:
        return self.rows.row_squares()

    @property
    def lengths(self) -> Floats:
        """Each row's length, counting the constant column of an intercept."""
        return np.sqrt(self.squares + self.floor)


class Space:
    """The rows in ``among``, as the learner's inputs or its last linear map place them.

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
    largest : float
        The largest share of the rows that a group may have.
    """

    def __init__(
        self, problem: Problem, fit: Fit, among: Mask, largest: float, rng: np.random.Generator
    ) -> None:
        self.problem, self.among, self.largest, self.rng = problem, among, largest, rng
        inputs = problem.inputs()
        self.has_features = inputs is not None or fit.features is not None
        # The features of a learner that memorises are its own invention.
        self.has_inputs = inputs is not None or (self.has_features and problem.max_fits is None)
        self.is_learned = self.has_features and not self.has_inputs
        self.points = inputs or fit.features or _directions(fit.gradients)
        self.keys = self.points.matmat(rng.standard_normal((self.points.shape[1], 1)))[:, 0]
        if fit.targets is not None:
            # Rows with equal features must not be told apart by their positions.
            y = fit.targets[:, 0]
            self.keys += (self.keys.std() if np.ptp(self.keys) else 1) * y / (y.std() or 1)
        self.sample = _sample(problem, among, self.keys)
        self.codes, self.weights = problem.codes[self.sample], problem.weights[self.sample]
        self.order = np.lexsort((self.keys[self.sample], self.codes))

        self._rows = self.points.take(self.sample)
        penalty = fit.penalty * len(self.sample) / among.sum() * (self.points is fit.features)
        white = whiten(self._rows, self.weights, penalty, rng)
        scaled = Whitened(white.base, white.scales, white.axes[:, :0], white.cuts[:0])
        floor = 1 / self.weights.sum()
        self.white, self.scaled = View(white, floor), View(scaled, floor)
        self._whole: dict[View, View] = {}

    @cached_property
    def raw(self) -> View:
        """The sample in its own units, as the paper's filter sees it."""
        rows = self.scaled.rows
        alike = np.full(len(rows.scales), np.median(rows.scales))
        return View(Whitened(rows.base, alike, rows.axes, rows.cuts), self.scaled.floor)

    @property
    def is_narrow(self) -> bool:
        return self.points.shape[1] <= NARROW

    @property
    def is_plain(self) -> bool:
        """Whether it tells anything if rows lie with their label.

        They do by design in features that were learned, and by chance in a summary of many columns.
        """
        return self.has_inputs and self.is_narrow

    @cached_property
    def table(self) -> Floats:
        """The sample as a small array: its columns or, if they are many, its main components."""
        return self._rows.matmat(self._summary)

    def map_table(self, rows: Ints, function: Callable[[Floats], np.ndarray]) -> np.ndarray:
        """Apply a function to :attr:`table` for any rows, where those rows live."""
        return self.points.take(rows).map_rows(self._summary, function)

    @cached_property
    def _summary(self) -> Floats:
        white = self.white.rows
        return np.eye(white.shape[1]) if self.is_narrow else white.scales[:, None] * white.axes

    def columns(self, which: Ints, rows: Ints | None = None) -> Floats:
        """Return some columns of these rows, or of all."""
        points = self.points if rows is None else self.points.take(rows)
        width, step = points.shape[1], max(2**22 // points.shape[1], 1)
        picks = (
            np.arange(width)[:, None] == which[i : i + step] for i in range(0, len(which), step)
        )
        return np.hstack([points.matmat(pick.astype(np.float64)) for pick in picks])

    def whole(self, view: View) -> View:
        """Return all the rows in the coordinates of a view of the sample."""
        if view not in self._whole:
            self._whole[view] = View(view.rows.of(self.points), view.floor)
        return self._whole[view]

    def members(self, in_sample: Ints, rule: Callable[[], Mask]) -> Ints:
        """Return a group's positions among all rows, by its rule if only a sample was seen."""
        if len(self.sample) == self.among.sum():
            return self.sample[in_sample]
        return np.flatnonzero(rule() & self.among)

    @cached_property
    def repeated(self) -> Mask:
        """The rows of the sample whose features another row has too."""
        items = self.items(self.scaled)
        return np.bincount(items)[items] > 1

    @cached_property
    def familiar(self) -> Floats:
        """For each row of the sample, the share of its values that other rows have too."""
        return self.familiarity(self.sample)

    def familiarity(self, rows: Ints | None = None) -> Floats:
        """The same, for these rows or for all."""
        width = self.points.shape[1]
        which = np.arange(0, width, width // _SOME_COLUMNS + 1)
        seen = self.columns(which, self.sample)
        counted = (np.unique(column, return_counts=True) for column in seen.T)
        common = [values[counts > 1] for values, counts in counted]
        if rows is self.sample:
            return _share_among(common, seen)
        picks = 1.0 * (np.arange(width)[:, None] == which)
        points = self.points if rows is None else self.points.take(rows)
        return points.map_rows(picks, partial(_share_among, common))

    def deal(self, n_folds: int) -> Ints:
        """Deal all rows out to folds, each with its share of every class, whatever their order."""
        folds = np.empty(len(self.keys), dtype=np.int8)
        order = np.argsort(self.keys)
        if not np.diff(self.keys[order]).all():
            order = np.argsort(self.keys, kind="stable")  # several times slower
        order = order[np.argsort(self.problem.codes[order], kind="stable")]
        for fold in range(n_folds):
            folds[order[fold::n_folds]] = fold
        return folds

    def draw(self, chances: Floats, count: int) -> Ints:
        """Pick up to ``count`` rows of the sample, evenly spaced in cumulative chance."""
        total = np.cumsum(chances[self.order])
        marks = (np.arange(count) + 0.5) * total[-1] / count
        return np.unique(self.order[np.searchsorted(total, marks)])

    def items(self, view: View) -> Ints:
        """Number a view's rows so that those with equal features share a number."""
        keys = view.rows.matmat(np.random.default_rng(0).standard_normal((view.rows.shape[1], 2)))
        # A product's last digits depend on where a row stands.
        keys /= 1e-5 * keys.std(axis=0) + 1e-300
        order, numbers = np.argsort(keys[:, 0]), np.zeros(len(keys), dtype=np.intp)
        numbers[order[1:]] = np.cumsum(np.abs(np.diff(keys[order], axis=0)).max(axis=1) > 1)
        return numbers


def _share_among(common: list[Floats], rows: Floats) -> Floats:
    return np.mean([np.isin(*pair) for pair in zip(rows.T, common, strict=True)], axis=0)


def _directions(gradients: Gradients) -> Gradients:
    """Gradients at unit length, which hides how far the model has already bent to fit a row."""
    lengths = np.sqrt(gradients.row_squares())
    factors = np.divide(1, lengths, out=np.zeros_like(lengths), where=lengths > 0)
    return Outer(factors[:, None], gradients)


def _sample(problem: Problem, among: Mask, keys: Floats) -> Ints:
    share = _SAMPLE / among.sum()
    if share >= 1:
        return np.flatnonzero(among)
    parts = []
    for rows in problem.class_rows():
        rows = rows[among[rows]]
        count = min(len(rows), max(int(share * len(rows)), _LEAST_PER_CLASS))
        picks = ((np.arange(count) + 0.5) * len(rows) / count).astype(np.intp)
        parts.append(rows[np.argsort(keys[rows])[picks]])
    return np.sort(np.concatenate(parts))
