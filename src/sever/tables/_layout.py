"""Where the table lies in a grid of text: titles, the header, footnotes and ragged rows."""

import re
from array import array
from collections import Counter, deque
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sever._common.words import count
from sever.tables._cells import MISSING, NO_NUMBER
from sever.tables._errors import TableError, check_shape, on_lines, quote
from sever.tables._table import Table, name_key, unique_names

Row: TypeAlias = tuple[int, list[str]]  # a line number and its cells

_VALUE = re.compile(r"[-+\u2212<>=$€£'( ]*[.,]?\d[-+\d.,:/ '\xa0\u202feETZ]*[%$€£)]?")
_CAPTION = re.compile(r"[#*†(\[`]|[^:]{1,30}:(?: |$)")
_MAX_TITLE_ROWS = 30


def build_table(
    rows: Iterable[Row], header: int | None, expect: Sequence[str], format: str
) -> Table:
    """Collect the data rows. `header` is the user's choice of line, 0 for none, None to infer."""
    filled = (row for row in rows if any(map(str.strip, row[1])))
    notes = []
    if header:
        filled = (row for row in filled if row[0] >= header)
    start = list(islice(filled, 2))
    if header and (not start or start[0][0] != header):
        raise TableError(f"--header: line {header} is empty or past the end of the file.")
    if not start:
        raise TableError("There is nothing to read: the file has only empty cells.")
    check_shape(1, len(start[-1][1]))
    start += islice(filled, 200)

    has_header = bool(header)
    if header is None:
        titles = _count_titles(start, expect)
        if titles:
            notes.append(
                f"Skipped {on_lines([line for line, _ in start[:titles]])} as a title "
                f"({quote(' '.join(start[0][1]).strip())}); --header overrides this."
            )
        del start[:titles]
        has_header = _is_header(start, expect)
        notes.append(
            f"The header is on line {start[0][0]}."
            if has_header
            else f"No header: line {start[0][0]} reads as data; --header overrides this."
        )

    first = start[0]
    check_shape(1, len(first[1]))
    body = start[has_header:]
    data = _without_footnotes(chain(body, filled), first, body[: (len(body) + 1) // 2], notes)
    cells, lines = _collect(data, first, has_header, notes)
    labels = first[1] if has_header else [""] * len(cells)
    # Spreadsheets pad a table with columns that have neither a name nor a value.
    used = [j for j, column in enumerate(cells) if labels[j].strip() or _has_values(column)]
    if not has_header and used:
        used = list(range(used[0] if format == "workbook" else 0, used[-1] + 1))
    spelled = [labels[j] for j in used]
    columns = dict(zip(unique_names(spelled, notes), (cells[j] for j in used), strict=True))
    table = Table(columns, np.array(lines), spelled if has_header else None, format, notes)
    table.positions = used
    return table


def _collect(
    rows: Iterator[Row], first: Row, has_header: bool, notes: list[str]
) -> tuple[list[pa.ChunkedArray], Sequence[int]]:
    """Move rows into columns a block at a time, since Python's strings are large."""
    width = len(first[1])
    needed = max(j for j, cell in enumerate(first[1], 1) if cell.strip()) if has_header else width
    names = first[1] if has_header and width > 1 else None
    chunks: list[list[pa.Array]] = [[] for _ in range(width)]
    lines = array("q")
    repeats = []
    while True:
        block: list[str] = []
        for line, cells in rows:
            if len(cells) != width:
                if len(cells) < needed or any(map(str.strip, cells[width:])):
                    spans = any("\n" in cell for cell in cells)
                    fix = "look for a stray quotation mark" if spans else "mend that row"
                    raise TableError(
                        f"Line {line} has {count(len(cells), 'cell')} but line {first[0]} has "
                        f"{width}; {fix}, or check --separator and --header."
                    )
                cells = (cells + [""] * width)[:width]
            if cells == names:
                repeats.append(line)
                continue
            block += cells
            lines.append(line)
            if len(block) >= 500_000:
                break
        if not block:
            break
        check_shape(len(lines), width)
        flat = pa.array(block, pa.string())
        for j, column in enumerate(chunks):
            column.append(flat.take(np.arange(j, len(block), width)))
    if repeats:
        notes.append(f"Skipped the repeated header on {on_lines(repeats)}.")
    return [pa.chunked_array(column, pa.string()) for column in chunks], lines


def _without_footnotes(
    rows: Iterator[Row], first: Row, body: list[Row], notes: list[str]
) -> Iterator[Row]:
    """Yield all but the closing rows of words that are unlike the rows of the `body`."""
    tail: deque[Row] = deque()
    for row in rows:
        tail.append(row)
        if len(tail) > _MAX_TITLE_ROWS:
            yield tail.popleft()
    last = list(tail)
    width = len(first[1])
    start = len(last)
    while start > 2 and width > 1 and _is_prose(last[start - 1][1], width):
        start -= 1
    is_dense = len(body) > 1 and body[1][0] == body[0][0] + 1
    for i in range(start, len(last)):
        (above, before), (line, cells) = last[i - 1 : i + 1]
        is_apart = is_dense and line > above + 1 and not re.search("[\r\n]", "".join(before))
        if _is_footnote(cells, width, is_apart, body):
            notes.append(
                f"Skipped {on_lines([line for line, _ in last[i:]])} as a footnote "
                f"({quote(' '.join(cells).strip())})."
            )
            del last[i:]
            break
    yield from last


def _is_prose(cells: list[str], width: int) -> bool:
    """Whether a row starts with words, and does not fill the table's columns as data does."""
    filled = [cell.strip() for cell in cells if cell.strip()]
    is_misfit = len(filled) == 1 or len(cells) != width
    return _is_word(filled[0]) and (is_misfit or _CAPTION.match(filled[0]) is not None)


def _is_footnote(cells: list[str], width: int, is_apart: bool, body: list[Row]) -> bool:
    """Tell prose from a row that has gaps, or that was cut short, by the cells above its first."""
    (j, cell), *others = [(j, cell.strip()) for j, cell in enumerate(cells) if cell.strip()]
    above = [row[j].strip() for _, row in body if j < len(row) and row[j].strip()]
    is_caption = bool(_CAPTION.match(cell)) and not any(map(_CAPTION.match, above))
    if others and any(len(row) == len(cells) for _, row in body):
        return is_caption and (is_apart or 2 * len(others) + 2 <= width)
    is_among_values = sum(map(is_value, above)) > 0.7 * len(above)
    is_long = len(cell.split()) > 2 * max((len(other.split()) for other in above), default=1)
    return is_apart or is_caption or is_among_values or is_long


def _has_values(column: pa.ChunkedArray) -> bool:
    return bool(pc.any(pc.not_equal(pc.utf8_trim_whitespace(column), "")).as_py())


def _count_titles(rows: list[Row], expect: Sequence[str]) -> int:
    """Count the leading rows that are captions, which fill fewer cells than the table does."""
    filled = [sum(bool(cell.strip()) for cell in cells) for _, cells in rows]
    body = slice(len(rows) // 2, None)
    width = Counter(len(cells) for _, cells in rows[body]).most_common(1)[0][0]
    usual = max(filled[body])

    titles = 0
    for (line, cells), n_filled in zip(rows[:_MAX_TITLE_ROWS], filled[:-1], strict=False):
        below = rows[titles + 1 :]
        sparse = 2 * n_filled <= usual or (len(cells) < width - 1)
        # A caption with commas may be as wide as the table; a gap and a header give it away.
        set_apart = (
            below[0][0] > line + 1 or len(cells) < width or cells[0].startswith("#")
        ) and _names_numbers(below)
        if not (sparse or set_apart):
            break
        titles += 1
    if titles and not _is_header(rows[titles:], expect):
        # With no header to end the captions, a row of full width may be data with gaps.
        for i, (_, cells) in enumerate(rows[:titles]):
            if len(cells) == width and (filled[i] > 1 or " " not in cells[0].strip()):
                return i
            if filled[i] > 1 and any(map(is_value, cells)):
                return i
    return titles


def is_value(cell: str) -> bool:
    return len(cell) < 50 and _VALUE.fullmatch(cell.strip()) is not None


def _is_word(cell: str) -> bool:
    return not is_value(cell) and cell.strip().lower() not in MISSING + NO_NUMBER


def _columns(rows: list[Row]) -> Iterator[tuple[str, list[str], bool]]:
    """Yield a column's first cell, the filled cells below it, and whether those are numeric."""
    body = [cells for _, cells in rows[1:] if cells != rows[0][1]]
    for j, top in enumerate(rows[0][1][:500]):
        below = [cells[j].strip().lower() for cells in body if j < len(cells)]
        below = [cell for cell in below if cell not in MISSING]
        yield top.strip(), below, sum(map(is_value, below)) > 0.7 * len(below)


def _names_numbers(rows: list[Row]) -> bool:
    tops = [top for top, _, numeric in _columns(rows) if numeric]
    return bool(tops) and all(map(_is_word, tops))


def _is_header(rows: list[Row], expect: Sequence[str]) -> bool:
    """Let each column vote on whether its first cell is unlike the cells below it."""
    known = {name_key(name) for name in expect}
    if any(_is_word(cell) and name_key(cell) in known for cell in rows[0][1]):
        return True
    for_header = for_data = 0.0
    numbers = []
    for top, below, numeric in _columns(rows):
        if is_value(top):
            numbers.append(top)
        elif not _is_word(top):
            for_data += 0.5 * bool(top)
        elif numeric:
            for_header += 1
        elif top.lower() in below or len(top) > 60:
            for_data += 1
        elif 2 * len(set(below)) <= len(below):
            for_header += 0.75
    # Years, wavelengths and 0, 1, 2, ... are names too, when the next row is no such series.
    if len(rows) > 1 and _is_series(numbers) and not _is_series(rows[1][1]):
        return for_header >= for_data
    return for_header >= for_data + len(numbers)


def _is_series(cells: list[str]) -> bool:
    whole = [int(cell) for cell in cells if re.fullmatch(r"[0-9]{1,9}", cell)]
    if len(whole) < max(2, sum(map(is_value, cells))) or len(set(np.diff(whole))) > 1:
        return False
    years = 1900 <= whole[0] < whole[-1] <= 2100
    return years or whole[:3] == [0, 1, 2] or (len(whole) > 4 and whole[1] > whole[0])
