"""Gradients for kernel machines, in the span of a few of the rows.

The gradient of row i is ``delta_i k(x_i, .)``, a function. Projecting it on a fixed number of
landmark rows (the Nyström method) gives it coordinates, in memory that is linear in the rows.
"""

from collections.abc import Callable
from copy import copy
from dataclasses import replace
from functools import partial
from itertools import combinations
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.metrics.pairwise import pairwise_kernels
from sklearn.svm import SVC, SVR, NuSVC, NuSVR
from sklearn.utils import check_array, gen_batches

from sever._common.sklearn_private import take_rows
from sever._common.types import Floats, Ints
from sever.gradients import Matrix
from sever.learners._adapters._fallback import fallback
from sever.learners._adapters._internals import svm_gamma
from sever.learners._encode import sort_keys
from sever.learners._registry import Rows, built_in
from sever.problem import Fit
from sever.solvers import LossTerms, class_codes, heads, losses

_LANDMARKS = 256
_BATCH = 512

Kernel = Callable[[Any, Any], Any]


def _features(model: Any, X: Any, kernel: Kernel) -> Matrix:
    """Rows whose inner products are the kernel's values, exactly so on the landmarks."""
    X = check_array(X, accept_sparse="csr", dtype=(np.float64, np.float32))
    if model.kernel == "linear":
        return Matrix(X)
    n = X.shape[0]
    spread = np.linspace(0, n - 1, min(n, _LANDMARKS)).round().astype(int)
    landmarks = X[np.argsort(sort_keys(Matrix(X)), kind="stable")[spread]].astype(np.float64)
    values, vectors = np.linalg.eigh(kernel(landmarks, landmarks))
    keep = values > max(1e-10 * values[-1], 0)
    # The symmetric root leaves a column per landmark. Along the eigenvectors, rescaling the columns
    # would whiten them, and give the kernel's finest detail the weight of its main axes.
    basis = vectors[:, keep] / np.sqrt(values[keep]) @ vectors[:, keep].T
    features = np.empty((n, basis.shape[1]))
    for batch in gen_batches(n, _BATCH):
        features[batch] = kernel(X[batch], landmarks) @ basis
    return Matrix(features)


def _named_kernel(model: Any, gamma: float | None) -> Kernel:
    settings = {"gamma": gamma, "degree": model.degree, "coef0": model.coef0}
    if gamma is None:
        del settings["gamma"]
    return partial(pairwise_kernels, metric=model.kernel, filter_params=True, **settings)


def _fit(model: Any, rows: Rows, head: LossTerms, kernel: Kernel, **more: Any) -> Fit:
    kind = "exact" if model.kernel == "linear" else "kernel"
    return rows.fit(model, head, partial(_features, model, rows.X, kernel), kind=kind, **more)


@built_in("sklearn.KernelRidge", memorizes="sometimes")
def _kernel_ridge(model: Any, rows: Rows) -> Fit:
    if model.kernel == "precomputed":
        return fallback(model, rows)
    # `predict` forms the kernel between its input and all the training rows.
    batches = np.split(np.arange(len(rows.y)), range(_BATCH, len(rows.y), _BATCH))
    X = sp.csr_array(rows.X) if sp.issparse(rows.X) else rows.X
    outputs = np.concatenate([model.predict(take_rows(X, batch)) for batch in batches])
    kernel = _named_kernel(model, model.gamma)
    if callable(model.kernel):
        kernel = partial(pairwise_kernels, metric=model.kernel, **model.kernel_params or {})
    head = heads.regression(outputs, rows.y)
    return _fit(model, rows, head, kernel, intercept=False, penalty=float(np.mean(model.alpha)))


@built_in(SVR, NuSVR, memorizes="sometimes")
def _svr(model: Any, rows: Rows) -> Fit:
    # A callable kernel may take rows that are not numbers.
    if model.kernel == "precomputed" or callable(model.kernel):
        return fallback(model, rows)
    outputs, y = heads.columns(model.predict(rows.X)), heads.columns(rows.y)
    # NuSVR finds the width that leaves a share nu of the rows outside.
    width = (
        np.quantile(abs(outputs - y), 1 - model.nu) if isinstance(model, NuSVR) else model.epsilon
    )
    head = heads.regression(outputs, y, partial(losses.insensitive, width=width))
    if rows.train_rows is not None:
        head = _with_duals(head, model, rows, _dense(model.dual_coef_).T)
    return _fit(model, rows, head, _named_kernel(model, svm_gamma(model)), penalty=1 / model.C)


@built_in(SVC, NuSVC, memorizes="sometimes")
def _svc(model: Any, rows: Rows) -> Fit:
    """The hinge loss, summed over the one-vs-one problems that the row takes part in."""
    if model.kernel == "precomputed" or callable(model.kernel):
        return fallback(model, rows)
    pairwise = copy(model)
    pairwise.decision_function_shape = "ovo"
    decisions = heads.columns(pairwise.decision_function(rows.X))
    sides, codes = _sides(len(model.classes_)), class_codes(model, rows.y)
    values, slopes = losses.hinge(decisions, sides[codes])
    # libsvm ignores class weights in the nu formulation.
    weights = abs(sides[codes]) * (
        model.class_weight_[codes, None] if isinstance(model, SVC) else 1
    )
    # A class is as likely as its worst contest says.
    logits = np.column_stack([(decisions * side)[:, side != 0].min(axis=1) for side in sides]) / 2
    head = LossTerms(weights * slopes, (weights * values).sum(axis=1), logits=logits)
    if isinstance(model, SVC) and rows.train_rows is not None:
        head = _with_duals(head, model, rows, _pair_duals(model, sides, codes[rows.train_rows]))
    penalty = 1 / model.C if isinstance(model, SVC) else 1 / abs(model.dual_coef_).max()
    return _fit(model, rows, head, _named_kernel(model, svm_gamma(model)), penalty=penalty)


def _sides(n_classes: int) -> Floats:
    """Each class's target in each one-vs-one problem: 1, -1, or 0 if it takes no part."""
    identity = np.eye(n_classes)
    sides = np.array([identity[i] - identity[j] for i, j in combinations(range(n_classes), 2)]).T
    return -sides if n_classes == 2 else sides


def _pair_duals(model: Any, sides: Floats, train_codes: Ints) -> Floats:
    """``dual_coef_``, which lists only a support vector's own problems, with a column for all."""
    takes_part = sides[train_codes[model.support_]] != 0
    duals = np.zeros(takes_part.shape)
    duals[takes_part] = _dense(model.dual_coef_).T.ravel()
    return duals


def _with_duals(head: LossTerms, model: Any, rows: Rows, duals: Floats) -> LossTerms:
    """Rows on the margin sit on the loss's kink, and the dual says which subgradient they have."""
    assert rows.train_rows is not None
    deltas = head.deltas.copy()
    deltas[rows.train_rows] = 0
    bounds = model.C * rows.train_weights[model.support_, None]
    deltas[rows.train_rows[model.support_]] = -duals / bounds
    return replace(head, deltas=deltas)


def _dense(values: Any) -> Floats:
    return values.toarray() if sp.issparse(values) else values
