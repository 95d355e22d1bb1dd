"""What a report is told of the file behind an audit."""

from base64 import b64encode
from collections.abc import Callable, Mapping, Sequence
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
    thumbnails : callable, optional
        Given positions, returns for each column of images those rows' JPEGs, or None for a gap.
    """

    name: str
    notes: Sequence[str] = ()
    labels: Callable[[Ints], pd.DataFrame] | None = None
    cells: Callable[[Ints], pd.DataFrame] | None = None
    keys: Callable[[Ints], pd.DataFrame] | None = None
    decisions: pd.DataFrame | None = None
    thumbnails: Callable[[Ints], Mapping[str, Sequence[bytes | None]]] | None = None

    def pictures(self, rows: Ints) -> dict[str, list[str]]:
        """Return these rows' thumbnails as addresses that hold them, or as "" for a gap."""
        found = self.thumbnails(rows) if self.thumbnails else {}
        return {name: list(map(_address, images)) for name, images in found.items()}


def _address(jpeg: bytes | None) -> str:
    return f"data:image/jpeg;base64,{b64encode(jpeg).decode()}" if jpeg else ""
