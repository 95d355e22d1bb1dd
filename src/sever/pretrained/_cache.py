"""A vector for each row, computed once: what a model gave is kept on disk by model and content."""

import hashlib
import os
import sqlite3
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeAlias

import numpy as np

from sever._common.files import PathLike
from sever._common.types import Floats, Ints

Cache: TypeAlias = bool | PathLike
# Given rows, yields batches of them, by position in that list, with a vector for each.
Compute: TypeAlias = Callable[[list[Any]], Iterable[tuple[Iterable[int], Iterable[Floats]]]]

# Rows are tokenised and sorted by length this many at a time, which bounds the memory for that.
_WINDOW = 1024


def vectors(
    rows: Sequence[Any],
    content: Callable[[Any], bytes],
    compute: Compute,
    model: bytes,
    cache: Cache,
    task: str | None,
) -> Iterator[tuple[int, Floats]]:
    """Yield each row's position and vector, in any order. Each batch is saved as it is done.

    Parameters
    ----------
    rows : sequence
    content : callable
        Returns the bytes that identify a row.
    compute : callable
        Is given the distinct rows that the cache lacks.
    model : bytes
        The model's fingerprint.
    cache : bool or path
        A folder; True for the user's cache folder; False for one that ends with the process.
    task : str or None
        The label of a progress bar, if one is wanted.
    """
    with closing(_open(cache, model)) as store, _progress(task, len(rows)) as advance:
        for start in range(0, len(rows), _WINDOW):
            missing: dict[bytes, list[int]] = defaultdict(list)
            for i in range(start, min(start + _WINDOW, len(rows))):
                key = hashlib.sha256(content(rows[i])).digest()
                found = store.execute("SELECT vector FROM rows WHERE key = ?", (key,)).fetchone()
                if found is None:
                    missing[key].append(i)
                else:
                    advance(1)
                    yield i, np.frombuffer(found[0], "<f4")
            keys = list(missing)
            for batch, results in compute([rows[missing[key][0]] for key in keys]) if keys else ():
                done = {keys[j]: np.asarray(v, "<f4") for j, v in zip(batch, results, strict=True)}
                with store:
                    pairs = [(key, vector.tobytes()) for key, vector in done.items()]
                    store.executemany("INSERT OR REPLACE INTO rows VALUES (?, ?)", pairs)
                for key, vector in done.items():
                    advance(len(missing[key]))
                    yield from ((i, vector) for i in missing.pop(key))
            # The rows that got no vector, such as unreadable images, are done with too.
            advance(sum(map(len, missing.values())))


def by_length(lengths: Sequence[int], n_tokens: int) -> Iterator[Ints]:
    """Split rows into batches of like length, the longest first, of ``n_tokens`` once padded."""
    order = np.argsort(-np.asarray(lengths), kind="stable")
    while len(order):
        size = max(n_tokens // max(lengths[order[0]], 1), 1)
        yield order[:size]
        order = order[size:]


def _open(cache: Cache, model: bytes) -> sqlite3.Connection:
    name = f"{model.hex()[:32]}.sqlite"
    if cache is not False:
        path = (_usual_folder() if cache is True else Path(cache).expanduser()) / name
        try:
            return _connect(path)
        except (OSError, sqlite3.Error) as error:
            warnings.warn(
                f"Cannot use the cache {path} ({error}), so this run's work will not be kept. "
                "Delete that file if it is damaged, or name another folder in SEVER_CACHE.",
                stacklevel=2,
            )
    return _connect(Path(_passing_folder().name) / name)


def _connect(path: Path) -> sqlite3.Connection:
    # Embeddings give away much of their text, so the folder is its owner's alone.
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    store = sqlite3.connect(path, timeout=60)
    try:
        with store:
            store.execute("CREATE TABLE IF NOT EXISTS rows (key BLOB PRIMARY KEY, vector BLOB)")
            # A file that cannot be written must fail now, and not after the first batch.
            store.execute("DELETE FROM rows WHERE key IS NULL")
    except sqlite3.Error:
        store.close()
        raise
    return store


def _usual_folder() -> Path:
    import pooch

    return Path(os.environ.get("SEVER_CACHE") or pooch.os_cache("sever") / "vectors")


@cache
def _passing_folder() -> "TemporaryDirectory[str]":
    return TemporaryDirectory(prefix="sever-")


@contextmanager
def _progress(task: str | None, total: int) -> Iterator[Callable[[int], None]]:
    if task is None:
        yield lambda _: None
        return
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    columns = *Progress.get_default_columns(), MofNCompleteColumn()
    with Progress(*columns, console=Console(stderr=True), redirect_stdout=False) as bar:
        number = bar.add_task(task, total=total)
        yield lambda done: bar.advance(number, done)
