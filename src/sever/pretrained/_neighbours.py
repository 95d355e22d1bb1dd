"""Among embeddings, near rows mean like things, so a row's neighbours can question its label."""

import numpy as np
from sklearn.neighbors import NearestNeighbors
from sklearn.preprocessing import normalize

from sever._common.types import Floats, Ints
from sever.gradients import Gradients
from sever.problem import Problem
from sever.strategies import Adaptive, Contamination, Evidence, Progress, Result

_NEIGHBOURS = 20
# The rows among which neighbours are sought, and those that are asked about at a time.
_VOTERS, _BLOCK = 10_000, 4096
_REASON = "The rows most like each of these seldom have its label. It may be a hard example."


class AskNeighbours(Adaptive):
    """The default strategy, which then puts up for review the rows that their neighbours outvote.

    Such a row has under half as many neighbours of its own class as that class's typical row has.
    So a rare class is not doubted as a whole, and nor is one that the encoder cannot make out.
    """

    def select(
        self,
        problem: Problem,
        contamination: Contamination,
        rng: np.random.Generator,
        progress: Progress,
    ) -> Result:
        result = super().select(problem, contamination, rng, progress)
        kept = np.flatnonzero(result.inlier_mask)
        points = problem.inputs() or problem.recent(result.inlier_mask).features
        if problem.classes is None or points is None or len(kept) < 3 * _NEIGHBOURS:
            return result
        codes = problem.codes[kept]
        votes = _own_votes(points.take(kept), codes, rng)
        doubted = np.zeros(problem.n_samples, dtype=bool)
        for code in np.unique(codes):
            usual = np.median(votes[codes == code])
            # With fewer votes than this, chance alone would often halve them.
            if usual >= _NEIGHBOURS / 2:
                doubted[kept[(codes == code) & (votes < usual / 2)]] = True
        doubted &= ~result.review_mask & ~problem.trusted
        if doubted.any():
            result.review_groups[doubted] = len(result.review_evidence)
            result.review_evidence.append(Evidence("lone", _REASON))
        return result


def _own_votes(points: Gradients, codes: Ints, rng: np.random.Generator) -> Ints:
    """How many of each row's nearest other rows have its class."""

    def units(rows: Ints) -> Floats:
        return normalize(points.take(rows).matmat(np.eye(points.shape[1])))

    n = len(codes)
    voters = np.sort(rng.choice(n, min(n, _VOTERS), replace=False))
    index = NearestNeighbors(n_neighbors=_NEIGHBOURS + 1).fit(units(voters))
    votes = []
    for rows in np.split(np.arange(n), range(_BLOCK, n, _BLOCK)):
        near = voters[index.kneighbors(units(rows), return_distance=False)]
        is_other = near != rows[:, None]
        is_heard = is_other & (is_other.cumsum(axis=1) <= _NEIGHBOURS)
        votes.append(np.sum(is_heard & (codes[near] == codes[rows, None]), axis=1))
    return np.concatenate(votes)
