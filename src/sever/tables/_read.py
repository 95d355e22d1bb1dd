"""From a path to a Table: unpack the bytes, and hand them to the reader of their format."""

import gzip
import io
import os
import re
import sys
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from sever._common.files import PathLike
from sever.columns import is_frame
from sever.tables import _formats, _typed
from sever.tables._delimited import read_delimited
from sever.tables._errors import TableError, check_bytes, quote
from sever.tables._table import Table

_JSON = re.compile(rb'\s*\[?\s*\{\s*"[^"\n]*"\s*:')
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
        Delimited text, a workbook, Parquet, .npz or svmlight, gzipped or not.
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
    decimal = decimal and _MARKS.get(decimal.lower(), decimal)
    if separator is not None and (len(separator) != 1 or separator in '"\r\n\0'):
        raise TableError(f"--separator must be one character or 'tab', not {quote(separator)}.")
    if decimal not in (None, ".", ","):
        raise TableError(f"--decimal must be '.' or ',', not {quote(decimal)}.")
    if date_order not in (None, "dmy", "mdy", "ymd"):
        raise TableError(f"--date-order must be dmy, mdy or ymd, not {quote(date_order)}.")
    if header is not None and header < 0:
        raise TableError("--header must be a line number, or 0 for no header.")

    if is_frame(source):
        table = _typed.read_frame(source)
    elif not isinstance(source, str | os.PathLike):
        raise TableError(
            f"A table is a path, or a pandas or Polars DataFrame, not a {type(source).__name__}."
        )
    elif (data := _load(source)).startswith(b"PAR1") and (
        data.endswith(b"PAR1") or b"\0" in data[:200]
    ):
        table = _typed.read_parquet(data)
    elif _formats.is_npz(data):
        table = _formats.read_npz(data)
    elif data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        table = _formats.read_workbook(data, sheet, header, expect)
    elif _JSON.match(data):
        raise TableError("The file is JSON, which Sever does not read; save it as CSV or Parquet.")
    elif separator is None and _formats.is_svmlight(data):
        table = _formats.read_svmlight(data)
    else:
        table = read_delimited(data, encoding, separator, header, expect)

    if len(table) == 0:
        fix = "; if its only line is data, pass --header 0" if table.format == "text" else ""
        raise TableError(f"The file has no data rows{fix}.")
    if sheet is not None and table.format != "workbook":
        table.notes.append("--sheet has no effect: the file is not a workbook.")
    table.decimal, table.date_order = decimal, date_order
    return table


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
