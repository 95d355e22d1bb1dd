"""An audit, a fit and a prediction, from the data to the result."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from sever._common.files import PathLike
from sever.model_file import Model, load_model, save_model
from sever.tables import write_csv
from sever.workflow._answers import read_answers
from sever.workflow._gate import column_faults, tell
from sever.workflow._job import Job
from sever.workflow._observer import Observer
from sever.workflow._outputs import AuditedTable
from sever.workflow._reading import is_folder, read_job
from sever.workflow._roster import beside
from sever.workflow._settings import Settings


@contextmanager
def open_job(
    data: Any, settings: Settings, observer: Observer, model: Model | None = None
) -> Iterator[Job]:
    """Read the data as the kind of job that it is. A cluster lasts as long as the block."""
    if settings.has_answers:
        yield read_answers(data, settings, observer)
        return
    if not is_folder(data):
        if settings.has_cluster:
            raise ValueError(
                "--workers and --scheduler take a folder of Parquet files, which the data is not."
            )
        yield read_job(data, settings, observer, model)
        return
    if settings.encoder or settings.device:
        raise ValueError("--encoder and --device take no folder of Parquet files; name one file.")
    if not find_spec("distributed"):
        raise ValueError(
            f'{data} is a folder, which needs Dask. In a clone of Sever, run: pip install ".[dask]"'
        )
    from sever.workflow._folder import open_folder

    with open_folder(Path(data), settings, observer, model) as job:
        yield job


def run_audit(
    data: Any,
    settings: Settings,
    observer: Observer,
    model: Model | PathLike | None = None,
    *,
    clean: PathLike | None = None,
    with_columns: bool = False,
) -> AuditedTable:
    """Judge the rows by each other, or by a model.

    `clean` and `with_columns` say what is to be written, so that it is refused before the work.
    """
    judge = model if model is None or isinstance(model, Model) else load_model(model)
    if judge is not None:
        settings.refuse_learning(judge.schema.target.name)
    if is_folder(data) and with_columns:
        raise ValueError("--with-columns does not copy a folder; join on file and line in file.")
    with open_job(data, settings, observer, judge) as job:
        if clean is not None:
            job.roster.check_clean_path(clean)
        if with_columns and job.roster.table.matrix is not None:
            raise ValueError("--with-columns does not copy sparse features; leave it out.")
        fitted = fit_job(job, observer) if judge is None else None
        with observer.stage("Explaining the suspects"):
            audit = job.audit(fitted) if judge is None else job.screen(judge)
            faults = None if judge is None else job.faults(judge)
    return AuditedTable(job, tell(audit, faults or []), observer.notes, faults)


def fit_job(job: Job, observer: Observer) -> Any:
    job.check_size()
    with observer.stage("Fitting, and looking for suspects", job.has_bar):
        return job.fit(observer.wants_rounds)


@dataclass(frozen=True)
class Trained:
    """How many rows a saved model was offered, and what became of those that were not just kept."""

    n_rows: int
    n_suspects: int
    n_dropped: int
    n_review: int


def run_fit(data: Any, settings: Settings, observer: Observer, path: PathLike) -> Trained:
    """Fit a model without the suspect rows, and write its file."""
    with open_job(data, settings, observer) as job:
        fitted = fit_job(job, observer)
        model = job.model(fitted)
    save_model(model, path)
    n_dropped = int(job.roster.excluded[job.rows].sum())
    n_suspects = int(np.sum(~fitted.inlier_mask_)) - n_dropped
    return Trained(len(job.rows), n_suspects, n_dropped, int(fitted.review_mask_.sum()))


def run_predict(
    data: Any, settings: Settings, observer: Observer, model: PathLike, path: PathLike
) -> None:
    """Write a prediction for every row, and each class's probability where there is one."""
    loaded = load_model(model)
    job = read_job(data, settings, observer, loaded, with_target=False)
    for fault in column_faults(loaded, job.data.X):
        observer.announce(f"Warning: {fault.sentence}")
    with observer.stage("Predicting"):
        pipeline, X = loaded.pipeline, job.data.X
        columns = {"prediction": pipeline.predict(X)}
        if hasattr(pipeline, "predict_proba"):
            chances = zip(pipeline.classes_, pipeline.predict_proba(X).round(6).T, strict=True)
            columns |= {f"probability of {label}": chance for label, chance in chances}
        write_csv(beside(job.roster.labels(), pd.DataFrame(columns)), path)
