"""What tells a row from the others, also after a file has been through a spreadsheet."""

import re
from collections.abc import Iterable
from hashlib import blake2b
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

# No spreadsheet takes consonants for a number, a date or a word of its own. Ten hold 43 bits.
_LETTERS = "bcdfghjklmnpqrstvwxz"
_LENGTH = 10

_LOSSY = re.compile(
    r"""[-+]?[\d.,]+e[-+]?\d+  # 1.2E+15
    | \d{16,}                  # digits after the fifteenth become zeros
    | .*\d[-/.,:\s]\w.*        # a date, a time, or a number rounded or grouped
    | [^\W\d]{3,4}\.?-\d\d     # Mar-01
    """,
    re.IGNORECASE | re.VERBOSE,
)


def fingerprints(columns: Iterable[pa.ChunkedArray], matrix: Any = None) -> list[str]:
    """Return ten letters for each row, made from its cells and any sparse features.

    Users keep them in files of decisions, so the recipe must never change.
    """
    # 1.50 and 1.5 are one number, whichever program saved the table last.
    cells = [
        pc.replace_substring_regex(column, r"^(-?\d+)(?:\.0*|(\.\d*[1-9])0+)$", r"\1\2")
        for column in map(pc.utf8_trim_whitespace, columns)
    ]
    joined = pc.binary_join_element_wise(*cells, "\x1f").cast(pa.binary()).to_pylist()
    if matrix is not None:
        matrix = matrix.tocsr().sorted_indices()
        for i, (start, stop) in enumerate(zip(matrix.indptr[:-1], matrix.indptr[1:], strict=True)):
            joined[i] += matrix.indices[start:stop].astype("<i8").tobytes()
            joined[i] += matrix.data[start:stop].astype("<f8").tobytes()
    return [_spell(blake2b(row, digest_size=_LENGTH).digest()) for row in joined]


def _spell(digest: bytes) -> str:
    return "".join(_LETTERS[byte % len(_LETTERS)] for byte in digest)


def id_keys(ids: pa.ChunkedArray) -> pa.ChunkedArray:
    """Reduce ids to what a spreadsheet leaves: '007, 7 and 7.0 are alike, as are a and A."""
    text = pc.utf8_lower(pc.utf8_ltrim(pc.utf8_trim_whitespace(ids), "'"))
    return pc.replace_substring_regex(text, r"^(?:\+|(-))?0*(\d+?)(?:[.,]0+)?$", r"\1\2")


def may_be_rewritten(id: str) -> bool:
    """Whether this could be what a spreadsheet made of another id, which is then lost."""
    return _LOSSY.fullmatch(id) is not None
