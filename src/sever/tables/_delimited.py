"""CSV, TSV and their relatives, as numbered rows of text."""

import csv
import io
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from typing import Any

import charset_normalizer
from clevercsv.detect_pattern import pattern_score
from clevercsv.dialect import SimpleDialect

from sever.tables._errors import MAX_CELL_LENGTH, TableError, quote
from sever.tables._layout import Row, build_table
from sever.tables._table import Table

# Code pages cannot be told apart by a few accents, so only the commonest is a candidate.
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]
_SEPARATORS = {",": "commas", ";": "semicolons", "\t": "tabs", "|": "bars", " ": "spaces"}


class _StrayQuote(TableError):
    """A quotation mark does not enclose a cell."""


def read_delimited(
    data: bytes,
    encoding: str | None,
    separator: str | None,
    header: int | None,
    expect: Sequence[str],
) -> Table:
    encoding = encoding or _encoding(data)
    start = [line for line in islice(_lines(data, encoding), 200) if line.strip()]
    if 20 * sum(line.count("\0") for line in start) > sum(map(len, start)):
        raise TableError("The file is not a table of text; if it is, name its --encoding.")
    separator = separator or _separator(start)
    padded = separator == " " or any(f'{separator} "' in line for line in start)

    def read(**dialect: Any) -> Table:
        rows = _rows(_lines(data, encoding), delimiter=separator, **dialect)
        with _long_cells():
            return build_table(rows, header, expect, "text")

    try:
        table = read(skipinitialspace=padded)
    except _StrayQuote:
        if separator != "\t":
            raise
        # Spreadsheets quote the cells of a TSV file, but most other programs do not.
        table = read(quoting=csv.QUOTE_NONE)
        table.notes.append("Quotation marks do not enclose cells here, so they are read as text.")

    table.separator, table.encoding = separator, encoding
    marks = _SEPARATORS.get(separator, quote(separator))
    hint = " If letters look wrong, name the --encoding." if encoding == "cp1252" else ""
    table.notes.insert(0, f"Read as {encoding.replace('_', '-')} text, separated by {marks}.{hint}")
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
    return match.encoding


def _lines(data: bytes, encoding: str) -> Iterator[str]:
    try:
        text = io.TextIOWrapper(io.BytesIO(data), encoding, newline="")
        yield text.readline().lstrip("\ufeff")
        yield from text
    except LookupError as error:
        raise TableError(f"--encoding: {quote(encoding)} is not a known encoding.") from error
    except UnicodeError as error:
        raise TableError(f"The file is not {encoding} text; name its --encoding.") from error


def _separator(lines: list[str]) -> str:
    size = max(3, 20_000 // max(map(len, lines), default=1))
    sample = "".join(line[:20_000].rstrip("\r\n") + "\n" for line in lines[: min(size, 60)])
    # A mark in under half of the lines is punctuation; a quoted cell may span lines, though.
    outside_quotes = "".join(sample.split('"')[::2]).splitlines()
    marks = [
        mark
        for mark in ",;\t|"
        if 2 * sum(mark in line for line in outside_quotes) >= max(1, len(outside_quotes))
    ]
    if len(marks) > 1:
        # Ties go to the rarer mark: commas also turn up as decimal marks and in prose.
        return max(marks[::-1], key=lambda m: pattern_score(sample, SimpleDialect(m, '"', "")))
    if marks:
        return marks[0]
    widths = {len(line.split()) for line in lines}
    if len(lines) > 2 and len(widths) == 1 and widths != {1} and '"' not in sample:
        return " "
    return next((mark for mark in "\t;" if mark in sample.partition("\n")[0]), ",")


def _rows(lines: Iterator[str], **dialect: Any) -> Iterator[Row]:
    reader = csv.reader(lines, strict=True, **dialect)
    tabbed = dialect["delimiter"] == "\t"
    line = 1
    try:
        for cells in reader:
            # Two stray quotes pair up, and the rows between them turn into one cell.
            if tabbed and reader.line_num > line and any("\t" in c and "\n" in c for c in cells):
                tabs = sum(cell.count("\t") for cell in cells)
                if tabs == (reader.line_num - line) * (len(cells) - 1):
                    raise csv.Error
            yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        if "field limit" in str(error):
            raise TableError(
                f"Line {line} has a cell over the limit of {MAX_CELL_LENGTH:,} characters; "
                "look for a quotation mark that is not closed."
            ) from error
        raise _StrayQuote(
            f"Line {line} has a quotation mark that is not closed at the end of its cell; "
            'write a quote inside a quoted cell as "", or check --separator.'
        ) from error


@contextmanager
def _long_cells() -> Iterator[None]:
    previous = csv.field_size_limit(MAX_CELL_LENGTH)
    try:
        yield
    finally:
        csv.field_size_limit(previous)
