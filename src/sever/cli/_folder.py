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
from distributed import Client, KilledWorker, LocalCluster
from sklearn.base import clone, is_classifier
from sklearn.compose import TransformedTargetRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from sever._common.types import Floats, Ints, Mask
from sever._common.words import count
from sever.audit import Batch
from sever.cli._job import Job, beside, interpret
from sever.cli._options import Cluster, Learning, Roles
from sever.cli._terminal import Terminal
from sever.estimators import SeverClassifier, SeverRegressor
from sever.model_file import Model, restore_pipeline, take_scaler
from sever.strategies._yardstick import Yardstick
from sever.tables import Schema, apply_schema
from sever.tables._folder import Folder

# A cluster spills what it cannot hold. Without one, more than this is read again at every pass.
_HELD_BYTES = 2**30
_PATIENCE = 30  # seconds


@contextmanager
def open_folder(
    path: Path, plan: Learning | Model, roles: Roles, cluster: Cluster, terminal: Terminal
) -> Iterator[Job]:
    """Read a folder, on a cluster that lasts as long as the block."""
    is_fit = isinstance(plan, Learning)
    if is_fit and plan.learner not in ("linear", "poisson"):
        raise ValueError(f"--learner: a folder takes linear or poisson, not {plan.learner}.")
    terminal.is_long = True
    with terminal.stage("Reading"):
        folder = Folder(path)
        schema, roles = interpret(folder.head, plan, roles, folder.infer_schema)
        names = folder.features(schema)
        target = folder.head.find(schema.target.name, "--model")
        table = folder.read([target, *filter(None, vars(roles).values())])
        data = apply_schema(replace(schema, columns=()), table)
    shape = f"{count(len(table), 'row')} and {count(len(folder.head.names), 'column')}"
    files = count(len({block.file for block in folder.blocks}), "Parquet file")
    terminal.say(f"Read {folder.path.name}: {shape} in {files}", "bold")
    terminal.note(["A row's line is its position in the folder.", *schema.notes, *data.notes])

    X = _features(folder, names, np.isin(np.arange(len(table)), data.rows), complete=is_fit)
    with _connected(cluster):
        data.X = X.persist() if cluster != Cluster() or X.nbytes <= _HELD_BYTES else X
        yield _FolderJob(folder.path.name, table, schema, data, roles, folder)


def _features(folder: Folder, names: list[str], usable: Mask, complete: bool) -> da.Array:
    ends = np.cumsum([len(block.rows) for block in folder.blocks])
    parts = []
    for block, keep in zip(folder.blocks, np.split(usable, ends[:-1]), strict=True):
        if keep.any():
            read = dask.delayed(partial(block.numbers, names, keep, complete), name="read")
            parts.append(da.from_delayed(read(), (int(keep.sum()), len(names)), float))
    return da.concatenate(parts)


@contextmanager
def _connected(cluster: Cluster) -> Iterator[None]:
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
class _FolderJob(Job):
    folder: Folder

    def labels(self, rows: Ints | None = None) -> pd.DataFrame:
        files, lines = self.folder.locate(np.arange(len(self.table)) if rows is None else rows)
        return beside(super().labels(rows), pd.DataFrame({"file": files, "line in file": lines}))

    def _fit(self, estimator: Any) -> Any:
        return _fit(estimator, self.schema, self.data.X, np.asarray(self.data.y), self.trusted)

    def _batch(self) -> Batch:
        return _FolderBatch(super()._batch(), self.schema)


class _FolderBatch(Batch):
    def __init__(self, batch: Batch, schema: Schema) -> None:
        super().__init__(batch.X, batch.y, batch.source, batch.kinds, batch.lines)
        self._schema = schema
        self._names = [column.name for column in schema.columns]

    def take(self, rows: Ints) -> pd.DataFrame:
        return pd.DataFrame(self.X[rows].compute(), columns=self._names)

    def predict(self, estimator: Any) -> np.ndarray:
        return self._by_block(partial(Batch.predict, estimator=estimator))

    def misfits(self, estimator: Any, yardstick: Yardstick) -> Floats:
        return self._by_block(partial(Batch.misfits, estimator=estimator, yardstick=yardstick))

    def fit(self, estimator: Any, params: dict[str, Any], rows: Mask) -> Any:
        # With every row trusted or excluded, this is a plain fit.
        sever = (SeverClassifier if is_classifier(estimator) else SeverRegressor)(estimator)
        return _fit(sever, self._schema, self.X, np.asarray(self.y), rows, ~rows).estimator_

    def _by_block(self, method: Callable[[Batch], np.ndarray]) -> np.ndarray:
        targets = np.split(np.asarray(self.y), np.cumsum(self.X.chunks[0])[:-1])
        tasks = [
            dask.delayed(partial(_on_block, method, self._names, y))(block)
            for block, y in zip(self.X.to_delayed().ravel(), targets, strict=True)
        ]
        return np.concatenate(dask.compute(*tasks))


def _on_block(method: Callable[[Batch], np.ndarray], names: list[str], y: Any, X: Floats) -> Any:
    return method(Batch(pd.DataFrame(X, columns=names), y))


def _fit(
    sever: Any,
    schema: Schema,
    X: da.Array,
    y: np.ndarray,
    trusted: Mask,
    excluded: Mask | None = None,
) -> Any:
    """Fit a table's pipeline by way of the scaler and linear model that Dask can fit."""
    pipeline = clone(sever.estimator)
    learner = pipeline["learner"]
    if isinstance(learner, TransformedTargetRegressor):
        learner, y = learner.regressor, learner.func(y)
    sever.set_params(estimator=make_pipeline(StandardScaler(), learner))
    sever.fit(X, y, trusted=trusted, excluded=excluded)
    scaler, learner = sever.estimator_
    sever.estimator_ = restore_pipeline(pipeline, schema, *take_scaler(scaler), learner)
    return sever
