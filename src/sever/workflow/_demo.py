"""The demo: a real data set with planted rows, and what each defence makes of it."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.model_selection import train_test_split

from sever import scores
from sever._common.types import Mask
from sever.attacks import ridge_attack
from sever.strategies import PaperFilter
from sever.tables import write_csv
from sever.workflow._observer import Observer
from sever.workflow._outputs import AuditedTable
from sever.workflow._reading import read_job
from sever.workflow._roster import RoleColumns, Roster
from sever.workflow._settings import Settings
from sever.workflow._steps import fit_job

_SHARE = 0.1
_TARGET = "progression"

# scikit-learn's names for the columns, and each one's plain name and decimals.
_COLUMNS = {
    "age": ("age", 0),
    "sex": ("sex", 0),
    "bmi": ("BMI", 1),
    "bp": ("blood pressure", 0),
    "s1": ("cholesterol", 0),
    "s2": ("LDL", 1),
    "s3": ("HDL", 0),
    "s4": ("cholesterol/HDL", 2),
    "s5": ("log triglycerides", 4),
    "s6": ("glucose", 0),
}


@dataclass(frozen=True, eq=False)
class Defence:
    """One way to train. The masks are None where it judges no rows."""

    name: str
    error: float
    removed: Mask | None
    review: Mask | None


@dataclass(frozen=True, eq=False)
class Demo:
    """The poisoned table's file, which of its rows were planted, and the held-out patients."""

    path: Path
    planted: Mask
    held_out: pd.DataFrame
    settings: Settings

    def run(self, observer: Observer) -> tuple[list[Defence], AuditedTable]:
        """Compare the defences, and audit the table."""
        job = read_job(self.path, self.settings, observer)
        # The column of origins gives the answer away, so it explains the result and has no part
        # in the fit.
        blind = Roster(job.roster.table, RoleColumns())
        blind.mark(Settings())
        severed = fit_job(replace(job, roster=blind), observer)

        X, y = job.data.X, np.asarray(job.data.y)
        by_loss = clone(severed).set_params(
            contamination=_SHARE, strategy=PaperFilter(score=scores.loss)
        )
        models = {
            "Clean": clone(severed.estimator).fit(X[~self.planted], y[~self.planted]),
            "Undefended": clone(severed.estimator).fit(X, y),
            "Loss-trimmed": by_loss.fit(X, y),
            "Sever": severed,
        }
        X_test, y_test = self.held_out.drop(columns=_TARGET), self.held_out[_TARGET]
        defences = [
            Defence(
                name,
                float(np.abs(model.predict(X_test) - y_test).mean()),
                ~model.inlier_mask_ if hasattr(model, "inlier_mask_") else None,
                getattr(model, "review_mask_", None),
            )
            for name, model in models.items()
        ]
        return defences, AuditedTable(job, job.audit(severed), observer.notes)


def plant_demo(path: Path, later: Path, seed: int) -> Demo:
    """Write the poisoned table to `path`, and the patients that it leaves out to `later`."""
    from sklearn.datasets import load_diabetes

    settings = Settings(target=_TARGET, source=["origin"], seed=seed)
    X, y = load_diabetes(return_X_y=True, as_frame=True, scaled=False)
    X = X.rename(columns=lambda name: _COLUMNS[name][0])
    X, X_test, y, y_test = train_test_split(X, y, random_state=seed)
    X_bad, y_bad, planted = ridge_attack(X, y, _SHARE, alpha=1.5, random_state=seed)
    table = X_bad.round(dict(_COLUMNS.values()))
    table[_TARGET], table["origin"] = y_bad.round(), np.where(planted, "planted", "study")
    held_out = X_test.assign(**{_TARGET: y_test})
    write_csv(table.convert_dtypes(), path)
    write_csv(held_out.convert_dtypes(), later)
    return Demo(path, planted, held_out, settings)
