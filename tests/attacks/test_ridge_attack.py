import numpy as np
import pytest
from scipy import sparse
from sklearn.linear_model import Ridge

from sever.attacks import ridge_attack
from sever.datasets import make_gaussian_regression

X, _, y, _ = make_gaussian_regression(200, 5, n_test=0, random_state=0)
UNITS = np.array([1e-3, 1, 20, 300, 1e4])


def test_papers_formula_gives_a_zero_fit():
    result = ridge_attack(X, y, 0.1, alpha=2, beta=5, noise=0, standardize=False)
    np.testing.assert_allclose(result.X[200:], np.tile(y @ X / (2 * 20), (20, 1)))
    np.testing.assert_array_equal(result.y[200:], -5)
    result = ridge_attack(X, y, 0.1, alpha=2, noise=0, standardize=False)
    fit = Ridge(fit_intercept=False).fit(result.X, result.y)
    np.testing.assert_allclose(fit.coef_, 0, atol=1e-12)


@pytest.mark.parametrize("replace", [False, True])
def test_raw_units_give_a_zero_fit_with_an_intercept(replace):
    result = ridge_attack((X + 9) * UNITS, 50 * y + 1e3, 0.1, noise=0, replace=replace)
    np.testing.assert_allclose(Ridge().fit(result.X, result.y).coef_ * UNITS, 0, atol=1e-7)


def test_units_and_sparsity_do_not_change_the_attack():
    plain = ridge_attack(X, y, 0.1, random_state=0)
    raw = ridge_attack(sparse.csc_array((X + 9) * UNITS), 50 * y + 1e3, 0.1, random_state=0)
    np.testing.assert_allclose(raw.X.toarray(), (plain.X + 9) * UNITS)
    np.testing.assert_allclose(raw.y, 50 * plain.y + 1e3)


def test_noise_is_a_share_of_the_norm():
    result = ridge_attack(X, y, 0.9, alpha=1, standardize=False, random_state=0)
    center = y @ X / 180
    size = np.linalg.norm(result.X[200:] - center) / np.sqrt(180)
    assert size / np.linalg.norm(center) == pytest.approx(0.1, rel=0.1)


def test_constant_column_stays_constant():
    result = ridge_attack(np.column_stack([X, np.full(200, 0.1)]), y, 0.1, random_state=0)
    np.testing.assert_allclose(result.X[:, -1], 0.1)


def test_classes_are_refused():
    with pytest.raises(ValueError, match="numeric y"):
        ridge_attack(X, np.where(y > 0, "a", "b"), 0.1)
