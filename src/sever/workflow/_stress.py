"""A stress test: plant rows in the training split, and measure on the held-out rows."""

import warnings
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone, is_classifier

from sever._common.files import PathLike, atomic_write
from sever._common.sklearn_private import take_rows
from sever._common.types import Ints, Mask
from sever._common.words import count, number, plain
from sever.attacks import Poisoned, assign_sources
from sever.estimators import extreme_rows
from sever.report import Origin, stress_page
from sever.strategies import SeverWarning
from sever.tables import Target, on_lines, write_csv
from sever.workflow._job import TableJob
from sever.workflow._observer import Observer
from sever.workflow._reading import read_job
from sever.workflow._settings import Settings
from sever.workflow._threats import Threat, threats

SHARES = (0.01, 0.02, 0.05, 0.1, 0.2)

_MIN_ROWS = 40
_MAX_ROWS = 20_000
# A made-up row has a value in every column, also among sparse rows.
_MAX_CRAFTED_CELLS = 30_000_000


def run_stress(
    data: Any, settings: Settings, observer: Observer, report: PathLike, figures: PathLike
) -> list[str]:
    """Run the trials, write their report and their figures, and return the verdict."""
    job = read_job(data, settings, observer)
    observer.is_long = True
    trials = _trials(job, observer)
    lines = _verdict(trials, job.schema.target)
    classify = job.schema.target.task == "classification"
    with atomic_write(report) as file:
        file.write(stress_page(trials, lines, classify, Origin(job.name, observer.notes)))
        file.flush()
        write_csv(trials.drop(columns="method"), figures)
    return lines


def _trials(job: TableJob, observer: Observer) -> pd.DataFrame:
    """Return a line for each attack and share, the first share being none."""
    with observer.stage("With nothing planted"):
        bench = _Bench(job, observer)
    lines = []
    for threat in threats(job.schema, bench.X, bench.y):
        if threat.is_crafted and SHARES[-1] * np.prod(bench.features.shape) > _MAX_CRAFTED_CELLS:
            observer.note([f"{threat.name} was not tried: there are too many features."])
            continue
        for share in (0.0, *SHARES):
            with observer.stage(f"{threat.name}, {share:.0%}"):
                named = {"attack": threat.name, "method": threat.method, "share": share}
                triggered = {"triggered": threat.trigger is not None}
                lines.append(named | bench.trial(threat, share) | triggered)
    return pd.DataFrame(lines)


class _Bench:
    """A table split for the trials.

    Attributes
    ----------
    X, y
        The training rows, as the table has them.
    features
        Those rows as the learner sees them.
    """

    def __init__(self, job: TableJob, observer: Observer) -> None:
        self._settings = job.settings
        self._whole = job.estimator()
        transformer, learner = (self._whole.estimator[step] for step in ("features", "learner"))
        for name in learner.get_params():
            if name.endswith("random_state"):
                learner.set_params(**{name: job.settings.seed})
        self._bare = clone(self._whole).set_params(estimator=clone(learner))

        y, self._classify = np.asarray(job.data.y), is_classifier(self._whole)
        train, test = _split(y, _ordinary_rows(job, observer), self._classify, job.settings.seed)
        sizes = f"Trained on {count(len(train), 'row')}, and measured on {len(test):,} others"
        observer.note([f"{sizes} that were never attacked."])
        self.X, self.y = take_rows(job.data.X, train), y[train]
        self._X_test, self._y_test = take_rows(job.data.X, test), y[test]
        self._transformer = clone(transformer)
        self.features = self._transformer.fit_transform(self.X)
        self._trusted = job.roster.trusted[job.rows[train]]
        self._sources = job.roster.sources(job.rows[train])
        self._nothing = np.zeros(len(train), dtype=bool)
        self._unharmed = self._fit(self._bare, Poisoned(self.features, self.y, self._nothing))

    def trial(self, threat: Threat, share: float) -> dict[str, Any]:
        """Plant this share of rows, and measure the error with and without the defence."""
        X_test, y_test = self._X_test, self._y_test
        if threat.trigger is not None:
            others = np.flatnonzero(y_test != threat.target)
            X_test, y_test = threat.trigger(take_rows(X_test, others)), y_test[others]
        # A defence finds a trigger by its words and values, so it must see the table itself.
        on_table = threat.trigger is not None and share > 0
        if not on_table:
            X_test = self._transformer.transform(X_test)

        planted, (undefended, defended) = self._nothing, self._unharmed
        if share or threat.has_source:
            X = self.X if on_table else self.features
            rows = threat.plant(X, self.y, share, random_state=self._settings.seed)
            planted = rows.planted
            if self._settings.learner == "poisson" or self._settings.log_target:
                rows.y[planted] = rows.y[planted].clip(self.y.min())
            source = self._source(planted) if threat.has_source else None
            undefended, defended = self._fit(self._whole if on_table else self._bare, rows, source)

        def error(model: Any) -> float:
            guess = model.predict(X_test)
            return float(np.mean(guess != y_test if self._classify else abs(guess - y_test)))

        removed = ~defended.inlier_mask_
        return {
            "undefended": error(undefended),
            "defended": error(defended),
            "planted": int(planted.sum()),
            "caught": int(np.sum(removed & planted)),
            "others_removed": int(np.sum(removed & ~planted)),
            "for_review": int(np.sum(defended.review_mask_ & planted)),
        }

    def _fit(self, sever: Any, rows: Poisoned, source: Any = None) -> tuple[Any, Any]:
        trusted = np.pad(self._trusted, (0, rows.planted.sum()))
        # That an attack takes the defence to its limits is no news about the user's table.
        with warnings.catch_warnings(action="ignore", category=SeverWarning):
            defended = clone(sever).fit(rows.X, rows.y, trusted=trusted, source=source)
        return clone(sever.estimator).fit(rows.X.copy(), rows.y), defended

    def _source(self, planted: Mask) -> np.ndarray:
        """The table's own first column of sources if it has one, with one source more."""
        source = assign_sources(planted, random_state=self._settings.seed)
        if self._sources is not None:
            source[~planted] = "own " + self._sources.iloc[:, 0].str.strip()
        return source


def _verdict(trials: pd.DataFrame, target: Target) -> list[str]:
    """Say how bad it gets, and what the defence costs when nothing is planted."""
    classify = target.task == "classification"
    spell = "{:.1%}".format if classify else number
    unharmed = trials.iloc[0]
    worst = trials.loc[~trials["triggered"], ["undefended", "defended"]].max()
    what = "share misclassified" if classify else f"average miss in {plain(target.name)}"
    lines = [
        f"Planted rows take the error from {spell(unharmed['undefended'])} to "
        f"{spell(worst['undefended'])} at worst; with Sever, to {spell(worst['defended'])}.",
        f"The error is the {what}, on held-out rows. With nothing planted, Sever removes "
        f"{count(unharmed['others_removed'], 'row')} and has {spell(unharmed['defended'])}.",
    ]
    for _, curve in trials.groupby("attack", sort=False):
        first, last = curve.iloc[0], curve.iloc[-1]
        line = (
            f"{last['attack']}, {last['share']:.0%} planted: {spell(last['undefended'])} "
            f"undefended, {spell(last['defended'])} with Sever."
        )
        if last["triggered"]:
            line += f" That is on rows with the trigger, where it was {spell(first['undefended'])}."
        if last["for_review"]:
            line += f" {last['for_review']:,} of its {last['planted']:,} rows stay in, for review."
        lines.append(line)
    return lines


def _ordinary_rows(job: TableJob, observer: Observer) -> Ints:
    """Leave out the rows with an absurd number, any one of which would decide every error."""
    absurd = np.zeros(len(job.data.rows), dtype=bool)
    for found in map(extreme_rows, (job.data.X, job.data.y)):
        absurd |= False if found is None else found
    if absurd.any():
        lines = on_lines(job.roster.table.lines[job.data.rows[absurd]])
        observer.note([f"Left out of the test for an absurd number: {lines}."])
    return np.flatnonzero(~absurd)


def _split(y: np.ndarray, rows: Ints, classify: bool, seed: int) -> tuple[Ints, Ints]:
    """Hold out every fourth row of each class, so that no class is missing from training."""
    if len(rows) < _MIN_ROWS:
        raise ValueError(f"A stress test needs {_MIN_ROWS} usable rows, and there are {len(rows)}.")
    rows = np.random.default_rng(seed).permutation(rows)[:_MAX_ROWS]
    rank = pd.Series(rows).groupby(y[rows] if classify else np.zeros(len(rows))).cumcount()
    is_test = rank.to_numpy() % 4 == 3
    if not is_test.any():
        raise ValueError("A stress test needs a class of at least four rows; check --target.")
    return np.sort(rows[~is_test]), np.sort(rows[is_test])
