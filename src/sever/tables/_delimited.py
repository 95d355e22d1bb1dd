"""CSV, TSV and their relatives, as numbered rows of text."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from typing import Any

from clevercsv.detect_pattern import pattern_score
from clevercsv.dialect import SimpleDialect

from sever.tables._errors import MAX_CELL_LENGTH, TableError, on_lines, quote
from sever.tables._layout import Row, build_table, is_value
from sever.tables._table import Table

_SEPARATORS = {",": "commas", ";": "semicolons", "\t": "tabs", "|": "bars", " ": "spaces"}
# Commas that separate no cells: those of a list, and a decimal one between other separators.
_INNER_COMMAS = re.compile(r"\[[-+\d.eE, ]*(?:\]|\n)|(?<![^;\t\n])-?[\d.]+,\d+(?![^;\t\n])")


class _StrayQuote(TableError):
    """A quotation mark does not enclose a cell."""


def read_delimited(
    data: bytes,
    encoding: str,
    separator: str | None,
    header: int | None,
    expect: Sequence[str],
) -> Table:
    start = [line for line in islice(_lines(data, encoding), 200) if line.strip()]
    if 20 * sum(line.count("\0") for line in start) > sum(map(len, start)):
        raise TableError("The file is not a table of text; if it is, name its --encoding.")
    separator = separator or _separator(start)
    padded = separator == " " or any(f'{separator} "' in line for line in start)

    def read(**dialect: Any) -> Table:
        doubtful: list[int] = []
        rows = _rows(_lines(data, encoding), doubtful, delimiter=separator, **dialect)
        with _long_cells():
            table = build_table(rows, header, expect, "text")
        if doubtful:
            table.notes.append(
                f"A quoted cell that starts on {on_lines(doubtful)} looks like several rows; "
                "if so, delete its quotation marks."
            )
        return table

    try:
        table = read(skipinitialspace=padded)
    except _StrayQuote:
        if separator != "\t":
            raise
        # Spreadsheets quote the cells of a TSV file, but most other programs do not.
        table = read(quoting=csv.QUOTE_NONE)
        table.notes.append("Quotation marks do not enclose cells here, so they are read as text.")

    table.separator = separator
    marks = _SEPARATORS.get(separator, quote(separator))
    hint = " If letters look wrong, name the --encoding." if encoding == "cp1252" else ""
    name = encoding.removesuffix("_sig").replace("_", "-")
    table.notes.insert(0, f"Read as {name} text, separated by {marks}.{hint}")
    return table


def _lines(data: bytes, encoding: str) -> Iterator[str]:
    text = io.TextIOWrapper(io.BytesIO(data), encoding, newline="")
    yield text.readline().lstrip("\ufeff")
    yield from text


def _separator(lines: list[str]) -> str:
    """Choose by CleverCSV's score for rows of even width.

    Its whole detector also scores the cells' types, and so splits "Li, Wei;3" at the comma.
    """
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
        sample = _INNER_COMMAS.sub("0", sample)
        # Ties go to the rarer mark: commas also turn up as decimal marks and in prose.
        return max(marks[::-1], key=lambda m: pattern_score(sample, SimpleDialect(m, '"', "")))
    if marks:
        return marks[0]
    widths = {len(line.split()) for line in lines}
    if len(lines) > 2 and len(widths) == 1 and widths != {1} and '"' not in sample:
        return " "
    return next((mark for mark in "\t;" if mark in sample.partition("\n")[0]), ",")


def _rows(lines: Iterator[str], doubtful: list[int], **dialect: Any) -> Iterator[Row]:
    reader = csv.reader(lines, strict=True, **dialect)
    line, width, separator = 1, 0, dialect["delimiter"]
    try:
        for cells in reader:
            if reader.line_num > line and (rows := _as_rows(cells, separator, width)):
                if separator == "\t" or _have_numbers(rows):
                    raise _StrayQuote(
                        f"Quotation marks on lines {line} and {reader.line_num} turn the rows from "
                        "one to the other into a single cell; delete them, or write each inside a "
                        'quoted cell as "".'
                    )
                # Prose has a space or the line's end after a comma, and not in line after line.
                if len(rows) > 5 or all(cell[:1].strip() for row in rows for cell in row[1:]):
                    doubtful.append(line)
            yield line, cells
            line, width = reader.line_num + 1, len(cells) or width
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


def _as_rows(cells: list[str], separator: str, width: int) -> list[list[str]]:
    """Return the rows that a row's lines would be without its quotes, if most are whole rows.

    Two stray quotes pair up, and the rows between them turn into one cell. That may leave the row
    with fewer cells than the `width` of the one above.
    """
    # Separators in a cell of one line were quoted rightly.
    spans = [cell if re.search("[\r\n]", cell) else cell.replace(separator, "") for cell in cells]
    rows = [line.split(separator) for line in re.split("[\r\n]+", separator.join(spans))]
    whole = [row for row in rows if len(row) == max(len(cells), width) > 1]
    return whole if len(whole) >= max(2, 0.8 * len(rows)) else []


def _have_numbers(rows: list[list[str]]) -> bool:
    """Whether more numbers line up in columns than an address or a price list has by chance."""
    counts = (sum(map(is_value, column)) for column in zip(*rows, strict=True))
    return sum(n for n in counts if n > 0.7 * len(rows)) > 3


@contextmanager
def _long_cells() -> Iterator[None]:
    previous = csv.field_size_limit(MAX_CELL_LENGTH)
    try:
        yield
    finally:
        csv.field_size_limit(previous)
