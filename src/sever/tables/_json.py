"""JSON Lines and JSON arrays: each object is a row, and each key a column."""

import json
import re
from collections.abc import Iterator
from typing import Any

import numpy as np

from sever.tables._errors import TableError, check_shape, quote
from sever.tables._table import Table
from sever.tables._typed import typed_table

_START = re.compile(r'\s*\[?\s*\{\s*"[^"\n]*"\s*:')
_SPACE = re.compile(r"[ \t\r\n]*")
_LINE_END = re.compile(r"[ \t]*(?:\r\n?|\n|\Z)")
_ENDINGS = (".json", ".jsonl", ".ndjson")
_DECODER = json.JSONDecoder()


def is_json(start: str, suffix: str) -> bool:
    """Tell by the first characters; by the name, too, so that a broken first line is named."""
    is_named = suffix in _ENDINGS and re.search(r"(?m)^\s*[\[{]", start)
    return bool(_START.match(start) or is_named)


def read_json(text: str, suffix: str) -> Table:
    is_array = text.startswith("[", _skip(text, 0))
    columns: dict[str, list[Any]] = {}
    lines, records = list[int](), list[str]()
    for line, row, record in _items(text) if is_array else _lines(text):
        if not isinstance(row, dict):
            raise TableError(
                f"{'Item' if is_array else 'Line'} {line} holds {quote(record.strip())}, which is "
                'no JSON object; write each row as {"column": value, ...}.'
            )
        for key, value in row.items():
            if key not in columns:
                check_shape(len(lines), len(columns) + 1)
                columns[key] = [None] * len(lines)
            columns[key].append(_compact(value))
        lines.append(line)
        records.append(record)
        if len(row) < len(columns):
            check_shape(len(lines), len(columns))
            for key in columns.keys() - row.keys():
                columns[key].append(None)
    if not columns:
        raise TableError("The file has no data rows.")
    if len(lines) == 1 and not is_array and suffix not in (".jsonl", ".ndjson"):
        _refuse_document([values[0] for values in columns.values()])

    header = [key.encode(errors="replace").decode() for key in columns]
    note = "a JSON array; a row's line is its position, from 1" if is_array else "JSON Lines"
    format, notes = "json" if is_array else "jsonl", [f"Read as {note}."]
    table = typed_table(header, list(columns.values()), np.array(lines), format, notes)
    table.records = records
    return table


def _compact(value: Any) -> Any:
    """An embedding takes a quarter of the memory as an array."""
    is_vector = type(value) is list and value and set(map(type, value)) == {float}
    return np.array(value) if is_vector else value


def _refuse_document(values: list[Any]) -> None:
    """One object that holds a whole table must not pass for a table of one row."""
    has_rows = any(type(v) is list and len(v) > 1 and isinstance(v[0], dict | list) for v in values)
    if has_rows or all(isinstance(v, dict | list | np.ndarray) for v in values):
        raise TableError(
            "The file holds one JSON object, not rows; save an array of objects or one object a "
            'line, in pandas with orient="records", or name a single row\'s file .jsonl.'
        )


def _lines(text: str) -> Iterator[tuple[int, Any, str]]:
    """Yield each value with its first line's number and its whole lines."""
    line, done = 1, 0
    while (start := _skip(text, done)) < len(text):
        gap = text[done:start]
        line += _count_lines(gap)
        value, stop = _decode(text, start, line)
        if not (end := _LINE_END.match(text, stop)):
            raise TableError(
                f"Line {line} goes on after its JSON value, with {quote(text[stop : stop + 20])}; "
                "write one object a line, with nothing after it."
            )
        done = end.end()
        record = text[start - (len(gap) - len(gap.rstrip(" \t"))) : done]
        yield line, value, record
        line += _count_lines(record)


def _items(text: str) -> Iterator[tuple[int, Any, str]]:
    """Yield each item of an array with its position and its text."""
    at = _skip(text, _skip(text, 0) + 1)
    position = 0
    while not text.startswith("]", at):
        value, stop = _decode(text, at, None)
        position += 1
        yield position, value, text[at:stop]
        at = _skip(text, stop)
        if not text.startswith((",", "]"), at):
            raise _broken(text, at, None, "expecting ',' or ']'")
        at = _skip(text, at + text.startswith(",", at))
    if (after := _skip(text, at + 1)) < len(text):
        raise _broken(text, after, None, "more follows the array")


def _decode(text: str, start: int, line: int | None) -> tuple[Any, int]:
    try:
        return _DECODER.raw_decode(text, start)
    except json.JSONDecodeError as error:
        cause = error.msg.removesuffix(" at").removesuffix(" starting")
        raise _broken(text, error.pos, line, cause[0].lower() + cause[1:]) from error
    except (RecursionError, ValueError) as error:
        raise _broken(text, start, line, "it is too deep, or a number too long") from error


def _broken(text: str, at: int, line: int | None, cause: str) -> TableError:
    """Name a row by its first `line`, since one that is cut short fails only on the next."""
    found = _count_lines(text[:at]) + 1
    near = f", at {quote(text[at : at + 20].splitlines()[0])}" if text[at : at + 1].strip() else ""
    where = f" on line {found}" if near and line and found != line else ""
    return TableError(
        f"Line {line or found} is not valid JSON ({cause}{near}{where}); mend it, or delete it."
    )


def _skip(text: str, at: int) -> int:
    space = _SPACE.match(text, at)
    return space.end() if space else at


def _count_lines(text: str) -> int:
    return text.count("\n") + text.count("\r") - text.count("\r\n")
