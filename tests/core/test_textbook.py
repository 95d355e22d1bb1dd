"""Scores and the paper's filter, against explicit gradients and a dense SVD."""

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import log_softmax
from sklearn.base import clone, is_classifier
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

import sever
from sever.scores import spectral
from sever.strategies import PaperFilter


def losses(learner, outputs, y):
    if not is_classifier(learner):
        return (outputs[:, 0] - y) ** 2 / 2
    binary = outputs.shape[1] == 1
    if isinstance(learner, LinearSVC):
        signs = 2 * np.eye(y.max() + 1)[y, binary:] - 1
        return np.sum(np.maximum(1 - signs * outputs, 0) ** 2, axis=1)
    return -log_softmax(np.pad(outputs, [(0, 0), (int(binary), 0)]), axis=1)[np.arange(len(y)), y]


def gradients(model, X, y):
    """Central differences of each row's loss, by every coefficient and intercept."""
    X = np.column_stack([X, np.ones(len(X))])
    theta = np.column_stack([np.atleast_2d(model.coef_), model.intercept_]).T
    steps = 1e-6 * np.eye(theta.size).reshape(-1, *theta.shape)
    changes = [losses(model, X @ (theta + h), y) - losses(model, X @ (theta - h), y) for h in steps]
    return np.transpose(changes) / 2e-6


def scores(G, weights):
    centered = G - np.average(G, axis=0, weights=weights)
    top = np.linalg.svd(np.sqrt(weights[:, None]) * centered, full_matrices=False)[2][0]
    return (centered @ top) ** 2


def classes(learner, y):
    return [y == label for label in np.unique(y)] if is_classifier(learner) else [y == y]


def top(values, among, share):
    rows = np.flatnonzero(among)
    return rows[np.argsort(-values)[: round(share * len(rows))]]


@pytest.mark.parametrize("storage", [np.asarray, sp.csr_array])
@pytest.mark.parametrize("which", [0, 1])
def test_scores_are_those_of_a_dense_svd(case, which, storage):
    X, y = case.X, case.y
    weights = np.random.default_rng(0).uniform(0.5, 2, len(y))
    learners = (
        [LogisticRegression(), LinearSVC()]
        if is_classifier(case.learner)
        else [Ridge(), LinearRegression()]
    )
    model = learners[which].fit(X, y, sample_weight=weights)
    found = sever.outlier_scores(model, storage(X), y, sample_weight=weights)
    for rows in classes(model, y):
        expected = scores(gradients(model, X, y)[rows], weights[rows])
        assert_allclose(found[rows], expected, atol=1e-4 * expected.max())


def test_a_pipeline_is_scored_on_its_last_steps_features(regression):
    X, y = regression.X * [1, 10, 100, 1, 1] + 5, regression.y
    model = make_pipeline(StandardScaler(), Ridge()).fit(X, y)
    expected = scores(gradients(model[-1], model[0].transform(X), y), np.ones(len(y)))
    assert_allclose(sever.outlier_scores(model, X, y), expected, atol=1e-4 * expected.max())


def test_the_filter_removes_the_textbooks_rows(case):
    X, y, eps = case.X, case.y, 0.06
    kept, shifted = np.ones(len(y), dtype=bool), X
    if is_classifier(case.learner):
        n_rounds, share = 2, eps / 2 * len(y) / np.bincount(y).min()
    else:
        n_rounds, share, typical = 4, eps / 2, kept.copy()
        for _ in range(n_rounds):
            typical[top(scores(X[typical], np.ones(typical.sum())), typical, share)] = False
        shifted = X - X[typical].mean(axis=0)
    for _ in range(n_rounds):
        model = clone(case.learner).fit(shifted[kept], y[kept])
        G = gradients(model, shifted, y)
        for rows in classes(model, y):
            rows &= kept
            kept[top(scores(G[rows], np.ones(rows.sum())), rows, share)] = False

    found = case.model(strategy=PaperFilter(score=spectral), contamination=eps).fit(X, y)
    assert_array_equal(found.inlier_mask_, kept)
    assert len(found.history_) == n_rounds
    assert not kept[case.planted].any()


def least_squares(X, y):
    def learn(mask):
        return np.linalg.lstsq(X[mask], y[mask])[0]

    return learn, lambda w: (X @ w - y)[:, None] * X, len(y)


def test_minimize_recovers_the_fit_on_the_good_rows(regression, settings):
    learn, *rest = least_squares(regression.X, regression.y)
    result = sever.minimize(learn, *rest, random_state=0, **settings)
    assert not result.inlier_mask[regression.planted].any()
    assert_array_equal(result.model, learn(result.inlier_mask))
    assert_allclose(result.model, learn(~regression.planted), atol=0.06)


def test_minimize_keeps_trusted_rows(regression, settings):
    result = sever.minimize(*least_squares(regression.X, regression.y), trusted=[0, 3], **settings)
    assert result.inlier_mask[[0, 3]].all()


@pytest.mark.parametrize("value", [0.0, 0.1])
def test_equal_gradients_remove_nothing(value, settings):
    result = sever.minimize(np.sum, lambda _: np.full((60, 3), value), 60, **settings)
    assert result.inlier_mask.all()
    assert result.termination_condition == "converged"


@pytest.mark.parametrize(
    ("G", "words"),
    [
        (np.ones((9, 2)), "9 rows, but n_samples is 10"),
        (np.full((10, 2), np.nan), "NaN or infinity"),
        (np.ones(10), "a row per sample in two dimensions"),
    ],
)
def test_faulty_gradients_are_named(G, words):
    with pytest.raises(ValueError, match=words):
        sever.minimize(np.sum, lambda _: G, 10)
