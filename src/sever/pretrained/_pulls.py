"""Rows whose gradients agree, whatever their words: by a prompt's phrase, or in the spectrum."""

from collections.abc import Iterator

import numpy as np

from sever._common.types import Floats, Ints
from sever.gradients import Centered, Gradients, Matrix, top_directions
from sever.pretrained._phrases import MIN_ROWS, Phrases

_DIRECTIONS = 4
# Answers differ mostly in form (a list, a sum, code). So many such directions are damped.
_DAMPED = 16
_BLOCK = 2048


class Pulls:
    """The gradients of some rows, which are not copied, and how many words each is summed over."""

    def __init__(self, gradients: Floats, rows: Ints, n_words: Ints) -> None:
        self._all, self._rows = gradients, rows
        self._raw = Matrix(gradients).take(rows)
        self._center = self._raw.mean(np.ones(len(rows)))
        self._one_word = float(np.median(self._raw.row_squares() / np.maximum(n_words, 1))) or 1.0

    def shared_words(self, rows: Ints) -> float:
        """What any two of these rows' gradients have in common, in units of one word's."""
        some = self._all[self._rows[rows[:: len(rows) // _BLOCK + 1]]] - self._center
        products = np.square(some.sum(axis=0)).sum() - np.square(some).sum()
        return float(products / (len(some) * (len(some) - 1)) / self._one_word)

    def directions(self, units: Floats, among: Ints, rng: np.random.Generator) -> Floats:
        """Every row along the top directions of some of them.

        The raw gradients show a long payload, and those of length 1 a short one.
        """
        return np.hstack([_along(view, among, rng) for view in (self._raw, Matrix(units))])


def unit_rows(gradients: Floats, rows: Ints) -> Floats:
    """These gradients at length 1, centred, so that a long answer counts like a short one."""
    units = gradients[rows]
    _normalise(units)
    units -= units.mean(axis=0)
    return units


def damp(rows: Floats) -> Floats:
    """Shrink the strongest directions to the strength of the next, and rescale, all in place."""
    variances, directions = np.linalg.eigh(rows.T @ rows)
    k = min(_DAMPED, len(rows) // 10)
    if k and variances[-k - 1] > 0:
        top, cut = directions[:, -k:], 1 - np.sqrt(variances[-k - 1] / variances[-k:])
        for start in range(0, len(rows), _BLOCK):
            block = rows[start : start + _BLOCK]
            block -= (block @ top * cut) @ top.T
    _normalise(rows)
    return rows


def _normalise(rows: Floats) -> None:
    norms = np.sqrt(np.einsum("ij,ij->i", rows, rows))[:, None]
    np.divide(rows, norms, out=rows, where=norms > 0)


def agreement(units: Floats, prompts: Phrases, among: Ints) -> Floats:
    """The mean cosine between the rows of each phrase, in standard errors of chance.

    Only the rows in ``among`` count.
    """
    weights = np.zeros(len(units), np.float32)
    weights[among] = 1
    cosines, pairs = np.zeros((2, len(prompts.counts)))
    for start in range(0, len(cosines), _BLOCK):
        where = slice(start, start + _BLOCK)
        members = prompts.by_phrase[where].multiply(weights).tocsr()
        m, sums = members.sum(axis=1), members @ units
        pairs[where] = np.where(m >= MIN_ROWS, m * (m - 1) / 2, 0)
        cosines[where] = (np.square(sums).sum(axis=1) - m) / np.maximum(m * (m - 1), 1)
    some = units[among[:: -(-len(among) // 500)]]
    chance = np.std((some @ some.T)[np.triu_indices(len(some), 1)]) or 1.0
    return cosines * np.sqrt(pairs) / chance


def _along(gradients: Gradients, among: Ints, rng: np.random.Generator) -> Floats:
    """Each direction has its longer tail upwards."""
    weights = np.zeros(gradients.shape[0])
    weights[among] = 1
    centered = Centered(gradients, gradients.mean(weights))
    _, directions = top_directions(
        centered, _DIRECTIONS, weights=weights, tol=1e-4, max_passes=10, random_state=rng
    )
    along = centered.matmat(directions)
    return along * np.sign(np.sum(along[among] ** 3, axis=0))


def far_ends(along: Floats, among: Ints, most: int) -> Iterator[tuple[Ints, float]]:
    """Split each direction in two, and yield the far rows and the gap in the rest's deviations."""
    n = len(among)
    sizes = np.arange(MIN_ROWS, min(most, n // 2) + 1)
    for values in along[among].T if len(sizes) else ():
        order = np.argsort(-values, kind="stable")
        ordered = values[order] - values.mean()
        size = sizes[np.argmax(np.cumsum(ordered)[sizes - 1] ** 2 / (sizes * (n - sizes)))]
        if spread := ordered[size:].std():
            yield np.sort(among[order[:size]]), float((ordered[size - 1] - ordered[size]) / spread)
