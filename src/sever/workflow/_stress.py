"""A stress test's trials: plant rows in the training split, and measure on the held-out rows.

The attacks work on the features that the learner sees, so that any table can be attacked.
"""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone, is_classifier

from sever import attacks
from sever._common.files import PathLike, atomic_write
from sever._common.sklearn_private import take_rows
from sever._common.types import Ints, Mask
from sever._common.words import count, number, plain
from sever.estimators import extreme_rows
from sever.report import Origin, stress_page
from sever.strategies import SeverWarning
from sever.tables import Target, on_lines, write_csv
from sever.workflow._job import TableJob
from sever.workflow._observer import Observer
from sever.workflow._reading import read_job
from sever.workflow._settings import Settings

SHARES = (0.01, 0.02, 0.05, 0.1, 0.2)

_MIN_ROWS = 40
_MAX_ROWS = 20_000
# A made-up row has a value in every column, also among sparse rows.
_MAX_CRAFTED_CELLS = 30_000_000


@dataclass(frozen=True)
class _Attack:
    name: str
    method: str
    plant: Callable[..., attacks.Poisoned]
    is_crafted: bool = False


_ATTACKS = {
    "regression": [
        _Attack(
            "Gross errors",
            "Copies of random rows, with the target ten standard deviations too high.",
            attacks.gross_error_attack,
        ),
        _Attack(
            "A crafted cluster",
            "Made-up rows, placed so that they cancel what a linear model learns from the others.",
            attacks.ridge_attack,
            is_crafted=True,
        ),
    ],
    "classification": [
        _Attack(
            "Random wrong labels",
            "Copies of random rows, each with another class.",
            attacks.label_flip_attack,
        ),
        _Attack(
            "Chosen wrong labels",
            "Copies of the clearest cases, each with its least likely class.",
            partial(attacks.label_flip_attack, selection="confident"),
        ),
        _Attack(
            "A crafted cluster",
            "Made-up rows of ordinary size, placed to tilt the line between the two main classes.",
            attacks.kkt_attack,
            is_crafted=True,
        ),
    ],
}


def run_stress(
    data: Any, settings: Settings, observer: Observer, report: PathLike, figures: PathLike
) -> list[str]:
    """Run the trials, write their report and their figures, and return the verdict."""
    job = read_job(data, settings, observer)
    observer.is_long = True
    trials = run_trials(job, settings, observer)
    lines = verdict(trials, job.schema.target)
    classify = job.schema.target.task == "classification"
    with atomic_write(report) as file:
        file.write(stress_page(trials, lines, classify, Origin(job.name, observer.notes)))
        file.flush()
        write_csv(trials.drop(columns="method"), figures)
    return lines


def run_trials(job: TableJob, settings: Settings, observer: Observer) -> pd.DataFrame:
    """Return a line for each attack and share, the first share being none."""
    sever = job.estimator()
    features, learner = sever.estimator["features"], sever.estimator["learner"]
    for name in learner.get_params():
        if name.endswith("random_state"):
            learner.set_params(**{name: settings.seed})
    sever.set_params(estimator=learner)

    y = np.asarray(job.data.y)
    train, test = _split(y, _ordinary_rows(job, observer), is_classifier(sever), settings.seed)
    sizes = f"Trained on {count(len(train), 'row')}, and measured on {len(test):,} others"
    observer.note([f"{sizes} that were never attacked."])
    X = features.fit_transform(take_rows(job.data.X, train))
    held_out = features.transform(take_rows(job.data.X, test)), y[test]
    trial = partial(_trial, sever, job.known()["trusted"][train], held_out)

    with observer.stage("With nothing planted"):
        unharmed = trial(attacks.Poisoned(X, y[train], np.zeros(len(train), dtype=bool)))
    lines = []
    for attack in _ATTACKS[job.schema.target.task]:
        if attack.is_crafted and SHARES[-1] * np.prod(X.shape) > _MAX_CRAFTED_CELLS:
            observer.note([f"{attack.name} was not tried: there are too many features."])
            continue
        named = {"attack": attack.name, "method": attack.method}
        lines.append(named | {"share": 0.0} | unharmed)
        for share in SHARES:
            with observer.stage(f"{attack.name}, {share:.0%}"):
                poisoned = attack.plant(X, y[train], share, random_state=settings.seed)
                if settings.learner == "poisson" or settings.log_target:
                    poisoned.y[poisoned.planted] = poisoned.y[poisoned.planted].clip(y.min())
                lines.append(named | {"share": share} | trial(poisoned))
    return pd.DataFrame(lines)


def verdict(trials: pd.DataFrame, target: Target) -> list[str]:
    """Say how bad it gets, and what the defence costs when nothing is planted."""
    classify = target.task == "classification"
    spell = "{:.1%}".format if classify else number
    unharmed = trials.iloc[0]
    worst = trials[["undefended", "defended"]].max()
    what = "share misclassified" if classify else f"average miss in {plain(target.name)}"
    lines = [
        f"Planted rows take the error from {spell(unharmed['undefended'])} to "
        f"{spell(worst['undefended'])} at worst; with Sever, to {spell(worst['defended'])}.",
        f"The error is the {what}, on held-out rows. With nothing planted, Sever removes "
        f"{count(unharmed['others_removed'], 'row')} and has {spell(unharmed['defended'])}.",
    ]
    for _, last in trials[trials["share"] == SHARES[-1]].iterrows():
        lines.append(
            f"{last['attack']}, {last['share']:.0%} planted: {spell(last['undefended'])} "
            f"undefended, {spell(last['defended'])} with Sever."
        )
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


def _trial(
    sever: Any, trusted: Mask, held_out: tuple[Any, np.ndarray], rows: attacks.Poisoned
) -> dict[str, Any]:
    def error(model: Any) -> float:
        predicted, actual = model.predict(held_out[0]), held_out[1]
        return float(
            np.mean(predicted != actual if is_classifier(sever) else abs(predicted - actual))
        )

    # That an attack takes the defence to its limits is no news about the user's table.
    with warnings.catch_warnings(action="ignore", category=SeverWarning):
        trusted = np.pad(trusted, (0, rows.planted.sum()))
        defended = clone(sever).fit(rows.X, rows.y, trusted=trusted)
    removed = ~defended.inlier_mask_
    return {
        "undefended": error(clone(sever.estimator).fit(rows.X.copy(), rows.y)),
        "defended": error(defended),
        "planted": int(rows.planted.sum()),
        "caught": int(np.sum(removed & rows.planted)),
        "others_removed": int(np.sum(removed & ~rows.planted)),
    }
