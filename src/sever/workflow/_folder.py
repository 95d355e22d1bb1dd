"""A job whose features stay on Dask's workers. The target and the rows' labels come to the client.

Each block is read by the schema as a file would be, and the estimator is that of any other table,
so that the audit and the model file know no difference.
"""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from operator import attrgetter
from pathlib import Path
from typing import Any

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
from sklearn.base import clone

from sever._common.files import PathLike
from sever._common.types import Floats, Ints, Mask
from sever._common.words import count
from sever.audit import Batch
from sever.dask import BlockTraining, compute, held, read
from sever.model_file import Model
from sever.strategies import Yardstick
from sever.tables import Block, Dataset, Folder, Schema, Table, apply_schema, pooled
from sever.workflow._cluster import connected
from sever.workflow._gate import beyond_limits
from sever.workflow._job import Job, TableJob
from sever.workflow._observer import Observer
from sever.workflow._reading import interpret
from sever.workflow._roster import Roster, beside
from sever.workflow._settings import Settings


@contextmanager
def open_folder(
    path: Path, settings: Settings, observer: Observer, model: Model | None
) -> Iterator[Job]:
    """Read a folder, on a cluster that lasts as long as the block."""
    if settings.learner not in ("linear", "poisson"):
        raise ValueError(f"--learner: a folder takes linear or poisson, not {settings.learner}.")
    observer.is_long = True
    with ExitStack() as stack:
        with observer.stage("Reading"):
            folder = Folder(path, *map(settings.reading.get, ("decimal", "date_order")))
            schema, roles = interpret(folder.table, settings, model, folder.infer_schema)
            table = folder.read([folder.table.find(schema.target.name, "--model"), *roles.flags])
            data = apply_schema(replace(schema, columns=()), table)
            roster = _FolderRoster(table, roles, folder)
            marked = roster.mark(settings, targets=pd.Series(data.y, data.rows))
            stack.enter_context(connected(settings))
            frames = _read_features(folder, schema, data)
        shape = f"{count(len(table), 'row')} and {count(len(folder.table.names), 'column')}"
        files = count(len({block.file for block in folder.blocks}), "Parquet file")
        observer.announce(f"Read {folder.path.name}: {shape} in {files}")
        observer.note(["A row's line is its position in the folder.", *schema.notes])
        observer.note([*data.notes, *marked])
        yield _FolderJob(folder.path.name, settings, roster, data.rows, schema, data, frames)


def _read_features(folder: Folder, schema: Schema, data: Dataset) -> list[tuple[Any, slice]]:
    """Add the features to the dataset of a target. Return each delayed frame, and its rows."""
    names = [folder.table.find(column.name, "--model") for column in schema.columns]
    usable = np.zeros(len(folder.table), dtype=bool)
    usable[data.rows] = True
    keeps = [usable[block.span] for block in folder.blocks]
    task = partial(_dataset, schema, names, folder.table.decimal, folder.table.date_order)
    tasks = [
        dask.delayed(partial(task, *part))() for part in zip(folder.blocks, keeps, strict=True)
    ]
    parts = held(tasks, 8 * len(usable) * len(names))
    problems, unread, heads = zip(*compute([dask.delayed(_summary)(p) for p in parts]), strict=True)

    found = pooled((problem for some in problems for problem in some), names)
    data.problems += found
    data.notes += map(str, found)
    data.unread = [name for name in unread[0] if all(name in some for some in unread)]
    frames = [dask.delayed(attrgetter("X"))(part) for part in parts]
    with dask.config.set({"dataframe.convert-string": False}):
        data.X = dd.from_delayed(frames, heads[0], verify_meta=False)
    ends = np.cumsum([0, *map(np.count_nonzero, keeps)])
    return [(f, slice(a, b)) for f, a, b in zip(frames, ends, ends[1:], strict=False) if a < b]


def _dataset(
    schema: Schema,
    names: list[str],
    decimal: str | None,
    date_order: str | None,
    block: Block,
    keep: Mask,
) -> Dataset:
    table = replace(block.read(names), decimal=decimal, date_order=date_order)
    data = apply_schema(schema, table, with_target=False)
    return data if keep.all() else replace(data, X=data.X[keep], rows=data.rows[keep])


def _summary(data: Dataset) -> tuple[Any, ...]:
    return data.problems, data.unread, data.X[:0]


@dataclass(eq=False)
class _FolderRoster(Roster):
    """Its table has only the target and the columns with a role. The others are read on demand."""

    folder: Folder
    _last: Table | None = field(default=None, init=False)

    def labels(self, rows: Ints | None = None) -> pd.DataFrame:
        files, lines = self.folder.locate(np.arange(len(self.table)) if rows is None else rows)
        return beside(super().labels(rows), pd.DataFrame({"file": files, "line in file": lines}))

    def cells(self, rows: Ints) -> pd.DataFrame:
        return self._whole(rows).to_frame()

    def checks(self, rows: Ints) -> list[str]:
        return Roster(self._whole(rows), self.roles).checks(np.arange(len(rows)))

    def check_clean_path(self, path: PathLike) -> None:
        self.folder.check_clean_path(path)

    def write_clean(self, keep: Mask, path: PathLike, schema: Schema | None) -> None:
        self.folder.write_clean(keep, path)

    def _whole(self, rows: Ints) -> Table:
        if self._last is None or not np.array_equal(self._last.lines, self.table.lines[rows]):
            self._last = self.folder.text(rows)
        return self._last


@dataclass(eq=False)
class _FolderJob(TableJob):
    frames: list[tuple[Any, slice]]

    def batch(self) -> Batch:
        zeros = np.broadcast_to(0.0, (len(self.rows), len(self.data.X.columns)))
        outline = pd.DataFrame(zeros, columns=self.data.X.columns, copy=False)
        batch = TableJob.batch(replace(self, data=replace(self.data, X=outline)))
        return _FolderBatch(batch, self.data.X, self.frames)

    def _beyond_limits(self, model: Model) -> dict[str, Mask]:
        found = compute([dask.delayed(partial(beyond_limits, model))(X) for X, _ in self.frames])
        names = [name for name in self.data.X.columns if any(name in some for some in found)]
        marks = {name: np.zeros(len(self.rows), dtype=bool) for name in names}
        for some, (_, span) in zip(found, self.frames, strict=True):
            for name, cells in some.items():
                marks[name][span] = cells
        return marks


class _FolderBatch(Batch):
    """Its ``X`` has only the shape and the names of the features."""

    def __init__(self, batch: Batch, lazy: Any, frames: list[tuple[Any, slice]]) -> None:
        vars(self).update(vars(batch))
        self._lazy, self._frames = lazy, frames

    def take(self, rows: Ints) -> pd.DataFrame:
        tasks: list[Any] = []
        for frame, span in self._frames:
            own = rows[(span.start <= rows) & (rows < span.stop)] - span.start
            if len(own) or not tasks:
                tasks.append(dask.delayed(partial(pd.DataFrame.take, indices=own))(frame))
        return pd.concat(compute(tasks)).set_axis(rows)

    def predict(self, estimator: Any) -> np.ndarray:
        return self._by_block(partial(Batch.predict, estimator=estimator))

    def misfits(self, estimator: Any, yardstick: Yardstick) -> Floats:
        return self._by_block(partial(Batch.misfits, estimator=estimator, yardstick=yardstick))

    def fit(self, estimator: Any, params: dict[str, Any], rows: Mask) -> Any:
        table = read(self._lazy, estimator)
        return BlockTraining.of(clone(estimator), table, np.asarray(self.y), params).fit(rows)

    def _by_block(self, method: Callable[[Batch], np.ndarray]) -> np.ndarray:
        y = np.asarray(self.y)
        tasks = [dask.delayed(partial(_on_block, method, y[at]))(X) for X, at in self._frames]
        return np.concatenate(compute(tasks))


def _on_block(method: Callable[[Batch], np.ndarray], y: np.ndarray, X: pd.DataFrame) -> Any:
    return method(Batch(X, y))
