"""A user's data made ready for a model, and what can be done with it."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from sever._common.types import Ints, Mask
from sever._common.words import count, listed, quoted
from sever.audit import Audit, Batch, audit_training, screen_batch
from sever.estimators import SeverClassifier, SeverRegressor
from sever.model_file import EncoderRecord, Model, log_unit, make_pipeline
from sever.pretrained import AskNeighbours
from sever.tables import Dataset, Schema
from sever.workflow._gate import (
    Fault,
    Intake,
    absurd_cells,
    batch_faults,
    beyond_limits,
    profile_of,
)
from sever.workflow._roster import Roster
from sever.workflow._settings import Settings

_MIN_ROWS = 10
_MAX_NAMED = 3
_WHY = {"id": "taken for an id"}


@dataclass(eq=False)
class Job(ABC):
    """Rows to audit. The steps and the outputs know no more than this, so that another kind of
    features is a subclass and a line in `open_job`.

    Attributes
    ----------
    name : str
        The file's name, for people.
    settings : Settings
    roster : Roster
    rows : ndarray of int
        The positions in the table of the rows that can be judged. A fit and an audit have an
        entry for each of these.
    """

    name: str
    settings: Settings
    roster: Roster
    rows: Ints
    # Whether `fit` draws a progress bar of its own.
    has_bar: ClassVar[bool] = False

    def known(self) -> dict[str, Any]:
        """What the user knows of the rows, as arguments of an estimator's ``fit``."""
        return {
            "trusted": self.roster.trusted[self.rows],
            "excluded": self.roster.excluded[self.rows],
            "source": self.roster.sources(self.rows),
        }

    def check_size(self) -> None:
        """Refuse to learn from so few rows that none can stand out."""
        n = int(np.sum(~self.roster.excluded[self.rows]))
        if n < _MIN_ROWS:
            raise ValueError(
                f"There are only {count(n, 'usable row')} in {self.name}, too few to tell good "
                f"from bad; give it at least {_MIN_ROWS}."
            )

    @abstractmethod
    def describe(self) -> dict[str, Any]:
        """The summary's ``target`` and ``task``."""

    @abstractmethod
    def fit(self, verbose: bool = False) -> Any:
        """Return a result with ``inlier_mask_`` and ``review_mask_``, for the next two methods."""

    @abstractmethod
    def audit(self, fitted: Any) -> Audit:
        """Explain `fit`'s result."""

    @abstractmethod
    def model(self, fitted: Any) -> Model:
        """Return what a model file holds of `fit`'s result."""

    @abstractmethod
    def screen(self, model: Model) -> Audit:
        """Judge the rows by a model of other rows."""

    def faults(self, model: Model) -> list[Fault]:
        """Hold the rows as a whole against a model of other rows."""
        return []


@dataclass(eq=False)
class TableJob(Job):
    """A job whose features are the table's columns, as a schema reads them."""

    schema: Schema
    data: Dataset
    encoder: EncoderRecord | None = field(default=None, kw_only=True)

    def describe(self) -> dict[str, Any]:
        return {"target": self.schema.target.name, "task": self.schema.target.task}

    def estimator(self, verbose: bool = False) -> Any:
        """Return the unfitted Sever estimator that the settings ask for."""
        classify = self.schema.target.task == "classification"
        kinds = {column.kind for column in self.schema.columns}
        return (SeverClassifier if classify else SeverRegressor)(
            self._pipeline(),
            contamination=self.settings.contamination,
            strategy=AskNeighbours() if classify and kinds == {"embedding"} else "adaptive",
            strict=self.settings.strict,
            random_state=self.settings.seed,
            verbose=verbose,
        )

    def fit(self, verbose: bool = False) -> Any:
        return self.estimator(verbose).fit(self.data.X, self.data.y, **self.known())

    def audit(self, fitted: Any) -> Audit:
        return audit_training(fitted, self.batch(), caveat=self._caveat())

    def model(self, fitted: Any) -> Model:
        parts = self.settings.learner, self._log_unit(), fitted.estimator_, fitted._yardstick
        profile = profile_of(self.schema, self._intake(), fitted.inlier_mask_)
        return Model(self.schema, *parts, self.roster.roles.id, profile, self.encoder)

    def screen(self, model: Model) -> Audit:
        trusted, excluded = self.roster.trusted[self.rows], self.roster.excluded[self.rows]
        return screen_batch(
            model.pipeline,
            model.yardstick,
            self.batch(),
            trusted,
            excluded=excluded,
            absurd=absurd_cells(self._beyond_limits(model)),
            strict=self.settings.strict,
            caveat=self._caveat(),
        )

    def faults(self, model: Model) -> list[Fault]:
        return batch_faults(model, self._intake(), self.settings.fail_above)

    def batch(self) -> Batch:
        y = pd.Series(self.data.y, name=self.schema.target.name)
        kinds = {column.name: column.kind for column in self.schema.columns}
        lines = self.roster.table.lines[self.rows]
        embedded: dict[str, list[str]] = {n: [] for n, kind in kinds.items() if kind == "embedding"}
        for name, part in self.schema.inputs():
            embedded.get(name, []).append(part.name)
        kinds = {name: kind for name, kind in kinds.items() if name not in embedded}
        kinds |= {name: "text" for name in embedded if name in self.data.X}
        return Batch(self.data.X, y, self.roster.sources(self.rows), kinds, lines, embedded)

    def _caveat(self) -> str:
        """Name the columns that went unchecked, since the verdict would seem to cover them."""
        reasons = {name: _WHY.get(why, why) for name, why in self.schema.left_out.items()}
        reasons |= dict.fromkeys(self.data.unread, "no cell could be read")
        # Those that may hide a fault come before those that hold nothing.
        names = sorted(reasons, key=lambda n: self.schema.left_out.get(n) in ("constant", "empty"))
        parts = [f"{quoted(name)} ({reasons[name]})" for name in names[:_MAX_NAMED]]
        if len(names) > _MAX_NAMED:
            parts.append(count(len(names) - _MAX_NAMED, "other column"))
        return f"Not checked: {listed(parts)}." if parts else ""

    def _beyond_limits(self, model: Model) -> dict[str, Mask]:
        return beyond_limits(model, self.data.X)

    def _intake(self) -> Intake:
        return Intake.of(self.roster.table, self.data, self.roster.excluded, self.batch().take)

    def _pipeline(self) -> Any:
        if self.settings.learner == "poisson" and self.schema.target.task == "regression":
            rows = self.rows[np.asarray(self.data.y) < 0]
            if len(negative := self.roster.table.lines[rows[~self.roster.excluded[rows]]]):
                raise ValueError(
                    f"--learner: poisson is for counts, and the target is negative on line "
                    f"{negative[0]}; use linear."
                )
        return make_pipeline(self.schema, self.settings.learner, self._log_unit())

    def _log_unit(self) -> float | None:
        if not self.settings.log_target:
            return None
        return log_unit(self.schema, np.asarray(self.data.y)[~self.roster.excluded[self.rows]])
