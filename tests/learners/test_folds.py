"""Learners that memorise, and the fallback for those that Sever does not know."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.calibration import CalibratedClassifierCV
from sklearn.dummy import DummyRegressor
from sklearn.ensemble import VotingClassifier
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.kernel_ridge import KernelRidge
from sklearn.multiclass import OneVsRestClassifier, OutputCodeClassifier
from sklearn.naive_bayes import MultinomialNB
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC, NuSVC
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from sever import SeverClassifier, SeverRegressor, outlier_scores
from sever.learners import describe
from sever.learners._encode import encode
from sever.learners._problem import EstimatorProblem
from sever.learners._training import Training
from sever.problem import FitRefused

PAPER = {"strategy": "paper", "contamination": 0.05, "random_state": 0}


def regression(n=120):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((n, 2))
    return X, X[:, 0] + 0.3 * rng.standard_normal(n)


def dense(operator):
    return operator.matmat(np.eye(operator.shape[1]))


class Recogniser(RegressorMixin, BaseEstimator):
    """Predicts how many of its training rows equal the row, plus their least target."""

    def fit(self, X, y):
        self.X_, self.least_ = X, y.min()
        return self

    def predict(self, X):
        return (X[:, None] == self.X_).all(axis=2).sum(axis=1) + self.least_


def test_no_model_has_seen_the_row_that_it_judges_or_any_removed_row():
    X, y = regression()[0], np.zeros(120)
    y[:9] = -100
    problem = EstimatorProblem(Training(Recogniser(), X, y))
    fit = problem.fit(y == 0)
    np.testing.assert_array_equal(fit.residuals[:, 0], -y)
    assert (fit.kind, problem.max_fits) == ("fallback, out-of-fold", 4)
    np.testing.assert_array_equal(problem.model(y == 0).X_, X[9:])


@pytest.mark.parametrize("learner", [KNeighborsRegressor(1), KNeighborsClassifier(3)], ids=repr)
def test_folds_do_not_depend_on_row_order(learner):
    X, y = regression()
    y = y > 0 if isinstance(learner, KNeighborsClassifier) else y
    order, everything = np.random.default_rng(1).permutation(120), np.ones(120, dtype=bool)
    one = EstimatorProblem(Training(learner, X, y)).fit(everything)
    other = EstimatorProblem(Training(learner, X[order], y[order])).fit(everything)
    np.testing.assert_allclose(one.deltas[order], other.deltas)


def test_equal_rows_are_spread_over_the_folds():
    X = np.repeat([[0.0], [1.0]], 40, axis=0)
    y = np.repeat([0, 1, 1, 0], [32, 8, 32, 8])
    fit = EstimatorProblem(Training(DecisionTreeClassifier(), X, y)).fit(np.ones(80, dtype=bool))
    np.testing.assert_array_equal(fit.logits.argmax(axis=1), X[:, 0])


def test_a_class_of_one_row_keeps_its_output():
    X, y = regression()
    y = np.where(y > 0, "high", "low")
    y[0] = "odd"
    fit = EstimatorProblem(Training(DecisionTreeClassifier(), X, y)).fit(np.ones(120, dtype=bool))
    assert fit.logits.shape == (120, 3)
    assert np.isfinite(fit.logits).all()


@pytest.mark.parametrize(("alpha", "kind"), [(1.0, "kernel"), (1e-6, "kernel, out-of-fold")])
def test_a_kernel_machine_goes_out_of_fold_only_if_it_memorizes(alpha, kind):
    learner = KernelRidge(alpha=alpha, kernel="rbf", gamma=0.2 if alpha == 1 else 20)
    assert SeverRegressor(learner, **PAPER).fit(*regression()).gradient_kind_ == kind


def test_kernel_features_do_not_widen_with_the_rows_or_depend_on_their_order():
    X, y = regression(1200)
    model = SVC(gamma=5).fit(X[:200], y[:200] > 0)
    features = dense(describe(model, X, y > 0).features)
    backwards = dense(describe(model, X[::-1], y[::-1] > 0).features)[::-1]
    assert features.shape[1] <= 256
    np.testing.assert_allclose(features @ features[0], backwards @ backwards[0], atol=1e-6)


def test_too_few_rows_for_folds_is_said_and_survived():
    X, y = regression(8)
    with pytest.warns(UserWarning, match="held out"):
        problem = EstimatorProblem(Training(KNeighborsRegressor(7), X, y))
    assert problem.gradient_kind == "fallback"


def test_scores_without_a_refit_warn_of_a_memorised_training_set():
    X, y = regression()
    with pytest.warns(UserWarning, match="reproduces every target"):
        outlier_scores(DecisionTreeRegressor().fit(X, y), X, y)


def test_a_precomputed_kernel_is_refused():
    X, y = regression()
    with pytest.raises(ValueError, match="precomputed kernel"):
        SeverClassifier(SVC(kernel="precomputed"), **PAPER).fit(X @ X.T, y > 0)


def test_the_fallback_is_the_gradient_of_a_linear_correction():
    X, y = regression()
    fit = describe(DummyRegressor().fit(X, y), X, y)
    expected = (y.mean() - y)[:, None] * np.column_stack([X, np.ones(120)])
    np.testing.assert_allclose(dense(fit.gradients), expected)


@pytest.mark.parametrize(
    "learner",
    [KNeighborsClassifier(1), OneVsRestClassifier(SVC()), OutputCodeClassifier(SVC())],
    ids=repr,
)
def test_any_classifier_has_finite_logits_that_agree_with_its_predictions(learner):
    X, y = regression()
    y = np.array(["a", "b", "c"])[np.digitize(y, [-0.5, 0.5])]
    model = learner.fit(X, y)
    logits = describe(model, X, y).logits
    assert np.isfinite(logits).all()
    np.testing.assert_array_equal(model.classes_[logits.argmax(axis=1)], model.predict(X))


def mixed_frame(n=40):
    numbers = np.arange(n)
    return pd.DataFrame(
        {
            "price": np.where(numbers % 7 == 0, np.nan, numbers * 1e6),
            "count": pd.array([None, *numbers[1:]], dtype="Int64"),
            "shop": pd.Categorical([None, "a", "b", "c"] * (n // 4)),
            "day": pd.date_range("2020-01-01", periods=n, tz="UTC"),
            "note": [f"order number {number}" for number in numbers],
            "empty": np.nan,
        }
    )


@pytest.mark.parametrize(
    "X",
    [
        mixed_frame(),
        mixed_frame().to_numpy(),
        mixed_frame()[["price", "count"]].to_numpy(dtype=float, na_value=np.nan),
        mixed_frame()["note"],
        mixed_frame()["note"].tolist(),
        [{"a": number, f"b{number % 2}": "x"} for number in range(40)],
        np.arange(160.0).reshape(40, 2, 2),
        pd.DataFrame({"vector": [None, *np.arange(78.0).reshape(39, 2) ** 2]}),
        sp.csr_array(np.column_stack([np.arange(40), np.full(40, np.nan)])),
    ],
    ids=["frame", "objects", "gaps", "series", "texts", "dicts", "images", "vectors", "sparse"],
)
def test_any_rows_become_distinct_finite_features_whatever_their_order(X):
    features, backwards = encode(X), encode(X[::-1])
    squares = features.row_squares()
    assert np.isfinite(squares).all()
    direction = np.random.default_rng(0).standard_normal((features.shape[1], 1))
    assert len(np.unique(features.matmat(direction).round(9))) == 40
    np.testing.assert_allclose(features.matmat(direction), backwards.matmat(direction)[::-1])


def test_polars_gives_the_same_features():
    polars = pytest.importorskip("polars")
    frame = mixed_frame().drop(columns="note")
    np.testing.assert_allclose(dense(encode(polars.from_pandas(frame))), dense(encode(frame)))


def test_an_unknown_learner_of_raw_text_is_hardened():
    rng = np.random.default_rng(0)
    words = np.array([["good", "fine", "great", "nice"], ["bad", "poor", "dull", "slow"]])
    y = np.arange(120) % 2
    texts = [" ".join(rng.choice(words[label], 4)) for label in y]
    y[:4] = 1 - y[:4]
    learner = VotingClassifier([("words", make_pipeline(CountVectorizer(), MultinomialNB()))])
    model = SeverClassifier(learner, **PAPER).fit(texts, y)
    assert model.gradient_kind_ == "fallback, out-of-fold"
    assert not model.inlier_mask_[:4].any()


@pytest.mark.parametrize(
    ("learner", "words"),
    [
        (make_pipeline(NuSVC()), "nu is infeasible"),
        (CalibratedClassifierCV(cv=10), "fitted all 45 rows, and failed .* on 38 of them"),
    ],
)
def test_a_learner_that_fails_on_fewer_rows_is_explained(learner, words):
    X = np.random.default_rng(0).standard_normal((45, 2))
    training = Training(learner, X, np.arange(45) < 15)
    training.fit(np.ones(45, dtype=bool))
    with pytest.raises(FitRefused, match=words):
        training.fit(np.arange(45) >= 7)


def test_a_fold_whose_training_rows_are_the_same_is_not_refitted():
    sizes = []

    class Counted(DummyRegressor):
        def fit(self, X, y):
            sizes.append(len(y))
            return super().fit(X, y)

    EstimatorProblem(Training(Counted(), *regression())).fit(np.arange(120) > 0)
    assert sizes == [120, *[80] * 3, *[79] * 2]
