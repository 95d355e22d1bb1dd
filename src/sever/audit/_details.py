"""What an audit's report and tables show besides its public attributes."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd

from sever._common.types import Floats, Ints, Mask

_MAX_SOURCES = 20_000


@dataclass(frozen=True)
class Tally:
    """The rows of one class. It stands out if chance cannot explain its suspects."""

    name: str
    n_rows: int
    n_suspects: int
    n_review: int
    stands_out: bool


@dataclass(frozen=True, eq=False)
class SourceTable:
    """How the sources in one column compare.

    Attributes
    ----------
    column : str, int or None
    codes : ndarray of int
        Each row's source, as a label of ``table``'s index.
    table : DataFrame
        A line per source, those that stand out first: the fields of `Tally`, and the ``measure``
        as ``estimate``, with a 95% interval from ``low`` to ``high``. For a numeric target,
        ``spread`` is the source's typical miss over that of the other sources.
    measure : {"disagreement", "bias", "ratio"}
        The share of labels that the model contradicts, or how far the source's targets lie above
        the other sources' for like rows, as a difference or as a ratio.
    usual : float
        The measure for the sources that do not stand out.
    """

    column: str | int | None
    codes: Ints
    table: pd.DataFrame
    measure: Literal["disagreement", "bias", "ratio"]
    usual: float

    @property
    def heading(self) -> str:
        """What to call one of these sources."""
        if isinstance(self.column, str):
            return self.column
        return "source" if self.column is None else f"source {self.column}"

    def records(self) -> list[dict[str, Any]]:
        """Return the table for the summary."""
        return [
            {
                "name": one.name,
                "column": self.column,
                "n_rows": one.n_rows,
                "n_suspects": one.n_suspects,
                "n_review": one.n_review,
                self.measure: one.estimate,
                "interval": [one.low, one.high],
                "stands_out": one.stands_out,
            }
            for one in self.table.head(_MAX_SOURCES).itertuples()
        ]


@dataclass(frozen=True)
class Effect:
    """How one change to a row moves the ``outcome``, in the models with and without suspects."""

    change: str
    outcome: str
    before: float
    after: float


@dataclass(frozen=True)
class Change:
    """The model fitted with the suspects (before) against the one fitted on the kept rows (after).

    Attributes
    ----------
    shift : float
        The mean change in a kept row's prediction, or the share whose predicted class changes.
    error_before, error_after : float
        On the kept rows: the mean absolute error, or the share misclassified.
    effects : list of Effect
        Those that changed most.
    """

    shift: float
    error_before: float
    error_after: float
    effects: list[Effect]


@dataclass(frozen=True, eq=False)
class GradientPicture:
    """A sample of the rows' gradients: on their top two directions, and their spectrum."""

    rows: Ints
    points: Floats
    spectrum_before: Floats
    spectrum_after: Floats


@dataclass(frozen=True)
class Blame:
    """The cells that explain a row, a sentence that says how, and the slip if it is known."""

    columns: tuple[str, ...]
    sentence: str
    slip: str = ""


@dataclass(frozen=True)
class LogGain:
    """The learner's median miss on held-out rows, fitted to the target and to its logarithm."""

    plain: float
    logged: float


@dataclass(frozen=True, eq=False)
class Details:
    """The rest of an audit.

    Attributes
    ----------
    index : Index
        The rows' labels.
    target : str
        The target's name.
    actual, predicted : ndarray
        Each row's target, and what the model of the kept rows expects.
    trusted : ndarray of bool
    listed : DataFrame
        The flagged rows with the highest scores, by position, the most telling columns first.
    n_columns : int
        How many columns there are, of which ``listed`` may have only some.
    close_calls : DataFrame
        The unflagged rows with the highest scores, as in `Group.examples`.
    odd_cells : set of (int, str)
        The rows of those two, and the columns, at which a number lies outside the usual range.
    blame : dict of int to Blame
        For the listed rows that one slip explains.
    screened : bool
        Whether the rows were judged by a model of other rows.
    upper_tail : bool
        Whether the suspects are just a skewed target's highest values.
    log_gain : LogGain or None
        Set if the target's logarithm is fitted much better.
    """

    index: pd.Index
    target: str
    actual: np.ndarray
    predicted: np.ndarray
    trusted: Mask
    listed: pd.DataFrame
    n_columns: int
    close_calls: pd.DataFrame
    odd_cells: set[tuple[int, str]]
    blame: dict[int, Blame]
    screened: bool
    classes: list[Tally]
    sources: list[SourceTable]
    change: Change | None
    picture: GradientPicture | None
    upper_tail: bool
    log_gain: LogGain | None
