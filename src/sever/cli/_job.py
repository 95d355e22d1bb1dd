"""A user's file made ready for a model, and the steps that the commands take on it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from sever._common.types import Ints, Mask
from sever._common.words import count
from sever.audit import Audit, Batch, audit_training, screen_batch
from sever.cli._options import Cluster, Learning, Reading, Roles, share
from sever.cli._terminal import Terminal
from sever.estimators import SeverClassifier, SeverRegressor
from sever.model_file import Model, log_unit, make_pipeline
from sever.tables import (
    Dataset,
    Schema,
    Table,
    apply_schema,
    infer_schema,
    read_table,
    read_trusted,
)

_LONG_BYTES = 20_000_000
_MIN_ROWS = 10


@dataclass(eq=False)
class Job:
    """A table and how it is read.

    Attributes
    ----------
    name : str
        The file's name, for people.
    table : Table
    schema : Schema
    data : Dataset
    roles : Roles
        With the table's own names for those columns.
    """

    name: str
    table: Table
    schema: Schema
    data: Dataset
    roles: Roles

    @property
    def trusted(self) -> Mask:
        """One entry per usable row."""
        if self.roles.trusted is None:
            return np.zeros(len(self.data.rows), dtype=bool)
        return read_trusted(self.table, self.roles.trusted)[self.data.rows]

    def labels(self, rows: Ints | None = None) -> pd.DataFrame:
        """What identifies these rows of the table, or all: their lines, ids and sources."""
        lines = pd.DataFrame({"line": self.table.lines if rows is None else self.table.lines[rows]})
        names = list(filter(None, [self.roles.id, self.roles.source]))
        theirs = self.table.to_frame(names, rows).rename(columns={"line": "line (input)"})
        return pd.concat([lines, theirs], axis=1) if names else lines

    def cells(self, rows: Ints) -> pd.DataFrame:
        """These rows of the table, as the file spells them."""
        return self.table.to_frame(rows=rows)

    def estimator(self, learning: Learning, verbose: bool = False) -> Any:
        """Return the unfitted Sever estimator that the flags ask for."""
        if not 0 <= learning.seed < 2**32:
            raise ValueError(f"--seed takes a whole number from 0 up, not {learning.seed}.")
        bound: Any = learning.contamination
        if bound != "auto":
            bound = share(bound, "--contamination", below=0.5)
        if not bound:
            raise ValueError("--contamination 0 would let no row go; give a share such as 5%.")
        classify = self.schema.target.task == "classification"
        return (SeverClassifier if classify else SeverRegressor)(
            self._pipeline(learning),
            contamination=bound,
            random_state=learning.seed,
            verbose=verbose,
        )

    def fit(self, learning: Learning, terminal: Terminal) -> Any:
        """Return a fitted Sever estimator."""
        if len(self.data.rows) < _MIN_ROWS:
            raise ValueError(
                f"{self.name} has {count(len(self.data.rows), 'usable row')}, too few to tell "
                f"good from bad; give it at least {_MIN_ROWS}."
            )
        estimator = self.estimator(learning, terminal.is_long)
        with terminal.stage("Fitting, and looking for suspects"):
            return self._fit(estimator)

    def model(self, fitted: Any, learning: Learning) -> Model:
        """Return what a model file holds of `fit`'s result."""
        parts = learning.learner, self._log_unit(learning), fitted.estimator_, fitted._yardstick
        return Model(self.schema, *parts, self.roles.id)

    def audit(self, fitted: Any) -> Audit:
        """Explain `fit`'s result."""
        return audit_training(fitted, self._batch())

    def screen(self, model: Model) -> Audit:
        """Judge the rows by a model of other rows."""
        return screen_batch(model.pipeline, model.yardstick, self._batch(), self.trusted)

    def _fit(self, estimator: Any) -> Any:
        return estimator.fit(self.data.X, self.data.y, trusted=self.trusted)

    def _pipeline(self, learning: Learning) -> Any:
        if learning.learner == "poisson" and self.schema.target.task == "regression":
            negative = self.table.lines[self.data.rows[np.asarray(self.data.y) < 0]]
            if len(negative):
                raise ValueError(
                    f"--learner: poisson is for counts, and the target is negative on line "
                    f"{negative[0]}; use linear."
                )
        return make_pipeline(self.schema, learning.learner, self._log_unit(learning))

    def _log_unit(self, learning: Learning) -> float | None:
        return log_unit(self.schema, self.data.y) if learning.log_target else None

    def _batch(self) -> Batch:
        y = pd.Series(self.data.y, name=self.schema.target.name)
        source = None
        if self.roles.source is not None:
            cells = self.table.text(self.roles.source, self.data.rows).to_pandas()
            source = cells.rename(self.roles.source)
        kinds = {column.name: column.kind for column in self.schema.columns}
        return Batch(self.data.X, y, source, kinds, self.table.lines[self.data.rows])


@contextmanager
def opened(
    path: str,
    plan: Learning | Model,
    roles: Roles,
    reading: Reading,
    cluster: Cluster,
    terminal: Terminal,
) -> Iterator[Job]:
    """Read a file, or a folder on a cluster that lasts as long as the block."""
    if cluster.workers is not None and (cluster.workers < 1 or cluster.scheduler is not None):
        raise ValueError("--workers takes a number from 1 up, and does not go with --scheduler.")
    if not Path(path).is_dir():
        if cluster != Cluster():
            raise ValueError(
                f"--workers and --scheduler take a folder of Parquet files, which {path} is not."
            )
        yield read_job(path, plan, roles, reading, terminal)
        return
    if not find_spec("distributed"):
        raise ValueError(f"{path} is a folder, which needs Dask; install Sever's dask extra.")
    from sever.cli._folder import open_folder

    with open_folder(Path(path), plan, roles, cluster, terminal) as job:
        yield job


def read_job(
    path: str,
    plan: Learning | Model,
    roles: Roles,
    reading: Reading,
    terminal: Terminal,
    with_target: bool = True,
) -> Job:
    """Read a file as the flags say, or as a model's first file was read, and say what was found."""
    if Path(path).is_dir():
        raise ValueError(f"{path} is a folder, which only audit and fit take; name a file in it.")
    name = "standard input" if path == "-" else Path(path).name
    terminal.is_long = Path(path).is_file() and Path(path).stat().st_size > _LONG_BYTES
    with terminal.stage("Reading"):
        expect = plan.schema.names if isinstance(plan, Model) else ()
        table = read_table(path, **asdict(reading), expect=expect)
        schema, roles = interpret(table, plan, roles, partial(infer_schema, table))
        data = apply_schema(schema, table, with_target=with_target)
    shape = f"{count(len(table), 'row')} and {count(len(table.names), 'column')}"
    terminal.say(f"Read {name}" + (f": {shape}" if table.matrix is None else ""), "bold")
    terminal.note([*table.notes, *schema.notes, *data.notes])
    terminal.is_long |= len(table) > 200_000
    return Job(name, table, schema, data, roles)


def interpret(
    table: Table, plan: Learning | Model, roles: Roles, infer: Callable[..., Schema]
) -> tuple[Schema, Roles]:
    """Find the columns that the flags name, and decide how to read the others."""
    found = {role: table.find(c, f"--{role}") for role, c in asdict(roles).items() if c is not None}
    if isinstance(plan, Model):
        if plan.id_column and table.header and (same := table.match(plan.id_column)):
            found.setdefault("id", same)
        return plan.schema, Roles(**found)

    ignored = [
        column
        for given in plan.ignore or []
        for column in ([given] if table.match(given) else given.split(","))
        if column
    ]
    types = {}
    for given in plan.type or []:
        column, equals, types[column] = given.rpartition("=")
        if not equals:
            raise ValueError(f"--type takes COLUMN=KIND, such as zip=category, not {given!r}.")
    schema = infer(plan.target, task=plan.task, ignore=[*ignored, *found.values()], types=types)
    for role, column in found.items():
        if column == schema.target.name:
            raise ValueError(f"--{role} and --target both name {column!r}; choose another column.")
    return schema, Roles(**found)


def beside(labels: pd.DataFrame, results: pd.DataFrame) -> pd.DataFrame:
    """Join `Job.labels` and results. A user's column gives way where its name is taken."""
    names = {name: f"{name} (input)" for name in labels if name in results}
    return pd.concat([labels.rename(columns=names), results], axis=1)
