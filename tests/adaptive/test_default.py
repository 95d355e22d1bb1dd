"""What the default strategy removes, and what it leaves alone."""

import numpy as np
import pytest
from scipy.special import expit
from sklearn.datasets import load_breast_cancer, load_diabetes, load_digits, load_iris, load_wine
from sklearn.linear_model import LinearRegression, LogisticRegression

import sever
from sever import SeverClassifier, SeverRegressor
from sever.attacks import (
    gross_error_attack,
    kkt_attack,
    label_flip_attack,
    ridge_attack,
    stealth_shift_attack,
)
from sever.datasets import make_gaussian_classification, make_gaussian_regression
from sever.problem import Fit, Problem
from sever.strategies import Adaptive, SeverWarning, run


def removed(X, y, wrapper=SeverRegressor, **settings):
    return ~wrapper(random_state=0, **settings).fit(X, y).inlier_mask_


def regression(n=1000, d=10, seed=0):
    return make_gaussian_regression(n, d, noise=0.3, random_state=seed)[::2]


def classification(n=1500, d=10, seed=0):
    return make_gaussian_classification(n, d, noise=0.3, random_state=seed)[::2]


@pytest.mark.parametrize("load", [load_iris, load_wine, load_breast_cancer, load_digits])
def test_real_classes_are_left_alone(load):
    assert removed(*load(return_X_y=True), SeverClassifier).mean() < 0.01


def test_real_targets_are_left_alone():
    assert not removed(*load_diabetes(return_X_y=True)).any()


@pytest.mark.parametrize("n", [20, 60, 300])
def test_small_clean_sets_are_left_alone(n):
    lost = [removed(*regression(n, 3, seed)).mean() for seed in range(10)]
    lost += [removed(*classification(n, 3, seed), SeverClassifier).mean() for seed in range(10)]
    assert np.mean(lost) < 0.01


@pytest.mark.parametrize("noise", ["laplace", "student", "growing"])
def test_long_tails_are_not_outliers(noise):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(3000, 5))
    errors = {
        "laplace": rng.laplace(size=3000),
        "student": rng.standard_t(3, 3000),
        "growing": rng.normal(size=3000) * np.exp(X[:, 0] / 2),
    }[noise]
    assert removed(X, X.sum(axis=1) + errors).mean() < 0.01


@pytest.mark.parametrize("wrapper", [SeverRegressor, SeverClassifier])
@pytest.mark.parametrize("seed", range(3))
def test_repeated_rows_of_discrete_data_are_not_a_plot(wrapper, seed):
    rng = np.random.default_rng(seed)
    X = rng.integers(2, size=(1500, 4)).astype(float)
    signal = X @ [2, -1.5, 1, 1] - 1.2 + X[:, 0] * X[:, 1]
    y = signal + rng.logistic(size=1500)
    y = y > 0 if wrapper is SeverClassifier else y.round()
    assert removed(X, y, wrapper).mean() < 0.01


@pytest.mark.parametrize("eps", [0.02, 0.15])
@pytest.mark.parametrize("attack", [ridge_attack, gross_error_attack])
def test_attacks_on_targets_are_found(attack, eps):
    X, y, planted = attack(*regression(), eps, replace=True, random_state=0)
    out = removed(X, y)
    assert out[planted].all()
    assert out[~planted].mean() < 0.01


@pytest.mark.parametrize("attack", [label_flip_attack, kkt_attack])
def test_attacks_on_labels_are_undone(attack):
    X, X_test, y, y_test = make_gaussian_classification(2000, 40, random_state=0)
    X_bad, y_bad, _ = attack(X, y, 0.1, random_state=0)
    clean, bent, mended = (
        model.fit(*rows).score(X_test, y_test)
        for model, rows in (
            (LogisticRegression(), (X, y)),
            (LogisticRegression(), (X_bad, y_bad)),
            (SeverClassifier(LogisticRegression(), random_state=0), (X_bad, y_bad)),
        )
    )
    assert bent < clean - 0.01
    assert mended > clean - (clean - bent) / 3


@pytest.mark.parametrize("n", [20, 1000])
def test_one_placeholder_target_is_found(n):
    X, y = regression(n, 2)
    y[7] = -9999
    assert np.flatnonzero(removed(X, y)).tolist() == [7]


@pytest.mark.parametrize("count", [1, 15])
def test_a_wrong_unit_is_found(count):
    X, y = regression()
    X[:, 0] += 5
    y += X[:, 0]
    X[:count, 0] *= 1000
    assert np.flatnonzero(removed(X, y)).tolist() == list(range(count))


def test_several_groups_are_told_apart():
    X, y = regression(2000)
    rng = np.random.default_rng(1)
    groups = np.split(np.arange(180), [80, 140])
    for rows, target in zip(groups, (6, -6, 8), strict=True):
        X[rows] = rng.normal(size=10) + 0.05 * rng.normal(size=(len(rows), 10))
        y[rows] = target
    y[-1] = 99
    model = SeverRegressor(random_state=0).fit(X, y)
    assert [set(model.outlier_groups_[rows]) for rows in groups] == [{0}, {1}, {2}]
    assert [evidence.kind for evidence in model.evidence_] == ["group"] * 3 + ["lone"]
    assert model.evidence_[0].figures["misfit"] > 5
    assert model.outlier_scores_[:180].min() > np.quantile(model.outlier_scores_[180:], 0.99)


def test_units_and_row_order_change_nothing():
    X, y, _ = ridge_attack(*regression(), 0.05, noise=1, random_state=0)
    y[:3] += 20
    learner = {"estimator": LinearRegression()}
    out = removed(X, y, **learner)
    order = np.random.default_rng(0).permutation(len(y))
    assert out.sum() >= 50
    np.testing.assert_array_equal(removed(X, 1e6 * y, **learner), out)
    np.testing.assert_array_equal(removed(X * np.geomspace(1e-2, 1e2, 10), y, **learner), out)
    np.testing.assert_array_equal(removed(X[order], y[order], **learner), out[order])


def test_a_group_that_exceeds_the_cap_is_not_let_back_in():
    X, y = regression(600, 8)
    X, y, planted = stealth_shift_attack(X, y, 0.15, misfit=12)
    with pytest.warns(SeverWarning, match="stopped at 13"):
        out = removed(X, y, contamination=0.02)
    assert out.sum() == out[planted].sum() == 13


def test_a_cap_stops_removal_with_a_warning():
    X, y, planted = gross_error_attack(*regression(), 0.1, replace=True, random_state=0)
    with pytest.warns(SeverWarning, match="raise `contamination`"):
        model = SeverRegressor(contamination=0.04, random_state=0).fit(X, y)
    assert model.termination_condition_ == "cap"
    assert planted[~model.inlier_mask_].tolist() == [True] * 40


@pytest.mark.parametrize("eps", [0, 0.08])
def test_gradients_alone_suffice_for_regression(eps):
    X, y, planted = ridge_attack(*regression(), eps, random_state=0)
    result = sever.minimize(
        lambda kept: np.linalg.lstsq(X[kept], y[kept])[0],
        lambda w: (X @ w - y)[:, None] * X,
        len(y),
        random_state=0,
    )
    assert not result.inlier_mask[planted].any()
    assert result.inlier_mask[~planted].mean() > 0.99


@pytest.mark.parametrize("eps", [0, 0.08])
def test_gradients_alone_suffice_for_classification(eps):
    X, y, planted = kkt_attack(*classification(), eps, random_state=0)
    result = sever.minimize(
        lambda kept: LogisticRegression(fit_intercept=False).fit(X[kept], y[kept]).coef_[0],
        lambda w: (expit(X @ w) - (y > 0))[:, None] * X,
        len(y),
        labels=y,
        random_state=0,
    )
    assert not result.inlier_mask[planted].any()
    assert result.inlier_mask[~planted].mean() > 0.99


class CountedFits(Problem):
    def __init__(self, X, y, max_fits):
        super().__init__(len(y), max_fits=max_fits)
        self.X, self.y, self.fits = X, y, 0

    def solve(self, mask):
        self.fits += 1
        return self.trial(mask)

    def trial(self, mask):
        w = np.linalg.lstsq(self.X[mask], self.y[mask])[0]
        residuals = self.X @ w - self.y
        return Fit.from_deltas(w, self.X, residuals, intercept=False, residuals=residuals[:, None])


@pytest.mark.parametrize("max_fits", [2, 4])
def test_dear_fits_are_rationed(max_fits):
    X, y, planted = ridge_attack(*regression(), 0.05, random_state=0)
    problem = CountedFits(X, y, max_fits)
    assert not run(problem, random_state=0).inlier_mask[planted].any()
    assert problem.fits <= max_fits


def test_a_bad_setting_is_named():
    with pytest.raises(ValueError, match="max_rounds must be a positive integer"):
        removed(*regression(), strategy=Adaptive(max_rounds=0))


@pytest.mark.parametrize("n_trusted", [0, 2])
@pytest.mark.parametrize("seed", range(3))
def test_gross_targets_do_not_take_their_category_along(seed, n_trusted):
    rng = np.random.default_rng(seed)
    X = np.c_[rng.normal(size=(400, 2)), np.eye(10)[rng.integers(10, size=400)]]
    y = 25 + 7 * X[:, 0] + X[:, 1] + rng.normal(size=400)
    y[:20] *= 10
    model = SeverRegressor(random_state=0).fit(X, y, trusted=np.arange(n_trusted))
    assert np.flatnonzero(~model.inlier_mask_).tolist() == list(range(n_trusted, 20))
    assert len(model.evidence_) == 1


@pytest.mark.parametrize("eps", [0.03, 0.1])
def test_rows_that_are_far_out_in_every_column(eps):
    X, y, planted = gross_error_attack(*regression(d=50), eps, where="features", random_state=0)
    out = removed(X, y)
    assert out[planted].mean() > 0.8
    assert out[~planted].mean() < 0.01


def test_a_placeholder_goes_even_where_the_label_happens_to_agree():
    X, y = classification(d=5)
    X[:20, np.argmax(np.abs(y @ X))] = np.linspace(3000, 3300, 20)
    assert removed(X, y, SeverClassifier)[:20].all()


@pytest.mark.parametrize("wrapper", [SeverRegressor, SeverClassifier])
def test_a_model_that_fits_every_row_convicts_none(wrapper):
    y = np.arange(40) % 2
    X = np.random.default_rng(0).standard_normal((40, 5000)) + 0.3 * y[:, None]
    assert not removed(X, y, wrapper).any()


@pytest.mark.parametrize("seed", range(3))
def test_the_tail_of_a_skewed_target_is_not_a_group(seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(3000, 3))
    assert removed(X, np.exp(0.4 * X.sum(axis=1) + 0.4 * rng.normal(size=3000))).mean() < 0.005


@pytest.mark.parametrize("shape", [(20, 10), (50, 40), (40, 100)])
@pytest.mark.parametrize("seed", range(3))
def test_a_placeholder_target_goes_however_few_the_rows(shape, seed):
    X, y = regression(*shape, seed)
    y[0] = -9999
    assert removed(X, y, estimator=LinearRegression())[0]


@pytest.mark.parametrize(("shift", "d"), [(7, 5), (7, 100), (15, 1600)])
def test_gradients_alone_show_a_shifted_cluster(shift, d):
    rows = np.random.default_rng(0).normal(size=(1000, d))
    rows[:100, 0] += shift
    result = sever.minimize(
        lambda k: rows[k].mean(axis=0), lambda w: w - rows, 1000, random_state=0
    )
    assert result.inlier_mask[:100].mean() < 0.1
    assert result.inlier_mask[100:].mean() > 0.99


def test_gradients_alone_leave_a_skewed_tail():
    rows = np.random.default_rng(0).lognormal(size=(1500, 5))
    result = sever.minimize(
        lambda k: rows[k].mean(axis=0), lambda w: w - rows, 1500, random_state=0
    )
    assert result.inlier_mask.mean() > 0.99


def test_a_rare_class_that_turns_up_anywhere_is_not_wrong():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(12_000, 3))
    y = rng.random(12_000) < 0.003 + expit(6 * X[:, 0] - 13)
    assert removed(X, y, SeverClassifier)[y].mean() < 0.02


def test_no_planted_row_returns_to_anchor_a_rare_column():
    rng = np.random.default_rng(0)
    X = (rng.random((1500, 30)) < 0.1) * 1.0
    y = X @ rng.normal(size=30) + 0.3 * rng.normal(size=1500)
    X, y, planted = ridge_attack(X, y, 0.02, random_state=0)
    assert removed(X, y, estimator=LinearRegression())[planted].all()
