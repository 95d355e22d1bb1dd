"""An audit set beside its table: a line for every row, the report, and the summary for scripts."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import pandas as pd

from sever._common.files import PathLike, atomic_write
from sever._common.types import Ints, Mask
from sever.audit import Audit
from sever.report import Origin, audit_page
from sever.tables import write_csv
from sever.workflow._gate import Fault
from sever.workflow._job import Job, TableJob
from sever.workflow._roster import beside, give_way

_MAX_LISTED = 1000


@dataclass(eq=False)
class AuditedTable:
    """The result of `run_audit`.

    Attributes
    ----------
    job : Job
    audit : Audit
        With an entry for each of ``job.rows``. All else here has one for each row of the table.
    notes : list of str
    faults : list of Fault or None
        What the gate found, if the rows were judged by a model.
    """

    job: Job
    audit: Audit
    notes: list[str]
    faults: list[Fault] | None = None

    @property
    def groups(self) -> Ints:
        """A row that was not judged is in no group, unless it was dropped by decision."""
        groups, dropped = self.spread(self.audit.groups, -1), self.audit.groups[self.audit.excluded]
        groups[self.job.roster.excluded] = dropped[0] if dropped.size else groups.max() + 1
        return groups

    @property
    def removed(self) -> Mask:
        return self.groups >= 0

    @property
    def failures(self) -> list[str]:
        """Why the table does not pass ``fail_above``; nothing if it does, or if that is not set."""
        limit = self.job.settings.fail_above
        if limit is None:
            return []
        causes = [fault.sentence for fault in self.faults or [] if fault.fails]
        # A row that a person has dropped is dealt with, and says nothing against the others.
        undecided = self.audit.suspect[~self.audit.excluded]
        if undecided.mean() <= limit:
            return causes
        return [*causes, f"More rows are suspect than --fail-above {100 * limit:g}% allows."]

    def spread(self, values: np.ndarray, otherwise: Any) -> np.ndarray:
        """Give the audit's per-row values their places among all the table's rows."""
        spread = np.full(len(self.job.roster.table), otherwise, dtype=values.dtype)
        spread[self.job.rows] = values
        return spread

    def rows(self, with_columns: bool = False) -> pd.DataFrame:
        """Return a line for every row of the table."""
        roster = self.job.roster
        found = self.audit.to_frame().set_axis(self.job.rows).reindex(np.arange(len(roster.table)))
        unjudged = np.where(
            roster.excluded, "Dropped by decision.", "Not judged: it has no usable target."
        )
        found["reason"] = found["reason"].fillna(pd.Series(unjudged, dtype=object))
        found["suspect"], found["group"] = self.removed, self.groups
        found["review"] = self.spread(self.audit.review, False)
        found["review group"] = self.spread(self.audit.review_groups, -1)
        rows = beside(roster.labels(), found)
        if not with_columns:
            return rows
        shown = {roster.roles.id, *roster.roles.sources}
        others = roster.table.to_frame([name for name in roster.table.names if name not in shown])
        return pd.concat([rows, give_way(others, rows)], axis=1)

    def page(self) -> str:
        """Return the report."""
        roster, usable = self.job.roster, self.job.rows
        origin = Origin(
            self.job.name,
            self.notes,
            lambda rows: roster.labels(usable[rows]),
            lambda rows: roster.cells(usable[rows]),
            lambda rows: roster.keys(usable[rows]),
            roster.decisions(),
            thumbnails=lambda rows: roster.thumbnails(usable[rows]),
        )
        return audit_page(self.audit, origin)

    def summary(self) -> dict[str, Any]:
        """Return the audit's summary, with what was read and which rows are in each group."""
        content, job = self.audit.to_dict(), self.job
        numbers = {"groups": self.audit.groups, "review_groups": self.audit.review_groups}
        for key, groups in numbers.items():
            for group in content[key]:
                group |= self._members(np.flatnonzero(groups == group["group"]))
        return content | {
            "file": job.name,
            **job.describe(),
            "notes": self.notes,
            "n_without_target": len(job.roster.table) - len(job.rows),
            "n_excluded": int(job.roster.excluded.sum()),
            "gate": None if self.faults is None else list(map(asdict, self.faults)),
            "failures": self.failures,
        }

    def write(self, report: PathLike, rows: PathLike, with_columns: bool = False) -> None:
        """Write the report and the rows."""
        page, lines = self.page(), self.rows(with_columns)
        # The report takes its place last, so that it never stands beside another run's rows.
        with atomic_write(report) as file:
            file.write(page)
            file.flush()
            write_csv(lines.round({"score": 4}), rows)

    def write_clean(self, path: PathLike) -> None:
        """Write the table without the removed rows."""
        schema = self.job.schema if isinstance(self.job, TableJob) else None
        self.job.roster.write_clean(~self.removed, path, schema)

    def _members(self, members: Ints) -> dict[str, list[Any]]:
        table, id = self.job.roster.table, self.job.roster.roles.id
        worst = np.argsort(-self.audit.scores[members], kind="stable")[:_MAX_LISTED]
        rows = self.job.rows[members[worst]]
        lines = {"lines": table.lines[rows].tolist()}
        return lines if id is None else lines | {"ids": table.text(id, rows).to_pylist()}
