"""The one error that bad input raises, the limits behind it, and wording that messages share."""

from collections.abc import Sequence

from sever._common.types import Ints

MAX_BYTES = 2 * 1024**3
MAX_CELLS = 300_000_000
MAX_COLUMNS = 20_000
MAX_SPARSE_COLUMNS = 10_000_000
MAX_CELL_LENGTH = 10_000_000


class TableError(ValueError):
    """A table cannot be used as given. The message is one line: the cause, then the fix."""

    def __init__(self, message: str) -> None:
        super().__init__(" ".join(message.splitlines()))


def check_bytes(size: int) -> None:
    if size > MAX_BYTES:
        raise TableError(
            f"The data is over the limit of {MAX_BYTES / 1024**3:g} GiB, unpacked; "
            "use a sample of the rows, or the Python API."
        )


def check_shape(n_rows: int, n_columns: int) -> None:
    if n_columns > MAX_COLUMNS:
        raise TableError(
            f"The table has {n_columns:,} columns and the limit is {MAX_COLUMNS:,}; "
            "check --separator, or save wide data as svmlight."
        )
    if n_rows * n_columns > MAX_CELLS:
        raise TableError(
            f"The table is over the limit of {MAX_CELLS:,} cells; "
            "use a sample of the rows, or the Python API."
        )


def quote(text: object) -> str:
    """Show a user's text in a message: short, and with control characters spelled out."""
    text = str(text)
    return repr(text if len(text) <= 40 else text[:37] + "...")


def some(items: Sequence[str], limit: int = 5) -> str:
    more = f" and {len(items) - limit:,} more" if len(items) > limit else ""
    return ", ".join(map(quote, items[:limit])) + more


def on_lines(lines: Sequence[int] | Ints, limit: int = 5) -> str:
    more = f" and {len(lines) - limit:,} more" if len(lines) > limit else ""
    return f"line{'s' * (len(lines) > 1)} {', '.join(map(str, lines[:limit]))}{more}"
