"""From a path to a Table: unpack the bytes, and hand them to the reader of their format."""

import gzip
import io
import os
import sys
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import charset_normalizer

from sever._common.files import PathLike
from sever.columns import is_frame
from sever.tables import _formats, _typed
from sever.tables._delimited import read_delimited
from sever.tables._errors import TableError, check_bytes, quote
from sever.tables._json import is_json, read_json
from sever.tables._table import Table
from sever.tables._totals import without_totals

# Code pages cannot be told apart by a few accents, so only the commonest is a candidate.
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]
_MARKS = {"tab": "\t", "\\t": "\t", "comma": ",", "semicolon": ";", "space": " ", "point": "."}


def read_table(
    source: Any,
    *,
    header: int | None = None,
    separator: str | None = None,
    decimal: str | None = None,
    date_order: str | None = None,
    encoding: str | None = None,
    sheet: str | int | None = None,
    expect: Sequence[str] = (),
) -> Table:
    """Read a table. Its format is told from its content, and options left at None are inferred.

    Parameters
    ----------
    source : path, "-" for standard input, or a pandas or Polars DataFrame
        Delimited text, JSON Lines, a JSON array, a workbook, Parquet, .npz or svmlight,
        gzipped or not.
    header : int, optional
        The line or sheet row that holds the names, or 0 if there is none (``--header``).
    separator : str, optional
        One character, or "tab", "comma", "semicolon" or "space" (``--separator``).
    decimal : {".", ",", "point", "comma"}, optional
        The decimal mark (``--decimal``).
    date_order : {"dmy", "mdy", "ymd"}, optional
        How to read 01/02/03 (``--date-order``).
    encoding : str, optional
        Any of Python's text encodings (``--encoding``).
    sheet : str or int, optional
        A sheet's name, or its position from 1 (``--sheet``).
    expect : sequence of str
        A stored schema's `names`. They reveal the header even in a file of one row.

    Raises
    ------
    TableError
    """
    separator = separator and _MARKS.get(separator.lower(), separator)
    decimal, date_order = check_spellings(decimal, date_order)
    if separator is not None and (len(separator) != 1 or separator in '"\r\n\0'):
        raise TableError(f"--separator must be one character or 'tab', not {quote(separator)}.")
    if header is not None and header < 0:
        raise TableError("--header must be a line number, or 0 for no header.")
    try:
        "".encode(encoding or "utf-8")
    except (LookupError, UnicodeError) as error:
        raise TableError(f"--encoding: {quote(encoding)} is not a known encoding.") from error

    if is_frame(source):
        table = _typed.read_frame(source)
    elif not isinstance(source, str | os.PathLike):
        raise TableError(
            f"A table is a path, or a pandas or Polars DataFrame, not a {type(source).__name__}."
        )
    else:
        data = _load(source)
        found = _read_binary(data, separator, sheet, header, expect)
        if found is None:
            found = _read_text(data, ending(source), encoding, separator, header, expect)
        table = found

    if len(table) == 0:
        fix = "; if its only line is data, pass --header 0" if table.format == "text" else ""
        raise TableError(f"The file has no data rows{fix}.")
    if sheet is not None and table.format != "workbook":
        table.notes.append("--sheet has no effect: the file is not a workbook.")
    table.decimal, table.date_order = decimal, date_order
    return without_totals(table) if table.format in ("text", "workbook") else table


def check_spellings(decimal: str | None, date_order: str | None) -> tuple[str | None, str | None]:
    """Return the user's decimal mark and order of dates as a `Table` takes them."""
    decimal = decimal and _MARKS.get(decimal.lower(), decimal)
    if decimal not in (None, ".", ","):
        raise TableError(f"--decimal must be '.' or ',', not {quote(decimal)}.")
    if date_order not in (None, "dmy", "mdy", "ymd"):
        raise TableError(f"--date-order must be dmy, mdy or ymd, not {quote(date_order)}.")
    return decimal, date_order


def ending(path: PathLike) -> str:
    """Return a name's suffix in lower case, before any ".gz"."""
    return Path(Path(path).name.lower().removesuffix(".gz")).suffix


def _read_binary(
    data: bytes,
    separator: str | None,
    sheet: str | int | None,
    header: int | None,
    expect: Sequence[str],
) -> Table | None:
    """Read the formats whose libraries take bytes, or return None for any other."""
    if data.startswith(b"PAR1") and (data.endswith(b"PAR1") or b"\0" in data[:200]):
        return _typed.read_parquet(data)
    if _formats.is_npz(data):
        return _formats.read_npz(data)
    if data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        return _formats.read_workbook(data, sheet, header, expect)
    if separator is None and _formats.is_svmlight(data):
        return _formats.read_svmlight(data)
    return None


def _read_text(
    data: bytes,
    suffix: str,
    encoding: str | None,
    separator: str | None,
    header: int | None,
    expect: Sequence[str],
) -> Table:
    encoding = encoding or _encoding(data)
    try:
        start = io.TextIOWrapper(io.BytesIO(data), encoding).read(4096).lstrip("\ufeff")
        if separator is None and is_json(start, suffix):
            table = read_json(data.decode(encoding).lstrip("\ufeff"), suffix)
        else:
            table = read_delimited(data, encoding, separator, header, expect)
    except UnicodeError as error:
        raise TableError(f"The file is not {encoding} text; name its --encoding.") from error
    table.encoding = encoding
    return table


def _encoding(data: bytes) -> str:
    # A table's digits and symbols mislead the statistics for prose, so they get no say.
    match = charset_normalizer.from_bytes(
        data,
        cp_isolation=_ENCODINGS,
        steps=1,
        chunk_size=1,
        threshold=100,
        preemptive_behaviour=False,
    ).best()
    if match is None:
        raise TableError("The file is not UTF-8, UTF-16 or cp1252 text; name its --encoding.")
    # Excel needs the byte-order mark in a cleaned file as it did in this one.
    return "utf_8_sig" if match.encoding == "utf_8" and match.bom else match.encoding


def _load(source: PathLike) -> bytes:
    name = "standard input" if source == "-" else os.fspath(source)
    try:
        if source == "-":
            data = _read_bounded(sys.stdin.buffer)
        else:
            check_bytes(Path(source).stat().st_size)
            with Path(source).open("rb") as file:
                data = _read_bounded(file)
    except OSError as error:
        raise TableError(f"Cannot read {name}: {error.strerror or error}.") from error
    if data.startswith(b"\x1f\x8b"):
        try:
            data = _read_bounded(gzip.GzipFile(fileobj=io.BytesIO(data)))
        except (OSError, EOFError, zlib.error) as error:
            raise TableError(f"Cannot unpack {name}: it is damaged or cut short.") from error
    if not data:
        raise TableError(f"There is nothing to read: {name} is empty.")
    return data


def _read_bounded(file: Any) -> bytes:
    buffer = io.BytesIO()
    while block := file.read(1 << 22):
        check_bytes(buffer.tell() + len(block))
        buffer.write(block)
    return buffer.getvalue()
