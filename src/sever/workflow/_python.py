"""The commands as Python's functions, on frames and paths."""

import warnings
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any, Literal

import numpy as np
import pandas as pd

from sever._common.files import PathLike, atomic_write
from sever._common.types import Ints
from sever.audit import Audit, Group, narrate
from sever.model_file import Model, load_model
from sever.tables import Target
from sever.workflow._arguments import for_python, naming_arguments
from sever.workflow._gate import column_faults
from sever.workflow._job import TableJob
from sever.workflow._observer import Observer
from sever.workflow._outputs import AuditedTable
from sever.workflow._reading import read_job
from sever.workflow._settings import Settings
from sever.workflow._steps import run_audit

_READING = ("header", "separator", "decimal", "date_order", "encoding", "sheet")


def audit_table(
    data: Any,
    target: str | int | None = None,
    *,
    task: Literal["classification", "regression"] | None = None,
    learner: str = "linear",
    log_target: bool = False,
    ignore: str | Iterable[str] = (),
    types: Mapping[str, str] | None = None,
    contamination: float | Literal["auto"] = "auto",
    strict: bool = False,
    random_state: int = 0,
    encoder: PathLike | None = None,
    prompt: str | Iterable[str] = (),
    response: str | None = None,
    messages: str | None = None,
    language_model: PathLike | None = None,
    device: str | None = None,
    id: str | None = None,
    source: str | Iterable[str] = (),
    trusted: Any = None,
    excluded: Any = None,
    decisions: Any = None,
    model: "SavedModel | PathLike | None" = None,
    fail_above: float | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    **reading: Any,
) -> Audit:
    """Find the rows of a table to distrust, and say why, exactly as ``sever audit`` does.

    Parameters
    ----------
    data : DataFrame or path
        A pandas or Polars frame, or any file or folder that the command takes.
    target : str or int
        The column to predict. Here and below, a column is a name, or else a position from 1.
    task : {"classification", "regression"}, optional
        By default, inferred from the target.
    learner : {"linear", "huber", "svm", "poisson", "forest", "boosting"}
    log_target : bool
        Learn the logarithm of a skewed target.
    ignore : str or list of str
        Columns not to learn from.
    types : mapping of str to {"number", "category", "date", "text"}, optional
        What a column holds, where the guess is wrong.
    contamination : "auto" or float in (0, 0.5)
        The largest share of the rows that may be removed.
    strict : bool
        Remove the rows for review too.
    random_state : int
    encoder : str or path, optional
        A pretrained model, by its name on the Hugging Face hub or its folder, that turns the
        table's images into features or, if it has none, its texts.
    prompt, response : str, optional
        In place of ``target``, the columns of fine-tuning data. ``prompt`` may be several.
    messages : str, optional
        In place of those two, a column of chats.
    language_model : str or path, optional
        The causal model that reads them; see :func:`sever.pretrained.audit_answers`.
    device : str, optional
        Where a pretrained model runs. By default CUDA, if there is one.
    id : str, optional
        The column of your own row ids.
    source : str or list of str
        The columns that say where each row came from. They are evidence, and never features.
    trusted : str or array-like of bool or of int, optional
        Rows that are never removed or put up for review: a yes/no column, a mask or positions.
    excluded : array-like of bool or of int, optional
        Rows known to be bad, as a mask or as positions. They are never learned from.
    decisions : path or DataFrame, optional
        The report's ``decisions.csv``. Its kept rows are trusted, and its dropped ones excluded.
    model : SavedModel or path, optional
        Judge the rows by this model, and not by each other.
    fail_above : float, optional
        The share of suspects that the table may hold. ``to_dict()["failures"]`` then lists the
        causes for which the command would exit with status 1.
    workers, scheduler : optional
        For a folder: the number of worker processes to start, or a running cluster's address.
    **reading
        For a file: ``header``, ``separator``, ``decimal``, ``date_order``, ``encoding`` and
        ``sheet``, which are otherwise inferred.

    Returns
    -------
    sever.audit.Audit
        It has an entry for every row, so ``data[~audit.suspect]`` is the clean table; a row without
        a usable target is kept, and has no score. ``to_frame``, ``to_dict`` and ``to_html`` give
        the command's ``rows.csv``, JSON and report, so this audit holds on to the table.
    """
    with naming_arguments():
        settings = Settings(
            target=_name(target),
            task=task,
            learner=learner,
            log_target=log_target,
            ignore=_names(ignore, "ignore"),
            types={str(column): kind for column, kind in (types or {}).items()},
            contamination=contamination,
            strict=strict,
            seed=random_state,
            encoder=encoder,
            prompt=_names(prompt, "prompt"),
            response=_name(response),
            messages=_name(messages),
            language_model=language_model,
            device=device,
            id=_name(id),
            source=_names(source, "source"),
            trusted=trusted,
            excluded=excluded,
            decisions=decisions,
            fail_above=fail_above,
            reading=_checked(reading),
            workers=workers,
            scheduler=scheduler,
        )
        judge = model._model if isinstance(model, SavedModel) else model
        result = run_audit(data, settings, _Respelling(), judge)
    return _TableAudit(result, data.index if isinstance(data, pd.DataFrame) else None)


def load(path: PathLike) -> "SavedModel":
    """Open a model file from ``sever fit``. No code in the file is run.

    Returns
    -------
    SavedModel
    """
    with naming_arguments():
        return SavedModel(_model=load_model(path))


class SavedModel:
    """A model that predicts and screens tables; :func:`load` makes one.

    Its methods take a pandas or Polars frame or a path, and match the columns by name. For a file
    they also take the ``**reading`` options of :func:`audit_table`. If the model has an encoder,
    they take ``device``, and ``encoder`` for a folder that has moved.
    """

    def __init__(self, *, _model: Model) -> None:
        self._model = _model

    @property
    def target(self) -> str:
        """The name of the column that it predicts."""
        return self._model.schema.target.name

    @property
    def columns(self) -> list[str]:
        """The names of the columns that it needs."""
        return [column.name for column in self._model.schema.columns]

    def predict(self, data: Any, **reading: Any) -> np.ndarray:
        """Return a prediction for every row. Unreadable cells and changed columns raise a warning.

        Classes that are numbers, or true and false, come back as such, and all others as text.
        """
        predicted = self._model.pipeline.predict(self._features(data, reading))
        return _typed(predicted, self._model.schema.target)

    def predict_proba(self, data: Any, **reading: Any) -> pd.DataFrame:
        """Return each row's probabilities, with a column per class and a frame's own index."""
        pipeline = self._model.pipeline
        if not hasattr(pipeline, "predict_proba"):
            raise ValueError(
                f"This model ({self._model.learner}, {self._model.schema.target.task}) has no "
                "probabilities. Use predict."
            )
        index = data.index if isinstance(data, pd.DataFrame) else None
        chances = pipeline.predict_proba(self._features(data, reading))
        return pd.DataFrame(chances, index, _typed(pipeline.classes_, self._model.schema.target))

    def screen(self, data: Any, **settings: Any) -> Audit:
        """Judge new rows by this model: ``audit_table(data, model=self, **settings)``."""
        return audit_table(data, model=self, **settings)

    def __repr__(self) -> str:
        task = self._model.schema.target.task
        return f"<SavedModel of {self.target!r}: {self._model.learner}, {task}>"

    def _features(self, data: Any, reading: dict[str, Any]) -> Any:
        with naming_arguments():
            where = {name: reading.pop(name, None) for name in ("encoder", "device")}
            settings = Settings(reading=_checked(reading), **where)
            job = read_job(data, settings, Observer(), self._model, with_target=False)
        faults = column_faults(self._model, job.data.X)
        for note in [*job.data.notes, *(fault.sentence for fault in faults)]:
            warnings.warn(for_python(note), stacklevel=3)
        return job.data.X


class _Respelling(Observer):
    def note(self, notes: Iterable[str]) -> None:
        super().note(map(for_python, notes))


class _TableAudit(Audit):
    """An audit with an entry for every row of the table, and the command's outputs."""

    def __init__(self, result: AuditedTable, index: pd.Index | None) -> None:
        audit, rows = result.audit, result.job.rows
        vars(self).update(vars(audit))
        self._result, self._index = result, index
        self.scores = result.spread(audit.scores, np.nan)
        self.groups, self.excluded = result.groups, result.job.roster.excluded
        self.review_groups = result.spread(audit.review_groups, -1)
        self.suspect_groups = [_among(group, rows) for group in audit.suspect_groups]
        self.groups_for_review = [_among(group, rows) for group in audit.groups_for_review]

    def to_frame(self) -> pd.DataFrame:
        rows, job = self._result.rows(), self._result.job
        if isinstance(job, TableJob):
            for name in ("actual", "predicted"):
                rows[name] = _typed(rows[name], job.schema.target)
        return rows if self._index is None else rows.set_axis(self._index)

    def to_dict(self) -> dict[str, Any]:
        return self._result.summary() | {"failures": list(map(for_python, self._result.failures))}

    def to_html(self, path: PathLike | None = None) -> str:
        page = self._result.page()
        if path is not None:
            with atomic_write(path) as file:
                file.write(page)
        return page

    def __repr__(self) -> str:
        found = narrate(self._result.audit, in_python=False)
        lines = ["  " * (role == "detail") + text for role, text in found]
        lines += [*self._result.failures, "How the table was read"]
        lines += [f"  {note}" for note in self._result.notes]
        return "\n".join(map(for_python, lines))


def _typed(values: Any, target: Target) -> np.ndarray:
    """A model keeps its classes as text, which would equal none of a frame's numbers."""
    if not target.classes:
        return np.asarray(values)
    classes = pd.Series(target.classes, target.classes, dtype=object)
    if set(classes.str.lower()) == {"true", "false"}:
        classes = classes.str.lower() == "true"
    elif target.numeric:
        classes = pd.to_numeric(classes)
    return classes.reindex(values).to_numpy()


def _among(group: Group, rows: Ints) -> Group:
    return replace(group, examples=group.examples.set_axis(rows[group.examples.index]))


def _name(column: Any) -> str | None:
    # A frame's own names may be numbers, and a name goes before a position.
    return None if column is None else str(column)


def _names(columns: Any, argument: str) -> tuple[str, ...]:
    if columns is None:
        return ()
    if isinstance(columns, str | int):
        return (str(columns),)
    if hasattr(columns, "shape") and not isinstance(columns, pd.Index):
        raise ValueError(f"{argument} takes the names of columns of the table, not their values.")
    return tuple(map(str, columns))


def _checked(reading: dict[str, Any]) -> dict[str, Any]:
    if unknown := sorted(reading.keys() - _READING):
        raise TypeError(f"There is no argument {unknown[0]!r}; see help(sever.audit_table).")
    return reading
