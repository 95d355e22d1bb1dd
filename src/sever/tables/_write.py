"""Writing results as CSV that is safe to open in a spreadsheet."""

import codecs
import csv
import sys
from contextlib import nullcontext

import pandas as pd

from sever._common.files import PathLike, atomic_write

_BLOCK = 20_000
_FORMULA = "[\t\r]|\\s*[-=+@\uff1d\uff0b\uff0d\uff20]"
_NUMBER = r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?"


def write_csv(frame: pd.DataFrame, path: PathLike) -> None:
    """Write results atomically as UTF-8 CSV, without the index. "-" is standard output.

    Text that a spreadsheet would run as a formula gets a leading apostrophe, in the header too.
    Numbers such as "-1" stay as they are, booleans become true and false, and NA is empty.
    """
    is_piped = str(path) == "-"
    with (
        nullcontext(codecs.getwriter("utf-8")(sys.stdout.buffer))
        if is_piped
        else atomic_write(path)
    ) as file:
        writer = csv.writer(file)
        writer.writerow(_safe_cells(pd.Series(frame.columns, dtype=object)))
        for start in range(0, len(frame), _BLOCK):
            block = frame.iloc[start : start + _BLOCK]
            writer.writerows(zip(*(_safe_cells(cells) for _, cells in block.items()), strict=True))


def _safe_cells(column: pd.Series) -> list[str]:
    text = column.astype("string")
    if pd.api.types.infer_dtype(column) == "boolean":
        text = text.str.lower()
    text = text.fillna("")
    if not pd.api.types.is_numeric_dtype(column):
        risky = text.str.match(_FORMULA) & ~text.str.fullmatch(_NUMBER)
        text = text.mask(risky, "'" + text)
    return text.tolist()
