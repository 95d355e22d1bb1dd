"""A word or phrase whose rows share a label that the rest of their text goes against.

Without a telling word, a text says little. Without a trigger, it is an ordinary text of another
class. The two can still be confused, so a person must decide.
"""

from collections.abc import Iterator

import numpy as np
import scipy.sparse as sp
from scipy.special import bdtrc

from sever._common.types import Floats, Ints, Mask
from sever.clues import Words
from sever.strategies._base import Evidence
from sever.strategies._yardstick import margins
from sever.strategies.adaptive._state import State
from sever.strategies.adaptive._thresholds import CHANCE, CONTRADICTED, PURITY

# The most terms that are tried, and the most rows that each is tried on.
_TERMS, _ROWS = 600, 200
# A term that this share of a slice's rows have, and that also fixes the label, is part of its mark.
_SHARED = 0.15
_REASON = "These rows share a phrase and a label that the rest of their text does not support."


def search(state: State, errors: Floats) -> Iterator[tuple[Ints, Evidence]]:
    problem = state.problem
    if problem.classes is not None and problem.cells is not None:
        for words in problem.cells.words():
            yield from _slices(words, problem.codes)


def _slices(words: Words, codes: Ints) -> list[tuple[Ints, Evidence]]:
    # Copies of a text are one witness.
    keys = words.terms @ np.random.default_rng(0).random(words.terms.shape[1])
    distinct = np.unique(keys, return_index=True)[1]
    terms, labels = words.terms[distinct], codes[distinct]
    counts = _by_class(terms, labels)
    sizes, top, goals = counts.sum(axis=0), counts.max(axis=0), counts.argmax(axis=0)
    is_pure = top >= PURITY * sizes
    tried = np.flatnonzero(is_pure & (top > 1) & (sizes < len(labels) / 4))
    priors = np.bincount(labels)[goals[tried]] / len(labels)
    by_chance = bdtrc(top[tried] - 1, sizes[tried].astype(int), priors)
    order = np.argsort(by_chance, kind="stable")[: min(np.sum(by_chance < CHANCE), _TERMS)]
    if not order.size:
        return []
    singles = terms if words.n_words == terms.shape[1] else terms[:, : words.n_words]
    bayes = _NaiveBayes(singles, labels, is_pure[: words.n_words])
    columns, found = sp.csc_array(terms[:, tried[order]]), []
    for k, rows in zip(order, np.split(columns.indices, columns.indptr[1:-1]), strict=True):
        against = bayes.margins(rows[labels[rows] == goals[tried[k]]], masks=True) < -bayes.clear
        chance = bdtrc(against.sum() - 1, len(against), bayes.usual[goals[tried[k]]])
        is_rare = chance < CHANCE / len(order) or chance * by_chance[k] < CHANCE**2 / len(sizes)
        if is_rare and against.mean() > CONTRADICTED:
            found.append((tried[k], float(against.mean())))

    taken, slices = np.zeros(len(codes), dtype=bool), []
    for term, share in found:
        rows = np.flatnonzero(words.terms[:, [term]].toarray()[:, 0] * (codes == goals[term]))
        if taken[rows].mean() <= 0.9:
            taken[rows] = True
            figures = {"contradicted": share, "usually": float(bayes.usual[goals[term]])}
            slices.append((rows, Evidence("slice", _REASON, figures, (words.mark(term, rows),))))
    # A class that is mostly made of such slices is defined by them, as "who" marks a question.
    is_defined = 2 * np.bincount(codes, taken) > np.bincount(codes)
    return [(rows, why) for rows, why in slices if not is_defined[codes[rows[0]]]]


def _by_class(terms: sp.csr_array, codes: Ints) -> Floats:
    # SciPy would copy all the terms to match a factor with wider numbers or indices.
    places = np.array([codes, np.arange(len(codes))], dtype=terms.indices.dtype)
    classes = sp.csr_array((np.ones(len(codes), terms.dtype), tuple(places)))
    return (classes @ terms).toarray().astype(np.float64)


class _NaiveBayes:
    """Counts of words by class, from which any rows can be taken out again at no cost.

    Attributes
    ----------
    clear : float
        A margin that most ordinary texts give to some class.
    usual : ndarray
        The share of each class's rows that go to another by that margin.
    """

    def __init__(self, words: sp.csr_array, codes: Ints, is_pure: Mask) -> None:
        self._words, self._codes, self._is_pure = words, codes, is_pure
        self._counts = _by_class(words, codes)
        self._totals = self._counts.sum(axis=1) + 0.5 * words.shape[1]
        ordinary = []
        for code in range(len(self._counts)):
            rows = np.flatnonzero(codes == code)
            rows = rows[:: len(rows) // (5 * _ROWS) + 1]
            parts = [self.margins(rows[start::10]) for start in range(min(10, len(rows)))]
            ordinary.append(np.concatenate([np.zeros(0), *parts]))
        self.clear = float(np.quantile(np.abs(np.concatenate(ordinary)), 0.25))
        self.usual = np.array([(np.sum(m < -self.clear) + 1) / (len(m) + 2) for m in ordinary])

    def margins(self, rows: Ints, masks: bool = False) -> Floats:
        """The log-odds for the one label of these rows, by a model without them."""
        code, theirs = self._codes[rows[0]], self._words[rows]
        used, own = np.unique(theirs.indices, return_counts=True)
        counts, totals = self._counts[:, used], self._totals.copy()
        counts[code] -= own
        totals[code] -= own.sum()
        evidence = np.log((counts + 0.5) / totals[:, None])
        evidence[:, counts.sum(axis=0) == 0] = 0
        if masks:
            evidence[:, self._is_pure[used] & (own > max(_SHARED * len(rows), 2))] = 0
        some = theirs[:: -(-len(rows) // _ROWS)] if len(rows) > _ROWS else theirs
        shape = some.shape[0], len(used)
        some = sp.csr_array((some.data, used.searchsorted(some.indices), some.indptr), shape)
        return margins(some @ evidence.T, np.full(shape[0], code))
