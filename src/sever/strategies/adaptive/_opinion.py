"""A second opinion: the learner's errors, less what the rows' neighbours share of them.

A learner that cannot follow a bend misses all the rows there alike. That is its limit and not
their fault. Where several sources give a target for equal features, they are the nearest witnesses.
"""

from functools import cached_property

import numpy as np
from scipy.special import softmax

from sever._common.types import Floats, Ints, Mask
from sever.strategies._yardstick import margins, noise_level
from sever.strategies.adaptive._candidate import MIN_ROWS
from sever.strategies.adaptive._errors import Errors
from sever.strategies.adaptive._neighbours import Neighbours
from sever.strategies.adaptive._noise import standardised
from sever.strategies.adaptive._space import Space
from sever.strategies.adaptive._thresholds import DOUBTFUL, FITS, LEAST_WRONG

# With fewer rows, a neighbourhood is most of the table.
_LEAST_ROWS = 60
_TELLING = 6
# What a group is taken to have where the table is too small to tell.
_USUAL_COMPANY = 0.7


class Opinion:
    """What a flexible model makes of the rows of a space, at any fit and with any rows left out."""

    def __init__(self, space: Space, errors: Errors) -> None:
        self._space, self._first = space, errors
        self._heard: tuple[Mask, Floats, float] | None = None

    def errors(self, errors: Errors, witnesses: Mask, also: Ints | None = None) -> Floats:
        """Return signed residuals in local noise levels, or the log-odds against each label.

        Beyond the sample, neighbours are heard only on rows that fit badly, and those in ``also``.
        """
        if errors.fit.logits is not None:
            chances = self.chances(errors, witnesses, also)
            return -margins(np.log(chances + 1e-9), self._space.problem.codes)
        if errors.family != "targets":
            return errors.misfits
        scores, floors = standardised(errors, witnesses, self._space.among)
        floors = np.maximum(floors, self._by_category)
        if (forest := self._forest) is not None:
            rows, usual = self._asked(np.abs(scores) > FITS, witnesses, also)
            leaves = forest.leaves(rows)
            by_leaf = forest.medians(scores, witnesses)
            centers = np.median(by_leaf[leaves], axis=1)
            spreads = np.median(forest.medians(scores, witnesses, by_leaf)[leaves], axis=1)
            left = scores[rows] - centers
            levels = np.maximum(spreads / (np.median(spreads[usual]) or np.inf), 1)
            levels *= noise_level(np.abs(left / levels)[usual])
            scores[rows] = left / np.maximum(levels, floors[rows])
        if self.items is not None:
            others, count = self._of_copies(np.clip(scores, -DOUBTFUL, DOUBTFUL), witnesses)
            scores -= others / (count + 1)
            scores /= max(noise_level(np.abs(scores[witnesses])), floors.max())
        return scores

    def chances(self, errors: Errors, witnesses: Mask, also: Ints | None = None) -> Floats:
        """Return the classes' probabilities, blended from the learner's and the neighbours'."""
        codes = self._space.problem.codes
        chances = softmax(errors.fit.logits / errors.unit, axis=1)  # type: ignore[operator]
        if (forest := self._forest) is not None:
            rows, usual = self._asked(errors.misfits > 0, witnesses, also)
            votes = np.zeros(chances[rows].shape)
            votes[:, : codes.max() + 1] = forest.votes(forest.leaves(rows), codes, witnesses)
            # The learner speaks for the neighbours that are left out, but more quietly.
            votes += (1 - votes.sum(axis=1, keepdims=True) + 1e-9) / 4 * chances[rows]
            votes /= votes.sum(axis=1, keepdims=True)
            own = np.flatnonzero(usual), codes[rows[usual]]
            shares = np.linspace(0, 0.9, 10)[:, None]
            blends = shares * votes[own] + (1 - shares) * chances[rows][own]
            share = shares[np.log(blends + LEAST_WRONG).sum(axis=1).argmax()]
            chances[rows] += share * (votes - chances[rows])
        if self.items is not None:
            for code, column in enumerate(chances.T):
                others, count = self._of_copies(1.0 * (codes == code), witnesses)
                column[:] = (column + others) / (count + 1)
        return chances

    def neighbours_on(self, rows: Ints, witnesses: Mask) -> tuple[float, float]:
        """How far these rows' neighbours alone contradict them, and the share that are witnesses.

        The first is in log-odds or noise levels. For labels it covers the second, which is zero.
        """
        fit, codes = self._first.fit, self._space.problem.codes
        if (forest := self._forest) is None:
            return 0.0, _USUAL_COMPANY * (self._space.has_features and fit.logits is None)
        leaves = forest.leaves(rows)
        votes = forest.votes(leaves, codes, witnesses)
        if fit.logits is not None:
            against = float(np.median(-margins(np.log(votes + LEAST_WRONG), codes[rows])))
            return against if self._space.is_plain else max(against, 0), 0.0
        if fit.targets is None:
            return 0.0, float(votes.mean())
        y = fit.targets[:, 0]
        # The groups of one hearing have the same witnesses.
        if self._heard is None or self._heard[0] is not witnesses:
            usual = self._space.sample[witnesses[self._space.sample]]
            middle = float(np.median(y[usual]))
            centers = forest.medians(y - middle, witnesses) + middle
            misses = np.abs(y[usual] - np.median(centers[forest.leaves(usual)], axis=1))
            self._heard = witnesses, centers, noise_level(misses)
        _, centers, noise = self._heard
        misses = np.abs(y[rows] - np.median(centers[leaves], axis=1))
        return float(np.median(misses) / noise), float(votes.mean())

    def at_home(self, rows: Ints) -> float:
        """How much more often than chance these rows' neighbours, any of them, have their label."""
        space = self._space
        if self._first.fit.logits is None or not space.is_plain or self._forest is None:
            return 0.0
        codes = space.problem.codes
        votes = self._forest.votes(self._forest.leaves(rows), codes, space.among)
        chance = np.mean(space.codes == codes[rows[0]])
        return float((votes[:, codes[rows[0]]].mean() - chance) / max(1 - chance, LEAST_WRONG))

    def _asked(self, unfit: Mask, witnesses: Mask, also: Ints | None) -> tuple[Ints, Mask]:
        """The rows to hear the neighbours on, and those of them that show what is usual."""
        usual = np.zeros(len(unfit), dtype=bool)
        usual[self._space.sample] = True
        unfit[np.zeros(0, dtype=int) if also is None else also] = True
        rows = np.flatnonzero(unfit | usual)
        return rows, (usual & witnesses)[rows]

    @cached_property
    def _by_category(self) -> Floats:
        """The noise level in each row's noisiest category: the rows with some gap, say."""
        space, levels = self._space, np.zeros(len(self._space.among))
        if space.has_features:
            unfit = np.abs(self._scores[space.sample, None]) > FITS
            telling = np.argsort(-np.abs(space.scaled.rows.rmatmat(1.0 * unfit)[:, 0]))[:_TELLING]
            for j, some in zip(telling, space.columns(telling, space.sample).T, strict=True):
                if len(np.unique(some[some != np.median(some)])) > 1:
                    continue  # no indicator, which spares a pass over all rows
                column = space.columns(np.array([j]))[:, 0]
                inside = column != np.median(some)
                own = self._scores[inside & space.among]
                if len(own) >= 2 * MIN_ROWS and np.ptp(column[inside]) == 0:
                    level = 1.4826 * np.median(np.abs(own - np.median(own)))
                    levels[inside] = np.maximum(levels[inside], level)
        return levels

    @cached_property
    def _scores(self) -> Floats:
        return standardised(self._first, self._first.fitted, self._space.among)[0]

    @cached_property
    def _forest(self) -> Neighbours | None:
        space = self._space
        if len(space.sample) < _LEAST_ROWS or not space.has_features:
            return None
        if self._first.fit.logits is not None:
            return Neighbours(space, space.codes)
        # Equally good splits are common, and a fit's last digits must not choose among them.
        scores = self._scores[space.sample].round(3)
        return Neighbours(space, np.clip(scores, -DOUBTFUL, DOUBTFUL))

    @cached_property
    def items(self) -> Ints | None:
        """Equal rows share a number, if there are sources and many rows have copies."""
        space = self._space
        if not space.problem.sources or not space.has_features:
            return None
        items = space.items(space.whole(space.scaled))
        return items if items.max() < 0.9 * len(items) else None

    def _of_copies(self, values: Floats, witnesses: Mask) -> tuple[Floats, Floats]:
        """The sum of the values of each row's copies among the witnesses, and their number."""
        items, heard = self.items, 1.0 * witnesses
        assert items is not None
        sums, counts = (np.bincount(items, own)[items] - own for own in (heard * values, heard))
        return 1.0 * sums, 1.0 * counts
