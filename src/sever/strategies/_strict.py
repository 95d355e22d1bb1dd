"""``strict=True``: the rows for review go too, as far as the limits on removal allow."""

import numpy as np

from sever.problem import Problem
from sever.strategies._base import Contamination, Result, Round, class_floor, removal_cap


def remove_doubts(result: Result, problem: Problem, contamination: Contamination) -> Round:
    """Move rows from review to removed, in place and the worst first, and return that round."""
    kept, codes = result.inlier_mask, problem.codes
    rows = np.flatnonzero(result.review_mask)
    rows = rows[np.argsort(-result.outlier_scores[rows], kind="stable")]
    for code, size in enumerate(np.bincount(codes)):
        spare = max(np.count_nonzero(kept & (codes == code)) - class_floor(size), 0)
        rows = np.delete(rows, np.flatnonzero(codes[rows] == code)[spare:])
    cap = removal_cap(contamination, problem.n_samples + problem.n_screened)
    rows = rows[: max(cap - problem.n_screened - np.count_nonzero(~kept), 0)]

    going, numbers = np.unique(result.review_groups[rows], return_inverse=True)
    result.outlier_groups[rows] = len(result.evidence) + numbers
    result.evidence += [result.review_evidence[group] for group in going]
    kept[rows], result.review_groups[rows] = False, -1

    left = result.review_mask
    staying, result.review_groups[left] = np.unique(result.review_groups[left], return_inverse=True)
    result.review_evidence = [result.review_evidence[group] for group in staying]
    return Round("rows for review", int(kept.sum()), len(rows))
