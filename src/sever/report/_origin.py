"""What a report is told of the file behind an audit."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import pandas as pd

from sever._common.types import Ints


@dataclass(frozen=True)
class Origin:
    """The file that the rows came from.

    Attributes
    ----------
    name : str
    notes : sequence of str
        What was inferred while reading it.
    labels : callable, optional
        Given positions, returns a frame of what identifies those rows, such as their lines.
    cells : callable, optional
        Given positions, returns a frame of those rows as the file spells them.
    keys : callable, optional
        Given positions, returns the ``line``, ``id`` and ``check`` of those rows for
        ``decisions.csv``, as they are, with no apostrophe.
    decisions : DataFrame, optional
        Earlier decisions, as ``line``, ``id``, ``decision`` and ``check``, with no apostrophe.
        The download carries them on.
    """

    name: str
    notes: Sequence[str] = ()
    labels: Callable[[Ints], pd.DataFrame] | None = None
    cells: Callable[[Ints], pd.DataFrame] | None = None
    keys: Callable[[Ints], pd.DataFrame] | None = None
    decisions: pd.DataFrame | None = None
