"""The estimators as scikit-learn users handle them."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import LinearSVC

from sever import SeverClassifier, SeverRegressor, outlier_scores
from sever.strategies import PaperFilter


def test_the_fitted_attributes_agree(case, settings):
    model = case.model(**settings).fit(case.X, case.y)
    kept, groups = model.inlier_mask_, model.outlier_groups_
    assert not kept[case.planted].any()
    assert_array_equal(groups == -1, kept)
    assert_array_equal(np.unique(groups[~kept]), np.arange(len(model.evidence_)))
    assert sum(r.n_removed - r.n_restored for r in model.history_) == (~kept).sum()
    assert model.history_[-1].n_kept == kept.sum()
    assert model.outlier_scores_[case.planted].min() > np.quantile(model.outlier_scores_[kept], 0.9)


def test_a_search_reaches_the_learner_and_the_strategy(regression):
    model = regression.model(strategy=PaperFilter(), contamination=0.06)
    grid = {"estimator__alpha": [1.0, 1e4], "strategy__n_rounds": [1, 3]}
    folds = KFold(2, shuffle=True, random_state=0)
    search = GridSearchCV(model, grid, cv=folds, scoring="neg_median_absolute_error")
    search.fit(regression.X, regression.y)
    assert search.best_params_ == {"estimator__alpha": 1.0, "strategy__n_rounds": 3}
    assert len(search.best_estimator_.history_) == 3


def test_a_search_splits_weights_and_trusted_rows(regression):
    search = GridSearchCV(regression.model(), {"contamination": [0.1]}, cv=2, error_score="raise")
    search.fit(regression.X, regression.y, sample_weight=np.ones(300), trusted=regression.planted)
    assert search.best_estimator_.inlier_mask_[regression.planted].all()


def test_a_pickle_predicts_alike_and_holds_no_training_row(case, settings):
    model = case.model(**settings).fit(case.X, case.y)
    saved = pickle.dumps(model)
    assert_array_equal(pickle.loads(saved).predict(case.X), model.predict(case.X))
    assert not any(value.tobytes() in saved for value in case.X[:, 1])
    assert not hasattr(clone(model), "estimator_")
    assert not hasattr(model.estimator, "coef_")


def test_only_the_learners_methods_are_offered():
    assert hasattr(SeverClassifier(), "predict_proba")
    assert hasattr(SeverClassifier(LinearSVC()), "decision_function")
    assert not hasattr(SeverClassifier(LinearSVC()), "predict_proba")


def test_the_default_learner_ignores_the_columns_units(case, settings):
    model = case.model(**settings).set_params(estimator=None)
    expected = clone(model).fit(case.X, case.y).inlier_mask_
    model.fit(case.X * [1e-4, 1, 1e5, 1, 3] + [0, 1e4, 0, -7, 0], case.y)
    assert_array_equal(model.inlier_mask_, expected)


def test_string_labels(classification, settings):
    X, y, names = classification.X, classification.y, np.array(["ant", "bee", "cow"])
    expected = classification.model(**settings).fit(X, y)
    model = clone(expected).fit(X, pd.Series(names[y], dtype="category"))
    assert_array_equal(model.inlier_mask_, expected.inlier_mask_)
    assert_array_equal(model.predict(X), names[expected.predict(X)])


@pytest.mark.parametrize("class_weight", ["balanced", {1: 3}])
def test_class_weights_reach_the_final_model(classification, class_weight, settings):
    X, y = classification.X, classification.y
    learner = LogisticRegression(class_weight=class_weight)
    model = classification.model(learner, **settings).fit(X, y)
    kept = model.inlier_mask_
    assert not kept[classification.planted].any()
    assert_allclose(model.estimator_.coef_, learner.fit(X[kept], y[kept]).coef_)


def test_a_category_that_only_planted_rows_have_is_gone_from_the_model(regression, settings):
    shop = np.where(regression.planted, "new", np.array(["east", "west"])[np.arange(300) % 2])
    frame = pd.DataFrame(regression.X, columns=list("abcde")).assign(shop=shop)
    features = make_column_transformer((OneHotEncoder(), ["shop"]), remainder="passthrough")
    model = regression.model(make_pipeline(features, Ridge(30)), **settings).fit(
        frame, regression.y
    )
    assert not model.inlier_mask_[regression.planted].any()
    assert "onehotencoder__shop_new" not in model.estimator_[0].get_feature_names_out()


def test_raw_text(settings):
    rng = np.random.default_rng(0)
    words = {label: [f"{label}{i}" for i in range(12)] for label in ("ham", "spam")}
    labels = ["ham", "spam"] * 150
    texts = [" ".join(rng.choice(words[label], 6)) for label in labels]
    texts[:20:2] = ["spam0 spam1 spam2 spam3 spam4 spam5"] * 10
    learner = make_pipeline(TfidfVectorizer(), LogisticRegression())
    model = SeverClassifier(learner, random_state=0, **settings).fit(texts, labels)
    assert not model.inlier_mask_[:20:2].any()
    assert model.predict(texts[:1]).tolist() == ["spam"]


def test_only_verbose_prints(regression, settings, capsys):
    model = regression.model(**settings).fit(regression.X, regression.y)
    assert capsys.readouterr() == ("", "")
    model.set_params(verbose=True).fit(regression.X, regression.y)
    out, err = capsys.readouterr()
    assert (out, err.count("rows kept\n")) == ("", len(model.history_))


def with_value(values, value):
    values = values.copy()
    values.flat[7] = value
    return values


@pytest.mark.parametrize(
    ("name", "spoil", "words"),
    [
        ("X", lambda X: with_value(X, np.nan), "X contains NaN"),
        ("X", lambda X: with_value(X, np.inf), "X contains infinity"),
        ("X", lambda X: X[1:], "X has 299 rows and y has 300"),
        ("X", lambda X: X[:, 0], "Expected 2D array"),
        ("X", lambda X: X[:, :0], "0 feature"),
        ("X", lambda X: with_value(X.astype(object), "n/a"), "convert string to float: 'n/a'"),
        ("y", lambda y: with_value(y, np.nan), "y contains NaN"),
        ("y", lambda y: None, "requires y"),
        ("sample_weight", lambda w: w[1:], "one weight per row"),
        ("sample_weight", lambda w: with_value(w, -1), "finite and not negative"),
        ("sample_weight", lambda w: with_value(w, np.nan), "finite and not negative"),
        ("sample_weight", lambda w: 0 * w, "Every sample weight is zero"),
        ("trusted", lambda t: t[1:], "300 booleans"),
        ("trusted", lambda t: t.astype(int), r"trusted.astype\(bool\)"),
        ("trusted", lambda t: [5, 300], "outside 0 to 299"),
    ],
)
def test_bad_data_is_named(regression, name, spoil, words):
    given = {
        "X": regression.X,
        "y": regression.y,
        "sample_weight": np.ones(300),
        "trusted": np.arange(300) > 290,
    }
    with pytest.raises(ValueError, match=words):
        regression.model().fit(**given | {name: spoil(given[name])})


@pytest.mark.parametrize(
    ("changes", "error", "words"),
    [
        *(
            ({"contamination": share}, ValueError, "above 0 and below 0.5")
            for share in (0, 0.5, 5, -0.1, np.nan, None, "5%")
        ),
        ({"strategy": "sever"}, ValueError, "strategy must be 'adaptive', 'paper'"),
        ({"strategy": "paper"}, ValueError, "must be told the share of bad rows"),
        ({"estimator": LogisticRegression()}, TypeError, "Use SeverClassifier for classifiers"),
        ({"estimator": StandardScaler()}, TypeError, "needs a regressor"),
        ({"estimator": Ridge}, TypeError, "instance"),
        ({"estimator": FrozenEstimator(Ridge())}, TypeError, "cannot be refitted"),
        ({"estimator": KNeighborsRegressor()}, ValueError, "takes no sample_weight"),
    ],
)
def test_bad_settings_are_named(regression, changes, error, words):
    with pytest.raises(error, match=words):
        SeverRegressor(**changes).fit(regression.X, regression.y, np.ones(300))


def test_labels_that_make_no_classes_are_named(classification):
    X, y, model = classification.X, classification.y, classification.model()
    with pytest.raises(ValueError, match="one class only, 'a'"):
        model.fit(X, ["a"] * len(X))
    with pytest.raises(ValueError, match="one class only, 2"):
        model.fit(X, y, sample_weight=y == 2)
    with pytest.raises(ValueError, match="continuous"):
        model.fit(X, X[:, 0])


@pytest.mark.parametrize("dtype", [object, "string", "category"])
def test_missing_labels_are_named(dtype):
    y = pd.Series(["a", "b", None] * 10, dtype=dtype)
    with pytest.raises(ValueError, match=r"y is missing .* in 10 of its 30"):
        SeverClassifier().fit(np.eye(30), y)


def test_rows_that_cannot_be_scored_are_named(classification):
    X, y, model = classification.X, classification.y, classification.learner
    with pytest.raises(ValueError, match="not fitted"):
        outlier_scores(model, X, y)
    model.fit(X, y)
    for rows, labels, words in [
        (X[1:], y, "inconsistent numbers of samples"),
        (X[:, 1:], y, "X has 4 features"),
        (with_value(X, np.nan), y, "X contains NaN"),
        (X, with_value(y, 9), "label 9 is not one of the model's classes"),
        (X, with_value(y.astype(float), np.nan), "y holds NaN"),
    ]:
        with pytest.raises(ValueError, match=words):
            outlier_scores(model, rows, labels)
