"""Every defence, run on one case under the authors' protocol."""

import warnings
from functools import cached_property
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from sever import scores
from sever._common.types import Floats, Mask
from sever.estimators import SeverClassifier, SeverRegressor
from sever.experiments._cases import PENALTIES, Scenario, clean_data, training_data
from sever.experiments._problems import RidgeProblem, SvmProblem, linear_svm
from sever.gradients import Centered, Matrix, top_directions
from sever.problem import Fit, Problem
from sever.strategies import (
    MeanProblem,
    PaperFilter,
    Ransac,
    SeverWarning,
    Strategy,
    quick_spectral,
)

SCORES: dict[str, scores.Score] = {
    "l2": scores.l2,
    "loss": scores.loss,
    "gradient": scores.gradient,
    "gradientCentered": scores.gradient_centered,
    "sever": quick_spectral,
}


def list_defences(case: Scenario, adaptive: bool) -> list[str]:
    """The names of the defences to run on this case."""
    names = ["noDefense", *SCORES]
    if case.is_ridge:
        names.append("ransac")
    if case.experiment == "svm-enron" and case.eps == 0.03:
        names.append("sever3")
    return [*names, "adaptive"] if adaptive else names


class Trial:
    """One case's data, and the fits that its defences share."""

    def __init__(self, case: Scenario) -> None:
        self.case = case
        self.clean = clean_data(case.experiment)
        self.X, self.y = training_data(case)
        self.planted = np.arange(len(self.y)) >= len(self.clean.y_train)

    def error(self, defence: str) -> float:
        """The test error of the model that this defence ends with."""
        if defence == "adaptive":
            return self._adaptive_error()
        if defence == "ransac":
            kept = self._kept(Ransac(n_trials=10, error=self._test_error))
        elif defence == "noDefense" or not self.case.eps:
            kept = np.ones(len(self.y), dtype=bool)
        else:
            # The authors' regression code reports the fit before the last of its four removals.
            n_rounds = 3 if self.case.is_ridge or defence == "sever3" else 2
            score = SCORES[defence.removesuffix("3")]
            if self.case.is_ridge and defence == "gradient":
                score = self._penalised_gradient
            kept = self._kept(PaperFilter(n_rounds=n_rounds, score=score, center=False))
        return self._test_error(self._problem.model(kept))

    def scores(self, defence: str, after: int = 0) -> tuple[Floats, Mask]:
        """The scores of the rows left after some rounds of removal, and which are planted."""
        score, problem = SCORES[defence], self._problem
        kept = np.ones(len(self.y), dtype=bool)
        if after:
            # A classifier's quota is eps over the number of rounds, and must stay that of two.
            share = 1.0 if self.case.is_ridge else after / 2
            kept = self._kept(PaperFilter(n_rounds=after, score=score, center=False), share)
        rng = np.random.default_rng(0)
        found = scores.score_by_class(score, problem, problem.fit(kept), 1.0 * kept, rng)
        return found[kept], self.planted[kept]

    @cached_property
    def _center(self) -> Floats:
        """The authors' robust mean, whose four rounds all measure from the plain mean."""
        features = Matrix(self.X.astype(np.float32))
        shifted = Centered(features, self.X.mean(axis=0))

        def score(fit: Fit, weights: Floats, rng: np.random.Generator) -> Floats:
            _, direction = top_directions(shifted, weights=weights, tol=1e-3, random_state=rng)
            return shifted.matmat(direction)[:, 0] ** 2

        rows = MeanProblem(features)
        return rows.model(_select(PaperFilter(score=score), rows, self.case.eps))

    @cached_property
    def _problem(self) -> RidgeProblem | SvmProblem:
        penalty = PENALTIES[self.case.experiment]
        if self.case.is_ridge:
            return RidgeProblem(self.X - self._center, self.y, penalty)
        return SvmProblem(self.X, self.y, penalty)

    @cached_property
    def _X_test(self) -> Any:
        return self.clean.X_test - self._center if self.case.is_ridge else self.clean.X_test

    def _penalised_gradient(self, fit: Fit, weights: Floats, rng: np.random.Generator) -> Floats:
        """The gradient's norm as the authors' code has it: less the whole penalty's gradient."""
        model = np.append(fit.model.coef, fit.model.intercept - np.median(self.y))
        return np.sqrt(Centered(fit.gradients, self._problem.penalty * model).row_squares())

    def _test_error(self, model: Any) -> float:
        return self._problem.error(model, self._X_test, self.clean.y_test)

    def _kept(self, strategy: Strategy, share: float = 1.0) -> Mask:
        if not self.case.is_ridge:
            # The authors take the classes' imbalance from the clean rows, and our filter from all.
            share *= _imbalance(self.clean.y_train) / _imbalance(self.y)
        return _select(strategy, self._problem, share * self.case.eps)

    def _adaptive_error(self) -> float:
        """The library's default, on a stock learner, with no centring and not told eps."""
        penalty, (_, X_test, _, y_test) = PENALTIES[self.case.experiment], self.clean
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)
            warnings.simplefilter("ignore", SeverWarning)
            if self.case.is_ridge:
                ridge = make_pipeline(StandardScaler(), Ridge(penalty))
                regressor = SeverRegressor(ridge, random_state=0).fit(self.X, self.y)
                return float(np.mean((regressor.predict(X_test) - y_test) ** 2))
            tol = 1e-2 if self.case.experiment == "svm-enron" else 0.1
            classifier = SeverClassifier(linear_svm(penalty, len(self.y), tol), random_state=0)
            return float(np.mean(classifier.fit(self.X, self.y).predict(X_test) != y_test))


def _select(strategy: Strategy, problem: Problem, eps: float) -> Mask:
    return strategy.select(problem, eps, np.random.default_rng(0), lambda _: None).inlier_mask


def _imbalance(y: np.ndarray) -> float:
    return len(y) / np.unique(y, return_counts=True)[1].min()
