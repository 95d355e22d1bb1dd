"""A column's sources as the lines of a table, each with its interval drawn to one scale."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from markupsafe import Markup

from sever.audit import SourceTable
from sever.report import _figures

_MAX_LINES = 15


@dataclass(frozen=True)
class SourceLine:
    """One source.

    Attributes
    ----------
    source : namedtuple
        Its line of `SourceTable.table`.
    estimate, interval : str
    places : list of float
        Where the usual value, the estimate and the interval's ends lie, in percent of the width.
    """

    source: Any
    estimate: str
    interval: str
    places: list[float]


def source_lines(sources: SourceTable) -> tuple[list[SourceLine], Markup | None]:
    """Return the first sources' lines and, if there are more, a picture of them all."""
    shown = sources.table.head(_MAX_LINES)
    values = shown.assign(usual=sources.usual)[["usual", "estimate", "low", "high"]].to_numpy()
    values = np.log(values) if sources.measure == "ratio" else values
    known = values[np.isfinite(values)]
    low, width = (known.min(), np.ptp(known) or 1.0) if len(known) else (0.0, 1.0)
    # What is unknown is put out of sight.
    places = np.where(np.isfinite(values), 4 + 92 * (values - low) / width, -50).round(1)
    spell = _figures.speller(sources)
    lines = [
        SourceLine(
            one,
            spell(one.estimate) if np.isfinite(one.estimate) else "",
            f"{spell(one.low)} to {spell(one.high)}" if np.isfinite(one.low) else "too few rows",
            row.tolist(),
        )
        for one, row in zip(shown.itertuples(), places, strict=True)
    ]
    return lines, _figures.funnel(sources) if len(sources.table) > len(shown) else None
