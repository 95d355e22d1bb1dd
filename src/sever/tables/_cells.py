"""What a cell's text means: a missing value, or a category."""

from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sever._common.types import Floats, Ints, Mask

MISSING = ("", "?", "na", "n/a", "n.a.", "#n/a", "<na>", "nan", "nat", "null", "\\n")
# These are missing among numbers and dates, but may well be the name of a category.
NO_NUMBER = ("-", "--", "\u2013", "\u2014", ".", "none", "missing")


@dataclass
class Parsed:
    """A column as floats, with NaN where a cell is missing or cannot be used.

    `remarks` says which cells have each kind of `CellProblem`.
    """

    values: Floats
    remarks: dict[str, Mask] = field(default_factory=dict)

    def having(self, *kinds: str) -> Mask:
        """Which cells have any of these kinds of problem."""
        found = np.zeros(len(self.values), dtype=bool)
        for kind in kinds:
            found |= self.remarks.get(kind, False)
        return found


def trim(text: pa.ChunkedArray) -> pa.ChunkedArray:
    """Remove the spaces and single quotes around cells."""
    text = pc.utf8_trim_whitespace(text)
    if pc.any(pc.starts_with(text, "'")).as_py():
        text = pc.replace_substring_regex(text, r"^'(.*)'$", r"\1")
    return text


def unwrap(text: pa.ChunkedArray) -> pa.ChunkedArray:
    """Trim numbers or dates, also of the ="..." by which exports keep a spreadsheet off them."""
    text = trim(text)
    if pc.any(pc.starts_with(text, "=")).as_py():
        text = pc.replace_substring_regex(text, r'^="\s*(.*?)\s*"$', r"\1")
    if not pc.all(pc.string_is_ascii(text), min_count=0).as_py():
        is_wide = matches(text, "[\uff10-\uff19]")  # the digits of East Asian keyboards
        text = pc.if_else(is_wide, pc.utf8_normalize(text, "NFKC"), text) if is_wide.any() else text
    return text


def is_missing(text: pa.ChunkedArray, also: tuple[str, ...] = ()) -> Mask:
    return pc.is_in(pc.ascii_lower(text), pa.array(MISSING + also, pa.string())).to_numpy()


def matches(text: pa.ChunkedArray, pattern: str) -> Mask:
    return pc.fill_null(pc.match_substring_regex(text, pattern), False).to_numpy()


def distinct(text: pa.ChunkedArray) -> tuple[pa.ChunkedArray, Ints]:
    """Return the different cells, and each row's index among them."""
    values = pc.unique(text)
    return pa.chunked_array([values]), pc.index_in(text, values).to_numpy()


def category_keys(text: pa.ChunkedArray, *, classes: bool) -> pa.ChunkedArray:
    """Reduce categories to what stays the same when someone types them again.

    A feature's "m²" is its "m2", but classes that look different are different.
    """
    text = pc.utf8_lower(pc.utf8_normalize(text, "NFC" if classes else "NFKC"))
    return pc.replace_substring_regex(text, r"[\s\pZ]+", " ")


def category_codes(
    text: pa.ChunkedArray, categories: tuple[str, ...], *, classes: bool = False
) -> Ints:
    """Return each cell's index in `categories`: -1 if it is missing, -2 if it is none of them."""
    values, rows = distinct(text)
    values = trim(values)
    known = pa.chunked_array([categories], pa.string())
    exact = pc.index_in(values, known)
    close = pc.index_in(*(category_keys(side, classes=classes) for side in (values, known)))
    codes = pc.fill_null(pc.coalesce(exact, close), -2).to_numpy()
    return np.where(is_missing(values), -1, codes)[rows]
