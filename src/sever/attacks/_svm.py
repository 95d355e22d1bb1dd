"""The KKT and min-max attacks on linear classifiers.

Both come from Koh, Steinhardt and Liang, "Stronger Data Poisoning Attacks Break Data Sanitization
Defenses". They plan against an SVM, mean hinge + (penalty / 2) |w|^2 with a free intercept, and
steer it towards a decoy: a model with a high test error that the clean rows do not resist much.
"""

import warnings
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.svm import LinearSVC
from sklearn.utils import check_X_y

from sever._common.types import Floats, Seed
from sever.attacks._feasible import FeasibleSet, HalfSpace
from sever.attacks._planting import Planting, Poisoned, check_positive, class_index

_SIGNS = (-1, 1)
_KKT_SWEEPS = 10
_MINMAX_BURN_IN = 60
_MINMAX_POINTS = 30


def kkt_attack(
    X: Any,
    y: ArrayLike,
    eps: float,
    *,
    penalty: float = 0.01,
    decoy_share: float = 0.1,
    decoy_copies: float = 2,
    holdout: tuple[Any, ArrayLike] | None = None,
    max_loss: float | None = None,
    quantile: float = 0.9,
    slab: bool = False,
    classes: tuple[Any, Any] | None = None,
    replace: bool = False,
    random_state: Seed = None,
) -> Poisoned:
    """Plant copies of one point per class that cancel the clean gradient at a decoy model.

    Parameters
    ----------
    X : array-like or sparse matrix of shape (n_samples, n_features)
        Clean features, scaled as the learner sees them.
    y : array-like of shape (n_samples,)
        Clean labels.
    eps : float in [0, 1)
        Plant ``round(eps * n_samples)`` rows, and at least one unless `eps` is 0.
    penalty : float, default=0.01
        The attacked SVM minimises mean hinge loss + ``penalty / 2 * |w|^2``.
    decoy_share : float in (0, 1], default=0.1
        The decoy is fitted with extra rows: this share of `holdout`, with flipped labels. They are
        the rows whose margin is lowest once flipped.
    decoy_copies : float, default=2
        How many times each of those rows counts.
    holdout : (X, y) or None, default=None
        The rows that the decoy draws on. None means the training rows.
    max_loss : float or None, default=None
        Keep the planted rows' hinge loss under the decoy below this, where the feasible set allows
        it. Small values hide them from a defence that trims by loss.
    quantile : float in (0, 1], default=0.9
        Planted rows stay within the features' bounds and in the sphere around their class's mean
        that holds this share of the class. Columns of whole numbers are rounded at random, and
        then the sphere holds on average.
    slab : bool, default=False
        Limit them in the same way along the line between the class means.
    classes : pair of labels or None, default=None
        The two classes to confuse. None means the two most common.
    replace : bool, default=False
        Overwrite random rows instead of adding rows.
    random_state : int, Generator, RandomState or None, default=None
        Seed.

    Returns
    -------
    Poisoned
    """
    planting = Planting(X, y, eps, replace, random_state)
    victim = _Victim(planting, classes, penalty, quantile, slab)
    _check_decoy(decoy_share, decoy_copies, max_loss)
    if not planting.count:
        return planting.unchanged()
    decoy = victim.fit_decoy(victim.fit(), decoy_share, decoy_copies, holdout)

    # A planted row (x, sign) inside the margin adds -sign * (x, 1) to the summed gradient.
    # The intercept's equation therefore fixes how the rows are split between the classes.
    n, m = len(victim.signs), planting.count
    gradient = victim.gradient(decoy)
    positives = int(np.clip(round((m + n * gradient.intercept) / 2), 0, m))
    counts = {sign: count for sign, count in [(-1, m - positives), (1, positives)] if count}
    # What it cannot cancel will move the intercept, and is measured at the mean of the data.
    needed = n * gradient.coef + (2 * positives - m - n * gradient.intercept) * victim.mean

    points = {sign: victim.feasible[sign].center for sign in counts}
    for _ in range(_KKT_SWEEPS):
        for sign, count in counts.items():
            rest = needed - sum(s * counts[s] * points[s] for s in counts if s != sign)
            limits = [decoy.inside_margin(sign), *decoy.loss_at_most(max_loss, sign)]
            points[sign] = victim.feasible[sign].project(sign * rest / count, limits)
    return victim.plant([(points[sign], sign, count) for sign, count in counts.items()])


def minmax_attack(
    X: Any,
    y: ArrayLike,
    eps: float,
    *,
    penalty: float = 0.01,
    decoy_share: float = 0.1,
    decoy_copies: float = 2,
    holdout: tuple[Any, ArrayLike] | None = None,
    max_loss: float | None = None,
    quantile: float = 0.9,
    slab: bool = False,
    classes: tuple[Any, Any] | None = None,
    replace: bool = False,
    random_state: Seed = None,
) -> Poisoned:
    """Plant the feasible points of highest loss, found while the model adapts to them.

    The attack alternates between choosing the worst point and a gradient step on the model, and
    plants the points of its last steps. It uses a decoy only if `max_loss` is set.

    Parameters
    ----------
    X, y, eps, penalty, decoy_share, decoy_copies, holdout, max_loss
        As in :func:`kkt_attack`.
    quantile, slab, classes, replace, random_state
        As in :func:`kkt_attack`.

    Returns
    -------
    Poisoned
    """
    planting = Planting(X, y, eps, replace, random_state)
    victim = _Victim(planting, classes, penalty, quantile, slab)
    _check_decoy(decoy_share, decoy_copies, max_loss)
    if not planting.count:
        return planting.unchanged()
    model = victim.fit()
    if max_loss is not None:
        model = victim.fit_decoy(model, decoy_share, decoy_copies, holdout)
    limits = {sign: model.loss_at_most(max_loss, sign) for sign in _SIGNS}

    weight = planting.count / len(victim.signs)
    # AdaGrad's steps, in units of the starting model, need no tuning to the data's scale.
    reach, history = 0.5 * np.array([np.linalg.norm(model.coef), 1.0]), np.full(2, 1e-30)
    chosen = []
    for _ in range(_MINMAX_BURN_IN + _MINMAX_POINTS):
        worst = [(victim.feasible[s].furthest(-s * model.coef, limits[s]), s) for s in _SIGNS]
        point, sign = min(worst, key=lambda row: model.margins(*row))
        chosen.append((point, sign))

        coef, intercept = victim.gradient(model)
        if model.margins(point, sign) < 1:
            coef, intercept = coef - weight * sign * point, intercept - weight * sign
        # Stepping as if X were centered keeps a distant mean from dominating.
        coef = coef - intercept * victim.mean
        history += [coef @ coef, intercept**2 + 1]
        coef_rate, intercept_rate = reach / np.sqrt(history)
        model = _Hyperplane(
            model.coef - coef_rate * coef,
            model.intercept - intercept_rate * intercept + coef_rate * coef @ victim.mean,
        )

    counts = np.bincount(np.arange(planting.count) % _MINMAX_POINTS)
    return victim.plant([(*row, count) for row, count in zip(chosen[::-1], counts, strict=False)])


class _Hyperplane(NamedTuple):
    """A linear classifier of the signs -1 and +1, or a gradient with respect to one."""

    coef: Floats
    intercept: float

    def margins(self, X: Any, signs: Any) -> Any:
        return signs * (X @ self.coef + self.intercept)

    def inside_margin(self, sign: int) -> HalfSpace:
        return sign * self.coef, 1 - sign * self.intercept

    def loss_at_most(self, loss: float | None, sign: int) -> list[HalfSpace]:
        return [] if loss is None else [(-sign * self.coef, loss - 1 + sign * self.intercept)]


class _Victim:
    """The SVM under attack: the clean rows of two classes, recoded as -1 and +1."""

    def __init__(
        self,
        planting: Planting,
        classes: tuple[Any, Any] | None,
        penalty: float,
        quantile: float,
        slab: bool,
    ) -> None:
        check_positive(penalty, "penalty")
        if not 0 < quantile <= 1:
            raise ValueError(f"quantile must be in (0, 1]; got {quantile!r}.")
        labels, codes = planting.classes()
        if classes is None:
            pair = sorted(np.argsort(-np.bincount(codes), kind="stable")[:2])
        else:
            pair = sorted({class_index(labels, label, "classes") for label in classes})
            if len(pair) != 2:
                raise ValueError(f"classes must name two different labels; got {classes!r}.")
        rows = planting.clean_rows()
        rows = rows[np.isin(codes[rows], pair)]
        if len(np.unique(codes[rows])) < 2:
            raise ValueError("The replaced rows include a whole class. Lower eps, or add rows.")

        self.planting, self.penalty, self.labels = planting, penalty, labels[pair]
        self.X = planting.features()[rows]
        self.signs = np.where(codes[rows] == pair[1], 1, -1)
        self.mean = self.X.mean(axis=0)
        self.feasible = {s: FeasibleSet(self.X, self.signs == s, quantile, slab) for s in _SIGNS}

    def fit(self) -> _Hyperplane:
        return self._fit(self.X, self.signs, np.ones(len(self.signs)))

    def fit_decoy(
        self, clean: _Hyperplane, share: float, copies: float, holdout: tuple[Any, ArrayLike] | None
    ) -> _Hyperplane:
        X, signs = (self.X, self.signs) if holdout is None else self._recode(*holdout)
        flipped = np.argsort(clean.margins(X, -signs))[: max(1, round(share * len(signs)))]
        stack = sparse.vstack if sparse.issparse(self.X) else np.vstack
        return self._fit(
            stack([self.X, X[flipped]]),
            np.append(self.signs, -signs[flipped]),
            np.append(np.ones(len(self.signs)), np.full(len(flipped), copies)),
        )

    def gradient(self, model: _Hyperplane) -> _Hyperplane:
        """Return the poisoned objective's gradient without the planted rows, per clean row."""
        n = len(self.signs)
        slopes = -self.signs * (model.margins(self.X, self.signs) < 1) / n
        penalty = self.penalty * (1 + self.planting.count / n)
        return _Hyperplane(self.X.T @ slopes + penalty * model.coef, slopes.sum())

    def plant(self, points: list[tuple[Floats, int, int]]) -> Poisoned:
        """Plant `count` copies of each (point, sign, count)."""
        rng = self.planting.rng
        X_bad = np.vstack(
            [self.feasible[s].copies(point, count, rng) for point, s, count in points]
        )
        is_positive = [int(sign > 0) for _, sign, count in points for _ in range(count)]
        return self.planting.plant(X_bad, self.labels[is_positive])

    def _recode(self, X: Any, y: ArrayLike) -> tuple[Any, Any]:
        X, labels = check_X_y(X, y, accept_sparse="csr", dtype=np.float64)
        rows = np.isin(labels, self.labels)
        if X.shape[1] != self.X.shape[1] or not rows.any():
            raise ValueError(
                f"holdout needs the {self.X.shape[1]} columns of X and some rows labelled "
                f"{self.labels.tolist()}; it has {X.shape[1]} columns and {rows.sum()} such rows."
            )
        X = sparse.csr_array(X[rows])
        signs = np.where(labels[rows] == self.labels[1], 1, -1)
        return (X if sparse.issparse(self.X) else X.toarray()), signs

    def _fit(self, X: Any, signs: Any, weights: Floats) -> _Hyperplane:
        # LinearSVC penalises its intercept, which matters little once dense X is centered.
        shift = np.zeros_like(self.mean) if sparse.issparse(X) else self.mean
        svm = LinearSVC(
            loss="hinge",
            C=1 / (self.penalty * weights.sum()),
            intercept_scaling=3,
            tol=0.05,
            max_iter=300,
            random_state=self.planting.rng.integers(2**31),
        )
        with warnings.catch_warnings():
            # A rough fit is enough to aim at, and the caller has no setting to change.
            warnings.simplefilter("ignore", ConvergenceWarning)
            svm.fit(X if sparse.issparse(X) else X - shift, signs, sample_weight=weights)
        return _Hyperplane(svm.coef_[0], svm.intercept_[0] - svm.coef_[0] @ shift)


def _check_decoy(share: float, copies: float, max_loss: float | None) -> None:
    if not 0 < share <= 1:
        raise ValueError(f"decoy_share must be in (0, 1]; got {share!r}.")
    check_positive(copies, "decoy_copies")
    if max_loss is not None:
        check_positive(max_loss, "max_loss", or_zero=True)
