"""A job whose features stay on Dask's workers. The target and the rows' labels come to the client.

Its models are those of any other table, so that the audit and the model file know no difference.
"""

import logging
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import dask
import dask.array as da
import numpy as np
import pandas as pd
import pyarrow as pa
from distributed import Client, KilledWorker, LocalCluster
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from sever._common.types import Floats, Ints, Mask
from sever._common.words import count
from sever.audit import Batch
from sever.model_file import Model, numeric_pipeline
from sever.strategies import Yardstick
from sever.tables import Folder, Schema, apply_schema
from sever.workflow._job import Job, TableJob
from sever.workflow._keys import fingerprints
from sever.workflow._observer import Observer
from sever.workflow._reading import interpret
from sever.workflow._roster import Roster, beside
from sever.workflow._settings import Settings

# A cluster spills what it cannot hold. Without one, more than this is read again at every pass.
_HELD_BYTES = 2**30
_PATIENCE = 30  # seconds


@contextmanager
def open_folder(
    path: Path, settings: Settings, observer: Observer, model: Model | None
) -> Iterator[Job]:
    """Read a folder, on a cluster that lasts as long as the block."""
    if settings.learner not in ("linear", "poisson"):
        raise ValueError(f"--learner: a folder takes linear or poisson, not {settings.learner}.")
    observer.is_long = True
    with observer.stage("Reading"):
        folder = Folder(path)
        schema, roles = interpret(folder.head, settings, model, folder.infer_schema)
        names = folder.features(schema)
        target = folder.head.find(schema.target.name, "--model")
        table = folder.read([target, *roles.flags])
        data = apply_schema(replace(schema, columns=()), table)
        roster = _FolderRoster(table, roles, folder, target)
        marked = roster.mark(settings)
    shape = f"{count(len(table), 'row')} and {count(len(folder.head.names), 'column')}"
    files = count(len({block.file for block in folder.blocks}), "Parquet file")
    observer.announce(f"Read {folder.path.name}: {shape} in {files}")
    observer.note(["A row's line is its position in the folder.", *schema.notes, *data.notes])
    observer.note(marked)

    X = _features(folder, names, np.isin(np.arange(len(table)), data.rows), complete=model is None)
    with _connected(settings):
        data.X = X.persist() if settings.has_cluster or X.nbytes <= _HELD_BYTES else X
        yield _FolderJob(folder.path.name, settings, roster, data.rows, schema, data)


def _features(folder: Folder, names: list[str], usable: Mask, complete: bool) -> da.Array:
    ends = np.cumsum([len(block.rows) for block in folder.blocks])
    parts = []
    for block, keep in zip(folder.blocks, np.split(usable, ends[:-1]), strict=True):
        if keep.any():
            read = dask.delayed(partial(block.numbers, names, keep, complete), name="read")
            parts.append(da.from_delayed(read(), (int(keep.sum()), len(names)), float))
    return da.concatenate(parts)


@contextmanager
def _connected(cluster: Settings) -> Iterator[None]:
    with ExitStack() as stack:
        if cluster.workers is not None:
            # A task's error comes back to be said in one line, so the workers need not log it.
            local = LocalCluster(
                n_workers=cluster.workers, dashboard_address=None, silence_logs=logging.CRITICAL
            )
            stack.enter_context(Client(stack.enter_context(local)))
        elif cluster.scheduler is not None:
            try:
                client = stack.enter_context(Client(cluster.scheduler))
                client.wait_for_workers(1, timeout=_PATIENCE)
            except (OSError, ValueError) as error:
                raise ConnectionError(
                    f"--scheduler: no cluster with workers answers at {cluster.scheduler} "
                    f"({error}); check the address, or use --workers."
                ) from error
        try:
            yield
        except KilledWorker as error:
            raise ChildProcessError(
                "Workers keep dying, most likely for lack of memory; use fewer of them, or save "
                "the files with smaller row groups."
            ) from error


@dataclass(eq=False)
class _FolderRoster(Roster):
    folder: Folder
    target: str

    def labels(self, rows: Ints | None = None) -> pd.DataFrame:
        files, lines = self.folder.locate(np.arange(len(self.table)) if rows is None else rows)
        return beside(super().labels(rows), pd.DataFrame({"file": files, "line in file": lines}))

    def checks(self, rows: Ints) -> list[str]:
        # The features never come to the client, so a row's place in its file stands in for them.
        files, lines = self.folder.locate(rows)
        places = pa.chunked_array([list(map("{}:{}".format, files, lines))], pa.string())
        return fingerprints([places, self.table.text(self.target, rows)])


class _FolderJob(TableJob):
    def fit(self, verbose: bool = False) -> Any:
        return self._fit(verbose, **self.known())

    def batch(self) -> Batch:
        return _FolderBatch(super().batch(), self.schema, self._fit)

    def _fit(self, verbose: bool = False, **known: Any) -> Any:
        """Fit a table's pipeline by way of the scaler and linear model that Dask can fit."""
        sever, y, unit = self.estimator(verbose), np.asarray(self.data.y), self._log_unit()
        learner = sever.estimator["learner"]
        if unit is not None:
            learner, y = learner.regressor, learner.func(y)
        sever.set_params(estimator=make_pipeline(StandardScaler(), learner))
        scaler, learner = sever.fit(self.data.X, y, **known).estimator_
        name = self.settings.learner
        sever.estimator_ = numeric_pipeline(self.schema, name, scaler, learner, unit)
        return sever


class _FolderBatch(Batch):
    def __init__(self, batch: Batch, schema: Schema, fit: Callable[..., Any]) -> None:
        super().__init__(batch.X, batch.y, batch.source, batch.kinds, batch.lines)
        self._fit = fit
        self._names = [column.name for column in schema.columns]

    def take(self, rows: Ints) -> pd.DataFrame:
        return pd.DataFrame(self.X[rows].compute(), columns=self._names)

    def predict(self, estimator: Any) -> np.ndarray:
        return self._by_block(partial(Batch.predict, estimator=estimator))

    def misfits(self, estimator: Any, yardstick: Yardstick) -> Floats:
        return self._by_block(partial(Batch.misfits, estimator=estimator, yardstick=yardstick))

    def fit(self, estimator: Any, params: dict[str, Any], rows: Mask) -> Any:
        # With every row trusted or excluded, this is a plain fit.
        return self._fit(trusted=rows, excluded=~rows).estimator_

    def _by_block(self, method: Callable[[Batch], np.ndarray]) -> np.ndarray:
        targets = np.split(np.asarray(self.y), np.cumsum(self.X.chunks[0])[:-1])
        tasks = [
            dask.delayed(partial(_on_block, method, self._names, y))(block)
            for block, y in zip(self.X.to_delayed().ravel(), targets, strict=True)
        ]
        return np.concatenate(dask.compute(*tasks))


def _on_block(method: Callable[[Batch], np.ndarray], names: list[str], y: Any, X: Floats) -> Any:
    return method(Batch(pd.DataFrame(X, columns=names), y))
