"""The files that an audit leaves, and its summary for scripts."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from sever._common.files import atomic_write
from sever._common.types import Mask
from sever.audit import Audit
from sever.cli._job import Job, beside
from sever.report import Origin, audit_page
from sever.tables import write_csv

_MAX_LISTED = 1000


def write_audit(job: Job, audit: Audit, notes: list[str], report: Path, rows: Path) -> None:
    """Write the report, and a line for every row of the table."""
    usable = job.data.rows
    origin = Origin(
        job.name, notes, lambda i: job.labels(usable[i]), lambda i: job.cells(usable[i])
    )
    page = audit_page(audit, origin)

    found = audit.to_frame().set_axis(usable).reindex(np.arange(len(job.table)))
    found = found.assign(
        suspect=~kept_rows(job, audit),
        score=found["score"].round(4),
        group=found["group"].fillna(-1).astype(int),
        reason=found["reason"].fillna("Not judged: it has no usable target."),
    )
    # The report takes its place last, so that it never stands beside another run's rows.
    with atomic_write(report) as file:
        file.write(page)
        file.flush()
        write_csv(beside(job.labels(), found), rows)


def kept_rows(job: Job, audit: Audit) -> Mask:
    """One entry per row of the table. A row that was not judged is kept."""
    kept = np.ones(len(job.table), dtype=bool)
    kept[job.data.rows] = ~audit.suspect
    return kept


def summary(job: Job, audit: Audit, notes: list[str]) -> dict[str, Any]:
    """The audit's summary, with what was read and which rows are in each group."""
    content = audit.to_dict()
    for group in content["groups"]:
        members = np.flatnonzero(audit.groups == group["group"])
        worst = np.argsort(-audit.scores[members], kind="stable")[:_MAX_LISTED]
        rows = job.data.rows[members[worst]]
        group["lines"] = job.table.lines[rows].tolist()
        if job.roles.id is not None:
            group["ids"] = job.table.text(job.roles.id, rows).to_pylist()
    target = job.schema.target
    read = {"file": job.name, "target": target.name, "task": target.task, "notes": notes}
    return content | read | {"n_without_target": len(job.table) - len(job.data.rows)}


def write_predictions(job: Job, pipeline: Any, path: Path) -> None:
    """Write a prediction for every row, and each class's probability where there is one."""
    X = job.data.X
    columns = {"prediction": pipeline.predict(X)}
    if hasattr(pipeline, "predict_proba"):
        chances = zip(pipeline.classes_, pipeline.predict_proba(X).round(6).T, strict=True)
        columns |= {f"probability of {label}": chance for label, chance in chances}
    write_csv(beside(job.labels(), pd.DataFrame(columns)), path)
