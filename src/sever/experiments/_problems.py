"""The paper's two learners, as its authors ran them, made cheap to refit thousands of times."""

import warnings
from abc import abstractmethod
from typing import Any, NamedTuple

import numpy as np
from scipy import linalg, sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.svm import LinearSVC

from sever._common.types import Floats, Mask
from sever.algorithms import GLMClassifier
from sever.gradients import Matrix
from sever.problem import Fit, Problem

# The width of the band of margins over which the hinge's corner is rounded.
_BAND = 0.02
# The size of the column that reveals a row's dual coefficient.
_MARKER = 1e-6
# A row has a gradient if its dual coefficient is over this share of its bound.
_ACTIVE_DUAL = 0.5


class Linear(NamedTuple):
    """A fitted linear function."""

    coef: Floats
    intercept: float

    def __call__(self, X: Any) -> Floats:
        return X @ self.coef.astype(X.dtype) + self.intercept


class _SharedFits(Problem):
    """Remembers every fit, since the defences start from the same one and often meet again."""

    def __init__(self, X: Any, y: Floats, penalty: float, labels: Any = None) -> None:
        super().__init__(len(y), labels=labels)
        self.X, self.y, self.penalty = X, y, penalty
        self._fits: dict[bytes, Fit] = {}

    def fit(self, mask: Mask) -> Fit:
        key = mask.tobytes()
        if key not in self._fits:
            self._fits[key] = self.solve(mask)
        return self._fits[key]

    @abstractmethod
    def error(self, model: Linear, X: Any, y: Floats) -> float:
        """The model's error on test rows."""


class RidgeProblem(_SharedFits):
    """Ridge regression that standardises the kept rows' columns at each fit.

    It equals ``make_pipeline(StandardScaler(), Ridge(penalty))``, by way of a Gram matrix from
    which removed rows are subtracted. Gradients use the columns as given, not standardised.
    """

    def __init__(self, X: Floats, y: Floats, penalty: float) -> None:
        super().__init__(X.astype(np.float32), y, penalty)
        self._table = np.column_stack([X, y, np.ones(len(y))])
        self._moments = self._table.T @ self._table

    def solve(self, mask: Mask) -> Fit:
        gone = self._table[~mask]
        moments = self._moments - gone.T @ gone
        n = mask.sum()
        mean = moments[-1, :-1] / n
        scatter = moments[:-1, :-1] - n * np.outer(mean, mean)
        variances = np.diag(scatter)[:-1] / n
        # A penalty on standardised columns is one in proportion to each raw column's variance.
        ridge = self.penalty * np.where(variances > 1e-10, variances, 1)
        factor = linalg.cho_factor(scatter[:-1, :-1] + np.diag(ridge), check_finite=False)
        coef = linalg.cho_solve(factor, scatter[:-1, -1], check_finite=False)
        model = Linear(coef, mean[-1] - mean[:-1] @ coef)
        residuals = model(self.X) - self.y
        return Fit.from_deltas(model, self.X, residuals, losses=residuals**2 / 2)

    def error(self, model: Linear, X: Any, y: Floats) -> float:
        return float(np.mean((model(X) - y) ** 2))


class SvmProblem(_SharedFits):
    """An SVM, ``mean hinge + penalty / 2 * |w|**2``, on labels -1 and +1.

    Hundreds of rows lie exactly on the margin, where the hinge has no derivative. Testing
    ``margin < 1`` there reads the solver's rounding error. An interior-point solver, which the
    authors used, leaves such a row just inside the margin if its dual coefficient is over half of
    its bound, and that rule is applied here. Gradients leave the intercept out, as theirs do.
    """

    def __init__(self, X: Any, y: Floats, penalty: float) -> None:
        super().__init__(X if sparse.issparse(X) else X.astype(np.float32), y, penalty, labels=y)
        self._features = Matrix(self.X)
        if sparse.issparse(X):
            # LinearSVC hides its dual coefficients. A negligible column of a row's own reveals it.
            self._marked = sparse.hstack([X, _MARKER * sparse.eye_array(len(y))], format="csr")

    def solve(self, mask: Mask) -> Fit:
        model, duals = (self._by_dual if sparse.issparse(self.X) else self._by_smoothing)(mask)
        losses = np.maximum(1 - self.y * model(self.X), 0)
        deltas = -self.y * np.where(mask, duals > _ACTIVE_DUAL, losses > 0)
        return Fit.from_deltas(model, self._features, deltas, intercept=False, losses=losses)

    def error(self, model: Linear, X: Any, y: Floats) -> float:
        return float(np.mean(y * model(X) <= 0))

    def _by_dual(self, mask: Mask) -> tuple[Linear, Floats]:
        svm = linear_svm(self.penalty, mask.sum(), tol=1e-2)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)
            svm.fit(self._marked[mask], self.y[mask])
        coef, markers = np.split(svm.coef_[0], [self.X.shape[1]])
        return Linear(coef, svm.intercept_[0]), self.y * markers / (_MARKER * svm.C)

    def _by_smoothing(self, mask: Mask) -> tuple[Linear, Floats]:
        """On dense rows, this is several times faster than LinearSVC."""
        glm = GLMClassifier(_smooth_hinge, _smooth_hinge_slope, alpha=self.penalty, tol=1e-6)
        glm.fit(self.X, self.y, sample_weight=mask)
        model = Linear(glm.coef_, glm.intercept_)
        return model, np.abs(_smooth_hinge_slope(model(self.X), self.y))


def linear_svm(penalty: float, n_samples: int, tol: float) -> LinearSVC:
    """The paper's SVM for this many rows. A large intercept column leaves the intercept free."""
    return LinearSVC(
        loss="hinge", C=1 / (penalty * n_samples), intercept_scaling=10, tol=tol, random_state=0
    )


def _smooth_hinge(outputs: Floats, signs: Floats) -> Floats:
    slack = 1 + _BAND / 2 - signs * outputs
    share = np.clip(slack / _BAND, 0, 1)
    return share * (slack - share * _BAND / 2)


def _smooth_hinge_slope(outputs: Floats, signs: Floats) -> Floats:
    return -signs * np.clip((1 + _BAND / 2 - signs * outputs) / _BAND, 0, 1)
