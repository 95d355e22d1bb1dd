"""Sever as the paper writes it: a full fit, explicit gradients and a sparse SVD in every round."""

from typing import Any

import numpy as np
import scipy.sparse as sp
from scipy.sparse.linalg import aslinearoperator, svds
from sklearn.base import clone, is_classifier


def textbook(learner: Any, X: Any, y: np.ndarray, contamination: float) -> Any:
    """Filter with the paper's rounds and quotas, and fit the learner on the rest."""
    n_rounds, share, classes = 4, contamination / 2, np.zeros(len(y))
    if is_classifier(learner):
        n_rounds, share, classes = 2, share * len(y) / np.bincount(y).min(), y
    kept = np.ones(len(y), dtype=bool)
    for _ in range(n_rounds):
        model = clone(learner).fit(X[kept], y[kept])
        for label in np.unique(classes):
            rows = np.flatnonzero(kept & (classes == label))
            ranked = np.argsort(-scores(gradients(model, X[rows], y[rows])))
            kept[rows[ranked[: round(share * len(rows))]]] = False
    return clone(learner).fit(X[kept], y[kept])


def gradients(model: Any, X: Any, y: np.ndarray) -> Any:
    if is_classifier(model):
        deltas = model.predict_proba(X) - (y[:, None] == model.classes_)
        deltas = deltas[:, -len(model.coef_) :]
    else:
        deltas = (model.predict(X) - y)[:, None]
    if sp.issparse(X):
        return sp.hstack([X * delta[:, None] for delta in deltas.T], format="csr")
    return (deltas[:, :, None] * X[:, None, :]).reshape(len(X), -1)


def scores(G: Any) -> np.ndarray:
    ones, mean = np.ones((G.shape[0], 1)), G.mean(axis=0)[None]
    centered = aslinearoperator(G) - aslinearoperator(ones) @ aslinearoperator(mean)
    return (centered @ svds(centered, k=1, random_state=0)[2][0]) ** 2
