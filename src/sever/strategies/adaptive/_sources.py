"""Sources whose rows fit worse than the spread between honest sources explains."""

from collections.abc import Iterable, Sequence

import numpy as np
from scipy.special import ndtri

from sever._common.types import Floats, Ints, Mask
from sever._common.words import plain, quoted
from sever.clues import Mark, SourceColumn
from sever.strategies._base import Evidence
from sever.strategies.adaptive._state import State
from sever.strategies.adaptive._thresholds import CHANCE, FITS, LEAST_SPREAD

# From this many rows on, a source tells as much as any about what is usual.
_ENOUGH = 30


def hear_sources(state: State, unseen: Floats) -> list[tuple[Ints, Evidence]]:
    """Remove the rows that their source's record condemns, and return that source's others.

    ``unseen`` is each row's error under a model that it has not bent.
    """
    problem, ledger = state.problem, state.ledger
    signed, absent = state.errors.family == "targets", np.zeros(problem.n_samples, dtype=bool)
    # Bad sources that agree would vouch for one another, so all the likely ones are left out.
    for column in problem.sources:
        standing = standings(column.codes, normal_scores(unseen, problem.codes, signed)).max(axis=0)
        order = np.argsort(-standing, kind="stable")
        room = (
            np.cumsum(np.bincount(column.codes)[order]) <= state.space.largest * problem.n_samples
        )
        absent |= np.isin(column.codes, order[room & (standing[order] > FITS)])
    absent &= ~problem.trusted
    after = None
    if absent.any() and ledger.can_lose(absent):
        after = state.fit_without(absent)
    if after is not None:
        witnesses = ledger.ungrouped & ~absent
        unseen = np.where(
            absent, state.opinion.errors(after, witnesses, np.flatnonzero(absent)), unseen
        )

    doubted: list[tuple[Ints, Evidence]] = []
    for evidence, inside, sizes in odd_sources(problem.sources, unseen, problem.codes, signed):
        # A target that fits does little harm, whoever gave it. A source that is too large to leave
        # out may be a population of its own.
        unfit = np.abs(unseen) > FITS if signed else unseen > FITS * ~absent
        condemned = _condemned(sizes, inside) & unfit
        out = inside & (condemned | ~ledger.kept & ledger.ungrouped)
        ledger.remove(np.flatnonzero(out), sizes, evidence)
        doubted.append((np.flatnonzero(inside), evidence))
    state.settle("sources", *filter(None, [after]))
    return doubted


def odd_sources(
    columns: Sequence[SourceColumn], errors: Floats, classes: Ints, signed: bool
) -> list[tuple[Evidence, Mask, Floats]]:
    """Return each source that stands out: why, its rows, and the scores that it is high in."""
    scores, found = normal_scores(errors, classes, signed), []
    n_tests = len(scores) * sum(len(column.levels) for column in columns)
    for column in columns:
        standing = standings(column.codes, scores)
        for code in np.flatnonzero(standing.max(axis=0) > -ndtri(CHANCE / n_tests)):
            mark = Mark("source", column.name, str(column.levels[code]))
            name = "source" if mark.column is None else plain(mark.column)
            reason = f"The rows of {name} {quoted(mark.value)} fit worse than other sources' do."
            evidence = Evidence("source", reason, {}, (mark,))
            found.append((evidence, column.codes == code, scores[standing[:, code].argmax()]))
    return found


def normal_scores(errors: Floats, classes: Ints, signed: bool) -> Floats:
    """The errors' ranks in their class, as normal deviates: by size and, if signed, either way."""
    scores = np.zeros((3 if signed else 1, len(errors)))
    by_class = np.split(np.argsort(classes, kind="stable"), np.cumsum(np.bincount(classes))[:-1])
    for rows in by_class:
        scores[int(signed), rows] = _deviates(errors[rows].astype(np.float64))
        if signed:
            scores[0, rows] = _deviates(np.abs(errors[rows], dtype=np.float64))
    if signed:
        np.negative(scores[1], out=scores[2])
    return scores


def _deviates(values: Floats) -> Floats:
    """Equal values share their mean rank. `values` is overwritten, as these vectors are long."""
    order = np.argsort(values)
    values.sort()
    ranks = values.searchsorted(values)
    ranks += values.searchsorted(values, side="right")
    values[order] = ranks
    values /= 2 * len(values)
    return ndtri(values, out=values)


def standings(codes: Ints, scores: Iterable[Floats]) -> Floats:
    """How many deviations each source's mean score is above the usual, for each row of scores.

    A source's mean varies by chance, the more so if it is small, and because sources differ.
    """
    sizes = np.maximum(np.bincount(codes), 1)
    # Of two sources, the larger is the norm.
    weights = np.minimum(np.bincount(codes), _ENOUGH) + sizes / sizes.sum()

    def median(values: Floats) -> float:
        return float(np.quantile(values, 0.5, weights=weights, method="inverted_cdf"))

    found = []
    for row in scores:
        means = np.bincount(codes, row) / sizes
        means -= median(means)
        for spread in LEAST_SPREAD * 1.1 ** np.arange(40):
            deviations = means / np.sqrt(spread**2 + 1 / sizes)
            if median(np.abs(deviations)) <= ndtri(0.75):
                break
        found.append(deviations)
    return np.array(found)


def _condemned(scores: Floats, inside: Mask) -> Mask:
    """The source's highest rows, down to where a row is as likely to be sound as bad."""
    own, others = np.sort(scores[inside])[::-1], np.sort(scores[~inside])
    above = 1 - others.searchsorted(own) / len(others)
    # Rows that fit better than most others are sound, and so tell how many sound rows there are.
    sound = min(2 * (np.sum(above > 0.5) + 0.5), len(own))
    gain = np.arange(1, len(own) + 1) - 2 * sound * above
    return inside & (scores >= own[gain.argmax()]) & (gain.max() > 0)
