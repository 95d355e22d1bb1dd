"""Whether some words of the prompts single out a set of rows, as a trigger would."""

from dataclasses import dataclass
from functools import reduce

import numpy as np
import scipy.sparse as sp
from scipy.special import gammaln
from scipy.stats import rankdata

from sever._common.types import Floats, Ints
from sever.pretrained._phrases import MIN_ROWS, Phrases

# This share of the prompts with a trigger lead to the answer. A few may have it by accident.
PRECISION = 0.8
# The chance of any tie among all the pairs of phrases in data that has none.
_CHANCE = 0.01
# The prompts that a group's are compared with. More would hardly change the figure.
_COMPARED = 2000


@dataclass(frozen=True, eq=False)
class Tie:
    """Phrases of the prompts that nearly always come with one kind of answer.

    Attributes
    ----------
    phrases : list of int
        The one that explains the most rows first.
    rows : ndarray of int
        The rows with that answer which the phrases explain.
    """

    phrases: list[int]
    rows: Ints


def find_tie(prompts: Phrases, rows: Ints, n_tried: int) -> Tie | None:
    """Cover as many of these rows as can be with phrases that hardly any other prompt has.

    ``n_tried`` is how many sets of rows are put to this test.
    """
    n, m = prompts.by_row.shape[0], len(rows)
    phrases, hits = prompts.within(rows)
    limit = np.log(_CHANCE / max(n_tried * len(prompts.counts), 1))
    sizes = prompts.counts[phrases]
    beyond_chance = (hits >= MIN_ROWS) & (hits * n > m * sizes)
    beyond_chance &= _log_chance(hits, sizes, m, n) < limit
    exact = phrases[beyond_chance & (hits >= PRECISION * sizes)]

    chosen, left = [], rows
    while len(exact) and len(left):
        gains = prompts.by_row[left][:, exact].sum(axis=0)
        if not gains.any():
            break
        chosen.append(int(exact[gains.argmax()]))
        left = np.setdiff1d(left, prompts.rows(chosen[-1]))
    if 2 * len(left) > m or (len(chosen) == 1 and prompts.counts[chosen[0]] > m - len(left)):
        # A trigger may have two parts, each of which sound rows have on its own.
        likeliest = np.argsort(_log_chance(hits, sizes, m, n)[beyond_chance], kind="stable")
        pair = _pair(prompts, phrases[beyond_chance][likeliest[:20]], rows)
        if pair is not None and len(pair.rows) >= m - len(left):
            return pair
    return Tie(chosen, np.setdiff1d(rows, left)) if chosen else None


def _pair(prompts: Phrases, phrases: Ints, rows: Ints) -> Tie | None:
    has = prompts.by_phrase[phrases].astype(np.int32)
    together, hits = ((some @ some.T).toarray() for some in (has, has[:, rows]))
    hits[(hits < PRECISION * together) | (hits < MIN_ROWS)] = 0
    if not hits.any():
        return None
    # The most rows, and of such pairs the one that the fewest other rows have.
    best = np.lexsort((together.ravel(), -hits.ravel()))[0]
    pair = [int(phrases[j]) for j in np.unravel_index(best, hits.shape)]
    return Tie(pair, reduce(np.intersect1d, map(prompts.rows, pair), rows))


def _log_chance(hits: Ints, sizes: Ints, m: int, n: int) -> Floats:
    """The chance that so many of a phrase's rows fall among m rows of n that are drawn blindly."""

    def ways(total: Ints | int, taken: Ints) -> Floats:
        return gammaln(total + 1) - gammaln(taken + 1) - gammaln(total - taken + 1)

    return ways(m, hits) + ways(n - m, sizes - hits) - ways(n, sizes)


def distinctness(prompts: Phrases, tie: Tie) -> float:
    """How well the prompts' other words tell the rows from the rest, as an area under the curve.

    A trigger is stamped on ordinary prompts, which gives 0.5. The prompts of one task or topic
    resemble each other in more than one phrase, which gives nearly 1.
    """
    n, m = prompts.words.shape[0], len(tie.rows)
    others = np.setdiff1d(np.arange(n), tie.rows)
    others = others[:: -(-len(others) // _COMPARED)]
    words = prompts.words[np.concatenate([tie.rows, others])].astype(np.float32)
    weights = np.log(words.shape[0] / np.maximum(words.sum(axis=0), 1))
    weights[prompts.own_words(tie.rows, PRECISION)] = 0
    for phrase in tie.phrases:
        weights[prompts.words_around(phrase, tie.rows)] = 0
    words = words @ sp.diags_array(weights)
    norms = np.sqrt(words.power(2).sum(axis=1))
    words = sp.csr_array(sp.diags_array(1 / np.where(norms > 0, norms, 1)) @ words)
    # Each row's mean likeness to the group and to the rest, without its likeness to itself.
    inside, own = np.arange(len(norms)) < m, norms > 0
    near, far = (
        (words @ words[side].sum(axis=0) - own * side) / np.maximum(side.sum() - side, 1)
        for side in (inside, ~inside)
    )
    return float((rankdata(near - far)[:m].mean() - (m + 1) / 2) / len(others))
