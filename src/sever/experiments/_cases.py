"""The attacked training sets of the paper's four experiments."""

from functools import cache
from itertools import product
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np
from scipy import sparse

from sever import attacks, datasets
from sever.datasets import Split

Experiment: TypeAlias = Literal["ridge-synthetic", "ridge-qsar", "svm-synthetic", "svm-enron"]

PENALTIES: dict[Experiment, float] = {
    "ridge-synthetic": 0.1,
    "ridge-qsar": 5650.0,
    "svm-synthetic": 0.01,
    "svm-enron": 0.09,
}
_SVM_EPS = (0.005, 0.01, 0.015, 0.02, 0.03)
# Each is an attack, its decoy's share of the held-out rows over eps, and its cap on the loss.
_SVM_SWEEP = [*product(["kkt"], (14, 17, 20), (0.25, 2, 3)), *product(["minmax"], (17,), (1, 2, 3))]
_N_TEST, _N_HOLDOUT = 5000, 2000


class Scenario(NamedTuple):
    """One attacked training set. At ``eps`` 0 it is the clean one."""

    experiment: Experiment
    eps: float
    attack: str
    seed: int = 0

    @property
    def is_ridge(self) -> bool:
        return self.experiment.startswith("ridge")


def list_cases(experiment: Experiment, quick: bool) -> list[Scenario]:
    """The cases of one experiment. The quick ones are among the full ones, and share results."""
    if experiment == "svm-enron":
        published = datasets.list_enron_attacks()
        if quick:
            published = [a for a in published if a.eps in (0.01, 0.03) and a.number in (4, 28)]
        attacked = [Scenario(experiment, a.eps, _enron_name(a)) for a in published]
    elif experiment == "svm-synthetic":
        sweep = [("kkt", 20, 3)] if quick else _SVM_SWEEP
        attacked = [
            Scenario(experiment, eps, "-".join(map(str, settings)))
            for eps, settings in product((0.015, 0.03) if quick else _SVM_EPS, sweep)
        ]
    else:
        scales = ["s1", "s3", "s8"] if experiment == "ridge-qsar" else ["tuned"]
        steps, seeds = ((10, 20), [0]) if quick else (range(1, 21), range(3))
        attacked = [
            Scenario(experiment, step / 200, scale, seed)
            for step, scale, seed in product(steps, scales, seeds)
        ]
    return [Scenario(experiment, 0.0, "none"), *attacked]


@cache
def clean_data(experiment: Experiment) -> Split:
    """The experiment's training and test rows before any attack."""
    if experiment == "ridge-synthetic":
        X, X_test, y, y_test = datasets.make_gaussian_regression(n_test=_N_TEST, random_state=0)
        # The authors' code has this offset and their text does not. The attack depends on it.
        return Split(X, X_test, y + 5, y_test + 5)
    if experiment == "svm-synthetic":
        X, X_more, y, y_more = _synthetic_svm()
        return Split(X, X_more[:_N_TEST], y, y_more[:_N_TEST])
    return datasets.fetch_qsar() if experiment == "ridge-qsar" else datasets.fetch_enron()


def training_data(case: Scenario) -> tuple[Any, np.ndarray]:
    """The clean rows, followed by the planted ones."""
    X, _, y, _ = clean_data(case.experiment)
    if not case.eps:
        return X, y
    if case.experiment == "svm-enron":
        (found,) = (
            a for a in datasets.list_enron_attacks(case.eps) if _enron_name(a) == case.attack
        )
        X_bad, y_bad = datasets.fetch_enron_attack(found)
        return sparse.vstack([X, X_bad], format="csr"), np.concatenate([y, y_bad])
    if case.is_ridge:
        tuned = 4.5 - (100 * case.eps - 2) / 6
        scale = tuned if case.attack == "tuned" else float(case.attack.removeprefix("s"))
        return attacks.ridge_attack(
            X, y, case.eps, alpha=scale, standardize=False, random_state=case.seed
        )[:2]
    name, reach, max_loss = case.attack.split("-")
    _, X_more, _, y_more = _synthetic_svm()
    return (attacks.kkt_attack if name == "kkt" else attacks.minmax_attack)(
        X,
        y,
        case.eps,
        penalty=PENALTIES[case.experiment],
        decoy_share=float(reach) * case.eps,
        max_loss=float(max_loss),
        holdout=(X_more[_N_TEST:], y_more[_N_TEST:]),
        random_state=case.seed,
    )[:2]


@cache
def _synthetic_svm() -> Split:
    return datasets.make_gaussian_classification(n_test=_N_TEST + _N_HOLDOUT, random_state=0)


def _enron_name(attack: datasets.EnronAttack) -> str:
    return f"{'grad' if '_grad_' in attack.suite else 'plain'}-{attack.number}"
