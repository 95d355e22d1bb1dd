import numpy as np
import pytest
from sklearn.linear_model import LinearRegression, LogisticRegression

from sever.attacks import stealth_flip_attack, stealth_shift_attack
from sever.datasets import make_gaussian_classification, make_gaussian_regression


def test_shifted_rows_have_the_stated_misfit_and_flatten_the_fit():
    X, _, y, _ = make_gaussian_regression(2000, 5, noise=0.5, random_state=0)
    X_bad, y_bad, planted = stealth_shift_attack(X, y, 0.1, misfit=2)
    clean, bent = LinearRegression().fit(X, y), LinearRegression().fit(X_bad, y_bad)
    np.testing.assert_allclose(np.abs(y_bad - clean.predict(X_bad))[planted], 2 * 0.5, rtol=0.05)
    assert np.linalg.norm(bent.coef_) < 0.9 * np.linalg.norm(clean.coef_)


def test_flipped_rows_are_near_the_boundary_and_all_gain_one_class():
    X, _, y, _ = make_gaussian_classification(2000, 5, random_state=0)
    X_bad, y_bad, planted = stealth_flip_attack(X, y, 0.05, replace=True, random_state=0)
    np.testing.assert_array_equal(y_bad != y, planted)
    assert len(set(y_bad[planted])) == 1
    distances = np.abs(LogisticRegression().fit(X, y).decision_function(X_bad))
    assert np.median(distances[planted]) < np.quantile(distances, 0.1)


def test_too_many_flips_are_refused():
    X, _, y, _ = make_gaussian_classification(100, 2, random_state=0)
    with pytest.raises(ValueError, match="Lower eps"):
        stealth_flip_attack(X, y, 0.9)
