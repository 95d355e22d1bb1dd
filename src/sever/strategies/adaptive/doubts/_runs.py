"""A stretch of consecutive rows, or of dates, that fits worse than the other stretches."""

from collections.abc import Iterator

import numpy as np
from scipy.special import ndtri

from sever._common.types import Floats, Ints
from sever._common.words import date, plain
from sever.clues import Mark
from sever.strategies._base import Evidence
from sever.strategies.adaptive._sources import normal_scores, standings
from sever.strategies.adaptive._state import State
from sever.strategies.adaptive._thresholds import CHANCE

# The table is cut into this many stretches, if each then has the rows, and they act as sources.
_STRETCHES, _LEAST_ROWS = (24, 100, 400), 12


def search(state: State, errors: Floats) -> Iterator[tuple[Ints, Evidence]]:
    problem, n = state.problem, state.problem.n_samples
    dates = problem.cells.dates if problem.cells else {}
    for column, times in [*dates.items(), (None, np.arange(n))]:
        # A date is often a feature too, and then a bad week's rows are each other's neighbours.
        own = errors if column is None else state.errors.values
        scores = normal_scores(own, problem.codes, state.errors.family == "targets")
        order = np.argsort(times, kind="stable")[: np.isfinite(times).sum()]
        counts = [count for count in _STRETCHES if len(order) >= count * _LEAST_ROWS]
        for count in counts:
            stretches = np.arange(len(order)) * count // len(order)
            standing = standings(stretches, (way[order] for way in scores))
            way, worst = np.unravel_index(standing.argmax(), standing.shape)
            if standing.max() < -ndtri(CHANCE / (len(scores) * sum(counts) * (len(dates) + 1))):
                continue
            first, last = times[order[_ends(scores[way, order], stretches == worst)]].tolist()
            rows = np.flatnonzero((times >= first) & (times <= last))
            if len(rows) <= state.space.largest * n:
                which = "These consecutive rows"
                if column is not None:
                    which = f"The rows with {plain(column)} from {date(first)} to {date(last)}"
                mark = Mark("run", column, (first, last))
                yield rows, Evidence("slice", f"{which} fit worse than the others do.", {}, (mark,))
            break


def _ends(scores: Floats, stretch: np.ndarray) -> list[int]:
    """The first and last row of the run around a stretch in which the scores are as high."""
    sums = np.r_[0, np.cumsum(scores - scores[stretch].mean() / 2)]
    middle = int(np.median(np.flatnonzero(stretch)))
    return [int(sums[: middle + 1].argmin()), middle + int(sums[middle + 1 :].argmax())]
